//! When a change reaches a machine, and how much the machine asks of the registry for it.

use mcp_roster_e2e::{Behaviour, DAY, HANDSHAKE, HOUR, Host, Org, assert_contains, stub};
use rustix::process::Signal;
use serde_json::json;

const SYNC: &str = "/v1/sync";

#[test]
fn without_push_a_change_arrives_at_launch() {
    let org = without_push();
    let laptop = org.laptop();
    let running = laptop.connect("files");
    org.admin.change("files", "tools", json!({"echo": "read"}));
    assert_eq!(running.tools(), stub::TOOLS);

    assert_eq!(laptop.connect("files").tools(), ["echo"]);
    running.wait_for_tools(&["echo"]);
    assert_eq!(org.front().take_most_polls(), 0);
}

#[test]
fn without_push_the_first_call_after_a_days_sleep_meets_the_new_policy() {
    let org = without_push();
    let laptop = org.laptop();
    let host = laptop.connect("files");
    let server = host.next_server();
    org.admin.remove("files");
    let syncs = org.front().requests(SYNC);

    org.clock().advance(18 * HOUR);
    stub::assert_serves(&host);
    assert_eq!(org.front().requests(SYNC), syncs, "it is not due yet");

    org.clock().advance(6 * HOUR);
    assert_contains!(
        host.call("echo", json!({})).unwrap_err().message,
        "is not granted"
    );
    server.wait_for_exit();
    assert_eq!(stub::calls(&laptop), ["echo"]);
    assert_eq!(org.front().requests(SYNC), syncs + 1);
}

#[test]
fn without_push_an_idle_shim_has_the_change_within_a_day() {
    let org = without_push();
    let host = org.laptop().connect("files");
    let server = host.next_server();
    org.admin.remove("files");

    org.clock().advance(23 * HOUR);
    server.wait_for_exit();
    host.wait_for_tools(&[]);
}

#[test]
fn without_push_a_machine_that_stays_awake_rechecks_again_and_again() {
    let settings = json!({"push": false, "recheck": "1s"});
    let org = Org::builder()
        .with_front()
        .settings(settings)
        .allowing("files", stub::entry(&[]));
    let host = org.laptop().connect("files");
    for tool in ["echo", "describe"] {
        org.admin.change("files", "tools", json!({tool: "read"}));
        host.wait_for_tools(&[tool]);
    }
    assert_eq!(org.front().take_most_polls(), 0);
}

#[test]
fn lease_that_expired_in_a_sleep_is_renewed_without_a_restart() {
    let org = without_push();
    let host = org.laptop().connect("files");
    let server = host.next_server();

    org.clock().advance(8 * DAY);
    assert_eq!(stub::describe(&host)["pid"], server.pid);
}

#[test]
fn ten_shims_hold_one_long_poll_and_it_survives_its_holder() {
    let org = Org::builder()
        .with_front()
        .allowing("files", stub::entry(&[]));
    let (laptop, front) = (org.laptop(), org.front());
    let holder = laptop.connect("files");
    front.wait_for_open_polls(1);
    let syncs = front.requests(SYNC);
    let mut hosts = vec![holder];
    hosts.extend((1..10).map(|_| laptop.connect("files")));
    assert!(
        front.requests(SYNC) < syncs + 9,
        "the poll should spare launches their sync"
    );
    assert_all_follow(&org, &hosts, "echo");
    assert_eq!(front.take_most_polls(), 1);

    // Which shim takes over is not known, so all but one go, gently and by force in turn.
    while hosts.len() > 1 {
        let leaving = hosts.remove(0);
        if hosts.len() % 2 == 1 {
            leaving.leave().exits(0);
        } else {
            leaving.process.handle().kill();
            leaving.process.handle().wait_for_exit();
        }
        assert_all_follow(&org, &hosts, "describe");
        front.wait_for_open_polls(1);
        front.take_most_polls();
        assert_all_follow(&org, &hosts, "echo");
        assert_eq!(front.take_most_polls(), 1);
    }
    drop(hosts);
    front.wait_for_open_polls(0);
}

#[test]
fn others_sync_when_the_holder_of_the_poll_is_suspended() {
    let org = Org::builder()
        .with_front()
        .allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    let holder = laptop.connect("files");
    org.front().wait_for_open_polls(1);
    let other = laptop.connect("files");
    holder.process.handle().signal(Signal::STOP);

    org.admin.change("files", "tools", json!({"echo": "read"}));
    other.wait_for_tools(&["echo"]);
    org.admin.remove("files");
    other.next_server().wait_for_exit();

    holder.process.handle().signal(Signal::CONT);
    holder.next_server().wait_for_exit();
}

#[test]
fn launch_waits_for_a_registry_that_is_a_little_slow() {
    let org = without_push();
    let (laptop, front) = (org.laptop(), org.front());
    org.admin.remove("files");
    front.set(Behaviour::Hang);
    let syncs = front.requests(SYNC);

    let host = laptop.launch("files", HANDSHAKE);
    let call = host.start_call("echo", json!({}));
    host.request("ping", json!({})).unwrap();
    front.wait_for_requests(SYNC, syncs + 1);
    front.set(Behaviour::Forward);
    assert_contains!(host.answer(call).unwrap_err().message, "is not granted");
    assert!(stub::starts(&laptop).is_empty());
}

#[test]
fn first_answer_that_comes_after_the_launch_is_still_applied() {
    let org = without_push();
    let laptop = org.laptop();
    org.admin.remove("files");
    org.front().set(Behaviour::Hang);
    let host = laptop.connect("files");
    stub::assert_serves(&host);

    org.front().set(Behaviour::Forward);
    host.wait_for_tools(&[]);
    host.next_server().wait_for_exit();
}

fn without_push() -> Org {
    Org::builder()
        .with_front()
        .with_clock()
        .settings(json!({"push": false}))
        .allowing("files", stub::entry(&[]))
}

fn assert_all_follow(org: &Org, hosts: &[Host], tool: &str) {
    org.admin.change("files", "tools", json!({tool: "read"}));
    hosts.iter().for_each(|host| host.wait_for_tools(&[tool]));
}
