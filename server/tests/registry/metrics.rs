//! `/metrics`.

use crate::harness::{Engine, Exchange, Registry, policy};

on_both_engines!(the_metrics_follow_requests_polls_and_the_database);

const YEAR: f64 = 365.0 * 86_400.0;

async fn the_metrics_follow_requests_polls_and_the_database(engine: Engine) {
    let mut registry = Registry::start(engine).await;
    let device = registry.device().await;
    let held = device.hold().await;
    registry.await_metric("roster_long_polls", 1.0).await;
    registry.publish(&policy(&["files"])).await;
    let now = device.claims(&held.await.unwrap()).issued_at as f64;
    for odd in ["one", "two"] {
        registry
            .get(&format!("/v1/servers/{odd}"))
            .await
            .problem(404);
        registry.request(odd, &format!("/{odd}")).reply().await;
    }
    for (series, value) in [
        ("roster_long_polls", 0.0),
        ("roster_revision", 1.0),
        ("roster_database_up", 1.0),
        ("roster_suspended", 0.0),
        (
            r#"roster_http_requests_total{method="GET",route="/v1/servers/{name}",status="404"}"#,
            2.0,
        ),
        (
            r#"roster_http_requests_total{method="other",route="other",status="404"}"#,
            2.0,
        ),
        (
            r#"roster_http_request_duration_seconds_count{method="GET",route="/v1/sync"}"#,
            1.0,
        ),
    ] {
        assert_eq!(registry.metric(series).await, value, "{series}");
    }
    for (certificate, years) in [("server", 1.0), ("ca", 20.0)] {
        let series =
            format!("roster_certificate_expiry_timestamp_seconds{{certificate=\"{certificate}\"}}");
        assert_eq!(
            ((registry.metric(&series).await - now) / YEAR).round(),
            years
        );
    }

    registry.site.take_database_down().await;
    assert_eq!(registry.metric("roster_database_up").await, 0.0);
    let probe = registry
        .site
        .run(&["--listen", registry.address(), "health"])
        .await;
    assert!(
        probe.code == Some(1) && probe.stderr.contains("503"),
        "{}",
        probe.stderr
    );
}

#[tokio::test]
async fn a_metrics_token_shuts_out_everyone_else() {
    let registry = Registry::start_with(Engine::Sqlite, &["--metrics-token", "s3cret"]).await;
    registry.anonymous().get("/metrics").await.problem(401);
    registry.get("/metrics").await.problem(401);
    assert_eq!(
        registry
            .with_token("s3cret")
            .metric("roster_database_up")
            .await,
        1.0
    );
}
