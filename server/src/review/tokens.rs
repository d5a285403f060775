//! Counts the tokens of each lock's tool definitions, once.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use mcp_roster_policy::{Digest, analysis::ToolCosts};
use tokio::sync::Mutex;

use crate::{
    store::{Store, StoreError, patiently},
    tasks::blocking,
};

pub const TOKENIZER: &str = "o200k_base";

/// Twice the most servers that a policy may have.
const MOST_LOCKS: usize = 20_000;
const LOCKS_AT_ONCE: usize = 100;
/// The tokenizer's pattern gives up on a run of a million like characters, so a longer text is counted in parts.
const LONGEST_TEXT: usize = 1 << 16;

pub type Costs = HashMap<Digest, Arc<ToolCosts>>;

/// The locks that have been counted. Whoever holds it counts, so that none is counted twice.
#[derive(Default)]
pub struct TokenCounts(Mutex<Costs>);

impl TokenCounts {
    pub async fn of(&self, store: &Store, locks: BTreeSet<Digest>) -> Result<Costs, StoreError> {
        let mut known = self.0.lock().await;
        if known.len() > MOST_LOCKS {
            known.retain(|digest, _| locks.contains(digest));
        }
        let missing = Vec::from_iter(locks.iter().filter(|it| !known.contains_key(it)).copied());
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
                known.extend(counted.await);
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
