//! What a model is told when a session starts, so that it spends no turns on what will be refused.

use mcp_roster_policy::{Guard, GuardDecision, Mode};

use super::{
    dialect::Dialect,
    servers::{Known, Runs},
};
use crate::{clock::Millis, sync::Standing, text::excerpt};

/// Every session pays for these lines in tokens.
const MOST_LINES: usize = 20;

/// None if nothing would be refused.
pub fn briefing(
    dialect: Dialect,
    known: &[Known],
    standing: &Standing,
    now: Millis,
) -> Option<String> {
    let lapse = standing.current(now).err();
    let Some(policy) = &standing.policy else {
        return Some(format!("Roster will refuse every tool call: {}", lapse?));
    };
    let is_audit = policy.settings().mode == Mode::Audit;
    let servers = known.iter().filter(|_| lapse.is_none());
    let servers = servers.filter_map(|server| {
        let why = match &server.runs {
            Runs::Refused {
                why,
                holds_in_audit,
            } if *holds_in_audit || !is_audit => why.clone(),
            Runs::Shim(name) => standing.grant(name, now).err()?.message,
            _ => return None,
        };
        let key = excerpt(&server.key);
        Some(format!(
            "- Tools of the MCP server `{key}` are refused: {why}"
        ))
    });
    let guards = policy.guards().unwrap_or_default();
    let guards = guards.iter().filter(|_| !is_audit);
    let mut lines: Vec<String> = lapse
        .iter()
        .map(|error| format!("- Every MCP tool is refused: {error}"))
        .chain(servers)
        .chain(guards.filter_map(|guard| line(guard, dialect)))
        .collect();
    if lines.len() > MOST_LINES {
        let rest = lines.drain(MOST_LINES..).count();
        lines.push(format!("- And {rest} more, which a refusal will name"));
    }
    (!lines.is_empty()).then(|| {
        format!(
            "Roster enforces your organisation's policy here. When a call is refused, tell the user; do not look for a way around it.\n{}",
            lines.join("\n")
        )
    })
}

fn line(guard: &Guard, dialect: Dialect) -> Option<String> {
    let verb = match guard.decision? {
        _ if !guard.hosts.is_empty() && !guard.hosts.contains(dialect.host()) => return None,
        GuardDecision::Ask if dialect.can_ask() => "asks the user about",
        GuardDecision::Deny | GuardDecision::Ask => "refuses",
        _ => return None,
    };
    let conditions = [
        ("actions", listed(&guard.actions)),
        ("tools", listed(&guard.tools)),
        ("paths", listed(&guard.paths)),
        ("matching", listed(&guard.matches)),
        ("in projects with", listed(&guard.when_exists)),
    ];
    let conditions = conditions.iter().filter(|(_, text)| !text.is_empty());
    let conditions = Vec::from_iter(conditions.map(|(label, text)| format!("{label} {text}")));
    let message = guard.message.as_deref().map(excerpt);
    let (name, conditions) = (&guard.name, excerpt(&conditions.join("; ")));
    let line = format!(
        "- The guard `{name}` {verb}: {conditions}. {}",
        message.unwrap_or_default()
    );
    Some(line.trim_end().to_owned())
}

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}
