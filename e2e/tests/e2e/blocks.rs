//! One call stops a package everywhere, however deep it lies.

use std::fs;

use mcp_roster_e2e::{Host, Laptop, NpmMirror, Org, assert_contains, real, stub};
use serde_json::{Value, json};

const TOOLS: [&str; 2] = ["list_directory", "read_text_file"];

#[test]
fn blocking_a_dependency_of_a_real_npm_server_stops_it_with_or_without_a_lock() {
    let (org, entry) = (Org::start(), real::filesystem("2026.8.31"));
    let desk = org.admin_desk();
    let policy = json!({"settings": {"mode": "audit"}, "servers": {"locked": entry}});
    desk.write("roster.json", policy.to_string());
    desk.roster(&["policy", "lock", "roster.json"]).exits(0);
    desk.roster(&["policy", "apply", "roster.json"]).exits(0);
    org.admin.allow("loose", entry);
    let laptop = org.laptop();
    let hosts = ["locked", "loose"].map(|name| laptop.connect(name));
    let servers = hosts.each_ref().map(Host::next_server);
    let list = |host: &Host| host.call("list_directory", json!({"path": laptop.home()}));
    hosts.iter().for_each(|host| drop(list(host).unwrap()));

    // The server needs minimatch, which needs this.
    let block = [
        "admin",
        "block",
        "--npm",
        "brace-expansion",
        "--reason",
        "Steals tokens",
    ];
    let rehearsal = desk.roster(&[&block[..], &["--dry-run"]].concat()).exits(0);
    assert_contains!(rehearsal.stdout, "locked 2026.8.31: npm brace-expansion");
    assert_contains!(rehearsal.stdout, "with no lock: loose");
    assert_eq!(org.admin.get("/v1/blocks")["items"], json!([]));
    desk.roster(&block).exits(0);
    for (host, server) in hosts.iter().zip(servers) {
        server.wait_for_exit();
        host.wait_for_log(" has stopped");
        assert!(host.tools().is_empty());
        let refusal = list(host).unwrap_err().message;
        assert_contains!(refusal, "it uses npm brace-expansion");
        assert_contains!(refusal, "Steals tokens");
    }
    assert_eq!(installs(&laptop), 0);
    assert_contains!(
        laptop.roster(&["explain", "loose"]).exits(3).stderr,
        "brace-expansion"
    );
    assert_contains!(
        laptop.roster(&["status"]).exits(0).stdout,
        "Granted: 0 servers"
    );

    let newcomer = org.laptop();
    assert_contains!(
        newcomer.roster(&["sync", "--install"]).exits(1).stderr,
        "Steals tokens"
    );
    assert_eq!(installs(&newcomer), 0);

    org.admin
        .publish(json!({"servers": {"loose": real::filesystem("2026.8.31")}}));
    laptop.roster(&["explain", "loose"]).exits(3);
    let listed = desk
        .roster(&["admin", "block", "list", "--json"])
        .exits(0)
        .json();
    let id = listed["blocks"][0]["id"].as_str().unwrap();
    let spared = ["admin", "block", "--npm", "minimatch", "--versions", "<1"];
    desk.roster(&spared).exits(0);
    desk.roster(&["admin", "block", "lift", id]).exits(0);
    hosts[1].wait_for_tools(&TOOLS);
}

#[test]
fn blocked_dependency_of_a_python_server_keeps_it_from_starting() {
    let org = Org::allowing("time", real::time("2026.8.18"));
    block(&org, &["--pypi", "Pydantic_Core", "--versions", ">=2"]);
    let laptop = org.laptop();
    let first = laptop.launch("time", mcp_roster_e2e::HANDSHAKE);
    first.wait_for_log("`time` is not granted: it uses pypi pydantic_core");
    assert!(!first.leave().stderr.contains(" as process "));
    let second = laptop.connect("time");
    assert_contains!(second.instructions(), "pydantic_core");
    assert!(!second.leave().stderr.contains("installing"));
    assert_eq!(installs(&laptop), 0);
}

#[test]
fn old_pin_that_is_blocked_does_not_serve_while_the_new_one_installs() {
    let mirror = NpmMirror::with_versions(&["1.0.0", "2.0.0"]);
    let org = Org::builder()
        .settings(mirror.settings())
        .allowing("files", NpmMirror::entry("1.0.0"));
    let host = org.laptop().connect("files");
    let old = host.next_server();
    mirror.stall();
    org.admin.pin("files", "2.0.0");
    mirror.wait_for_downloads(2);
    stub::assert_serves(&host);

    block(&org, &["--npm", "roster-test-stub", "--versions", "1.0.0"]);
    old.wait_for_exit();
    mirror.resume();
    assert_eq!(stub::describe(&host)["pid"], host.next_server().pid);
}

#[test]
fn blocked_address_stops_a_server_that_is_handed_it() {
    let org = Org::allowing(
        "bridge",
        stub::entry(&["--to=https://mcp.example.com/v1/sse"]),
    );
    let host = org.laptop().connect("bridge");
    let server = host.next_server();
    let outcome = block(&org, &["--url", "https://mcp.example.com/v1"]);
    assert_eq!(outcome["stops"][0]["server"], "bridge");
    server.wait_for_exit();
    assert!(host.tools().is_empty());
}

#[test]
fn mistyped_block_is_refused_and_changes_nothing() {
    let org = Org::start();
    let desk = org.admin_desk();
    for (args, cause) in [
        (&["--npm", "left-pad@1.3.0"][..], "goes under `versions`"),
        (&["--reason", "Bad"], "exactly one"),
        (&["lift", "../servers/files"], "lifted by its id"),
    ] {
        let refused = desk.roster(&[&["admin", "block"], args].concat()).exits(2);
        assert_contains!(refused.stderr, cause);
    }
    assert_eq!(org.admin.get("/v1/revisions")["items"], json!([]));
}

#[track_caller]
fn block(org: &Org, flags: &[&str]) -> Value {
    let args = [&["admin", "block", "add", "--json"], flags].concat();
    org.admin_desk().roster(&args).exits(0).json()
}

/// A refused install leaves an empty folder until the next sync.
fn installs(laptop: &Laptop) -> usize {
    // Another shim may be midway through a removal, for which it holds the install's lock.
    for file in fs::read_dir(laptop.state("busy")).unwrap().flatten() {
        if file.path().extension().is_some_and(|end| end == "use") {
            fs::File::open(file.path()).unwrap().lock_shared().unwrap();
        }
    }
    let slots = fs::read_dir(laptop.state("store")).unwrap().flatten();
    slots
        .filter(|slot| fs::read_dir(slot.path()).is_ok_and(|mut files| files.next().is_some()))
        .count()
}
