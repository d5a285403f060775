//! Shutdowns, outages, departing clients and logs.

use serde_json::{Value, json};
use sqlx::{Connection, Executor};

use crate::harness::{Engine, Exchange, PASSWORD, Registry, eventually, policy};

on_both_engines!(
    a_shutdown_ends_long_polls_and_lets_a_write_finish,
    a_write_whose_client_has_left_still_reaches_devices,
    without_its_database_the_registry_signs_nothing_and_then_recovers,
    no_secret_is_logged_or_stored,
);

async fn a_shutdown_ends_long_polls_and_lets_a_write_finish(engine: Engine) {
    let mut registry = Registry::start_with(engine, &["--plain-http"]).await;
    let held = registry.device().await.hold().await;
    let body = policy(&["files"]).to_string();
    let headers = format!("Expect: 100-continue\r\nContent-Length: {}", body.len());
    let mut write = registry.begin("PUT", "/v1/policy", &headers).await;
    assert_eq!(write.status().await, 100);

    registry.server.process.terminate();
    assert_eq!(held.await.unwrap().status, 304);
    write.send(&body).await;
    assert_eq!(write.status().await, 200);
    let finished = registry.server.process.finish().await;
    assert_eq!(finished.code, Some(0));
    assert_eq!(finished.stdout, format!("listening on {}\n", registry.url));
    assert!(!finished.stderr.contains("gave up"));
    assert_eq!(
        registry
            .site
            .start(&[])
            .await
            .get("/v1/policy")
            .await
            .header("etag"),
        "\"1\""
    );
}

async fn a_write_whose_client_has_left_still_reaches_devices(engine: Engine) {
    let registry = Registry::start_with(engine, &["--plain-http"]).await;
    let device = registry.device().await;
    let mut database = registry.site.database().await;
    let mut obstacle = database.begin().await.unwrap();
    obstacle
        .execute("UPDATE registry SET epoch = epoch")
        .await
        .unwrap();

    let body = policy(&["files"]).to_string();
    let headers = format!("Expect: 100-continue\r\nContent-Length: {}", body.len());
    let mut write = registry.begin("PUT", "/v1/policy", &headers).await;
    assert_eq!(write.status().await, 100);
    write.send(&body).await;
    let before_leaving = device.hold().await;
    drop(write);
    let after_leaving = device.hold().await;
    obstacle.rollback().await.unwrap();
    for held in [before_leaving, after_leaving] {
        assert_eq!(device.claims(&held.await.unwrap()).position.revision, 1);
    }
}

async fn without_its_database_the_registry_signs_nothing_and_then_recovers(engine: Engine) {
    let mut registry = Registry::start(engine).await;
    registry
        .publish(&json!({"settings": {"valid_for": "100s"}, "servers": {}}))
        .await;
    let device = registry.device().await;
    // Its lease falls due during the outage, long after its token was checked.
    let held = device.hold().await;
    registry.site.take_database_down().await;
    registry.server.process.logs("lost the database").await;

    let other = policy(&["files"]);
    let replies = tokio::join!(
        registry.get("/readyz"),
        registry.get("/v1/policy"),
        registry.put("/v1/policy", &other),
        device.sync("", 0),
    );
    for reply in <[_; 4]>::from(replies)
        .into_iter()
        .chain([held.await.unwrap()])
    {
        reply.problem(503);
        assert_eq!(reply.header("retry-after"), "5");
    }
    assert_eq!(registry.get("/healthz").await.status, 200);

    registry.site.bring_database_up().await;
    let is_ready = async || (registry.get("/readyz").await.status == 200).then_some(());
    eventually("readiness", is_ready).await;
    assert_eq!(registry.publish(&other).await, 2);
    assert_eq!(device.lease().await.claims().position.revision, 2);
}

async fn no_secret_is_logged_or_stored(engine: Engine) {
    let mut registry = Registry::start(engine).await;
    let invite = registry.invite(json!({})).await;
    let device = registry.device().await;
    let lease = device.lease().await;
    let (admin_token, device_token) = (
        registry.token.clone().unwrap(),
        device.caller.token.clone().unwrap(),
    );
    device.sync(lease.token(), 0).await;
    registry.enroll(&invite, json!({})).await.json();
    registry
        .with_token(&invite.encode())
        .get("/v1/policy")
        .await
        .problem(401);
    registry
        .get(&format!("/{admin_token}?token={admin_token}"))
        .await
        .problem(404);
    registry
        .get(&format!("/v1/servers/{device_token}"))
        .await
        .problem(400);
    registry
        .request("PUT", "/v1/policy")
        .body(admin_token.clone())
        .reply()
        .await
        .problem(422);

    let mut kept = registry.get("/v1/audit").await.json().to_string();
    let rows =
        sqlx::query_scalar("SELECT id || hash || person FROM tokens UNION SELECT sealed FROM keys");
    let stored: Vec<String> = rows
        .fetch_all(&mut registry.site.database().await)
        .await
        .unwrap();
    kept.extend(stored);
    registry.server.process.terminate();
    let log = registry.server.process.finish().await.stderr;
    let lines: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let syncs = lines.iter().filter(|line| line["route"] == "/v1/sync");
    assert_eq!(Vec::from_iter(syncs.map(|line| &line["status"])), [200]);
    kept.push_str(&log);

    let key = registry.site.read("secret.key");
    let whole = [
        &*admin_token,
        &device_token,
        &invite.secret,
        &invite.encode(),
        lease.token(),
        key.trim(),
        PASSWORD,
    ];
    for secret in whole {
        assert!(!kept.contains(&secret[secret.len() - 20..]), "{secret}");
    }
}
