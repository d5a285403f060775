use std::io::Write;

use mcp_roster_e2e::{Finished, Laptop, Process, assert_contains, tools};
use serde_json::{Value, json};

use super::{call, guarded, hook};

/// Each host, the file that has its servers, and where in its answer a denial stands. Without a
/// place, it is exit status 2.
const HOSTS: &[(&str, &str, &str)] = &[
    (
        "claude-code",
        ".claude.json",
        "/hookSpecificOutput/permissionDecision",
    ),
    ("cursor", ".cursor/mcp.json", "/permission"),
    (
        "vscode",
        ".config/Code/User/mcp.json",
        "/hookSpecificOutput/permissionDecision",
    ),
    ("copilot", ".copilot/mcp-config.json", "/permissionDecision"),
    (
        "codex",
        ".codex/config.toml",
        "/hookSpecificOutput/permissionDecision",
    ),
    ("gemini", ".gemini/settings.json", "/decision"),
    ("opencode", ".config/opencode/opencode.json", "/decision"),
    ("windsurf", ".codeium/windsurf/mcp_config.json", ""),
    ("devin", ".config/devin/config.json", ""),
    (
        "cline",
        ".cline/data/settings/cline_mcp_settings.json",
        "/cancel",
    ),
    ("amazon-q", ".aws/amazonq/mcp.json", ""),
    ("kiro", ".kiro/settings/mcp.json", ""),
];

fn guards() -> Value {
    json!([
        {"name": "no-rm", "actions": ["shell"], "matches": "^rm ", "decision": "deny"},
        {"name": "careful", "actions": ["shell"], "matches": "^mv ", "decision": "ask"},
        {"name": "no-secrets", "actions": ["read", "write"], "paths": ["**/.env"], "decision": "deny"},
    ])
}

fn named(tool: &str, input: Value) -> Value {
    json!({"tool_name": tool, "tool_input": input})
}

fn shell(host: &str, command: &str) -> Value {
    let input = json!({"command": command});
    match host {
        "cursor" => json!({"hook_event_name": "beforeShellExecution", "command": command}),
        "vscode" => named("run_in_terminal", input),
        "copilot" => json!({"toolName": "bash", "toolArgs": input.to_string()}),
        "gemini" => named("run_shell_command", input),
        "opencode" => named("bash", input),
        "windsurf" => {
            json!({"agent_action_name": "pre_run_command", "tool_info": {"command_line": command}})
        }
        "devin" => named("exec", input),
        "cline" => {
            let commands = json!(["true", command]).to_string();
            json!({"preToolUse": {"toolName": "run_commands", "parameters": {"commands": commands}}})
        }
        "amazon-q" | "kiro" => named("execute_bash", input),
        _ => named("Bash", input),
    }
}

/// Where the host has a tool for several files, `path` is not the first.
fn on_file(host: &str, path: &str) -> Value {
    match host {
        "cursor" => named("Write", json!({"file_path": path})),
        "vscode" => named(
            "multi_replace_string_in_file",
            json!({"replacements": [{"filePath": "a"}, {"filePath": path}]}),
        ),
        "copilot" => json!({"toolName": "view", "toolArgs": {"path": path}}),
        "codex" => {
            let patch =
                format!("*** Begin Patch\n*** Update File: a\n*** Move to: {path}\n*** End Patch");
            named("apply_patch", json!({"command": patch}))
        }
        "gemini" => named("read_many_files", json!({"include": ["a", path]})),
        "opencode" => named("edit", json!({"filePath": path})),
        "windsurf" => {
            json!({"agent_action_name": "pre_write_code", "tool_info": {"file_path": path}})
        }
        "cline" => {
            json!({"tool_call": {"name": "read_files", "input": {"files": [{"path": "a"}, {"path": path}]}}})
        }
        "amazon-q" | "kiro" => named(
            "fs_read",
            json!({"operations": [{"path": "a"}, {"path": path}]}),
        ),
        _ => named("Read", json!({"file_path": path})),
    }
}

fn mcp(host: &str, key: &str, tool: &str) -> Value {
    let name = match host {
        "cursor" => {
            return json!({"hook_event_name": "beforeMCPExecution", "mcp_server_name": key, "tool_name": tool, "tool_input": "{}"});
        }
        "windsurf" => {
            let info = json!({"mcp_server_name": key, "mcp_tool_name": tool});
            return json!({"agent_action_name": "pre_mcp_tool_use", "tool_info": info});
        }
        "opencode" => return json!({"tool_name": format!("{key}_{tool}"), "servers": [key]}),
        "vscode" | "gemini" => format!("mcp_{key}_{tool}"),
        "copilot" => format!("{key}-{tool}"),
        "cline" => format!("{key}__{tool}"),
        "amazon-q" | "kiro" => format!("@{key}/{tool}"),
        _ => format!("mcp__{key}__{tool}"),
    };
    named(&name, json!({}))
}

fn settings(host: &str) -> String {
    let roster = tools::roster();
    let servers = json!({"docs": {"command": roster, "args": ["run", "files"]}});
    match host {
        "codex" => format!("[mcp_servers.docs]\ncommand = {roster:?}\nargs = ['run', 'files']"),
        "opencode" => json!({"mcp": {"docs": {"command": [roster, "run", "files"]}}}).to_string(),
        "vscode" => json!({"servers": servers}).to_string(),
        _ => json!({"mcpServers": servers}).to_string(),
    }
}

/// `deny`, `ask`, or empty for no objection.
fn verdict(answer: &Finished, host: &str, place: &str) -> String {
    if place.is_empty() && answer.code == Some(2) {
        return "deny".to_owned();
    }
    if answer.stdout.is_empty() && answer.code == Some(0) && host != "cursor" {
        return String::new();
    }
    match answer.json().pointer(place) {
        Some(Value::Bool(true)) => "deny".to_owned(),
        Some(word) if word == "allow" && host == "cursor" => String::new(),
        word => word.and_then(Value::as_str).unwrap().to_owned(),
    }
}

#[test]
fn every_host_gets_the_same_decisions_in_its_own_form() {
    let (_org, laptop) = guarded(guards());
    for (host, file, place) in HOSTS {
        laptop.write(file, settings(host));
        let can_ask = ["claude-code", "cursor", "vscode", "copilot"].contains(host);
        for (payload, expected, reason) in [
            (shell(host, "ls"), "", ""),
            (shell(host, "rm a"), "deny", "no-rm"),
            (
                shell(host, "mv a b"),
                if can_ask { "ask" } else { "deny" },
                "careful",
            ),
            (on_file(host, "b"), "", ""),
            (on_file(host, "b/.env"), "deny", "no-secrets"),
            (mcp(host, "docs", "echo"), "", ""),
            (mcp(host, "docs", "forbidden"), "deny", "does not list it"),
            (
                mcp(host, "other", "echo"),
                "deny",
                "not in your organisation's policy",
            ),
        ] {
            let answer = hook(&laptop, host, "pre-tool", &payload);
            assert_eq!(verdict(&answer, host, place), expected, "{host} {payload}");
            assert_contains!(answer.stdout + &answer.stderr, reason);
        }
    }
}

#[test]
fn its_own_failure_is_a_denial() {
    let (_org, laptop) = guarded(guards());
    let (unenrolled, deep) = (Laptop::unenrolled(), "[".repeat(100_000));
    for (host, _, place) in HOSTS {
        let harmless = shell(host, "ls").to_string();
        for (laptop, input, reason) in [
            (&laptop, "", "not a JSON object"),
            (&laptop, &deep, "nests too deeply"),
            (&laptop, "{}", "names no tool"),
            (&unenrolled, &harmless, "roster enroll"),
        ] {
            let answer = laptop.roster_with_input(&["hook", host, "pre-tool"], input);
            assert_eq!(verdict(&answer, host, place), "deny", "{host} {reason}");
            assert_contains!(answer.stderr, reason);
        }
        let misused = laptop.roster(&["hook", host, "pre-tool", "--verbose"]);
        assert_eq!(verdict(&misused, host, place), "deny", "{host}");
    }
    let unknown = laptop.roster(&["hook", "zed", "pre-tool"]).exits(2);
    assert_contains!(unknown.stderr, "claude-code, cursor");

    let marked = format!("\u{feff}{}\r\n", shell("codex", "ls"));
    let run = || laptop.roster_with_input(&["hook", "codex", "pre-tool"], &marked);
    assert_eq!(run().exits(0).stdout, "");
    let cache = std::fs::read_to_string(laptop.state("policy.cache")).unwrap();
    laptop.write(".roster/policy.cache", cache.replace("no-rm", "no-rn"));
    assert_contains!(run().exits(2).stderr, "the cached policy was refused");
}

#[test]
fn a_host_that_never_finishes_its_message_is_denied_before_it_gives_up() {
    let laptop = Laptop::unenrolled();
    let mut process = Process::spawn(laptop.roster_command(&["hook", "gemini", "pre-tool"]));
    let mut input = process.take_stdin();
    input.write_all(b"{").unwrap();
    let answer = process.finish().exits(2);
    assert_eq!(answer.json()["decision"], "deny");
    assert_contains!(answer.stderr, "took more than");
}

#[test]
fn a_host_that_runs_anothers_hook_is_answered_in_its_own_form() {
    let (_org, laptop) = guarded(json!([
        {"name": "not-here", "actions": ["shell"], "hosts": ["cursor", "vscode", "copilot", "windsurf"], "decision": "deny"},
    ]));
    let with = |key: &str, time: Option<&str>| {
        let mut payload = call(&laptop, "Bash", json!({"command": "ls"}));
        payload[key] = json!("1");
        time.into_iter()
            .for_each(|time| payload["timestamp"] = json!(time));
        payload
    };
    let ask = |host, payload: &Value| hook(&laptop, host, "pre-tool", payload);
    assert_eq!(ask("claude-code", &with("tool_use_id", None)).stdout, "");
    assert_eq!(
        ask("claude-code", &with("cursor_version", None)).json()["permission"],
        "deny"
    );
    let from_copilot = with("session_id", Some("now"));
    assert_eq!(
        ask("claude-code", &from_copilot).json()["permissionDecision"],
        "deny"
    );
    for host in ["claude-code", "copilot"] {
        let answer = ask(host, &with("tool_use_id", Some("now"))).json();
        assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "deny");
    }
    let in_devin = laptop.with_variable("DEVIN_PROJECT_DIR", "/");
    hook(
        &in_devin,
        "claude-code",
        "pre-tool",
        &with("session_id", None),
    )
    .exits(2);
}
