//! `roster review audit`: reads the registry's audit log, and checks its chain.

use mcp_roster_policy::{AuditMark, AuditRow};
use serde::Deserialize;
use serde_json::json;

use super::{
    console::{Console, count},
    login, publish,
};
use crate::{
    error::{Error, Result},
    registry::Registry,
    text::excerpt,
};

const LARGEST_PAGE: u16 = 1_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// Show the rows after this place, oldest first: ID, or ID:HASH [default: the newest rows]
    #[arg(long, value_name = "PLACE")]
    after: Option<AuditMark>,
    /// The most rows to show
    #[arg(long, default_value = "50", value_parser = clap::value_parser!(u16).range(1..=i64::from(LARGEST_PAGE)))]
    limit: u16,
    /// Check every row's hash on this machine, and print the log's last place, to keep elsewhere
    #[arg(long, conflicts_with_all = ["after", "limit"])]
    verify: bool,
    /// A place that an earlier check printed, which the log must still hold
    #[arg(long, value_name = "ID:HASH", requires = "verify")]
    expect: Option<AuditMark>,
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
    let page = fetch(&registry, arguments.after.as_ref(), arguments.limit).await?;
    console.print(
        &json!({"items": page.items, "next_cursor": page.next_cursor}),
        page.items.iter().map(line).collect::<String>(),
    );
    Ok(())
}

async fn verify(registry: &Registry, expected: &AuditMark, console: Console) -> Result<()> {
    let mut reached = AuditMark::default();
    loop {
        let rows = fetch(registry, Some(&reached), LARGEST_PAGE).await?.items;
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

async fn fetch(registry: &Registry, after: Option<&AuditMark>, limit: u16) -> Result<Page> {
    let after = after.map_or_else(String::new, |mark| format!("&after={mark}"));
    let route = format!("v1/audit?limit={limit}{after}");
    Ok(publish::read(registry, &route).await?.0)
}

fn line(row: &AuditRow) -> String {
    let revision = row.revision.map(|number| format!(" (revision {number})"));
    format!(
        "{:>6}  {}  {:<24}  {:<18}  {}{}\n",
        row.id,
        row.at,
        excerpt(&row.actor),
        row.action,
        excerpt(&row.target),
        revision.unwrap_or_default()
    )
}
