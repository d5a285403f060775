//! Machines get through new signing keys, new CAs and restores without anyone touching them.

use std::fs;

use mcp_roster_e2e::{Behaviour, Laptop, Org, assert_contains, stub};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use serde_json::json;

use crate::lock_delivery::locked_policy;

#[test]
fn machine_that_was_off_through_two_key_rotations_and_a_new_ca_catches_up() {
    let mut org = Org::allowing("files", stub::entry(&[]));
    let (laptop, early_invite) = (org.laptop(), org.admin.invite());
    org.operate(&["rotate-key"]).exits(0);
    org.rotate_ca();
    org.operate(&["rotate-key"]).exits(0);
    let revision = org.admin.remove("files");

    let synced = laptop.roster(&["sync", "--json"]).exits(0).json();
    assert_eq!(
        (&synced["revision"], &synced["servers"]),
        (&json!(revision), &json!([]))
    );
    laptop.roster(&["status"]).exits(0);
    Laptop::unenrolled()
        .roster(&["enroll", &early_invite])
        .exits(0);
    // The same registry, so there is nothing to ask.
    laptop.roster(&["enroll", &org.admin.invite()]).exits(0);
}

#[test]
fn retired_key_opens_the_cache_but_signs_nothing_new() {
    let org = Org::builder()
        .with_front()
        .allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    let old_answer = org.front().last_lease();
    let old_cache = fs::read(laptop.state("policy.cache")).unwrap();
    let asked = org.front().requests("/v1/keys");
    org.operate(&["rotate-key"]).exits(0);
    org.registry.wait_for_log("loaded a revision", 0);
    laptop.roster(&["sync"]).exits(0);
    laptop.roster(&["sync"]).exits(0);
    assert_eq!(org.front().requests("/v1/keys"), asked + 1);

    org.front().replay(old_answer);
    assert_contains!(laptop.roster(&["sync"]).exits(1).stderr, "has retired");
    // As after a crash between saving the new key and saving its first lease.
    org.front().set(Behaviour::Down);
    fs::write(laptop.state("policy.cache"), old_cache).unwrap();
    stub::assert_serves(&laptop.connect("files"));
}

#[test]
fn running_hosts_notice_nothing_of_a_new_key_or_ca() {
    let mut org = Org::allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    let hosts = [laptop.connect("files"), laptop.connect("files")];
    hosts.iter().for_each(stub::assert_serves);
    org.operate(&["rotate-key"]).exits(0);
    org.admin.change("files", "tools", json!({"echo": "read"}));
    hosts.iter().for_each(|host| host.wait_for_tools(&["echo"]));
    assert_eq!(stub::starts(&laptop).len(), 2);

    // The poll's connection outlives the CA, and the lock needs a new one.
    org.rotate_ca();
    org.admin.publish(locked_policy("first"));
    hosts
        .iter()
        .for_each(|host| host.wait_for_tools(&stub::TOOLS));
}

#[test]
fn given_certificate_takes_over_but_another_registry_never_gets_the_token() {
    let mut org = Org::start();
    let (laptop, early_invite) = (org.laptop(), org.admin.invite());
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
        .distinguished_name
        .push(rcgen::DnType::CommonName, "Corporate CA");
    let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let (key, params) = (
        KeyPair::generate().unwrap(),
        CertificateParams::new(["127.0.0.1".to_owned()]),
    );
    let leaf = params.unwrap().signed_by(&key, &ca).unwrap();
    for (name, pem) in [
        ("ca", ca.pem()),
        ("cert", leaf.pem()),
        ("key", key.serialize_pem()),
    ] {
        fs::write(org.folder().join(name), pem).unwrap();
    }
    let enrolment = fs::read(laptop.state("device.json")).unwrap();

    org.restart(&["--data-dir", "impostor"]);
    assert_contains!(laptop.roster(&["sync"]).exits(1).stderr, "certificate");
    org.registry.wait_for_log("/v1/keys", 0);
    assert!(!org.registry.log().contains("/v1/sync"));
    assert_eq!(fs::read(laptop.state("device.json")).unwrap(), enrolment);

    org.restart(&[
        "--data-dir",
        "data",
        "--tls-cert",
        "cert",
        "--tls-key",
        "key",
        "--tls-ca",
        "ca",
    ]);
    laptop.roster(&["sync"]).exits(0);
    Laptop::unenrolled()
        .roster(&["enroll", &early_invite])
        .exits(0);
}

#[test]
fn server_removed_after_the_backup_does_not_come_back_unnoticed() {
    let org = Org::allowing("files", stub::entry(&[]));
    let (laptop, was_off) = (org.laptop(), org.laptop());
    org.operate(&["backup", "old.backup"]).exits(0);
    let host = laptop.connect("files");
    stub::assert_serves(&host);
    org.admin.remove("files");
    host.wait_for_tools(&[]);

    org.operate(&["restore", "old.backup", "--yes"]).exits(0);
    host.wait_for_log("has suspended leases");
    assert_contains!(
        was_off.roster(&["sync"]).exits(1).stderr,
        "roster-server recover"
    );
    assert_contains!(laptop.roster(&["status"]).stdout, "restored from a backup");
    let review = org.operate(&["recover", "--dry-run"]).exits(0).stdout;
    assert_contains!(review, "server.delete files");

    org.operate(&["recover", "--allow-edits"]).exits(0);
    org.admin.remove("files");
    org.operate(&["recover", "--yes"]).exits(0);
    for machine in [&laptop, &was_off] {
        assert_eq!(
            machine.roster(&["sync", "--json"]).exits(0).json()["servers"],
            json!([])
        );
    }
    assert_eq!(stub::starts(&laptop).len(), 1);
    org.admin.allow("files", stub::entry(&[]));
    laptop.roster(&["sync"]).exits(0);
    host.wait_for_tools(&stub::TOOLS);
}
