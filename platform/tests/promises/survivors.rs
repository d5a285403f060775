//! No way of dodging a signal keeps a descendant alive, whether the tree is stopped or its owner is killed.

use std::io;
use std::os::unix::process::CommandExt;

use rustix::process::{Signal, kill_process_group};

use crate::fixture::unix::{exists, pid, send};
use crate::fixture::{Output, command, launch, start};

tests! {
    child_gets_term_first,
    child_that_ignores_term_is_killed,
    descendant_in_its_own_session_gets_term_first,
    stopped_descendant_is_woken_to_act_on_term,
    descendant_that_ignores_term_dies,
    descendant_in_its_own_session_dies,
    descendant_that_closed_its_output_dies,
    #[cfg(target_os = "linux")]
    double_forked_daemon_dies,
    #[cfg(target_os = "linux")]
    descendant_with_a_misleading_name_gets_term,
    #[cfg(target_os = "linux")]
    descendant_that_keeps_forking_dies,
    #[cfg(target_os = "linux")]
    descendant_that_keeps_changing_its_id_dies,
    stopping_one_tree_spares_another,
}

fn child_gets_term_first() {
    let mut tree = start(launch(&["ready", "stay"]));
    tree.output.id();
    tree.stopper.stop();
    assert_eq!(tree.waiter.wait().unwrap().to_string(), "signal 15");
}

fn child_that_ignores_term_is_killed() {
    let mut tree = start(launch(&["ignore-term", "ready", "stay"]));
    tree.output.id();
    tree.stopper.stop();
    assert_eq!(tree.waiter.wait().unwrap().to_string(), "signal 9");
}

fn descendant_in_its_own_session_gets_term_first() {
    assert_gets_term(&["spawn", "setsid"], |_| {});
}

fn stopped_descendant_is_woken_to_act_on_term() {
    assert_gets_term(&["spawn", "setsid"], |id| send(id, Signal::STOP));
}

fn descendant_that_ignores_term_dies() {
    assert_dies(&["spawn", "ignore-term", "ready", "stay"]);
}

fn descendant_in_its_own_session_dies() {
    assert_dies(&["spawn", "setsid", "ignore-term", "ready", "stay"]);
}

fn descendant_that_closed_its_output_dies() {
    assert_dies(&["spawn", "ignore-term", "ready", "close-output", "stay"]);
}

#[cfg(target_os = "linux")]
fn double_forked_daemon_dies() {
    assert_dies(&[
        "spawn",
        "setsid",
        "spawn-and-exit",
        "setsid",
        "ignore-term",
        "ready",
        "stay",
    ]);
}

#[cfg(target_os = "linux")]
fn descendant_with_a_misleading_name_gets_term() {
    assert_gets_term(&["spawn", "setsid", "odd-name"], |_| {});
}

#[cfg(target_os = "linux")]
fn descendant_that_keeps_forking_dies() {
    assert_dies(&["spawn", "setsid", "ignore-term", "ready", "keep-forking"]);
}

#[cfg(target_os = "linux")]
fn descendant_that_keeps_changing_its_id_dies() {
    assert_dies(&["spawn", "setsid", "ignore-term", "ready", "keep-moving"]);
}

fn stopping_one_tree_spares_another() {
    let mut spared = start(launch(&["echo"]));
    assert_dies(&["spawn", "ignore-term", "ready", "stay"]);
    spared.input.write_all(b"alive\n").unwrap();
    assert_eq!(spared.output.line(), "alive");
}

fn assert_gets_term(steps: &[&str], before_stop: impl FnOnce(u32)) {
    let mut tree = start(launch(steps).args(["block-term", "ready", "await-term"]));
    before_stop(tree.output.id());
    tree.stopper.stop();
    assert_eq!(tree.output.rest(), "got TERM\n");
}

fn assert_dies(steps: &[&str]) {
    let mut tree = start(launch(steps));
    let descendant = tree.output.id();
    tree.stopper.stop();
    tree.waiter.wait().unwrap();
    // On macOS launchd reaps the orphans, in its own time.
    assert!(cfg!(target_os = "macos") || !exists(descendant));
    assert_eq!(tree.output.rest(), "");

    // Every descendant inherits this pipe as its stderr, so it ends only when they all have.
    let (reader, writer) = io::pipe().unwrap();
    let mut owner = command(&[&["own"], steps].concat())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .process_group(0)
        .spawn()
        .unwrap();
    let mut output = Output::new(reader);
    output.id();
    kill_process_group(pid(owner.id()), Signal::KILL).unwrap();
    owner.wait().unwrap();
    assert_eq!(output.rest(), "");
}
