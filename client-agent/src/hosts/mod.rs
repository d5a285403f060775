//! The AI coding hosts: where their settings are, what those launch, and what the policy makes of it.
//!
//! [`Machine::config_files`] finds the files, [`ConfigFile::read`] gives their entries,
//! [`Entry::identity`] says what one launches, and [`Catalogue::judge`] gives the verdict.
//! Nothing here writes a file or starts a process.

mod adapter;
mod adapters;
mod comparison;
mod config;
mod development;
mod document;
mod entry;
mod identity;
pub mod launcher;
mod machine;
pub mod redirection;
pub mod secrets;
#[cfg(test)]
mod tests;
pub mod variables;
mod verdict;

pub use adapter::{Capabilities, Folder, Host, Inherits, Place, Scope, Shape, Support, Switch};
pub use adapters::HOSTS;
pub use config::{ConfigFile, Findings, Problem};
pub use document::Format;
pub use entry::{Entry, Program, Target};
pub use identity::{Identity, Kind, Options, router_key};
pub use launcher::{is_interpreter, is_python, is_script, is_shell, program_name};
pub use machine::Machine;
pub use variables::Reference;
pub use verdict::{Catalogue, Judgement, Verdict};
