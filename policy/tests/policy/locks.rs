use mcp_roster_policy::{
    Denial, Digest, Lease, Policy, Position, SigningKey, Syntax, Trust, VerifiedPolicy,
};

use crate::{FILES, yaml};

const LOCKS: &str = r#"locks:
  format: 1
  servers:
    files:
      - pin: {npm: "@modelcontextprotocol/server-filesystem", version: 2026.8.31}
        tree:
          npm:
            "@modelcontextprotocol/server-filesystem":
              version: 2026.8.31
              integrity: sha512-AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA==
        tools: {read_text_file: [{name: read_text_file}]}
"#;

#[test]
fn a_document_without_locks_does_not_remove_them() {
    let mut current = yaml(&format!("{FILES}{LOCKS}"));
    current.name_locks(&Policy::default());
    let changes = |text: &str| {
        let mut next = yaml(text);
        next.name_locks(&current);
        Vec::from_iter(current.changes_to(&next).iter().map(ToString::to_string))
    };
    assert_eq!(changes(FILES), [""; 0]);
    let removed = changes(&format!("{FILES}locks: {{format: 1, servers: {{}}}}"));
    assert!(removed[0].starts_with("change files: lock ") && removed[0].ends_with(" -> none"));
}

#[test]
fn each_fault_in_locks_gets_one_error() {
    let item = LOCKS.split_once("files:\n").unwrap().1;
    let deep = format!("{}1{}", "[".repeat(119), "]".repeat(119));
    for (locks, expected) in [
        (LOCKS.replace("format: 1", "format: 2"), "upgrade"),
        (LOCKS.replace("2026.8.31", "2.3.0"), "fits no pin"),
        (
            LOCKS.replace("31\n", "30\n"),
            "does not hold what its `pin` names",
        ),
        (LOCKS.replace("tools:", "tols:"), "this is not a lock"),
        (LOCKS.replace("{name:", "{name: a, name:"), "duplicate name"),
        (LOCKS.replace("{name: read_text_file}", &deep), "nesting"),
        (format!("{LOCKS}{item}"), "already has a lock"),
    ] {
        let problems = Policy::read(format!("{FILES}{locks}").as_bytes(), Syntax::Yaml);
        let words = problems.expect_err(&locks).to_string();
        assert!(words.contains(expected) && !words.contains('\n'), "{words}");
    }
}

#[test]
fn a_number_in_a_definition_is_read_exactly() {
    let numbers = Vec::from_iter((1..200).map(|n| 1e30 / f64::from(n)));
    let locks = LOCKS.replace(
        "{name: read_text_file}",
        &serde_json::to_string(&numbers).unwrap(),
    );
    let policy = serde_json::json!(yaml(&format!("{FILES}{locks}")));
    let read = &policy["locks"]["servers"]["files"][0]["tools"]["read_text_file"][0];
    assert!(*read == serde_json::json!(numbers));
}

#[test]
fn a_machine_denies_an_entry_that_lacks_a_required_lock() {
    let unlocked = "  bare: {pypi: bare, version: 1, tools: {t: read}}\n";
    let mut policy = yaml(&format!(
        "settings: {{require_locks: true}}\n{FILES}{unlocked}{LOCKS}"
    ));
    policy.name_locks(&Policy::default());
    let key = SigningKey::from_pkcs8(&SigningKey::generate().unwrap()).unwrap();
    let (blob, position) = (
        policy.effective(),
        Position {
            epoch: 1,
            revision: 1,
            generation: 1,
        },
    );
    let token = key.sign(&Lease::new("r", "d", position, Digest::of(&blob), 0..1));
    let lease = Trust::new("r", "d", key.public().clone()).verify(&token.unwrap(), None);
    let verified = VerifiedPolicy::new(lease.unwrap(), blob).unwrap();
    let entry = |name: &str| verified.server_at(&name.parse().unwrap(), 0);
    assert!(entry("files").is_ok());
    assert_eq!(entry("bare"), Err(Denial::Unlocked));
}
