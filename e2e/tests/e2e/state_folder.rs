//! Roster's own folder: private, movable, and not needed in order to stop a server.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use mcp_roster_e2e::{HANDSHAKE, Host, Laptop, Org, Process, stub, tools};
use rustix::process::{Pid, Resource, Rlimit, geteuid, prlimit};

#[test]
fn removal_is_applied_when_the_disk_is_full() {
    let org = Org::allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    // With the signal ignored, a write past the size limit fails as one on a full disk does.
    let host = connect_through(&laptop, &["sh", "-c", r#"trap "" XFSZ; exec "$@""#, "sh"]);
    let shim = Pid::from_raw(host.process.handle().pid as i32);
    let nothing = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    prlimit(shim, Resource::Fsize, nothing).unwrap();
    assert_removal_is_applied_unsaved(&org, &laptop, &host);
}

#[test]
fn removal_is_applied_when_the_folder_is_read_only() {
    let org = Org::allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    let _read_only = ReadOnly::make(laptop.state(""));
    let bound_by_permissions: &[&str] = if geteuid().is_root() {
        &[
            "setpriv",
            "--bounding-set=-dac_override",
            "--inh-caps=-dac_override",
        ]
    } else {
        &["env"]
    };
    let host = connect_through(&laptop, bound_by_permissions);
    assert_removal_is_applied_unsaved(&org, &laptop, &host);

    org.admin.restore(1);
    host.wait_for_tools(&stub::TOOLS);
}

#[test]
fn state_is_private_and_lives_in_roster_home_if_that_is_set() {
    let org = Org::allowing("files", stub::entry(&[]));
    let laptop = Laptop::unenrolled();
    let elsewhere = laptop.home().join("else/where");
    let laptop = laptop.with_variable("ROSTER_HOME", &elsewhere);
    laptop.roster(&["enroll", &org.admin.invite()]).exits(0);
    stub::assert_serves(&laptop.connect("files"));

    assert!(!laptop.state("").exists());
    assert_eq!(mode(&elsewhere), 0o700);
    assert_eq!(mode(&elsewhere.join("device.json")), 0o600);
}

fn assert_removal_is_applied_unsaved(org: &Org, laptop: &Laptop, host: &Host) {
    let cache = || fs::read(laptop.state("policy.cache")).unwrap();
    let before = cache();
    stub::assert_serves(host);

    org.admin.remove("files");
    host.wait_for_tools(&[]);
    host.next_server().wait_for_exit();
    host.wait_for_log("the policy is applied but not saved");
    assert_eq!(cache(), before);
}

fn connect_through(laptop: &Laptop, wrapper: &[&str]) -> Host {
    let mut command = laptop.command(wrapper[0]);
    command
        .args(&wrapper[1..])
        .arg(tools::roster())
        .args(["run", "files"]);
    laptop.host(Process::spawn(command), HANDSHAKE).greeted()
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

/// Gives the permission back, so that the folder can be deleted.
struct ReadOnly(PathBuf);

impl ReadOnly {
    fn make(folder: PathBuf) -> Self {
        fs::set_permissions(&folder, Permissions::from_mode(0o500)).unwrap();
        Self(folder)
    }
}

impl Drop for ReadOnly {
    fn drop(&mut self) {
        let _ = fs::set_permissions(&self.0, Permissions::from_mode(0o700));
    }
}
