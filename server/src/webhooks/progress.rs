//! How far a webhook has got, and when it is tried again.

/// Seconds to wait after each failure in a row. The last one repeats.
const WAITS: [u64; 7] = [1, 5, 30, 120, 300, 900, 1_800];
/// With those waits, about a day.
const ATTEMPTS: u64 = 54;
/// Longer than an attempt can take. A replica that dies in its turn delays the event by this much.
const TURN_MS: u64 = 30_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The last audit row that it is done with.
    pub position: u64,
    pub due_ms: u64,
    /// Failed attempts at the next event.
    pub failures: u64,
    /// Why the last attempt failed, if it did.
    pub last_error: Option<String>,
    /// Events that were given up.
    pub dropped: u64,
}

impl Progress {
    /// No row up to `row` is for this webhook.
    pub fn past(&self, row: u64) -> Self {
        Self {
            position: row,
            ..self.clone()
        }
    }

    /// One replica is about to send.
    pub fn taken(&self, now_ms: u64) -> Self {
        Self {
            due_ms: now_ms + TURN_MS,
            ..self.clone()
        }
    }

    pub fn after_sending(&self, row: u64, outcome: Result<(), String>, now_ms: u64) -> Self {
        let done = Self {
            position: row,
            dropped: self.dropped,
            ..Self::default()
        };
        let Err(error) = outcome else { return done };
        let (failures, last_error) = (self.failures + 1, Some(error));
        if failures >= ATTEMPTS {
            return Self {
                dropped: self.dropped + 1,
                last_error,
                ..done
            };
        }
        let wait = WAITS[(self.failures as usize).min(WAITS.len() - 1)];
        Self {
            due_ms: now_ms + wait * 1_000,
            failures,
            last_error,
            ..self.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_that_keeps_failing_is_given_up_after_a_day_and_counted() {
        let (mut progress, mut now_ms) = (Progress::default(), 0);
        while progress.position == 0 {
            assert_eq!(progress.dropped, 0);
            now_ms = progress.due_ms;
            progress = progress
                .taken(now_ms)
                .after_sending(7, Err("down".into()), now_ms);
        }
        assert_eq!(now_ms / 3_600_000, 23);
        let last_error = Some("down".into());
        assert_eq!(
            progress,
            Progress {
                position: 7,
                dropped: 1,
                last_error,
                ..Progress::default()
            }
        );
    }
}
