//! `roster policy check` and `apply`.

use std::fs;

use mcp_roster_e2e::{Laptop, Org, assert_contains};
use serde_json::json;

const YAML: &str = "\
servers:
  files:
    npm: some-server
    version: 1.2.3
    tools: {read_file: read}
";

const JSON: &str = r#"{"servers": {
  "files": {"npm": "some-server", "version": "1.2.3", "tools": {"read_file": "read"}}
}}"#;

const SECRET: &str = "Zq81xW73kLm29Pd04Rt56Yv18Bn37Hc5";

#[test]
fn each_bad_policy_gets_one_clear_error_and_changes_nothing() {
    let org = Org::start();
    let desk = org.admin_desk();
    desk.roster_with_input(&["policy", "apply", "-"], YAML)
        .exits(0);
    let state = || ["/v1/policy", "/v1/revisions", "/v1/audit"].map(|route| org.admin.get(route));
    let before = state();

    for (yaml, json, cause) in bad_policies() {
        for (file, text) in [("bad.yaml", yaml), ("bad.json", json)] {
            desk.write(file, &text);
            for command in ["check", "apply"] {
                let words = desk.roster(&["policy", command, file]).exits(2);
                assert_contains!(words.stderr, cause);
                assert_contains!(words.stderr, "line ");
                assert_eq!(words.stdout, "");
                let data = desk.roster(&["policy", command, file, "--json"]).exits(2);
                assert_eq!(data.json()["errors"].as_array().unwrap().len(), 1, "{text}");
                assert!(!format!("{words:?}{data:?}").contains(SECRET));
            }
        }
    }
    assert_eq!(state(), before);
}

#[test]
fn the_same_policy_in_yaml_and_json_makes_one_revision() {
    let org = Org::start();
    let desk = org.admin_desk();
    for (file, text, changed) in [("roster.yaml", YAML, true), ("roster.json", JSON, false)] {
        desk.write(file, text);
        assert_contains!(
            desk.roster(&["policy", "check", file]).exits(0).stdout,
            "1 server, 1 allowed tool"
        );
        let applied = desk
            .roster(&["policy", "apply", file, "--json"])
            .exits(0)
            .json();
        assert_eq!(
            (&applied["revision"], &applied["changed"]),
            (&json!(1), &json!(changed))
        );
    }
    assert_eq!(org.admin.get("/v1/servers/files")["version"], "1.2.3");
}

#[test]
fn removing_most_servers_needs_a_yes() {
    let org = Org::start();
    let entry = json!({"npm": "some-server", "version": "1.2.3", "tools": {"read_file": "read"}});
    org.admin
        .publish(json!({"servers": {"files": entry, "second": entry, "third": entry}}));
    let desk = org.admin_desk();
    desk.write("roster.yaml", YAML);

    assert_contains!(
        desk.roster(&["policy", "apply", "roster.yaml"])
            .exits(2)
            .stderr,
        "removes 2 servers of 3"
    );
    org.admin.get("/v1/servers/third");
    let applied = desk
        .roster(&["policy", "apply", "roster.yaml", "--yes"])
        .exits(0);
    assert_contains!(applied.stdout, "Published revision 2");
}

#[test]
fn every_example_is_valid() {
    let desk = Laptop::unenrolled();
    let examples = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples")).unwrap();
    let policies = examples
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension() == Some("yaml".as_ref()));
    let checked = policies.map(|path| {
        desk.roster(&["policy", "check", path.to_str().unwrap()])
            .exits(0)
    });
    assert_ne!(checked.count(), 0);
}

/// Each in YAML and in JSON, with what its error must say.
fn bad_policies() -> [(String, String, &'static str); 8] {
    let replaced = |good, bad, cause| (YAML.replace(good, bad), JSON.replace(good, bad), cause);
    let with = |key: &str, value: &str, cause| {
        let json = JSON.replace("\"npm\"", &format!("\"{key}\": {value}, \"npm\""));
        (format!("{YAML}    {key}: {value}\n"), json, cause)
    };
    let entry = JSON.lines().nth(1).unwrap();
    [
        replaced("1.2.3", "^1.2.3", "`^1.2.3` is a range"),
        replaced("1.2.3", "latest", "`latest` is a tag"),
        replaced("read_file", "read_*", "wildcards are not allowed"),
        (
            YAML.replace("read_file: read", ""),
            JSON.replace(r#""read_file": "read""#, ""),
            "no tools are listed",
        ),
        replaced("version", "verison", "did you mean `version`?"),
        with(
            "env",
            &format!(r#"{{"API_TOKEN": "{SECRET}"}}"#),
            "literal secret",
        ),
        with("pypi", r#""some-server""#, "exactly one source"),
        (
            format!("{YAML}{}", YAML.trim_start_matches("servers:\n")),
            JSON.replace(entry, &format!("{entry},\n{entry}")),
            "duplicate name `files`",
        ),
    ]
}
