//! `roster enroll`, and the registries that it must not trust.

use mcp_roster_e2e::{Behaviour, DAY, Laptop, Org, assert_contains, stub};
use mcp_roster_policy::{Digest, Invite};
use serde_json::json;

#[test]
fn invite_is_taken_from_an_argument_stdin_or_the_environment() {
    let org = Org::allowing("files", stub::entry(&[]));
    let with_variable = || Laptop::unenrolled().with_variable("ROSTER_INVITE", org.admin.invite());
    for enrolled in [
        Laptop::unenrolled().roster(&["enroll", &org.admin.invite(), "--json"]),
        Laptop::unenrolled().roster_with_input(&["enroll", "-", "--json"], org.admin.invite()),
        with_variable().roster(&["enroll", "--json"]),
        with_variable().roster(&["sync", "--json"]),
    ] {
        let data = enrolled.exits(0).json();
        assert_eq!(
            (&data["revision"], &data["servers"]),
            (&json!(1), &json!(["files"]))
        );
    }
}

#[test]
fn foreign_key_or_ca_is_refused_before_the_secret_is_sent() {
    let org = Org::start();
    let honest: Invite = org.admin.invite().parse().unwrap();
    let foreign = Digest::of("another registry's");
    let laptop = Laptop::unenrolled();
    for (key, ca, cause) in [
        (foreign, honest.ca, "foreign signing key"),
        (honest.key, Some(foreign), "foreign CA"),
        (honest.key, None, "certificate"),
    ] {
        let invite = Invite::new(&honest.url, key, ca, &honest.secret).encode();
        assert_contains!(laptop.roster(&["enroll", &invite]).exits(1).stderr, cause);
        assert!(!laptop.state("device.json").exists());
    }
    // It is good for one use, so none of those spent it.
    laptop.roster(&["enroll", &honest.encode()]).exits(0);
}

#[test]
fn another_registry_at_the_invites_address_never_sees_the_secret() {
    let (org, impostor) = (Org::start(), Org::builder().with_front().start());
    let honest: Invite = org.admin.invite().parse().unwrap();
    let misdirected = Invite::new(impostor.front().url(), honest.key, None, &honest.secret);
    let refused = Laptop::unenrolled()
        .roster(&["enroll", &misdirected.encode()])
        .exits(1);
    assert_contains!(refused.stderr, "foreign signing key");
    assert_eq!(impostor.front().requests("/v1/enroll"), 0);
}

#[test]
fn bad_invites_each_say_what_is_wrong() {
    let org = Org::builder().with_front().with_clock().start();
    let laptop = Laptop::unenrolled();
    let refusal = |invite: &str, status| laptop.roster(&["enroll", invite]).exits(status).stderr;
    let (used, unused) = (org.admin.invite(), org.admin.invite());
    Laptop::unenrolled().roster(&["enroll", &used]).exits(0);

    assert_contains!(
        laptop.roster(&["enroll"]).exits(2).stderr,
        "no invite was given"
    );
    assert_contains!(refusal("hello", 2), "not an invite");
    assert_contains!(refusal(&unused[..60], 2), "damaged or cut short");
    assert_contains!(refusal(&used, 1), "used");
    org.clock().advance(8 * DAY);
    assert_contains!(refusal(&unused, 1), "expired");
    org.front().set(Behaviour::Down);
    assert_contains!(refusal(&unused, 1), "cannot reach the registry");
}

#[test]
fn moving_to_another_registry_needs_a_yes_and_takes_running_shims_along() {
    let (old, new) = (Org::allowing("files", stub::entry(&[])), Org::start());
    let laptop = old.laptop();
    let host = laptop.connect("files");
    let invite = new.admin.invite();
    assert_contains!(laptop.roster(&["enroll", &invite]).exits(2).stderr, "--yes");
    stub::assert_serves(&host);

    laptop.roster(&["enroll", &invite, "--yes"]).exits(0);
    host.next_server().wait_for_exit();
    new.admin.allow("files", stub::entry(&[]));
    host.wait_for_tools(&stub::TOOLS);
}
