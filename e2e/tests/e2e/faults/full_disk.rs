//! A disk that is really full. Each test frees a little more at a time, so that the write fails at each of its steps.

use mcp_roster_e2e::{Laptop, NpmMirror, Org, SmallDisk, assert_contains, stub};
use reqwest::Method;

use super::{
    approving_docs, assert_enforces, assert_holds, assert_old_or_new, assert_same, assert_whole,
    cached_revision, configure_hosts, hosts_files, installs, numbered,
};

#[test]
fn a_publish_is_refused_whole_and_devices_still_get_leases() {
    let machine = Laptop::unenrolled().enclosed();
    let data = machine.home().join("data");
    let disk = SmallDisk::mount(&machine, &data);
    let (registry, admin) = machine.registry(&data, &[]);
    admin.publish(numbered(1));
    let laptop = Laptop::unenrolled();
    laptop.roster(&["enroll", &admin.invite()]).exits(0);

    until_it_fits(&disk, 4, || {
        let answer = admin.attempt(Method::PUT, "/v1/policy", Some(numbered(2)));
        let (status, text) = answer.unwrap();
        if status != 200 {
            assert_eq!(status, 503, "{text}");
            assert_holds(&admin, 1);
            laptop.roster(&["sync"]).exits(0);
        }
        status == 200
    });
    registry.wait_for_log("disk is full", 0);
    assert_enforces(&laptop, 2);

    drop(registry);
    let (_registry, admin) = machine.registry(&data, &[]);
    assert_holds(&admin, 2);
    assert_eq!(admin.publish(numbered(3)), 3);
}

#[test]
fn a_sync_says_so_and_a_launch_still_obeys_the_new_policy() {
    let org = Org::start();
    org.admin.publish(numbered(1));
    let laptop = org.laptop().enclosed();
    let disk = SmallDisk::mount(&laptop, &laptop.state(""));
    org.admin.publish(numbered(2));

    until_it_fits(&disk, 1, || {
        let sync = laptop.roster(&["sync"]);
        assert_whole(&disk.path());
        if sync.code != Some(0) {
            assert_contains!(sync.stderr, "No space left");
        }
        assert_enforces(&laptop, 2);
        sync.code == Some(0)
    });
    assert_eq!(cached_revision(&laptop), 2);
}

#[test]
fn an_install_says_so_and_leaves_no_part_of_itself() {
    let mirror = NpmMirror::with_versions(&["1.0.0"]);
    let org = Org::builder()
        .settings(mirror.settings())
        .allowing("files", NpmMirror::entry("1.0.0"));
    let laptop = org.laptop().enclosed();
    let disk = SmallDisk::mount(&laptop, &laptop.state(""));

    until_it_fits(&disk, 3, || {
        let install = laptop.roster(&["sync", "--install"]);
        assert_whole(&disk.path());
        if install.code != Some(0) {
            assert_contains!(install.stderr.to_lowercase(), "space");
            assert_eq!(installs(&disk.path()), [""; 0]);
        }
        install.code == Some(0)
    });
    assert_eq!(installs(&disk.path()), ["1.0.0"]);
    stub::assert_serves(&laptop.connect("files"));
}

#[test]
fn adopt_and_undo_say_so_and_leave_each_file_old_or_new() {
    let (adopt, undo) = (["adopt", "--yes"], ["adopt", "--undo", "--yes"]);
    let org = Org::allowing("docs", approving_docs());
    let laptop = org.laptop().enclosed();
    configure_hosts(&laptop);
    let disk = SmallDisk::mount(&laptop, laptop.home());
    let files = || hosts_files(&disk.path());
    let original = files();
    laptop.roster(&adopt).exits(0);
    let adopted = files();

    for (args, result) in [(&undo[..], &original), (&adopt, &adopted)] {
        until_it_fits(&disk, 1, || {
            let run = laptop.roster(args);
            assert_old_or_new(&files(), [&original, &adopted]);
            if run.code != Some(0) {
                assert_contains!(run.stdout + &run.stderr, "No space left");
            }
            run.code == Some(0)
        });
        assert_same(&files(), result);
    }
    laptop.roster(&undo).exits(0);
    assert_same(&files(), &original);
}

/// Starts with no room, in which `attempt` must fail, and leaves `step` more pages each time until it succeeds.
#[track_caller]
fn until_it_fits(disk: &SmallDisk, step: u64, mut attempt: impl FnMut() -> bool) {
    let failures = (0..100).position(|round| {
        disk.leave(round * step);
        attempt()
    });
    assert!(failures > Some(0), "it failed {failures:?} times");
    disk.free();
}
