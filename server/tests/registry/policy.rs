//! Publishing: whole policies and single servers.

use mcp_roster_policy::limits;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::harness::{Engine, Exchange, Registry, policy, server};

on_both_engines!(
    each_revision_keeps_its_own_guards,
    a_new_registry_is_at_revision_0_and_allows_nothing,
    what_is_read_can_be_published_unchanged_in_either_syntax,
    each_bad_policy_gets_one_error_and_changes_nothing,
    a_stale_writer_is_refused_and_shown_what_changed,
    resending_a_write_succeeds_and_makes_no_second_revision,
    a_servers_tag_changes_only_with_its_entry,
    writers_on_two_replicas_lose_nothing_and_leave_no_gaps,
    of_writers_who_read_the_same_revision_one_wins,
    single_servers_cannot_add_up_past_the_limit,
);

/// Every key that the policy stores, and texts that YAML is apt to mangle.
pub fn elaborate_policy() -> Value {
    json!({
        "settings": {
            "mode": "audit", "recheck": "1h", "push": false, "valid_for": "3d",
            "npm_registry": "https://npm.example.com/", "pypi_index": "https://pypi.example.com/simple",
        },
        "guards": [
            {
                "name": "secrets", "actions": ["read"], "paths": ["**/.env"], "matches": "^/",
                "hosts": ["codex"], "decision": "deny", "message": "no",
            },
            {"name": "lint", "tools": ["*"], "when_exists": "package.json", "after": ["make", "1"]},
        ],
        "servers": {
            "files": {
                "description": format!("Zwei Zeilen: ü\n  # {}end", "long  text ".repeat(20)),
                "owner": "null", "registry_name": "com.example/files",
                "npm": "@acme/files", "bin": "files", "install_scripts": true, "version": "1.0.0",
                "args": ["${DIR:-.}", "", "~", "no", "1.10", " padded ", "a: b", "two\nlines\n"],
                "env": {"MODE": "010"}, "extra_args": true,
                "risk": ["outbound"], "reaches": ["*.example.com"], "capabilities": ["prompts"],
                "tools": {"true": "read", "drop": {"access": "write", "decision": "deny"}},
            },
            "123": {
                "pypi": "acme-time", "version": "1.10", "extras": ["tz"], "with": ["mcp<2"],
                "python": "3.10", "tools": {"now": "read"},
            },
            "local": {
                "command": {"linux": "/opt/acme", "windows": "C:\\acme.exe"},
                "sha256": "1".repeat(64), "version": "7", "tools": {"find": "write"},
            },
            "fork": {
                "npm": "fork", "git": "https://git.example.com/fork.git", "version": "1".repeat(40),
                "tools": {"find": "read"},
            },
            "image": {
                "oci": "ghcr.io/example/docs", "version": "1.0", "container": ["--network", "none"],
                "tools": {"find": "read"},
            },
            "mail": {"connector": "claude.ai Gmail", "tools": {"search": "read"}},
            "remote": {
                "url": "https://example.com/mcp", "transport": "sse", "headers": {"X-Key": "${KEY}"},
                "oauth": {"client_id": "1", "client_secret": "${SECRET}", "scopes": ["read"], "callback_port": 8765},
                "on_change": "report",
                "tools": {"write": {
                    "access": "write", "decision": "ask", "varies": ["/description"],
                    "arguments": {"path": {
                        "allow_paths": ["~/**"], "deny_paths": ["**/.env"], "matches": "^/", "not_matches": "[*]",
                        "one_of": ["1", 1, 1.5, "true", true],
                    }},
                }},
            },
        },
    })
}

async fn each_revision_keeps_its_own_guards(engine: Engine) {
    let registry = Registry::start(engine).await;
    let (whole, mut fewer, mut none) = (elaborate_policy(), elaborate_policy(), elaborate_policy());
    fewer["guards"].as_array_mut().unwrap().remove(0);
    none.as_object_mut().unwrap().remove("guards");
    for policy in [&whole, &fewer, &none] {
        registry.publish(policy).await;
    }
    for (revision, policy) in [(1, whole), (2, fewer), (3, none)] {
        let stored = registry.get(&format!("/v1/revisions/{revision}")).await;
        assert_eq!(stored.json()["policy"], policy);
    }
}

async fn a_new_registry_is_at_revision_0_and_allows_nothing(engine: Engine) {
    let registry = Registry::start(engine).await;
    let read = registry.get("/v1/policy").await;
    assert_eq!(read.header("etag"), "\"0\"");
    assert_eq!(read.json(), json!(mcp_roster_policy::Policy::default()));
    for list in ["/v1/servers", "/v1/revisions"] {
        assert_eq!(
            registry.get(list).await.json(),
            json!({"items": [], "next_cursor": null})
        );
    }
}

async fn what_is_read_can_be_published_unchanged_in_either_syntax(engine: Engine) {
    let registry = Registry::start(engine).await;
    assert_eq!(registry.publish(&elaborate_policy()).await, 1);
    assert_eq!(registry.get("/v1/policy").await.json(), elaborate_policy());
    assert_eq!(
        registry.get("/v1/revisions/1").await.json()["policy"],
        elaborate_policy()
    );

    for path in ["/v1/policy", "/v1/servers/files"] {
        for syntax in ["application/json", "application/yaml"] {
            let read = registry
                .request("GET", path)
                .header("accept", syntax)
                .reply()
                .await;
            assert_eq!(
                (read.header("content-type"), read.header("etag")),
                (syntax, "\"1\"")
            );
            for media_type in [syntax, "application/x-www-form-urlencoded"] {
                let put = registry
                    .request("PUT", path)
                    .header("content-type", media_type);
                assert_eq!(
                    put.body(read.body.clone()).reply().await.revision(),
                    1,
                    "{}",
                    read.text()
                );
            }
        }
    }
}

async fn each_bad_policy_gets_one_error_and_changes_nothing(engine: Engine) {
    let registry = Registry::start(engine).await;
    registry.publish(&policy(&["files"])).await;
    let good = "npm: a, version: 1.0.0, tools: {t: read}";
    for (entry, says) in [
        (
            "{npm: a, version: ^1.0.0, tools: {t: read}}".to_owned(),
            "range",
        ),
        (
            "{npm: a, version: latest, tools: {t: read}}".to_owned(),
            "tag",
        ),
        (
            "{npm: a, version: 1.0.0, tools: {'*': read}}".to_owned(),
            "wildcard",
        ),
        ("{npm: a, version: 1.0.0, tools: {}}".to_owned(), "no tools"),
        (
            "{npm: a, verison: 1.0.0, tools: {t: read}}".to_owned(),
            "`version`",
        ),
        (
            format!("{{{good}, env: {{API_TOKEN: Zx81hunter2Qq77Lm0p}}}}"),
            "${",
        ),
        (format!("{{{good}, pypi: a}}"), "one source"),
        (format!("{{{good}}}\n  new: {{{good}}}"), "line 2"),
    ] {
        let document = format!("servers:\n  new: {entry}\n");
        let reply = registry
            .request("PUT", "/v1/policy")
            .body(document)
            .reply()
            .await;
        let errors = reply.problem(422).errors;
        assert_eq!(errors.len(), 1, "{errors:?}");
        assert!(errors[0].message.contains(says), "{errors:?}");
        assert!(!reply.text().contains("hunter2"));
    }
    let single = registry.put("/v1/servers/files", &server("latest")).await;
    assert_eq!(single.problem(422).errors[0].path, "servers.files.version");
    registry
        .request("PUT", "/v1/policy")
        .reply()
        .await
        .problem(422);

    assert_eq!(registry.get("/v1/policy").await.header("etag"), "\"1\"");
    assert_eq!(
        registry.site.count("audit WHERE action <> 'refused'").await,
        2
    );
}

async fn a_stale_writer_is_refused_and_shown_what_changed(engine: Engine) {
    let registry = Registry::start(engine).await;
    registry.publish(&policy(&["files"])).await;
    registry.publish(&policy(&["files", "theirs"])).await;
    let put = |tag: &str| {
        let request = registry
            .request("PUT", "/v1/policy")
            .header("if-match", tag);
        request.json(&policy(&["mine"])).reply()
    };
    assert_eq!(
        put("\"1\"").await.problem(412).changes,
        ["add theirs: npm @acme/server 1.0.0"]
    );
    for tag in ["\"3\"", "\"nonsense\"", ""] {
        put(tag).await.problem(412);
    }
    let restore = registry
        .request("POST", "/v1/revisions/0/restore")
        .header("if-match", "\"1\"");
    assert_eq!(restore.reply().await.problem(412).changes.len(), 1);
    assert_eq!(put("\"2\"").await.revision(), 3);
}

async fn resending_a_write_succeeds_and_makes_no_second_revision(engine: Engine) {
    let registry = Registry::start(engine).await;
    let writes = [
        ("PUT", "/v1/policy", policy(&["files"])),
        ("PUT", "/v1/servers/files", server("2.0.0")),
        ("DELETE", "/v1/servers/files", Value::Null),
        ("POST", "/v1/revisions/1/restore", Value::Null),
    ];
    for (seen, (method, path, body)) in (0..).zip(writes) {
        for _ in 0..2 {
            let request = registry
                .request(method, path)
                .header("if-match", format!("\"{seen}\""));
            assert_eq!(request.json(&body).reply().await.revision(), seen + 1);
        }
    }
    assert_eq!(registry.list("/v1/revisions", 10).await.len(), 4);
    registry
        .request("DELETE", "/v1/servers/flies")
        .reply()
        .await
        .problem(404);
}

async fn a_servers_tag_changes_only_with_its_entry(engine: Engine) {
    let registry = Registry::start(engine).await;
    let path = "/v1/servers/files";
    let put = |header, tag: &str, version| {
        registry
            .request("PUT", path)
            .header(header, tag)
            .json(&server(version))
            .reply()
    };
    put("if-match", "*", "1.0.0").await.problem(412);
    assert_eq!(put("if-none-match", "*", "1.0.0").await.revision(), 1);
    put("if-none-match", "*", "2.0.0").await.problem(412);
    let first = registry.get(path).await.header("etag").to_owned();

    registry.publish(&policy(&["files", "other"])).await;
    assert_eq!(registry.get(path).await.header("etag"), first);
    assert_eq!(put("if-match", &first, "2.0.0").await.revision(), 3);
    assert_eq!(registry.get(path).await.json(), server("2.0.0"));
    let refused = put("if-match", &first, "3.0.0").await.problem(412);
    assert_eq!(refused.changes, ["change files: version 1.0.0 -> 2.0.0"]);

    let delete = || registry.request("DELETE", path);
    delete()
        .header("if-match", &first)
        .reply()
        .await
        .problem(412);
    assert_eq!(delete().reply().await.revision(), 4);
    registry.get(path).await.problem(404);
    put("if-match", "\"3\"", "2.0.0").await.problem(412);
}

async fn writers_on_two_replicas_lose_nothing_and_leave_no_gaps(engine: Engine) {
    let registry = Registry::start(engine).await;
    let replica = registry.site.start(&[]).await;
    let mut writers = JoinSet::new();
    for (index, admin) in [&*registry, &*replica]
        .into_iter()
        .cycle()
        .take(40)
        .enumerate()
    {
        let (admin, path) = (admin.clone(), format!("/v1/servers/s{index}"));
        writers.spawn(async move { admin.put(&path, &server("1.0.0")).await.revision() });
    }
    let mut revisions = writers.join_all().await;
    revisions.sort_unstable();
    assert_eq!(revisions, Vec::from_iter(1..=40));
    for admin in [&*registry, &*replica] {
        assert_eq!(admin.list("/v1/servers", 7).await.len(), 40);
    }
    assert_eq!(registry.list("/v1/audit", 7).await.len(), 41);
}

async fn of_writers_who_read_the_same_revision_one_wins(engine: Engine) {
    let registry = Registry::start(engine).await;
    let replica = registry.site.start(&[]).await;
    let mut writers = JoinSet::new();
    for (index, admin) in [&*registry, &*replica]
        .into_iter()
        .cycle()
        .take(12)
        .enumerate()
    {
        let request = admin
            .request("PUT", "/v1/policy")
            .header("if-match", "\"0\"");
        writers.spawn(request.json(&policy(&[&format!("s{index}")])).reply());
    }
    let mut statuses: Vec<u16> = writers
        .join_all()
        .await
        .iter()
        .map(|reply| reply.status)
        .collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [&[200][..], &[412; 11]].concat());
}

async fn single_servers_cannot_add_up_past_the_limit(engine: Engine) {
    let registry = Registry::start(engine).await;
    let names: Vec<String> = (0..limits::SERVERS)
        .map(|index| format!("s{index}"))
        .collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    registry.publish(&policy(&names)).await;
    let refused = registry
        .put("/v1/servers/extra", &server("1.0.0"))
        .await
        .problem(422);
    assert!(refused.detail.contains("10000"), "{}", refused.detail);

    assert_eq!(
        registry
            .put("/v1/servers/s1", &server("2.0.0"))
            .await
            .revision(),
        2
    );
    let stored = registry.site.count("entries").await;
    assert_eq!(stored, 10_001, "storage grows with the change");
    assert_eq!(registry.publish(&policy(&[])).await, 3);
    assert_eq!(
        registry
            .site
            .count("entries WHERE removed_in IS NULL")
            .await,
        0
    );
}
