//! `roster`: the agent on a developer's machine, and the admin's command line.
//!
//! This is a library only so that the fuzz targets can link to it. Its interface is the command line.

mod adopt;
mod cli;
mod clock;
mod doctor;
mod error;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod home;
mod hook;
mod hosts;
mod import;
mod launch;
mod lock;
mod managed;
mod mcp;
mod network;
mod registry;
mod remote;
mod reports;
mod shim;
mod sync;
mod text;
mod watch;

use std::process::ExitCode;

use error::{Error, Result};

#[doc(hidden)]
pub fn main() -> ExitCode {
    mcp_roster_platform::tree::run_keeper_if_asked();
    mcp_roster_platform::system::keep_one_heap();
    // A shim with a dead thread could keep a server alive without following the policy. Ending the
    // process makes the keeper end the server.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(error::Status::Failure as i32);
    }));
    cli::main()
}

/// One thread is enough for all of the agent's network traffic.
fn runtime() -> Result<tokio::runtime::Runtime> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.map_err(|error| Error::failure(format_args!("cannot start: {error}")))
}
