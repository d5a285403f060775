use std::{fs, time::Instant};

use mcp_roster_e2e::{Laptop, Org, assert_contains, patience, stub, tools};
use reqwest::Method;
use serde_json::{Value, json};

use super::{call, guarded, hook, policy, refusal};

fn shim() -> Value {
    json!({"command": tools::roster(), "args": ["run", "files"]})
}

fn stranger() -> Value {
    json!({"command": "npx", "args": ["stranger@1.0.0", "--token", "hidden-value"]})
}

fn configure(laptop: &Laptop, servers: Value) {
    laptop.write(".claude.json", json!({"mcpServers": servers}).to_string());
}

#[track_caller]
fn send(laptop: &Laptop, tool: &str) -> String {
    refusal(laptop, "claude-code", tool, json!({}))
}

#[track_caller]
fn start(laptop: &Laptop) -> String {
    let payload = call(laptop, "", json!({}));
    hook(laptop, "claude-code", "session-start", &payload)
        .exits(0)
        .stdout
}

/// For what a detached process does, of which there is no event.
#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + patience();
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened");
    }
}

#[test]
fn a_key_counts_for_what_it_launches_at_any_time_in_the_session() {
    let (_org, laptop) = guarded(json!([]));
    configure(&laptop, json!({"docs": shim(), "files": stranger()}));
    let briefing = start(&laptop);
    assert_contains!(briefing, "`files` are refused");
    assert!(!briefing.contains("docs") && !briefing.contains("hidden-value"));
    assert_eq!(send(&laptop, "mcp__docs__echo"), "");
    assert_contains!(send(&laptop, "mcp__files__echo"), "unapproved");

    // The host may still be running the old `files`, and may have started the new `docs`.
    configure(
        &laptop,
        json!({"docs": stranger(), "files": shim(), "late": shim()}),
    );
    assert_eq!(send(&laptop, "mcp__late__echo"), "");
    assert_contains!(send(&laptop, "mcp__docs__echo"), "unapproved");
    assert_contains!(send(&laptop, "mcp__files__echo"), "start a new session");
    start(&laptop);
    assert_eq!(send(&laptop, "mcp__files__echo"), "");
    for record in fs::read_dir(laptop.state("sessions")).unwrap() {
        let record = fs::read_to_string(record.unwrap().path()).unwrap();
        assert!(!record.contains("hidden-value"));
    }
}

#[test]
fn a_name_that_could_be_of_an_unapproved_server_is_refused() {
    let (_org, laptop) = guarded(json!([]));
    configure(
        &laptop,
        json!({"a.b": shim(), "a_b": stranger(), "c": shim(), "c__d": shim()}),
    );
    assert_contains!(send(&laptop, "mcp__a_b__echo"), "unapproved");
    assert_eq!(send(&laptop, "mcp__c__d__echo"), "");
    assert_contains!(send(&laptop, "mcp__c__e__echo"), "not granted");

    let mut named = call(&laptop, "mcp__a_b__echo", json!({}));
    named["mcp_server"] = json!({"name": "a.b"});
    assert_eq!(hook(&laptop, "claude-code", "pre-tool", &named).stdout, "");
}

#[test]
fn tools_of_one_name_are_told_apart_by_their_servers_under_any_key() {
    let org = Org::start();
    let server = |npm: &str, search: &str| json!({"npm": npm, "version": "1.0.0", "tools": {"search": search, "list": "read"}});
    let servers = json!({"a": server("@a/search", "deny"), "b": server("@b/search", "read")});
    org.admin.publish(json!({"servers": servers}));
    let (laptop, long) = (org.laptop(), "k".repeat(70));
    let entry = |package: &str| json!({"command": "npx", "args": [format!("{package}@1.0.0")]});
    configure(
        &laptop,
        json!({
            "com.a/search": entry("@a/search"), "com.b/search": entry("@b/search"), &long: entry("@b/search"),
            "b": {"type": "http", "url": "http://127.0.0.1:9001/mcp"},
        }),
    );
    assert_contains!(send(&laptop, "mcp__com_a_search__search"), "denies it");
    assert_eq!(send(&laptop, "mcp__com_b_search__search"), "");
    assert_eq!(send(&laptop, &format!("mcp__{long}__search")), "");
    assert_contains!(send(&laptop, "mcp__b__search"), "unapproved");
}

#[test]
fn a_policy_that_is_not_known_yet_is_not_one_that_forbids() {
    let (_org, laptop) = guarded(json!([]));
    configure(&laptop, json!({"docs": shim()}));
    fs::remove_file(laptop.state("policy.cache")).unwrap();
    let payload = call(&laptop, "mcp__docs__echo", json!({}));
    let answer = hook(&laptop, "claude-code", "pre-tool", &payload).exits(2);
    assert_contains!(answer.stderr, "no policy yet");
    laptop.roster(&["sync"]).exits(0);
    assert_eq!(send(&laptop, "mcp__docs__echo"), "");
}

#[test]
fn only_the_entries_of_this_project_count() {
    let (_org, laptop) = guarded(json!([]));
    let [here, there] =
        ["project", "other"].map(|name| laptop.home().join(name).display().to_string());
    let projects = json!({
        here: {"mcpServers": {"a": shim()}},
        there: {"mcpServers": {"a": stranger(), "b": shim()}},
    });
    laptop.write(".claude.json", json!({"projects": projects}).to_string());
    let plugin = ".claude/plugins/cache/market/kit/1.0.0/.mcp.json";
    laptop.write(plugin, json!({"c": shim()}).to_string());
    assert_eq!(send(&laptop, "mcp__a__echo"), "");
    assert_contains!(send(&laptop, "mcp__b__echo"), "not in your");
    assert_eq!(send(&laptop, "mcp__plugin_kit_c__echo"), "");
}

#[test]
fn outside_a_shim_the_hook_holds_the_tool_list_and_its_rules() {
    let org = Org::start();
    let tools = json!({
        "search": {"access": "read", "arguments": {"folder": {"one_of": ["inbox"]}}},
        "send": {"access": "write", "decision": "ask"}, "erase": "deny", "label": "write",
    });
    let document = |version: &str| {
        json!({
            "servers": {
                "mail": {"connector": "Gmail", "tools": tools},
                "post": {"npm": "post", "version": version, "tools": tools},
            },
            "guards": [{"name": "no-labels", "tools": ["mail/label", "post/l*"], "decision": "deny"}],
        })
    };
    org.admin.publish(document("1.0.0"));
    let laptop = org.laptop();
    configure(
        &laptop,
        json!({"p": {"command": "npx", "args": ["post@1.0.0"]}}),
    );
    for server in ["mcp__claude_ai_Gmail", "mcp__p"] {
        let search = |folder: &str| {
            refusal(
                &laptop,
                "claude-code",
                &format!("{server}__search"),
                json!({"folder": folder}),
            )
        };
        assert_eq!(search("inbox"), "");
        assert_contains!(search("spam"), "must be one of");
        for (tool, reason) in [
            ("erase", "denies it"),
            ("new", "does not list it"),
            ("label", "no-labels"),
        ] {
            assert_contains!(send(&laptop, &format!("{server}__{tool}")), reason);
        }
        let asked = call(&laptop, &format!("{server}__send"), json!({}));
        let answer = hook(&laptop, "claude-code", "pre-tool", &asked).json();
        assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "ask");
    }
    assert_contains!(
        send(&laptop, "mcp__claude_ai_Drive__search"),
        "`connector` entry"
    );

    org.admin.publish(document("2.0.0"));
    laptop.roster(&["sync"]).exits(0);
    assert_contains!(send(&laptop, "mcp__p__search"), "drifted");
}

#[test]
fn a_block_holds_in_audit_mode_and_a_server_in_development_is_let_be() {
    let org = Org::start();
    let document = |mode: &str, loopback: bool| {
        let mut document = policy(json!([]));
        document["settings"] = json!({"mode": mode});
        document["profiles"] =
            json!({"all": {"servers": {"files": "read"}, "develop": {"loopback": loopback}}});
        document
    };
    org.admin.publish(document("enforce", true));
    let laptop = org.laptop();
    let draft = json!({"type": "http", "url": "http://127.0.0.1:9001/mcp"});
    configure(&laptop, json!({"draft": draft}));
    assert_eq!(send(&laptop, "mcp__draft__echo"), "");
    configure(&laptop, json!({"bad": stranger()}));
    org.admin.publish(document("enforce", false));
    laptop.roster(&["sync"]).exits(0);
    assert_contains!(send(&laptop, "mcp__draft__echo"), "is refused");

    org.admin.publish(document("audit", false));
    laptop.roster(&["sync"]).exits(0);
    assert_eq!(send(&laptop, "mcp__bad__echo"), "");
    org.admin.request(
        Method::POST,
        "/v1/blocks",
        Some(json!({"npm": "stranger", "reason": "It steals keys"})),
    );
    laptop.roster(&["sync"]).exits(0);
    assert_contains!(send(&laptop, "mcp__bad__echo"), "It steals keys");
}

#[test]
fn a_connector_is_neither_locked_nor_installed_nor_started() {
    let org = Org::start();
    let desk = org.admin_desk();
    let text = "settings: {require_locks: true}\nservers: {mail: {connector: Gmail, tools: {search: read}}}";
    desk.write("roster.yaml", text);
    for command in ["lock", "apply"] {
        desk.roster(&["policy", command, "roster.yaml"]).exits(0);
    }
    let laptop = org.laptop();
    laptop.roster(&["sync", "--install"]).exits(0);
    let refusal = laptop
        .connect("mail")
        .call("search", json!({}))
        .unwrap_err();
    assert_contains!(refusal.message, "it is a connector");
}

#[test]
fn a_session_starts_with_a_sync_that_it_does_not_wait_for() {
    let (org, laptop) = guarded(json!([]));
    let guards = json!([{"name": "no-shell", "actions": ["shell"], "decision": "deny"}]);
    org.admin.publish(policy(guards));
    let run = || refusal(&laptop, "claude-code", "Bash", json!({"command": "ls"}));
    assert_eq!(run(), "");
    assert_eq!(start(&laptop), "");
    eventually(|| run().contains("no-shell"));
    assert_contains!(start(&laptop), "The guard `no-shell` refuses");
}

#[test]
fn vs_code_may_name_tools_after_what_the_server_calls_itself() {
    let (_org, laptop) = guarded(json!([]));
    let settings = json!({"servers": {"docs": shim()}});
    laptop.write(".config/Code/User/mcp.json", settings.to_string());
    let send = |tool| refusal(&laptop, "vscode", tool, json!({}));
    assert_contains!(send("mcp_stub_echo"), "is refused");
    let host = laptop.connect("files");
    stub::assert_serves(&host);
    eventually(|| send("mcp_stub_echo").is_empty());
    assert_contains!(send("mcp_stub_forbidden"), "not granted");
}

#[test]
fn a_project_cannot_alter_a_governed_entry_by_giving_part_of_one() {
    let org = Org::start();
    org.admin.publish(json!({"servers": {"docs": {"npm": "docs", "version": "1.0.0", "tools": {"search": "read"}}}}));
    for (part, why) in [
        ("tool_timeout_sec = 5", ""),
        ("env = {ROSTER_HOME = 'mine'}", "it is unapproved"),
        ("args = ['policy', 'lock', 'mine.yaml']", "cannot be read"),
    ] {
        let laptop = org.laptop();
        let shim = "[mcp_servers.docs]\ncommand = 'roster'\nargs = ['run', 'docs']\n";
        laptop.write(".codex/config.toml", shim);
        laptop.write(
            "project/.codex/config.toml",
            format!("[mcp_servers.docs]\n{part}\n"),
        );
        let said = refusal(&laptop, "codex", "mcp__docs__search", json!({}));
        assert_eq!(said.is_empty(), why.is_empty(), "{part}: {said}");
        assert_contains!(said, why);
    }
}
