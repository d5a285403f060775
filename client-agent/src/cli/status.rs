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
    let shims = shim::notes(&home);
    let data = json!({
        "enrolled": device.is_some(),
        "registry": device.map(|device| &device.url),
        "device": device.map(|device| &device.trust.device),
        "user": device.and_then(|device| device.user.as_ref()),
        "groups": device.map_or(&[][..], |device| &device.groups),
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
    policy.servers_at(now / SECOND).map(describe).collect()
}

fn words(data: &Value, shims: &[Note]) -> String {
    let mut text = String::new();
    let labels = [
        ("registry", "registry"),
        ("device", "device"),
        ("user", "user"),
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
        let _ = writeln!(text, "\nGranted: {}", count(servers.len(), "server"));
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
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
