//! How syncing is going, as the processes of one machine tell each other.
//!
//! Nothing here grants access. It decides only who syncs when, and what a refusal says.

use serde::{Deserialize, Serialize};

use crate::clock::Millis;

/// Why a registry suspends leases, and what ends it.
pub const SUSPENDED: &str = "it was restored from a backup, and waits for an admin to review the policy and run `roster-server recover`";

/// Times are on the wall clock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Journal {
    /// The newest lease accepted. It is the floor that catches an older cache put back, and is
    /// kept signed so that a damaged number cannot lock the machine out.
    pub newest_lease: Option<String>,
    /// When the registry last confirmed the policy.
    pub synced_at: Option<Millis>,
    /// How far this machine's clock was ahead of the registry's at the last new lease.
    pub skew: i64,
    pub failure: Option<Failure>,
    pub claim: Option<Claim>,
}

/// An unbroken run of failed syncs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub since: Millis,
    pub count: u32,
    pub cause: String,
    /// The registry answered, and its answer failed verification.
    pub refused: bool,
    /// The registry answered that it has suspended leases.
    #[serde(default)]
    pub suspended: bool,
    /// The registry answered that it does not accept this machine's token.
    #[serde(default)]
    pub rejected: bool,
    pub retry_at: Millis,
}

/// A process's word that it is talking to the registry, and will be heard from by `until`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub owner: u32,
    pub until: Millis,
    pub long_poll: bool,
}
