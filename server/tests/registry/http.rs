//! What all routes share: problem documents, limits and entity tags.

use mcp_roster_policy::limits;
use serde_json::json;

use crate::harness::{Engine, Exchange, Registry, policy};

on_both_engines!(
    every_refusal_is_a_problem_document,
    strangers_and_oversized_bodies_are_refused_before_the_body_is_sent,
    a_body_is_held_to_its_limit_however_it_is_sent,
    reads_answer_304_until_they_change,
);

async fn every_refusal_is_a_problem_document(engine: Engine) {
    let registry = Registry::start(engine).await;
    for (method, path, body, status) in [
        ("GET", "/v1/nothing", "", 404),
        ("GET", "/v1/servers/absent", "", 404),
        ("POST", "/v1/policy", "", 405),
        ("GET", "/v1/servers/Not_A_Name", "", 400),
        ("GET", "/v1/servers/%ff", "", 400),
        ("GET", "/v1/revisions/-1", "", 400),
        ("GET", "/v1/revisions?limit=0", "", 400),
        ("GET", "/v1/revisions?limit=many", "", 400),
        ("GET", "/v1/audit?cursor=%00", "", 400),
        ("POST", "/v1/invites", "{", 400),
        ("POST", "/v1/invites", "[]", 400),
        ("PUT", "/v1/policy", "servers: [", 422),
    ] {
        registry
            .request(method, path)
            .body(body)
            .reply()
            .await
            .problem(status);
    }
    assert!(
        registry
            .request("POST", "/v1/policy")
            .reply()
            .await
            .header("allow")
            .contains("PUT")
    );
}

async fn strangers_and_oversized_bodies_are_refused_before_the_body_is_sent(engine: Engine) {
    let registry = Registry::start_with(engine, &["--plain-http"]).await;
    assert_eq!(registry.invite(json!({})).await.ca, None);
    for (method, path, limit) in [
        ("PUT", "/v1/policy", limits::POLICY_BYTES),
        ("PUT", "/v1/servers/files", limits::REQUEST_BYTES),
        ("POST", "/v1/invites", limits::REQUEST_BYTES),
    ] {
        for (caller, length, status) in [
            (&*registry, limit, 100),
            (&*registry, limit + 1, 413),
            (&registry.anonymous(), limit, 401),
        ] {
            let headers = format!("Expect: 100-continue\r\nContent-Length: {length}");
            assert_eq!(
                caller.begin(method, path, &headers).await.status().await,
                status,
                "{path}"
            );
        }
    }
}

async fn a_body_is_held_to_its_limit_however_it_is_sent(engine: Engine) {
    let registry = Registry::start_with(engine, &["--plain-http"]).await;
    // More than the sockets buffer, from a client that reads nothing until it has sent it all.
    let body = " ".repeat(16 * limits::REQUEST_BYTES);
    for (header, wire) in [
        (format!("Content-Length: {}", body.len()), body.clone()),
        (
            "Transfer-Encoding: chunked".to_owned(),
            format!("{:x}\r\n{body}\r\n0\r\n\r\n", body.len()),
        ),
    ] {
        let mut connection = registry.begin("POST", "/v1/invites", &header).await;
        connection.send(&wire).await;
        assert_eq!(connection.status().await, 413);
    }
}

async fn reads_answer_304_until_they_change(engine: Engine) {
    let registry = Registry::start(engine).await;
    let paths = [
        "/v1/policy",
        "/v1/servers",
        "/v1/servers/a",
        "/v1/revisions",
        "/v1/audit",
    ];
    for path in paths {
        registry.publish(&policy(&["a"])).await;
        let tag = registry.get(path).await.header("etag").to_owned();
        let again = || {
            let tags = format!("\"other\", W/{tag}");
            registry
                .request("GET", path)
                .header("if-none-match", tags)
                .reply()
        };
        let unchanged = again().await;
        assert_eq!(
            (unchanged.status, unchanged.header("etag")),
            (304, &*tag),
            "{path}"
        );
        registry.publish(&policy(&["b"])).await;
        assert_ne!(again().await.status, 304, "{path}");
    }
}
