//! The shim's state machine, driven by events on a simulated clock.

mod arguments;
mod definitions;
mod drift;
mod eras;
mod exceptions;
mod gate;
mod hostile;
mod model;
mod questions;
mod relay;
mod reports;
