//! Notices that the machine has slept, after which nothing passes until the policy is fresh.

use super::event::{Action, Actions};
use crate::clock::{Millis, Now, SECOND};

/// A tick is asked for at least this often, so a longer gap between events is a sleep.
const HEARTBEAT: Millis = 15 * SECOND;
const SLEEP: Millis = 3 * HEARTBEAT;
/// The longest that requests wait for a fresh policy after a sleep. The follower answers in 2 s.
const WAKING: Millis = 2_500;

pub struct Vigil {
    /// The time of the latest event.
    pub now: Now,
    waking_until: Option<Millis>,
}

impl Vigil {
    pub fn new(now: Now) -> Self {
        Self {
            now,
            waking_until: None,
        }
    }

    pub fn pass(&mut self, now: Now, out: &mut Actions<'_>) {
        let before = std::mem::replace(&mut self.now, now);
        if before.wall.abs_diff(now.wall) > SLEEP {
            self.waking_until = Some(now.steady + WAKING);
            out.push(Action::Refresh);
        }
        self.waking_until = self.waking_until.filter(|&until| now.steady < until);
    }

    pub fn refreshed(&mut self) {
        self.waking_until = None;
    }

    pub fn is_waking(&self) -> bool {
        self.waking_until.is_some()
    }

    /// When a tick is due, on the steady clock. An `expiry` waits for the end of waking.
    pub fn deadline(&self, expiry: Option<Millis>) -> Millis {
        let due = self.waking_until.or(expiry).unwrap_or(Millis::MAX);
        due.min(self.now.steady + HEARTBEAT)
    }
}
