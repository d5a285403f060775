//! Leases, long polls and blobs.

use std::io::Read;

use flate2::read::GzDecoder;
use mcp_roster_policy::{Position, VerifiedPolicy};
use serde_json::json;

use crate::harness::{Engine, Exchange, Registry, policy};

on_both_engines!(
    a_lease_names_a_blob_that_holds_the_policy,
    only_the_devices_own_current_lease_gets_304,
    a_publish_ends_the_long_polls_on_every_replica,
    a_long_poll_ends_when_its_lease_stops_being_young,
    a_replica_never_answers_a_device_with_an_older_revision,
    only_recent_blobs_are_kept,
);

async fn a_lease_names_a_blob_that_holds_the_policy(engine: Engine) {
    let registry = Registry::start(engine).await;
    let mut published = policy(&["files"]);
    published["settings"] = json!({"valid_for": "2d"});
    registry.publish(&published).await;
    let device = registry.device().await;
    let lease = device.lease().await;
    let claims = lease.claims();
    let position = Position {
        epoch: 1,
        revision: 1,
        generation: 1,
    };
    assert_eq!(claims.position, position);
    assert_eq!(claims.expires_at - claims.issued_at, 2 * 86_400);

    let path = format!("/v1/blobs/{}", claims.policy);
    let get = |header, value: &str| {
        device
            .caller
            .request("GET", &path)
            .header(header, value)
            .reply()
    };
    let plain = get("accept-encoding", "gzip;q=0, br").await;
    assert!(plain.header("cache-control").contains("immutable"));
    assert_eq!(get("if-none-match", plain.header("etag")).await.status, 304);
    let packed = get("accept-encoding", "br, gzip").await;
    assert_eq!(packed.header("content-encoding"), "gzip");
    let mut unpacked = Vec::new();
    GzDecoder::new(&packed.body[..])
        .read_to_end(&mut unpacked)
        .unwrap();
    assert_eq!(unpacked, plain.body);
    let verified = VerifiedPolicy::new(lease, plain.body).unwrap();
    assert!(
        verified
            .server_at(&"files".parse().unwrap(), 0)
            .unwrap()
            .allows("search")
    );
}

async fn only_the_devices_own_current_lease_gets_304(engine: Engine) {
    let registry = Registry::start(engine).await;
    let (device, other) = (registry.device().await, registry.device().await);
    let lease = device.lease().await;
    let unchanged = device.sync(lease.token(), 0).await;
    assert_eq!(
        (unchanged.status, unchanged.header("cache-control")),
        (304, "no-store")
    );
    for have in ["", "nonsense", other.lease().await.token()] {
        let reply = device.sync(have, 60).await;
        assert_eq!(reply.header("cache-control"), "no-store");
        device.verified(&reply);
    }
    // The same blob at a later revision.
    registry.publish(&policy(&["files"])).await;
    registry.publish(&policy(&[])).await;
    let renewed = device.claims(&device.sync(lease.token(), 0).await);
    assert_eq!(
        (renewed.position.revision, renewed.policy),
        (2, lease.claims().policy)
    );
}

async fn a_publish_ends_the_long_polls_on_every_replica(engine: Engine) {
    let registry = Registry::start(engine).await;
    let replica = registry.site.start(&[]).await;
    let device = registry.device().await;
    let remote = device.via(&replica);
    let (here, there) = tokio::join!(device.hold(), remote.hold());
    registry.publish(&policy(&["files"])).await;
    for held in [here, there] {
        assert_eq!(device.claims(&held.await.unwrap()).position.revision, 1);
    }
}

async fn a_long_poll_ends_when_its_lease_stops_being_young(engine: Engine) {
    let registry = Registry::start(engine).await;
    registry
        .publish(&json!({"settings": {"valid_for": "20s"}, "servers": {}}))
        .await;
    let device = registry.device().await;
    let lease = device.lease().await;
    let renewed = device.claims(&device.sync(lease.token(), u64::MAX).await);
    assert_eq!(renewed.position, lease.claims().position);
    assert!(renewed.issued_at >= lease.claims().issued_at + 2);
}

async fn a_replica_never_answers_a_device_with_an_older_revision(engine: Engine) {
    let registry = Registry::start(engine).await;
    let replica = registry.site.start(&[]).await;
    let device = registry.device().await;
    let remote = device.via(&replica);
    // Several rounds, since the replica's own poll may get there first in any one.
    for round in 0..6 {
        registry.publish(&policy(&[&format!("s{round}")])).await;
        let lease = device.lease().await;
        if round % 2 == 0 {
            assert_eq!(remote.sync(lease.token(), 0).await.status, 304);
        } else {
            let path = format!("/v1/blobs/{}", lease.claims().policy);
            assert_eq!(remote.caller.get(&path).await.status, 200);
        }
    }
}

async fn only_recent_blobs_are_kept(engine: Engine) {
    let registry = Registry::start(engine).await;
    let device = registry.device().await;
    let path = format!("/v1/blobs/{}", device.lease().await.claims().policy);
    for (name, status) in [("a", 200), ("b", 200), ("c", 200), ("d", 404)] {
        registry.publish(&policy(&[name])).await;
        assert_eq!(device.caller.get(&path).await.status, status);
    }
}
