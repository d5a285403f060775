//! How profiles are read, and what an audience is sent and told.

use mcp_roster_policy::{Directory, Overrides, Policy, Subject, Syntax};

use crate::yaml;

const SERVERS: &str = "servers:
  files: {npm: files, version: 1.0.0, tools: {look: read, save: write, wipe: deny}}
  secret: {url: 'https://secret.example/mcp', tools: {look: read}}
";

fn with(profiles: &str) -> (Policy, Directory) {
    let policy = yaml(&format!("{SERVERS}profiles: {profiles}"));
    let directory = Directory::new(&policy, &Overrides::default(), |_| None);
    (policy, directory)
}

fn member(groups: &[&str]) -> Subject {
    let mut subject = Subject::default();
    subject.groups = groups.iter().map(ToString::to_string).collect();
    subject
}

#[test]
fn a_profile_that_would_not_do_what_it_says_is_refused() {
    for (profiles, cause) in [
        ("", "nothing follows `profiles`"),
        (
            "{a: {servers: {file: all}}}",
            "profiles.a.servers.file: unknown server",
        ),
        ("{a: {servers: {files: [lok]}}}", "unknown tool `lok`"),
        ("{a: {servers: {files: [wipe]}}}", "nothing can grant it"),
        ("{a: {servers: {files: []}}}", "say which tools"),
        ("{a: {servers: {files: write}}}", "say which tools"),
        (
            "{a: {servers: {files: {tools: all, version: latest}}}}",
            "profiles.a.servers.files.version",
        ),
        ("{a: {deny: [files/sav]}}", "unknown tool `sav`"),
        ("{a: {deny: ['files/*']}}", "no wildcards"),
        ("{a: {deny: [other]}}", "unknown server"),
        (
            "{a: {groups: [], servers: {files: all}}}",
            "would apply to everyone",
        ),
        ("{a: {groups: ['*']}}", "no wildcards"),
        ("{a: {group: [x]}}", "`groups`"),
        (
            "{a: {develop: {paths: ['${DIR}/**']}}}",
            "variables are not expanded",
        ),
        (
            "{a: {mode: audit}, b: {groups: [x], mode: enforce}}",
            "both at priority 0",
        ),
        (
            "{a: {servers: {files: {tools: all, version: 2.0.0}}}, b: {servers: {files: {tools: read, version: 3.0.0}}}}",
            "both at priority 0",
        ),
    ] {
        let text = format!("{SERVERS}profiles: {profiles}");
        let problems = Policy::read(text.as_bytes(), Syntax::Yaml)
            .unwrap_err()
            .to_string();
        assert!(
            problems.contains(cause) && problems.starts_with("line 4"),
            "{profiles}: {problems}"
        );
    }
}

#[test]
fn a_ruling_names_the_rule_that_decided_and_those_that_it_beat() {
    let (policy, directory) =
        with("{all: {servers: {files: all}}, temps: {groups: [temps], deny: [files/save]}}");
    let explain = |groups, server: &str, tool| {
        let explanation = policy.explain(
            &directory,
            &member(groups),
            &server.parse().unwrap(),
            tool,
            0,
        );
        let beaten = explanation
            .ruling
            .beat
            .iter()
            .map(|rule| format!(" > {rule}"));
        explanation.ruling.to_string() + &String::from_iter(beaten)
    };
    assert_eq!(
        explain(&[], "files", Some("save")),
        "profile `all` grants it"
    );
    assert_eq!(
        explain(&["temps"], "files", Some("save")),
        "profile `temps` denies it > profile `all` grants it"
    );
    assert_eq!(
        explain(&[], "files", Some("wipe")),
        "your organisation's policy denies it > profile `all` grants it"
    );
    assert_eq!(
        explain(&[], "secret", None),
        "no profile of yours grants it"
    );
}

#[test]
fn an_audience_learns_nothing_of_other_teams() {
    let (policy, directory) = with(
        "{all: {servers: {files: read}}, spies: {groups: [spies], users: [ada], servers: {secret: all}}}",
    );
    let blob = |groups| {
        let audience = directory.audience(&member(groups), 0);
        String::from_utf8(policy.effective_for(&directory, &audience)).unwrap()
    };
    assert!(
        ["secret", "spies"]
            .iter()
            .all(|word| !blob(&[]).contains(word))
    );
    assert!(blob(&["spies"]).contains("secret.example") && !blob(&["spies"]).contains("ada"));
}

#[test]
fn a_change_for_one_team_leaves_the_fingerprint_of_the_others() {
    let fingerprints = |tools: &str| {
        let (policy, directory) = with(&format!(
            "{{all: {{servers: {{files: read}}}}, spies: {{groups: [spies], servers: {{secret: {tools}}}}}}}"
        ));
        [&[][..], &["spies"]]
            .map(|groups| policy.fingerprint(&directory, &directory.audience(&member(groups), 0)))
    };
    let (before, after) = (fingerprints("read"), fingerprints("all"));
    assert!(before[0] == after[0] && before[1] != after[1]);
}

#[test]
fn develop_covers_only_its_folders_and_loopback() {
    let (policy, _) = with("{a: {develop: {paths: ['~/src/**'], loopback: true}}}");
    let develop = policy
        .profiles
        .unwrap()
        .into_values()
        .next()
        .unwrap()
        .develop;
    let paths = [
        "/home/a/src/x/main.py",
        "/home/a/src2/main.py",
        "/home/a/src/../main.py",
        "/home/b/src/x",
    ];
    assert_eq!(
        paths.map(|path| develop.covers_path(path, "/home/a")),
        [true, false, false, false]
    );
    let urls = [
        "http://localhost:3000",
        "http://[::1]/mcp",
        "http://localhost.example.com",
        "http://10.0.0.1",
    ];
    assert_eq!(
        urls.map(|url| develop.covers_url(url)),
        [true, true, false, false]
    );
}

#[test]
fn the_example_for_an_organisation_is_valid() {
    let policy = yaml(include_str!("../../../examples/organisation.yaml"));
    assert_eq!(
        policy.pins().count(),
        policy.servers.len() + 1,
        "one canary"
    );
}
