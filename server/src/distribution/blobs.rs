//! Which blobs a device may download: its own policy, and the locks that this names.

use std::sync::Arc;

use mcp_roster_policy::{Digest, Subject};

use super::{Blob, Distributor};
use crate::{
    clock,
    store::{Device, Result},
};

impl Distributor {
    /// None if there is no such blob, or if it is another audience's.
    pub async fn blob(&self, device: &Device, digest: Digest) -> Result<Option<Arc<Blob>>> {
        let (subject, now) = (Subject::from(device), clock::now());
        let revision = self.state.borrow().snapshot.head.revision;
        let own = self.press.lately_due(revision, &subject, now);
        if let Some(blob) = own.iter().find(|blob| blob.digest == digest) {
            return Ok(Some(blob.clone()));
        }
        if own.iter().any(|blob| blob.names_lock(digest)) {
            return self.press.lock(digest).await;
        }
        // The lease may come from a replica that is ahead of this one.
        let snapshot = self.latest().await?;
        let due = self.press.due(&snapshot, &subject, now).await?;
        if due.digest == digest {
            return Ok(Some(due));
        }
        let is_for_all = snapshot.policy.profiles.is_none() && !subject.revoked;
        match is_for_all || due.names_lock(digest) {
            true => self.press.lock(digest).await,
            false => Ok(None),
        }
    }

    /// Reads each revision's locks ahead of need, so that a block does not wait for that.
    pub(super) async fn read_locks_ahead(self: Arc<Self>) {
        let mut state = self.state.subscribe();
        loop {
            let snapshot = state.borrow_and_update().snapshot.clone();
            if let Err(error) = self.press.locked(&snapshot).await {
                tracing::warn!(%error, "could not read the locks ahead");
            }
            let head = snapshot.head;
            drop(snapshot);
            if state
                .wait_for(|state| state.snapshot.head != head)
                .await
                .is_err()
            {
                return;
            }
        }
    }
}

impl From<&Device> for Subject {
    fn from(device: &Device) -> Self {
        let mut subject = Self::default();
        subject.device = Some(device.id.clone());
        subject.user.clone_from(&device.user);
        subject.groups.clone_from(&device.groups);
        subject.revoked = device.revoked;
        subject
    }
}
