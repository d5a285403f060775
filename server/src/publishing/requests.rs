//! Requests for exceptions, and approvers' answers to them.

use mcp_roster_policy::{
    Exception, Grantee, ServerName, Tools,
    wire::{AccessRequest, ExceptionRecord, ExceptionStatus, ProposalStatus, check_reason},
};
use serde_json::json;

use super::{Desk, Edit, Objection, Outcome, PublishError, Terms};
use crate::{
    auth::Actor,
    clock,
    store::{Device, ProposalRecord, StoreError},
};

/// For one user, or one device that has none.
const MOST_WAITING: usize = 20;

/// What an approver gives. What is left out is as it was asked for.
pub struct Concession {
    pub server: Option<ServerName>,
    pub tools: Option<Tools>,
    pub until: u64,
}

impl Desk<'_> {
    /// Stores a device's request, unless the same one waits. Answers whichever it is.
    pub async fn ask(
        &mut self,
        actor: &Actor,
        device: &Device,
        asked: AccessRequest,
    ) -> Result<ExceptionRecord, PublishError> {
        if device.revoked {
            return Err(Objection::RevokedDevice.into());
        }
        asked.check().map_err(Objection::invalid("the request"))?;
        let mut record = ExceptionRecord::default();
        (record.user, record.device) = (device.user.clone(), Some(device.id.clone()));
        (record.server, record.entry, record.reason) = (asked.server, asked.entry, asked.reason);
        record.tools = asked.tool.map(|tool| Tools::Listed([tool].into()));

        let mut waiting = self.write.waiting_requests(&record).await?;
        let is_same = |other: &ExceptionRecord| {
            (&other.server, &other.tools, &other.entry)
                == (&record.server, &record.tools, &record.entry)
        };
        if let Some(place) = waiting.iter().position(is_same) {
            return Ok(waiting.swap_remove(place));
        }
        if waiting.len() >= MOST_WAITING {
            return Err(Objection::TooManyRequests(MOST_WAITING).into());
        }
        record.created_at = clock::rfc3339(clock::now());
        self.write.add_request(&mut record).await?;
        self.log_request(actor, "request.create", &record).await?;
        Ok(record)
    }

    /// Grants a request that waits, or proposes to.
    pub async fn grant(
        &mut self,
        approver: &Actor,
        id: u64,
        concession: Concession,
    ) -> Result<ExceptionRecord, PublishError> {
        let record = self.request(id).await?;
        if record.status != ExceptionStatus::Pending {
            return Err(settled(&record).into());
        }
        self.concede(approver, record, concession).await
    }

    /// Grants an exception that nobody asked for, or proposes to.
    pub async fn grant_unasked(
        &mut self,
        approver: &Actor,
        grantee: Grantee,
        reason: String,
        concession: Concession,
    ) -> Result<ExceptionRecord, PublishError> {
        check_reason(&reason).map_err(Objection::invalid("`reason`"))?;
        let mut record = ExceptionRecord::default();
        match grantee {
            Grantee::User(user) => record.user = Some(user),
            Grantee::Device(id) => record.device = Some(id),
            _ => unreachable!("the API makes no other grantee"),
        }
        (record.server, record.tools) = (concession.server.clone(), concession.tools.clone());
        (record.reason, record.created_at) = (reason, clock::rfc3339(clock::now()));
        self.write.add_request(&mut record).await?;
        self.concede(approver, record, concession).await
    }

    /// Refuses a request that waits, and with it any proposal to grant it.
    pub async fn decline_request(
        &mut self,
        approver: &Actor,
        id: u64,
        reason: String,
    ) -> Result<ExceptionRecord, PublishError> {
        check_reason(&reason).map_err(Objection::invalid("`reason`"))?;
        let mut record = self.request(id).await?;
        match (record.status, record.proposal) {
            (ExceptionStatus::Declined, _) => {}
            (ExceptionStatus::Proposed, Some(proposal)) => {
                let (mut proposal, _) = self.proposal(proposal).await?;
                self.close(
                    &mut proposal,
                    approver,
                    ProposalStatus::Declined,
                    Some(reason),
                )
                .await?;
                record = self.request(id).await?;
            }
            (ExceptionStatus::Pending, _) => {
                decline(&mut record, approver, Some(reason));
                self.write.update_request(&record).await?;
                self.log_request(approver, "request.decline", &record)
                    .await?;
            }
            _ => return Err(settled(&record).into()),
        }
        Ok(record)
    }

    /// Ends an exception before its time. That only takes away, so it never waits.
    pub async fn revoke(
        &mut self,
        approver: &Actor,
        id: u64,
    ) -> Result<ExceptionRecord, PublishError> {
        let mut record = self.request(id).await?;
        match record.status {
            ExceptionStatus::Revoked | ExceptionStatus::Lapsed => {}
            ExceptionStatus::Granted => {
                let edit = Edit::RemoveException(id.to_string());
                self.submit(approver, edit, &Terms::default()).await?;
                record.status = ExceptionStatus::Revoked;
                self.write.update_request(&record).await?;
                self.log_request(approver, "request.revoke", &record)
                    .await?;
            }
            _ => return Err(settled(&record).into()),
        }
        Ok(record)
    }

    /// Gives request `id` the `status` that follows from the end of the proposal to grant it.
    pub(super) async fn follow_proposal(
        &mut self,
        id: u64,
        status: ExceptionStatus,
        ended: &ProposalRecord,
        actor: &Actor,
    ) -> Result<(), StoreError> {
        let record = self.write.request(id).await?;
        let mut record =
            record.ok_or_else(|| StoreError::Unexpected(format!("no request {id}")))?;
        record.status = status;
        let action = match status {
            ExceptionStatus::Granted => {
                self.note_what_was_given(&mut record);
                "request.grant"
            }
            ExceptionStatus::Declined => {
                decline(&mut record, actor, ended.proposal.reason.clone());
                "request.decline"
            }
            _ => {
                (record.decided_by, record.until, record.proposal) = (None, None, None);
                "request.reopen"
            }
        };
        self.write.update_request(&record).await?;
        self.log_request(actor, action, &record).await
    }

    async fn concede(
        &mut self,
        approver: &Actor,
        mut record: ExceptionRecord,
        concession: Concession,
    ) -> Result<ExceptionRecord, PublishError> {
        let server = concession.server.or(record.server.clone()).ok_or_else(|| Objection::Invalid {
            part: "`server`",
            rule: "give the server's name in the policy; one that is not there yet must be published first".to_owned(),
        })?;
        let tools = concession
            .tools
            .or(record.tools.clone())
            .unwrap_or(Tools::All);
        let (grantee, beneficiary) = match (record.user.clone(), record.device.clone()) {
            (Some(user), _) => (Grantee::User(user.clone()), Some(user)),
            (None, device) => {
                let id = device.unwrap_or_default();
                let holder = self.write.device_holder(&id).await?;
                let device = holder.and_then(|holder| holder.device);
                let device = device.ok_or_else(|| Objection::Invalid {
                    part: "`device`",
                    rule: "no device has that id; GET /v1/devices lists them".to_owned(),
                })?;
                (Grantee::Device(id), device.user)
            }
        };
        let mut exception = Exception::new(grantee, server, tools, concession.until);
        exception.reason.clone_from(&record.reason);
        let terms = Terms {
            request: Some(record.id),
            beneficiary,
            ..Terms::default()
        };
        let edit = Edit::AddException(record.id.to_string(), exception);
        let action;
        (action, record.status, record.proposal) = match self.submit(approver, edit, &terms).await?
        {
            Outcome::Published(_) => ("request.grant", ExceptionStatus::Granted, None),
            Outcome::Proposed(proposal) => (
                "request.propose",
                ExceptionStatus::Proposed,
                Some(proposal.id),
            ),
        };
        self.note_what_was_given(&mut record);
        record.until = Some(clock::rfc3339(concession.until));
        record.decided_by = Some(approver.person.clone());
        self.write.update_request(&record).await?;
        self.log_request(approver, action, &record).await?;
        Ok(record)
    }

    /// Until its exception is in force, a record keeps saying what was asked for.
    fn note_what_was_given(&self, record: &mut ExceptionRecord) {
        let exceptions = self
            .next
            .as_ref()
            .map(|(next, ..)| &next.overrides.exceptions);
        if let Some(given) = exceptions.and_then(|all| all.get(&record.id.to_string())) {
            (record.server, record.tools) = (Some(given.server.clone()), Some(given.tools.clone()));
        }
    }

    async fn request(&mut self, id: u64) -> Result<ExceptionRecord, PublishError> {
        Ok(self
            .write
            .request(id)
            .await?
            .ok_or(Objection::NoRequest(id))?)
    }

    pub(super) async fn log_request(
        &mut self,
        actor: &Actor,
        action: &str,
        record: &ExceptionRecord,
    ) -> Result<(), StoreError> {
        let (id, after) = (record.id.to_string(), json!(record).to_string());
        let event = actor.event(action, &id, after, clock::now());
        self.write.audit(event).await
    }
}

fn decline(record: &mut ExceptionRecord, approver: &Actor, reason: Option<String>) {
    (record.status, record.until) = (ExceptionStatus::Declined, None);
    (record.decided_by, record.answer) = (Some(approver.person.clone()), reason);
}

fn settled(record: &ExceptionRecord) -> Objection {
    let next = match (record.status, record.proposal) {
        (ExceptionStatus::Proposed, Some(id)) => format!("approve or decline proposal {id}"),
        (ExceptionStatus::Pending, _) => "grant or decline it".to_owned(),
        (ExceptionStatus::Granted, _) => {
            "revoke it to end it early, or grant a new exception".to_owned()
        }
        _ => "grant a new exception if one is needed".to_owned(),
    };
    Objection::Settled(format!(
        "request {} is {}; {next}",
        record.id, record.status
    ))
}
