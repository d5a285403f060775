//! `roster policy export`.

use mcp_roster_e2e::{Laptop, Org, assert_contains};
use serde_json::json;

#[test]
fn a_file_and_the_registry_export_the_same_with_advice_on_stderr_and_no_variable_expanded() {
    let policy = json!({"servers": {"files": {
        "npm": "files", "version": "1.0.0", "extra_args": true,
        "env": {"TOKEN": "${FILES_TOKEN}"}, "tools": {"read": "read"},
    }}});
    let org = Org::start();
    org.admin.publish(policy.clone());
    let desk = org.admin_desk().with_variable("FILES_TOKEN", "hunter2");
    let offline = Laptop::unenrolled().with_variable("FILES_TOKEN", "hunter2");
    offline.write("roster.json", policy.to_string());

    for format in ["claude-code", "copilot", "codex", "gemini"] {
        let command = ["policy", "export", format, "--system", "windows"];
        let served = desk.roster(&command).exits(0);
        let local = offline
            .roster(&[&command[..], &["roster.json"]].concat())
            .exits(0);
        assert_eq!(
            (&served.stdout, &served.stderr),
            (&local.stdout, &local.stderr)
        );
        assert_contains!(served.stderr, r"Install it as C:\");
        assert_contains!(served.stderr, "`extra_args` cannot be admitted");
        assert!(!format!("{served:?}").contains("hunter2"));
        if format != "codex" {
            assert!(served.json().is_object());
        }
    }
    let tools = desk.roster(&["policy", "export", "allowed-tools"]).exits(0);
    assert_eq!(tools.stdout, "mcp__files__read\n");
    let unknown = desk.roster(&["policy", "export", "codex", "--system", "bsd"]);
    assert_contains!(unknown.exits(2).stderr, "there is no system `bsd`");
}
