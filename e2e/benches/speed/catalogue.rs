//! The policy under which the agent is measured, and the echo server in it.

use std::process::Command;

use mcp_roster_e2e::{Laptop, Org, StandIn, tools};
use serde_json::{Map, Value, json};

pub const SERVERS: usize = 1_000;
pub const GUARDS: usize = 50;

/// An organisation with [`GUARDS`] guards, and [`SERVERS`] servers of which these are some.
pub fn org_with<const N: usize>(entries: [(&str, Value); N]) -> Org {
    let tools = Map::from_iter((0..10).map(|n| (format!("tool_{n}"), json!("read"))));
    let others = (N..SERVERS).map(|n| {
        let package = format!("@example/server-{n}");
        let entry = json!({"npm": package, "version": "1.0.0", "tools": tools});
        (format!("server-{n}"), entry)
    });
    let servers = others.chain(entries.map(|(name, entry)| (name.to_owned(), entry)));
    let guards = (0..GUARDS).map(|n| {
        let mut guard = match n % 2 {
            0 => json!({"actions": ["shell"], "matches": format!(r"git\s+tool-{n}\s.*--force")}),
            _ => json!({"actions": ["read", "write"], "paths": [format!("**/secrets-{n}/**")]}),
        };
        (guard["name"], guard["decision"]) = (json!(format!("guard-{n}")), json!("deny"));
        guard
    });
    let org = Org::start();
    let (servers, guards) = (Map::from_iter(servers), Value::from_iter(guards));
    org.admin
        .publish(json!({"servers": servers, "guards": guards}));
    org
}

/// The echo server's command line.
pub fn echo_words() -> [String; 3] {
    let (python, script) = (tools::python(), tools::fixture("echo_server.py"));
    [python, "-S".into(), script].map(|word| word.display().to_string())
}

pub fn echo_command(laptop: &Laptop) -> Command {
    let [program, arguments @ ..] = echo_words();
    let mut command = laptop.command(program);
    command.args(arguments);
    command
}

pub fn echo_entry() -> Value {
    let [program, arguments @ ..] = echo_words();
    json!({"command": program, "version": "1", "args": arguments, "tools": {"echo": "read"}})
}

/// The echo server on loopback, and its entry.
pub fn remote_echo() -> (StandIn, Value) {
    let server = StandIn::start("echo_server", &["--http"]);
    let entry = json!({"url": format!("{}/mcp", server.url), "tools": {"echo": "read"}});
    (server, entry)
}
