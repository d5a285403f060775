//! Rewrites hosts' files so that their servers run through the shim, in a way that can be undone.

// Until the commands that use it are in place.
#![allow(dead_code, unused_imports)]

mod diff;
mod document;
mod file;
mod journal;
mod plan;
mod step;
#[cfg(test)]
mod tests;

pub use document::Edit;
pub use plan::{Change, Outcome, Plan, read, undo};
