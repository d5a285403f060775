//! Which servers are locked when, and how the lock file reaches the registry.

use mcp_roster_e2e::{Org, assert_contains};
use serde_json::json;

use super::{Desk, keys, searching, tool};

#[test]
fn check_fails_on_a_stale_lock_and_starts_nothing() {
    let desk = Desk::new();
    let mut entry = desk.serving("a", searching());
    desk.write(json!({"a": entry}));
    assert_contains!(desk.lock(&["--check"]).exits(3).stderr, "`a` has no lock");
    assert!(!desk.0.home().join("a.starts").exists());
    desk.lock(&[]).exits(0);
    let (starts, locked) = (desk.starts("a"), desk.read("roster.lock"));
    desk.lock(&["--check"]).exits(0);

    entry["version"] = json!("2");
    let moved = desk
        .write(json!({"a": entry}))
        .lock(&["--check", "--json"])
        .exits(3);
    assert_eq!(
        moved.json()["stale"],
        json!([{"reason": "moved", "server": "a"}])
    );
    let unused = desk.write(json!({})).lock(&["--check"]).exits(3);
    assert_contains!(unused.stderr, "no longer uses");
    assert_eq!(
        (desk.starts("a"), desk.read("roster.lock")),
        (starts, locked)
    );
}

#[test]
fn locking_again_leaves_unchanged_pins_alone_unless_one_is_named() {
    let desk = Desk::new();
    let (a, b) = (
        desk.serving("a", searching()),
        desk.serving("b", searching()),
    );
    desk.write(json!({"a": a, "b": b})).lock(&[]).exits(0);
    let locked = desk.read("roster.lock");
    for name in ["a", "b"] {
        desk.serving(name, json!({"tools": [tool("more", "", true)]}));
    }
    assert_contains!(desk.lock(&[]).exits(0).stdout, "Nothing changed");
    assert_eq!(desk.read("roster.lock"), locked);

    desk.lock(&["--only", "b"]).exits(0);
    assert_eq!(keys(&desk.locked("a")["tools"]), ["search"]);
    assert_eq!(keys(&desk.locked("b")["tools"]), ["more"]);
    desk.lock(&["--only", "c"]).exits(2);
    desk.write(json!({"b": b})).lock(&[]).exits(0);
    assert_eq!(keys(&desk.json("roster.lock")["servers"]), ["b"]);
}

#[test]
fn one_failure_keeps_the_other_results_and_says_what_the_server_said() {
    let desk = Desk::new();
    let twins = json!({"tools": [tool("search", "One", true), tool("search", "Two", true)]});
    desk.write(json!({
        "crashing": desk.serving("crashing", json!({"crash": "no module named mcp"})),
        "endless": desk.serving("endless", json!({"tools": [], "endless": true})),
        "fine": desk.serving("fine", searching()),
        "twins": desk.serving("twins", twins),
    }));
    let said = desk.lock(&[]).exits(1).stderr;
    for cause in [
        "no module named mcp",
        "never ends",
        "two different tools",
        "3 servers",
    ] {
        assert_contains!(said, cause);
    }
    assert_eq!(keys(&desk.json("roster.lock")["servers"]), ["fine"]);
}

#[test]
fn fill_lists_tools_and_later_adds_only_those_that_are_new() {
    let desk = Desk::new();
    let mut tools = vec![
        tool("search", "", true),
        tool("peek", "", true),
        json!({"name": "silent"}),
    ];
    let mut entry = desk.serving("a", json!({"tools": tools}));
    entry["tools"] = json!({});
    assert_contains!(
        desk.write(json!({"a": entry})).lock(&[]).exits(2).stderr,
        "--fill"
    );
    desk.lock(&["--fill"]).exits(0);
    let listed = || desk.json("roster.json")["servers"]["a"]["tools"].take();
    assert_eq!(
        listed(),
        json!({"peek": "read", "search": "read", "silent": "deny"})
    );

    tools.push(tool("erase", "", false));
    let mut entry = desk.serving("a", json!({"tools": tools}));
    entry["version"] = json!("2");
    desk.write(json!({"a": entry})).lock(&["--fill"]).exits(0);
    assert_eq!(listed(), json!({"erase": "deny", "search": "read"}));
}

#[test]
fn apply_sends_the_lock_and_does_not_drop_one_unasked() {
    let (desk, org) = (Desk::new(), Org::start());
    let mut entry = desk.serving("a", searching());
    desk.write(json!({"a": entry})).lock(&[]).exits(0);
    desk.apply(&org, &[]).exits(0);
    assert_eq!(
        org.admin.get("/v1/policy")["locks"],
        desk.json("roster.lock")
    );

    entry["version"] = json!("2");
    desk.write(json!({"a": entry}));
    let check = || desk.0.roster(&["policy", "check", "roster.json"]);
    assert_contains!(check().exits(0).stderr, "roster.lock is stale");
    assert_contains!(desk.apply(&org, &[]).exits(2).stderr, "without a lock");
    desk.apply(&org, &["--yes"]).exits(0);
    desk.edit("roster.json", |policy| {
        policy["settings"] = json!({"require_locks": true})
    });
    assert_contains!(check().exits(3).stderr, "require_locks");
}
