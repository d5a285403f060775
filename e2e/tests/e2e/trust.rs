//! A lease or policy that fails a check is refused with the cause, from the cache or the network.

use std::fs;

use mcp_roster_e2e::{Behaviour, Laptop, Org, assert_contains, stub};
use mcp_roster_policy::{Lease, SigningKey};
use serde_json::json;

#[test]
fn tampered_policy_in_the_cache_is_refused() {
    let (org, laptop) = enrolled();
    let widened = cache(&laptop).replace("\"echo\"", "\"forbidden\"");
    assert_cache_refused(&org, &laptop, &widened, "the policy was tampered with");
}

#[test]
fn tampered_lease_is_refused() {
    let (org, laptop) = enrolled();
    let honest = lease(&laptop);
    // Another lease's claims under this one's signature.
    let other = lease(&org.laptop());
    let (signed, _) = other.rsplit_once('.').unwrap();
    let forged = format!("{signed}.{}", honest.rsplit('.').next().unwrap());
    assert_lease_refused(&org, &laptop, &forged, "its signature does not match");
}

#[test]
fn garbage_in_place_of_a_lease_is_refused() {
    let (org, laptop) = enrolled();
    assert_lease_refused(&org, &laptop, "garbage", "malformed or unsigned");
}

#[test]
fn another_devices_lease_is_refused() {
    let (org, laptop) = enrolled();
    let theirs = lease(&org.laptop());
    assert_lease_refused(&org, &laptop, &theirs, "issued to another device");
}

#[test]
fn lease_under_a_foreign_key_is_refused() {
    let (org, laptop) = enrolled();
    let claims = Lease::claimed_by(&lease(&laptop)).unwrap();
    let key = SigningKey::from_pkcs8(&SigningKey::generate().unwrap()).unwrap();
    assert_lease_refused(
        &org,
        &laptop,
        &key.sign(&claims).unwrap(),
        "signed by a foreign key",
    );
}

#[test]
fn older_revision_is_refused() {
    let (org, laptop) = enrolled();
    let (old_lease, old_cache) = (lease(&laptop), cache(&laptop));
    org.admin.change("files", "description", json!("Newer"));
    laptop.roster(&["sync"]).exits(0);

    let cause = "is for revision 1, older than revision 2";
    assert_answer_refused(&org, &laptop, sync_answer(&old_lease), cause);
    assert_cache_refused(&org, &laptop, &old_cache, cause);
}

#[test]
fn policy_substituted_on_the_way_is_refused() {
    let (org, laptop) = enrolled();
    let old_policy = cache(&laptop).split_once('\n').unwrap().1.to_owned();
    org.admin.change("files", "description", json!("Newer"));
    let substitute = Behaviour::Substitute {
        route: "/v1/blobs",
        body: old_policy,
    };
    assert_answer_refused(&org, &laptop, substitute, "the policy was tampered with");
}

#[test]
fn replayed_lease_does_not_revive_a_removed_server() {
    let (org, laptop) = enrolled();
    let granting = org.front().last_lease();
    let host = laptop.connect("files");
    stub::assert_serves(&host);
    org.admin.remove("files");
    host.wait_for_tools(&[]);

    org.front().replay(granting);
    host.wait_for_log("older than revision 2");
    assert!(host.tools().is_empty());
    assert_eq!(stub::starts(&laptop).len(), 1);
}

fn enrolled() -> (Org, Laptop) {
    let org = Org::builder()
        .with_front()
        .allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    (org, laptop)
}

fn assert_lease_refused(org: &Org, laptop: &Laptop, bad: &str, cause: &str) {
    assert_answer_refused(org, laptop, sync_answer(bad), cause);
    let planted = cache(laptop).replace(&lease(laptop), bad);
    assert_cache_refused(org, laptop, &planted, cause);
}

/// The sync fails, the policy held stays in force, and the next good answer is taken.
fn assert_answer_refused(org: &Org, laptop: &Laptop, front: Behaviour, cause: &str) {
    let before = cache(laptop);
    org.front().set(front);
    assert_contains!(laptop.roster(&["sync"]).exits(1).stderr, cause);
    assert_contains!(laptop.roster(&["status"]).exits(0).stdout, cause);
    stub::assert_serves(&laptop.connect("files"));
    assert_eq!(cache(laptop), before);

    org.front().set(Behaviour::Forward);
    laptop.roster(&["sync"]).exits(0);
}

/// Nothing starts from the planted cache, and the machine mends itself once it reaches the registry.
fn assert_cache_refused(org: &Org, laptop: &Laptop, planted: &str, cause: &str) {
    org.front().set(Behaviour::Down);
    fs::write(laptop.state("policy.cache"), planted).unwrap();
    let starts = stub::starts(laptop);
    assert_contains!(laptop.roster(&["status"]).exits(1).stderr, cause);
    let host = laptop.connect("files");
    assert_contains!(host.instructions(), cause);
    assert_contains!(host.call("echo", json!({})).unwrap_err().message, cause);
    assert_eq!(stub::starts(laptop), starts);

    org.front().set(Behaviour::Forward);
    host.wait_for_tools(&stub::TOOLS);
    assert_ne!(cache(laptop), planted);
}

fn sync_answer(lease: &str) -> Behaviour {
    Behaviour::Substitute {
        route: "/v1/sync",
        body: json!({"lease": lease}).to_string(),
    }
}

fn cache(laptop: &Laptop) -> String {
    fs::read_to_string(laptop.state("policy.cache")).unwrap()
}

fn lease(laptop: &Laptop) -> String {
    cache(laptop).lines().next().unwrap().to_owned()
}
