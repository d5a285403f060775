//! Revisions and the audit log.

use serde_json::{Value, json};

use crate::harness::{Engine, Exchange, Registry, policy, server};

on_both_engines!(
    a_rollback_is_a_new_revision_and_leaves_the_old_ones_as_they_were,
    every_write_is_audited_under_a_persons_name,
    a_change_that_cannot_be_audited_is_not_made,
);

async fn a_rollback_is_a_new_revision_and_leaves_the_old_ones_as_they_were(engine: Engine) {
    let registry = Registry::start(engine).await;
    let mut policies = vec![registry.get("/v1/policy").await.json()];
    for next in [
        policy(&["a", "b"]),
        json!({"settings": {"push": false}, "servers": {"a": server("2.0.0")}}),
        policy(&["b", "c"]),
    ] {
        registry.publish(&next).await;
        policies.push(registry.get("/v1/policy").await.json());
    }
    let ada = registry.admin("ada").await;
    for (target, revision) in [(2, 4), (0, 5)] {
        let path = format!("/v1/revisions/{target}/restore");
        assert_eq!(
            ada.request("POST", &path).reply().await.revision(),
            revision
        );
        assert_eq!(registry.get("/v1/policy").await.json(), policies[target]);
        policies.push(policies[target].clone());
    }

    for (revision, policy) in policies.iter().enumerate() {
        let read = registry
            .get(&format!("/v1/revisions/{revision}"))
            .await
            .json();
        assert_eq!(
            (&read["revision"], &read["policy"]),
            (&json!(revision), policy)
        );
    }
    let listed = registry.list("/v1/revisions", 2).await;
    assert_eq!(column(&listed, "revision"), json!([5, 4, 3, 2, 1]));
    assert_eq!(listed[1]["author"], "ada");
    assert!(
        listed[1]["summary"]
            .as_str()
            .unwrap()
            .starts_with("restore revision 2: ")
    );
    assert!(listed[1].get("policy").is_none());
    registry.get("/v1/revisions/6").await.problem(404);
    registry
        .get(&format!("/v1/revisions/{}", u64::MAX))
        .await
        .problem(404);
    registry
        .request("POST", "/v1/revisions/6/restore")
        .reply()
        .await
        .problem(404);
}

async fn every_write_is_audited_under_a_persons_name(engine: Engine) {
    let registry = Registry::start(engine).await;
    let ada = registry.admin("ada").await;
    ada.publish(&policy(&["files", "other"])).await;
    ada.put("/v1/servers/files", &server("2.0.0"))
        .await
        .revision();
    ada.request("DELETE", "/v1/servers/files")
        .reply()
        .await
        .revision();
    ada.request("POST", "/v1/revisions/1/restore")
        .reply()
        .await
        .revision();
    for invite in [json!({"user": "bo"}), json!({})] {
        let invite = ada.invite(invite).await;
        ada.enroll(&invite, json!({"local_user": "mallory"}))
            .await
            .json();
    }

    let mut rows = registry.list("/v1/audit", 3).await;
    rows.reverse();
    assert_eq!(column(&rows, "id"), Value::from_iter(1..=10));
    assert_eq!(
        column(&rows[..2], "action"),
        json!(["token.create", "token.create"])
    );
    assert_eq!(rows[1]["after"]["person"], "ada");
    let told = rows[2..]
        .iter()
        .map(|row| json!([row["actor"], row["action"], row["revision"]]));
    assert_eq!(
        Value::from_iter(told),
        json!([
            ["ada", "policy.replace", 1],
            ["ada", "server.put", 2],
            ["ada", "server.delete", 3],
            ["ada", "policy.restore", 4],
            ["ada", "invite.create", null],
            ["bo", "device.enroll", null],
            ["ada", "invite.create", null],
            ["ada", "device.enroll", null],
        ])
    );
    assert_eq!(rows[3]["token_id"], rows[1]["target"]);
    assert_eq!(
        rows[3]["before"],
        json!({"servers": {"files": server("1.0.0")}})
    );
    assert_eq!(
        rows[3]["after"],
        json!({"servers": {"files": server("2.0.0")}})
    );
    assert_eq!(rows[4]["after"], json!({"servers": {"files": null}}));
}

async fn a_change_that_cannot_be_audited_is_not_made(engine: Engine) {
    let registry = Registry::start(engine).await;
    let invite = registry.invite(json!({})).await;
    registry
        .site
        .execute("ALTER TABLE audit RENAME TO away")
        .await;
    registry
        .put("/v1/policy", &policy(&["files"]))
        .await
        .problem(503);
    registry.enroll(&invite, json!({})).await.problem(503);
    registry
        .site
        .execute("ALTER TABLE away RENAME TO audit")
        .await;

    assert_eq!(registry.get("/v1/policy").await.header("etag"), "\"0\"");
    assert_eq!(registry.publish(&policy(&["other"])).await, 1);
    assert_eq!(registry.site.count("entries").await, 1);
    registry.enroll(&invite, json!({})).await.json();
}

fn column(rows: &[Value], key: &str) -> Value {
    rows.iter().map(|row| row[key].clone()).collect()
}
