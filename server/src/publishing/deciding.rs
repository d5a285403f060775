//! Approving, declining and withdrawing proposals.

use mcp_roster_policy::{
    Part,
    wire::{ExceptionStatus, Proposal, ProposalStatus, check_reason},
};

use super::{
    Desk, Objection, PublishError,
    draft::Draft,
    proposing::{Act, Content},
};
use crate::{
    auth::{Actor, Role},
    clock,
    store::{AppliedFile, Holder, Origin, ProposalRecord, StoreError},
    tasks::blocking,
};

impl Desk<'_> {
    /// Adds an approval of the content with that digest. The last one carries the proposal out, or
    /// finds it outdated.
    pub async fn approve(
        &mut self,
        approver: &Actor,
        id: u64,
        digest: &str,
    ) -> Result<Proposal, PublishError> {
        self.write.check_editable().await?;
        let (mut record, content) = self.proposal(id).await?;
        if !record.proposal.digest.eq_ignore_ascii_case(digest.trim()) {
            return Err(Objection::OtherContent.into());
        }
        if record.proposal.status == ProposalStatus::Pending {
            self.forget_void_approvals(&mut record).await?;
        }
        let is_resend = |earlier: &Actor| {
            earlier.identity == approver.identity && earlier.token_id == approver.token_id
        };
        match record.proposal.status {
            ProposalStatus::Pending | ProposalStatus::Approved | ProposalStatus::Applied
                if record.approvers.iter().any(is_resend) =>
            {
                return Ok(record.proposal);
            }
            ProposalStatus::Pending => check_is_another_person(&record, approver)?,
            _ => return Err(settled(&record.proposal).into()),
        }
        record.approvers.push(approver.clone());
        record.proposal.approved_by.push(approver.person.clone());
        let is_last = record.approvers.len() >= record.proposal.approvals_needed as usize;
        if is_last && matches!(content.act, Act::Invite(_)) {
            record.proposal.status = ProposalStatus::Approved;
        }
        self.write.update_proposal(&record).await?;
        self.log_proposal(approver, "proposal.approve", &record)
            .await?;
        if is_last {
            self.carry_out(&mut record, content.act, approver).await?;
        }
        Ok(record.proposal)
    }

    /// Refuses a proposal for good. From its own author, that withdraws it.
    pub async fn decline(
        &mut self,
        actor: &Actor,
        id: u64,
        reason: String,
    ) -> Result<Proposal, PublishError> {
        check_reason(&reason).map_err(Objection::invalid("`reason`"))?;
        let (record, _) = self.proposal(id).await?;
        let status = match record.author.identity == actor.identity {
            true => ProposalStatus::Withdrawn,
            false => ProposalStatus::Declined,
        };
        self.end(record, actor, status, Some(reason)).await
    }

    /// Takes back one's own proposal.
    pub async fn withdraw(&mut self, actor: &Actor, id: u64) -> Result<Proposal, PublishError> {
        let (record, _) = self.proposal(id).await?;
        if record.author.identity != actor.identity {
            return Err(Objection::NotTheAuthor.into());
        }
        self.end(record, actor, ProposalStatus::Withdrawn, None)
            .await
    }

    pub(super) async fn proposal(
        &mut self,
        id: u64,
    ) -> Result<(ProposalRecord, Content), PublishError> {
        Ok(self
            .store
            .proposal(id)
            .await?
            .ok_or(Objection::NoProposal(id))?)
    }

    /// Ends an open proposal, and brings the request that it would grant into step.
    pub(super) async fn close(
        &mut self,
        record: &mut ProposalRecord,
        actor: &Actor,
        status: ProposalStatus,
        reason: Option<String>,
    ) -> Result<(), StoreError> {
        let (action, request_status) = match status {
            ProposalStatus::Applied => ("proposal.apply", ExceptionStatus::Granted),
            ProposalStatus::Declined => ("proposal.decline", ExceptionStatus::Declined),
            ProposalStatus::Withdrawn => ("proposal.withdraw", ExceptionStatus::Pending),
            _ => ("proposal.outdate", ExceptionStatus::Pending),
        };
        (record.proposal.status, record.proposal.reason) = (status, reason);
        if matches!(status, ProposalStatus::Declined | ProposalStatus::Withdrawn) {
            record.proposal.closed_by = Some(actor.person.clone());
        }
        self.write.update_proposal(record).await?;
        self.log_proposal(actor, action, record).await?;
        match record.request {
            Some(id) => {
                self.follow_proposal(id, request_status, record, actor)
                    .await
            }
            None => Ok(()),
        }
    }

    /// An approval stops counting once its token is revoked, or its person may no longer approve.
    async fn forget_void_approvals(
        &mut self,
        record: &mut ProposalRecord,
    ) -> Result<(), StoreError> {
        for approver in std::mem::take(&mut record.approvers) {
            let holder = self
                .write
                .holder(approver.token_id.as_deref().unwrap_or_default())
                .await?;
            if holder.as_ref().is_none_or(still_approves) {
                record.approvers.push(approver);
            }
        }
        let names = record
            .approvers
            .iter()
            .map(|approver| approver.person.clone());
        record.proposal.approved_by = names.collect();
        Ok(())
    }

    async fn end(
        &mut self,
        mut record: ProposalRecord,
        actor: &Actor,
        status: ProposalStatus,
        reason: Option<String>,
    ) -> Result<Proposal, PublishError> {
        match record.proposal.status {
            ProposalStatus::Pending | ProposalStatus::Approved => {
                self.close(&mut record, actor, status, reason).await?;
            }
            resent if resent == status => {}
            _ => return Err(settled(&record.proposal).into()),
        }
        Ok(record.proposal)
    }

    async fn carry_out(
        &mut self,
        record: &mut ProposalRecord,
        act: Act,
        approver: &Actor,
    ) -> Result<(), PublishError> {
        let obstacle = match act {
            Act::Invite(_) => return Ok(()),
            Act::Regroup(regrouping) => self.regroup(&record.author, regrouping).await?,
            Act::Publish {
                patch,
                deed,
                is_file,
            } => {
                let base = self.current.clone();
                let draft = blocking(move || {
                    let (policy, overrides) = patch.apply((&base.policy, &base.overrides))?;
                    Draft::between(&base, policy, overrides)
                });
                match self.fitting(draft.await).await? {
                    Ok(mut draft) => {
                        draft.summary.clone_from(&record.proposal.summary);
                        let Proposal {
                            id, base_revision, ..
                        } = record.proposal;
                        let origin = Origin {
                            provenance: record.proposal.provenance.clone(),
                            proposal: Some(id),
                            approved_by: record.proposal.approved_by.clone(),
                        };
                        let revision = self
                            .add_revision(draft, &record.author, &deed, &origin)
                            .await?;
                        record.proposal.revision = Some(revision);
                        if is_file {
                            let file = AppliedFile {
                                revision: base_revision,
                                proposal: Some(id),
                            };
                            self.write.set_applied_file(file).await?;
                        }
                        None
                    }
                    Err(obstacle) => Some(obstacle),
                }
            }
        };
        let status = match obstacle {
            Some(_) => ProposalStatus::Outdated,
            None => ProposalStatus::Applied,
        };
        Ok(self.close(record, approver, status, obstacle).await?)
    }

    /// The draft, or else why it cannot be published after what has happened since it was proposed.
    async fn fitting(&mut self, draft: Option<Draft>) -> Result<Result<Draft, String>, StoreError> {
        let Some(draft) = draft else {
            return Ok(Err("what it changes is no longer as it was".to_owned()));
        };
        let has_lapsed = draft.changes.iter().any(|change| match &change.part {
            Part::Exception(id) => {
                let exception = draft.snapshot.overrides.exceptions.get(id);
                exception.is_some_and(|exception| exception.expires_at <= clock::now())
            }
            _ => false,
        });
        Ok(match self.accept(&draft).await {
            Err(PublishError::Store(error)) => return Err(error),
            Err(PublishError::Invalid(problems)) => {
                Err(format!("it would make the policy invalid: {problems}"))
            }
            Err(_) => Err("it would take the policy past a limit".to_owned()),
            Ok(()) if has_lapsed => Err("the exception's time is up".to_owned()),
            Ok(()) => Ok(draft),
        })
    }
}

/// Approvals can take days, so a sign-in keeps its word after it has expired and the provider is
/// no longer asked about its person.
fn still_approves(holder: &Holder) -> bool {
    let roles = Role::held_by(holder);
    let has_role = roles.iter().any(|role| role.covers(Role::Approver));
    holder.token.revoked_at.is_none() && (has_role || holder.vouching.is_none())
}

/// The objection to doing any more with a proposal that no longer waits.
pub fn settled(proposal: &Proposal) -> Objection {
    let reason = proposal.reason.iter().map(|reason| format!(" ({reason})"));
    let next = match proposal.status {
        ProposalStatus::Approved | ProposalStatus::Applied => "it needs nothing more",
        _ => "its author can make the change again",
    };
    Objection::Settled(format!(
        "proposal {} is {}{}; {next}",
        proposal.id,
        proposal.status,
        String::from_iter(reason)
    ))
}

/// One person can have a name from the command line and a subject at the identity provider, so an
/// equal name counts as the same person too.
pub fn check_is_another_person(record: &ProposalRecord, approver: &Actor) -> Result<(), Objection> {
    let has_name = |name: &String| name.to_lowercase() == approver.person.to_lowercase();
    let is = |other: &Actor| other.identity == approver.identity || has_name(&other.person);
    let how = if is(&record.author) {
        "you proposed it"
    } else if record.approvers.iter().any(is) {
        "you have approved it already, with another token"
    } else if record.beneficiary.iter().any(has_name) {
        "it is for you"
    } else {
        return Ok(());
    };
    Err(Objection::NotAnotherPerson(how))
}
