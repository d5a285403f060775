//! The audit log's refusals, its chain and its cursor.

use mcp_roster_policy::{AuditMark, AuditRow};
use serde_json::{Value, json};
use sqlx::Executor;

use crate::harness::{Engine, Exchange, Registry, policy};

on_both_engines!(
    a_refused_write_is_recorded_without_what_was_sent,
    a_collector_gets_each_row_once_and_in_one_chain,
    the_database_refuses_to_change_a_row,
    the_log_is_narrowed_as_json_and_as_a_sheet,
);

async fn a_refused_write_is_recorded_without_what_was_sent(engine: Engine) {
    let registry = Registry::start(engine).await;
    let ada = registry.person("ada", "auditor").await;
    let secret = registry.token.as_deref().unwrap();
    ada.put("/v1/policy", &policy(&["files"]))
        .await
        .problem(403);
    ada.get("/v1/servers/absent").await.problem(404);
    let publisher = registry.person("bo", "publisher").await;
    let invalid = json!({secret: "hunter2"});
    publisher
        .put("/v1/servers/files", &invalid)
        .await
        .problem(422);
    let stranger = registry.anonymous();
    let pasted = stranger.request("DELETE", &format!("/v1/servers/{secret}"));
    pasted.reply().await.problem(401);

    let rows = registry.list("/v1/audit", 100).await;
    let refused = rows.iter().rev().filter(|row| row["action"] == "refused");
    let told = refused.map(|row| json!([row["actor"], row["target"], row["after"]["problem"]]));
    assert_eq!(
        Value::from_iter(told),
        json!([
            ["ada", "PUT /v1/policy", "role-too-low"],
            ["bo", "PUT /v1/servers/files", "invalid-policy"],
            ["(not signed in)", "DELETE /v1/servers/*", "missing-token"],
        ])
    );
    let whole = json!(rows).to_string();
    assert!(!whole.contains(secret) && !whole.contains("hunter2"));
}

async fn a_collector_gets_each_row_once_and_in_one_chain(engine: Engine) {
    #[derive(serde::Deserialize)]
    struct Page {
        items: Vec<AuditRow>,
        next_cursor: String,
    }

    let registry = Registry::start(engine).await;
    let (mut cursor, mut reached) = ("0".to_owned(), AuditMark::default());
    for names in [["a", "b", "c"], ["d", "e", "f"]] {
        for name in names {
            registry.publish(&policy(&[name])).await;
        }
        loop {
            let route = format!("/v1/audit?limit=2&after={cursor}");
            let page: Page = registry.get(&route).await.parsed();
            cursor = page.next_cursor;
            if page.items.is_empty() {
                break;
            }
            for row in page.items {
                assert!(reached.is_followed_by(&row), "{row:?}");
                reached = AuditMark::of(&row);
            }
        }
    }
    assert_eq!((reached.id(), reached.to_string()), (7, cursor));

    for gone in ["8".to_owned(), format!("7:{}", "0".repeat(64))] {
        let reply = registry.get(&format!("/v1/audit?after={gone}")).await;
        assert!(reply.problem(409).detail.contains("restored or altered"));
    }
    registry.get("/v1/audit?after=7:x").await.problem(400);
}

async fn the_database_refuses_to_change_a_row(engine: Engine) {
    let registry = Registry::start(engine).await;
    let mut database = registry.site.database().await;
    for sql in ["UPDATE audit SET actor = 'x'", "DELETE FROM audit"] {
        let error = database.execute(sql).await.unwrap_err();
        assert!(error.to_string().contains("append-only"), "{error}");
    }
}

async fn the_log_is_narrowed_as_json_and_as_a_sheet(engine: Engine) {
    let registry = Registry::start(engine).await;
    let ada = registry.person("=Ada", "publisher").await;
    ada.publish(&policy(&["a"])).await;
    registry.publish(&policy(&["b"])).await;
    ada.publish(&policy(&["c"])).await;
    let revisions = async |query: &str| {
        let page = registry.get(&format!("/v1/audit?{query}")).await.json();
        let rows = page["items"].as_array().unwrap().iter();
        Value::from_iter(rows.map(|row| row["revision"].clone()))
    };
    assert_eq!(
        revisions("user=ada&action=policy&since=1h").await,
        json!([3, 1])
    );
    assert_eq!(
        revisions("user=ada&action=policy&after=0").await,
        json!([1, 3])
    );
    for nothing in ["at=1h", "target=%25"] {
        assert_eq!(revisions(nothing).await, json!([]), "{nothing}");
    }
    let sheet = registry
        .get("/v1/audit?user=ada&action=policy&format=csv")
        .await;
    let lines = Vec::from_iter(sheet.text().lines());
    assert_eq!(lines[0], "id,at,actor,action,target,revision,summary");
    assert!(
        lines.len() == 3 && lines[1].contains(",'=Ada,policy.replace,policy,3,"),
        "{lines:?}"
    );
    for query in ["usr=ada", "since=soon", "user=%00", "format=csv&after=0"] {
        registry
            .get(&format!("/v1/audit?{query}"))
            .await
            .problem(400);
    }
}
