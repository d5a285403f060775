//! Counts the tokens of each lock's tool definitions, once, and stores that.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use mcp_roster_policy::{Digest, analysis::ToolCosts};
use tokio::{sync::Mutex, time::sleep};

use crate::{
    distribution::Distributor,
    store::{Store, StoreError, patiently},
    tasks::blocking,
};

pub const TOKENIZER: &str = "o200k_base";

/// Twice the most servers that a policy may have.
const MOST_LOCKS: usize = 20_000;
const LOCKS_AT_ONCE: usize = 100;
/// The tokenizer's pattern gives up on a run of a million like characters, so a longer text is counted in parts.
const LONGEST_TEXT: usize = 1 << 16;

/// Between looks for new locks, so that a run of publishes loads the tokenizer once.
const PAUSE: Duration = Duration::from_secs(15);

pub type Costs = HashMap<Digest, Arc<ToolCosts>>;

/// The locks that have been counted. Whoever holds it counts, so that none is counted twice.
#[derive(Default)]
pub struct TokenCounts(Mutex<Costs>);

impl TokenCounts {
    /// Counts new locks soon after they are published, so that no question waits for that.
    pub fn start(store: Store, distributor: Arc<Distributor>) -> Arc<Self> {
        let counts = Arc::<Self>::default();
        tokio::spawn(counts.clone().count_ahead(store, distributor));
        counts
    }

    async fn count_ahead(self: Arc<Self>, store: Store, distributor: Arc<Distributor>) {
        let mut counted = None;
        loop {
            sleep(PAUSE).await;
            let latest = distributor.latest().await.ok();
            if let Some(snapshot) = latest.filter(|it| Some(it.head) != counted) {
                match self
                    .of(&store, snapshot.policy.named_locks().collect())
                    .await
                {
                    Ok(_) => counted = Some(snapshot.head),
                    Err(error) => tracing::warn!(%error, "could not count tokens ahead"),
                }
            }
        }
    }

    pub async fn of(&self, store: &Store, locks: BTreeSet<Digest>) -> Result<Costs, StoreError> {
        let mut known = self.0.lock().await;
        if known.len() > MOST_LOCKS {
            known.retain(|digest, _| locks.contains(digest));
        }
        let mut missing =
            Vec::from_iter(locks.iter().filter(|it| !known.contains_key(it)).copied());
        known.extend(patiently(store.token_counts(TOKENIZER, &missing)).await?);
        missing.retain(|it| !known.contains_key(it));
        if !missing.is_empty() {
            // Its tables take tens of megabytes and locks seldom change, so it is not kept.
            let tokenizer =
                blocking(|| tiktoken_rs::o200k_base().expect("its tables are built in"));
            let tokenizer = Arc::new(tokenizer.await);
            for batch in missing.chunks(LOCKS_AT_ONCE) {
                let locks = patiently(store.whole_locks(batch)).await?;
                let tokenizer = tokenizer.clone();
                let counted = blocking(move || {
                    let count = |text: &str| {
                        parts(text)
                            .map(|it| tokenizer.count_ordinary(it) as u64)
                            .sum()
                    };
                    let costs = locks
                        .iter()
                        .map(|(digest, lock)| (*digest, Arc::new(ToolCosts::of(lock, count))));
                    Vec::from_iter(costs)
                });
                let counted = counted.await;
                patiently(store.add_token_counts(TOKENIZER, &counted)).await?;
                known.extend(counted);
            }
        }
        let costs = locks
            .into_iter()
            .filter_map(|digest| Some((digest, known.get(&digest)?.clone())));
        Ok(costs.collect())
    }
}

fn parts(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let part;
        (part, rest) = rest.split_at(rest.floor_char_boundary(LONGEST_TEXT));
        (!part.is_empty()).then_some(part)
    })
}
