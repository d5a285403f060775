//! The shim's state machine, driven by events on a simulated clock.

mod drift;
mod eras;
mod gate;
mod model;
mod relay;
mod rig;
