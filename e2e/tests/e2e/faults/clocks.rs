//! A wrong clock is named as the cause, and leaves nothing behind once it is set right.

use mcp_roster_e2e::{DAY, Org, assert_contains, stub};

#[test]
fn a_clock_past_the_lease_is_named_and_the_shim_recovers_with_it() {
    ahead(30);
}

#[test]
fn a_clock_past_the_registrys_certificate_is_named_and_the_shim_recovers_with_it() {
    ahead(50 * 365);
}

#[test]
fn a_clock_that_is_behind_is_reported_and_stops_nothing() {
    let org = Org::builder()
        .flags(["--plain-http"])
        .allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    let slow = laptop.set_back(3 * DAY);
    // Each new lease tells the time.
    org.admin.allow("second", stub::entry(&[]));
    assert_contains!(
        slow.roster(&["sync"]).exits(0).stderr,
        "behind the registry's"
    );
    stub::assert_serves(&slow.connect("files"));

    org.admin.remove("second");
    let sync = laptop.roster(&["sync"]).exits(0);
    assert!(!sync.stderr.contains("clock"), "{sync:?}");
}

fn ahead(days: u32) {
    let org = Org::allowing("files", stub::entry(&[]));
    let (laptop, clock) = org.laptop().with_own_clock();
    clock.advance(days * DAY);
    assert_contains!(
        laptop.roster(&["sync"]).exits(1).stderr,
        "this machine's clock"
    );
    let host = laptop.connect("files");
    assert_contains!(host.instructions(), "this machine's clock");
    assert!(stub::starts(&laptop).is_empty());

    clock.set_right();
    host.wait_for_tools(&stub::TOOLS);
    org.admin.remove("files");
    host.wait_for_tools(&[]);
}
