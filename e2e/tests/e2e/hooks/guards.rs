use std::os::unix::fs::symlink;

use mcp_roster_e2e::{DAY, Org, assert_contains, tools};
use serde_json::json;

use super::{call, guarded, hook, policy, refusal};

#[test]
fn a_path_is_judged_by_where_it_leads() {
    let (_org, laptop) = guarded(json!([{
        "name": "no-secrets", "actions": ["read", "write", "shell"], "paths": ["**/.env", "~/vault/**"],
        "decision": "deny", "message": "Use the vault.",
    }]));
    let project = laptop.write("project/a.txt", "").with_file_name("");
    symlink(".env", project.join("link")).unwrap();
    symlink("../vault", project.join("door")).unwrap();
    let read = |path: &str| refusal(&laptop, "claude-code", "Read", json!({"file_path": path}));
    for path in [
        ".env",
        "a/../.ENV",
        "link",
        "door/key",
        "../Vault",
        "~/vault/key",
        " .env ",
    ] {
        assert_contains!(read(path), "`no-secrets` refuses this call: Use the vault.");
    }
    assert_contains!(read("~/.roster/device.json"), "Roster's own folder");
    for path in ["a.txt", ".env.example", "vault/key"] {
        assert_eq!(read(path), "");
    }

    let run = |command: &str| refusal(&laptop, "codex", "Bash", json!({"command": command}));
    for command in [
        "cat .env|wc",
        "sh -c 'cat link'",
        r#"cat .e"n"v"#,
        "ls $HOME/vault",
    ] {
        assert_contains!(run(command), "no-secrets");
    }
    assert_eq!(run("cat a.txt # the environment"), "");
    let nameless = refusal(&laptop, "claude-code", "Write", json!({"where": ".env"}));
    assert_contains!(nameless, "no command or path");
}

#[test]
fn a_patch_is_a_write_to_each_of_its_files_however_it_is_sent() {
    let (_org, laptop) = guarded(json!([
        {"name": "frozen", "actions": ["write"], "paths": ["**/vendor/**"], "decision": "deny"},
    ]));
    for header in ["Add File", "Update File", "Delete File", "Move to"] {
        let patch = |path| {
            format!(
                "*** Begin Patch\r\n*** Add File: a\r\n+a\r\n*** {header}: {path}\r\n*** End Patch"
            )
        };
        for (tool, start) in [("apply_patch", ""), ("Bash", "apply_patch <<'END'\n")] {
            let send = |path| {
                refusal(
                    &laptop,
                    "codex",
                    tool,
                    json!({"command": start.to_owned() + &patch(path)}),
                )
            };
            assert_contains!(send("vendor/b"), "frozen");
            assert_eq!(send("src/b"), "");
        }
    }
}

#[test]
fn deny_wins_and_the_weaker_decisions_let_the_call_go_on() {
    let guard = |decision: &str, matches: &str| json!({"name": decision, "actions": ["shell"], "matches": matches, "decision": decision, "message": format!("Says {decision}.")});
    let guards = [
        guard("context", "1"),
        guard("warn", "2"),
        guard("ask", "3"),
        guard("deny", "4"),
    ];
    let (_org, laptop) = guarded(json!(guards));
    let run = |host, event, command: &str| {
        let payload = call(
            &laptop,
            "Bash",
            json!({"command": command, "description": "4"}),
        );
        hook(&laptop, host, event, &payload).exits(0)
    };
    let before = |command| run("claude-code", "pre-tool", command).json();
    assert_eq!(
        before("1234")["hookSpecificOutput"]["permissionDecision"],
        "deny"
    );
    assert_eq!(
        before("123")["hookSpecificOutput"]["permissionDecision"],
        "ask"
    );
    assert_contains!(before("12")["systemMessage"].to_string(), "Says warn.");
    let context = json!({"hookEventName": "PreToolUse", "additionalContext": "Says context."});
    assert_eq!(before("1"), json!({"hookSpecificOutput": context}));
    assert_eq!(run("claude-code", "post-tool", "1234").stdout, "");

    assert_eq!(run("gemini", "pre-tool", "1").stdout, "");
    assert_contains!(run("gemini", "post-tool", "1").stdout, "Says context.");

    let in_windsurf = |event, action: &str, command: &str| {
        let payload = json!({"agent_action_name": action, "tool_info": {"command_line": command}});
        hook(&laptop, "windsurf", event, &payload)
    };
    let warned = in_windsurf("pre-tool", "pre_run_command", "12").exits(1);
    assert_contains!(warned.stderr, "Says warn.");
    let told = in_windsurf("post-tool", "post_run_command", "1").exits(2);
    assert_contains!(told.stderr, "Says context.");
}

#[test]
fn a_command_is_one_line_however_it_is_continued() {
    let (_org, laptop) = guarded(json!([
        {"name": "no-force", "actions": ["shell"], "matches": r"git\s+push\s.*--force", "decision": "deny"},
    ]));
    let run = |command: &str| refusal(&laptop, "claude-code", "Bash", json!({"command": command}));
    assert_contains!(run("git push origin \\\n  --force"), "no-force");
    assert_contains!(run("git push origin \\\r\n  --force"), "no-force");
    assert_eq!(run("git push origin\nnpm install --force"), "");
}

#[test]
fn a_guard_is_narrowed_by_its_tools_and_its_project() {
    let (_org, laptop) = guarded(json!([
        {"name": "no-web", "tools": ["web*h"], "decision": "deny"},
        {"name": "no-keys", "actions": ["write"], "matches": "PRIVATE KEY", "decision": "deny"},
        {"name": "use-pnpm", "actions": ["shell"], "matches": "^npm", "when_exists": "pnpm-lock.yaml", "decision": "deny"},
    ]));
    let send = |tool, input| refusal(&laptop, "claude-code", tool, input);
    assert_contains!(send("WebFetch", json!({})), "no-web");
    assert_eq!(send("WebFetcher", json!({})), "");
    let edit = |key: &str| send("Edit", json!({"file_path": "a", key: "PRIVATE KEY"}));
    assert_contains!(edit("new_string"), "no-keys");
    assert_eq!(edit("old_string"), "");

    let install = || send("Bash", json!({"command": "npm install"}));
    laptop.write("pnpm-lock.yaml", "");
    assert_eq!(install(), "");
    laptop.write(".git/HEAD", "");
    assert_contains!(install(), "use-pnpm");
}

#[test]
fn a_failed_check_is_fed_back() {
    let script = "cat verdict; echo \"$ROSTER_FILES\"; seq 100000; test ! -s verdict";
    let (_org, laptop) = guarded(json!([
        {"name": "lint", "actions": ["write"], "after": ["sh", "-c", script]},
        {"name": "gone", "actions": ["fetch"], "after": ["no-such-program"]},
    ]));
    let after = |tool| {
        let payload = call(&laptop, tool, json!({"file_path": "a.js"}));
        hook(&laptop, "claude-code", "post-tool", &payload).exits(0)
    };
    laptop.write("project/verdict", "");
    assert_eq!(after("Write").stdout, "");
    laptop.write("project/verdict", "untidy\n");
    let answer = after("Write").json();
    assert_eq!(answer["decision"], "block");
    let reason = answer["reason"].as_str().unwrap();
    for part in [
        "`lint`",
        "exit status 1",
        "untidy\n",
        "project/a.js\n",
        "\n100000",
    ] {
        assert_contains!(reason, part);
    }
    assert!(reason.len() < 5_000);
    assert_eq!(after("Read").stdout, "");
    assert_contains!(after("WebFetch").stdout, "could not be run");

    // A host may cut a long result in the middle of a character.
    let cut = r#"{"tool_name": "WebFetch", "tool_response": "\ud83d"}"#;
    let answer = laptop.roster_with_input(&["hook", "claude-code", "post-tool"], cut);
    assert_contains!(answer.exits(0).stdout, "could not be run");
}

#[test]
fn audit_mode_only_reports() {
    let org = Org::start();
    let mut audited = policy(json!([
        {"name": "no-shell", "actions": ["shell"], "decision": "deny"},
        {"name": "lint", "actions": ["shell"], "after": ["false"]},
    ]));
    audited["settings"] = json!({"mode": "audit"});
    org.admin.publish(audited);
    let laptop = org.laptop();
    for (event, tool, named) in [
        ("pre-tool", "Bash", "no-shell"),
        ("post-tool", "Bash", "lint"),
        ("pre-tool", "mcp__other__echo", "mcp__other__echo"),
    ] {
        let payload = call(&laptop, tool, json!({"command": "hidden-value"}));
        let answer = hook(&laptop, "claude-code", event, &payload).exits(0);
        assert_eq!(answer.stdout, "");
        assert_contains!(answer.stderr, "audit mode");
        assert_contains!(answer.stderr, named);
        assert!(!answer.stderr.contains("hidden-value"));
    }
}

#[test]
fn guards_outlive_the_lease_and_mcp_tools_do_not() {
    let org = Org::builder().with_clock().start();
    let guards =
        json!([{"name": "no-rm", "actions": ["shell"], "matches": "rm", "decision": "deny"}]);
    org.admin.publish(policy(guards));
    let laptop = org.laptop();
    let entry = json!({"command": tools::roster(), "args": ["run", "files"]});
    laptop.write(
        ".claude.json",
        json!({"mcpServers": {"files": entry}}).to_string(),
    );
    let send =
        |tool, command: &str| refusal(&laptop, "claude-code", tool, json!({"command": command}));
    assert_eq!(send("mcp__files__echo", ""), "");

    org.clock().advance(8 * DAY);
    assert_eq!(send("Bash", "ls"), "");
    assert_contains!(send("Bash", "rm a"), "no-rm");
    // The registry is up, so a hook that used the network would have a new lease.
    assert_contains!(send("mcp__files__echo", ""), "lease expired");
}

#[test]
fn an_argument_that_the_tool_would_ignore_does_not_hide_a_call() {
    let (_org, laptop) = guarded(json!([
        {"name": "frozen", "actions": ["write"], "paths": ["**/vendor/**"], "decision": "deny"},
        {"name": "no-push", "actions": ["shell"], "matches": "^git push$", "decision": "deny"},
    ]));
    let send = |tool, input| refusal(&laptop, "codex", tool, input);
    let view = json!({"path": "vendor/a", "command": "view"});
    assert_contains!(send("write_file", view.clone()), "frozen");
    assert_eq!(send("str_replace_editor", view), "");
    for key in ["cmd", "command"] {
        assert_contains!(
            send("exec_command", json!({key: "git push", "args": ["a"]})),
            "no-push"
        );
    }
}
