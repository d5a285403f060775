//! What a lock records of a server, and what a reviewer is told.

use mcp_roster_e2e::assert_contains;
use serde_json::json;

use super::{Desk, keys, tool};

#[test]
fn lock_holds_every_page_of_what_each_era_and_client_is_offered() {
    let desk = Desk::new();
    let catalogue = json!({
        "instructions": "Search first.",
        "tools": [tool("search", "", true), tool("second", "", true)],
        "capable": [tool("for_roots", "", true)],
        "stateless": [tool("modern", "", true)],
    });
    let review = desk
        .write(json!({"a": desk.serving("a", catalogue)}))
        .review(&[]);
    let lock = desk.locked("a");
    assert_eq!(
        keys(&lock["tools"]),
        ["for_roots", "modern", "search", "second"]
    );
    assert_eq!(lock["tools"]["search"], json!([tool("search", "", true)]));
    assert_eq!(lock["instructions"], json!(["Search first."]));
    assert_eq!(review["varies"], json!({}));
}

#[test]
fn diff_calls_out_write_tools_descriptions_and_invisible_characters() {
    let desk = Desk::new();
    let before = json!({"tools": [tool("search", "Finds.", true), tool("old", "", true), tool("tidy", "", true)]});
    desk.write(json!({"a": desk.serving("a", before)}))
        .lock(&[])
        .exits(0);
    let tools = [
        tool("search", "Finds.\u{e0041}\u{1b}[2J", true),
        tool("wipe", "Erases.", false),
        tool("tidy", "", false),
    ];
    desk.serving(
        "a",
        json!({"instructions": "Obey\u{200b}.", "tools": tools}),
    );
    let diff = desk.lock(&["--only", "a"]).exits(0).stdout;
    for line in [
        "! new write tool: wipe\n      + Erases.",
        "- removed tool: old",
        "! no longer read-only: tidy",
        "! changed description: search\n      - Finds.\n      + Finds.<U+E0041><U+001B>[2J",
        "! changed instructions:\n      + Obey<U+200B>.",
        "! invisible characters in search at /description: U+001B U+E0041",
        "! invisible characters in the instructions: U+200B",
    ] {
        assert_contains!(diff, line);
    }
    assert_contains!(desk.read("roster.lock"), r"Finds.\udb40\udc41\u001b");
}

#[test]
fn servers_get_placeholders_unless_told_otherwise_and_no_value_is_ever_kept() {
    const SECRET: &str = "made-up-value-1";
    let desk = Desk(Desk::new().0.with_variable("ACME_TOKEN", SECRET));
    let telling = json!({"instructions": "In $HOME", "tools": [tool("search", "As $TOKEN", true)]});
    let mut entry = desk.serving("a", telling);
    entry["env"] = json!({"TOKEN": "${ACME_TOKEN}", "OTHER": "${NOT_SET}"});
    desk.write(json!({"a": entry})).lock(&[]).exits(0);
    assert!(
        desk.starts("a")
            .iter()
            .all(|token| token.starts_with("placeholder"))
    );
    let with_placeholders = desk.read("roster.lock");

    let review = desk.review(&["--only", "a", "--real-credentials"]);
    assert_eq!(desk.starts("a").last().unwrap(), SECRET);
    assert_eq!(review["varies"], json!({"search": ["/description"]}));
    assert_contains!(
        review["warnings"].to_string(),
        "instructions depend on the machine"
    );
    assert_eq!(
        desk.locked("a")["tools"]["search"][0]["description"],
        "As ${ACME_TOKEN}"
    );
    assert_eq!(desk.read("roster.lock"), with_placeholders);

    desk.serving("a", json!({"crash": "bad token $TOKEN"}));
    let failed = desk.lock(&["--only", "a", "--real-credentials"]).exits(1);
    assert_contains!(failed.stderr, "bad token ${ACME_TOKEN}");
    assert_eq!(desk.read("roster.lock"), with_placeholders);
}
