//! The keeper stays out of the child's way, and harming it does not free the tree.

use rustix::process::Signal;

use crate::fixture::unix::send;
use crate::fixture::{launch, start};

tests! {
    signalling_the_keeper_stops_the_tree,
    suspending_the_keeper_does_not_delay_a_stop,
    killing_the_keeper_ends_the_tree_and_its_output,
    keeper_holds_no_copy_of_the_output,
    launch_larger_than_a_socket_buffer_arrives,
    #[cfg(target_os = "linux")]
    killing_the_keeper_ends_a_daemon_that_holds_the_output,
}

fn signalling_the_keeper_stops_the_tree() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let steps = ["print-parent", "spawn", "block-term", "ready", "await-term"];
        let mut tree = start(launch(&steps));
        let keeper = tree.output.id();
        tree.output.id();
        send(keeper, signal);
        assert_eq!(tree.output.rest(), "got TERM\n");
        assert_eq!(tree.waiter.wait().unwrap().to_string(), "signal 15");
    }
}

fn suspending_the_keeper_does_not_delay_a_stop() {
    let mut tree = start(launch(&["print-parent", "stay"]));
    send(tree.output.id(), Signal::STOP);
    tree.stopper.stop();
    assert_eq!(tree.waiter.wait().unwrap().to_string(), "signal 15");
}

fn killing_the_keeper_ends_the_tree_and_its_output() {
    assert_ends_with_the_keeper(&["spawn", "spawn", "setsid"]);
}

#[cfg(target_os = "linux")]
fn killing_the_keeper_ends_a_daemon_that_holds_the_output() {
    assert_ends_with_the_keeper(&["spawn", "setsid", "spawn-and-exit", "setsid"]);
}

fn keeper_holds_no_copy_of_the_output() {
    let mut tree = start(launch(&["close-output", "stay"]));
    assert_eq!(tree.output.rest(), "");
}

fn launch_larger_than_a_socket_buffer_arrives() {
    let arguments = vec!["x".repeat(50_000); 8];
    let mut tree = start(launch(&["print-arguments"]).args(&arguments));
    assert!(tree.output.line() == format!("{arguments:?}"));
}

fn assert_ends_with_the_keeper(steps: &[&str]) {
    let last_steps = ["ignore-term", "ready", "stay"];
    let mut tree = start(launch(&["print-parent"]).args(steps).args(last_steps));
    let keeper = tree.output.id();
    tree.output.id();
    send(keeper, Signal::KILL);
    assert_eq!(tree.output.rest(), "");
    assert_eq!(tree.waiter.wait().unwrap().to_string(), "signal 9");
}
