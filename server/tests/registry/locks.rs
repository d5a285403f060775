//! Locks: published with the policy, kept by unchanged pins, and served to devices.

use mcp_roster_policy::{Digest, Lock, VerifiedPolicy, limits};
use serde_json::{Value, json};

use crate::harness::{Engine, Exchange, Registry, policy, server};

on_both_engines!(
    locks_come_back_as_they_were_sent_in_either_syntax,
    a_pin_keeps_its_lock_until_it_moves,
    a_changed_lock_is_a_revision_that_can_be_undone,
    a_lock_is_stored_once_and_served_by_its_digest,
);

/// A lock for [`server`] at 1.0.0, with what a reader of policies is apt to mangle or refuse.
fn lock(description: &str) -> Value {
    let texts = [
        "1",
        "1.10",
        "1e3",
        "-0",
        "true",
        "True",
        "null",
        "~",
        "",
        " padded ",
        "a: b",
        "two\nlines\n",
        "\0\u{200b}\r",
        "${HOME}",
        "Authorization: Bearer abcdefghijklmnop0123456789",
        "-----BEGIN PRIVATE KEY-----",
    ];
    let schema = json!({
        "<<": {"type": "object"}, "Type": "x", "type": "y", "": [], " ": {}, "1": null, "null": false,
        "numbers": [0, -1, 1.0, 0.1, 1e21, 1.5e-7, u64::MAX, i64::MIN], "texts": texts,
        "long": "word ".repeat(5_000),
    });
    json!({
        "pin": {"npm": "@acme/server", "version": "1.0.0"},
        "tree": {"npm": {"@acme/server": {"version": "1.0.0", "integrity": format!("sha512-{}==", "A".repeat(86))}}},
        "tools": {"search": [{"name": "search", "description": description, "inputSchema": schema}]},
    })
}

async fn locks_come_back_as_they_were_sent_in_either_syntax(engine: Engine) {
    let registry = Registry::start(engine).await;
    let document = locked(&["files"], "first");
    registry.publish(&document).await;
    assert_eq!(locks(&registry).await, document["locks"]);
    for path in ["/v1/policy", "/v1/servers/files"] {
        for syntax in ["application/json", "application/yaml"] {
            let read = registry
                .request("GET", path)
                .header("accept", syntax)
                .reply()
                .await;
            let put = registry.request("PUT", path).header("content-type", syntax);
            assert_eq!(
                put.body(read.body).reply().await.revision(),
                1,
                "{path} in {syntax}"
            );
        }
    }
}

async fn a_pin_keeps_its_lock_until_it_moves(engine: Engine) {
    let registry = Registry::start(engine).await;
    let document = locked(&["a", "b", "c"], "first");
    registry.publish(&document).await;
    assert_eq!(registry.publish(&policy(&["a", "b", "c"])).await, 1);
    let mut rearranged = server("1.0.0");
    rearranged["args"] = json!(["--quiet"]);
    assert_eq!(
        registry.put("/v1/servers/a", &rearranged).await.revision(),
        2
    );
    assert_eq!(locks(&registry).await, document["locks"]);

    registry
        .put("/v1/servers/b", &server("2.0.0"))
        .await
        .revision();
    let mut moved = policy(&["a", "b", "c"]);
    moved["servers"]["c"] = server("2.0.0");
    registry.publish(&moved).await;
    assert_eq!(locks(&registry).await, locked(&["a"], "first")["locks"]);

    moved["locks"] = json!({"format": 1, "servers": {}});
    registry.publish(&moved).await;
    assert_eq!(locks(&registry).await, Value::Null);
}

async fn a_changed_lock_is_a_revision_that_can_be_undone(engine: Engine) {
    let registry = Registry::start(engine).await;
    registry.publish(&policy(&["files"])).await;
    let first = locked(&["files"], "first");
    assert_eq!(registry.publish(&first).await, 2);
    assert_eq!(registry.publish(&locked(&["files"], "second")).await, 3);
    let (before, after) = (digest("first").to_string(), digest("second").to_string());
    assert_eq!(
        registry.get("/v1/revisions/3").await.json()["summary"],
        format!("change files: lock {} -> {}", &before[..12], &after[..12])
    );
    let audit = &registry.get("/v1/audit").await.json()["items"][0];
    assert_eq!(audit["before"]["servers"]["files"]["lock"], before);
    assert_eq!(audit["after"]["servers"]["files"]["lock"], after);
    assert_eq!(
        registry.get("/v1/revisions/2").await.json()["policy"]["locks"],
        first["locks"]
    );

    for (revision, expected) in [(2, &first["locks"]), (1, &Value::Null)] {
        let restore = format!("/v1/revisions/{revision}/restore");
        registry.post(&restore, &json!({})).await.revision();
        assert_eq!(locks(&registry).await, *expected);
    }
}

async fn a_lock_is_stored_once_and_served_by_its_digest(engine: Engine) {
    let registry = Registry::start(engine).await;
    for description in ["first", "second", "first"] {
        registry.publish(&locked(&["a", "b"], description)).await;
    }
    assert_eq!(registry.site.count("locks").await, 2);

    let replica = registry.site.start(&[]).await;
    let device = registry.device().await.via(&replica);
    let blob = async |digest| device.caller.get(&format!("/v1/blobs/{digest}")).await.body;
    let lease = device.lease().await;
    let effective = blob(lease.claims().policy).await;
    let entry = VerifiedPolicy::new(lease, effective)
        .unwrap()
        .server_at(&"a".parse().unwrap(), 0);
    assert_eq!(entry.unwrap().launch.lock, Some(digest("first")));
    for description in ["first", "second"] {
        assert_eq!(
            Digest::of(blob(digest(description)).await),
            digest(description)
        );
    }
}

#[tokio::test]
async fn a_lock_that_fits_no_pin_is_refused() {
    let registry = Registry::start(Engine::Sqlite).await;
    let mut document = locked(&["gone", "moved"], "first");
    document["servers"] = json!({"moved": server("2.0.0")});
    let errors = registry
        .put("/v1/policy", &document)
        .await
        .problem(422)
        .errors;
    let paths: Vec<_> = errors.iter().map(|error| &error.path).collect();
    assert_eq!(paths, ["locks.servers.gone[0]", "locks.servers.moved[0]"]);
    assert!(
        errors
            .iter()
            .all(|error| error.message.contains("fits no pin"))
    );
}

#[tokio::test]
async fn require_locks_refuses_every_write_that_would_leave_a_server_without_one() {
    let registry = Registry::start(Engine::Sqlite).await;
    let mut strict = policy(&["files"]);
    strict["settings"] = json!({"require_locks": true});
    let unlocked = registry.put("/v1/policy", &strict).await;
    registry.publish(&locked(&["files"], "first")).await;
    assert_eq!(registry.publish(&strict).await, 2);
    let moved = registry.put("/v1/servers/files", &server("2.0.0")).await;
    for refusal in [unlocked, moved] {
        let errors = refusal.problem(422).errors;
        assert_eq!(errors[0].path, "servers.files");
        assert!(errors[0].message.contains("has no lock"), "{errors:?}");
    }
}

#[tokio::test]
async fn single_servers_cannot_add_up_past_the_values_that_one_document_may_hold() {
    let registry = Registry::start(Engine::Sqlite).await;
    // The reader of JSON counts every comma as a value, which makes this cheap to reach.
    let document = locked(&["files"], &",".repeat(limits::VALUES - 5_000));
    registry.publish(&document).await;
    let mut entry = server("1.0.0");
    entry["args"] = json!(vec!["a"; 5_000]);
    let refusal = registry.put("/v1/servers/other", &entry).await.problem(413);
    assert!(refusal.detail.contains("values"), "{}", refusal.detail);
}

fn locked(names: &[&str], description: &str) -> Value {
    let mut document = policy(names);
    let locks = names.iter().map(|name| (*name, json!([lock(description)])));
    document["locks"] = json!({"format": 1, "servers": Value::from_iter(locks)});
    document
}

async fn locks(registry: &Registry) -> Value {
    registry.get("/v1/policy").await.json()["locks"].take()
}

fn digest(description: &str) -> Digest {
    serde_json::from_value::<Lock>(lock(description))
        .unwrap()
        .digest()
}
