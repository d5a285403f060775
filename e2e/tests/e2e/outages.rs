//! While the registry is out of reach, the cache serves until the lease expires, and no longer.

use std::fs;

use mcp_roster_e2e::{Behaviour, DAY, Org, assert_contains, stub};
use serde_json::json;

#[test]
fn cache_serves_until_expiry_while_the_registry_is_down() {
    outage(Behaviour::Down, "has been unreachable since");
}

#[test]
fn cache_serves_until_expiry_while_the_registry_hangs() {
    outage(Behaviour::Hang, "unreachable");
}

#[test]
fn cache_serves_until_expiry_while_the_registry_answers_503() {
    outage(Behaviour::Unavailable, "503");
}

#[test]
fn cache_serves_until_expiry_behind_a_sign_in_page() {
    outage(Behaviour::Nonsense, "a sign-in page may be in the way");
}

#[test]
fn a_stray_401_does_not_end_access() {
    outage(Behaviour::Unauthorized, "401");
}

#[test]
fn running_server_outlives_the_registry_and_stops_with_its_lease() {
    let org = Org::builder()
        .with_clock()
        .allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    let host = laptop.connect("files");
    let server = host.next_server();
    org.registry.handle().kill();
    host.wait_for_log("the cached policy holds until");

    org.clock().advance(6 * DAY);
    assert_eq!(stub::describe(&host)["pid"], server.pid);
    host.wait_for_log("servers will stop at");
    stub::assert_serves(&laptop.connect("files"));

    org.clock().advance(2 * DAY);
    let refusal = host.call("echo", json!({})).unwrap_err();
    assert_contains!(refusal.message, "lease expired");
    assert_contains!(refusal.message, "has been unreachable since");
    server.wait_for_exit();
    host.wait_for_tools(&[]);
}

#[test]
fn short_lease_stops_an_idle_server_in_real_time() {
    let org = Org::builder()
        .with_front()
        .settings(json!({"valid_for": "4s"}))
        .allowing("files", stub::entry(&[]));
    let host = org.laptop().connect("files");
    let server = host.next_server();

    org.front().set(Behaviour::Down);
    server.wait_for_exit();
    host.wait_for_log("lease expired");
}

#[test]
fn a_replayed_answer_does_not_extend_the_lease() {
    let org = Org::builder()
        .with_front()
        .with_clock()
        .allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    org.front().replay(org.front().last_lease());

    org.clock().advance(6 * DAY);
    assert_contains!(
        laptop.roster(&["sync"]).exits(0).stderr,
        "has not been renewed"
    );
    org.clock().advance(2 * DAY);
    assert_contains!(laptop.connect("files").instructions(), "lease expired");
    assert!(stub::starts(&laptop).is_empty());
}

#[test]
fn having_no_policy_is_not_mistaken_for_an_empty_one() {
    let org = Org::builder()
        .with_front()
        .allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    fs::remove_file(laptop.state("policy.cache")).unwrap();
    org.front().set(Behaviour::Down);

    let host = laptop.connect("files");
    assert_contains!(host.instructions(), "no policy yet");
    assert_contains!(host.instructions(), "unreachable");
    org.front().set(Behaviour::Forward);
    host.wait_for_tools(&stub::TOOLS);
}

fn outage(behaviour: Behaviour, cause: &str) {
    let org = Org::builder()
        .with_front()
        .with_clock()
        .allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    org.front().set(behaviour);

    org.clock().advance(6 * DAY);
    stub::assert_serves(&laptop.connect("files"));

    org.clock().advance(DAY);
    let host = laptop.connect("files");
    let refusal = host.call("echo", json!({})).unwrap_err().message;
    for reason in [host.instructions(), &refusal] {
        assert_contains!(reason, "lease expired");
        assert_contains!(reason, cause);
        assert!(!reason.contains("not granted"), "{reason}");
    }
    assert_eq!(stub::starts(&laptop).len(), 1);

    org.front().set(Behaviour::Forward);
    host.wait_for_tools(&stub::TOOLS);
}
