//! A pretend world around the shim, for its tests and its fuzz target.
#![cfg_attr(
    not(test),
    allow(dead_code, reason = "the fuzz target uses only a part of the rig")
)]

pub mod oracle;
pub mod rig;
