//! The answer to a review's query: one shape, from which JSON, CSV, the terminal and pages are made.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::read::is_invisible;
pub use crate::transition::visible;

/// A table, and what it amounts to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Answer {
    /// The query's name.
    pub query: String,
    /// The answer in a sentence or two.
    pub summary: String,
    /// What the answer cannot know, or leaves out.
    pub notes: Vec<String>,
    /// The moment that it is about, in RFC 3339 form.
    pub at: String,
    /// The start of the time that it covers, if it has one.
    pub since: Option<String>,
    /// The revision in force at that moment.
    pub revision: u64,
    /// Figures over every page.
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub totals: BTreeMap<String, Value>,
    /// How many things in it call for action.
    pub findings: u64,
    /// In the order in which to show them.
    pub columns: Vec<Column>,
    /// This page's rows, each with a value or null under every column's name.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<Object>))]
    pub rows: Vec<BTreeMap<String, Value>>,
    /// The rows of every page.
    pub total_rows: u64,
    /// Pass it as `cursor` for the next page. It is null on the last.
    pub next_cursor: Option<String>,
}

/// One column of an [`Answer`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Column {
    /// Its key in each row.
    pub name: String,
    /// What its values are.
    pub kind: ColumnKind,
    /// Whether a narrow table may leave it out.
    pub detail: bool,
}

/// What a column's values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ColumnKind {
    /// Whole numbers.
    Number,
    /// Times in RFC 3339 form.
    Time,
    /// Lists of text.
    List,
    /// True or false.
    Flag,
    /// Text.
    #[serde(other)]
    Text,
}

impl Column {
    /// A column that every table shows.
    pub fn new(name: &str, kind: ColumnKind) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            detail: false,
        }
    }

    /// The same column, for a narrow table to leave out.
    pub fn detail(mut self) -> Self {
        self.detail = true;
        self
    }

    /// Its value in `row` as one line, with every character that does not show spelt out.
    pub fn text(&self, row: &BTreeMap<String, Value>) -> String {
        let mut line = String::new();
        for c in row.get(&self.name).map(words).unwrap_or_default().chars() {
            if c.is_control() || is_invisible(c) {
                line.extend(c.escape_default());
            } else {
                line.push(c);
            }
        }
        line
    }
}

impl Answer {
    /// The rows under a line of column names. No cell can be taken for a formula.
    pub fn csv(&self) -> String {
        let mut sheet = csv::Writer::from_writer(Vec::new());
        let names = self.columns.iter().map(|column| column.name.clone());
        let cells = |row| Vec::from_iter(self.columns.iter().map(|column| inert(column, row)));
        for record in [names.collect()]
            .into_iter()
            .chain(self.rows.iter().map(cells))
        {
            let written = sheet.write_record(record);
            written.expect("the records are of one length, and go to memory");
        }
        String::from_utf8_lossy(&sheet.into_inner().unwrap_or_default()).into_owned()
    }
}

fn words(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Bool(flag) => (if *flag { "yes" } else { "no" }).to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(words)).join(", "),
        other => other.to_string(),
    }
}

/// Spreadsheets in much of Europe split at `;` and heed no quotes there, so a cell may start after one too.
fn inert(column: &Column, row: &BTreeMap<String, Value>) -> String {
    let text = column.text(row);
    if row.get(&column.name).is_some_and(Value::is_number) {
        return text;
    }
    let parts = text.split(';').map(|part| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    });
    Vec::from_iter(parts).join(";")
}
