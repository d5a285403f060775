//! The suspension after a database has gone back, and `recover`.

use mcp_roster_policy::{
    Lease, SigningKey,
    wire::{Keys, SyncResponse},
};
use serde_json::{Value, json};

use crate::harness::{Engine, Exchange, Registry, Reply, policy};

on_both_engines!(
    what_a_restore_brings_back_is_shown_and_can_be_removed_before_any_lease,
    revocations_outlast_a_restore_over_the_database_that_knew_them,
    a_device_that_shows_a_lost_revocation_after_the_recovery_is_revoked_again,
    restoring_one_backup_twice_gives_a_higher_epoch_each_time,
    only_a_signed_lease_ahead_of_the_database_suspends_it,
);

async fn what_a_restore_brings_back_is_shown_and_can_be_removed_before_any_lease(engine: Engine) {
    let registry = Registry::start(engine).await;
    let (site, mut device) = (&registry.site, registry.device().await);
    registry.publish(&policy(&["files", "leaky"])).await;
    registry.admin("mallory").await;
    let file = site.back_up("old").await;
    registry
        .request("DELETE", "/v1/servers/leaky")
        .reply()
        .await
        .revision();
    for name in ["new", "newer"] {
        registry.publish(&policy(&["files", name])).await;
    }
    site.operate(&["rotate-key"]).await;
    let keys: Keys = registry.get("/v1/keys").await.parsed();
    device.trust = device.trust.follow(&keys).unwrap();
    let (before, held) = (device.lease().await, device.hold().await);

    site.operate(&["restore", &file, "--yes"]).await;
    assert_suspended(&held.await.unwrap());
    assert_suspended(&device.sync(before.token(), 0).await);
    assert_suspended(&registry.put("/v1/policy", &policy(&["files"])).await);
    assert_suspended(&registry.post("/v1/revisions/0/restore", &json!({})).await);
    let block = json!({"npm": "evil", "reason": "malware"});
    let block = registry.post("/v1/blocks", &block).await.json();
    let lift = format!("/v1/blocks/{}", block["id"].as_str().unwrap());
    assert_suspended(&registry.request("DELETE", &lift).reply().await);
    assert_eq!(registry.get("/readyz").await.status, 200);
    assert_eq!(registry.metric("roster_suspended").await, 1.0);

    let asked = site.run(&["recover"]).await;
    assert_eq!(asked.code, Some(2));
    for shown in [
        "leaky  ",
        "server.delete leaky",
        "of mallory",
        "evil",
        "have had revision 4",
        "add --yes",
    ] {
        assert!(asked.stderr.contains(shown), "{shown}: {}", asked.stderr);
    }
    site.operate(&["recover", "--allow-edits"]).await;
    assert_eq!(
        registry
            .request("DELETE", "/v1/servers/leaky")
            .reply()
            .await
            .revision(),
        3
    );
    let review = site.operate(&["recover", "--dry-run"]).await;
    assert_eq!(names(&review["servers"]), ["files"]);
    assert_suspended(&device.sync("", 0).await);

    site.operate(&["recover", "--yes"]).await;
    // Under the key that is newer than the backup, and above a revision that is higher than its own.
    let lease = device
        .sync(before.token(), 0)
        .await
        .parsed::<SyncResponse>()
        .lease;
    let lease = device.trust.verify(&lease, Some(before.claims().position));
    assert_eq!(lease.unwrap().claims().position.revision, 3);
    assert_eq!(registry.publish(&policy(&[])).await, 4);
    assert_eq!(
        site.operate(&["recover"]).await,
        json!({"suspended": false})
    );
    assert_eq!(site.count("audit WHERE action LIKE 'registry.%'").await, 3);
}

async fn revocations_outlast_a_restore_over_the_database_that_knew_them(engine: Engine) {
    let registry = Registry::start(engine).await;
    registry.publish(&policy(&["files"])).await;
    let (kept, stolen) = (registry.device().await, registry.device().await);
    let (mallory, invite) = (
        registry.admin("mallory").await,
        registry.invite(json!({})).await,
    );
    let file = registry.site.back_up("old").await;
    revoke(&registry, &stolen.trust.device).await;
    assert_eq!(
        mallory
            .request("DELETE", "/v1/session")
            .reply()
            .await
            .status,
        200
    );
    let moved = format!("/v1/devices/{}", kept.trust.device);
    let regroup = registry
        .request("PATCH", &moved)
        .json(&json!({"groups": ["sales"]}));
    assert_eq!(regroup.reply().await.status, 200);
    let invitee = registry.with_token(&invite.secret);
    assert_eq!(invitee.post("/v1/enroll", &json!({})).await.status, 200);
    let nothing = stolen.lease().await.claims().policy;

    registry.site.operate(&["restore", &file, "--yes"]).await;
    assert_eq!(
        registry.site.operate(&["recover", "--yes"]).await["devices"],
        1
    );
    assert_eq!(stolen.lease().await.claims().policy, nothing);
    assert_ne!(kept.lease().await.claims().policy, nothing);
    assert_eq!(
        registry.get(&moved).await.json()["groups"],
        json!(["sales"])
    );
    mallory.get("/v1/policy").await.problem(401);
    invitee.post("/v1/enroll", &json!({})).await.problem(401);
    assert_eq!(registry.get("/v1/policy").await.status, 200);
}

async fn a_device_that_shows_a_lost_revocation_after_the_recovery_is_revoked_again(engine: Engine) {
    let registry = Registry::start(Engine::Sqlite).await;
    registry.publish(&policy(&["files"])).await;
    let (kept, stolen) = (registry.device().await, registry.device().await);
    let file = registry.site.back_up("old").await;
    revoke(&registry, &stolen.trust.device).await;
    let (granted, revoked) = (kept.lease().await, stolen.lease().await);
    assert_ne!(granted.claims().policy, revoked.claims().policy);

    let site = registry.site.successor(engine).await;
    site.operate(&["restore", &file]).await;
    site.operate(&["recover", "--yes", "--revoke-tokens"]).await;
    let server = site.start(&[]).await;
    server.get("/v1/policy").await.problem(401);
    for (device, held) in [(kept, granted), (stolen, revoked)] {
        for have in [held.token(), ""] {
            let lease = device.claims(&device.via(&server).sync(have, 0).await);
            assert_eq!(lease.policy, held.claims().policy);
        }
    }
    assert_eq!(site.count("audit WHERE action = 'device.revoke'").await, 1);
}

async fn restoring_one_backup_twice_gives_a_higher_epoch_each_time(engine: Engine) {
    let registry = Registry::start(Engine::Sqlite).await;
    let device = registry.device().await;
    let (file, mut held) = (registry.site.back_up("old").await, device.lease().await);
    for _ in 0..2 {
        // Each into an empty database, and with no word from the device before `recover`.
        let site = registry.site.successor(engine).await;
        site.operate(&["restore", &file]).await;
        site.operate(&["recover", "--yes"]).await;
        let server = site.start(&[]).await;
        let lease = device.verified(&device.via(&server).sync(held.token(), 0).await);
        assert!(lease.claims().position.epoch > held.claims().position.epoch);
        held = lease;
    }
}

async fn only_a_signed_lease_ahead_of_the_database_suspends_it(engine: Engine) {
    let registry = Registry::start(engine).await;
    let (site, device, other) = (
        &registry.site,
        registry.device().await,
        registry.device().await,
    );
    registry.publish(&policy(&["files"])).await;
    let honest = device.lease().await;
    let mut claims: Lease = honest.claims().clone();
    claims.position.revision = 99;
    let key = SigningKey::from_pkcs8(&SigningKey::generate().unwrap()).unwrap();
    let foreign = key.sign(&claims).unwrap();
    let mut parts: Vec<&str> = honest.token().split('.').collect();
    parts[1] = foreign.split('.').nth(1).unwrap();
    for bare in [&foreign, &parts.join(".")] {
        assert_eq!(
            device.claims(&device.sync(bare, 0).await).position.revision,
            1
        );
    }

    // The last stands for a recovery on a machine whose clock was far ahead.
    for (column, forward, clue) in [
        ("registry SET revision", 1, "revision_seen"),
        ("devices SET generation", 1, "regrouped_or_revoked"),
        ("registry SET epoch", 1_i64 << 50, "devices_ahead"),
    ] {
        let name = column.rsplit(' ').next().unwrap();
        let shift = async |by: i64| {
            site.execute(&format!("UPDATE {column} = {name} + ({by})"))
                .await;
            // A snapshot takes the history of memberships back with it.
            if name == "generation" {
                let history = format!("UPDATE memberships SET serial = serial + ({by}) * 100");
                site.execute(&history).await;
                // After any write, the registry reads it at once.
                registry.invite(json!({})).await;
            }
            assert_eq!(registry.get("/readyz").await.status, 200);
        };
        shift(forward).await;
        let ahead = device.lease().await;
        shift(-forward).await;
        other.verified(&other.sync(ahead.token(), 0).await);

        assert_suspended(&device.sync(ahead.token(), 0).await);
        assert_suspended(&other.sync("", 0).await);
        assert_suspended(&registry.put("/v1/policy", &policy(&[])).await);
        let review = site.operate(&["recover", "--yes"]).await;
        assert!(
            ![json!(null), json!([]), json!(0)].contains(&review[clue]),
            "{review}"
        );
        let renewed = device.claims(&device.sync(ahead.token(), 0).await);
        assert!(renewed.position > ahead.claims().position);
    }

    site.operate(&["suspend"]).await;
    assert_suspended(&device.sync("", 0).await);
}

#[tokio::test]
async fn nobody_enrols_during_a_suspension_and_what_it_refuses_is_in_the_audit_log() {
    let registry = Registry::start(Engine::Sqlite).await;
    let (site, invite) = (&registry.site, registry.invite(json!({})).await);
    site.operate(&["suspend"]).await;
    assert_suspended(&registry.put("/v1/policy", &policy(&["files"])).await);
    site.operate(&["recover", "--allow-edits"]).await;
    assert_suspended(&registry.enroll(&invite, json!({})).await);
    let refusals = "audit WHERE action = 'refused' AND after_json LIKE '%suspended%'";
    assert_eq!(site.count(refusals).await, 2);
    site.operate(&["recover", "--yes"]).await;
    assert_eq!(registry.enroll(&invite, json!({})).await.status, 200);
}

async fn revoke(registry: &Registry, device: &str) {
    let path = format!("/v1/devices/{device}");
    assert_eq!(registry.request("DELETE", &path).reply().await.status, 200);
}

#[track_caller]
fn assert_suspended(reply: &Reply) {
    assert_eq!(reply.problem(503).kind, "urn:roster:problem:suspended");
}

fn names(items: &Value) -> Vec<&str> {
    let items = items.as_array().unwrap().iter();
    items.map(|item| item["name"].as_str().unwrap()).collect()
}
