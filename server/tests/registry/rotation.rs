//! New signing keys and CAs, while replicas run.

use std::fs;

use mcp_roster_policy::{
    Digest, LeaseError,
    wire::{Keys, SyncResponse},
};
use serde_json::json;

use crate::{
    harness::{Caller, Engine, Registry, eventually},
    startup::assert_refused,
};

on_both_engines!(running_replicas_take_up_a_new_key_and_a_new_ca);

async fn running_replicas_take_up_a_new_key_and_a_new_ca(engine: Engine) {
    let registry = Registry::start(engine).await;
    let (site, replica) = (&registry.site, registry.site.start(&[]).await);
    let device = registry.device().await;
    let remote = device.via(&replica);
    let (here, there) = tokio::join!(device.hold(), remote.hold());
    let rotated = site.operate(&["rotate-key"]).await;

    let keys: Keys = replica.get("/v1/keys").await.parsed();
    let trust = device.trust.follow(&keys).unwrap();
    assert_eq!(json!(trust.key.fingerprint()), rotated["key"]);
    assert_eq!(
        registry.invite(json!({})).await.key,
        trust.key.fingerprint()
    );
    for held in [here, there] {
        let lease = held.await.unwrap().parsed::<SyncResponse>().lease;
        assert_eq!(
            device.trust.verify(&lease, None),
            Err(LeaseError::ForeignKey)
        );
        trust.verify(&lease, None).unwrap();
        assert_eq!(device.sync(&lease, 0).await.status, 304);
    }

    let old_ca = site.read("ca.pem");
    let rotated = site.operate(&["rotate-ca"]).await;
    let new_ca = eventually("ca.pem", async || {
        Some(site.read("ca.pem")).filter(|ca| *ca != old_ca)
    })
    .await;
    assert_eq!(json!(Digest::of(&new_ca)), rotated["ca"]);
    for url in [&registry.url, &replica.url] {
        let connects = async |ca: &str| {
            Caller::new(url, ca)
                .request("GET", "/healthz")
                .send()
                .await
                .ok()
        };
        eventually("the new certificate", async || connects(&new_ca).await).await;
        assert!(connects(&old_ca).await.is_none());
    }
    let nonce = "7".repeat(64);
    let keys: Keys = Caller::new(&replica.url, &new_ca)
        .get(&format!("/v1/keys?nonce={nonce}"))
        .await
        .parsed();
    let statement = trust.ca_statement(&keys, &nonce).unwrap();
    assert_eq!(keys.ca, Some(new_ca));
    assert!(statement.history.contains(&Some(Digest::of(old_ca))));
    // The retired ones have no private half left to sign with.
    assert_eq!(site.count("keys WHERE sealed != ''").await, 2);
    assert_eq!(site.count("audit WHERE action LIKE '%.rotate'").await, 2);
}

#[tokio::test]
async fn nothing_is_rotated_under_the_wrong_key_file() {
    let registry = Registry::start(Engine::Sqlite).await;
    fs::write(registry.site.file("other.key"), "ab".repeat(32)).unwrap();
    for operation in ["rotate-key", "rotate-ca"] {
        let arguments = [operation, "--key-file", "data/other.key"];
        assert_refused(&registry.site.run(&arguments).await, "is not the one");
    }
    assert_eq!(registry.site.count("keys").await, 2);
}
