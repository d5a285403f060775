//! `roster log`: all that this machine reports, for its developer to read.

use mcp_roster_policy::report::{Event, Fact, Run, Sighting};
use serde::Serialize;
use serde_json::json;

use super::console::{Console, count};
use crate::{
    clock::{self, SECOND},
    error::Result,
    home::Home,
    reports::Spool,
    text::visible,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only what concerns this server
    server: Option<String>,
    /// How many of the newest events to show
    #[arg(long, short = 'n', default_value = "50")]
    limit: usize,
}

#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    event: Event,
    sent: bool,
}

pub fn run(arguments: Arguments, console: Console) -> Result<()> {
    let log = Spool::of(&Home::locate()?).log().into_iter();
    let mut lines = Vec::from_iter(log.map(|(event, sent)| Line { event, sent }));
    let recorded = lines.len();
    if let Some(name) = &arguments.server {
        lines.retain(|line| {
            server(&line.event.fact).is_some_and(|it| it.eq_ignore_ascii_case(name))
        });
    }
    let matching = lines.len();
    let waiting = lines.iter().filter(|line| !line.sent).count();
    let lines = &lines[lines.len().saturating_sub(arguments.limit)..];
    let text = lines.iter().map(|Line { event, sent }| {
        format!(
            "{}  {}{}\n",
            clock::date(event.at.saturating_mul(SECOND)),
            visible(&words(&event.fact)),
            if *sent { "" } else { "  (not sent)" }
        )
    });
    console.print(
        &json!({"events": lines, "waiting": waiting}),
        String::from_iter(text),
    );
    if recorded == 0 {
        console.tell("Nothing has been recorded. An enrolled machine records its launches, calls and configured servers.");
    } else if matching == 0 {
        console.tell("Nothing has been recorded of that server. `roster log` shows every event.");
    } else if waiting > 0 {
        console.tell(format_args!(
            "{} not sent yet; `roster sync` sends them now.",
            count(waiting, "event")
        ));
    }
    Ok(())
}

fn server(fact: &Fact) -> Option<&str> {
    match fact {
        Fact::Launch { run, .. } | Fact::Stop { run, .. } => Some(run.server.as_str()),
        Fact::Call { server, .. } => Some(server),
        Fact::Drift { server, .. } => Some(server.as_str()),
        Fact::Stray { seen, .. } | Fact::Rewrite { seen } => {
            seen.server.as_ref().map(|name| name.as_str())
        }
        _ => None,
    }
}

fn words(fact: &Fact) -> String {
    match fact {
        Fact::Standing {
            refusal: Some(why), ..
        } => format!("refusing policy: {why}"),
        Fact::Standing { position: None, .. } => "no policy yet".to_owned(),
        Fact::Standing {
            position: Some(position),
            running,
            ..
        } => {
            format!(
                "at revision {}, running {}",
                position.revision,
                count(running.len(), "server")
            )
        }
        Fact::Launch { run, relaunch, .. } => {
            format!("{}launched {}", if *relaunch { "re" } else { "" }, pin(run))
        }
        Fact::Stop { run, cause } => format!("stopped {}: {}", pin(run), cause.name()),
        Fact::Call {
            server,
            tool,
            decision,
            count: 1,
        } => format!("{server}/{tool}: {}", decision.name()),
        Fact::Call {
            server,
            tool,
            decision,
            count,
        } => format!("{server}/{tool}: {}, {count} times", decision.name()),
        Fact::Drift {
            server,
            tool,
            withheld,
        } => format!(
            "{server}/{} differs from the lock{}",
            tool.as_deref().unwrap_or("(instructions)"),
            if *withheld { ", and is withheld" } else { "" }
        ),
        Fact::Guard {
            guard,
            host,
            tool,
            decision,
        } => format!("guard {guard} on {tool} in {host}: {}", decision.name()),
        Fact::Stray { seen, stopped } => format!(
            "{} outside a shim: {}",
            if *stopped { "stopped" } else { "running" },
            sighted(seen)
        ),
        Fact::Rewrite { seen } => format!("rewrote the entry of {}", sighted(seen)),
        Fact::Inventory { entries, .. } if entries.is_empty() => {
            "configured: no servers".to_owned()
        }
        Fact::Inventory { entries, .. } => format!(
            "configured: {}",
            Vec::from_iter(entries.iter().map(sighted)).join(", ")
        ),
        Fact::Dropped { events } => format!("gave up {}", count(*events as usize, "event")),
        _ => "an event that a newer roster recorded".to_owned(),
    }
}

fn pin(run: &Run) -> String {
    let parts = [
        Some(run.kind.as_str()),
        run.identifier.as_deref(),
        Some(&run.version),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten());
    format!("{} ({})", run.server, parts.join(" ").trim_end())
}

fn sighted(seen: &Sighting) -> String {
    format!(
        "{} ({})",
        seen.identifier.as_deref().unwrap_or(&seen.name),
        seen.verdict
    )
}
