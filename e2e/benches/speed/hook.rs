//! What `roster hook claude-code pre-tool` adds to a tool call, beside starting a program that does nothing.

use std::{
    fs::File,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use mcp_roster_e2e::tools;
use serde_json::json;

use crate::{
    catalogue::{self, GUARDS, SERVERS},
    conditions::OneCore,
    table::{self, Target},
};

const ROUNDS: usize = 300;

pub fn run() {
    let _core = OneCore::pin();
    let org = catalogue::org_with([]);
    let laptop = org.laptop();
    let entry = json!({"command": tools::roster(), "args": ["run", "server-500"]});
    let settings = json!({"mcpServers": {"docs": entry}});
    laptop.write(".claude.json", settings.to_string());
    let file = laptop.write("project/src/main.rs", "");
    table::heading(&format!(
        "A hook, with {SERVERS} servers and {GUARDS} guards | Hook, ms | `/bin/true`, ms | Ratio | Target"
    ));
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
        let [[hook], [nothing]] = table::interleaved(ROUNDS, |contestant| {
            let is_hook = contestant == 0;
            let command = match is_hook {
                true => laptop.roster_command(&["hook", "claude-code", "pre-tool"]),
                false => laptop.command("/bin/true"),
            };
            let (millis, says_something) = time(command, &payload);
            assert_eq!(says_something, is_hook && is_denied, "{label}");
            [millis]
        });
        let ratio = Target::AtMost(8.0).beside(hook / nothing);
        println!("| {label} | {hook:.2} | {nothing:.2} | {ratio} |");
    }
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
