//! The queries over the policy, the blast radius of a change, and the report.

mod doubts;
mod impact;
mod queries;
mod report;

use std::ops::Deref;

use serde_json::{Value, json};

use crate::harness::{Caller, Device, Engine, Exchange, Registry};

/// Revision 1 is [`document`]. Ada has two machines in `ops`, Bo one in `sales`, and Cy one in `ops` and `temps`.
/// Di's, in `ops`, is revoked.
struct Firm {
    registry: Registry,
    ada: Device,
    bo: Device,
    cy: Device,
}

impl Firm {
    async fn start(engine: Engine) -> Self {
        let registry = Registry::start(engine).await;
        registry.publish(&document()).await;
        let enrol = async |user: &str, groups: &[&str]| {
            let invite = registry
                .invite(json!({"user": user, "groups": groups}))
                .await;
            registry.device_of(&invite, json!({})).await
        };
        enrol("ada", &["ops"]).await;
        let (ada, bo) = (enrol("ada", &["ops"]).await, enrol("bo", &["sales"]).await);
        let (cy, di) = (
            enrol("cy", &["ops", "temps"]).await,
            enrol("di", &["ops"]).await,
        );
        let route = format!("/v1/devices/{}", di.trust.device);
        assert!(registry.request("DELETE", &route).reply().await.status < 300);
        Self {
            registry,
            ada,
            bo,
            cy,
        }
    }

    async fn ask(&self, query: &str) -> Value {
        self.get(&format!("/v1/review/{query}")).await.json()
    }

    /// Gives `user` every tool of `server` for a week.
    async fn except(&self, user: &str, server: &str) {
        let terms = json!({"user": user, "server": server, "until": "7d", "reason": "On call"});
        self.post("/v1/exceptions", &terms).await.json();
    }

    /// Has another person approve the proposal of that id.
    async fn approve(&self, approver: &str, id: u64) {
        let (approver, route) = (
            self.registry.person(approver, "approver").await,
            format!("/v1/proposals/{id}"),
        );
        let digest = approver.get(&route).await.json()["digest"].take();
        let request = approver.request("POST", &format!("{route}/approve"));
        let approved = request.json(&json!({"digest": digest})).reply().await;
        assert_eq!(approved.json()["status"], "applied");
    }
}

impl Deref for Firm {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.registry
    }
}

/// By another implementation of the tokenizer, `search` takes 21 or 37 tokens, `save` 96 and `wipe` 18.
fn document() -> Value {
    let tool = |name: &str, description: &str| json!({"name": name, "description": description, "inputSchema": {"type": "object"}, "title": "Not for the model"});
    let lock = json!({
        "pin": {"command": "files", "version": "1.0.0"},
        "tools": {
            "search": [
                tool("search", "Finds files by name."),
                tool("search", "Finds files by name, or by what they hold. <|endoftext|> 日本語"),
            ],
            "save": [tool("save", &"Writes a file. ".repeat(20))],
            "wipe": [tool("wipe", "Deletes everything.")],
        },
    });
    json!({
        "servers": {
            "files": {"command": "files", "version": "1.0.0", "risk": ["private_data"], "tools": {"search": "read", "save": "write"}},
            "notes": {"url": "https://Notes.example.com/mcp", "risk": ["private_data"], "tools": {"search": "read"}},
            "web": {"url": "http://localhost:9/mcp", "reaches": ["*.example.org"], "risk": ["untrusted_content"], "tools": {"fetch": "read"}},
            "mail": {"url": "https://mail.example.com/mcp", "risk": ["outbound"], "tools": {"list": "read", "send": "write"}},
            "plain": {"npm": "plain", "version": "1.0.0", "tools": {"add": "read"}},
        },
        "profiles": {
            "everyone": {"servers": {"files": "read", "plain": "all"}},
            "ops": {"groups": ["ops"], "servers": {"files": "all", "notes": "all", "web": "all", "mail": "all"}},
            "sales": {"groups": ["sales"], "servers": {"mail": "read"}},
            "temps": {"groups": ["temps"], "deny": ["web", "files/save"]},
        },
        "locks": {"format": 1, "servers": {"files": [lock]}},
    })
}
