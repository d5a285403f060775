//! Each host's layout, and the bytes around an entry.

use std::fs;

use mcp_roster_e2e::{Laptop, assert_contains};
use serde_json::{Value, json};

use super::{data, docs, granted, npx, roster, servers, text};

fn needs_a_token() -> Value {
    json!({"docs": docs(json!({"env": {"DOCS_TOKEN": "${DOCS_TOKEN}"}}))})
}

/// Asserts that `before` becomes `after` and stays so, and that undoing restores it.
#[track_caller]
fn assert_rewrites(laptop: &Laptop, name: &str, before: &str, after: &str) {
    let file = laptop.write(name, before);
    let path = file.to_str().unwrap();
    assert_contains!(
        laptop.roster(&["adopt", "--dry-run", path]).exits(0).stdout,
        "\n+"
    );
    assert_eq!(text(&file), before);
    for told in ["Changed 1 file", "Nothing to change"] {
        assert_contains!(
            laptop.roster(&["adopt", "--yes", path]).exits(0).stdout,
            told
        );
        assert_eq!(text(&file), after.replace("ROSTER", &roster()));
    }
    laptop.roster(&["adopt", "--undo", "--yes"]).exits(0);
    assert_eq!(text(&file), before);
}

#[test]
fn comments_a_byte_order_mark_and_line_ends_survive() {
    let (_org, laptop) = granted(needs_a_token());
    let file = |entry: &str| {
        let lines = [
            "\u{feff}{ /* mine */ \"servers\": {",
            "  // \"old\": {\"command\": \"npx\", \"args\": [\"old\"]},",
            &format!("  \"My Docs\": {{{entry}, \"future\": \"https://example.com//mcp\"}},"),
            "}}",
        ];
        lines.join("\r\n")
    };
    let before = file(r#""command": "npx", "args": ["@example/docs@1.0.0"]"#);
    assert_rewrites(
        &laptop,
        "project/.vscode/mcp.json",
        &before,
        &file(r#""command": "roster", "args": ["run", "docs"]"#),
    );
}

#[test]
fn codex_keeps_its_notes_and_unknown_keys_and_lists_the_variables() {
    let (_org, laptop) = granted(needs_a_token());
    let before = "# note\n[mcp_servers.d]\ncommand = \"npx\" # why\nargs = [\"@example/docs\"]\nfuture_key = \"x\"\n\n[mcp_servers.other]\ncommand = \"other\"\nstartup_timeout_sec = 30\n";
    let after = "# note\n[mcp_servers.d]\ncommand = \"ROSTER\" # why\nargs = [\"run\", \"docs\"]\nfuture_key = \"x\"\nenv_vars = [\"DOCS_TOKEN\"]\n\n[mcp_servers.other]\ncommand = \"other\"\nstartup_timeout_sec = 30\nenabled = false\n";
    assert_rewrites(&laptop, ".codex/config.toml", before, after);
}

#[test]
fn an_entry_is_judged_by_what_it_launches_and_an_unapproved_one_comes_back_on_undo() {
    let (_org, laptop) = granted(json!({"docs": docs(json!({}))}));
    let entries = json!({"docs": {"command": "npx", "args": ["-y", "other-pkg"]}, "x": {"type": "http", "url": "http://127.0.0.1:9001/mcp"}, "y": npx(&[])});
    let before =
        json!({"numStartups": 3, "projects": {"/work": {"mcpServers": entries}}}).to_string();
    let file = laptop.write(".claude.json", &before);

    assert_contains!(laptop.roster(&["adopt"]).exits(2).stderr, "--yes");
    assert_eq!(text(&file), before);
    laptop.roster(&["adopt", "--yes"]).exits(0);
    let mut state = data(&file);
    assert_eq!(
        state["projects"]["/work"]["mcpServers"],
        json!({"y": {"command": roster(), "args": ["run", "docs"]}})
    );

    // The host writes its state meanwhile.
    state["numStartups"] = json!(4);
    fs::write(&file, format!("{state:#}")).unwrap();
    laptop.roster(&["adopt", "--undo", "--yes"]).exits(0);
    assert_eq!(
        data(&file),
        json!({"numStartups": 4, "projects": {"/work": {"mcpServers": entries}}})
    );
}

#[test]
fn nested_and_listed_commands_are_rewritten_in_their_own_layout() {
    let (_org, laptop) = granted(json!({"docs": docs(json!({"args": ["${DIR}"]}))}));
    let (args, env) = (json!(["run", "docs"]), json!({"DIR": "/a"}));
    let cases = [
        (
            ".config/opencode/opencode.json",
            "mcp",
            json!({"type": "local", "command": ["npx", super::DOCS, "/a"], "enabled": false}),
            json!({"type": "local", "command": [roster(), "run", "docs"], "environment": env, "enabled": false}),
        ),
        (
            ".cline/data/settings/cline_mcp_settings.json",
            "mcpServers",
            json!({"transport": npx(&["/a"])}),
            json!({"transport": {"command": roster(), "args": args, "env": env}, "timeout": 60}),
        ),
        (
            ".config/zed/settings.json",
            "context_servers",
            json!({"command": {"path": "npx", "args": [super::DOCS, "/a"]}}),
            json!({"command": roster(), "args": args, "env": env}),
        ),
    ];
    for (name, root, before, after) in cases {
        let file = laptop.write(name, json!({root: {"d": before}}).to_string());
        laptop
            .roster(&["adopt", "--yes", file.to_str().unwrap()])
            .exits(0);
        assert_eq!(data(&file)[root]["d"], after);
    }
}

#[test]
fn files_that_are_broken_read_only_or_managed_are_reported_and_left_alone() {
    let (_org, laptop) = granted(json!({"docs": docs(json!({}))}));
    let sound = servers(json!({"d": npx(&[])}));
    let untouchable = [
        (".cursor/mcp.json", &sound[..sound.len() - 9], "Left alone"),
        (
            ".continue/config.yaml",
            "mcpServers:\n  - {name: d, command: npx, args: ['@example/docs']}\n",
            "only reads Continue",
        ),
        (
            "system/etc/claude-code/managed-mcp.json",
            &sound,
            "administrator's",
        ),
    ];
    let files = untouchable.map(|(name, content, _)| laptop.write(name, content));
    let other = laptop.write(".gemini/settings.json", &sound);
    let told = laptop.roster(&["adopt", "--yes"]).exits(2).stdout;
    for (file, (_, content, why)) in files.iter().zip(untouchable) {
        assert_eq!(text(file), content);
        assert_contains!(told, why);
    }
    assert_eq!(data(&other)["mcpServers"]["d"]["command"], roster());
}

#[test]
fn a_key_is_renamed_only_where_managed_settings_match_by_name() {
    let (_org, laptop) = granted(json!({"docs": docs(json!({}))}));
    laptop.write(
        "system/etc/gemini-cli/settings.json",
        r#"{"mcp": {"allowed": ["docs"]}}"#,
    );
    let before = servers(json!({"mine": npx(&[])}));
    let [gemini, cursor] =
        [".gemini/settings.json", ".cursor/mcp.json"].map(|name| laptop.write(name, &before));
    laptop.roster(&["adopt", "--yes"]).exits(0);
    let entry = json!({"command": roster(), "args": ["run", "docs"]});
    assert_eq!(data(&gemini)["mcpServers"], json!({"docs": entry}));
    assert_eq!(data(&cursor)["mcpServers"], json!({"mine": entry}));
    laptop.roster(&["adopt", "--undo", "--yes"]).exits(0);
    assert_eq!(text(&gemini), before);
}

#[test]
fn add_puts_a_granted_server_into_each_host_that_is_found() {
    let mut policy = needs_a_token();
    policy["workspace"] = json!({"npm": "@example/workspace", "version": "1.0.0"});
    let (_org, laptop) = granted(policy);
    let notes = "# note\n[mcp_servers.other]\ncommand = \"other\"\nfuture_key = \"x\"\n";
    let (codex, claude) = (
        laptop.write(".codex/config.toml", notes),
        laptop.write(".claude.json", "{}"),
    );
    let copilot = laptop
        .write(".copilot/config.json", "{}")
        .with_file_name("mcp-config.json");
    laptop
        .roster(&["adopt", "--yes", "--add", "unknown"])
        .exits(3);

    let add = ["adopt", "--yes", "--add", "docs", "--add", "workspace"];
    assert_contains!(
        laptop.roster(&add).exits(0).stdout,
        "set DOCS_TOKEN where Codex starts"
    );
    assert_contains!(laptop.roster(&add).exits(0).stdout, "Nothing to change");
    assert!(text(&codex).starts_with(notes));
    assert_contains!(text(&codex), "env_vars = [\"DOCS_TOKEN\"]");
    let entry = json!({"type": "local", "command": roster(), "args": ["run", "docs"], "env": {"DOCS_TOKEN": "${DOCS_TOKEN}"}, "tools": ["*"]});
    assert_eq!(data(&copilot)["mcpServers"]["docs"], entry);
    // Claude Code keeps `workspace` for itself.
    assert_eq!(
        data(&claude)["mcpServers"]["workspace_mcp"]["args"],
        json!(["run", "workspace"])
    );
    assert!(!laptop.home().join(".cursor").exists());

    laptop.roster(&["adopt", "--undo", "--yes"]).exits(0);
    assert_eq!([text(&codex), text(&claude)], [notes, "{}"]);
    assert!(!copilot.exists());

    let taken = servers(json!({"docs": {"command": "other"}}));
    let file = laptop.write("project/.mcp.json", &taken);
    let told = laptop
        .roster(&["adopt", "--yes", "--add", "docs", file.to_str().unwrap()])
        .exits(3);
    assert_contains!(told.stdout, "another server has this key");
    assert_eq!(text(&file), taken);
}

#[test]
fn without_a_policy_nothing_is_taken_for_unapproved() {
    let (laptop, before) = (Laptop::unenrolled(), servers(json!({"d": npx(&[])})));
    let file = laptop.write(".cursor/mcp.json", &before);
    assert_contains!(laptop.roster(&["adopt", "--yes"]).exits(1).stderr, "enrol");
    assert_eq!(text(&file), before);
}
