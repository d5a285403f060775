//! Locks of published servers.

use mcp_roster_e2e::{assert_contains, real};
use serde_json::json;

use super::{Desk, keys};

#[test]
fn old_filesystem_server_has_its_schemas_from_a_dated_lock() {
    let desk = Desk::new();
    let mut entry = real::filesystem("2025.7.1");
    entry["tools"] = json!({"write_file": "write"});
    desk.write(json!({"files": entry}))
        .lock(&["--before", "2025-07-03"])
        .exits(0);
    let org = desk.publish();
    let laptop = org.laptop();
    let host = laptop.connect("files");
    assert_eq!(host.tools(), ["write_file"]);
    // With today's dependencies, the schema is empty.
    let listed = host.request("tools/list", json!({})).unwrap();
    assert_eq!(
        listed["tools"][0]["inputSchema"]["required"],
        json!(["path", "content"])
    );
    let path = laptop.home().join("note");
    host.call("write_file", json!({"path": path, "content": "hi"}))
        .unwrap();
    assert!(path.exists());
}

#[test]
fn old_git_server_works_from_a_dated_lock_that_serves_every_system() {
    let desk = Desk::new();
    let entry =
        json!({"pypi": "mcp-server-git", "version": "2025.9.25", "tools": {"git_status": "read"}});
    desk.write(json!({"git": entry}))
        .lock(&["--before", "2025-09-27"])
        .exits(0);
    let tree = desk.locked("git")["tree"]["pypi"].take();
    assert_contains!(tree["packages"].to_string(), "sys_platform == 'win32'");
    assert_eq!(
        [&tree["python_from"], &tree["python_below"]],
        ["3.10", "3.14"]
    );
    let org = desk.publish();
    let laptop = org.laptop();
    let mut init = laptop.command("git");
    assert!(
        init.args(["init", "--quiet", "project"])
            .status()
            .unwrap()
            .success()
    );
    let arguments = json!({"repo_path": laptop.home().join("project")});
    assert_contains!(
        laptop.connect("git").call("git_status", arguments).unwrap(),
        "No commits yet"
    );
}

#[test]
fn upgrade_of_the_filesystem_server_reports_two_write_tools() {
    let desk = Desk::new();
    desk.write(json!({"files": real::filesystem("2026.8.31")}))
        .review(&[]);
    let review = desk
        .write(json!({"files": real::filesystem("2.3.0")}))
        .review(&[]);
    assert_eq!(
        keys(&review["new_write_tools"]),
        ["append_file", "copy_file"]
    );
}

#[test]
fn upgrade_of_playwright_reports_one_description() {
    let desk = Desk::new();
    let at = |version| json!({"browser": {"npm": "@playwright/mcp", "version": version, "tools": {"browser_close": "write"}}});
    desk.write(at("0.0.85")).review(&[]);
    let review = desk.write(at("0.0.86")).review(&[]);
    let changed = review["changed_descriptions"].as_array().unwrap().iter();
    assert_eq!(
        changed.map(|one| &one["tool"]).collect::<Vec<_>>(),
        ["browser_close"]
    );
    assert_eq!(review["changed_fields"], json!([]));
}

#[test]
fn time_server_works_in_tokyo_with_the_suggested_varies() {
    let desk = Desk(Desk::new().0.with_variable("TZ", "America/Lima"));
    let mut entry = real::time("2026.10.19");
    entry["tools"]["convert_time"] = json!("read");
    let varies =
        desk.write(json!({"time": entry})).review(&[])["varies"]["get_current_time"].take();
    assert_eq!(
        varies,
        json!(["/inputSchema/properties/timezone/description"])
    );
    assert_contains!(desk.read("roster.lock"), "Use 'UTC' as local");

    entry["tools"]["get_current_time"] = json!({"access": "read", "varies": varies});
    let org = desk.write(json!({"time": entry})).publish();
    let host = org
        .laptop()
        .with_variable("TZ", "Asia/Tokyo")
        .connect("time");
    // The other tool was given no `varies`.
    assert_eq!(host.tools(), ["get_current_time"]);
    assert_contains!(
        host.call("get_current_time", json!({"timezone": "Asia/Tokyo"}))
            .unwrap(),
        "+09:00"
    );
}
