//! What clients without the agent are given: listings, the Q registry file, and the egress list.

use mcp_roster_policy::{
    Block, Directory, Overrides, Policy, Syntax, Transition,
    export::{Export, Options, catalogue::Scope, server_json},
    wire::BlockRequest,
};
use serde_json::{Value, json};

use crate::{FILES, yaml};

/// Gives each server a tool, and each but a remote one a version.
fn policy(mut servers: Value) -> Policy {
    for server in servers.as_object_mut().unwrap().values_mut() {
        let entry = server.as_object_mut().unwrap();
        entry.entry("tools").or_insert(json!({"look": "read"}));
        if !entry.contains_key("url") && !entry.contains_key("connector") {
            entry.entry("version").or_insert(json!("1.0.0"));
        }
    }
    yaml(&json!({"servers": servers}).to_string())
}

fn directory(policy: &Policy, blocks: &[Value]) -> Directory {
    let mut overrides = Overrides::default();
    for block in blocks {
        let request: BlockRequest = serde_json::from_value(block.clone()).unwrap();
        let block = Block::try_from(&request).unwrap();
        overrides.blocks.insert(block.id(), block);
    }
    Directory::new(policy, &overrides, |_| None)
}

fn export(policy: &Policy, format: &str, blocks: &[Value]) -> Export {
    let (directory, format) = (directory(policy, blocks), format.parse().unwrap());
    (policy.export_under(&directory, format, &Options::default())).unwrap()
}

fn q_servers(export: &Export) -> Vec<Value> {
    let file: Value = serde_json::from_str(&export.content).unwrap();
    let rows = file["servers"].as_array().unwrap().iter();
    rows.map(|row| row["server"].clone()).collect()
}

fn details(policy: &Policy, blocks: &[Value]) -> Vec<Value> {
    let listings = server_json::listings(policy, &directory(policy, blocks), &Scope::Whole);
    listings.into_iter().map(|it| it.detail).collect()
}

fn values(arguments: &Value) -> Vec<&str> {
    let arguments = arguments.as_array().unwrap().iter();
    arguments.map(|it| it["value"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_note(export: &Export, words: &str, name: &str) {
    let has = |note: &String| note.contains(words) && note.contains(&format!("`{name}`"));
    assert!(export.notes.iter().any(has), "{:#?}", export.notes);
}

#[test]
fn public_catalog_names_a_profile_and_only_closing_it_skips_approval() {
    for (value, expected) in [
        ("nobody", "unknown profile `nobody`"),
        ("true", "names the profile"),
    ] {
        let text = format!("{FILES}settings:\n  public_catalog: {value}\n");
        let problems = Policy::read(text.as_bytes(), Syntax::Yaml)
            .unwrap_err()
            .to_string();
        assert!(
            problems.starts_with("line 8: settings.public_catalog: "),
            "{problems}"
        );
        assert!(problems.contains(expected), "{problems}");
    }
    let closed = format!("{FILES}profiles: {{all: {{servers: {{files: read}}}}}}\n");
    let open = yaml(&format!("{closed}settings: {{public_catalog: all}}"));
    let (closed, none) = (yaml(&closed), Overrides::default());
    assert!(Transition::new((&open, &none), (&closed, &none)).only_narrows());
    assert!(!Transition::new((&closed, &none), (&open, &none)).only_narrows());
}

#[test]
fn a_listing_has_the_pin_and_asks_for_each_variable() {
    let policy = policy(json!({
        "git": {
            "pypi": "example-git", "extras": ["ssh"], "with": ["mcp < 2"], "python": "3.12",
            "args": ["--root=${PROJECT_DIR:-.}"], "env": {"API_TOKEN": "${API_TOKEN}", "MODE": "fast"},
        },
        "image": {"oci": "localhost:5000/docs", "version": "1.2"},
        "tracker": {"url": "https://example.com/${TEAM}/a b", "headers": {"Authorization": "Bearer ${MINE}"}},
    }));
    let [git, image, tracker] = &details(&policy, &[])[..] else {
        panic!()
    };
    let package = &git["packages"][0];
    let flags = [
        "--python",
        "3.12",
        "--with",
        "example-git[ssh]",
        "--with",
        "mcp<2",
    ];
    assert_eq!(values(&package["runtimeArguments"]), flags);
    let root = &package["packageArguments"][0];
    assert_eq!(root["value"], "--root={PROJECT_DIR}");
    assert_eq!(root["variables"]["PROJECT_DIR"]["default"], ".");
    assert_eq!(
        package["environmentVariables"],
        json!([
            {"name": "API_TOKEN", "description": "The value of API_TOKEN", "isRequired": true, "isSecret": true},
            {"name": "MODE", "value": "fast"},
        ])
    );
    assert_eq!(
        image["packages"][0]["identifier"],
        "localhost:5000/docs:1.2"
    );
    assert_eq!(image["packages"][0].get("version"), None);
    let remote = &tracker["remotes"][0];
    assert_eq!(remote["url"], "https://example.com/{TEAM}/a%20b");
    assert_eq!(remote["headers"][0]["value"], "Bearer {MINE}");
    assert_eq!(remote["headers"][0]["variables"]["MINE"]["isSecret"], true);
}

#[test]
fn two_servers_never_share_a_name_and_a_blocked_ones_is_not_handed_on() {
    let policy = policy(json!({
        "a": {"npm": "one", "registry_name": "com.example/docs"},
        "b": {"npm": "two", "registry_name": "com.example/docs"},
        "c": {"npm": "three", "registry_name": "local.roster/b"},
    }));
    let names =
        |blocks| Value::from_iter(details(&policy, blocks).iter().map(|it| it["name"].clone()));
    assert_eq!(
        names(&[]),
        json!(["com.example/docs", "local.roster/b", "local.roster/c"])
    );
    assert_eq!(
        names(&[json!({"npm": "one"})]),
        json!(["local.roster/b", "local.roster/c"])
    );
}

#[test]
fn what_a_format_cannot_launch_is_never_offered_as_something_else() {
    let cases = [
        (
            "repository",
            json!({"npm": "x", "git": "https://example.com/x.git", "version": "a".repeat(40)}),
        ),
        ("programs", json!({"pypi": "x", "bin": "other"})),
        ("local program", json!({"command": "/opt/x"})),
        ("literal", json!({"npm": "x", "args": ["$${HOME}"]})),
        ("connector", json!({"connector": "Gmail"})),
        (
            "none of their tools",
            json!({"npm": "x", "tools": {"look": "deny"}}),
        ),
    ];
    let only_q = [
        (
            "variable in an argument",
            json!({"npm": "x", "args": ["${DIR}"]}),
        ),
        ("cannot be empty", json!({"npm": "x", "args": [""]})),
        (
            "variable in a URL",
            json!({"url": "https://example.com/${TEAM}"}),
        ),
    ];
    for (reason, entry) in cases.iter().chain(&only_q) {
        let file = export(
            &policy(json!({"odd": entry, "plain": {"npm": "y"}})),
            "q-registry",
            &[],
        );
        assert_eq!(q_servers(&file).len(), 1, "{reason}");
        assert_note(&file, reason, "odd");
    }
    for (reason, entry) in cases {
        let details = details(&policy(json!({"odd": entry})), &[]);
        assert!(
            details.iter().all(|it| it.get("packages").is_none()),
            "{reason}"
        );
    }
}

#[test]
fn the_q_file_keeps_to_what_its_client_accepts() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let policy = policy(json!({
        "db": {
            "oci": "ghcr.io/example/db", "version": digest, "container": ["--network=none"],
            "registry_name": "com.example/db", "description": "🙂\n".repeat(80), "args": ["${DIR:-.}"],
            "env": {"LEVEL": "${LEVEL:-info}", "TOKEN": "${TOKEN}", "URL": "db://${USER}@host"},
        },
        "web": {"url": "https://example.com/sse", "transport": "sse", "headers": {"A": "Bearer ${T}", "B": "${B:-}"}},
    }));
    let file = export(&policy, "q-registry", &[]);
    let [db, web] = &q_servers(&file)[..] else {
        panic!()
    };
    assert_eq!(db["name"], "db.mcp");
    assert_eq!(db["description"], format!("{}…", ["🙂"; 33].join(" ")));
    assert_eq!(db.get("remotes"), None);
    let package = &db["packages"][0];
    assert_eq!(
        package["identifier"],
        format!("ghcr.io/example/db@{digest}")
    );
    assert_eq!(
        values(&package["runtimeArguments"]),
        ["-i", "--rm", "--network=none"]
    );
    assert_eq!(values(&package["packageArguments"]), ["."]);
    assert_eq!(
        package["environmentVariables"],
        json!([{"name": "LEVEL", "value": "info"}, {"name": "TOKEN"}, {"name": "URL", "value": "db://${USER}@host"}])
    );
    let remote = json!({"type": "sse", "url": "https://example.com/sse", "headers": [{"name": "A", "value": "Bearer ${T}"}]});
    assert_eq!(
        *web,
        json!({"name": "web", "description": "The approved MCP server web", "version": "0.0.0", "remotes": [remote]})
    );
    assert_note(&file, "each user sets", "web: A");
    assert!(file.notes[0].contains("cannot enforce tool permissions"));
}

#[test]
fn egress_has_each_outside_host_once_and_nothing_that_is_blocked() {
    let policy = policy(json!({
        "api": {"npm": "api", "reaches": [
            "API.example.com:8443", "api.example.com", "*.cdn.example", "10.0.0.7", "[2001:db8::1]:443",
            "localhost:9", "-i", ".example", "bad.example",
        ]},
        "gone": {"url": "https://gone.cdn.example/mcp", "reaches": ["elsewhere.example"]},
        "offline": {"npm": "offline", "reaches": []},
        "quiet": {"npm": "quiet"},
        "web": {"url": "https://Web.example/${TEAM}"},
    }));
    let blocks = ["https://gone.cdn.example", "https://bad.example"].map(|url| json!({"url": url}));
    let list = export(&policy, "egress", &blocks);
    let hosts = "api.example.com\nweb.example\n*.cdn.example\n10.0.0.7\n2001:db8::1\n";
    assert_eq!(list.content, hosts);
    assert_note(&list, "a block stops them", "gone");
    assert_note(&list, "hosts are blocked", "bad.example");
    assert_note(&list, "not host names", "-i");
    assert_note(
        &list,
        "a host that the list admits",
        "https://gone.cdn.example",
    );
    assert_note(&list, "declare no `reaches`", "quiet");
    assert!(!list.notes.concat().contains("offline"), "{:?}", list.notes);

    let acl = export(&policy, "egress-squid", &blocks).content;
    assert_eq!(
        Vec::from_iter(acl.lines().filter(|line| !line.starts_with('#'))),
        [
            "acl roster_mcp_names dstdomain -n api.example.com",
            "acl roster_mcp_names dstdomain -n web.example",
            r"acl roster_mcp_domains dstdom_regex -n \.cdn\.example$",
            "acl roster_mcp_addresses dst -n 10.0.0.7",
            "acl roster_mcp_addresses dst -n 2001:db8::1",
            "acl roster_mcp any-of roster_mcp_addresses roster_mcp_domains roster_mcp_names",
        ]
    );
    let empty = export(&Policy::default(), "egress-squid", &[]).content;
    assert!(empty.ends_with("none.invalid\nacl roster_mcp any-of roster_mcp_names\n"));
}
