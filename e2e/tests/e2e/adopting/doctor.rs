//! What `roster doctor` finds, and that each finding goes once it is fixed.

use std::{fs, path::PathBuf};

use mcp_roster_e2e::{DAY, HOUR, Laptop, NpmMirror, Org, assert_contains, stub};
use serde_json::{Value, json};

use super::{docs, granted, npx, roster, servers, text};

/// The findings of one check, a line each.
#[track_caller]
fn found(laptop: &Laptop, check: &str) -> String {
    let told = laptop.roster(&["doctor", "--json"]);
    let findings = told.json()["findings"].as_array().unwrap().clone();
    let has_problems = findings.iter().any(|it| it["level"] == "problem");
    told.exits(if has_problems { 3 } else { 0 });
    let line = |it: &Value| {
        let [level, message, fix] =
            ["level", "message", "fix"].map(|key| it[key].as_str().unwrap());
        assert!(!fix.is_empty());
        format!("{level}: {message}; {fix}\n")
    };
    findings
        .iter()
        .filter(|it| it["check"] == check)
        .map(line)
        .collect()
}

fn shim() -> Value {
    json!({"command": roster(), "args": ["run", "docs"]})
}

#[test]
fn a_machine_that_is_not_enrolled_is_told_to_enrol() {
    assert_contains!(found(&Laptop::unenrolled(), "enrolment"), "roster enroll");
}

#[test]
fn an_ageing_lease_and_then_its_end_are_found() {
    let org = Org::builder()
        .with_clock()
        .allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    assert_eq!(found(&laptop, "lease"), "");
    org.registry.handle().kill();
    org.clock().advance(6 * DAY + HOUR);
    assert_contains!(found(&laptop, "lease"), "has not been renewed");
    org.clock().advance(DAY);
    assert_contains!(found(&laptop, "lease"), "lease expired");
}

#[test]
fn a_clock_that_differs_from_the_registrys_is_found() {
    let org = Org::builder()
        .with_clock()
        .allowing("files", stub::entry(&[]));
    org.clock().advance(HOUR);
    let laptop = Laptop::unenrolled();
    laptop.roster(&["enroll", &org.admin.invite()]).exits(0);
    assert_contains!(found(&laptop, "clock"), "behind the registry's");
}

#[test]
fn adopting_mends_ungoverned_entries_and_missing_hooks_and_undoing_removes_the_hooks() {
    let (_org, laptop) = granted(json!({"docs": docs(json!({}))}));
    laptop.write(
        ".claude.json",
        servers(json!({"mine": npx(&[]), "stray": {"command": "stray"}})),
    );
    laptop.write(".config/zed/settings.json", "{}");
    let own = r#"{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "mine"}]}]}}"#;
    let settings = laptop.write(".claude/settings.json", own);
    let entries = found(&laptop, "entries");
    assert_contains!(entries, "`mine` in");
    assert_contains!(entries, "`stray` in");
    assert_contains!(found(&laptop, "hooks"), "Claude Code lacks");

    assert_contains!(
        laptop.roster(&["adopt", "--yes"]).exits(0).stderr,
        "Zed has no hooks"
    );
    assert_contains!(
        laptop.roster(&["adopt", "--yes"]).exits(0).stdout,
        "Nothing to change"
    );
    let told = laptop.roster(&["doctor"]).exits(0).stdout;
    assert_contains!(told, "note (limits): Zed has no hooks");
    laptop.roster(&["adopt", "--undo", "--yes"]).exits(0);
    assert_eq!(text(&settings), own);
}

#[test]
fn a_shim_that_starts_nothing_and_a_broken_file_are_found() {
    let (_org, laptop) = granted(json!({"other": docs(json!({}))}));
    laptop.write(
        ".cursor/mcp.json",
        servers(json!({"d": {"command": "roster", "args": ["run", "docs"]}})),
    );
    laptop.write(".gemini/settings.json", "{");
    let laptop = laptop.with_only_programs(&[]);
    let entries = found(&laptop, "entries");
    assert_contains!(entries, "the shim refuses `docs`");
    assert_contains!(entries, "`roster` is not on your PATH");
    assert_contains!(found(&laptop, "files"), "settings.json");
}

#[test]
fn a_missing_runtime_is_named_with_where_it_was_looked_for() {
    let (_org, laptop) = granted(
        json!({"docs": docs(json!({})), "ex": {"pypi": "example-mcp", "version": "1.2.0"}}),
    );
    assert_eq!(found(&laptop, "runtimes"), "");
    let runtimes = found(&laptop.with_only_programs(&["uv"]), "runtimes");
    assert_contains!(
        runtimes,
        "`docs` cannot run: Node.js with npm is not on your PATH"
    );
    assert_contains!(runtimes, "only-uv");
    assert!(!runtimes.contains("`ex`"), "{runtimes}");
}

#[test]
fn a_variable_that_is_unset_or_not_passed_on_is_named() {
    let (_org, laptop) = granted(
        json!({"docs": docs(json!({"args": ["${DEPTH:-3}"], "env": {"T": "${DOCS_TOKEN}"}}))}),
    );
    let with_token = laptop.with_variable("DOCS_TOKEN", "x");
    assert_contains!(
        found(&laptop, "variables"),
        "`docs` cannot run: the variable DOCS_TOKEN is not set"
    );
    laptop.write(".gemini/settings.json", servers(json!({"d": shim()})));
    assert_contains!(
        found(&with_token, "variables"),
        "Gemini CLI does not pass DOCS_TOKEN on"
    );
    laptop.roster(&["adopt", "--yes"]).exits(0);
    assert_contains!(found(&laptop, "variables"), "DOCS_TOKEN is not set");
    assert_eq!(found(&with_token, "variables"), "");
}

#[test]
fn an_altered_install_is_found_and_its_fix_works() {
    let mirror = NpmMirror::with_versions(&["1.0.0"]);
    let org = Org::builder()
        .settings(mirror.settings())
        .allowing("files", NpmMirror::entry("1.0.0"));
    let laptop = org.laptop();
    laptop.roster(&["sync", "--install"]).exits(0);
    stub::assert_serves(&laptop.connect("files"));
    assert_eq!(found(&laptop, "installs"), "");

    let folder_in = |folder: PathBuf| {
        fs::read_dir(folder)
            .unwrap()
            .map(|it| it.unwrap().path())
            .find(|it| it.is_dir())
            .unwrap()
    };
    let slot = folder_in(laptop.state("store"));
    let manifest = folder_in(slot.clone()).join("node_modules/roster-test-stub/package.json");
    fs::write(&manifest, text(&manifest) + " ").unwrap();
    let installs = found(&laptop, "installs");
    assert_contains!(installs, "roster-test-stub/package.json");
    assert_contains!(installs, format!("delete {}", slot.display()));
    fs::remove_dir_all(slot).unwrap();
    laptop.roster(&["sync", "--install"]).exits(0);
    assert_eq!(found(&laptop, "installs"), "");
}

#[test]
fn granted_tools_that_a_hosts_own_list_shuts_out_are_named() {
    let tools = json!({"search": "read", "fetch": "read", "erase": "deny"});
    let (_org, laptop) = granted(json!({"docs": docs(json!({"tools": tools}))}));
    let mut listing = shim();
    listing["includeTools"] = json!(["search"]);
    let entries = json!({"my.docs": shim()});
    let cases = [
        (
            ".mcp.json",
            json!({"mcpServers": entries, "allowedTools": ["mcp__my_docs__search"]}),
            "`mcp__my_docs__fetch`;",
        ),
        (
            ".mcp.json",
            json!({"mcpServers": entries, "allowedTools": ["mcp__my_docs__*"]}),
            "",
        ),
        (
            ".mcp.json",
            json!({"mcpServers": entries, "allowedTools": ["mcp__my_docs"]}),
            "",
        ),
        (
            ".gemini/settings.json",
            json!({"mcpServers": {"d": listing}}),
            "`fetch`;",
        ),
        (
            ".kiro/agents/a.json",
            json!({"mcpServers": entries, "tools": ["@my.docs/s*"]}),
            "`@my.docs/fetch`;",
        ),
        (
            "opencode.json",
            json!({"mcp": {"d": {"type": "local", "command": [roster(), "run", "docs"]}}, "tools": {"d_*": false, "d_search": true}}),
            "`d_fetch`;",
        ),
    ];
    for (name, content, expected) in cases {
        let file = laptop.write(name, content.to_string());
        let lists = found(&laptop, "allow-lists");
        assert_eq!(lists.is_empty(), expected.is_empty(), "{name}: {lists}");
        assert!(
            expected.is_empty() || lists.contains(&format!("unusable: {expected}")),
            "{lists}"
        );
        fs::remove_file(file).unwrap();
    }
    laptop.write(".mcp.json", servers(entries));
    laptop.write(
        ".claude/settings.json",
        r#"{"permissions": {"deny": ["mcp__*__search"], "allow": ["mcp__my_docs__search"]}}"#,
    );
    let lists = found(&laptop, "allow-lists");
    assert_contains!(lists, "problem: `permissions.deny`");
    assert_contains!(
        lists,
        "where nobody answers a prompt: `mcp__my_docs__fetch`;"
    );
}
