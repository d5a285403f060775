//! `roster status`. It reads what is on this machine, and never the network.

use std::fmt::Write;

use mcp_roster_policy::{Denial, Server};
use serde_json::{Value, json};

use super::console::{Console, count};
use crate::{
    clock::{self, SECOND, date},
    error::Result,
    home::Home,
    shim::{self, Note},
    sync::{Replica, Standing},
};

pub fn run(console: Console) -> Result<()> {
    let home = Home::locate()?;
    let (replica, now) = (Replica::load(&home), clock::now().wall);
    let standing = replica.standing();
    let device = standing.device.as_ref().ok();
    let lease = standing
        .policy
        .as_ref()
        .map(|policy| policy.lease().claims());
    let current = standing.current(now);
    let policy = current.as_ref().ok();
    let exceptions = policy.into_iter().flat_map(|policy| policy.exceptions());
    let exceptions = exceptions.filter(|(_, exception)| now / SECOND < exception.expires_at);
    let exceptions = Vec::from_iter(exceptions.map(|(id, exception)| {
        let (server, until) = (
            &exception.server,
            exception.expires_at.saturating_mul(SECOND),
        );
        json!({"id": id, "server": server, "tools": exception.tools, "expires_at": date(until)})
    }));
    let shims = shim::notes(&home);
    let data = json!({
        "enrolled": device.is_some(),
        "registry": device.map(|device| &device.url),
        "device": device.map(|device| &device.trust.device),
        "user": device.and_then(|device| device.user.as_ref()),
        "groups": device.map_or(&[][..], |device| &device.groups),
        "profiles": policy.and_then(|policy| policy.profiles()),
        "mode": policy.map(|policy| policy.settings().mode),
        "revoked": policy.is_some_and(|policy| policy.is_revoked()),
        "exceptions": exceptions,
        "revision": lease.map(|lease| lease.position.revision),
        "expires_at": lease.map(|lease| date(lease.expires_at * SECOND)),
        "synced_at": standing.journal.synced_at.map(date),
        "long_poll": replica.is_proven_current(),
        "servers": servers(standing, now),
        "running": shims,
        "warnings": standing.warnings(now),
        "problem": current.as_ref().err().map(|error| &error.message),
    });
    console.print(&data, words(&data, &shims));
    current.map(drop)
}

fn servers(standing: &Standing, now: clock::Millis) -> Vec<Value> {
    let Ok(policy) = standing.current(now) else {
        return Vec::new();
    };
    let describe = |(name, entry): (_, Result<Server, Denial>)| match entry {
        Ok(server) => {
            let tools: Vec<&String> = server
                .tools
                .keys()
                .filter(|tool| server.allows(tool))
                .collect();
            json!({"name": name, "pin": server.launch.to_string(), "version": server.launch.version, "tools": tools})
        }
        Err(denial) => json!({"name": name, "denied": denial.to_string()}),
    };
    let screened = policy.servers_at(now / SECOND).map(|(name, entry)| {
        let screen = |server: Server| match standing.block_in_install(&server.launch) {
            Some(hit) => Err(Denial::Blocked(Box::new(hit))),
            None => Ok(server),
        };
        (name, entry.and_then(screen))
    });
    let refused = policy.refused().map(|(name, denial)| (name, Err(denial)));
    screened.chain(refused).map(describe).collect()
}

fn words(data: &Value, shims: &[Note]) -> String {
    let mut text = String::new();
    let labels = [
        ("registry", "registry"),
        ("device", "device"),
        ("user", "user"),
        ("profiles", "profiles"),
        ("mode", "mode"),
        ("revision", "revision"),
        ("expires_at", "lease until"),
        ("synced_at", "last sync"),
    ];
    for (key, label) in labels.into_iter().filter(|(key, _)| !data[key].is_null()) {
        let _ = writeln!(text, "{label:<12} {}", plain(&data[key]));
    }
    if data["long_poll"] == true {
        let _ = writeln!(text, "{:<12} held, so changes arrive at once", "long poll");
    }
    let servers = items(&data["servers"]);
    if data["problem"].is_null() {
        let granted = servers.iter().filter(|server| server["denied"].is_null());
        let _ = writeln!(text, "\nGranted: {}", count(granted.count(), "server"));
    }
    let width = servers
        .iter()
        .map(|server| plain(&server["name"]).len())
        .max()
        .unwrap_or_default();
    for server in servers {
        let about = match server["denied"].as_str() {
            Some(denial) => format!("denied: {denial}"),
            None => format!(
                "{}, {}",
                plain(&server["pin"]),
                count(items(&server["tools"]).len(), "tool")
            ),
        };
        let _ = writeln!(text, "  {:<width$}  {about}", plain(&server["name"]));
    }
    for exception in items(&data["exceptions"]) {
        let [id, server, tools, until] =
            ["id", "server", "tools", "expires_at"].map(|key| plain(&exception[key]));
        let _ = writeln!(
            text,
            "  exception {id} gives {server} ({tools}) until {until}"
        );
    }
    if !shims.is_empty() {
        let _ = writeln!(text, "\nRunning: {}", count(shims.len(), "shim"));
    }
    for note in shims {
        let before = note
            .before
            .as_ref()
            .map(|before| format!("\n    before that: {before}"))
            .unwrap_or_default();
        let _ = writeln!(
            text,
            "  {} (shim {}), since {}: {}{before}",
            note.server, note.shim_pid, note.since, note.state
        );
    }
    for warning in items(&data["warnings"]) {
        let _ = writeln!(text, "\nwarning: {}", plain(warning));
    }
    text
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) if items.is_empty() => "none".to_owned(),
        Value::Array(items) => Vec::from_iter(items.iter().map(plain)).join(", "),
        other => other.to_string(),
    }
}
