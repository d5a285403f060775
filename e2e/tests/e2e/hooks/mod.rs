//! `roster hook`, called as each host calls it.

mod dialects;
mod guards;
mod installing;
mod servers;

use mcp_roster_e2e::{Finished, Laptop, Org, stub};
use serde_json::{Value, json};

/// A laptop whose policy has `guards`, and the stub as `files`.
fn guarded(guards: Value) -> (Org, Laptop) {
    let org = Org::start();
    org.admin.publish(policy(guards));
    let laptop = org.laptop();
    (org, laptop)
}

fn policy(guards: Value) -> Value {
    json!({"servers": {"files": stub::entry(&[])}, "guards": guards})
}

#[track_caller]
fn hook(laptop: &Laptop, host: &str, event: &str, payload: &Value) -> Finished {
    laptop.roster_with_input(&["hook", host, event], payload.to_string())
}

/// A call as Claude Code and Codex send it.
fn call(laptop: &Laptop, tool: &str, input: Value) -> Value {
    json!({"session_id": "1", "cwd": laptop.home().join("project"), "tool_name": tool, "tool_input": input})
}

/// Why `host` is told to refuse the call. Empty if it is told nothing.
#[track_caller]
fn refusal(laptop: &Laptop, host: &str, tool: &str, input: Value) -> String {
    let answer = hook(laptop, host, "pre-tool", &call(laptop, tool, input)).exits(0);
    if answer.stdout.is_empty() {
        return String::new();
    }
    let output = &answer.json()["hookSpecificOutput"];
    assert_eq!(output["permissionDecision"], "deny", "{output}");
    output["permissionDecisionReason"].as_str().unwrap().into()
}
