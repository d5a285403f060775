//! `roster explain`. It decides as a launch would, after the same brief sync.

use std::fmt::Write;

use mcp_roster_policy::{Mode, ServerName};
use serde_json::json;

use super::console::Console;
use crate::{
    clock,
    error::{Error, Result},
    home::Home,
    sync::{Grant, Replica},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The server's name in the policy, or SERVER/TOOL
    server: String,
    /// One of its tools
    tool: Option<String>,
}

pub async fn run(arguments: Arguments, console: Console) -> Result<()> {
    let (name, tool) = match (arguments.server.split_once('/'), arguments.tool.as_deref()) {
        (Some((name, tool)), None) => (name, Some(tool)),
        (_, tool) => (arguments.server.as_str(), tool),
    };
    let name: ServerName = name.parse().map_err(Error::bad_input)?;
    let mut replica = Replica::load(&Home::locate()?);
    replica.freshen().await;
    let (standing, now) = (replica.standing(), clock::now().wall);
    standing
        .warnings(now)
        .iter()
        .for_each(|warning| console.tell(format_args!("warning: {warning}")));

    let verdict = standing.grant(&name, now).and_then(|grant| {
        tool.iter()
            .filter(|tool| !grant.exposes(tool))
            .try_for_each(|tool| grant.permit_tool(&name, tool))
            .map(|()| grant)
    });
    let grant = verdict.as_ref().ok();
    let words = grant
        .map(|grant| words(&name, tool, grant))
        .unwrap_or_default();
    let data = json!({
        "server": name,
        "tool": tool,
        "granted": verdict.is_ok(),
        "revision": standing.policy.as_ref().map(|policy| policy.lease().claims().position.revision),
        "reason": verdict.as_ref().map_or_else(|refusal| Some(refusal.message.as_str()), |_| words.lines().next()),
        "entry": grant.map(|grant| &grant.server),
    });
    console.print(&data, &words);
    verdict.map(drop)
}

fn words(name: &ServerName, tool: Option<&str>, grant: &Grant) -> String {
    let (server, revision) = (&grant.server, grant.revision);
    if let Some(tool) = tool {
        return match (grant.permit_tool(name, tool), server.tools.get(tool)) {
            (Ok(()), Some(rule)) => format!(
                "`{tool}` on `{name}` is granted: your organisation's policy lists it as `{rule}` (revision {revision})"
            ),
            _ => format!(
                "`{tool}` on `{name}` is not granted, but audit mode lets it through and reports it (revision {revision})"
            ),
        };
    }
    let mut text =
        format!("`{name}` is granted: it is in your organisation's policy (revision {revision})\n");
    let rows = [
        ("about", server.description.clone().unwrap_or_default()),
        ("owner", server.owner.clone().unwrap_or_default()),
        ("runs", server.launch.to_string()),
        (
            "arguments",
            joined(&server.launch.args, " ")
                + if server.extra_args {
                    " (you may add more after `--`)"
                } else {
                    ""
                },
        ),
        (
            "variables",
            joined(
                server
                    .launch
                    .env
                    .iter()
                    .map(|(name, value)| format!("{name}={value}")),
                " ",
            ),
        ),
        ("capabilities", joined(&server.capabilities, ", ")),
        (
            "tools",
            joined(
                server
                    .tools
                    .iter()
                    .map(|(tool, rule)| format!("{tool} ({rule})")),
                ", ",
            ),
        ),
    ];
    for (label, value) in rows.iter().filter(|(_, value)| !value.is_empty()) {
        let _ = writeln!(text, "  {label:<12}  {}", value.trim());
    }
    text + if grant.settings.mode == Mode::Audit {
        "Audit mode: any other call goes through too, and is reported."
    } else {
        "Any other tool is denied."
    }
}

fn joined(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}
