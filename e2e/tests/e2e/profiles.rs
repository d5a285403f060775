//! Different people get different tools, pins and modes, and are told why.

use mcp_roster_e2e::{Laptop, NpmMirror, Org, assert_contains, stub};
use serde_json::{Value, json};

#[test]
fn changed_profile_reaches_a_running_host_and_a_refusal_names_the_rule() {
    let org = Org::start();
    let publish = |deny: Value| {
        org.admin
            .publish(json!({"servers": {"files": stub::entry(&[])}, "profiles": {
                "everyone": {"servers": {"files": ["describe", "echo"]}},
                "temps": {"groups": ["temps"], "deny": deny},
            }}))
    };
    publish(json!([]));
    let (staff, temp) = (org.laptop(), member(&org, "temps"));
    let host = temp.connect("files");
    let server = host.next_server();
    assert_eq!(host.tools(), ["describe", "echo"]);

    publish(json!(["files/echo"]));
    host.wait_for_tools(&["describe"]);
    let refusal = host.call("echo", json!({})).unwrap_err().message;
    assert_contains!(refusal, "profile `temps` denies it (revision 2)");
    assert_contains!(refusal, "roster request files/echo --reason");
    let odd = host.call("$(reboot)", json!({})).unwrap_err().message;
    assert_contains!(odd, "roster request files/TOOL --reason");
    assert_eq!(stub::describe(&host)["pid"], server.pid);
    assert_eq!(stub::calls(&temp), ["describe"]);
    stub::assert_serves(&staff.connect("files"));

    let desk = org.admin_desk();
    for (machine, flags) in [(&temp, &[][..]), (&desk, &["--group", "temps"])] {
        let explained = machine
            .roster(&[&["explain", "files", "echo", "--json"], flags].concat())
            .exits(3);
        assert_contains!(
            explained.stderr,
            "beats         profile `everyone` grants it"
        );
        assert_eq!(
            explained.json()["decided_by"],
            json!({"rule": "deny", "profile": "temps", "tool": "echo"})
        );
    }

    let by_name = desk.roster(&["explain", "files", "echo", "--user", "ada"]);
    assert_contains!(by_name.exits(0).stderr, "a device in no group");

    publish(json!(["files"]));
    server.wait_for_exit();
    assert_contains!(
        host.call("describe", json!({})).unwrap_err().message,
        "roster request files --reason"
    );
    let status = temp.roster(&["status"]).exits(0).stdout;
    assert_contains!(status, "everyone, temps");
    assert_contains!(status, "denied: profile `temps` denies it");
}

#[test]
fn audit_mode_of_a_profile_relaxes_tools_for_its_members_alone_and_starts_no_denied_server() {
    let org = Org::start();
    org.admin.publish(
        json!({"servers": {"files": stub::entry(&[]), "other": stub::entry(&[])}, "profiles": {
            "everyone": {"servers": {"files": ["describe"]}},
            "pilot": {"groups": ["pilot"], "mode": "audit"},
        }}),
    );
    let pilot = member(&org, "pilot");
    let host = pilot.connect("files");
    stub::assert_serves(&host);
    host.wait_for_log("audit mode let this through");
    assert_contains!(
        pilot.roster(&["explain", "files/echo"]).exits(0).stdout,
        "audit, set by profile `pilot`"
    );
    assert_contains!(
        pilot.connect("other").instructions(),
        "no profile of yours grants it"
    );
    assert_eq!(org.laptop().connect("files").tools(), ["describe"]);
}

#[test]
fn canary_pin_is_locked_and_run_by_its_group_and_can_be_promoted() {
    let (org, mirror) = (Org::start(), NpmMirror::with_versions(&["1.0.0", "2.0.0"]));
    let desk = org.admin_desk();
    let mut settings = mirror.settings();
    settings["require_locks"] = json!(true);
    let write = |version: &str| {
        let policy = json!({"settings": settings, "servers": {"files": NpmMirror::entry(version)}, "profiles": {
            "everyone": {"servers": {"files": "all"}},
            "early": {"groups": ["early"], "servers": {"files": {"tools": "all", "version": "2.0.0"}}},
        }});
        desk.write("roster.json", policy.to_string());
    };
    let lock = || {
        let reviews = desk
            .roster(&["policy", "lock", "roster.json", "--json"])
            .exits(0)
            .json();
        desk.roster(&["policy", "lock", "roster.json", "--check"])
            .exits(0);
        desk.roster(&["policy", "apply", "roster.json"]).exits(0);
        let reviews = reviews["servers"].as_array().unwrap().iter();
        Vec::from_iter(reviews.map(|review| review["status"].as_str().unwrap().to_owned()))
    };
    write("1.0.0");
    assert_eq!(lock(), ["new", "new"]);
    let (staff, early) = (org.laptop(), member(&org, "early"));
    let hosts = [(&staff, "1.0.0"), (&early, "2.0.0")].map(|(laptop, version)| {
        let host = laptop.connect("files");
        host.wait_for_log(&format!("running npm roster-test-stub {version}"));
        host
    });
    assert_contains!(
        early.roster(&["explain", "files"]).exits(0).stdout,
        "2.0.0, pinned by profile `early`"
    );
    let canary = stub::describe(&hosts[1])["pid"].take();

    write("2.0.0");
    assert_eq!(lock(), ["unchanged"]);
    hosts[0].wait_for_log("running npm roster-test-stub 2.0.0");
    assert_eq!(stub::describe(&hosts[1])["pid"], canary);
}

#[track_caller]
fn member(org: &Org, group: &str) -> Laptop {
    let invite = org
        .admin_desk()
        .roster(&["admin", "invite", "--group", group])
        .exits(0);
    let laptop = Laptop::unenrolled();
    laptop.roster(&["enroll", invite.stdout.trim()]).exits(0);
    laptop
}
