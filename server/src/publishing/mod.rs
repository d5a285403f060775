//! Turns an admin's edit into the next revision, or into a proposal that others must approve.

mod deciding;
mod desk;
mod draft;
mod memberships;
mod objection;
mod plan;
mod precondition;
mod proposing;
mod requests;
mod restoring;

use std::sync::Arc;

use mcp_roster_policy::{
    Part, Problems,
    wire::{Proposal, Provenance},
};

pub use deciding::{check_is_another_person, settled};
use desk::Deed;
pub use desk::Desk;
pub use draft::Edit;
pub use objection::Objection;
pub use plan::{impact_of, plan};
pub use precondition::{Precondition, Versions};
pub use proposing::Content;
pub use requests::Concession;
pub use restoring::settle_restored;

use crate::{
    auth::{Actor, AuthError, Publisher},
    distribution::{Distributor, Snapshot},
    store::{AppliedFile, Form, Origin, Store, StoreError},
    tasks::blocking,
};

const CHANGES_IN_REFUSAL: usize = 200;

/// What comes with an edit.
#[derive(Default)]
pub struct Terms {
    pub precondition: Precondition,
    pub provenance: Provenance,
    /// Whether it applies the policy file, and so must not undo edits that were made outside it.
    pub is_file: bool,
    /// Whether it may all the same.
    pub overwrite: bool,
    /// The request for an exception that it grants.
    pub request: Option<u64>,
    /// The user who would gain by it, and so cannot approve it.
    pub beneficiary: Option<String>,
}

/// What became of an edit.
pub enum Outcome {
    /// With the revision then in force.
    Published(u64),
    Proposed(Box<Proposal>),
}

/// Why an edit made no revision.
pub enum PublishError {
    /// The precondition failed. `changes` says what has happened since the writer looked.
    Stale {
        revision: u64,
        changes: Vec<String>,
    },
    NoSuch(Part),
    TooManyBlocks,
    TooManyServers,
    TooLarge,
    TooManyValues,
    Invalid(Problems),
    Objection(Objection),
    /// The token stopped working while the request was under way.
    Auth(AuthError),
    Store(StoreError),
}

/// Commits `edit` or its proposal. Run it to its end, as [`Desk::commit`] asks.
pub async fn publish(
    store: &Store,
    distributor: &Distributor,
    publisher: &Publisher,
    edit: Edit,
    terms: &Terms,
) -> Result<Outcome, PublishError> {
    let desk = Desk::open_for(publisher, store, distributor).await;
    let mut desk = desk.map_err(PublishError::Auth)?;
    let part = edit.part();
    match desk.submit(publisher.actor(), edit, terms).await {
        Ok(outcome) => Ok(desk.commit().await.map(|()| outcome)?),
        Err(PublishError::Stale { .. }) => {
            let current = desk.current.clone();
            drop(desk);
            Err(stale(store, current, terms.precondition.seen(), part).await?)
        }
        Err(error) => Err(error),
    }
}

impl Desk<'_> {
    /// The one way by which an edit becomes a revision without approvals of its own.
    async fn submit(
        &mut self,
        author: &Actor,
        edit: Edit,
        terms: &Terms,
    ) -> Result<Outcome, PublishError> {
        let (store, current) = (self.store, self.current.clone());
        if current.head.suspended_ms.is_some() && !matches!(edit, Edit::AddBlock(_)) {
            self.write.check_editable().await?;
        }
        let (action, part) = (edit.action(), edit.part());
        let mut revision = current.head.revision;
        let version = match &part {
            Some(part) => version_of(part, &edit, store.form(part, revision).await?)?,
            None => Some(revision),
        };

        let base = current.clone();
        // Before the precondition, which the resending of a publish that did commit would fail.
        if let Some(mut draft) = blocking(move || edit.draft(&base)).await {
            if !terms.precondition.holds(version) {
                let changes = Vec::new();
                return Err(PublishError::Stale { revision, changes });
            }
            self.accept(&draft).await?;
            if terms.is_file && !terms.overwrite {
                let reverts;
                (draft, reverts) = plan::reverts(store, &current, draft).await?;
                if !reverts.is_empty() {
                    let edits = reverts.into_iter().take(CHANGES_IN_REFUSAL);
                    return Err(Objection::Reverts(edits.map(|it| it.edit).collect()).into());
                }
            }
            let deed = deed(action, part);
            let (draft, needed) = plan::approvals_needed(&current, draft).await;
            if needed > 0 {
                let proposal = self.propose_draft(author, draft, deed, terms).await?;
                return Ok(Outcome::Proposed(proposal.into()));
            }
            let origin = Origin {
                provenance: terms.provenance.clone(),
                ..Origin::default()
            };
            revision = self.add_revision(draft, author, &deed, &origin).await?;
        }
        if terms.is_file {
            let proposal = None;
            let file = AppliedFile { revision, proposal };
            self.write.set_applied_file(file).await?;
        }
        Ok(Outcome::Published(revision))
    }
}

impl From<Precondition> for Terms {
    fn from(precondition: Precondition) -> Self {
        Self {
            precondition,
            ..Self::default()
        }
    }
}

impl From<Objection> for PublishError {
    fn from(objection: Objection) -> Self {
        Self::Objection(objection)
    }
}

impl From<StoreError> for PublishError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

fn deed(action: &str, part: Option<Part>) -> Deed {
    let target = match part {
        Some(Part::Server(name)) => name.to_string(),
        Some(Part::Profile(name)) => name.to_string(),
        Some(Part::Block(id) | Part::Exception(id)) => id,
        _ => "policy".to_owned(),
    };
    let action = action.to_owned();
    Deed { action, target }
}

/// Deleting a part that is gone is a resend. Deleting one that never was is a typing mistake,
/// and must not look like a successful removal.
fn version_of(part: &Part, edit: &Edit, form: Option<Form>) -> Result<Option<u64>, PublishError> {
    match form {
        None if edit.is_deletion() => Err(PublishError::NoSuch(part.clone())),
        form => Ok(form.filter(|form| form.in_force).map(|form| form.added_in)),
    }
}

async fn stale(
    store: &Store,
    current: Arc<Snapshot>,
    seen: Option<u64>,
    part: Option<Part>,
) -> Result<PublishError, StoreError> {
    let revision = current.head.revision;
    let mut changes = Vec::new();
    if let Some(seen) = seen.filter(|&seen| seen < revision) {
        let (policy, overrides) = store.content_at(seen).await?;
        changes = blocking(move || {
            [
                policy.changes_to(&current.policy),
                overrides.changes_to(&current.overrides),
            ]
            .concat()
        })
        .await;
        changes.retain(|change| part.as_ref().is_none_or(|part| change.part == *part));
    }
    let changes = draft::in_words(&changes, CHANGES_IN_REFUSAL);
    Ok(PublishError::Stale { revision, changes })
}
