//! People's tokens: making, listing and revoking them.

use serde_json::{Value, json};

use crate::harness::{Caller, Engine, Exchange, Registry, policy};

on_both_engines!(
    a_token_acts_as_its_creator_whatever_its_name,
    a_revoked_token_stops_at_once_on_every_replica,
);

async fn make(caller: &Caller, name: &str, role: &str) -> (String, Caller) {
    let request = json!({"name": name, "role": role});
    let made = caller.post("/v1/tokens", &request).await.json();
    let text = |key: &str| made[key].as_str().unwrap();
    (text("id").to_owned(), caller.with_token(text("token")))
}

async fn a_token_acts_as_its_creator_whatever_its_name(engine: Engine) {
    let registry = Registry::start(engine).await;
    let (_, second) = make(&registry.admin("Ada").await, "bo", "admin").await;
    let (id, third) = make(&second, "ci", "publisher").await;
    let session = third.get("/v1/session").await.json();
    assert_eq!(session["identity"], "name:ada");
    assert_eq!(session["roles"], json!(["publisher"]));
    let time = |key: &str| humantime::parse_rfc3339(session[key].as_str().unwrap()).unwrap();
    let life = time("expires_at").duration_since(time("created_at"));
    assert_eq!(life.unwrap().as_secs(), 90 * 86_400);

    third.publish(&policy(&["files"])).await;
    let row = &registry.list("/v1/audit", 100).await[0];
    assert_eq!(
        (&row["actor"], &row["token_id"]),
        (&json!("Ada"), &json!(id))
    );
    let listed = registry.list("/v1/tokens", 1).await;
    assert_eq!(listed.len(), 4);
    assert!(!Value::from(listed).to_string().contains("roster_admin_"));
    let hers = registry.get("/v1/tokens?user=ADA").await.json();
    assert_eq!(hers["items"].as_array().unwrap().len(), 3);
}

async fn a_revoked_token_stops_at_once_on_every_replica(engine: Engine) {
    let registry = Registry::start(engine).await;
    let replica = registry.site.start(&[]).await;
    let (id, auditor) = make(&replica, "review", "auditor").await;
    auditor.get("/v1/policy").await.json();
    for _ in 0..2 {
        let revoke = registry.request("DELETE", &format!("/v1/tokens/{id}"));
        assert_eq!(revoke.reply().await.json()["status"], "revoked");
    }
    let refused = auditor.get("/v1/policy").await.problem(401);
    assert_eq!(refused.kind, "urn:roster:problem:revoked-token");
    let rows = "audit WHERE action = 'token.revoke'";
    assert_eq!(registry.site.count(rows).await, 1);

    let (_, leaving) = make(&registry, "laptop", "auditor").await;
    leaving
        .request("DELETE", "/v1/session")
        .reply()
        .await
        .json();
    leaving.get("/v1/session").await.problem(401);
}

#[tokio::test]
async fn a_bad_request_makes_no_token_and_repeats_no_secret() {
    let registry = Registry::start(Engine::Sqlite).await;
    for request in [
        json!({"name": "ci"}),
        json!({"name": "ci", "role": "root"}),
        json!({"name": "\u{1b}[2J", "role": "admin"}),
        json!({"name": "ci", "role": "admin", "expires_in": "never"}),
        json!({"name": "ci", "role": "admin", "person": "bo"}),
    ] {
        registry.post("/v1/tokens", &request).await.problem(422);
    }
    assert_eq!(registry.site.count("tokens").await, 1);
    let secret = registry.token.as_deref().unwrap();
    let revoke = registry.request("DELETE", &format!("/v1/tokens/{secret}"));
    assert!(!revoke.reply().await.problem(404).detail.contains(secret));
}
