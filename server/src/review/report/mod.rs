//! Every query's answer about one moment, as one page to hand to an auditor.

mod page;

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use mcp_roster_policy::{AuditMark, review::Answer};

pub use page::CONTENT_SECURITY_POLICY;

use super::{Key, QUERIES, Query, Result, ReviewError, Reviewer, Wish};
use crate::{clock, store::AuditStart, tasks::blocking};

/// The filters that a report takes beside `at`. Each query is given those that it heeds.
const TAKES: &[Key] = &[
    Key::Profile,
    Key::Group,
    Key::User,
    Key::Device,
    Key::Since,
    Key::By,
    Key::MaxTokens,
];

/// So many questions leave connections for the machines that sync meanwhile.
const AT_ONCE: usize = 4;

/// All that the page says.
struct Report {
    registry: String,
    reader: String,
    made_at: u64,
    /// The filters, by name.
    scope: Vec<(&'static str, String)>,
    /// The audit log's last row once every answer had been read.
    audit: AuditMark,
    sections: Vec<(&'static Query, Answer)>,
}

impl Reviewer {
    /// The report on the registry at the address `registry`, made for the person `reader`.
    pub async fn report(&self, mut wish: Wish, registry: String, reader: String) -> Result<String> {
        let unheeded = Key::ALL
            .iter()
            .find(|key| !TAKES.contains(key) && wish.get(**key).is_some());
        let unheeded = unheeded.map(|key| key.name());
        let unheeded = unheeded.or(wish.cursor.as_ref().map(|_| "cursor"));
        if let Some(name) = unheeded.or(wish.format.as_ref().map(|_| "format")) {
            let taken = Vec::from_iter(TAKES.iter().map(|key| key.name())).join(", ");
            let fault = format!("`report` has no filter `{name}`; it takes {taken}, limit and at");
            return Err(ReviewError::Malformed(fault));
        }
        let made_at = clock::now();
        // A cursor fixes the time, so that every answer is about the same moment.
        wish.cursor = Some(format!("{made_at}.0"));
        let wish_for = |query: &Query| {
            let heeded =
                |key, value: &Option<String>| value.clone().filter(|_| query.takes.contains(&key));
            Wish {
                profile: heeded(Key::Profile, &wish.profile),
                group: heeded(Key::Group, &wish.group),
                user: heeded(Key::User, &wish.user),
                device: heeded(Key::Device, &wish.device),
                since: heeded(Key::Since, &wish.since),
                by: heeded(Key::By, &wish.by),
                max_tokens: heeded(Key::MaxTokens, &wish.max_tokens),
                ..wish.clone()
            }
        };
        let (fleets, mut asked) = (Arc::default(), Vec::new());
        for &query in QUERIES {
            asked.push(self.ask_among(query, wish_for(query), Arc::clone(&fleets)));
        }
        let answers: Vec<_> = stream::iter(asked).buffered(AT_ONCE).try_collect().await?;
        let sections = QUERIES.iter().copied().zip(answers).collect();
        let last = self.store.audit(AuditStart::Below(u64::MAX), 1).await?;
        let scope = TAKES
            .iter()
            .filter_map(|&key| Some((key.name(), wish.get(key)?.to_owned())));
        let report = Report {
            registry,
            reader,
            made_at,
            scope: scope.collect(),
            audit: last.first().map(AuditMark::of).unwrap_or_default(),
            sections,
        };
        Ok(blocking(move || page::render(&report).into_string()).await)
    }
}
