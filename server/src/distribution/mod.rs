//! Keeps the current revision in memory, in step with the database, for devices to sync from.

mod acquaintances;
mod ahead;
mod blobs;
mod generations;
mod press;
mod shelf;
mod snapshot;
mod sync;

use std::{sync::Arc, time::Duration};

use mcp_roster_policy::Digest;
use tokio::{
    sync::{Mutex, MutexGuard, watch},
    time::Instant,
};

pub use acquaintances::Acquaintance;
use acquaintances::Era;
use generations::Generations;
use press::Press;
pub use snapshot::{Blob, Snapshot};
pub use sync::{SyncError, SyncRequest};

use crate::{
    clock,
    store::{Head, Result, Store, patiently},
};

/// How often the database is asked whether another process has published, if it does not say so.
const POLL: Duration = Duration::from_millis(500);
/// How long memory is believed after the database last agreed with it.
const BELIEVED_FOR: Duration = Duration::from_secs(5);
const CLOCK_STEP: Duration = Duration::from_secs(2);

/// The current revision, and a signal to those who wait for the next.
pub struct Distributor {
    store: Store,
    pub press: Press,
    pub generations: Generations,
    state: watch::Sender<State>,
    replacing: Mutex<()>,
}

/// The sole right to replace the snapshot, so that a slow reload cannot undo a later publish.
pub struct Turn<'a> {
    distributor: &'a Distributor,
    _guard: MutexGuard<'a, ()>,
}

struct State {
    snapshot: Arc<Snapshot>,
    /// When the database last agreed with `snapshot`, unless it has failed since.
    confirmed: Option<Instant>,
}

impl Distributor {
    /// Loads the current revision, and follows the database from then on.
    pub async fn start(store: Store) -> Result<Arc<Self>> {
        let snapshot = Arc::new(load(&store, store.head().await?).await?);
        let state = watch::Sender::new(State {
            snapshot,
            confirmed: Some(Instant::now()),
        });
        let distributor = Arc::new(Self {
            press: Press::new(store.clone()),
            generations: Generations::new(store.clone()).await?,
            store,
            state,
            replacing: Mutex::default(),
        });
        tokio::spawn(distributor.clone().follow());
        tokio::spawn(distributor.clone().read_locks_ahead());
        Ok(distributor)
    }

    /// The revision that the database has now.
    pub async fn latest(&self) -> Result<Arc<Snapshot>> {
        match self.confirm(self.store.head().await?) {
            Some(snapshot) => Ok(snapshot),
            None => self.turn().await.latest().await,
        }
    }

    /// The device with this token's hash, if memory has it and is in step with the database.
    pub async fn recall(&self, token: Digest) -> Option<Arc<Acquaintance>> {
        self.state.borrow().believed()?;
        self.generations.is_in_step().await.then_some(())?;
        let head = self.state.borrow().snapshot.head;
        let mut acquaintances = self.generations.acquaintances();
        acquaintances.era(head);
        acquaintances.get(token, clock::now())
    }

    pub fn era(&self) -> Era {
        let head = self.state.borrow().snapshot.head;
        self.generations.acquaintances().era(head)
    }

    pub async fn turn(&self) -> Turn<'_> {
        Turn {
            distributor: self,
            _guard: self.replacing.lock().await,
        }
    }

    /// The snapshot, if it is at `head`.
    fn confirm(&self, head: Head) -> Option<Arc<Snapshot>> {
        let mut current = None;
        self.state.send_if_modified(|state| {
            if state.snapshot.head == head {
                state.confirmed = Some(Instant::now());
                current = Some(state.snapshot.clone());
            }
            false
        });
        current
    }

    async fn follow(self: Arc<Self>) {
        let mut was_reachable = true;
        let mut last = (clock::precisely(), Instant::now());
        loop {
            self.store.news(POLL).await;
            let outcome = self.latest().await;
            match &outcome {
                Err(error) if was_reachable => tracing::error!(%error, "lost the database"),
                Ok(_) if !was_reachable => tracing::info!("the database is back"),
                _ => {}
            }
            was_reachable = outcome.is_ok();
            if was_reachable {
                self.generations.catch_up().await;
            }
            // Waiters sleep on the monotonic clock, but their leases age on the wall clock.
            let stepped = clock::precisely().abs_diff(last.0 + last.1.elapsed()) > CLOCK_STEP;
            last = (clock::precisely(), Instant::now());
            self.state.send_if_modified(|state| {
                state.confirmed = state.confirmed.filter(|_| was_reachable);
                stepped
            });
        }
    }
}

impl Turn<'_> {
    /// The revision that the database has now, loaded if memory has another.
    pub async fn latest(&self) -> Result<Arc<Snapshot>> {
        let store = &self.distributor.store;
        let head = store.head().await?;
        // Or a device that another process has just revoked could be given a later revision.
        self.distributor.generations.try_catch_up().await?;
        if let Some(snapshot) = self.distributor.confirm(head) {
            return Ok(snapshot);
        }
        let snapshot = load(store, head).await?;
        tracing::info!(
            revision = head.revision,
            "loaded a revision from the database"
        );
        Ok(self.install(snapshot))
    }

    /// Makes a committed revision the current one, and wakes every waiter.
    pub fn install(&self, snapshot: Snapshot) -> Arc<Snapshot> {
        let snapshot = Arc::new(snapshot);
        let mut replaced = snapshot.clone();
        self.distributor.state.send_modify(|state| {
            // Swapped out, so that a large policy is freed after the lock is released.
            std::mem::swap(&mut state.snapshot, &mut replaced);
            state.confirmed = Some(Instant::now());
        });
        snapshot
    }
}

impl State {
    /// The snapshot, unless it may have been superseded unseen.
    fn believed(&self) -> Option<&Arc<Snapshot>> {
        let is_recent = self.confirmed?.elapsed() < BELIEVED_FOR;
        is_recent.then_some(&self.snapshot)
    }
}

async fn load(store: &Store, head: Head) -> Result<Snapshot> {
    let (policy, overrides) = patiently(store.content_at(head.revision)).await?;
    Ok(Snapshot::new(head, policy, overrides))
}
