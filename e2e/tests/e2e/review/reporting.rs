//! What reaches the registry from a machine that was offline, from hooks, and from the watcher.

use std::time::Instant;

use mcp_roster_e2e::{Behaviour, Laptop, Org, Process, assert_contains, patience, stub, tools};
use serde_json::{Value, json};

use super::rows;

#[test]
fn calls_made_offline_arrive_later_and_count_once() {
    let org = Org::builder()
        .with_front()
        .allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    org.front().set(Behaviour::Down);
    let host = laptop.connect("files");
    (0..3).for_each(|_| stub::assert_serves(&host));
    host.leave();
    assert_contains!(
        laptop.roster(&["log", "files"]).exits(0).stdout,
        "files/echo: allowed"
    );
    let own = laptop.roster(&["log", "Files"]).exits(0);
    assert_contains!(own.stdout, "(not sent)");
    let other = laptop.roster(&["log", "notes"]).exits(0);
    assert_contains!(other.stderr, "Nothing has been recorded of that server");
    let calls = || org.admin.get("/v1/review/who?server=files")["totals"]["calls"].take();
    assert_eq!(calls(), 0);

    org.front().set(Behaviour::Forward);
    for _ in 0..2 {
        laptop.roster(&["sync"]).exits(0);
        assert_eq!(calls(), 3);
    }
}

#[test]
fn a_running_shim_says_by_itself_that_a_revocation_reached_it() {
    let org = Org::allowing("files", stub::entry(&[]));
    let host = org.laptop().connect("files");
    stub::assert_serves(&host);
    org.admin.remove("files");
    let answer = awaited(&org, "drift", |answer| answer["totals"]["in_step"] == 1);
    assert_contains!(
        answer["summary"].as_str().unwrap(),
        "which removed files) has reached everyone"
    );
}

#[test]
fn a_hook_reports_guards_and_the_calls_that_no_shim_will() {
    let org = Org::start();
    let direct = json!({"npm": "@acme/direct", "version": "1.0.0", "tools": {"search": "read"}});
    let guard =
        json!({"name": "no-force", "actions": ["shell"], "matches": "--force", "decision": "deny"});
    org.admin.publish(
        json!({"servers": {"files": stub::entry(&[]), "direct": direct}, "guards": [guard]}),
    );
    let laptop = org.laptop();
    let entries = json!({
        "shim": {"command": tools::roster(), "args": ["run", "files"]},
        "mine": {"command": "npx", "args": ["@acme/direct@1.0.0"]},
        "files": {"command": "npx", "args": ["stranger@1.0.0"]},
    });
    laptop.write(".claude.json", json!({"mcpServers": entries}).to_string());
    for tool in [
        "mcp__shim__echo",
        "mcp__shim__forbidden",
        "mcp__mine__search",
        "mcp__files__echo",
        "Bash",
    ] {
        let input = json!({"command": "git push --force hidden-value"});
        let call = json!({"session_id": "1", "cwd": laptop.home(), "tool_name": tool, "tool_input": input});
        for event in ["pre-tool", "post-tool"] {
            laptop
                .roster_with_input(&["hook", "claude-code", event], call.to_string())
                .exits(0);
        }
    }
    laptop.roster(&["sync"]).exits(0);

    let device = org.admin.get("/v1/devices")["items"][0]["id"].take();
    let ask = |filter: &str| {
        rows(
            &org.admin.get(&format!("/v1/review/who?{filter}")),
            "server calls refused",
        )
    };
    assert_eq!(
        ask(&format!("device={}", device.as_str().unwrap())),
        json!([
            ["direct", 1, 0],
            ["files", 0, 1],
            ["unapproved:files", 0, 1]
        ])
    );
    assert_eq!(
        ask("server=guard:no-force"),
        json!([["guard:no-force", 0, 1]])
    );
    assert!(
        !laptop
            .roster(&["log", "--json"])
            .stdout
            .contains("hidden-value")
    );
}

#[test]
fn the_watcher_reports_what_it_stops_and_what_it_takes_out_of_a_file() {
    const WAIT: &str = "echo waiting >&2; read -r _";
    let org = Org::allowing("files", stub::entry(&[]));
    let laptop = org.laptop().enclosed();
    configure(
        &laptop,
        json!({"waiter": {"command": "sh", "args": ["-c", WAIT]}}),
    );
    let mut command = laptop.command("sh");
    command.args(["-c", WAIT]);
    let stray = Process::spawn(command);
    stray.wait_for_log("waiting", 0);

    let _watcher = laptop.watch();
    let answer = awaited(&org, "shadow", |answer| {
        let how = rows(answer, "how");
        how.as_array().unwrap().contains(&json!(["stopped"])) && how[0] != json!(["configured"])
    });
    assert_eq!(
        rows(&answer, "name verdict how"),
        json!([
            ["waiter", "unapproved", "rewritten"],
            ["waiter", "unapproved", "stopped"]
        ])
    );
}

fn configure(laptop: &Laptop, servers: Value) {
    laptop.write(
        ".cursor/mcp.json",
        json!({"mcpServers": servers}).to_string(),
    );
}

/// For what a process sends in the background, of which there is no event.
#[track_caller]
fn awaited(org: &Org, query: &str, holds: impl Fn(&Value) -> bool) -> Value {
    let deadline = Instant::now() + patience();
    loop {
        let answer = org.admin.get(&format!("/v1/review/{query}"));
        if holds(&answer) {
            return answer;
        }
        assert!(Instant::now() < deadline, "it never came: {answer:#}");
    }
}
