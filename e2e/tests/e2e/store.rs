//! The store over time: installs that outlive their shim, fetching ahead, retries and pruning.

use std::fs;

use mcp_roster_e2e::{HANDSHAKE, Laptop, NpmMirror, Org, assert_contains, real, stub};
use serde_json::json;

#[test]
fn install_outlives_a_killed_shim_and_the_next_one_joins_it() {
    let (mirror, _org, laptop) = with_mirror();
    mirror.stall();
    let killed = laptop.launch("files", HANDSHAKE);
    mirror.wait_for_downloads(1);
    // Dropping kills its descendants too, as some hosts do.
    drop(killed);

    let next = laptop.launch("files", HANDSHAKE);
    next.wait_for_log("waiting for the install");
    mirror.resume();
    stub::assert_serves(&next.greeted());
    assert_eq!(mirror.downloads(), 1);
}

#[test]
fn install_that_outlived_its_shim_stops_once_the_server_is_removed() {
    let (mirror, org, laptop) = with_mirror();
    mirror.stall();
    let killed = laptop.launch("files", HANDSHAKE);
    mirror.wait_for_downloads(1);
    drop(killed);

    org.admin.remove("files");
    laptop.wait_for_installs();
    let slot = fs::read_dir(laptop.state("store")).unwrap().next();
    assert_eq!(
        fs::read_dir(slot.unwrap().unwrap().path()).unwrap().count(),
        0
    );
}

#[test]
fn moved_pin_is_fetched_ahead_for_used_servers_by_whichever_process_syncs() {
    let (mirror, org, laptop) = with_mirror();
    org.admin.allow("unused", NpmMirror::entry("3.0.0"));
    org.admin.allow("other", stub::entry(&[]));
    let used = laptop.connect("files");
    stub::assert_serves(&used);
    used.leave();

    org.admin.pin("files", "2.0.0");
    let synced = laptop.roster(&["sync"]).exits(0);
    assert_contains!(synced.stderr, "fetching files in the background");
    mirror.wait_for_downloads(2);
    laptop.wait_for_installs();

    let other = laptop.connect("other");
    stub::assert_serves(&other);
    org.admin.pin("files", "4.0.0");
    mirror.wait_for_downloads(3);
    laptop.wait_for_installs();

    let host = laptop.connect("files");
    stub::assert_serves(&host);
    assert!(!host.leave().stderr.contains("install"));
    assert_eq!(mirror.downloads(), 3);
}

#[test]
fn install_is_pruned_once_no_entry_needs_it_and_no_server_runs_from_it() {
    let (mirror, org, laptop) = with_mirror();
    let host = laptop.connect("files");
    let old = host.next_server();
    stub::assert_serves(&host);
    let first = installs(&laptop);

    mirror.stall();
    org.admin.pin("files", "2.0.0");
    mirror.wait_for_downloads(2);
    laptop.roster(&["sync"]).exits(0);
    assert!(installs(&laptop).contains(&first[0]), "it is still serving");

    mirror.resume();
    old.wait_for_exit();
    host.next_server();
    host.leave();
    // Another name for the same pin needs the same install.
    org.admin.allow("renamed", NpmMirror::entry("2.0.0"));
    org.admin.remove("files");
    laptop.roster(&["sync"]).exits(0);
    let kept = installs(&laptop);
    assert!(kept.len() == 1 && kept != first, "{kept:?}");

    org.admin.remove("renamed");
    let synced = laptop.roster(&["sync"]).exits(0);
    assert_contains!(synced.stderr, "pruned 1 unused install");
    assert!(installs(&laptop).is_empty());
}

#[test]
fn install_that_failed_or_hangs_moves_to_a_new_mirror() {
    let (hanging, org, laptop) = with_mirror();
    let (empty, good) = (
        NpmMirror::with_versions(&[]),
        NpmMirror::with_versions(&["1.0.0"]),
    );
    let choose = |mirror: &NpmMirror| {
        let servers = json!({"files": NpmMirror::entry("1.0.0")});
        org.admin
            .publish(json!({"settings": mirror.settings(), "servers": servers}));
    };
    choose(&empty);
    let host = laptop.launch("files", HANDSHAKE);
    host.wait_for_log("the install failed");

    hanging.stall();
    choose(&hanging);
    hanging.wait_for_downloads(1);

    choose(&good);
    stub::assert_serves(&host.greeted());
    assert_eq!(good.downloads(), 1);
}

#[test]
fn shim_that_cannot_install_starts_its_server_once_a_terminal_has() {
    let (_mirror, _org, laptop) = with_mirror();
    let host = laptop.with_only_programs(&["python3"]).connect("files");
    let refusal = host.call("echo", json!({})).unwrap_err().message;
    assert_contains!(refusal, "`node` was not found on the PATH");
    assert_contains!(refusal, "only-python3");
    // An entry that set PATH would count as drifted.
    assert_contains!(
        refusal,
        "`roster sync --install` there, or start the host from there"
    );

    laptop.roster(&["sync", "--install"]).exits(0);
    host.next_server();
    stub::assert_serves(&host);
    assert_eq!(host.leave().stderr.matches("installing").count(), 1);
}

#[test]
fn with_constraint_is_installed_and_survives_a_relaunch() {
    let mut entry = real::time("2026.8.18");
    entry["with"] = json!(["tzdata==2024.2"]);
    let org = Org::allowing("time", entry);
    let laptop = org.laptop();
    let host = laptop.connect("time");
    let assert_constrained = || {
        let server = host.next_server();
        host.call("get_current_time", json!({"timezone": "UTC"}))
            .unwrap();
        // A Python process maps the native modules of the environment that it runs from.
        let maps = fs::read_to_string(format!("/proc/{}/maps", server.pid)).unwrap();
        let module = maps
            .lines()
            .find(|line| line.contains("/site-packages/"))
            .unwrap();
        let path = &module[module.find('/').unwrap()..];
        let venv = path.split("/site-packages/").next().unwrap();
        assert!(fs::exists(format!("{venv}/site-packages/tzdata-2024.2.dist-info")).unwrap());
        server
    };
    assert_constrained().kill();
    assert_constrained();
    assert_eq!(host.leave().stderr.matches("installing").count(), 1);
}

#[test]
fn failure_at_start_up_shows_the_servers_stderr_and_is_not_retried_for_ever() {
    let mut entry = stub::entry(&[]);
    entry["args"] = json!(["-I", "-S", "-c", "import absent_sdk"]);
    let org = Org::allowing("files", entry);
    let host = org.laptop().connect("files");
    host.wait_for_log("given up after 5 tries");
    let log = host.leave().stderr;
    assert_eq!(log.matches("No module named 'absent_sdk'").count(), 5);
}

fn with_mirror() -> (NpmMirror, Org, Laptop) {
    let mirror = NpmMirror::with_versions(&["1.0.0", "2.0.0", "3.0.0", "4.0.0"]);
    let org = Org::builder()
        .settings(mirror.settings())
        .allowing("files", NpmMirror::entry("1.0.0"));
    let laptop = org.laptop();
    (mirror, org, laptop)
}

fn installs(laptop: &Laptop) -> Vec<String> {
    let slots = fs::read_dir(laptop.state("store")).unwrap();
    slots
        .map(|slot| slot.unwrap().file_name().into_string().unwrap())
        .collect()
}
