//! Argument rules and audit mode.

use mcp_roster_policy::Mode;
use serde_json::{Value, json};

use crate::{
    mcp::{Revision, code},
    shim::{
        event::Event,
        gate::PathRule,
        simulation::rig::{Laptop, Rig},
    },
};

fn ruled(rules: &str) -> Rig {
    Rig::serving(
        Revision::HANDSHAKE,
        Revision::HANDSHAKE,
        &format!("tools: {{save: {{access: write, arguments: {{{rules}}}}}}}"),
    )
}

/// The refusal of a call with `arguments`, or none if it reached the server.
fn refusal(rig: &mut Rig, arguments: &impl ToString) -> Option<String> {
    rig.host_sends(&format!(
        r#"{{"id":1,"method":"tools/call","params":{{"name":"save","arguments":{}}}}}"#,
        arguments.to_string()
    ));
    let forwarded = !rig.to_server.is_empty();
    rig.run();
    let result = rig.answer(1)["result"].clone();
    assert_eq!(result["isError"] == true, !forwarded);
    (!forwarded).then(|| result["content"][0]["text"].as_str().unwrap().to_owned())
}

#[track_caller]
fn assert_verdicts(rules: &str, cases: &[(Value, Option<&str>)]) {
    let mut rig = ruled(rules);
    for (arguments, expected) in cases {
        match (refusal(&mut rig, arguments), expected) {
            (None, None) => {}
            (Some(refusal), Some(words)) if refusal.contains(words) => {}
            (found, _) => panic!("{arguments}: expected {expected:?}, found {found:?}"),
        }
    }
}

#[track_caller]
fn assert_paths(rule: &str, passing: &[&str], words: &str, failing: &[&str]) {
    let passing = passing.iter().map(|path| (json!({"path": path}), None));
    let failing = failing
        .iter()
        .map(|path| (json!({"path": path}), Some(words)));
    assert_verdicts(
        &format!("path: {{{rule}}}"),
        &passing.chain(failing).collect::<Vec<_>>(),
    );
}

#[test]
fn a_missing_or_mistyped_argument_fails_its_rule() {
    assert_verdicts(
        r"branch: {matches: '^feature/', not_matches: '\.\.'}, depth: {one_of: [1, true, '2']}",
        &[
            (
                json!({"branch": "feature/a", "depth": 1, "other": null}),
                None,
            ),
            (json!({"branch": "feature/a", "depth": "2"}), None),
            (
                json!({"branch": "main", "depth": 1}),
                Some("`branch` must match `^feature/`"),
            ),
            (
                json!({"branch": "feature/../main", "depth": 1}),
                Some("must not match"),
            ),
            (
                json!({"branch": "feature/a", "depth": "1"}),
                Some("`depth` must be one of [1,true,\"2\"]"),
            ),
            (json!({"branch": 7, "depth": 1}), Some("must be a string")),
            (
                json!({"branch": null, "depth": 1}),
                Some("`branch` is missing"),
            ),
            (json!({"branch": "feature/a"}), Some("`depth` is missing")),
            (json!("{}"), Some("is missing")),
            (Value::Null, Some("is missing")),
        ],
    );
}

#[test]
fn a_rule_reaches_nested_fields_and_every_item_of_a_list() {
    assert_verdicts(
        "'edits[].target.kind': {one_of: [a, b]}",
        &[
            (
                json!({"edits": [{"target": {"kind": "a"}}, {"target": {"kind": ["a", "b"]}}]}),
                None,
            ),
            (
                json!({"edits": [{"target": {"kind": "a"}}, {"target": {"kind": ["a", "c"]}}]}),
                Some("must be one of"),
            ),
            (
                json!({"edits": [{"target": {"kind": "a"}}, {"target": {}}]}),
                Some("is missing"),
            ),
            (
                json!({"edits": {"target": {"kind": "a"}}, "edits.target.kind": "c"}),
                Some("must be one of"),
            ),
            (
                json!({"edits": "[{\"target\": {\"kind\": \"c\"}}]"}),
                Some("is missing"),
            ),
            (json!({"edits": []}), Some("is an empty list")),
        ],
    );
}

#[test]
fn a_constrained_argument_has_one_reading_and_its_value_is_never_logged() {
    let mut rig = ruled("options.mode: {one_of: [safe]}");
    for arguments in [
        r#"{"options":{"mode":"safe","mode":"s3cret"}}"#,
        r#"{"options":{"mode":"safe","Mode":"s3cret"}}"#,
        r#"{"options":{"mode":"safe"},"optionſ":{"mode":"s3cret"}}"#,
        r#"{"options":{"mode":"s3cret"}}"#,
    ] {
        assert!(!refusal(&mut rig, &arguments).unwrap().contains("s3cret"));
    }
    assert!(
        rig.logs.iter().any(|line| line.contains("`options.mode`"))
            && !rig.logs.concat().contains("s3cret")
    );
}

#[test]
fn a_denied_path_is_denied_however_it_is_reached() {
    let rule = "deny_paths: ['**/.env', '**/secrets/**', '~/.ssh', /tmp/keys/*.pem, '**/café']";
    let denied = [
        "/src/app/.env",
        "/src/app/docs/../.env",
        "/src/app//./.ENV",
        "/src/app/.env/",
        "/src/app/.env.",
        "/src/app/.env::$DATA",
        "/src/app/to-env",
        "/src/app/to-vault/key",
        "/src/app/deep/../key",
        "/src/app/secrets",
        "/src/SECRETS/a/b",
        "/home/dev/.ssh/id",
        "/private/tmp/keys/a.pem",
        "/home/dev/.roster/device.json",
        "/src/app/cafe\u{301}",
        "/src/app/r\u{e9}sum\u{e9}",
    ];
    assert_paths(
        rule,
        &[
            "/src/app/main.rs",
            "/src/app/.env.example",
            "/src/secrets.txt",
            "/home/dev/.rosterfile",
        ],
        "denied",
        &denied,
    );
    assert_paths(
        rule,
        &[],
        "absolute path",
        &[".env", "~/.env", "file:///src/app/.env", ""],
    );
    assert_paths(
        rule,
        &[],
        "plain path",
        &[
            "/src/app/.env ",
            "/src/app/.env\"",
            "/src/app/.env\0x",
            "/src/app\\.env",
            "/src/secrets/x\\..\\..\\y/../key",
        ],
    );
    assert_paths(rule, &[], "loop of symlinks", &["/src/app/loop"]);
}

#[test]
fn an_allowed_path_must_really_lie_where_the_rule_says() {
    let rule = "allow_paths: ['${PROJECT}/**', /tmp/*.log, /src/app/to-vault/**]";
    let outside = [
        "/src/app2/a",
        "/src/app/../other/a",
        "/src/app/to-vault/key",
        "/src/App/a",
        "/tmp/a/b.log",
    ];
    assert_paths(
        rule,
        &[
            "/src/app",
            "/src/app/a/../b",
            "/tmp/a.log",
            "/private/tmp/a.log",
        ],
        "outside",
        &outside,
    );
    assert_paths(
        "allow_paths: ['/**']",
        &["/etc/hosts"],
        "denied",
        &["/home/dev/.roster"],
    );
    assert_paths(
        "allow_paths: ['${GLOB}/**']",
        &["/*/a"],
        "outside",
        &["/etc/a"],
    );
    assert_paths(
        "allow_paths: ['${EMPTY}/**']",
        &[],
        "the variable EMPTY is not set",
        &["/etc/a"],
    );
}

#[test]
fn a_remote_servers_paths_are_judged_as_text_and_a_rule_that_needs_this_machine_refuses() {
    let verdict = |pattern: &str, path: &str| {
        let rule = PathRule::new(
            &[],
            &[pattern.to_owned().try_into().unwrap()],
            false,
            &Laptop,
        )?;
        rule.check(path, &Laptop).map_err(String::from)
    };
    assert_eq!(verdict("**/.env", "/src/app/to-env"), Ok(()));
    assert!(
        verdict("**/secrets/**", r"C:\data\x\..\Secrets\key")
            .unwrap_err()
            .contains("denied")
    );
    assert!(
        verdict("${UNSET:-.}/secrets/**", "/a")
            .unwrap_err()
            .contains("does not lead to an absolute path")
    );
}

#[test]
fn audit_mode_reports_what_it_would_refuse_and_still_obeys_a_removal() {
    let keys = "tools: {look: {access: read, decision: ask}, save: {access: write, arguments: {mode: {one_of: [safe]}}}}";
    let mut rig = Rig::serving(Revision::HANDSHAKE, Revision::HANDSHAKE, keys);
    let mut grant = rig.grant(1, keys);
    grant.settings.mode = Mode::Audit;
    rig.handle(Event::Policy(Ok(grant)));
    assert!(rig.was_told("notifications/tools/list_changed"));
    assert_eq!(rig.tools(), ["look", "save", "wipe"]);
    for (tool, reported) in [
        ("look", "consent"),
        ("save", "`mode` is missing"),
        ("wipe", "is not granted"),
    ] {
        rig.call(tool, tool);
        rig.sent("tools/call");
        let line = rig.logs.pop().unwrap();
        assert!(
            line.starts_with("audit mode let this through") && line.contains(reported),
            "{line}"
        );
    }
    rig.request(1, "prompts/get", json!({"name": "greet"}));
    rig.assert_error(1, code::INVALID_PARAMS, "is not granted");
    rig.remove();
    assert!(rig.is_stopped());
}
