//! How long to wait before opening a stream again.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(30);
/// A server that asks for a longer pause would hold a call, or its own notifications, for ever.
const LONGEST_ASKED: Duration = Duration::from_secs(300);
/// A stream that stayed open this long was not failing, even if nothing came.
const HEALTHY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Backoff {
    setbacks: u32,
}

impl Backoff {
    /// A stream has ended after `lasted`. `progressed` says whether it brought anything new.
    pub fn ended(&mut self, progressed: bool, lasted: Duration) {
        if progressed || lasted >= HEALTHY {
            self.setbacks = 0;
        } else {
            self.failed();
        }
    }

    pub fn failed(&mut self) {
        self.setbacks = self.setbacks.saturating_add(1);
    }

    /// Fruitless tries in a row.
    pub fn setbacks(&self) -> u32 {
        self.setbacks
    }

    /// Never less than the server's own `retry`, within reason.
    pub fn pause(&self, retry: Option<Duration>) -> Duration {
        let own = (FIRST * (1 << self.setbacks.min(16))).min(LONGEST);
        own.max(retry.unwrap_or_default().min(LONGEST_ASKED))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_grows_to_a_limit_and_starts_over_after_a_good_stream() {
        let mut backoff = Backoff::default();
        assert_eq!(backoff.pause(Some(HEALTHY)), HEALTHY);
        assert_eq!(backoff.pause(Some(Duration::MAX)), LONGEST_ASKED);
        (0..99).for_each(|_| backoff.ended(false, Duration::ZERO));
        assert_eq!(backoff.pause(Some(Duration::ZERO)), LONGEST);
        backoff.ended(false, HEALTHY);
        assert_eq!(backoff.pause(None), FIRST);
    }
}
