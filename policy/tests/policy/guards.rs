use mcp_roster_policy::{GuardAction, GuardDecision, LockFile, Policy, Source, Syntax};

use crate::{FILES, lease::verified, refusals::assert_refused, yaml};

const GUARDS: &str = r#"guards:
  - { name: no-secrets, actions: [read, write], paths: ["**/.env"], decision: deny, message: Use the vault. }
  - { name: no-force-push, actions: [shell], matches: 'git\s+push\s.*--force', decision: ask }
  - { name: lint, actions: [write], when_exists: package.json, after: [npm, run, lint] }
  - { name: style, tools: ["tracker/*"], hosts: [Codex], decision: context, message: Be brief. }
"#;
const MAIL: &str = "  mail: {connector: claude.ai Gmail, tools: {search: read}}\n";

#[test]
fn guards_keep_their_order_in_every_form() {
    let policy = yaml(&format!("{FILES}{GUARDS}"));
    let names: Vec<&str> = policy.guards.iter().map(|guard| &*guard.name).collect();
    assert_eq!(names, ["no-secrets", "no-force-push", "lint", "style"]);
    assert!(policy.guards[1].actions.contains(&GuardAction::Shell));
    assert_eq!(policy.guards[1].decision, Some(GuardDecision::Ask));
    assert!(policy.guards[3].hosts.contains("codex"));

    let json = serde_json::to_vec(&policy).unwrap();
    assert_eq!(Policy::read(&json, Syntax::Json).unwrap(), policy);
    let blob = String::from_utf8(policy.effective()).unwrap();
    assert_eq!(verified(&blob).unwrap().guards().unwrap(), policy.guards);
}

#[test]
fn a_guard_that_would_not_do_what_it_says_is_refused() {
    for (keys, expected) in [
        ("decision: deny", "`actions` is missing"),
        ("actions: [shell]", "`decision` is missing"),
        ("actions: [exec], decision: deny", "write one of `read`"),
        ("actions: [], decision: deny", "the list is empty"),
        ("actions: [read], decision: allow", "write one of `deny`"),
        ("actions: [read], decision: context", "`message` is missing"),
        ("actions: [read], decison: deny", "did you mean `decision`"),
        ("tools: [a], decision: deny, paths: [.env]", "never match"),
        ("tools: [a], decision: deny, paths: ", "the list is empty"),
        ("tools: [a], decision: deny, matches: '('", "not a valid"),
        ("tools: [a], decision: deny, hosts: [zed]", "`claude-code`"),
        ("tools: [a], decision: ask, when_exists: /a", "within the"),
        ("actions: [fetch], decision: ask, paths: [/a]", "no path"),
        ("tools: [a], decision: deny, after: [make]", "two guards"),
        ("tools: [a], after: [npm run lint]", "each argument apart"),
        ("tools: [a], after: npm run lint", "expected a list"),
        ("tools: [a], after: [a, '${B}']", "not expanded"),
    ] {
        assert_refused(&format!("{FILES}guards: [{{name: a, {keys}}}]"), expected);
    }
    let twice = GUARDS.replace("name: lint", "name: style");
    assert_refused(&format!("{FILES}{twice}"), "duplicate name `style`");
}

#[test]
fn changes_to_guards_are_told_by_name() {
    let old = yaml(&format!("{FILES}{GUARDS}"));
    let told = |new: &Policy| Vec::from_iter(old.changes_to(new).iter().map(ToString::to_string));
    let edited = GUARDS.replace("ask", "deny").replace("e: lint", "e: tidy");
    let lint = r#"actions ["write"]; after ["npm","run","lint"]; when_exists package.json"#;
    assert_eq!(
        told(&yaml(&format!("{FILES}{edited}"))),
        [
            format!("remove guard lint: {lint}"),
            "change guard no-force-push: decision ask -> deny".to_owned(),
            format!("add guard tidy: {lint}"),
        ]
    );
    let mut swapped = old.clone();
    swapped.guards.swap(0, 1);
    assert_eq!(
        told(&swapped)[0],
        "change guard no-force-push: place 2 -> 1"
    );
}

#[test]
fn an_agent_that_lacks_guards_or_connectors_denies() {
    let blob = String::from_utf8(yaml(&format!("{FILES}{MAIL}{GUARDS}")).effective()).unwrap();
    let grants = |feature: &str, name: &str| {
        let blob = blob.replace(&format!("[\"{feature}\""), "[\"newer\"");
        let policy = verified(&blob).unwrap();
        policy.server_at(&name.parse().unwrap(), 0).is_ok()
    };
    assert!(!grants("guards", "files"));
    assert!(!grants("connector", "mail") && grants("connector", "files"));
    let newer = verified(&blob.replace("when_exists", "unless")).unwrap();
    assert!(newer.guards().is_err());
}

#[test]
fn a_connector_has_no_pin_and_needs_no_lock() {
    let policy = yaml(&format!(
        "settings: {{require_locks: true}}\nservers:\n{MAIL}"
    ));
    assert_eq!(policy.check_required_locks(), Ok(()));
    assert_eq!(LockFile::default().staleness(&policy), []);
    let verified = verified(str::from_utf8(&policy.effective()).unwrap()).unwrap();
    let connectors: Vec<_> = verified.connectors(0).collect();
    assert!(matches!(
        &connectors[..],
        [(_, server)] if matches!(&server.launch.source, Source::Connector(it) if it.name == "claude.ai Gmail")
    ));
    for key in ["version: 1", "args: [a]", "capabilities: [prompts]"] {
        assert_refused(
            &format!("{FILES}  b: {{connector: b, {key}, tools: {{t: read}}}}"),
            "does not apply to a `connector`",
        );
    }
}
