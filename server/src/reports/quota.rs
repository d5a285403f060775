//! What keeps one device from being counted twice, and from filling the store.

use std::collections::VecDeque;

use mcp_roster_policy::Digest;
use serde::{Deserialize, Serialize};

use super::ledger::BLOCK;
use crate::review::DAY;

/// Twice what an offline machine can hold.
const EVENTS_A_DAY: u64 = 200_000;
/// In a block of 32 days. A name is a tool, a pin, a sighting or a change of standing.
const NAMES_A_BLOCK: u64 = 5_000;
/// A name counts once more for each so many bytes.
const NAME_BYTES: usize = 512;
/// A machine sends in order, and its whole spool is fewer batches than this.
const BATCHES_REMEMBERED: usize = 64;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Quota {
    batches: VecDeque<String>,
    day: u64,
    events: u64,
    block: u64,
    names: u64,
}

impl Quota {
    /// Answers false if this batch has been counted before.
    pub fn begin_batch(&mut self, id: &str, now: u64) -> bool {
        let id = short_hash(id);
        if self.batches.contains(&id) {
            return false;
        }
        self.batches.push_front(id);
        self.batches.truncate(BATCHES_REMEMBERED);
        if self.day != now / DAY {
            (self.day, self.events) = (now / DAY, 0);
        }
        if self.block != now / BLOCK {
            (self.block, self.names) = (now / BLOCK, 0);
        }
        true
    }

    pub fn take_event(&mut self) -> bool {
        take(&mut self.events, 1, EVENTS_A_DAY)
    }

    pub fn take_name(&mut self, bytes: usize) -> bool {
        take(
            &mut self.names,
            (1 + bytes / NAME_BYTES) as u64,
            NAMES_A_BLOCK,
        )
    }
}

/// Long enough that nobody can find a second text for another's hash.
pub fn short_hash(text: &str) -> String {
    format!("{:.20}", Digest::of(text).to_string())
}

fn take(spent: &mut u64, amount: u64, limit: u64) -> bool {
    let fits = *spent + amount <= limit;
    *spent += if fits { amount } else { 0 };
    fits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_of_events_runs_out_and_the_next_day_has_its_own() {
        let mut quota = Quota::default();
        for day in [7, 8] {
            assert!(quota.begin_batch(&day.to_string(), day * DAY));
            let taken = (0..EVENTS_A_DAY + 9).filter(|_| quota.take_event());
            assert_eq!(taken.count() as u64, EVENTS_A_DAY);
        }
    }
}
