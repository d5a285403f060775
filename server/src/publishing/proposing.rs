//! Holds a change back as a proposal.

use std::collections::BTreeSet;

use mcp_roster_policy::{
    Digest, Patch,
    wire::{Proposal, ProposalStatus, Step},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Desk, Objection, PublishError, Terms,
    desk::Deed,
    draft::Draft,
    memberships::Regrouping,
    plan::{self, study},
};
use crate::{
    auth::Actor,
    clock,
    store::{Origin, ProposalRecord, StoreError},
};

const MOST_OPEN: usize = 1_000;
/// Every proposal depends on it, so the number of approvals that one needs never changes.
const QUORUM: &str = "settings.approvals";

/// All that an approval is bound to. It is stored once, and its SHA-256 is the proposal's digest.
#[derive(Serialize, Deserialize)]
pub struct Content {
    pub act: Act,
    pub steps: Vec<Step>,
    /// Numbers are given again after a restore from a backup, so these tell two proposals apart.
    author: String,
    created_at: u64,
}

/// What is done once a proposal has its approvals.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    /// A revision is made.
    Publish {
        patch: Patch,
        deed: Deed,
        /// Whether it applies the policy file.
        is_file: bool,
    },
    /// Its author may make this invite. The registry keeps no secret, so it cannot make it for them.
    Invite(serde_json::Value),
    Regroup(Regrouping),
}

/// A proposal that has no number yet.
pub(super) struct Motion<'a> {
    pub act: Act,
    pub summary: String,
    pub steps: Vec<Step>,
    /// The topics whose change outdates it.
    pub depends_on: BTreeSet<String>,
    pub terms: &'a Terms,
}

impl Desk<'_> {
    /// Holds back an accepted draft.
    pub(super) async fn propose_draft(
        &mut self,
        author: &Actor,
        draft: Draft,
        deed: Deed,
        terms: &Terms,
    ) -> Result<Proposal, PublishError> {
        let (draft, steps) = plan::steps(self.store, &self.current, draft).await?;
        let (draft, patch) = study(&self.current, draft, |change| change.patch()).await;
        let motion = Motion {
            depends_on: patch.depends_on(),
            act: Act::Publish {
                patch,
                deed,
                is_file: terms.is_file,
            },
            summary: draft.summary,
            steps,
            terms,
        };
        Ok(self.propose(author, motion).await?.proposal)
    }

    /// Stores `motion`, unless its author has the same one open. Answers whichever it is.
    pub(super) async fn propose(
        &mut self,
        author: &Actor,
        mut motion: Motion<'_>,
    ) -> Result<ProposalRecord, PublishError> {
        let fingerprint = Digest::of(json!([author.identity, motion.act]).to_string());
        if let Some(open) = self.write.open_proposal(fingerprint).await? {
            return Ok(open);
        }
        if self.write.open_proposals().await?.len() >= MOST_OPEN {
            return Err(Objection::TooManyProposals(MOST_OPEN).into());
        }
        let now = clock::now();
        let content = serde_json::to_string(&Content {
            act: motion.act,
            steps: motion.steps,
            author: author.person.clone(),
            created_at: now,
        });
        let content = content.expect("a proposal has only text keys");
        let mut proposal = Proposal::default();
        (proposal.summary, proposal.digest) = (motion.summary, Digest::of(&content).to_string());
        (proposal.author, proposal.created_at) = (author.person.clone(), clock::rfc3339(now));
        proposal.provenance = motion.terms.provenance.clone();
        proposal.base_revision = self.current.head.revision;
        proposal.approvals_needed = self.current.policy.settings.approvals;
        let mut record = ProposalRecord {
            proposal,
            author: author.clone(),
            approvers: Vec::new(),
            beneficiary: motion.terms.beneficiary.clone(),
            request: motion.terms.request,
        };
        motion.depends_on.insert(QUORUM.to_owned());
        self.write
            .add_proposal(&mut record, fingerprint, &motion.depends_on, &content)
            .await?;
        self.log_proposal(author, "proposal.create", &record)
            .await?;
        Ok(record)
    }

    /// Closes the proposals that would no longer do what their readers understood, after `draft`.
    pub(super) async fn outdate_proposals(
        &mut self,
        draft: Draft,
        author: &Actor,
        origin: &Origin,
    ) -> Result<Draft, StoreError> {
        let mut open = self.write.open_proposals().await?;
        open.retain(|(record, _)| Some(record.proposal.id) != origin.proposal);
        if open.is_empty() {
            return Ok(draft);
        }
        let (draft, touched) = study(&self.current, draft, |change| change.patch().touches()).await;
        for (mut record, depends_on) in open {
            if let Some(topic) = depends_on.intersection(&touched).next() {
                let revision = draft.snapshot.head.revision;
                let reason = format!("revision {revision} changed {topic}");
                self.close(&mut record, author, ProposalStatus::Outdated, Some(reason))
                    .await?;
            }
        }
        Ok(draft)
    }

    pub(super) async fn log_proposal(
        &mut self,
        actor: &Actor,
        action: &str,
        ProposalRecord { proposal, .. }: &ProposalRecord,
    ) -> Result<(), StoreError> {
        let (id, after) = (proposal.id.to_string(), json!(proposal).to_string());
        let event = actor.event(action, &id, after, clock::now());
        self.write.audit(event).await
    }
}
