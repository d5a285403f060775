//! A policy written as a document reads as that policy, and an edited document keeps all else.

use mcp_roster_policy::{Policy, Syntax};

use crate::yaml;

const AWKWARD: &str = r#"settings:
  mode: audit
  valid_for: "3d"
servers:
  files:
    description: "Reads: \"files\" # all of them"
    command: acme
    version: "1.10"
    args: ["no", "${DIR:-.}"]
    env:
      decision: allow
    tools:
      decision: deny
      write:
        access: write
        arguments:
          mode:
            one_of: [1, "1", true]
"#;

/// What is between `«` and `»` is added, and what is between `‹` and `›` is taken out.
#[track_caller]
fn assert_rewrites(syntax: Syntax, marked: &str) {
    for marked in [
        marked.to_owned(),
        format!("\u{feff}{}", marked.replace('\n', "\r\n")),
    ] {
        let version = |dropped: [char; 2], kept: [char; 2]| {
            let parts = marked.split(dropped).step_by(2);
            parts.collect::<String>().replace(kept, "")
        };
        let (before, after) = (
            version(['«', '»'], ['‹', '›']),
            version(['‹', '›'], ['«', '»']),
        );
        let policy = Policy::read(after.as_bytes(), syntax).unwrap();
        let written = policy.write_into(before.as_bytes(), syntax);
        assert_eq!(
            String::from_utf8(written.expect("it is written")).unwrap(),
            after
        );
    }
}

#[test]
fn a_policy_written_afresh_is_brief_and_reads_as_itself() {
    let policy = yaml(AWKWARD);
    assert_eq!(policy.to_text(Syntax::Yaml), AWKWARD);
    let json = policy.to_text(Syntax::Json);
    serde_json::from_str::<serde_json::Value>(&json).unwrap();
    assert_eq!(Policy::read(json.as_bytes(), Syntax::Json).unwrap(), policy);
    assert_eq!(Policy::default().to_text(Syntax::Yaml), "servers: {}\n");
}

#[test]
fn yaml_changes_only_where_the_policy_does() {
    assert_rewrites(
        Syntax::Yaml,
        r#"# Ours.
settings:
  recheck: 24h  # the default«
  mode: audit»
servers:‹
  gone:
    npm: gone  # goes too
    version: 1.0.0
    tools: { a: read }›

  # about a
  a:
    npm: a
    Version: ‹1.0.0›«2.0.0»  # pinned
    tools: {‹ x: read,› keep: read‹, z: write› }
  b:
    npm: b
    version: 1.0.0
    tools:
      put:‹
        access: write
        decision: ask›« deny»
      get: read  # fine«
      list: read
  c:
    npm: c
    version: 1.0.0
    tools:
      get: read»
"#,
    );
}

#[test]
fn json_keeps_its_comments_and_stays_json() {
    assert_rewrites(
        Syntax::Json,
        r#"{
  // Ours.
  "servers": {‹
    "a": { "npm": "a", "version": "1.0.0", "tools": { "x": "read" } },›
    "b": { "npm": "b", "version": ‹"1.0.0"›«"2.0.0"», "tools": { "x": "read" } }‹,› // stays‹
    "c": { "npm": "c", "version": "1.0.0", "tools": { "x": "read" } }›
  }
}
"#,
    );
}

#[test]
fn what_an_anchor_shares_is_changed_for_one_entry_alone() {
    let shared = "# Ours.\nservers:\n  a: &a\n    npm: a\n    version: 1.0.0\n    owner: ada\n    tools: { x: read }\n  b:\n    <<: *a\n    npm: b\n";
    let edits: [fn(&mut Policy); 3] = [
        |policy| policy.servers.values_mut().next().unwrap().launch.version = "2.0.0".to_owned(),
        |policy| policy.servers.values_mut().last().unwrap().launch.version = "2.0.0".to_owned(),
        |policy| policy.servers.values_mut().last().unwrap().owner = None,
    ];
    for edit in edits {
        let mut policy = yaml(shared);
        edit(&mut policy);
        let written = policy.write_into(shared.as_bytes(), Syntax::Yaml).unwrap();
        let written = String::from_utf8(written).unwrap();
        assert!(written.starts_with("# Ours.\n"));
        assert_eq!(yaml(&written), policy);
    }
    let mut without_anchor = yaml(shared);
    without_anchor.servers.pop_first();
    assert_eq!(
        without_anchor.write_into(shared.as_bytes(), Syntax::Yaml),
        None
    );
}
