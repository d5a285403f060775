//! The time. It is read here and passed to every decision as an argument.

use std::{
    sync::LazyLock,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

/// Milliseconds, as a length of time or since the start of a clock.
pub type Millis = u64;

pub const SECOND: Millis = 1_000;

/// One moment on both clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// Since 1970. It counts sleep, and can be set.
    pub wall: Millis,
    /// Since this process first asked. It never goes back, and may not count sleep.
    pub steady: Millis,
}

pub fn now() -> Now {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    #[allow(clippy::disallowed_methods)]
    let wall = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    Now {
        wall: wall.as_millis() as Millis,
        steady: START.elapsed().as_millis() as Millis,
    }
}

/// A wall-clock time in RFC 3339 form.
pub fn date(wall: Millis) -> String {
    const END_OF_9999: Millis = 253_402_300_799 * SECOND;
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(wall.min(END_OF_9999)))
        .to_string()
}
