//! One transaction that may make a revision.

use std::{collections::HashMap, sync::Arc};

use mcp_roster_policy::{Digest, limits::Size};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{PublishError, draft::Draft};
use crate::{
    auth::{Actor, AuthError, Staff},
    clock,
    distribution::{Distributor, Snapshot, Turn},
    store::{AuditEvent, Origin, RevisionRecord, Store, StoreError, Write},
    tasks::blocking,
};

/// So that a clock that is briefly ahead ends no exception for good.
const LAPSED_KEPT_FOR: u64 = 7 * 86_400;

/// The write lock, and the revision in force under it. Dropping it undoes all that was written.
pub struct Desk<'a> {
    pub store: &'a Store,
    pub write: Write,
    /// No process can commit while `write` is open, so this stays the head.
    pub current: Arc<Snapshot>,
    /// None in a process that serves no device.
    turn: Option<Turn<'a>>,
    /// The revision that has been made here, with its author.
    pub(super) next: Option<(Snapshot, String, Deed)>,
}

/// How the audit log names a change.
#[derive(Clone, Serialize, Deserialize)]
pub struct Deed {
    pub action: String,
    pub target: String,
}

impl<'a> Desk<'a> {
    /// Waits for the write lock.
    pub async fn open(store: &'a Store, distributor: &'a Distributor) -> Result<Self, StoreError> {
        let write = store.write().await?;
        let turn = distributor.turn().await;
        Ok(Self {
            store,
            write,
            current: turn.latest().await?,
            turn: Some(turn),
            next: None,
        })
    }

    /// Takes over a transaction in which `current` is the head. Reads through `store` do not see it.
    pub(super) fn over(store: &'a Store, write: Write, current: Snapshot) -> Self {
        Self {
            store,
            write,
            current: Arc::new(current),
            turn: None,
            next: None,
        }
    }

    /// The same, if `staff` still have their permit by then.
    pub async fn open_for<const NEEDED: usize>(
        staff: &Staff<NEEDED>,
        store: &'a Store,
        distributor: &'a Distributor,
    ) -> Result<Self, AuthError> {
        let mut desk = Self::open(store, distributor).await?;
        staff.recheck(&mut desk.write).await?;
        Ok(desk)
    }

    /// Commits, and tells the devices if there is a new revision.
    ///
    /// Dropped between the two, it would leave memory behind the database, so run it to its end.
    pub async fn commit(self) -> Result<(), StoreError> {
        self.write.commit().await?;
        if let Some(((snapshot, author, Deed { action, .. }), turn)) = self.next.zip(self.turn) {
            tracing::info!(
                revision = snapshot.head.revision,
                author,
                action,
                "published"
            );
            turn.install(snapshot);
        }
        Ok(())
    }

    /// Checks `draft`, and stores the locks that it brings.
    pub(super) async fn accept(&mut self, draft: &Draft) -> Result<(), PublishError> {
        let stored = check(self.store, draft).await?;
        for (digest, blob) in &draft.locks {
            if !stored.contains_key(digest) {
                self.write.add_lock(*digest, blob).await?;
            }
        }
        Ok(())
    }

    /// Makes an accepted draft the next revision, with its audit row.
    pub(super) async fn add_revision(
        &mut self,
        draft: Draft,
        author: &Actor,
        deed: &Deed,
        origin: &Origin,
    ) -> Result<u64, StoreError> {
        let draft = self.outdate_proposals(draft, author, origin).await?;
        let (now, current) = (clock::now(), self.current.clone());
        let mut draft =
            blocking(move || draft.without_lapsed(&current, now - LAPSED_KEPT_FOR)).await;
        let revision = draft.snapshot.head.revision;
        let record = RevisionRecord {
            revision,
            author: author.person.clone(),
            created_at: now,
            summary: draft.summary,
        };
        self.write.add_revision(&record, &draft.delta).await?;
        if *origin != Origin::default() {
            self.write.add_origin(revision, origin).await?;
            let mut after: Value =
                serde_json::from_str(&draft.delta.after).expect("a delta is JSON");
            after["origin"] = json!(origin);
            draft.delta.after = after.to_string();
        }
        let event = AuditEvent {
            revision: Some(revision),
            before: draft.delta.before,
            ..author.event(&deed.action, &deed.target, draft.delta.after, now)
        };
        self.write.audit(event).await?;
        self.next = Some((draft.snapshot, record.author, deed.clone()));
        Ok(revision)
    }
}

/// Checks `draft`. Answers the sizes of those of its locks that are stored.
pub async fn check(store: &Store, draft: &Draft) -> Result<HashMap<Digest, Size>, PublishError> {
    let stored = match draft.counts_locks() {
        true => store.lock_sizes(&draft.snapshot.policy).await?,
        false => HashMap::new(),
    };
    draft.check(&stored)?;
    Ok(stored)
}
