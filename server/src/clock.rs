//! The wall clock. Times are seconds since 1970.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The current second.
pub fn now() -> u64 {
    precisely().as_secs()
}

/// The current millisecond.
pub fn millis() -> u64 {
    precisely().as_millis() as u64
}

/// The time since 1970.
#[expect(clippy::disallowed_methods, reason = "this is the clock module")]
pub fn precisely() -> Duration {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
}

/// `time` in RFC 3339 form.
pub fn rfc3339(time: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time)).to_string()
}

/// Undoes [`rfc3339`].
pub fn from_rfc3339(text: &str) -> Option<u64> {
    let time = humantime::parse_rfc3339(text).ok()?;
    Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs())
}
