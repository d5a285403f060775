//! Turns an admin's edit into the next revision.

mod draft;
mod precondition;

use std::{collections::HashMap, sync::Arc};

use mcp_roster_policy::{Part, Problems};

pub use draft::Edit;
pub use precondition::{Precondition, Versions};

use crate::{
    auth::Publisher,
    clock,
    distribution::{Distributor, Snapshot},
    store::{AuditEvent, Form, RevisionRecord, Store, StoreError},
    tasks::blocking,
};

const CHANGES_IN_REFUSAL: usize = 200;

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
    Store(StoreError),
}

/// Commits `edit` and tells the devices. Answers the revision then in force.
///
/// Dropped between the commit and the telling, it would leave memory behind the database, so run
/// it to its end.
pub async fn publish(
    store: &Store,
    distributor: &Distributor,
    publisher: &Publisher,
    edit: Edit,
    precondition: &Precondition,
) -> Result<u64, PublishError> {
    let mut write = store.write().await?;
    let turn = distributor.turn().await;
    // No process can commit while `write` is open, so this stays the head.
    let current = turn.latest().await?;
    if current.head.suspended_ms.is_some() && !matches!(edit, Edit::AddBlock(_)) {
        write.check_editable().await?;
    }
    let (action, part) = (edit.action(), edit.part());
    let version = match &part {
        Some(part) => {
            let form = store.form(part, current.head.revision).await?;
            version_of(part, &edit, form)?
        }
        None => Some(current.head.revision),
    };

    let base = current.clone();
    // Before the precondition, which the resending of a publish that did commit would fail.
    let Some(draft) = blocking(move || edit.draft(&base)).await else {
        return Ok(current.head.revision);
    };
    if !precondition.holds(version) {
        drop((turn, write));
        return Err(stale(store, current, precondition.seen(), part).await?);
    }
    let stored = match draft.counts_locks() {
        true => store.lock_sizes(&draft.snapshot.policy).await?,
        false => HashMap::new(),
    };
    draft.check(&stored)?;
    for (digest, blob) in &draft.locks {
        if !stored.contains_key(digest) {
            write.add_lock(*digest, blob).await?;
        }
    }

    let (actor, now, revision) = (
        publisher.actor(),
        clock::now(),
        draft.snapshot.head.revision,
    );
    let record = RevisionRecord {
        revision,
        author: actor.person.clone(),
        created_at: now,
        summary: draft.summary,
    };
    write.add_revision(&record, &draft.delta).await?;
    let target = match &part {
        Some(Part::Server(name)) => name.as_str(),
        Some(Part::Profile(name)) => name.as_str(),
        Some(Part::Block(id) | Part::Exception(id)) => id,
        _ => "policy",
    };
    let event = AuditEvent {
        revision: Some(revision),
        before: draft.delta.before,
        ..actor.event(action, target, draft.delta.after, now)
    };
    write.audit(event).await?;
    write.commit().await?;
    turn.install(draft.snapshot);
    tracing::info!(revision, author = actor.person, action, "published");
    Ok(revision)
}

impl From<StoreError> for PublishError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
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
