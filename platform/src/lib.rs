//! All that Roster does differently on Linux, macOS and Windows, so that its other crates need no `cfg`.

#![warn(missing_docs)]

#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
compile_error!("Roster runs on Linux, macOS and Windows");

pub mod browser;
pub mod detach;
pub mod files;
pub mod lock;
pub mod machine;
pub mod paths;
pub mod pipe;
pub mod processes;
pub mod replace;
pub mod service;
#[cfg(feature = "shutdown")]
pub mod shutdown;
pub mod system;
pub mod tree;

#[cfg(windows)]
mod win32;
