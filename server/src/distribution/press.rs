//! Builds each audience's effective policy once, when a device first asks for it.
//!
//! A blob follows from the revision and the audience alone, so every replica builds the same one.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use mcp_roster_policy::{Audience, Contents, Digest, Directory, Subject};
use tokio::sync::{Mutex as AsyncMutex, OnceCell, Semaphore};

use super::{Blob, Snapshot, shelf::Shelf};
use crate::{
    store::{Result, Store, patiently},
    tasks::{blocking, cores},
};

/// A device may fetch the blob of its lease just after a later publish.
const EDITIONS_KEPT: usize = 4;
/// Or just after an exception has lapsed, by this many seconds.
const LAPSE_GRACE: u64 = 60;
const SHELF_BYTES: usize = 256 << 20;
const LOCK_SHELF_BYTES: usize = 64 << 20;

/// What each lock of a revision holds.
pub type Locked = Arc<HashMap<Digest, Arc<Contents>>>;

pub struct Press {
    store: Store,
    locked: AsyncMutex<Locked>,
    /// Newest first, each with the shelf's mark when it was made.
    recent: Mutex<VecDeque<(Arc<Edition>, u64)>>,
    shelf: Arc<Mutex<Shelf>>,
    /// Held during a read, so that a fleet which wants a new lock waits for one.
    locks: AsyncMutex<Shelf>,
    /// A publish wakes every audience at once. Building them all together would only take memory.
    builders: Arc<Semaphore>,
}

/// One revision's audiences, and the digest of each one's policy once it is known.
pub struct Edition {
    revision: u64,
    pub directory: Directory,
    digests: Mutex<HashMap<Audience, Arc<Slot>>>,
    /// The same digests by fingerprint, where later editions find those that a publish left alone.
    by_fingerprint: Mutex<HashMap<Digest, Digest>>,
}

/// One audience's policy. While it is built, the audience's other devices wait for that one build.
#[derive(Default)]
struct Slot {
    digest: OnceCell<Digest>,
    /// Held while a policy that has left the shelf is built again.
    rebuilding: AsyncMutex<()>,
}

impl Press {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            locked: AsyncMutex::default(),
            recent: Mutex::default(),
            shelf: Arc::new(Mutex::new(Shelf::new(SHELF_BYTES))),
            locks: AsyncMutex::new(Shelf::new(LOCK_SHELF_BYTES)),
            builders: Arc::new(Semaphore::new(cores())),
        }
    }

    /// The digest of the policy that `subject` is due at `now`.
    pub async fn digest(
        &self,
        snapshot: &Arc<Snapshot>,
        subject: &Subject,
        now: u64,
    ) -> Result<Digest> {
        let edition = self.edition(snapshot).await?;
        let audience = edition.directory.audience(subject, now);
        let slot = edition.slot(&audience);
        if let Some(digest) = slot.digest.get() {
            return Ok(*digest);
        }
        let find = async || {
            let fingerprint = self.fingerprint(snapshot, edition, audience.clone()).await;
            let digest = match self.inherited(fingerprint) {
                Some(digest) => digest,
                None => self.build(snapshot, edition, audience).await.digest,
            };
            held(&edition.by_fingerprint).insert(fingerprint, digest);
            digest
        };
        // Boxed, or every long poll would hold room for a build.
        Ok(*Box::pin(slot.digest.get_or_init(find)).await)
    }

    /// The policy that `subject` is due at `now`.
    pub async fn due(
        &self,
        snapshot: &Arc<Snapshot>,
        subject: &Subject,
        now: u64,
    ) -> Result<Arc<Blob>> {
        let digest = self.digest(snapshot, subject, now).await?;
        let edition = self.edition(snapshot).await?;
        let audience = edition.directory.audience(subject, now);
        let slot = edition.slot(&audience);
        let _turn = slot.rebuilding.lock().await;
        if let Some(blob) = held(&self.shelf).get(digest) {
            return Ok(blob);
        }
        Ok(self.build(snapshot, edition, audience).await)
    }

    /// The lock with this digest, if any revision has named it.
    pub async fn lock(&self, digest: Digest) -> Result<Option<Arc<Blob>>> {
        let mut shelf = self.locks.lock().await;
        if let Some(blob) = shelf.get(digest) {
            return Ok(Some(blob));
        }
        let Some(lock) = self.store.lock(digest).await? else {
            return Ok(None);
        };
        let blob = blocking(move || Arc::new(Blob::new(digest, lock.into()))).await;
        shelf.put(blob.clone());
        Ok(Some(blob))
    }

    /// The policies that `subject` was due a moment ago, as far as they are still on the shelf.
    pub fn lately_due(&self, revision: u64, subject: &Subject, now: u64) -> Vec<Arc<Blob>> {
        let editions: Vec<_> = held(&self.recent).iter().cloned().collect();
        let moments = [now, now.saturating_sub(LAPSE_GRACE)];
        let digests = editions
            .iter()
            .filter(|(edition, _)| edition.revision + EDITIONS_KEPT as u64 > revision)
            .flat_map(|(edition, _)| {
                moments.into_iter().filter_map(|moment| {
                    let audience = edition.directory.audience(subject, moment);
                    held(&edition.digests).get(&audience)?.digest.get().copied()
                })
            });
        let digests: HashSet<Digest> = digests.collect();
        let mut shelf = held(&self.shelf);
        digests
            .into_iter()
            .filter_map(|digest| shelf.get(digest))
            .collect()
    }

    pub async fn edition<'a>(&self, snapshot: &'a Arc<Snapshot>) -> Result<&'a Arc<Edition>> {
        let make = async || {
            let locked = match snapshot.overrides.blocks.is_empty() {
                true => Locked::default(),
                false => self.locked(snapshot).await?,
            };
            let (snapshot, revision) = (snapshot.clone(), snapshot.head.revision);
            let directory = blocking(move || {
                let contents = |digest| locked.get(&digest).map(Arc::as_ref);
                Directory::new(&snapshot.policy, &snapshot.overrides, contents)
            });
            let edition = Arc::new(Edition {
                revision,
                directory: directory.await,
                digests: Mutex::default(),
                by_fingerprint: Mutex::default(),
            });
            self.remember(edition.clone());
            Ok(edition)
        };
        snapshot.edition.get_or_try_init(make).await
    }

    /// Reads only the locks that the revision before did not have.
    pub async fn locked(&self, snapshot: &Arc<Snapshot>) -> Result<Locked> {
        let mut last = self.locked.lock().await;
        let (snapshot, known) = (snapshot.clone(), last.clone());
        let (mut locked, missing) = blocking(move || {
            let (mut locked, mut missing) = (HashMap::new(), HashSet::new());
            for digest in snapshot.policy.named_locks() {
                match known.get(&digest) {
                    Some(contents) => drop(locked.insert(digest, contents.clone())),
                    None => drop(missing.insert(digest)),
                }
            }
            (locked, Vec::from_iter(missing))
        })
        .await;
        locked.extend(patiently(self.store.lock_contents(&missing)).await?);
        *last = Arc::new(locked);
        Ok(last.clone())
    }

    async fn fingerprint(
        &self,
        snapshot: &Arc<Snapshot>,
        edition: &Arc<Edition>,
        audience: Audience,
    ) -> Digest {
        let _permit = self.builders.acquire().await;
        let (snapshot, edition) = (snapshot.clone(), edition.clone());
        blocking(move || snapshot.policy.fingerprint(&edition.directory, &audience)).await
    }

    fn inherited(&self, fingerprint: Digest) -> Option<Digest> {
        let recent = held(&self.recent);
        let mut editions = recent.iter();
        editions.find_map(|(edition, _)| held(&edition.by_fingerprint).get(&fingerprint).copied())
    }

    async fn build(
        &self,
        snapshot: &Arc<Snapshot>,
        edition: &Arc<Edition>,
        audience: Audience,
    ) -> Arc<Blob> {
        let permit = self.builders.clone().acquire_owned().await;
        let (snapshot, edition, shelf) = (snapshot.clone(), edition.clone(), self.shelf.clone());
        blocking(move || {
            let _permit = permit;
            let plain = snapshot.policy.effective_for(&edition.directory, &audience);
            let digest = Digest::of(&plain);
            // Audiences that differ may still get the same bytes.
            if let Some(blob) = held(&shelf).get(digest) {
                return blob;
            }
            let blob = Arc::new(Blob::new(digest, plain));
            held(&shelf).put(blob.clone());
            blob
        })
        .await
    }

    fn remember(&self, edition: Arc<Edition>) {
        let (mut recent, mut shelf) = (held(&self.recent), held(&self.shelf));
        recent.push_front((edition, shelf.mark()));
        recent.truncate(EDITIONS_KEPT);
        if let Some((_, oldest)) = recent.back() {
            shelf.drop_unwanted_since(*oldest);
        }
    }
}

impl Edition {
    fn slot(&self, audience: &Audience) -> Arc<Slot> {
        let mut digests = held(&self.digests);
        digests.entry(audience.clone()).or_default().clone()
    }
}

pub(super) fn held<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
