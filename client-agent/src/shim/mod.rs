//! The shim: what a host launches in place of a server.
//!
//! Everything but `driver` is free of I/O. [`machine::Shim`] takes events and returns actions. It
//! joins the host session, the gate, the server session, and the supervisor that decides which
//! process should run.

mod driver;
mod event;
mod gate;
mod host;
mod machine;
mod request;
mod server;
#[cfg(any(test, feature = "fuzzing"))]
pub mod simulation;
mod supervisor;
#[cfg(test)]
mod tests;

pub use driver::{Note, ThisMachine, notes, run, titles};
pub use gate::{Readings, Rules, Surroundings};
