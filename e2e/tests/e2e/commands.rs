//! `sync`, `status` and `explain`: their data and exit statuses.
//!
//! The harness fails any command of any test that prints a token.

use std::{fs, time::Instant};

use mcp_roster_e2e::{Behaviour, Laptop, Org, assert_contains, patience, stub};
use rustix::process::Signal;
use serde_json::{Value, json};

#[test]
fn sync_fetches_the_policy_and_fails_when_it_cannot() {
    let org = Org::builder().with_front().start();
    let laptop = org.laptop();
    org.admin.allow("files", stub::entry(&[]));
    assert_contains!(
        laptop.roster(&["sync"]).exits(0).stdout,
        "Revision 1 grants 1 server."
    );
    assert_eq!(
        laptop.roster(&["sync", "--json"]).exits(0).json()["servers"],
        json!(["files"])
    );

    org.front().set(Behaviour::Unavailable);
    let failed = laptop.roster(&["sync", "--json"]).exits(1);
    assert_contains!(failed.stderr, "503");
    assert_eq!(failed.stdout, "");
}

#[test]
fn status_shows_the_lease_the_grants_and_the_shims_without_the_network() {
    let org = Org::builder()
        .with_front()
        .allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    let requests = org.front().requests("/");
    let status = laptop.roster(&["status", "--json"]).exits(0).json();
    assert_eq!(org.front().requests("/"), requests);
    assert_eq!(status["registry"], org.front().url());
    assert_eq!(status["revision"], 1);
    assert_eq!(status["servers"][0]["tools"], json!(stub::TOOLS));
    assert_eq!(status["long_poll"], false);

    let host = laptop.connect("files");
    org.front().wait_for_open_polls(1);
    let status = status_once_it_says(&laptop, &format!("as process {}", host.next_server().pid));
    assert_eq!(status["long_poll"], true);
    assert_eq!(status["running"][0]["shim_pid"], host.process.handle().pid);

    drop(host);
    assert_eq!(
        laptop.roster(&["status", "--json"]).exits(0).json()["running"],
        json!([])
    );
}

#[test]
fn status_shows_a_crash() {
    let org = Org::allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    let host = laptop.connect("files");
    host.next_server();
    host.call("misbehave", json!({"how": "crash"})).unwrap_err();

    status_once_it_says(&laptop, &format!("as process {}", host.next_server().pid));
    assert_contains!(
        laptop.roster(&["status"]).exits(0).stdout,
        "ended unexpectedly"
    );
}

#[test]
fn explain_exits_3_for_what_is_not_granted() {
    let org = Org::start();
    let laptop = org.laptop();
    // Published after the enrolment, so `explain` must sync to know of it.
    org.admin.allow("files", stub::entry(&[]));
    for (subject, status, reason) in [
        (&["files"][..], 0, "`files` is granted"),
        (&["files", "echo"], 0, "`echo` on `files` is granted"),
        (&["files/echo"], 0, "`echo` on `files` is granted"),
        (
            &["files", "forbidden"],
            3,
            "`forbidden` on `files` is not granted",
        ),
        (&["other"], 3, "`other` is not granted"),
    ] {
        let words = laptop
            .roster(&[&["explain"], subject].concat())
            .exits(status);
        assert_contains!(
            if status == 0 {
                words.stdout
            } else {
                words.stderr
            },
            reason
        );
        let data = laptop
            .roster(&[&["explain", "--json"], subject].concat())
            .exits(status)
            .json();
        assert_eq!(
            (&data["granted"], &data["revision"]),
            (&json!(status == 0), &json!(1))
        );
        assert_contains!(data["reason"].as_str().unwrap(), reason);
    }
    laptop.roster(&["explain", "Not A Name"]).exits(2);
}

#[test]
fn commands_fail_with_the_next_step_on_a_machine_that_is_not_enrolled() {
    let laptop = Laptop::unenrolled();
    for command in [&["sync"][..], &["status"], &["explain", "files"]] {
        assert_contains!(
            laptop.roster(command).exits(1).stderr,
            "roster enroll INVITE"
        );
    }
    assert_eq!(
        laptop.roster(&["status", "--json"]).exits(1).json()["enrolled"],
        false
    );
}

#[test]
fn no_token_is_printed_even_from_a_damaged_file() {
    let org = Org::allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    let device = fs::read_to_string(laptop.state("device.json")).unwrap();
    let token = &serde_json::from_str::<Value>(&device).unwrap()["token"];
    // The harness looks for these prefixes.
    assert!(token.as_str().unwrap().starts_with("roster_device_"));
    assert!(org.admin.token().starts_with("roster_admin_"));
    laptop.connect("files").leave().exits(0);

    fs::write(
        laptop.state("device.json"),
        json!({"format": token}).to_string(),
    )
    .unwrap();
    assert_contains!(laptop.roster(&["status"]).exits(1).stderr, "is damaged");
    laptop.connect("files").leave().exits(0);

    org.registry.handle().signal(Signal::TERM);
    assert_contains!(org.registry.finish().exits(0).stderr, "/v1/enroll");
}

/// A shim writes its note after the line on stderr, and no event marks that.
fn status_once_it_says(laptop: &Laptop, state: &str) -> Value {
    let deadline = Instant::now() + patience();
    loop {
        let status = laptop.roster(&["status", "--json"]).exits(0).json();
        if status["running"][0]["state"]
            .as_str()
            .is_some_and(|text| text.contains(state))
        {
            return status;
        }
        assert!(Instant::now() < deadline, "{status}");
    }
}

#[test]
fn completions_offer_the_listed_commands_and_no_hidden_one() {
    let laptop = Laptop::unenrolled();
    let script = laptop.roster(&["completions", "fish"]).exits(0).stdout;
    assert_contains!(script, r#"-a "adopt""#);
    assert_contains!(script, "-l dry-run");
    assert!(!script.contains("man-pages"));
    laptop.roster(&["completions", "csh"]).exits(2);
}
