//! The router among hosts' files, hooks and the watcher.

use std::fs;

use mcp_roster_e2e::{assert_contains, stub, tools};
use serde_json::{Value, json};

use super::{echo, entry, pair, unlocked};

#[test]
fn adopt_adds_the_router_with_its_servers_variables_and_it_counts_as_governed() {
    let servers = json!({"a": entry(&["${HERE}"]), "b": entry(&["${ABSENT}"])});
    let (_org, laptop) = unlocked(json!({"servers": servers}));
    let laptop = laptop.with_variable("HERE", "hidden-value");
    let file = laptop.write(".codex/config.toml", "model = \"m\"\n");
    let added = laptop.roster(&["adopt", "--router", "--yes"]).exits(0);
    assert_contains!(added.stdout, "set ABSENT");
    laptop.roster(&["adopt", "--discover", "--yes"]).exits(0);
    let written = fs::read_to_string(&file).unwrap();
    for part in [
        "mcp_servers.roster]",
        "mcp_servers.roster-discover]",
        "\"--discover\"",
        "\"HERE\"",
    ] {
        assert_contains!(written, part);
    }
    let again = laptop.roster(&["adopt", "--router", "--yes"]).exits(0);
    assert_contains!(again.stdout, "Nothing to change");

    let scan = laptop.roster(&["scan", "--json"]).exits(0).json();
    assert_eq!(
        [0, 1].map(|n| &scan["entries"][n]["verdict"]),
        ["governed"; 2]
    );
    let advice = laptop.roster(&["doctor"]).stdout;
    assert_contains!(advice, "`b`, behind `roster`");
    assert!(
        !advice.contains("not governed") && !advice.contains("HERE"),
        "{advice}"
    );
    laptop.roster(&["adopt", "--undo", "--yes"]).exits(0);
    assert_eq!(fs::read_to_string(&file).unwrap(), "model = \"m\"\n");
}

#[test]
fn a_guard_on_a_servers_tool_holds_for_routed_discovered_and_shell_calls() {
    let mut policy = pair();
    policy["servers"]["old"]["tools"]["odd.name"] = json!("read");
    policy["guards"] = json!([
        {"name": "quiet", "tools": ["old/echo", "old/odd.name"], "actions": ["mcp"], "matches": "^loud", "decision": "deny"},
        {"name": "not-the-wrapper", "actions": ["mcp"], "matches": "^new/", "tools": ["mcp_*"], "decision": "deny"},
    ]);
    let (_org, laptop) = unlocked(policy);
    let router = |args: Value| json!({"command": tools::roster(), "args": args});
    let entries = json!({"roster": router(json!(["router"])), "roster-discover": router(json!(["router", "--discover"]))});
    laptop.write(".claude.json", json!({"mcpServers": entries}).to_string());
    let is_denied = |tool: &str, input: Value| {
        let call = json!({"session_id": "1", "cwd": laptop.home(), "tool_name": tool, "tool_input": input});
        let answer =
            laptop.roster_with_input(&["hook", "claude-code", "pre-tool"], call.to_string());
        let answer = answer.exits(0).stdout;
        assert!(
            answer.is_empty() || answer.contains("guard `quiet`"),
            "{answer}"
        );
        !answer.is_empty()
    };
    for (server, text, expected) in [
        ("old", "loud", true),
        ("old", "soft", false),
        ("new", "loud", false),
    ] {
        let (input, tool) = (json!({"text": text}), format!("{server}/echo"));
        let command = format!("cd x && roster tools call --json {tool} '{input}'");
        let denials = [
            is_denied(
                "mcp__roster-discover__call",
                json!({"tool": tool, "arguments": input}),
            ),
            is_denied("Bash", json!({"command": command})),
            is_denied(&format!("mcp__roster__{server}__echo"), input),
        ];
        assert_eq!(denials, [expected; 3], "{server} {text}");
    }
    let mended = &mcp_roster_policy::Digest::of("odd.name").to_string()[..6];
    assert!(is_denied(
        &format!("mcp__roster__old__odd_name_{mended}"),
        json!({"text": "loud"})
    ));
    assert!(!is_denied(
        "mcp__roster-discover__describe",
        json!({"tool": "old/echo"})
    ));
}

#[test]
fn the_watcher_leaves_the_router_and_its_servers_alone() {
    let (_org, laptop) = unlocked(json!({"servers": {"old": entry(&[])}}));
    let laptop = laptop.enclosed();
    let router = json!({"command": tools::roster(), "args": ["router"]});
    // Outside the router, the server's command line is that of an entry that must be stopped.
    let direct = entry(&[]);
    let direct =
        json!({"command": direct["command"], "args": direct["args"], "env": {"LD_PRELOAD": ""}});
    let entries = json!({"mcpServers": {"roster": router, "direct": direct}});
    let file = laptop.write(".cursor/mcp.json", entries.to_string());
    let host = super::router(&laptop);
    echo(&host, "old__echo").unwrap();
    let pass = laptop.roster(&["watch", "--once"]);
    assert_contains!(pass.stdout, "direct");
    assert_eq!(echo(&host, "old__echo").unwrap(), "hi");
    assert_eq!(stub::starts(&laptop).len(), 1);
    let after: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    assert_eq!(after["mcpServers"]["roster"]["args"], json!(["router"]));
}
