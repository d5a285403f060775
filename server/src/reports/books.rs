//! The rows that a group of batches touches, while they are in memory.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::{ledger::Ledger, quota::Quota};
use crate::review::DAY;

/// Something that is seen again within this long has been there all along.
pub const STILL_THERE: u64 = 7 * DAY;

/// A server, a block and a device.
pub type LedgerKey = (String, u64, String);

#[derive(Default)]
pub struct Books {
    pub accounts: HashMap<String, Account>,
    pub ledgers: BTreeMap<LedgerKey, Ledger>,
    /// The body of each pin that ran, by id, with the last day on which it did.
    pub pins: HashMap<String, (u64, String)>,
    /// By day, kind, name and outcome.
    pub counts: HashMap<(u64, &'static str, String, &'static str), u64>,
}

/// One device's rows.
#[derive(Default)]
pub struct Account {
    pub enrolled_at: u64,
    pub heard_at: u64,
    pub dropped: u64,
    pub dropped_at: u64,
    pub state: State,
    /// The stretches before `state.standing` that this group has ended.
    pub earlier: Vec<Standing>,
    pub has_new_standing: bool,
    /// Its recent ones, by id and start.
    pub sightings: BTreeMap<(String, u64), Sighted>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub(super) quota: Quota,
    pub standing: Option<Standing>,
    /// The last day on which it was counted as reporting, and as holding the newest revision.
    pub(super) reporting_on: u64,
    pub(super) current_on: u64,
}

/// A row of `standings`. Epochs start at 1, so 0 means that it holds no policy.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Standing {
    pub began_at: u64,
    pub last_at: u64,
    pub epoch: u64,
    pub revision: u64,
    pub generation: u64,
    pub refusal: String,
    pub agent: String,
    pub running: String,
}

/// A row of `sightings`.
#[derive(Default)]
pub struct Sighted {
    pub last_at: Option<u64>,
    pub how: String,
    pub verdict: String,
    pub body: String,
    pub is_changed: bool,
}
