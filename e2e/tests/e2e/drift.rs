//! The design's drift table with real processes. Its last row is in `survivors`, and expiry in `outages`.

use mcp_roster_e2e::{HANDSHAKE, Laptop, NpmMirror, Org, STATELESS, assert_contains, stub};
use rustix::process::Signal;
use serde_json::{Value, json};

#[test]
fn server_that_is_not_granted_starts_once_it_is() {
    let org = Org::start();
    let laptop = org.laptop();
    for (name, revision) in [("first", HANDSHAKE), ("second", STATELESS)] {
        let earlier = stub::starts(&laptop);
        let host = laptop.launch(name, revision).greeted();
        let reason = format!("`{name}` is not granted");
        assert_contains!(host.instructions(), reason);
        host.wait_for_log(&reason);
        assert!(host.tools().is_empty());
        assert_contains!(host.call("echo", json!({})).unwrap_err().message, reason);
        assert_eq!(stub::starts(&laptop), earlier);

        org.admin.allow(name, stub::entry(&[]));
        host.wait_for_tools(&stub::TOOLS);
        stub::assert_serves(&host);
    }
}

#[test]
fn shim_on_a_machine_that_is_not_enrolled_starts_its_server_once_it_is() {
    let org = Org::allowing("files", stub::entry(&[]));
    let laptop = Laptop::unenrolled();
    let host = laptop.connect("files");
    assert_contains!(host.instructions(), "not enrolled");
    assert!(host.tools().is_empty());

    laptop.roster(&["enroll", &org.admin.invite()]).exits(0);
    host.wait_for_tools(&stub::TOOLS);
}

#[test]
fn removed_server_is_stopped_while_the_host_stays_connected() {
    let org = Org::allowing("files", stub::entry(&[]));
    let host = org.laptop().connect("files");
    let server = host.next_server();
    let in_flight = stub::hold_a_call(&host);

    org.admin.remove("files");
    host.wait_for_tools(&[]);
    server.wait_for_exit();
    assert_contains!(
        host.answer(in_flight).unwrap_err().message,
        "is not granted"
    );
    let refusal = host.call("echo", json!({})).unwrap_err();
    assert_eq!(refusal.code, -32602);
    assert_contains!(refusal.message, "`files` is not granted");

    org.admin.restore(1);
    host.wait_for_tools(&stub::TOOLS);
    assert_eq!(stub::describe(&host)["pid"], host.next_server().pid);
}

#[test]
fn changed_pin_arguments_or_environment_each_bring_a_new_process() {
    let org = Org::allowing("files", stub::entry(&[]));
    let host = org.laptop().connect("files");
    let mut server = host.next_server();
    for (key, value) in [
        ("version", json!("1.0.1")),
        ("args", stub::entry(&["--new"])["args"].take()),
        ("env", json!({"COLOUR": "green"})),
    ] {
        org.admin.change("files", key, value);
        let next = host.next_server();
        assert!(!server.is_running(), "two servers ran at once");
        host.wait_for_tools_changed();
        assert_eq!(stub::describe(&host)["pid"], next.pid);
        server = next;
    }
    let last = stub::describe(&host);
    assert_eq!(last["args"], json!(["--new"]));
    assert_eq!(last["env"]["COLOUR"], "green");
}

#[test]
fn old_server_serves_while_the_new_one_installs() {
    let mirror = NpmMirror::with_versions(&["1.0.0", "2.0.0"]);
    let org = Org::builder()
        .settings(mirror.settings())
        .allowing("files", NpmMirror::entry("1.0.0"));
    let host = org.laptop().connect("files");
    let old = host.next_server();

    mirror.stall();
    org.admin.pin("files", "2.0.0");
    mirror.wait_for_downloads(2);
    assert_eq!(stub::describe(&host)["pid"], old.pid);

    mirror.resume();
    let new = host.next_server();
    assert_eq!(stub::describe(&host)["pid"], new.pid);
    assert!(!old.is_running());
}

#[test]
fn call_in_flight_finishes_on_the_old_server_and_new_calls_wait_for_the_new() {
    let org = Org::allowing("files", stub::entry(&[]));
    let host = org.laptop().connect("files");
    let old = host.next_server();
    let in_flight = stub::hold_a_call(&host);

    org.admin.pin("files", "2.0.0");
    host.wait_for_log("waiting for its calls");
    let waiting = host.start_call("describe", json!({}));
    // The shim reads in order, so it has the call once it answers this.
    host.request("ping", json!({})).unwrap();
    old.signal(Signal::USR1);
    assert_contains!(
        host.answer(in_flight).unwrap().to_string(),
        format!("released by {}", old.pid)
    );
    assert_contains!(
        host.answer(waiting).unwrap().to_string(),
        host.next_server().pid.to_string()
    );
}

#[test]
fn call_that_never_ends_does_not_keep_an_old_pin_alive() {
    let org = Org::allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    let host = laptop.connect("files");
    let old = host.next_server();
    let in_flight = stub::hold_a_call(&host);

    org.admin.pin("files", "2.0.0");
    assert_contains!(
        host.answer(in_flight).unwrap_err().message,
        "was replaced before it answered"
    );
    old.wait_for_exit();
    stub::assert_serves(&host);
    assert_eq!(stub::calls(&laptop), ["misbehave", "echo"]);
}

#[test]
fn new_server_is_told_the_state_of_the_session() {
    let mut entry = stub::entry(&[]);
    entry["capabilities"] = json!(["resources"]);
    let org = Org::allowing("files", entry);
    let laptop = org.laptop();
    let host = laptop.launch("files", "2025-06-18").greeted();
    let old = host.next_server();
    host.request("logging/setLevel", json!({"level": "debug"}))
        .unwrap();
    host.request("resources/subscribe", json!({"uri": "stub://note"}))
        .unwrap();
    stub::assert_serves(&host);

    org.admin.pin("files", "2.0.0");
    let new = host.next_server();
    stub::assert_serves(&host);
    let heard = |pid| -> Vec<Value> {
        let messages = stub::received(&laptop, pid).into_iter();
        messages
            .map(|message| json!([message["method"], message["params"]]))
            .collect()
    };
    let replayed = heard(new.pid);
    assert_eq!(replayed, heard(old.pid));
    assert_eq!(replayed[0][1]["protocolVersion"], "2025-06-18");
    assert_eq!(replayed[2], json!(["logging/setLevel", {"level": "debug"}]));
    assert_eq!(
        replayed[3],
        json!(["resources/subscribe", {"uri": "stub://note"}])
    );
}

#[test]
fn old_server_never_resumes_when_the_new_one_fails() {
    let mirror = NpmMirror::with_versions(&["1.0.0"]);
    let org = Org::builder()
        .settings(mirror.settings())
        .allowing("files", NpmMirror::entry("1.0.0"));
    let laptop = org.laptop();
    let host = laptop.connect("files");
    let old = host.next_server();
    stub::assert_serves(&host);

    org.admin.pin("files", "9.9.9");
    old.wait_for_exit();
    let failure = host.call("echo", json!({})).unwrap_err();
    assert_contains!(failure.message, "the install failed");
    assert_contains!(failure.message, "9.9.9");
    assert_eq!(stub::starts(&laptop), [old.pid]);

    org.admin.restore(1);
    host.wait_for_tools(&stub::TOOLS);
}

#[test]
fn changed_permissions_need_no_restart() {
    let org = Org::allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    let host = laptop.connect("files");
    let server = host.next_server();

    org.admin.change(
        "files",
        "tools",
        json!({"echo": "deny", "forbidden": "write"}),
    );
    host.wait_for_tools(&["forbidden"]);
    assert_contains!(
        host.call("echo", json!({})).unwrap_err().message,
        "denies it"
    );
    host.call("forbidden", json!({})).unwrap();
    assert_eq!(stub::calls(&laptop), ["forbidden"]);
    assert_eq!(stub::starts(&laptop), [server.pid]);
}

#[test]
fn crashed_server_is_relaunched_and_its_calls_are_not_resent() {
    let org = Org::allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    let host = laptop.connect("files");
    let crashed = host.next_server();
    let in_flight = stub::hold_a_call(&host);

    let fatal = host.start_call("misbehave", json!({"how": "crash"}));
    for call in [in_flight, fatal] {
        assert_contains!(host.answer(call).unwrap_err().message, "ended unexpectedly");
    }
    stub::assert_serves(&host);
    assert_eq!(stub::starts(&laptop), [crashed.pid, host.next_server().pid]);
    assert_eq!(stub::calls(&laptop), ["misbehave", "misbehave", "echo"]);
}

#[test]
fn server_that_keeps_crashing_is_given_up_on_until_its_entry_changes() {
    let org = Org::allowing("files", stub::entry(&["--crash-at-start"]));
    let laptop = org.laptop();
    let host = laptop.connect("files");
    host.wait_for_log("given up after 5 tries");
    assert_contains!(
        host.call("echo", json!({})).unwrap_err().message,
        "given up"
    );
    assert_eq!(stub::starts(&laptop).len(), 5);

    org.admin.allow("files", stub::entry(&[]));
    host.wait_for_tools(&stub::TOOLS);
}
