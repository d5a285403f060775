//! What the keeper promises where Linux provides the means, or `/proc` shows it.

use std::process::Command;
use std::{env, fs, io, thread};

use mcp_roster_platform::tree::Launch;
use rustix::process::{Signal, WaitId, WaitIdOptions, waitid};

use crate::fixture::unix::{exists, pid, send};
use crate::fixture::{Output, command, launch, start};

tests! {
    child_dies_with_the_keeper_when_the_owner_cannot_act,
    keeper_shows_nothing_of_the_launch,
    child_inherits_no_signal_state_and_no_descriptors,
    orphans_are_reaped_while_the_child_runs,
    tree_starts_after_the_binary_was_removed,
}

fn child_dies_with_the_keeper_when_the_owner_cannot_act() {
    let (reader, writer) = io::pipe().unwrap();
    let mut owner = command(&["own", "print-parent", "stay"])
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    let mut output = Output::new(reader);
    let keeper = output.id();
    send(owner.id(), Signal::STOP);
    waitid(WaitId::Pid(pid(owner.id())), WaitIdOptions::STOPPED).unwrap();
    send(keeper, Signal::KILL);
    owner.kill().unwrap();
    owner.wait().unwrap();
    assert_eq!(output.rest(), "");
}

fn keeper_shows_nothing_of_the_launch() {
    let launch = launch(&["print-parent", "stay", "hunter2"]).envs([("TOKEN", "hunter2")]);
    let mut tree = start(launch);
    let keeper = tree.output.id();
    let read = |name| fs::read_to_string(format!("/proc/{keeper}/{name}")).unwrap();
    assert_eq!(read("cmdline"), "roster-keeper\0--internal-tree-keeper\0");
    assert_eq!(read("environ"), "");
}

fn child_inherits_no_signal_state_and_no_descriptors() {
    // The outer tree's child spoils its own state, then owns the tree under test.
    let spoiled = ["ignore-signals", "block-signals", "leak-descriptor"];
    let mut tree = start(launch(&spoiled).args(["own", "ready", "stay"]));
    let child = tree.output.id();

    let status = fs::read_to_string(format!("/proc/{child}/status")).unwrap();
    assert!(status.contains("SigBlk:\t0000000000000000"), "{status}");
    // SIGPIPE, which the fixture's own runtime ignores.
    assert!(status.contains("SigIgn:\t0000000000001000"), "{status}");
    assert_eq!(
        fs::read_dir(format!("/proc/{child}/fd")).unwrap().count(),
        3
    );

    let arguments = ["SigIgn", "/proc/self/status"];
    let mut tree = start(Launch::new("/bin/grep").args(arguments));
    assert_eq!(tree.output.line(), "SigIgn:\t0000000000000000");
}

fn orphans_are_reaped_while_the_child_runs() {
    let mut tree = start(launch(&["spawn", "spawn-and-exit", "ready"]));
    let orphan = tree.output.id();
    while exists(orphan) {
        thread::yield_now();
    }
    tree.stopper.stop();
    assert_eq!(tree.waiter.wait().unwrap().to_string(), "signal 15");
}

fn tree_starts_after_the_binary_was_removed() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("copy");
    // A file that this process had open for writing could still be open in another test's fork, and refuse to run.
    let mut cp = Command::new("cp");
    assert!(
        cp.arg(env::current_exe().unwrap())
            .arg(&copy)
            .status()
            .unwrap()
            .success()
    );
    let steps = ["--fixture", "remove-binary", "own", "complain"];
    let mut owner = Command::new(copy);
    owner
        .args(steps)
        .env("FIXTURE", env::current_exe().unwrap());
    assert_eq!(owner.output().unwrap().stderr, b"complaint\n");
}
