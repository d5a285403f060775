//! The store: each pin is installed once, whole or not at all, from where the policy says.

use std::fs;

use mcp_roster_e2e::{HANDSHAKE, Handle, Laptop, NpmMirror, Org, assert_contains, real, stub};
use serde_json::json;

#[test]
fn install_scripts_run_only_if_the_policy_allows_them() {
    let (_mirror, org, laptop) = with_mirror();
    // The developer's own settings have no say.
    let laptop = laptop.with_variable("npm_config_ignore_scripts", "false");
    let trace = laptop.home().join(NpmMirror::SCRIPT_TRACE);
    let host = laptop.connect("files");
    host.next_server();
    stub::assert_serves(&host);
    assert!(!trace.exists());

    org.admin.change("files", "install_scripts", json!(true));
    host.next_server();
    assert!(trace.exists());
}

#[test]
fn installed_server_starts_without_its_mirror_or_installer() {
    let (mirror, _org, laptop) = with_mirror();
    let synced = laptop.roster(&["sync", "--install", "--json"]).exits(0);
    assert_eq!(synced.json()["failed"], json!([]));
    assert_contains!(synced.stderr, "installing");
    assert_eq!(mirror.downloads(), 1);
    assert!(stub::starts(&laptop).is_empty());

    drop(mirror);
    let host = laptop.with_only_programs(&["python3"]).connect("files");
    stub::assert_serves(&host);
    assert!(!host.leave().stderr.contains("installing"));
}

#[test]
fn sync_reports_the_installs_that_fail_and_does_the_rest() {
    let (mirror, org, laptop) = with_mirror();
    org.admin.allow("absent", NpmMirror::entry("9.9.9"));
    let synced = laptop.roster(&["sync", "--install", "--json"]).exits(1);
    assert_eq!(synced.json()["failed"], json!(["absent"]));
    assert_contains!(synced.stderr, "absent: the install failed");
    assert_eq!(mirror.downloads(), 1);
}

#[test]
fn python_installers_ask_the_policys_index() {
    let index = Org::builder().with_front().start();
    let settings = json!({"pypi_index": format!("{}/simple", index.front().url())});
    let org = Org::builder()
        .settings(settings)
        .allowing("time", real::time("2026.8.18"));
    for programs in [&["python3", "uv"][..], &["python3"]] {
        let asked = index.front().requests("/simple/mcp-server-time");
        let laptop = org.laptop().with_only_programs(programs);
        // That index has no packages, so a success would have come from elsewhere.
        laptop.roster(&["sync", "--install"]).exits(1);
        assert!(index.front().requests("/simple/mcp-server-time") > asked);
    }
}

#[test]
fn two_shims_that_start_at_once_install_once() {
    let (mirror, _org, laptop) = with_mirror();
    mirror.stall();
    let hosts = [(); 2].map(|()| laptop.launch("files", HANDSHAKE));
    mirror.wait_for_downloads(1);
    // Neither host is kept waiting for the install.
    let hosts = hosts.map(|host| host.greeted());

    mirror.resume();
    hosts
        .iter()
        .for_each(|host| host.wait_for_tools(&stub::TOOLS));
    let installs = hosts.map(|host| host.leave().stderr.matches("installing").count());
    assert_eq!(installs.iter().sum::<usize>(), 1);
    assert_eq!(attempts(&laptop), 1);
}

#[test]
fn killed_install_leaves_nothing_in_the_next_ones_way() {
    let (mirror, _org, laptop) = with_mirror();
    mirror.stall();
    let killed = laptop.launch("files", HANDSHAKE);
    mirror.wait_for_downloads(1);
    let installers = laptop.installers();
    assert!(!installers.is_empty());
    let waiting = laptop.launch("files", HANDSHAKE);

    killed.process.handle().kill();
    installers.iter().for_each(Handle::kill);
    installers.iter().for_each(Handle::wait_for_exit);
    mirror.resume();
    stub::assert_serves(&waiting.greeted());
    assert_eq!(attempts(&laptop), 1);
}

#[test]
fn server_removed_in_its_install_never_starts() {
    let (mirror, org, laptop) = with_mirror();
    mirror.stall();
    let host = laptop.launch("files", HANDSHAKE);
    let call = host.start_call("echo", json!({}));
    mirror.wait_for_downloads(1);
    let installers = laptop.installers();
    assert!(!installers.is_empty());

    org.admin.remove("files");
    assert_contains!(host.answer(call).unwrap_err().message, "is not granted");
    installers.iter().for_each(Handle::wait_for_exit);
    mirror.resume();
    host.leave().exits(0);
    assert!(stub::starts(&laptop).is_empty());
}

fn with_mirror() -> (NpmMirror, Org, Laptop) {
    let mirror = NpmMirror::with_versions(&["1.0.0"]);
    let org = Org::builder()
        .settings(mirror.settings())
        .allowing("files", NpmMirror::entry("1.0.0"));
    let laptop = org.laptop();
    (mirror, org, laptop)
}

/// How many copies of packages are in the store, whole or not.
fn attempts(laptop: &Laptop) -> usize {
    let pins = fs::read_dir(laptop.state("store")).unwrap();
    let contents = pins.flat_map(|pin| fs::read_dir(pin.unwrap().path()).unwrap());
    contents
        .filter(|entry| entry.as_ref().unwrap().path().is_dir())
        .count()
}
