//! `roster tools`.

use mcp_roster_e2e::{Laptop, Org, assert_contains, stub};
use serde_json::json;

use super::{locked, pair};

#[test]
fn a_ci_job_with_only_an_invite_and_the_servers_variables_calls_a_tool_with_one_command() {
    let mut entry = stub::entry(&[]);
    entry["env"] = json!({"TOKEN": "${TOKEN}"});
    let org = Org::allowing("files", entry);
    let bare = Laptop::unenrolled();
    let call = ["tools", "call", "files/describe"];
    assert_contains!(bare.roster(&call).exits(1).stderr, "enrol");

    let job = bare.with_variable("ROSTER_INVITE", org.admin.invite());
    let called = job.with_variable("TOKEN", "its-own").roster(&call).exits(0);
    assert_eq!(called.stderr, "");
    let seen = called.json();
    assert_eq!(seen["env"]["TOKEN"], "its-own");
    assert!(seen["env"]["ROSTER_INVITE"].is_null());
    // The invite was for one use, and the job's next command has no need of it.
    assert_contains!(job.roster(&call).exits(1).stderr, "TOKEN");
}

#[test]
fn tools_are_found_and_shown_from_the_lock_and_called_with_json_as_people_write_it() {
    let (_org, laptop) = locked(pair(), &[]);
    let found = laptop
        .roster(&["tools", "grep", "Echoing", "old", "--json"])
        .exits(0);
    assert_eq!(found.json()["tools"][0]["tool"], "old/echo");
    let shown = laptop.roster(&["tools", "show", "old/echo"]).exits(0);
    assert_contains!(shown.stdout, "old/echo (read)");
    assert!(stub::starts(&laptop).is_empty());

    let saved = "\u{feff}{\r\n  \"text\": \"a\\tb\"\r\n}\r\n";
    let called = laptop.roster_with_input(&["tools", "call", "new/echo", "-"], saved);
    assert_eq!(called.exits(0).stdout, "a\tb\n");
    let latin = laptop.roster_with_input(
        &["tools", "call", "new/echo", "-"],
        b"{\"text\": \"caf\xe9\"}",
    );
    assert_contains!(latin.exits(2).stderr, "not UTF-8");
    let whole = laptop
        .roster(&["tools", "call", "old/echo", "--json"])
        .exits(0);
    assert_eq!(whole.json()["content"][0]["text"], "echo");
    for (tool, arguments, status, cause) in [
        ("echo", "{}", 2, "name a server"),
        ("old/echo", "text=hi", 2, "not a JSON object"),
        ("old/echo", "[]", 2, "not a JSON object"),
        ("odl/echo", "{}", 3, "did you mean `old`?"),
        ("old/ehco", "{}", 3, "did you mean `echo`?"),
        ("none/echo", "{}", 3, "not in your organisation's policy"),
        (
            "old/misbehave",
            r#"{"how": "crash"}"#,
            1,
            "ended unexpectedly",
        ),
    ] {
        let failed = laptop
            .roster(&["tools", "call", tool, arguments])
            .exits(status);
        assert_contains!(failed.stderr, cause);
    }
}
