//! A request to end is noticed, even one that comes before anything waits for it.

use std::io;

use mcp_roster_platform::shutdown;
use rustix::process::Signal;

use crate::fixture::unix::send;
use crate::fixture::{launch, start};

tests! {
    term_and_int_are_noticed_before_the_first_poll,
}

fn term_and_int_are_noticed_before_the_first_poll() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut tree = start(launch(&["await-shutdown"]));
        assert_eq!(tree.output.line(), "installed");
        send(tree.id, signal);
        tree.input.write_all(b"\n").unwrap();
        assert!(tree.waiter.wait().unwrap().success());
    }
}

/// The fixture's side.
pub fn await_shutdown() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_io().build().unwrap().block_on(async {
        let requested = shutdown::requested().unwrap();
        println!("installed");
        io::stdin().read_line(&mut String::new()).unwrap();
        requested.await;
    });
}
