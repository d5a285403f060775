//! Takes in what devices report. All that waits is rolled up and committed together.

mod batch;
pub mod books;
pub mod ledger;
mod posting;
mod quota;

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use mcp_roster_policy::{
    Span,
    report::{Fact, Report},
};
use tokio::{
    sync::{mpsc, oneshot},
    time::sleep,
};

use batch::Batch;
use books::{Books, STILL_THERE};
use posting::Setting;

use crate::{
    clock,
    distribution::Distributor,
    store::{Result, Store, StoreError, patiently},
    tasks::blocking,
};

/// A guard's ledger is under this and its name, which no server's name can be.
pub const GUARD_PREFIX: &str = "guard:";

const MOST_WAITING: usize = 512;
/// A machine sends one at a time, and may have given up on the one before.
const MOST_WAITING_OF_A_DEVICE: u32 = 4;
/// A group ends at either. On SQLite, a publish waits for at most one group.
const GROUP_BATCHES: usize = 128;
const GROUP_EVENTS: usize = 10_000;
const PRUNING: Duration = Duration::from_secs(3_600);

/// Where reports are handed in.
pub struct Intake {
    queue: mpsc::Sender<Waiting>,
    waiting: Counts,
}

/// Why a report was not taken. Sending it again later may work.
pub enum IntakeError {
    /// Too many wait: of this device's, or of all.
    Busy,
    Store(StoreError),
}

type Counts = Arc<Mutex<HashMap<String, u32>>>;

struct Waiting {
    batch: Batch,
    receipt: oneshot::Sender<Result<u64, String>>,
    _place: Place,
}

/// One of a device's places in the queue.
struct Place(Counts, String);

struct Clerk {
    store: Store,
    distributor: Arc<Distributor>,
    retention: Span,
}

impl Intake {
    /// Takes reports in and lets old ones go, for as long as the process runs.
    pub fn start(store: Store, distributor: Arc<Distributor>, retention: Span) -> Self {
        let (queue, waiting) = mpsc::channel(MOST_WAITING);
        tokio::spawn(keep_pruning(store.clone(), retention));
        tokio::spawn(
            Clerk {
                store,
                distributor,
                retention,
            }
            .work(waiting),
        );
        Self {
            queue,
            waiting: Counts::default(),
        }
    }

    /// Answers how many events were counted, once they are committed.
    pub async fn accept(&self, device: &str, report: Report) -> Result<u64, IntakeError> {
        let _place = Place::take(&self.waiting, device).ok_or(IntakeError::Busy)?;
        let (receipt, answer) = oneshot::channel();
        let batch = Batch::new(device, report, clock::now());
        let queued = self.queue.try_send(Waiting {
            batch,
            receipt,
            _place,
        });
        queued.map_err(|_| IntakeError::Busy)?;
        let outcome = answer.await.map_err(|_| IntakeError::Busy)?;
        outcome.map_err(|cause| IntakeError::Store(StoreError::Unavailable(cause)))
    }
}

impl Place {
    fn take(counts: &Counts, device: &str) -> Option<Self> {
        let mut held = counts.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = held.entry(device.to_owned()).or_default();
        (*taken < MOST_WAITING_OF_A_DEVICE).then(|| {
            *taken += 1;
            Self(counts.clone(), device.to_owned())
        })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match held.get_mut(&self.1) {
            Some(taken) if *taken > 1 => *taken -= 1,
            _ => drop(held.remove(&self.1)),
        }
    }
}

impl Clerk {
    async fn work(self, mut queue: mpsc::Receiver<Waiting>) {
        while let Some(first) = queue.recv().await {
            let (mut batches, mut receipts, mut events) = (Vec::new(), Vec::new(), 0);
            let mut next = Some(first);
            while let Some(Waiting {
                batch,
                receipt,
                _place,
            }) = next
            {
                events += batch.events.len();
                batches.push(batch);
                receipts.push((receipt, _place));
                let has_room = batches.len() < GROUP_BATCHES && events < GROUP_EVENTS;
                next = has_room.then(|| queue.try_recv().ok()).flatten();
            }
            let outcome = patiently(self.commit(batches)).await;
            for (index, (receipt, place)) in receipts.into_iter().enumerate() {
                drop(place);
                let accepted = outcome.as_ref().map(|accepted| accepted[index]);
                let _ = receipt.send(accepted.map_err(ToString::to_string));
            }
        }
    }

    async fn commit(&self, batches: Vec<Batch>) -> Result<Vec<u64>> {
        let snapshot = self.distributor.latest().await?;
        let devices = BTreeSet::from_iter(batches.iter().map(|batch| batch.device.as_str()));
        let is_sighting = |fact: &Fact| {
            matches!(
                fact,
                Fact::Drift { .. }
                    | Fact::Stray { .. }
                    | Fact::Rewrite { .. }
                    | Fact::Inventory { .. }
            )
        };
        let mut sighting = BTreeSet::new();
        let mut earliest = u64::MAX;
        for batch in &batches {
            for event in batch.events.iter().filter(|event| is_sighting(&event.fact)) {
                sighting.insert(batch.device.as_str());
                earliest = earliest.min(event.at);
            }
        }

        let (mut filing, mut books) = (self.store.filing().await?, Books::default());
        filing.read_accounts(&mut books, devices).await?;
        filing
            .read_sightings(&mut books, sighting, earliest.saturating_sub(STILL_THERE))
            .await?;
        let ledgers =
            BTreeSet::from_iter(batches.iter().flat_map(|batch| books.ledgers_for(batch)));
        filing.read_ledgers(&mut books, ledgers).await?;
        let kept_since = clock::now().saturating_sub(self.retention.seconds());
        let (accepted, rows) = blocking(move || {
            let (policy, revision) = (&snapshot.policy, snapshot.head.revision);
            let setting = Setting {
                policy,
                revision,
                kept_since,
            };
            let accepted = Vec::from_iter(batches.iter().map(|batch| books.post(batch, &setting)));
            (accepted, books.into())
        })
        .await;
        filing.commit(rows).await?;
        Ok(accepted)
    }
}

async fn keep_pruning(store: Store, retention: Span) {
    loop {
        let kept_since = clock::now().saturating_sub(retention.seconds());
        if let Err(error) = store.prune_reports(kept_since).await {
            tracing::warn!(%error, "could not remove old reports");
        }
        sleep(PRUNING).await;
    }
}
