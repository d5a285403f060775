//! Filling a draft adds to it, in its own style, and changes nothing else.

use std::collections::BTreeMap;

use mcp_roster_policy::{Draft, Filling, Syntax};

/// Gives each server the version 1.2.3 if it has none, and two more tools.
fn fill(bytes: &[u8], syntax: Syntax) -> Option<Vec<u8>> {
    let draft = Draft::read(bytes, syntax).unwrap();
    let fillings = draft.policy.servers.keys().map(|name| {
        let filling = Filling {
            version: draft.unversioned.contains(name).then(|| "1.2.3".to_owned()),
            tools: BTreeMap::from([("get".to_owned(), true), ("no".to_owned(), false)]),
        };
        (name.clone(), filling)
    });
    Draft::fill(bytes, syntax, &fillings.collect())
}

#[track_caller]
fn assert_fills(syntax: Syntax, marked: &str) {
    // What is between `«` and `»` is added, and what is between `‹` and `›` is taken out.
    let version = |dropped: [char; 2], kept: [char; 2]| {
        let parts = marked.split(dropped).step_by(2);
        parts.collect::<String>().replace(kept, "")
    };
    let (before, after) = (
        version(['«', '»'], ['‹', '›']),
        version(['‹', '›'], ['«', '»']),
    );
    for newline in ["\n", "\r\n"] {
        let filled = fill(before.replace('\n', newline).as_bytes(), syntax).expect("it is filled");
        assert_eq!(
            String::from_utf8(filled).unwrap(),
            after.replace('\n', newline)
        );
    }
}

#[test]
fn wildcards_give_way_to_the_tools() {
    assert_fills(
        Syntax::Yaml,
        r#"servers:
  a:
    url: https://example.com/mcp
    tools:‹
      "*": fill›
      put: write  # kept‹
      "n*": deny›«
      get: read
      "no": deny»
  b: { url: "https://example.com/mcp", tools: {‹ "*": fill,› put: write«, get: read, "no": deny» } }
"#,
    );
    let granting = "servers: {a: {url: 'https://example.com', tools: {'*': read}}}";
    assert!(Draft::read(granting.as_bytes(), Syntax::Yaml).is_err());
}

#[test]
fn yaml_keeps_its_comments_and_its_indentation() {
    assert_fills(
        Syntax::Yaml,
        r#"# é
servers:
    a:  # first
        npm: a  # the package«
        version: 1.2.3»
        description: |
            # not a comment«
        tools:
            get: read
            "no": deny»

    # about b
    b:
        Version:« 1.2.3»  # to come
        tools:‹ {}› # to come«
            get: read
            "no": deny»
        npm: b
    c:
        npm: c
        version: ‹latest›«1.2.3»
        tools:
            old: { access: write }  # kept«
            get: read
            "no": deny»
    d: { npm: d«, version: 1.2.3, tools: { get: read, "no": deny }» }
    e:
        url: https://example.com/mcp
        tools:«
            get: read
            "no": deny»
    f:
        npm: f«
        version: 1.2.3»
        args:
        - 'x'«
        tools:
            get: read
            "no": deny»"#,
    );
}

#[test]
fn json_keeps_its_comments_and_stays_json() {
    assert_fills(
        Syntax::Json,
        r#"{"servers": {
  // about a
  "a": {
    "npm": "a"«,» // the package«
    "version": "1.2.3",
    "tools": {
      "get": "read",
      "no": "deny"
    }»
  },
  "b": {
    "npm": "b", // the package«
    "version": "1.2.3",»
    "tools": ‹null›«{
      "get": "read",
      "no": "deny"
    }», /* kept */
  },
  "c": {"npm": "c", "version": "1.0.0", "tools": {"old": "read"«, "get": "read", "no": "deny"»}}
}}"#,
    );
}

#[test]
fn the_encoding_is_kept() {
    let encode = |text: &str| {
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>()
    };
    let before = "\u{feff}servers: {a: {url: 'https://example.com', tools: {}}}";
    let after = before.replace("{}", r#"{ get: read, "no": deny }"#);
    assert_eq!(fill(&encode(before), Syntax::Yaml), Some(encode(&after)));
    assert_eq!(
        fill(before.as_bytes(), Syntax::Yaml),
        Some(after.into_bytes())
    );
}

#[test]
fn an_entry_is_not_filled_through_an_anchor_that_another_shares() {
    let text = b"servers:\n  a: &base\n    url: https://example.com\n  b: *base\n";
    let filling = Filling {
        version: None,
        tools: BTreeMap::from([("get".to_owned(), true)]),
    };
    let only_a = BTreeMap::from([("a".parse().unwrap(), filling)]);
    assert_eq!(Draft::fill(text, Syntax::Yaml, &only_a), None);
    assert!(fill(text, Syntax::Yaml).is_some());
}

#[test]
fn a_draft_is_refused_for_any_other_fault() {
    for entry in [
        "{npm: a, version: ^1.0.0}",
        "{npm: a, verison: 1.0.0}",
        "{npm: a, tools: [get]}",
    ] {
        let text = format!("servers: {{a: {entry}}}");
        assert!(
            Draft::read(text.as_bytes(), Syntax::Yaml).is_err(),
            "{entry}"
        );
    }
}
