//! What `roster hook claude-code pre-tool` adds to a tool call, beside starting a program that does nothing.

use std::{
    fs::File,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use mcp_roster_e2e::{Org, tools};
use serde_json::{Map, Value, json};

use crate::quantile;

const ROUNDS: usize = 300;
const SERVERS: usize = 1_000;
const GUARDS: usize = 50;

pub fn run() {
    let org = Org::start();
    org.admin.publish(policy());
    let laptop = org.laptop();
    let entry = json!({"command": tools::roster(), "args": ["run", "server-500"]});
    let settings = json!({"mcpServers": {"docs": entry}});
    laptop.write(".claude.json", settings.to_string());
    let file = laptop.write("project/src/main.rs", "");
    println!(
        "\n| A hook, with {SERVERS} servers and {GUARDS} guards | Median, ms | /bin/true, ms | Ratio |\n|---|---|---|---|"
    );
    for (label, tool, input, is_denied) in [
        (
            "A command",
            "Bash",
            json!({"command": "git status --short"}),
            false,
        ),
        (
            "A command that is denied",
            "Bash",
            json!({"command": "git tool-2 x --force"}),
            true,
        ),
        (
            "A file's edit",
            "Edit",
            json!({"file_path": file, "new_string": "text"}),
            false,
        ),
        (
            "An MCP tool",
            "mcp__docs__tool_3",
            json!({"query": "text"}),
            false,
        ),
    ] {
        let payload = json!({
            "session_id": "1", "cwd": laptop.home().join("project"),
            "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input,
        });
        let payload = laptop.write("payload.json", payload.to_string());
        let (mut hook, mut nothing) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let command = laptop.roster_command(&["hook", "claude-code", "pre-tool"]);
            let (millis, says_something) = time(command, &payload);
            assert_eq!(says_something, is_denied, "{label}");
            hook.push(millis);
            nothing.push(time(laptop.command("/bin/true"), &payload).0);
        }
        let (hook, nothing) = (quantile(&hook, 0.5), quantile(&nothing, 0.5));
        println!(
            "| {label} | {hook:.2} | {nothing:.2} | {:.1} |",
            hook / nothing
        );
    }
}

fn policy() -> Value {
    let tools: Map<_, _> = (0..10)
        .map(|n| (format!("tool_{n}"), json!("read")))
        .collect();
    let servers = (0..SERVERS).map(|n| {
        let entry =
            json!({"npm": format!("@example/server-{n}"), "version": "1.0.0", "tools": tools});
        (format!("server-{n}"), entry)
    });
    let guards = (0..GUARDS).map(|n| {
        let mut guard = match n % 2 {
            0 => json!({"actions": ["shell"], "matches": format!(r"git\s+tool-{n}\s.*--force")}),
            _ => json!({"actions": ["read", "write"], "paths": [format!("**/secrets-{n}/**")]}),
        };
        (guard["name"], guard["decision"]) = (json!(format!("guard-{n}")), json!("deny"));
        guard
    });
    json!({"servers": Map::from_iter(servers), "guards": Value::from_iter(guards)})
}

/// Milliseconds, and whether it printed anything.
fn time(mut command: Command, input: &Path) -> (f64, bool) {
    command.stdin(File::open(input).unwrap());
    let started = Instant::now();
    let output = command.stdout(Stdio::piped()).output().unwrap();
    let millis = started.elapsed().as_secs_f64() * 1e3;
    assert!(output.status.success());
    (millis, !output.stdout.is_empty())
}
