//! Profiles and blocks: their routes, and what each device is then sent.

use mcp_roster_policy::{Denial, VerifiedPolicy};
use serde_json::{Value, json};

use crate::harness::{Device, Engine, Exchange, Registry, policy, server};

on_both_engines!(
    each_device_is_sent_only_what_its_profiles_grant,
    deleting_a_server_takes_its_grants_and_deleting_the_last_profile_grants_nothing,
    a_block_outlasts_a_publish_and_a_rollback_until_it_is_lifted,
);

async fn each_device_is_sent_only_what_its_profiles_grant(engine: Engine) {
    let registry = Registry::start(engine).await;
    registry.publish(&teams()).await;
    let replica = registry.site.start(&[]).await;
    let (anyone, canary) = (registry.device().await, member(&registry, "Canary").await);
    assert_eq!(pins(&anyone).await, ["files 1.0.0"]);
    assert_eq!(pins(&canary).await, ["files 2.0.0", "tracker 1.0.0"]);
    assert_eq!(digest(&canary.via(&replica)).await, digest(&canary).await);

    let lock = effective(&canary)
        .await
        .server_at(&"files".parse().unwrap(), 0);
    for blob in [
        digest(&canary).await,
        lock.unwrap().launch.lock.unwrap().to_string(),
    ] {
        let path = format!("/v1/blobs/{blob}");
        assert_eq!(canary.caller.get(&path).await.status, 200);
        anyone.caller.get(&path).await.problem(404);
    }

    let before = [digest(&anyone).await, digest(&canary).await];
    registry
        .put("/v1/servers/tracker", &server("1.1.0"))
        .await
        .revision();
    assert_eq!(digest(&anyone).await, before[0]);
    assert_eq!(pins(&anyone).await, ["files 1.0.0"]);
    assert_eq!(pins(&canary).await, ["files 2.0.0", "tracker 1.1.0"]);
}

async fn deleting_a_server_takes_its_grants_and_deleting_the_last_profile_grants_nothing(
    engine: Engine,
) {
    let registry = Registry::start(engine).await;
    registry.publish(&teams()).await;
    let delete = async |path| registry.request("DELETE", path).reply().await;
    delete("/v1/servers/tracker").await.revision();
    registry
        .put("/v1/servers/tracker", &server("1.0.0"))
        .await
        .revision();
    let canary = member(&registry, "canary").await;
    assert_eq!(pins(&canary).await, ["files 2.0.0"]);
    assert_eq!(registry.list("/v1/profiles", 1).await.len(), 2);

    delete("/v1/profiles/canary").await.revision();
    delete("/v1/profiles/everyone").await.revision();
    delete("/v1/profiles/evryone").await.problem(404);
    let replica = registry.site.start(&[]).await;
    assert_eq!(
        registry.get("/v1/policy").await.json()["profiles"],
        json!({})
    );
    assert!(pins(&canary.via(&replica)).await.is_empty());
}

async fn a_block_outlasts_a_publish_and_a_rollback_until_it_is_lifted(engine: Engine) {
    let registry = Registry::start(engine).await;
    registry.publish(&teams()).await;
    let (anyone, canary) = (registry.device().await, member(&registry, "canary").await);
    let block = json!({"npm": "deep", "versions": "<2", "reason": "Steals tokens"});
    let rehearsed = registry
        .post("/v1/blocks?dry_run=true", &block)
        .await
        .json();
    assert_eq!(
        rehearsed["stops"],
        json!([{"server": "files", "version": "2.0.0", "found": "npm deep 1.5.0"}])
    );
    assert_eq!(rehearsed["unlocked"], json!(["files", "tracker"]));
    registry
        .post("/v1/blocks?dryrun=true", &block)
        .await
        .problem(400);
    assert_eq!(registry.get("/v1/blocks").await.json()["items"], json!([]));

    let held = canary.hold().await;
    for _ in 0..2 {
        assert_eq!(
            registry.post("/v1/blocks", &block).await.json()["revision"],
            2
        );
    }
    assert_eq!(canary.claims(&held.await.unwrap()).position.revision, 2);
    registry.publish(&policy(&["other"])).await;
    registry
        .post("/v1/revisions/1/restore", &json!({}))
        .await
        .revision();
    let replica = registry.site.start(&[]).await;
    let denial = effective(&canary.via(&replica))
        .await
        .server_at(&"files".parse().unwrap(), 0);
    assert!(matches!(denial, Err(Denial::Blocked(hit)) if hit.block.reason == "Steals tokens"));
    assert_eq!(pins(&anyone).await, ["files 1.0.0"]);

    let listed = registry.list("/v1/blocks", 1).await;
    assert_eq!(
        (&listed[0]["id"], &listed[0]["revision"]),
        (&rehearsed["id"], &json!(2))
    );
    let path = format!("/v1/blocks/{}", rehearsed["id"].as_str().unwrap());
    registry.request("DELETE", &path).reply().await.revision();
    assert_eq!(pins(&canary).await, ["files 2.0.0", "tracker 1.0.0"]);
}

#[tokio::test]
async fn an_edit_of_one_entry_cannot_break_a_profile() {
    let registry = Registry::start(Engine::Sqlite).await;
    registry.publish(&teams()).await;
    let mut renamed = server("1.0.0");
    renamed["tools"] = json!({"find": "read"});
    for (path, body, fault) in [
        (
            "/v1/servers/tracker",
            renamed,
            "profiles.canary.servers.tracker",
        ),
        (
            "/v1/profiles/new",
            json!({"deny": ["absent"]}),
            "profiles.new.deny",
        ),
        (
            "/v1/profiles/new",
            json!({"servers": {"files": {"tools": "all", "version": "3.0.0"}}}),
            "profiles.new.servers.files.version",
        ),
    ] {
        assert_eq!(
            registry.put(path, &body).await.problem(422).errors[0].path,
            fault
        );
    }
    let read = registry.get("/v1/profiles/canary").await.json();
    assert_eq!(
        registry.put("/v1/profiles/canary", &read).await.revision(),
        1,
        "its pin keeps its lock"
    );
}

/// The canary's version of `files` alone is locked, and depends on `deep` under another name.
fn teams() -> Value {
    let mut document = policy(&["files", "tracker"]);
    document["profiles"] = json!({
        "everyone": {"servers": {"files": "read"}},
        "canary": {"groups": ["canary"], "servers": {"files": {"tools": "all", "version": "2.0.0"}, "tracker": ["search"]}},
    });
    let integrity = format!("sha512-{}==", "A".repeat(86));
    let tree = json!({
        "@acme/server": {"version": "2.0.0", "integrity": integrity},
        "@acme/server > alias": {"name": "deep", "version": "1.5.0", "integrity": integrity},
    });
    let lock = json!({"pin": {"npm": "@acme/server", "version": "2.0.0"}, "tree": {"npm": tree}, "tools": {}});
    document["locks"] = json!({"format": 1, "servers": {"files": [lock]}});
    document
}

async fn member(registry: &Registry, group: &str) -> Device {
    let invite = registry.invite(json!({"groups": [group]})).await;
    registry.device_of(&invite, json!({})).await
}

async fn digest(device: &Device) -> String {
    device.lease().await.claims().policy.to_string()
}

async fn effective(device: &Device) -> VerifiedPolicy {
    let lease = device.lease().await;
    let path = format!("/v1/blobs/{}", lease.claims().policy);
    VerifiedPolicy::new(lease, device.caller.get(&path).await.body).unwrap()
}

async fn pins(device: &Device) -> Vec<String> {
    let policy = effective(device).await;
    let pins = policy
        .servers_at(0)
        .map(|(name, server)| format!("{name} {}", server.unwrap().launch.version));
    pins.collect()
}
