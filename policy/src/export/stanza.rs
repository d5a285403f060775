//! What goes into a host's settings, so that it calls `roster hook`.

use serde_json::{Map, Value, json};

/// Seconds that a host is told to wait, which is longer than the hook's own deadline.
const PATIENCE: u64 = 15;
/// The same after a call, when checks run.
const PATIENCE_FOR_CHECKS: u64 = 120;

/// Ends a line for PowerShell.
pub const KEEP_STATUS: &str = "; exit $LASTEXITCODE";

const PRE: &str = "pre-tool";
const POST: &str = "post-tool";
const START: &str = "session-start";

/// The value of `hooks` in the settings of `host`, or none if it takes no such map. `program` is the
/// path of `roster` on `system`. Codex's TOML has the same shape.
///
/// Every tool is matched, since a guard may name any, and the policy changes while the settings stay.
pub fn hooks(host: &str, program: &str, system: &str) -> Option<Value> {
    let events = events(host);
    let mut hooks = Map::new();
    for (name, event) in events {
        hooks.insert(
            (*name).to_owned(),
            json!([entry(host, event, program, system)]),
        );
    }
    (!events.is_empty()).then(|| hooks.into())
}

/// The host's name for each event, with ours.
pub fn events(host: &str) -> &'static [(&'static str, &'static str)] {
    match host {
        "claude-code" | "codex" | "devin" => &[
            ("SessionStart", START),
            ("PreToolUse", PRE),
            ("PostToolUse", POST),
        ],
        "gemini" => &[
            ("SessionStart", START),
            ("BeforeTool", PRE),
            ("AfterTool", POST),
        ],
        "copilot" => &[
            ("sessionStart", START),
            ("preToolUse", PRE),
            ("postToolUse", POST),
        ],
        // Only the two narrow events can ask, and only one of them names the MCP server.
        "cursor" => &[
            ("sessionStart", START),
            ("preToolUse", PRE),
            ("beforeShellExecution", PRE),
            ("beforeMCPExecution", PRE),
            ("postToolUse", POST),
        ],
        "windsurf" => &[
            ("pre_read_code", PRE),
            ("pre_write_code", PRE),
            ("pre_run_command", PRE),
            ("pre_mcp_tool_use", PRE),
            ("post_read_code", POST),
            ("post_write_code", POST),
            ("post_run_command", POST),
            ("post_mcp_tool_use", POST),
        ],
        "amazon-q" | "kiro" => &[
            ("agentSpawn", START),
            ("preToolUse", PRE),
            ("postToolUse", POST),
        ],
        _ => &[],
    }
}

pub fn patience(event: &str) -> u64 {
    if event == POST {
        PATIENCE_FOR_CHECKS
    } else {
        PATIENCE
    }
}

/// The hook as a line for the shell that `host` uses on `system`.
pub fn command_line(host: &str, event: &str, program: &str, system: &str) -> String {
    let is_windows = system == "windows";
    let program = match is_windows {
        true => program.replace('\\', "/"),
        false => program.to_owned(),
    };
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-:".contains(c);
    let program = match host {
        _ if program.chars().all(is_plain) => program,
        "codex" | "amazon-q" | "kiro" if is_windows => format!("\"{program}\""),
        _ if is_windows && host != "claude-code" => format!("& '{}'", program.replace('\'', "''")),
        _ => format!("'{}'", program.replace('\'', r"'\''")),
    };
    format!("{program} hook {host} {event}")
}

/// One item of an event's list.
fn entry(host: &str, event: &str, program: &str, system: &str) -> Value {
    // A line, not `args`: other hosts run these files too, and would drop the arguments.
    let (command, seconds) = (command_line(host, event, program, system), patience(event));
    let mut hook = match host {
        "cursor" => json!({"command": command, "timeout": seconds, "failClosed": event == PRE}),
        // It goes by status alone, and PowerShell turns any failure's status into 1.
        "windsurf" if system == "windows" => {
            json!({"powershell": format!("{command}{KEEP_STATUS}"), "show_output": true})
        }
        "windsurf" => json!({"command": command, "show_output": true}),
        "amazon-q" | "kiro" => json!({"command": command, "timeout_ms": seconds * 1_000}),
        "copilot" if system == "windows" => {
            json!({"type": "command", "powershell": command, "timeoutSec": seconds})
        }
        "copilot" => json!({"type": "command", "bash": command, "timeoutSec": seconds}),
        "gemini" => json!({"type": "command", "command": command, "timeout": seconds * 1_000}),
        _ => json!({"type": "command", "command": command, "timeout": seconds}),
    };
    if (host, event) == ("claude-code", PRE) {
        hook["onFailure"] = json!("block");
    }
    match host {
        "cursor" | "windsurf" | "amazon-q" | "kiro" | "copilot" => hook,
        _ if event == START => json!({"hooks": [hook]}),
        _ => json!({"matcher": ".*", "hooks": [hook]}),
    }
}
