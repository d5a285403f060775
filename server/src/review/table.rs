//! Builds an answer. Only the rows of the page that was asked for are ever made.

use mcp_roster_policy::review::{Answer, Column};
use serde_json::Value;

use super::{Filter, Window};
use crate::clock::rfc3339;

/// The columns, by what they hold.
pub mod column {
    use mcp_roster_policy::review::{Column, ColumnKind};

    pub fn text(name: &str) -> Column {
        Column::new(name, ColumnKind::Text)
    }

    pub fn number(name: &str) -> Column {
        Column::new(name, ColumnKind::Number)
    }

    /// Its values come from [`super::time`].
    pub fn time(name: &str) -> Column {
        Column::new(name, ColumnKind::Time)
    }

    pub fn list(name: &str) -> Column {
        Column::new(name, ColumnKind::List)
    }

    pub fn flag(name: &str) -> Column {
        Column::new(name, ColumnKind::Flag)
    }
}

/// An answer that lacks only its summary.
pub struct Table(Answer);

impl Table {
    /// `items` are the rows of every page, in order. `cells` gives one's values, column by column.
    pub fn new<T, const WIDTH: usize>(
        filter: &Filter,
        revision: u64,
        columns: [Column; WIDTH],
        items: &[T],
        cells: impl Fn(&T) -> [Value; WIDTH],
    ) -> Self {
        let page = items.iter().skip(filter.offset).take(filter.limit);
        Self::of_page(filter, revision, columns, items.len(), page.map(cells))
    }

    /// The same, given only how many rows there are, and those of the page.
    pub fn of_page<const WIDTH: usize>(
        filter: &Filter,
        revision: u64,
        columns: [Column; WIDTH],
        rows: usize,
        page: impl Iterator<Item = [Value; WIDTH]>,
    ) -> Self {
        let names = || columns.iter().map(|column| column.name.clone());
        let end = filter.offset.saturating_add(filter.limit);
        let mut answer = Answer::default();
        answer.rows = page.map(|cells| names().zip(cells).collect()).collect();
        answer.total_rows = rows as u64;
        answer.next_cursor = (end < rows).then(|| format!("{}.{end}", filter.now));
        answer.columns = columns.into();
        (answer.at, answer.revision) = (rfc3339(filter.at), revision);
        Self(answer)
    }

    /// The time that its reports come from, with a note if some that were asked for are gone.
    pub fn covering(mut self, filter: &Filter, window: Window) -> Self {
        self.0.since = Some(rfc3339(window.since.min(window.at)));
        let is_cut = filter.since.unwrap_or(filter.at) < filter.kept_since;
        let kept = rfc3339(filter.kept_since);
        self.note(is_cut.then(|| format!("Reports from before {kept} are no longer kept.")))
    }

    pub fn total(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.totals.insert(name.to_owned(), value.into());
        self
    }

    /// How many things call for action, which `roster review --check` exits by.
    pub fn findings(mut self, findings: usize) -> Self {
        self.0.findings = findings as u64;
        self
    }

    pub fn note(mut self, note: impl Into<Option<String>>) -> Self {
        self.0.notes.extend(note.into());
        self
    }

    pub fn summary(mut self, summary: impl Into<String>) -> Answer {
        self.0.summary = summary.into();
        self.0
    }
}

/// How many findings to show beside `answer`. It is none for one that only informs, or that checked nothing.
pub fn verdict(answer: &Answer) -> Option<u64> {
    let has = |total| answer.totals.get(total).is_some_and(|it| !it.is_null());
    let judges = match answer.query.as_str() {
        "who" | "history" => false,
        "budget" => has("max_tokens"),
        _ => true,
    };
    (judges && !has("unknown_filters")).then_some(answer.findings)
}

/// The value of a time's cell.
pub fn time(time: impl Into<Option<u64>>) -> Value {
    time.into().map(rfc3339).into()
}

/// "1 machine", "2 machines", "3 people".
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun) {
        (1, _) => format!("1 {noun}"),
        (_, "person") => format!("{number} people"),
        _ => format!("{number} {noun}s"),
    }
}
