//! The catalogue's filters, and the cursor that carries them from page to page.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::{
    api::problem::{Refusal, Result},
    catalogue::Row,
    clock,
    review::Window,
};

const DEFAULT_LIMIT: usize = 30;
const LARGEST_LIMIT: usize = 100;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Wish {
    /// The `nextCursor` of the page before. It remembers that page's filters.
    cursor: Option<String>,
    /// The most servers to answer. More than 100 counts as 100.
    #[param(minimum = 1, default = 30)]
    limit: Option<usize>,
    /// A part of the name, in any letter case.
    search: Option<String>,
    /// Only what may have changed since this time, in RFC 3339 form.
    updated_since: Option<String>,
    /// An exact version, or `latest` for the approved pin.
    version: Option<String>,
}

/// VS Code sends `search` with the first page only.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Search {
    after: (String, String),
    part: String,
    since: u64,
    version: Option<String>,
}

impl Search {
    /// The search, and how many rows to answer.
    pub fn of(wish: Wish) -> Result<(Self, usize)> {
        let malformed = |cause| Refusal::malformed("query", cause);
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let mut search: Self = match given(wish.cursor) {
            None => Self::default(),
            Some(cursor) => (BASE64_URL_SAFE_NO_PAD.decode(cursor).ok())
                .and_then(|json| serde_json::from_slice(&json).ok())
                .ok_or_else(|| malformed("`cursor` is not a `nextCursor` of this list"))?,
        };
        if let Some(part) = given(wish.search) {
            search.part = part.trim().to_lowercase();
        }
        if let Some(time) = given(wish.updated_since) {
            let window = Window::named(&time, clock::now());
            let wanted = "`updated_since` is a time such as 2026-01-31T12:00:00Z";
            search.since = window.ok_or_else(|| malformed(wanted))?.since;
        }
        // A `+` that was not escaped in a query arrives as a space.
        let version = given(wish.version).map(|version| version.replace(' ', "+"));
        search.version = version.or(search.version);
        match wish.limit.unwrap_or(DEFAULT_LIMIT) {
            0 => Err(malformed("`limit` is 1 or more")),
            limit => Ok((search, limit.min(LARGEST_LIMIT))),
        }
    }

    pub fn among<'a>(&self, rows: &'a [Row]) -> impl Iterator<Item = &'a Row> {
        let start = rows.partition_point(|row| row.key() <= (&self.after.0, &self.after.1));
        rows[start..].iter().filter(|row| {
            row.updated_at >= self.since
                && self.version.iter().all(|version| row.is(version))
                && row.name.to_lowercase().contains(&self.part)
        })
    }

    /// It needs no escaping, since VS Code does none.
    pub fn cursor_after(&self, row: &Row) -> String {
        let next = Self {
            after: (row.name.clone(), row.version.clone()),
            ..self.clone()
        };
        BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(next).to_string())
    }
}
