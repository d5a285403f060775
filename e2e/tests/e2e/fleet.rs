//! `roster admin token`, `device` and `invite`, and what they do to machines.

use mcp_roster_e2e::{HOUR, Laptop, Org, assert_contains, stub};
use serde_json::{Value, json};

use crate::managed::{bind, export};

#[track_caller]
fn admin(org: &Org, line: &str) -> Value {
    let args = Vec::from_iter(
        ["admin"]
            .into_iter()
            .chain(line.split(' '))
            .chain(["--json"]),
    );
    org.admin_desk().roster(&args).exits(0).json()
}

fn device_of(laptop: &Laptop) -> String {
    let status = laptop.roster(&["status", "--json"]).json();
    status["device"].as_str().unwrap().to_owned()
}

#[test]
fn regrouping_starts_a_server_and_revoking_stops_it_on_one_connection() {
    let org = Org::start();
    org.admin.publish(json!({
        "servers": {"files": stub::entry(&[])},
        "profiles": {"web": {"groups": ["web"], "servers": {"files": "all"}}},
    }));
    let laptop = org.laptop();
    let (host, id) = (laptop.connect("files"), device_of(&laptop));
    assert!(host.tools().is_empty());
    admin(&org, &format!("device regroup {id} --group web,ops"));
    host.wait_for_tools(&stub::TOOLS);
    let server = host.next_server();
    let listed = org
        .admin_desk()
        .roster(&["admin", "device", "list", "--group", "ops"]);
    assert_contains!(listed.exits(0).stdout, "web,ops  active");

    let status = laptop.roster(&["status", "--json"]).json();
    assert_eq!(status["groups"], json!(["web", "ops"]));

    admin(&org, &format!("device revoke {id}"));
    server.wait_for_exit();
    host.wait_for_tools(&[]);
    for (command, status) in [("sync", 0), ("status", 0), ("doctor", 3)] {
        let told = laptop.roster(&[command]).exits(status);
        assert_contains!(told.stdout + &told.stderr, "this device was revoked");
    }
    assert_eq!(
        admin(&org, &format!("device history {id}"))["history"][2]["revoked"],
        true
    );
}

#[test]
fn a_token_and_an_invite_work_until_they_are_revoked() {
    let org = Org::start();
    let desk = org.admin_desk();
    let mut create =
        desk.roster_command(&["admin", "token", "create", "review", "--role", "Auditor"]);
    let secret = String::from_utf8(create.output().unwrap().stdout).unwrap();
    let reviewer = desk.with_variable("ROSTER_TOKEN", &secret);
    let tokens = reviewer
        .roster(&["admin", "token", "list", "--json"])
        .exits(0)
        .json();
    let mut tokens = tokens["tokens"].as_array().unwrap().iter();
    let id = tokens.find(|token| token["name"] == "review").unwrap()["id"]
        .as_str()
        .unwrap();
    desk.roster(&["admin", "token", "revoke", &secret]).exits(2);
    admin(&org, &format!("token revoke {id}"));
    assert_contains!(
        reviewer.roster(&["admin", "token", "list"]).exits(1).stderr,
        "was revoked"
    );

    let made = admin(&org, "invite --uses 2");
    let [id, invite] = ["id", "invite"].map(|key| made[key].as_str().unwrap());
    admin(&org, &format!("invite regroup {id} --group ci"));
    let enrolled = Laptop::unenrolled().roster(&["enroll", invite, "--json"]);
    assert_eq!(enrolled.exits(0).json()["groups"], json!(["ci"]));
    admin(&org, &format!("invite revoke {id}"));
    Laptop::unenrolled().roster(&["enroll", invite]).exits(1);
    assert_eq!(
        admin(&org, "invite list --status revoked")["invites"][0]["used"],
        1
    );
}

#[test]
fn a_runner_that_keeps_its_home_enrols_afresh_once_its_device_has_ended() {
    let org = Org::builder()
        .with_clock()
        .allowing("files", stub::entry(&[]));
    let made = admin(&org, "invite --uses 2 --ephemeral 1h");
    let runner = org
        .admin_desk()
        .with_variable("ROSTER_INVITE", made["invite"].as_str().unwrap());
    runner.roster(&["sync"]).exits(0);
    let first = device_of(&runner);
    runner.roster(&["sync"]).exits(0);
    assert_eq!(device_of(&runner), first);

    org.clock().advance(2 * HOUR);
    assert_contains!(runner.roster(&["status"]).exits(1).stderr, "expired");
    runner.roster(&["sync"]).exits(0);
    assert_ne!(device_of(&runner), first);
}

#[test]
fn a_revoked_managed_machine_cannot_come_back_by_deleting_its_state() {
    let org = Org::start();
    let made = admin(&org, "invite --uses 9");
    let laptop = Laptop::unenrolled().enclosed();
    let invite = ["--invite", made["invite"].as_str().unwrap()];
    bind(&laptop, &export(&Laptop::unenrolled(), &invite));
    laptop.roster(&["enroll"]).exits(0);
    let id = device_of(&laptop);
    assert_eq!(admin(&org, &format!("device revoke {id}"))["barred"], true);

    std::fs::remove_dir_all(laptop.state("")).unwrap();
    assert_contains!(
        laptop.roster(&["enroll"]).exits(3).stderr,
        "cannot enrol again"
    );
    admin(&org, &format!("device readmit {id}"));
    laptop.roster(&["enroll"]).exits(0);
}
