//! Lists, which page by cursor.

use std::{collections::BTreeMap, ops::Bound, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::problem::{Refusal, Result};

const DEFAULT_LIMIT: usize = 100;
const LARGEST_LIMIT: usize = 1_000;

/// Which part of a list to answer.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    /// The most items to answer. More than 1000 counts as 1000.
    #[param(minimum = 1, default = 100)]
    limit: Option<usize>,
}

/// One part of a list.
#[derive(Serialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page. It is null on the last.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

impl Paging {
    /// The key of the last item of the page before.
    pub fn cursor<T: FromStr>(&self) -> Result<Option<T>> {
        let foreign =
            |_| Refusal::malformed("query", "`cursor` is not a `next_cursor` of this list");
        let text = self.cursor.as_deref().filter(|text| !text.is_empty());
        text.map(|text| text.parse().map_err(foreign)).transpose()
    }

    /// Whether the caller gave a `limit`.
    pub fn has_limit(&self) -> bool {
        self.limit.is_some()
    }

    pub fn limit(&self) -> Result<usize> {
        match self.limit.unwrap_or(DEFAULT_LIMIT) {
            0 => Err(Refusal::malformed("query", "`limit` is 1 or more")),
            limit => Ok(limit.min(LARGEST_LIMIT)),
        }
    }
}

impl<T> Page<T> {
    /// A page of `limit` out of `items`, which has one more if another page follows.
    pub fn of_surplus(mut items: Vec<T>, limit: usize, key: impl Fn(&T) -> u64) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        let last = items.last().filter(|_| has_more);
        let next_cursor = last.map(|last| key(last).to_string());
        Self { items, next_cursor }
    }

    /// The entries of `map` that follow the key `after`, each as `item` shows it.
    pub fn of_map<K: Ord + ToString, V>(
        map: &BTreeMap<K, V>,
        after: Option<K>,
        limit: usize,
        item: impl Fn(&K, &V) -> T,
    ) -> Self {
        let mut rest = map.range((
            after.map_or(Bound::Unbounded, Bound::Excluded),
            Bound::Unbounded,
        ));
        let entries: Vec<_> = rest.by_ref().take(limit).collect();
        let last = rest.next().and(entries.last());
        Self {
            next_cursor: last.map(|(key, _)| key.to_string()),
            items: entries
                .iter()
                .map(|(key, value)| item(key, value))
                .collect(),
        }
    }

    /// A page of a list that counts down to 1 with no gaps.
    pub fn counting_down(items: Vec<T>, number: impl Fn(&T) -> u64) -> Self {
        let last = items.last().map(number).filter(|&last| last > 1);
        Self {
            items,
            next_cursor: last.map(|last| last.to_string()),
        }
    }
}
