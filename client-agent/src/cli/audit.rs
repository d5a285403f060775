//! `roster review audit`: reads the registry's audit log, and checks its chain.

use mcp_roster_policy::{AuditMark, AuditRow};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    console::{Console, count},
    login, publish,
    query::encode,
};
use crate::{
    error::{Error, Result},
    registry::Registry,
    text::excerpt,
};

const DEFAULT_LIMIT: u16 = 50;
const LARGEST_PAGE: u16 = 1_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// Show the rows after this place, oldest first: ID, or ID:HASH [default: the newest rows]
    #[arg(long, value_name = "PLACE")]
    after: Option<AuditMark>,
    #[command(flatten)]
    filter: Trail,
    /// The most rows to show [default: 50, and for CSV all]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=i64::from(LARGEST_PAGE)))]
    limit: Option<u16>,
    /// Print CSV, without each row's before and after
    #[arg(long, conflicts_with_all = ["after", "json"])]
    csv: bool,
    /// Check every row's hash on this machine, and print the log's last place, to keep elsewhere
    #[arg(long, conflicts_with_all = ["after", "limit", "csv", "Trail"])]
    verify: bool,
    /// A place that an earlier check printed, which the log must still hold
    #[arg(long, value_name = "ID:HASH", requires = "verify")]
    expect: Option<AuditMark>,
}

#[derive(clap::Args, Serialize)]
struct Trail {
    /// Only the rows whose person holds this text
    #[arg(long)]
    user: Option<String>,
    /// Only the rows whose action holds this text, such as block or block.add
    #[arg(long)]
    action: Option<String>,
    /// Only the rows whose target holds this text
    #[arg(long)]
    target: Option<String>,
    /// Only the rows from then on: 2026-03-31, tuesday, an RFC 3339 time, or how long ago, such as 7d
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only the rows up to then, in the same forms
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<AuditRow>,
    next_cursor: Option<String>,
}

pub async fn run(arguments: Arguments, console: Console) -> Result<()> {
    let registry = login::registry()?;
    if arguments.verify {
        return verify(&registry, &arguments.expect.unwrap_or_default(), console).await;
    }
    let limit = arguments
        .limit
        .or((!arguments.csv).then_some(DEFAULT_LIMIT));
    let more = [
        ("limit", limit.map(|limit| limit.to_string())),
        ("after", arguments.after.map(|mark| mark.to_string())),
        ("format", arguments.csv.then(|| "csv".to_owned())),
    ];
    let route = format!("v1/audit?{}", encode(&arguments.filter, &more)?);
    if arguments.csv {
        let sheet = publish::get(&registry, &route).await?.body;
        console.say(String::from_utf8_lossy(&sheet));
        return Ok(());
    }
    let page: Page = publish::read(&registry, &route).await?.0;
    let words = match page.items.is_empty() {
        true => "No row matches.".to_owned(),
        false => {
            line(["ROW", "TIME", "PERSON", "ACTION", "TARGET"])
                + &String::from_iter(page.items.iter().map(words))
        }
    };
    console.print(
        &json!({"items": page.items, "next_cursor": page.next_cursor}),
        words,
    );
    Ok(())
}

async fn verify(registry: &Registry, expected: &AuditMark, console: Console) -> Result<()> {
    let mut reached = AuditMark::default();
    loop {
        let route = format!("v1/audit?limit={LARGEST_PAGE}&after={reached}");
        let Page { items: rows, .. } = publish::read(registry, &route).await?.0;
        if rows.is_empty() {
            break;
        }
        for row in &rows {
            reached = follow(&reached, row, expected)?;
        }
    }
    if reached.id() < expected.id() {
        return Err(broken(format_args!(
            "it ends at row {}, and once had row {}",
            reached.id(),
            expected.id()
        )));
    }
    console.print(
        &json!({"rows": reached.id(), "last": reached.to_string()}),
        format_args!(
            "The chain of {} holds. Keep this elsewhere, for a later `--expect`:\n{reached}",
            count(reached.id() as usize, "row")
        ),
    );
    Ok(())
}

fn follow(reached: &AuditMark, row: &AuditRow, expected: &AuditMark) -> Result<AuditMark> {
    let next = reached.id() + 1;
    if row.id != next {
        Err(broken(format_args!("row {next} is missing")))
    } else if !reached.is_followed_by(row) {
        Err(broken(format_args!("row {next} does not match its hash")))
    } else if row.id == expected.id() && !expected.fits(&row.hash) {
        Err(broken(format_args!(
            "the rows up to {next} are not those that `--expect` stands for"
        )))
    } else {
        Ok(AuditMark::of(row))
    }
}

fn broken(how: impl std::fmt::Display) -> Error {
    Error::refused(format_args!("the audit log has been altered: {how}")).hint(
        "unless the database was restored from a backup, someone wrote to it directly; \
         compare it with a backup or with your log collector's copy",
    )
}

fn words(row: &AuditRow) -> String {
    let revision = row.revision.map(|number| format!(" (revision {number})"));
    let target = format!("{}{}", excerpt(&row.target), revision.unwrap_or_default());
    line([
        &row.id.to_string(),
        &row.at,
        &excerpt(&row.actor),
        &row.action,
        &target,
    ])
}

fn line([id, at, actor, action, target]: [&str; 5]) -> String {
    format!("{id:>6}  {at:<20}  {actor:<24}  {action:<18}  {target}\n")
}
