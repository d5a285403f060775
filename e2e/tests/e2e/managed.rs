//! `machine.toml`. Every laptop here is enclosed: it has an `/etc` of its own.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use mcp_roster_e2e::{Laptop, Org, assert_contains, stub};

#[test]
fn a_bound_machine_enrols_by_its_file_and_follows_no_other_registry() {
    let (ours, theirs) = (
        Org::allowing("files", stub::entry(&[])),
        Org::allowing("files", stub::entry(&[])),
    );
    let laptop = theirs.laptop().enclosed();
    let foreign = fs::read_to_string(laptop.state("device.json")).unwrap();
    bind(
        &laptop,
        &export(&Laptop::unenrolled(), &["--invite", &ours.admin.invite()]),
    );

    let binds = format!("binds this machine to the registry at {}", ours.admin.url);
    assert_contains!(laptop.roster(&["sync"]).exits(3).stderr, binds);
    let host = laptop.connect("files");
    assert!(host.tools().is_empty());
    let elsewhere = laptop
        .with_variable("ROSTER_HOME", laptop.home().join("other"))
        .with_variable("ROSTER_SYSTEM_ROOT", "/nowhere")
        .with_variable("ROSTER_INVITE", theirs.admin.invite());
    for command in ["enroll", "sync"] {
        assert_contains!(elsewhere.roster(&[command, "--yes"]).exits(3).stderr, binds);
    }
    // With the address put right, the lease in the cache is still signed by the other registry's key.
    let edited = foreign.replace(&theirs.admin.url, &ours.admin.url);
    fs::write(laptop.state("device.json"), edited).unwrap();
    assert_contains!(
        laptop.roster(&["explain", "files"]).exits(3).stderr,
        "another signing key"
    );

    laptop.roster(&["enroll"]).exits(0);
    host.wait_for_tools(&stub::TOOLS);
    // The invite had one use, so this passes only by enrolling no second time.
    laptop.roster(&["enroll"]).exits(0);
}

#[test]
fn an_invite_cannot_bring_a_key_of_its_own() {
    let org = Org::start();
    let (laptop, file) = (
        Laptop::unenrolled().enclosed(),
        export(&org.admin_desk(), &[]),
    );
    let key = file.lines().find(|line| line.starts_with("key")).unwrap();
    bind(
        &laptop,
        &file.replace(key, &format!("key = '{}'", "0".repeat(64))),
    );
    let invite = org.admin.invite();
    assert_contains!(
        laptop.roster(&["enroll", &invite]).exits(1).stderr,
        "foreign signing key"
    );

    bind(&laptop, &format!("\u{feff}{}", file.replace('\n', "\r\n")));
    assert_contains!(
        laptop.roster(&["enroll"]).exits(2).stderr,
        "no invite was given"
    );
    laptop.roster(&["enroll", &invite]).exits(0);
}

#[test]
fn the_file_outlasts_a_rotation_of_the_key() {
    let org = Org::start();
    let laptop = org.laptop().enclosed();
    bind(&laptop, &export(&org.admin_desk(), &[]));
    org.operate(&["rotate-key"]).exits(0);
    org.admin.allow("files", stub::entry(&[]));
    laptop.roster(&["sync"]).exits(0);
    laptop.roster(&["explain", "files"]).exits(0);
    laptop.roster(&["enroll", &org.admin.invite()]).exits(0);
}

#[test]
fn a_file_that_cannot_be_trusted_or_read_stops_the_agent() {
    let org = Org::start();
    let (laptop, file) = (
        org.laptop().enclosed(),
        export(&org.admin_desk(), &["--sso"]),
    );
    let path = bind(&laptop, &file);
    laptop.roster(&["sync"]).exits(0);
    fs::set_permissions(path, fs::Permissions::from_mode(0o666)).unwrap();
    assert_contains!(
        laptop.roster(&["sync"]).exits(1).stderr,
        "can be written by others than root"
    );

    for (content, cause) in [
        (String::new(), "has no `registry`"),
        (file.replace("key =", "kye ="), "line 3: unknown key `kye`"),
        (file.replace("true", "'yes'"), "`sso` must be true or false"),
        (
            format!("{file}invite = '{}'", org.admin.invite()),
            "both `sso` and `invite`",
        ),
        (format!("{file}invite = 'hunter2'"), "this is not an invite"),
    ] {
        bind(&laptop, &content);
        let refusal = laptop.roster(&["sync"]).exits(2).stderr;
        assert_contains!(refusal, "/etc/roster/machine.toml");
        assert_contains!(refusal, cause);
        assert!(
            !refusal.contains("hunter2") && !refusal.contains("roster1.e"),
            "{refusal}"
        );
    }
}

#[test]
fn its_proxy_wins_over_the_users_and_reaches_servers() {
    let org = Org::allowing("files", stub::entry(&[]));
    let laptop = org.laptop().enclosed();
    let network = "proxy = '127.0.0.1:1'\nno_proxy = ['localhost', '127.0.0.1']\n";
    bind(&laptop, &(export(&org.admin_desk(), &[]) + network));
    let host = laptop
        .with_variable("HTTPS_PROXY", "127.0.0.1:2")
        .connect("files");
    assert_eq!(
        stub::describe(&host)["env"]["HTTPS_PROXY"],
        "http://127.0.0.1:1"
    );
}

pub fn export(desk: &Laptop, flags: &[&str]) -> String {
    let done = desk
        .roster(&[&["policy", "export", "machine.toml"], flags].concat())
        .exits(0);
    assert_contains!(done.stderr, "Install it as /etc/roster/machine.toml");
    done.stdout
}

pub fn bind(laptop: &Laptop, content: &str) -> PathBuf {
    let path = laptop.write("system/etc/roster/machine.toml", content);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    path
}
