//! Asks the registry one of the review's questions, and prints the answer as a table, JSON or CSV.

use mcp_roster_policy::review::{Answer, Column, ColumnKind};
use serde::Serialize;
use serde_json::json;
use unicode_width::UnicodeWidthStr;
use url::form_urlencoded;

use super::{
    console::{Console, count},
    login, publish,
};
use crate::error::{Error, Result};

const PAGE: u32 = 20_000;
/// Characters of a cell that a table shows without `--wide`.
const WIDEST_CELL: usize = 60;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    filter: Filter,
    /// The most rows to show [default: all]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Show every column of the table, and cut no cell short
    #[arg(long)]
    wide: bool,
    /// Exit with 3 if the answer has findings
    #[arg(long)]
    pub check: bool,
}

/// The registry checks these, and refuses one that the query does not heed.
#[derive(clap::Args, Serialize)]
pub struct Filter {
    /// Only the devices that this profile applies to
    #[arg(long)]
    profile: Option<String>,
    /// Only the devices in this group
    #[arg(long)]
    group: Option<String>,
    /// Only this person's devices
    #[arg(long)]
    user: Option<String>,
    /// Only the device with this id or host name
    #[arg(long)]
    device: Option<String>,
    /// Only this server
    #[arg(long)]
    server: Option<String>,
    /// Only this tool, as TOOL or SERVER/TOOL
    #[arg(long)]
    tool: Option<String>,
    /// Only what holds this package, at any depth
    #[arg(long, value_name = "NAME[@VERSIONS]")]
    package: Option<String>,
    /// As things stood then: 2026-03-31, tuesday, an RFC 3339 time, or how long ago, such as 7d
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// From when reports count, in the same forms
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
}

/// Parameters that only some commands have, by name.
pub type More<'a> = &'a [(&'a str, Option<String>)];

/// Leaves out of a command's help the filters that its query refuses.
pub fn without(filters: &[&str]) -> impl Fn(clap::Arg) -> clap::Arg {
    |flag| match filters.contains(&flag.get_id().as_str()) {
        true => flag.hide(true),
        false => flag,
    }
}

pub async fn run(query: &str, arguments: Arguments, console: Console) -> Result<()> {
    let answer = show(query, &arguments, &[], console).await?;
    if arguments.check && answer.findings > 0 {
        let findings = count(answer.findings as usize, "finding");
        return Err(Error::refused(format_args!("`{query}` has {findings}")));
    }
    Ok(())
}

/// Prints the answer, and gives it.
pub async fn show(
    query: &str,
    arguments: &Arguments,
    more: More<'_>,
    console: Console,
) -> Result<Answer> {
    let answer = fetch(query, arguments, more).await?;
    if arguments.csv {
        console.print(&json!(answer), answer.csv());
        answer
            .notes
            .iter()
            .for_each(|note| console.tell(format_args!("note: {note}")));
    } else {
        console.print(&json!(answer), words(&answer, arguments.wide));
    }
    // A misspelt filter would otherwise pass a pipeline's check for good.
    let unknown = answer.totals.get("unknown_filters");
    if let Some(name) = unknown.and_then(|all| all[0].as_str())
        && arguments.check
    {
        let fault = format!("no machine has ever fitted `--{name}`, so nothing was checked");
        return Err(Error::bad_input(fault).hint("`roster admin device list` shows the machines"));
    }
    Ok(answer)
}

/// The flags in `filter`, and `more`, as the query of a URL.
pub fn encode(filter: &impl Serialize, more: More<'_>) -> Result<String> {
    let (own, mut pairs) = (
        json!(filter),
        form_urlencoded::Serializer::new(String::new()),
    );
    let own = own.as_object().into_iter().flatten();
    let own = own.map(|(key, value)| (key.as_str(), value.as_str()));
    for (key, value) in own.chain(more.iter().map(|(key, value)| (*key, value.as_deref()))) {
        match value.map(str::trim) {
            // An unset variable in a script would otherwise widen the question to everyone.
            Some("") => {
                let fault = Error::bad_input(format_args!("`--{key}` is empty"));
                return Err(fault.hint("give it a value, or leave it out"));
            }
            Some(value) => drop(pairs.append_pair(key, value)),
            None => {}
        }
    }
    Ok(pairs.finish())
}

async fn fetch(query: &str, arguments: &Arguments, more: More<'_>) -> Result<Answer> {
    let registry = login::registry()?;
    let page = [("limit", Some(arguments.limit.unwrap_or(PAGE).to_string()))];
    let pairs = encode(&arguments.filter, &[more, &page].concat())?;
    let route = format!("v1/review/{query}?{pairs}");
    let mut answer: Answer = publish::read(&registry, &route).await?.0;
    while let Some(cursor) = answer.next_cursor.take_if(|_| arguments.limit.is_none()) {
        let route = format!("{route}&cursor={cursor}");
        let page: Answer = publish::read(&registry, &route).await?.0;
        answer.rows.extend(page.rows);
        answer.next_cursor = page.next_cursor;
    }
    Ok(answer)
}

/// The table, then the summary, which is what stays on the screen.
fn words(answer: &Answer, wide: bool) -> String {
    let mut lines = vec![String::new(); answer.rows.len() + 1];
    for column in answer
        .columns
        .iter()
        .filter(|column| wide || !column.detail)
    {
        let values = answer
            .rows
            .iter()
            .map(|row| cell(column, column.text(row), wide));
        let heading = column.name.replace('_', " ").to_uppercase();
        let cells = Vec::from_iter([heading].into_iter().chain(values));
        if !wide && cells[1..].iter().all(|cell| cell == "-") {
            continue;
        }
        let width = cells.iter().map(|cell| cell.width()).max().unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(cells) {
            let padding = " ".repeat(width - cell.width());
            *line += &match column.kind {
                ColumnKind::Number => format!("{padding}{cell}  "),
                _ => format!("{cell}{padding}  "),
            };
        }
    }
    if answer.next_cursor.is_some() {
        lines.push(format!(
            "({} of {} rows)",
            answer.rows.len(),
            answer.total_rows
        ));
    }
    lines.push(String::new());
    lines.retain(|_| !answer.rows.is_empty());
    lines.push(answer.summary.clone());
    lines.extend(answer.notes.iter().map(|note| format!("note: {note}")));
    Vec::from_iter(lines.iter().map(|line| line.trim_end())).join("\n")
}

fn cell(column: &Column, text: String, wide: bool) -> String {
    match (text.char_indices().nth(WIDEST_CELL), text.get(..16)) {
        _ if text.is_empty() => "-".to_owned(),
        _ if wide => text,
        (_, Some(minute)) if column.kind == ColumnKind::Time => minute.replace('T', " ") + "Z",
        (Some((end, _)), _) => format!("{}...", &text[..end]),
        _ => text,
    }
}
