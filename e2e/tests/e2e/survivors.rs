//! However a server is ended, and however it resists, none of its processes is left.

use std::io::Write;

use mcp_roster_e2e::{HANDSHAKE, Handle, Host, Org, Process, real, stub};
use rustix::process::Signal;
use serde_json::{Value, json};

#[test]
fn real_server_that_ignores_end_of_input_leaves_no_process() {
    let org = Org::allowing("everything", real::everything("2025.11.25"));
    let laptop = org.laptop();
    let [removed, killed] = [(); 2].map(|()| {
        let host = laptop.connect("everything");
        assert_eq!(
            host.call("echo", json!({"message": "hi"})).unwrap(),
            "Echo: hi"
        );
        (family(&host), host)
    });

    killed.1.process.handle().kill();
    killed.0.iter().for_each(Handle::wait_for_exit);

    assert!(removed.0.iter().all(Handle::is_running));
    org.admin.remove("everything");
    removed.0.iter().for_each(Handle::wait_for_exit);
    assert!(removed.1.tools().is_empty());
}

#[test]
fn removal_ends_children_that_ignore_term_or_left_the_group() {
    let (org, host, family) = stubborn_family();
    org.admin.remove("files");
    family.iter().for_each(Handle::wait_for_exit);
    assert!(host.tools().is_empty());
}

#[test]
fn a_new_pin_ends_the_old_family_before_the_new_server_starts() {
    let (org, host, family) = stubborn_family();
    org.admin.pin("files", "2.0.0");
    host.next_server();
    assert!(!family.iter().any(Handle::is_running));
}

#[test]
fn a_crash_ends_the_children_too() {
    let (_org, host, family) = stubborn_family();
    host.call("misbehave", json!({"how": "crash"})).unwrap_err();
    family.iter().for_each(Handle::wait_for_exit);
}

#[test]
fn host_that_leaves_takes_the_family_with_it() {
    let (_org, host, family) = stubborn_family();
    host.close_input();
    host.process.handle().wait_for_exit();
    family.iter().for_each(Handle::wait_for_exit);
    host.leave().exits(0);
}

#[test]
fn killed_shim_takes_the_family_with_it() {
    for signal in [Signal::KILL, Signal::TERM] {
        let (_org, host, family) = stubborn_family();
        host.process.handle().signal(signal);
        family.iter().for_each(Handle::wait_for_exit);
    }
}

#[test]
fn server_that_never_reads_is_revoked() {
    let org = Org::allowing("files", stub::entry(&["--never-read", "--stubborn"]));
    let host = org.laptop().launch("files", HANDSHAKE);
    let unanswered = host.send("tools/list", json!({}));
    host.wait_for_log("stub: not reading");

    org.admin.remove("files");
    host.next_server().wait_for_exit();
    assert_eq!(host.answer(unanswered).unwrap()["tools"], json!([]));
}

#[test]
fn server_that_stops_reading_is_revoked_with_its_pipe_full() {
    let org = Org::allowing("files", stub::entry(&["--stubborn"]));
    let host = org.laptop().connect("files");
    host.call("misbehave", json!({"how": "stop_reading"}))
        .unwrap();
    let stuck = host.start_call("echo", json!({"text": "x".repeat(4 << 20)}));
    let list = host.send("tools/list", json!({}));
    host.request("ping", json!({})).unwrap();

    org.admin.remove("files");
    host.next_server().wait_for_exit();
    host.answer(stuck).unwrap_err();
    assert_eq!(host.answer(list).unwrap()["tools"], json!([]));
}

#[test]
fn server_that_floods_an_unread_stderr_is_revoked() {
    let org = Org::allowing("files", stub::entry(&["--stubborn"]));
    let laptop = org.laptop();
    let shim = Process::spawn_with_unread_stderr(laptop.roster_command(&["run", "files"]));
    let host = laptop.host(shim, HANDSHAKE).greeted();
    let pid = host
        .call("misbehave", json!({"how": "flood_stderr"}))
        .unwrap();
    let server = host.process.descendant(pid.parse().unwrap());

    org.admin.remove("files");
    host.wait_for_tools(&[]);
    server.wait_for_exit();
}

#[test]
fn server_of_a_host_that_never_reads_is_revoked() {
    let org = Org::allowing("files", stub::entry(&["--stubborn"]));
    let laptop = org.laptop();
    let mut shim = Process::spawn(laptop.roster_command(&["run", "files"]));
    let mut input = shim.take_stdin();
    let flood = json!({"name": "misbehave", "arguments": {"how": "flood_stdout"}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": flood});
    writeln!(input, "{call}").unwrap();
    shim.wait_for_log("stub: flooding", 0);
    let server = shim.descendant(stub::starts(&laptop)[0]);
    assert!(server.is_running());

    org.admin.remove("files");
    server.wait_for_exit();
    assert!(shim.handle().is_running());
}

/// A server that ignores TERM and the end of its input, with such a child in its process group, in
/// another group, in another session, and orphaned as a daemon.
fn stubborn_family() -> (Org, Host, Vec<Handle>) {
    let org = Org::allowing("files", stub::entry(&["--stubborn"]));
    let host = org.laptop().connect("files");
    let mut family = vec![host.next_server()];
    for leaves in [
        Value::Null,
        json!("group"),
        json!("session"),
        json!("daemon"),
    ] {
        let pid = host.call("misbehave", json!({"how": "fork", "leaves": leaves}));
        family.push(host.process.descendant(pid.unwrap().parse().unwrap()));
    }
    assert!(family.iter().all(Handle::is_running));
    (org, host, family)
}

/// The server and its keeper.
fn family(host: &Host) -> Vec<Handle> {
    let (server, family) = (host.next_server(), host.process.descendants());
    assert!(family.iter().any(|process| process.pid == server.pid));
    family
}
