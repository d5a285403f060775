//! Who may call what: a table written by hand, held against the spec and tried with every token.

use std::collections::BTreeSet;

use mcp_roster_policy::Digest;
use serde_json::{Value, json};

use crate::{
    harness::{Engine, Exchange, Registry, Reply, policy},
    spec::operations,
};

type Callers = &'static [&'static str];

const ANYONE: Callers = &[];
const READERS: Callers = &["admin", "publisher", "approver", "auditor"];
const PUBLISHERS: Callers = &["admin", "publisher"];
const APPROVERS: Callers = &["admin", "approver"];
const ADMINS: Callers = &["admin"];
const DEVICES: Callers = &["device"];
const INVITEES: Callers = &["invite"];

/// Every operation, and who may call it.
const TABLE: &[(&str, Callers)] = &[
    ("GET /docs", ANYONE),
    ("GET /healthz", ANYONE),
    ("GET /metrics", ANYONE),
    ("GET /openapi.json", ANYONE),
    ("GET /readyz", ANYONE),
    ("GET /v0.1/servers", READERS),
    ("GET /v0.1/servers/{name}/versions", READERS),
    ("GET /v0.1/servers/{name}/versions/{version}", READERS),
    ("GET /v1/audit", READERS),
    ("GET /v1/blobs/{sha256}", DEVICES),
    ("GET /v1/blocks", READERS),
    ("POST /v1/blocks", PUBLISHERS),
    ("DELETE /v1/blocks/{id}", PUBLISHERS),
    ("GET /v1/devices", READERS),
    ("GET /v1/devices/{id}", READERS),
    ("PATCH /v1/devices/{id}", ADMINS),
    ("DELETE /v1/devices/{id}", ADMINS),
    ("GET /v1/devices/{id}/history", READERS),
    ("POST /v1/devices/{id}/readmit", ADMINS),
    ("POST /v1/enroll", INVITEES),
    ("GET /v1/explain", READERS),
    ("GET /v1/export/{format}", READERS),
    ("GET /v1/invites", READERS),
    ("GET /v1/exceptions", READERS),
    ("POST /v1/exceptions", APPROVERS),
    ("GET /v1/exceptions/{id}", READERS),
    ("DELETE /v1/exceptions/{id}", APPROVERS),
    ("POST /v1/exceptions/{id}/decline", APPROVERS),
    ("POST /v1/exceptions/{id}/grant", APPROVERS),
    ("POST /v1/invites", ADMINS),
    ("PATCH /v1/invites/{id}", ADMINS),
    ("DELETE /v1/invites/{id}", ADMINS),
    ("GET /v1/keys", ANYONE),
    ("GET /v1/policy", READERS),
    ("PUT /v1/policy", PUBLISHERS),
    ("GET /v1/profiles", READERS),
    ("GET /v1/profiles/{name}", READERS),
    ("PUT /v1/profiles/{name}", PUBLISHERS),
    ("DELETE /v1/profiles/{name}", PUBLISHERS),
    ("POST /v1/policy/plan", READERS),
    ("GET /v1/proposals", READERS),
    ("GET /v1/proposals/{id}", READERS),
    ("DELETE /v1/proposals/{id}", PUBLISHERS),
    ("POST /v1/proposals/{id}/approve", APPROVERS),
    ("POST /v1/proposals/{id}/decline", APPROVERS),
    ("GET /v1/requests", DEVICES),
    ("POST /v1/requests", DEVICES),
    ("POST /v1/reports", DEVICES),
    ("GET /v1/review/budget", READERS),
    ("GET /v1/review/drift", READERS),
    ("GET /v1/review/history", READERS),
    ("GET /v1/review/reach", READERS),
    ("GET /v1/review/report", READERS),
    ("GET /v1/review/shadow", READERS),
    ("GET /v1/review/trifecta", READERS),
    ("GET /v1/review/unused", READERS),
    ("GET /v1/review/who", READERS),
    ("GET /v1/revisions", READERS),
    ("GET /v1/revisions/{n}", READERS),
    ("POST /v1/revisions/{n}/restore", PUBLISHERS),
    ("GET /v1/servers", READERS),
    ("GET /v1/servers/{name}", READERS),
    ("PUT /v1/servers/{name}", PUBLISHERS),
    ("DELETE /v1/servers/{name}", PUBLISHERS),
    ("GET /v1/session", READERS),
    ("DELETE /v1/session", READERS),
    ("GET /v1/sso", ANYONE),
    ("POST /v1/sso/device", ANYONE),
    ("POST /v1/sso/invite", ANYONE),
    ("POST /v1/sso/login", ANYONE),
    ("GET /v1/sync", DEVICES),
    ("GET /v1/tokens", READERS),
    ("POST /v1/tokens", ADMINS),
    ("DELETE /v1/tokens/{id}", ADMINS),
    ("GET /v1/webhooks", READERS),
    ("POST /v1/webhooks", ADMINS),
    ("DELETE /v1/webhooks/{id}", ADMINS),
];

on_both_engines!(every_operation_admits_only_the_callers_in_its_row);

async fn every_operation_admits_only_the_callers_in_its_row(engine: Engine) {
    let registry = Registry::start(engine).await;
    let (mut valid, expired) = (tokens(&registry).await, tokens(&registry).await);
    for (_, token) in &expired {
        let hash = Digest::of(token);
        let sql = format!("UPDATE tokens SET expires_at = 1 WHERE hash = '{hash}'");
        registry.site.execute(&sql).await;
    }
    let spec = registry.get("/openapi.json").await.json();
    for (method, pattern, operation) in operations(&spec) {
        let route = format!("{method} {pattern}");
        let row = TABLE.iter().find(|(name, _)| *name == route);
        let (_, callers) = row.unwrap_or_else(|| panic!("{route} has no row in the role table"));
        let call = async |token: Option<&str>| {
            let reply = attempt(&registry, token, &method, pattern, operation).await;
            let status = reply.status.to_string();
            let declared = operation["responses"].get(&status);
            assert!(declared.is_some(), "{route} does not declare {status}");
            reply
        };
        let is_admitted = |reply: &Reply| ![401, 403].contains(&reply.status) && reply.status < 500;
        if callers.is_empty() {
            assert!(is_admitted(&call(None).await), "{route}");
            continue;
        }

        let kind = Some(callers[0]).filter(|name| !READERS.contains(name));
        let forged = format!("roster_{}_{}", kind.unwrap_or("admin"), "0".repeat(64));
        let mut bad = vec![Some(forged), None];
        for ((name, token), (_, stale)) in valid.iter().zip(&expired) {
            let reply = call(Some(token)).await;
            if callers.contains(name) {
                assert!(is_admitted(&reply), "{route} as {name}: {}", reply.text());
                bad.extend([Some(stale.clone()), Some(Digest::of(token).to_string())]);
            } else {
                assert_eq!(reply.status, 403, "{route} as {name}");
                reply.problem(403);
            }
        }
        for token in bad {
            let reply = call(token.as_deref()).await;
            assert_eq!(reply.status, 401, "{route} with {token:?}");
            assert_eq!(reply.header("www-authenticate"), "Bearer");
            reply.problem(401);
        }
        if route == "DELETE /v1/session" {
            valid = tokens(&registry).await;
        }
    }
}

#[tokio::test]
async fn the_spec_names_the_same_operations_and_callers_as_the_table() {
    let registry = Registry::start(Engine::Sqlite).await;
    let spec = registry.get("/openapi.json").await.json();
    let described = BTreeSet::from_iter(operations(&spec).map(|(method, pattern, operation)| {
        let alternatives = operation["security"].as_array().into_iter().flatten();
        let callers = alternatives.flat_map(|one| one.as_object().unwrap().keys());
        let callers = Vec::from_iter(callers.map(String::as_str));
        (format!("{method} {pattern}"), callers)
    }));
    let rows = TABLE.iter();
    let rows = rows.map(|(route, callers)| (route.to_string(), callers.to_vec()));
    let rows = BTreeSet::from_iter(rows);
    let unmatched = Vec::from_iter(described.symmetric_difference(&rows));
    assert!(unmatched.is_empty(), "only one of them has {unmatched:?}");
}

#[tokio::test]
async fn too_low_a_role_changes_nothing_and_is_told_which_it_needs() {
    let registry = Registry::start(Engine::Sqlite).await;
    let approver = registry.person("ada", "approver").await;
    let problem = approver
        .put("/v1/policy", &policy(&["files"]))
        .await
        .problem(403);
    assert_eq!(problem.kind, "urn:roster:problem:role-too-low");
    let expected = "needs the role admin or publisher, and your token has approver";
    assert!(problem.detail.contains(expected), "{}", problem.detail);
    let publisher = registry.person("bo", "publisher").await;
    assert_eq!(publisher.publish(&policy(&["tracker"])).await, 1);
}

/// One new token for each caller that the table can name.
async fn tokens(registry: &Registry) -> Vec<(&'static str, String)> {
    let mut tokens = vec![
        ("device", registry.device().await.caller.token.unwrap()),
        ("invite", registry.invite(json!({})).await.secret),
    ];
    for role in READERS {
        tokens.push((role, registry.person(role, role).await.token.unwrap()));
    }
    tokens
}

/// The request names nothing that exists, so an admitted caller may still get 404 or 422.
async fn attempt(
    registry: &Registry,
    token: Option<&str>,
    method: &str,
    pattern: &str,
    operation: &Value,
) -> Reply {
    let segments = pattern.split('/').map(|segment| match segment {
        "{sha256}" => "0".repeat(64),
        parameter if parameter.starts_with('{') => "999".to_owned(),
        literal => literal.to_owned(),
    });
    let caller = token.map_or(registry.anonymous(), |token| registry.with_token(token));
    let request = caller.request(method, &Vec::from_iter(segments).join("/"));
    match operation.get("requestBody") {
        Some(_) => request.json(&json!({})).reply().await,
        None => request.reply().await,
    }
}
