//! Plans, proposals and exceptions.

mod exceptions;
mod files;
mod proposals;
mod restores;
mod ways_round;

use std::ops::Deref;

use serde_json::{Value, json};

use crate::harness::{Caller, Engine, Exchange, Registry, Reply, server};

/// A registry whose revision 1 is [`document`]. It derefs to its first admin, who proposes.
struct Team {
    registry: Registry,
    /// An approver.
    bo: Caller,
}

impl Team {
    async fn start(engine: Engine, approvals: u32) -> Self {
        let registry = Registry::start(engine).await;
        registry.publish(&document(approvals)).await;
        let bo = registry.person("bo", "approver").await;
        Self { registry, bo }
    }

    async fn head(&self) -> u64 {
        self.get("/v1/revisions").await.json()["items"][0]["revision"]
            .as_u64()
            .unwrap()
    }

    /// The proposal as it now stands, with its steps.
    async fn read(&self, proposal: &Value) -> Value {
        self.get(&format!("/v1/proposals/{}", proposal["id"]))
            .await
            .json()
    }

    /// The audit log's actions that start so, oldest first, each with its person.
    async fn actions(&self, prefix: &str) -> Vec<String> {
        let rows = self.list("/v1/audit", 100).await;
        let rows = rows.iter().rev().map(|row| {
            ["action", "actor"]
                .map(|key| row[key].as_str().unwrap())
                .join(" ")
        });
        rows.filter(|row| row.starts_with(prefix)).collect()
    }

    /// A device of `user`, whose invite needs no approval.
    async fn laptop(&self, user: &str) -> Caller {
        let invite = self.invite(json!({"user": user})).await;
        let enrolled = self.enroll(&invite, json!({})).await.json();
        self.with_token(enrolled["token"].as_str().unwrap())
    }
}

impl Deref for Team {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.registry
    }
}

fn document(approvals: u32) -> Value {
    let mut files = server("1.0.0");
    files["tools"]["save"] = json!("write");
    json!({
        "settings": {"approvals": approvals},
        "servers": {"files": files, "tracker": server("1.0.0")},
        "profiles": {
            "everyone": {"servers": {"files": "read", "tracker": "read"}},
            "ops": {"groups": ["ops"], "users": ["olga"], "servers": {"files": "all"}},
            "canary": {"groups": ["canary"], "servers": {"files": {"tools": "read", "version": "2.0.0"}}},
            "temps": {"groups": ["temps"], "deny": ["tracker"]},
        },
    })
}

/// The body of a 202.
#[track_caller]
fn held(reply: Reply) -> Value {
    assert_eq!(reply.status, 202, "{}", reply.text());
    serde_json::from_slice(&reply.body).unwrap()
}

/// The last part of a refusal's `type`.
#[track_caller]
fn refused(reply: Reply, status: u16) -> String {
    reply
        .problem(status)
        .kind
        .rsplit(':')
        .next()
        .unwrap()
        .to_owned()
}

async fn approve(approver: &Caller, proposal: &Value) -> Reply {
    let route = format!("/v1/proposals/{}/approve", proposal["id"]);
    approver
        .post(&route, &json!({"digest": proposal["digest"]}))
        .await
}

async fn delete(caller: &Caller, route: &str) -> Reply {
    caller.request("DELETE", route).reply().await
}
