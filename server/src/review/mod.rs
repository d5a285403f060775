//! The questions of a security review.
//!
//! A query is a module with a `QUERY`, whose `answer` is `|reviewer, filter| Box::pin(answer(reviewer, filter))`: it gets a checked [`Filter`], reads the [`Fleet`] and the
//! store, and fills a [`Table`]. Its name goes in [`QUERIES`], in `api/review.rs` and in the agent's
//! `cli/review.rs`.

pub mod budget;
mod census;
mod doubts;
pub mod drift;
mod filter;
mod fleet;
pub mod history;
mod impact;
mod moment;
mod package;
pub mod reach;
pub mod report;
mod revocation;
pub mod shadow;
mod table;
mod tokens;
mod trail;
pub mod trifecta;
pub mod unused;
mod usage;
pub mod who;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, PoisonError},
};

use futures_util::future::BoxFuture;
use mcp_roster_policy::{Contents, Digest, Span, review::Answer};

pub use filter::{Filter, Key, Wish};
use fleet::Fleets;
pub use fleet::{Fleet, Member};
pub use impact::Prospect;
pub use moment::{DAY, Window};
pub use package::Package;
pub use table::{Table, column, count, time, verdict};
pub use trail::Trail;
pub use usage::ToolUses;

use crate::{
    clock,
    distribution::Distributor,
    store::{Store, StoreError, patiently},
};

/// Every query.
pub const QUERIES: &[&Query] = &[
    &reach::QUERY,
    &who::QUERY,
    &shadow::QUERY,
    &drift::QUERY,
    &unused::QUERY,
    &trifecta::QUERY,
    &budget::QUERY,
    &history::QUERY,
];

const MOST_PAST_LOCKS: usize = 10_000;

/// One question that can be asked.
pub struct Query {
    pub name: &'static str,
    /// What it answers, as a person would ask it.
    pub question: &'static str,
    /// The filters that it heeds. Any other is refused.
    pub takes: &'static [Key],
    pub answer: for<'a> fn(&'a Reviewer, Filter) -> BoxFuture<'a, Result<Answer>>,
}

/// What queries read from.
pub struct Reviewer {
    pub store: Store,
    pub distributor: Arc<Distributor>,
    /// How long reports are kept.
    pub retention: Span,
    /// What the locks hold that the policy in force no longer names.
    past_locks: Mutex<HashMap<Digest, Arc<Contents>>>,
    token_counts: Arc<tokens::TokenCounts>,
}

/// Why a question got no answer.
#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    /// It says what is wrong with the question, and what to write.
    #[error("{0}")]
    Malformed(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub type Result<T> = std::result::Result<T, ReviewError>;

impl Reviewer {
    pub fn new(store: Store, distributor: Arc<Distributor>, retention: Span) -> Self {
        Self {
            token_counts: tokens::TokenCounts::start(store.clone(), distributor.clone()),
            store,
            distributor,
            retention,
            past_locks: Mutex::default(),
        }
    }

    /// The page of `query`'s answer that `wish` asks for.
    pub async fn ask(&self, query: &Query, wish: Wish) -> Result<Answer> {
        self.ask_among(query, wish, Arc::default()).await
    }

    /// The same, as one of several questions about the same devices and moment.
    async fn ask_among(&self, query: &Query, wish: Wish, fleets: Arc<Fleets>) -> Result<Answer> {
        let mut filter = Filter::new(query, wish, clock::now(), self.retention)?;
        filter.fleets = fleets;
        let mut answer = (query.answer)(self, filter.clone()).await?;
        query.name.clone_into(&mut answer.query);
        self.doubt(&filter, &mut answer).await?;
        Ok(answer)
    }

    /// The packages in each of these locks, of this revision or any before.
    pub async fn contents(&self, locks: Vec<Digest>) -> Result<HashMap<Digest, Arc<Contents>>> {
        let latest = self.distributor.latest().await?;
        let current = self.distributor.press.locked(&latest).await?;
        let past = || {
            self.past_locks
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let (mut found, mut missing) = (HashMap::new(), Vec::new());
        for digest in HashSet::<Digest>::from_iter(locks) {
            let known = current.get(&digest).cloned();
            match known.or_else(|| past().get(&digest).cloned()) {
                Some(contents) => drop(found.insert(digest, contents)),
                None => missing.push(digest),
            }
        }
        let read = patiently(self.store.lock_contents(&missing)).await?;
        let mut past = past();
        if past.len() > MOST_PAST_LOCKS {
            past.clear();
        }
        past.extend(read.iter().cloned());
        found.extend(read);
        Ok(found)
    }
}
