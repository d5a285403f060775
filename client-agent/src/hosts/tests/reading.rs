//! Each host's layout, files as people save them, and the secrets in them.

use serde_json::json;

use super::{entry, read};
use crate::hosts::{Findings, Scope, secrets};

fn launches(findings: &Findings) -> Vec<String> {
    assert_eq!(findings.problems, []);
    let entries = findings.entries.iter();
    entries
        .map(|entry| format!("{}: {}", entry.key, entry.identity()))
        .collect()
}

#[test]
fn every_hosts_layout_gives_the_same_entry() {
    for (host, name, content) in [
        (
            "claude-code",
            ".mcp.json",
            r#"{"a": {"command": "npx", "args": ["docs@1.0.0"]}}"#,
        ),
        (
            "vscode",
            "settings.json",
            r#"{"mcp": {"servers": {"a": {"command": "npx", "args": ["docs@1.0.0"]}}}}"#,
        ),
        (
            "opencode",
            "opencode.json",
            r#"{"mcp": {"a": {"type": "local", "command": ["npx", "docs@1.0.0"]}}}"#,
        ),
        (
            "cline",
            "c.json",
            r#"{"mcpServers": {"a": {"transport": {"command": "npx", "args": ["docs@1.0.0"]}}}}"#,
        ),
        (
            "kiro",
            "mcp.json",
            r#"{"mcpServers": {}, "powers": {"mcpServers": {"a": {"command": "npx", "args": ["docs@1.0.0"]}}}}"#,
        ),
        (
            "zed",
            "settings.json",
            r#"{"context_servers": {"a": {"command": {"path": "npx", "args": ["docs@1.0.0"]}}}}"#,
        ),
        (
            "codex",
            "config.toml",
            "[mcp_servers.a]\ncommand = 'npx'\nargs = ['docs@1.0.0']",
        ),
        (
            "codex",
            "config.toml",
            "mcp_servers = { a = { command = 'npx', args = ['docs@1.0.0'] } }",
        ),
        (
            "continue",
            "config.yaml",
            "mcpServers:\n- name: a\n  command: npx\n  args: [docs@1.0.0]",
        ),
    ] {
        let saved = format!("\u{feff}{}\r\n", content.replace('\n', "\r\n"));
        let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [content.as_bytes(), saved.as_bytes(), &utf16] {
            assert_eq!(
                launches(&read(host, name, bytes)),
                ["a: npm docs 1.0.0"],
                "{content}"
            );
        }
    }
}

#[test]
fn comments_hide_only_what_is_in_them() {
    let content = r#"{"servers": {
        // "old": {"command": "npx", "args": ["old"]},
        /* "older": {"url": "https://example.com/older"}, */
        "live": {"url": "https://example.com//mcp",},
    }}"#;
    assert_eq!(
        launches(&read("vscode", "mcp.json", content)),
        ["live: remote https://example.com//mcp"]
    );
}

#[test]
fn claude_codes_local_entries_belong_to_their_project() {
    let content = json!({"projects": {"/src/a": {"mcpServers": {"a": {"command": "a"}}, "disabledMcpServers": ["a"]}}});
    let entry = read("claude-code", ".claude.json", content.to_string())
        .entries
        .remove(0);
    assert_eq!(
        (entry.scope, entry.project, entry.disabled),
        (Scope::Local, Some("/src/a".into()), true)
    );
}

#[test]
fn a_bad_entry_is_named_and_costs_no_other() {
    let content =
        r#"{"mcpServers": {"bad": {"command": "npx", "args": "docs"}, "good": {"command": "a"}}}"#;
    let findings = read("cursor", "mcp.json", content);
    assert_eq!(findings.entries.len(), 1);
    assert_eq!(
        findings.problems[0].to_string(),
        "mcp.json: `bad`: `args` is not a list of texts"
    );
}

#[test]
fn a_file_that_does_not_parse_is_reported_by_line_and_not_quoted() {
    for (name, content) in [
        ("mcp.json", "{\n\"token\": hunter2x"),
        ("config.toml", "[a]\ntoken = hunter2x"),
        ("config.yaml", "a: 1\ntoken: \"hunter2x\\q\""),
    ] {
        let problem = read("cursor", name, content).problems.remove(0);
        assert_eq!(problem.line, Some(2), "{problem}");
        assert!(!problem.message.contains("hunter2x"), "{problem}");
    }
    let pasted = read("codex", "config.toml", "a =\u{a0}1")
        .problems
        .remove(0);
    assert!(pasted.message.contains("no-break space"), "{pasted}");
    let deep = "[".repeat(200) + &"]".repeat(200);
    assert!(
        read("cursor", "mcp.json", deep).problems[0]
            .message
            .contains("128")
    );
}

#[test]
fn literal_secrets_are_located_and_references_are_not() {
    let program = entry(&json!({
        "command": "docs",
        "args": ["--api-key", "hunter2x", "--port", "8080", "postgres://me:hunter2x@db/app", "--token=${TOKEN}"],
        "env": {"A_TOKEN": "hunter2x", "B_TOKEN": "${env:B}", "C_TOKEN": "${C_TOKEN:-hunter2x}", "D_TOKEN": "<your token>", "LEVEL": "debug"},
    }));
    assert_eq!(
        program.secrets(),
        ["args[1]", "args[4]", "env.A_TOKEN", "env.C_TOKEN"]
    );
    let remote = entry(
        &json!({"url": "https://a.test/?key=hunter2x", "headers": {"Authorization": "Bearer hunter2x", "X-Key": "${input:key}"}}),
    );
    assert_eq!(remote.secrets(), ["url", "headers.Authorization"]);
}

#[test]
fn masking_takes_the_secret_and_leaves_the_rest() {
    for (text, masked) in [
        (
            "https://me:hunter2x@a.test/mcp?apiKey=hunter2x&v=1",
            "https://me:***@a.test/mcp?apiKey=***&v=1",
        ),
        (
            "https://a.test/s/a1B2c3D4e5F6g7H8i9J0kk/mcp",
            "https://a.test/s/***/mcp",
        ),
        (
            r#"{"accessToken": "hunter 2x", "team": "a"}"#,
            r#"{"accessToken": "***", "team": "a"}"#,
        ),
        (
            "Authorization: Basic aHVudGVyMng=",
            "Authorization: Basic ***",
        ),
        (
            "https://auth:8443/mcp?project=1",
            "https://auth:8443/mcp?project=1",
        ),
    ] {
        assert_eq!(secrets::mask(text), masked);
    }
}
