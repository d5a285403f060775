//! The shim: what a host launches in place of a server.
//!
//! Everything but `driver` is free of I/O. [`machine::Shim`] takes events and returns actions. It
//! joins the host session to a lane: the gate, the server session, and the supervisor that decides
//! which process should run. [`router::Router`] does the same with a lane for each server in use.

mod driver;
mod event;
mod gate;
mod host;
mod lane;
mod machine;
mod request;
mod router;
mod server;
#[cfg(any(test, feature = "fuzzing"))]
pub mod simulation;
mod supervisor;
#[cfg(test)]
mod tests;
mod vigil;

pub use driver::{Note, ThisMachine, notes, route, route_for_shell, run, titles};
pub use gate::{Readings, Rules, Surroundings};
pub use router::{Manner, naming};
