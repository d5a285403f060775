//! What the crate promises, tested against real processes and files.

/// Lists test functions under their own names.
macro_rules! tests {
    ($($(#[$condition:meta])* $test:ident,)*) => {
        pub const TESTS: &[crate::Test] = &[
            $($(#[$condition])* (concat!(module_path!(), "::", stringify!($test)), $test),)*
        ];
    };
}

mod files;
mod fixture;
#[cfg(unix)]
mod keeper;
#[cfg(target_os = "linux")]
mod keeper_on_linux;
mod lock;
mod paths;
mod pipe;
mod processes;
#[cfg(all(unix, feature = "shutdown"))]
mod shutdown;
#[cfg(unix)]
mod survivors;
mod system;
mod tree;

use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use libtest_mimic::{Arguments, Failed, Trial};

type Test = (&'static str, fn());

/// Turns a hang into a failure. No test that passes waits for it.
const DEADLINE: Duration = Duration::from_secs(30);

fn main() -> ExitCode {
    mcp_roster_platform::tree::run_keeper_if_asked();
    fixture::run_if_asked();

    let suites = [
        files::TESTS,
        #[cfg(unix)]
        keeper::TESTS,
        #[cfg(target_os = "linux")]
        keeper_on_linux::TESTS,
        lock::TESTS,
        paths::TESTS,
        pipe::TESTS,
        processes::TESTS,
        #[cfg(all(unix, feature = "shutdown"))]
        shutdown::TESTS,
        #[cfg(unix)]
        survivors::TESTS,
        system::TESTS,
        tree::TESTS,
    ];
    let trials = suites
        .concat()
        .into_iter()
        .map(|(name, test)| Trial::test(name.trim_start_matches("promises::"), move || run(test)));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

fn run(test: fn()) -> Result<(), Failed> {
    let (finished, outcome) = mpsc::channel();
    thread::spawn(move || {
        test();
        finished.send(())
    });
    outcome.recv_timeout(DEADLINE).map_err(|error| match error {
        RecvTimeoutError::Timeout => "did not finish".into(),
        RecvTimeoutError::Disconnected => "panicked".into(),
    })
}
