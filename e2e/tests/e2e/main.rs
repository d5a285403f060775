//! The end-to-end tests: one binary, with a module for each area. `scripts/test` runs them.
#![cfg(target_os = "linux")]

mod containers;
mod drift;
mod lock_delivery;
mod locking;
mod network;
mod sign_in;
mod store;
