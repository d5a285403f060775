//! Remote servers. The bridge is a process of its own that speaks stdio to the shim and HTTP to the
//! server, so a remote server is gated, locked and replaced exactly as a local one is.

mod backoff;
mod bridge;
mod catalogue;
mod endpoint;
mod events;
mod failure;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod inbox;
mod memory;
mod mirror;
pub mod oauth;
mod outgoing;
mod session;
mod settings;

use std::thread;

use mcp_roster_platform::{pipe, shutdown};
use mcp_roster_policy::limits;
use tokio::{sync::mpsc, task::LocalSet};

use bridge::Bridge;
use endpoint::Endpoint;
use inbox::Inbox;
use outgoing::Outgoing;
pub use settings::Settings;

use crate::{
    error::{Error, Result},
    home::Home,
    mcp::Frames,
};

/// The hidden subcommand that runs the bridge.
pub const SUBCOMMAND: &str = "bridge";

/// Bridges stdin and stdout to the server until the shim closes or stops it.
pub async fn run() -> Result<()> {
    let cannot_start = |error| Error::failure(format_args!("cannot start the bridge: {error}"));
    let settings = Settings::of_this_process()?;
    let stopped = shutdown::requested().map_err(cannot_start)?;
    let mut messages = read(pipe::standard_input().map_err(cannot_start)?);
    let inbox = Inbox::new(
        settings.name.clone(),
        pipe::standard_output().map_err(cannot_start)?,
    );
    let bridge = Bridge::new(Endpoint::new(&Home::locate()?, settings)?, inbox);
    let relay = async {
        while let Some(message) = messages.recv().await {
            bridge.handle(message);
        }
    };
    let work = async {
        let outcome = tokio::select! {
            () = relay => Ok(()),
            () = stopped => Ok(()),
            error = bridge.spent() => Err(error),
        };
        bridge.close().await;
        outcome
    };
    LocalSet::new().run_until(work).await
}

/// Reads on a thread of its own, since not every system can poll standard input.
fn read(input: pipe::Stream) -> mpsc::Receiver<Outgoing> {
    let (sender, receiver) = mpsc::channel(64);
    thread::spawn(move || {
        let mut frames = Frames::new(input, limits::MESSAGE_BYTES);
        while let Ok(Some(frame)) = frames.next() {
            if Outgoing::read(frame).is_some_and(|message| sender.blocking_send(message).is_err()) {
                return;
            }
        }
    });
    receiver
}
