//! Devices and invites after they are made: lists, regrouping, revocation and short lives.

use mcp_roster_policy::{Digest, VerifiedPolicy};
use serde_json::{Value, json};

use crate::harness::{Caller, Device, Engine, Exchange, Registry, Reply, eventually, policy};

on_both_engines!(
    regrouping_and_revoking_wake_a_long_poll_on_another_replica,
    a_device_that_is_answered_from_memory_is_never_set_back_and_loses_its_policy_at_once,
    a_replica_signs_nothing_for_a_device_that_another_has_just_revoked,
    a_revoked_managed_machine_cannot_enrol_until_it_is_readmitted,
    an_invite_can_be_regrouped_and_revoked,
    a_short_lived_device_ends_with_its_lease_and_is_deleted,
);

fn route(device: &Device) -> String {
    format!("/v1/devices/{}", device.trust.device)
}

async fn regroup(caller: &Caller, route: &str, groups: &[&str]) -> Reply {
    let request = caller.request("PATCH", route);
    request.json(&json!({"groups": groups})).reply().await
}

/// The generation of the lease in `reply`, and the servers that it grants.
async fn granted(device: &Device, reply: &Reply) -> (u64, Vec<String>) {
    let lease = device.verified(reply);
    let (generation, digest) = (lease.claims().position.generation, lease.claims().policy);
    let blob = device.caller.get(&format!("/v1/blobs/{digest}")).await;
    let policy = VerifiedPolicy::new(lease, blob.body).unwrap();
    (
        generation,
        policy.names().map(|name| name.to_string()).collect(),
    )
}

async fn regrouping_and_revoking_wake_a_long_poll_on_another_replica(engine: Engine) {
    let registry = Registry::start(engine).await;
    let mut document = policy(&["files"]);
    document["profiles"] = json!({"web": {"groups": ["web"], "servers": {"files": "all"}}});
    registry.publish(&document).await;
    let replica = registry.site.start(&[]).await;
    let device = registry.device().await.via(&replica);
    let bystander = registry.device().await.hold().await;

    let held = device.hold().await;
    for _ in 0..2 {
        let regrouped = regroup(&registry, &route(&device), &["web"]).await;
        assert_eq!(regrouped.json()["generation"], 2);
    }
    let woken = granted(&device, &held.await.unwrap()).await;
    assert_eq!(woken, (2, vec!["files".to_owned()]));

    let held = device.hold().await;
    let revoke = |tag| {
        registry
            .request("DELETE", &route(&device))
            .header("if-match", tag)
    };
    revoke("\"1\"").reply().await.problem(412);
    let read = registry.get(&route(&device)).await;
    assert_eq!(
        revoke(read.header("etag")).reply().await.json()["status"],
        "revoked"
    );
    assert_eq!(granted(&device, &held.await.unwrap()).await, (3, vec![]));
    assert!(!bystander.is_finished());
    regroup(&registry, &route(&device), &[]).await.problem(409);

    let history = registry
        .list(&format!("{}/history", route(&device)), 9)
        .await;
    let told = history
        .iter()
        .map(|it| json!([it["groups"], it["revoked"]]));
    assert_eq!(
        Value::from_iter(told),
        json!([[[], false], [["web"], false], [["web"], true]])
    );
    assert_eq!(history[1]["until"], history[2]["from"]);
    assert_eq!(history[2]["until"], Value::Null);
    for (query, expected) in [
        ("group=WEB", 1),
        ("status=active", 1),
        ("user=bo", 0),
        ("", 2),
    ] {
        let page = registry.get(&format!("/v1/devices?{query}")).await.json();
        assert_eq!(page["items"].as_array().unwrap().len(), expected, "{query}");
    }
}

async fn a_device_that_is_answered_from_memory_is_never_set_back_and_loses_its_policy_at_once(
    engine: Engine,
) {
    let registry = Registry::start(engine).await;
    let mut document = policy(&["files"]);
    document["profiles"] = json!({"web": {"groups": ["web"], "servers": {"files": "all"}}});
    registry.publish(&document).await;
    let replica = registry.site.start(&[]).await;
    let device = registry.device().await;
    let remote = device.via(&replica);
    remote.lease().await;

    // Several rounds, since the replica's own poll may get there first in any one.
    for (round, group) in ["web", "none", "web"].into_iter().enumerate() {
        regroup(&registry, &route(&device), &[group]).await;
        let lease = device.lease().await;
        if round == 0 {
            let path = format!("/v1/blobs/{}", lease.claims().policy);
            assert_eq!(remote.caller.get(&path).await.status, 200);
        }
        assert_eq!(remote.sync(lease.token(), 0).await.status, 304);
    }

    let lease = device.lease().await;
    let path = format!("/v1/blobs/{}", lease.claims().policy);
    assert_eq!(device.caller.get(&path).await.status, 200);
    registry.request("DELETE", &route(&device)).reply().await;
    device.caller.get(&path).await.problem(404);
    assert_eq!(
        granted(&device, &device.sync(lease.token(), 0).await).await,
        (5, vec![])
    );
}

async fn a_replica_signs_nothing_for_a_device_that_another_has_just_revoked(engine: Engine) {
    let registry = Registry::start(engine).await;
    registry.publish(&policy(&["files"])).await;
    let replica = registry.site.start(&[]).await;
    let publisher = replica.with_token(registry.token.as_ref().unwrap());

    let asking = registry.device().await.via(&replica);
    let outdated = asking.lease().await;
    publisher.publish(&policy(&["files", "git"])).await;
    registry.request("DELETE", &route(&asking)).reply().await;
    let answer = asking.sync(outdated.token(), 0).await;
    assert_eq!(granted(&asking, &answer).await, (2, vec![]));

    let waiting = registry.device().await.via(&replica);
    let held = waiting.hold().await;
    registry.request("DELETE", &route(&waiting)).reply().await;
    publisher.publish(&policy(&["files", "git", "time"])).await;
    assert_eq!(waiting.claims(&held.await.unwrap()).position.generation, 2);
}

async fn a_revoked_managed_machine_cannot_enrol_until_it_is_readmitted(engine: Engine) {
    let registry = Registry::start(engine).await;
    let invite = registry.invite(json!({"uses": 4})).await;
    let machine = |name: &str| json!({"machine": Digest::of(name)});
    let first = registry.device_of(&invite, machine("a")).await;
    let spare = registry.device_of(&invite, machine("a")).await;
    let revoked = registry.request("DELETE", &route(&first)).reply().await;
    assert_eq!(revoked.json()["also_revoked"], json!([spare.trust.device]));
    assert_eq!(
        registry.get(&route(&spare)).await.json()["status"],
        "revoked"
    );

    let refused = registry.enroll(&invite, machine("a")).await.problem(403);
    assert!(refused.detail.contains("readmit"), "{}", refused.detail);
    registry.device_of(&invite, machine("b")).await;

    let readmit = registry.request("POST", &format!("{}/readmit", route(&first)));
    let readmitted = readmit.reply().await.json();
    assert_eq!(
        (&readmitted["status"], &readmitted["barred"]),
        (&json!("revoked"), &json!(false))
    );
    let again = registry.device_of(&invite, machine("a")).await;
    registry
        .request("DELETE", &route(&first))
        .reply()
        .await
        .json();
    assert_eq!(
        registry.get(&route(&again)).await.json()["status"],
        "active"
    );
}

async fn an_invite_can_be_regrouped_and_revoked(engine: Engine) {
    let registry = Registry::start(engine).await;
    let invite = registry.invite(json!({"uses": 5, "groups": ["web"]})).await;
    let early = registry.device_of(&invite, json!({})).await;
    let listed = registry.list("/v1/invites", 1).await;
    assert_eq!(
        (&listed[0]["used"], &listed[0]["status"]),
        (&json!(1), &json!("active"))
    );
    let id = listed[0]["id"].as_str().unwrap();
    let own = format!("/v1/invites/{id}");

    regroup(&registry, &own, &["\u{202e}"]).await.problem(422);
    regroup(&registry, &own, &["ops"]).await.json();
    let late = registry.enroll(&invite, json!({})).await.json();
    assert_eq!(late["groups"], json!(["ops"]));

    let as_token = registry.request("DELETE", &format!("/v1/tokens/{id}"));
    as_token.reply().await.problem(404);
    registry.request("DELETE", &own).reply().await.json();
    let refused = registry.enroll(&invite, json!({})).await.problem(401);
    assert!(refused.detail.starts_with("the invite was revoked"));
    let early = registry.get(&route(&early)).await.json();
    assert_eq!(
        (&early["groups"], &early["status"]),
        (&json!(["web"]), &json!("active"))
    );
}

async fn a_short_lived_device_ends_with_its_lease_and_is_deleted(engine: Engine) {
    let registry = Registry::start(engine).await;
    let invite = registry.invite(json!({"ephemeral": "2h", "uses": 2})).await;
    let ended = registry.device_of(&invite, json!({})).await;
    let running = registry.device_of(&invite, json!({})).await;
    let lease = ended.lease().await.claims().clone();
    assert!((7_000..=7_200).contains(&(lease.expires_at - lease.issued_at)));

    let hash = Digest::of(ended.caller.token.as_ref().unwrap());
    let age = format!("UPDATE tokens SET expires_at = 1 WHERE hash = '{hash}'");
    registry.site.execute(&age).await;
    ended.sync("", 0).await.problem(401);
    // A process sweeps when it starts, and then once a minute.
    let _replica = registry.site.start(&[]).await;
    eventually("the sweep", async || {
        (registry.get(&route(&ended)).await.status == 404).then_some(())
    })
    .await;
    running.lease().await;
    let history = registry
        .list(&format!("{}/history", route(&ended)), 9)
        .await;
    assert!(history[0]["until"].is_string());
}
