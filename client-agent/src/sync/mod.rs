//! Keeps this machine's policy current, with no daemon.
//!
//! Whichever process holds the sync lock talks to the registry. The others follow the files that
//! it writes, and step in when it exits or stalls.

mod cache;
mod device;
mod enroll;
mod fetch;
mod follow;
mod grant;
mod journal;
mod keys;
pub mod locks;
mod replica;
mod schedule;
mod standing;

pub use device::Device;
pub use enroll::{bound_registry, enroll};
pub use follow::{Follower, Nudge, Update};
pub use grant::Grant;
pub use replica::Replica;
pub use standing::Standing;
