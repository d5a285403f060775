//! The end-to-end tests: one binary, with a module for each area. `scripts/test` runs them.

#[cfg(not(target_os = "linux"))]
compile_error!("the end-to-end tests need Linux; scripts/test says how to run the others");

mod admin;
mod adopting;
mod approvals;
mod audit;
mod blocks;
mod certificates;
mod clients;
mod commands;
mod containers;
mod drift;
mod enrolment;
mod everything;
mod exports;
mod faults;
mod fleet;
mod hooks;
mod installs;
mod launch;
mod lock_delivery;
mod locking;
mod managed;
mod manual;
mod network;
mod open_formats;
mod outages;
mod permissions;
mod policy_files;
mod profiles;
mod remote;
mod review;
mod rotation;
mod router;
mod scanning;
mod sign_in;
mod single_sign_on;
mod state_folder;
mod store;
mod stored;
mod survivors;
mod syncing;
mod trust;
mod watching;
mod wire;
