//! Rewrites hosts' files so that their servers run through the shim, in a way that can be undone.
//!
//! [`Adoption::file`] decides on each entry of a file and adds the changes to a [`Plan`].
//! [`Plan::preview`] shows them, [`Plan::apply`] makes them, and [`undo`] reverses them.

mod add;
mod admitted;
mod adoption;
mod agent;
mod body;
mod decision;
mod diff;
mod document;
mod file;
mod fit;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod journal;
pub mod needs;
mod passing;
mod plan;
mod repair;
mod step;
#[cfg(test)]
mod tests;

pub use add::Addition;
pub use adoption::Adoption;
pub use agent::locate;
pub use decision::{Action, Decision, Survey};
pub use document::Edit;
pub use plan::{Change, Outcome, Plan, read, undo};
