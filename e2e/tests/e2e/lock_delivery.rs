//! How a lock gets from the registry to a machine, and what happens when it cannot.

use std::fs;

use mcp_roster_e2e::{Behaviour, Laptop, Org, assert_contains, stub};
use serde_json::{Value, json};

#[test]
fn lock_is_kept_for_use_offline_and_checked_on_every_load() {
    let org = Org::builder().with_front().start();
    org.admin.publish(locked_policy("first"));
    let laptop = org.laptop();
    stub::assert_serves(&laptop.connect("files"));
    org.front().set(Behaviour::Down);
    stub::assert_serves(&laptop.connect("files"));

    let cached = laptop.state("locks").join(&cached_locks(&laptop)[0]);
    let genuine = fs::read_to_string(&cached).unwrap();
    fs::write(&cached, genuine.replace("first", "edited")).unwrap();
    assert_contains!(
        refusal(&laptop),
        "the copy of its lock on this machine is damaged"
    );

    org.front().set(Behaviour::Forward);
    stub::assert_serves(&laptop.connect("files"));
    assert_eq!(fs::read_to_string(&cached).unwrap(), genuine);
}

#[test]
fn lock_that_cannot_be_had_refuses_the_launch() {
    let org = Org::builder().with_front().start();
    let policy = locked_policy("first");
    org.admin.publish(policy.clone());
    let laptop = org.laptop();
    laptop.roster(&["sync"]).exits(0);

    org.front().set(Behaviour::Down);
    assert_contains!(refusal(&laptop), "its lock is not on this machine yet");
    org.front().set(Behaviour::Substitute {
        route: "/v1/blobs",
        body: locked_policy("forged")["locks"]["servers"]["files"][0].to_string(),
    });
    assert_contains!(refusal(&laptop), "not the lock that the policy names");
    assert!(stub::starts(&laptop).is_empty());
}

#[test]
fn changed_lock_brings_a_new_process_and_the_old_copy_is_pruned() {
    let org = Org::start();
    org.admin.publish(locked_policy("first"));
    let laptop = org.laptop();
    let host = laptop.connect("files");
    let (server, first) = (host.next_server(), cached_locks(&laptop));

    org.admin.publish(locked_policy("second"));
    server.wait_for_exit();
    stub::assert_serves(&host);
    laptop.roster(&["sync"]).exits(0);
    let kept = cached_locks(&laptop);
    assert!(kept.len() == 1 && kept != first, "{kept:?}");
}

pub fn locked_policy(instructions: &str) -> Value {
    let entry = stub::entry(&[]);
    let pin = json!({"command": entry["command"], "version": entry["version"]});
    let tools = stub::TOOLS.map(|name| {
        (
            name,
            json!([{"name": name, "inputSchema": {"type": "object"}}]),
        )
    });
    let lock =
        json!({"pin": pin, "instructions": [instructions], "tools": Value::from_iter(tools)});
    json!({
        "settings": {"require_locks": true},
        "servers": {"files": entry},
        "locks": {"format": 1, "servers": {"files": [lock]}},
    })
}

fn refusal(laptop: &Laptop) -> String {
    let host = laptop.connect("files");
    host.call("echo", json!({})).unwrap_err().message
}

fn cached_locks(laptop: &Laptop) -> Vec<String> {
    let files = fs::read_dir(laptop.state("locks")).unwrap();
    files
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .collect()
}
