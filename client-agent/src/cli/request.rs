//! `roster request`: asking for an exception or a new server, and reading the answers.

use std::path::Path;

use mcp_roster_policy::{
    ServerName,
    wire::{AccessRequest, ExceptionRecord, ExceptionStatus, RequestedEntry},
};
use reqwest::Method;
use serde_json::json;

use super::{calls, console::Console};
use crate::{
    error::{Error, Result},
    home::Home,
    hosts::{ConfigFile, Entry, Kind, Machine, secrets},
    sync::Device,
    text::{excerpt, visible},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A server's name in the policy, or one of its tools; with neither this nor --entry, list your requests
    #[arg(value_name = "SERVER[/TOOL]", group = "what", requires = "reason")]
    wanted: Option<String>,
    /// An entry of an AI tool's settings, for a server that is not in the policy
    #[arg(long, value_name = "FILE:KEY", group = "what")]
    entry: Option<String>,
    /// Why you need it, for the approver
    #[arg(long, value_name = "TEXT", requires = "what")]
    reason: Option<String>,
}

pub async fn run(arguments: Arguments, console: Console) -> Result<()> {
    let mut asked = AccessRequest::default();
    // A reason that was pasted may have several lines.
    let reason = arguments.reason.unwrap_or_default();
    asked.reason = Vec::from_iter(reason.split_whitespace()).join(" ");
    // As it stands in the command that a refusal suggests.
    if asked.reason == "..." {
        return Err(Error::bad_input("nothing was sent: `...` is no reason")
            .hint("in its place, tell the approver why you need this"));
    }
    match (arguments.wanted, arguments.entry) {
        (Some(wanted), _) => {
            let (server, tool) = server_and_tool(&wanted)?;
            (asked.server, asked.tool) = (Some(server), tool);
        }
        (None, Some(place)) => asked.entry = Some(describe(&find(&place)?)?),
        (None, None) => return list(console).await,
    }
    asked
        .check()
        .map_err(|fault| Error::bad_input(format_args!("nothing was sent: {fault}")))?;
    let registry = Device::load(&Home::locate()?)?.registry()?;
    let request = registry.request(Method::POST, "v1/requests").json(&asked);
    let record = calls::send(&registry, request).await.map_err(as_device)?;
    console.print(&json!(record), answer(&record));
    console.tell("`roster request` shows the answer. What is granted appears in your AI tool without a restart.");
    Ok(())
}

/// `SERVER` or `SERVER/TOOL`.
pub fn server_and_tool(text: &str) -> Result<(ServerName, Option<String>)> {
    let (server, tool) = match text.split_once('/') {
        Some((server, tool)) => (server, Some(tool.trim().to_owned())),
        None => (text, None),
    };
    Ok((server.trim().parse().map_err(Error::bad_input)?, tool))
}

/// One request and where it stands, in a sentence.
pub fn answer(record: &ExceptionRecord) -> String {
    let what = match (&record.server, &record.tools, &record.entry) {
        (Some(server), Some(tools), _) => format!("{server}: {tools}"),
        (Some(server), None, _) => server.to_string(),
        (None, _, entry) => String::from_iter(entry.iter().map(|entry| {
            let launch = [&entry.kind]
                .into_iter()
                .chain(&entry.identifier)
                .chain(&entry.version);
            format!(
                "a new server `{}`: {}",
                entry.name,
                Vec::from_iter(launch.cloned()).join(" ")
            )
        })),
    };
    let [by, until, why] = [&record.decided_by, &record.until, &record.answer]
        .map(|it| it.as_deref().unwrap_or_default());
    let standing = match record.status {
        ExceptionStatus::Pending => "waits for an approver".to_owned(),
        ExceptionStatus::Proposed => {
            format!("was granted by {by}, and waits for others to approve that")
        }
        ExceptionStatus::Granted => format!("is granted by {by} until {until}"),
        ExceptionStatus::Declined => format!("was declined by {by}: {why}"),
        ExceptionStatus::Lapsed => format!("lapsed at {until}"),
        status => format!("was {status}"),
    };
    visible(&format!("Request {} ({what}) {standing}", record.id)) + "."
}

/// Each request with who made it and why. None if there are none.
pub fn listing(records: &[ExceptionRecord]) -> Option<String> {
    let lines = records.iter().map(|record| {
        let who = record.user.as_ref().or(record.device.as_ref());
        let reason = Some(&record.reason).filter(|reason| !reason.is_empty());
        let parts = who.into_iter().chain([&record.created_at]).chain(reason);
        let parts = Vec::from_iter(parts.map(|part| visible(part))).join(", ");
        format!("{}\n  {parts}\n", answer(record))
    });
    Some(String::from_iter(lines)).filter(|text| !text.is_empty())
}

async fn list(console: Console) -> Result<()> {
    let registry = Device::load(&Home::locate()?)?.registry()?;
    let records: Vec<ExceptionRecord> = calls::list(&registry, "v1/requests", &[])
        .await
        .map_err(as_device)?;
    let words = listing(&records).unwrap_or_else(|| {
        "You have asked for nothing. To ask: roster request SERVER[/TOOL] --reason \"...\""
            .to_owned()
    });
    console.print(&json!({"requests": records}), words);
    Ok(())
}

/// The hints that go with an admin's failures do not apply.
fn as_device(error: Error) -> Error {
    Error {
        hint: None,
        ..error
    }
}

/// A path and a key may both hold colons, so the file is the longest start that names one.
fn find(place: &str) -> Result<Entry> {
    let machine = Machine::current()?;
    let mut splits = place.rmatch_indices(':').map(|(at, _)| {
        let (file, key) = (&place[..at], &place[at + 1..]);
        // A shell leaves `~` alone in `--entry=~/…` and in quotes.
        let at_home = file.strip_prefix("~/").map(|rest| machine.home.join(rest));
        (at_home.unwrap_or_else(|| Path::new(file).to_owned()), key)
    });
    let (file, key) = splits.find(|(file, _)| file.is_file()).ok_or_else(|| {
        Error::bad_input(format_args!("`{}` names no file and key", excerpt(place))).hint(
            "write it like `--entry .mcp.json:github`; `roster scan` lists the files and keys",
        )
    })?;
    let findings = ConfigFile::named(&file, &machine).read();
    let mut entries = findings
        .entries
        .into_iter()
        .filter(|entry| entry.key == key);
    let Some(entry) = entries.next() else {
        let mut problems = findings.problems.iter();
        return Err(
            match problems.find(|it| it.name.as_deref().is_none_or(|name| name == key)) {
                Some(problem) => Error::bad_input(problem),
                None => Error::bad_input(format_args!(
                    "{} has no entry `{}`",
                    file.display(),
                    excerpt(key)
                ))
                .hint(format_args!(
                    "`roster scan {}` lists its keys",
                    file.display()
                )),
            },
        );
    };
    let launch = |entry: &Entry| entry.identity().to_string();
    if entries.any(|other| launch(&other) != launch(&entry)) {
        return Err(Error::bad_input(format_args!(
            "{} has several entries `{}`, which launch different servers",
            file.display(),
            excerpt(key)
        ))
        .hint("give the one that you want a key of its own"));
    }
    Ok(entry)
}

/// What it launches, and never its arguments, variables or headers, or an address's query.
fn describe(entry: &Entry) -> Result<RequestedEntry> {
    let identity = entry.identity();
    if identity.kind == Kind::Roster {
        return Err(Error::bad_input("that entry already runs through Roster")
            .hint("ask by its name in the policy: roster request SERVER --reason \"...\""));
    }
    let mut described = RequestedEntry::default();
    (described.name, described.kind) =
        (secrets::mask(&entry.key), identity.kind.as_str().to_owned());
    described.identifier = identity.identifier.as_deref().map(without_credentials);
    described.version = identity.version;
    Ok(described)
}

/// An address without the parts in which secrets stand. Its path is already masked.
fn without_credentials(identifier: &str) -> String {
    let Some((scheme, rest)) = identifier.split_once("://") else {
        return identifier.to_owned();
    };
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    let authority = rest.split('/').next().unwrap_or_default();
    let host = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..])
}
