//! Hosts' files in, and the draft's servers out.

use std::{collections::BTreeSet, fs};

use mcp_roster_policy::{Draft, Syntax};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Import, names};
use crate::hosts::{ConfigFile, Host, Scope};

fn import(files: &[(&str, Value)]) -> Import {
    let folder = TempDir::new().unwrap();
    let files = files.iter().map(|(name, content)| {
        let path = folder.path().join(name);
        fs::write(&path, content.to_string()).unwrap();
        let host = Host::by_id("cline").unwrap();
        ConfigFile {
            host,
            scope: Scope::User,
            path,
            project: None,
        }
    });
    let import = super::draft(
        super::host::read(&files.collect::<Vec<_>>())
            .unwrap()
            .offers,
    );
    Draft::read(import.draft.as_bytes(), Syntax::Yaml).unwrap();
    import
}

fn servers(import: &Import) -> Value {
    Syntax::Yaml.parse(&import.draft).unwrap()["servers"].take()
}

fn one(body: &Value) -> Import {
    import(&[("mcp.json", json!({"mcpServers": {"docs": body}}))])
}

#[track_caller]
fn assert_imports(body: &Value, mut expected: Value) {
    expected["tools"] = Value::Null;
    let import = one(body);
    assert_eq!(servers(&import)["docs"], expected, "{}", import.draft);
}

#[test]
fn each_source_keeps_what_decides_its_code() {
    assert_imports(
        &json!({"command": "npx", "args": ["-y", "-p", "@example/docs@1.0.0", "serve", "--read-only", "no", "1.10"]}),
        json!({"npm": "@example/docs", "version": "1.0.0", "bin": "serve", "args": ["--read-only", "no", "1.10"]}),
    );
    assert_imports(
        &json!({"command": "uvx", "args": ["--with", "mcp~=1.28", "-p", "python3.10", "docs[cli]==1.10"]}),
        json!({"pypi": "docs", "version": "1.10", "extras": ["cli"], "with": ["mcp~=1.28"], "python": "3.10"}),
    );
    assert_imports(
        &json!({"command": "uvx", "args": ["--from", "git+https://me:hunter2x@example.com/docs.git@main", "docs"]}),
        json!({"pypi": "docs", "version": null, "git": "https://example.com/docs.git"}),
    );
    assert_imports(
        &json!({"command": "docker", "args": ["run", "-i", "--rm", "-e", "A", "-e", "B=2", "-v", "${workspaceFolder}:/w:ro", "example/docs:1.0"], "env": {"A": "1"}}),
        json!({"oci": "example/docs", "version": "1.0", "container": ["-v", "${PROJECT_DIR:-.}:/w:ro"], "env": {"A": "1", "B": "2"}}),
    );
    assert_imports(
        &json!({"command": "npx", "args": ["mcp-remote", "https://example.com/sse", "--header", "X-Team:${TEAM}"]}),
        json!({"url": "https://example.com/sse", "transport": "sse", "headers": {"X-Team": "${TEAM}"}}),
    );
    assert_imports(
        &json!({"command": "node", "args": ["/opt/docs/index.js", "a \"b\"\n\u{202e}# ${"], "env": {"PATH": "/opt/bin"}}),
        json!({"command": "node", "version": null, "args": ["/opt/docs/index.js", "a \"b\"\n\u{202e}# $${"]}),
    );
}

#[test]
fn secrets_become_variables_and_every_hosts_references_the_policys() {
    assert_imports(
        &json!({
            "command": "docs",
            "args": ["--apiKey", "hunter2a", "--api-key=hunter2b", "${input:team-id}", "${userHome}/a", "${A:-${B}}"],
            "env": {"DB": "postgres://me:hunter2c@db/a", "A_TOKEN": "${env:A}", "B_TOKEN": "${B_TOKEN:-hunter2d}", "C_TOKEN": "${input:c}", "D": "{env:D}", "E": "${E:-eu}"},
        }),
        json!({
            "command": "docs",
            "version": null,
            "args": ["--apiKey", "${DOCS_API_KEY}", "--api-key=${DOCS_API_KEY_2}", "${TEAM_ID}", "${HOME}/a", "${A}"],
            "env": {"DB": "${DB}", "A_TOKEN": "${A}", "B_TOKEN": "${B_TOKEN}", "C_TOKEN": "${C_TOKEN}", "D": "${D}", "E": "${E:-eu}"},
        }),
    );
    assert_imports(
        &json!({"url": "https://example.com/mcp?key=hunter2a", "headers": {"Authorization": "Bearer hunter2b"}, "oauth": {"clientId": "a", "clientSecret": "hunter2c"}}),
        json!({"url": "https://example.com/mcp?key=${DOCS_KEY}", "headers": {"Authorization": "Bearer ${DOCS_TOKEN}"}, "oauth": {"client_id": "a", "client_secret": "${DOCS_CLIENT_SECRET}"}}),
    );
}

#[test]
fn what_cannot_be_imported_gets_its_reason() {
    for (body, reason) in [
        (
            json!({"command": "node", "args": ["dist/index.js", "/data"]}),
            "whichever project is open",
        ),
        (json!({"command": "./server"}), "whichever project is open"),
        (
            json!({"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/a.js"]}),
            "its plugin's own folder",
        ),
        (
            json!({"command": "npx", "args": ["--registry", "https://me:hunter2x@a.test", "docs"]}),
            "registry https://me:***@a.test",
        ),
        (
            json!({"command": "npx", "args": ["https://a.test/docs.tgz"]}),
            "an archive",
        ),
        (
            json!({"command": "roster", "args": ["run", "docs"]}),
            "already runs through Roster",
        ),
        (json!({"command": "docs", "disabled": true}), "switched off"),
        (
            json!({"command": "docs", "args": "a"}),
            "`args` is not a list",
        ),
        (json!({"url": "http://a.test/mcp"}), "https address"),
        (
            json!({"url": "https://${HOST}/mcp"}),
            "not expanded in a URL's host",
        ),
        (json!({"settings": {}}), "an extension"),
    ] {
        let import = one(&body);
        assert!(
            import.servers.is_empty() && import.skipped[0].reason.contains(reason),
            "{}",
            import.draft
        );
        assert!(import.draft.contains(reason));
    }
}

#[test]
fn every_hosts_rules_become_tools() {
    let entries =
        json!({"mcpServers": {"my.docs": {"command": "docs"}, "my": {"command": "other"}}});
    for rules in [
        json!({"permissions": {"allow": ["Bash(ls)", "mcp__my_docs__get", "mcp__my_docs__drop"], "deny": ["mcp__my_docs__drop"]}}),
        json!({"projects": {"/a": {"allowedTools": ["mcp__my_docs__get"]}}, "disallowedTools": "Bash,mcp__my_docs__drop"}),
        json!({"allowedTools": ["fs_read", "@my.docs/get"], "disallowedTools": ["@my.docs/drop"]}),
        json!({"permissions": {"allow": ["Mcp(my.docs:get)"], "deny": ["Mcp(my.docs:drop)"]}}),
        json!({"permission": {"my_docs_get": "allow", "bash": {"*": "ask"}}, "tools": {"my_docs_drop": false}}),
        json!({"agent": {"tool_permissions": {"tools": {"mcp:my.docs:get": {"default": "allow"}, "mcp:my.docs:drop": {"default": "deny"}}}}}),
    ] {
        let servers = servers(&import(&[
            ("mcp.json", entries.clone()),
            ("rules.json", rules.clone()),
        ]));
        assert_eq!(
            servers["my-docs"]["tools"],
            json!({"get": "write", "drop": "deny"}),
            "{rules}"
        );
        assert_eq!(servers["my"]["tools"], Value::Null, "{rules}");
    }
}

#[test]
fn wildcards_are_left_to_fill_and_no_restriction_is_lost() {
    for (own, permissions, tools) in [
        (json!({}), json!({"allow": ["mcp__docs"]}), Value::Null),
        (
            json!({}),
            json!({"allow": ["mcp__docs__get_*", "mcp__docs__put"], "ask": ["mcp__docs__p*"]}),
            json!({"get_*": "fill", "put": {"access": "write", "decision": "ask"}}),
        ),
        (
            json!({}),
            json!({"allow": ["mcp__docs__*"], "deny": ["mcp__docs__drop_*"]}),
            json!({"*": "fill", "drop_*": "deny"}),
        ),
        (
            json!({"autoApprove": ["get"]}),
            json!({"deny": ["mcp__*"]}),
            json!({"*": "deny"}),
        ),
        (
            json!({"disabledTools": ["drop"], "autoApprove": []}),
            json!({}),
            json!({"*": "fill", "drop": "deny"}),
        ),
        (
            json!({"includeTools": ["get"]}),
            json!({"allow": ["mcp__docs__put"]}),
            json!({"get": "write"}),
        ),
        (json!({"tools": []}), json!({}), json!({"*": "deny"})),
    ] {
        let mut file = json!({"mcpServers": {"docs": own}, "permissions": permissions});
        file["mcpServers"]["docs"]["command"] = "docs".into();
        assert_eq!(
            servers(&import(&[("mcp.json", file.clone())]))["docs"]["tools"],
            tools,
            "{file}"
        );
    }
}

#[test]
fn one_launch_in_two_files_is_one_server_and_another_is_not() {
    let entry =
        |package: &str, key: &str| json!({"command": "npx", "args": [package, "--key", key]});
    let import = import(&[
        (
            "a.json",
            json!({"mcpServers": {"docs": entry("docs", "hunter2a")}}),
        ),
        (
            "b.json",
            json!({"mcpServers": {"manual": entry("docs@1.0.0", "hunter2b"), "old": entry("docs@0.9.0", "hunter2c")}}),
        ),
    ]);
    let found: Vec<_> = import
        .servers
        .iter()
        .map(|server| (server.name.as_str(), server.from.len()))
        .collect();
    assert_eq!(found, [("docs", 2), ("old", 1)]);
    assert_eq!(servers(&import)["docs"]["version"], "1.0.0");
}

#[test]
fn names_suit_every_host_and_are_distinct_in_any_order() {
    let long = "a".repeat(69);
    let (one, other) = (format!("{long}1"), format!("{long}2"));
    let mut keys = vec![
        "io.github.example/a.b",
        "io.github.example/a_b",
        "a-b",
        "com.a/search",
        "com.b/search",
        &one,
        &other,
        "文档",
        "My Docs",
        "@playwright/mcp",
    ];
    let assign = |keys: &[&str]| {
        let wishes = keys.iter().map(|key| names::Wish {
            key,
            launch: String::new(),
        });
        names::assign(&wishes.collect::<Vec<_>>())
    };
    let names = assign(&keys);
    assert!(
        names
            .iter()
            .all(|name| name.parse::<mcp_roster_policy::ServerName>().is_ok()),
        "{names:?}"
    );
    assert_eq!(BTreeSet::from_iter(&names).len(), keys.len());
    assert_eq!(
        [&names[2], &names[8], &names[9]],
        ["a-b", "my-docs", "playwright-mcp"]
    );
    keys.reverse();
    assert!(assign(&keys).iter().rev().eq(&names));
}
