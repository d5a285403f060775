//! Lengths of time as people write them: `90s`, `24h`, `7d`.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

const UNITS: [(u64, char); 3] = [(86_400, 'd'), (3_600, 'h'), (60, 'm')];
const LONGEST: u64 = 3_650 * 86_400;

/// A whole number of seconds, from one second to ten years.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub(crate) u64);

/// Text that cannot be a [`Span`].
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSpan(&'static str);

impl Span {
    /// The length in seconds.
    pub fn seconds(self) -> u64 {
        self.0
    }
}

impl FromStr for Span {
    type Err = InvalidSpan;

    fn from_str(text: &str) -> Result<Self, InvalidSpan> {
        if text
            .split(|c: char| !c.is_alphabetic())
            .any(|unit| unit == "M")
        {
            return Err(InvalidSpan(
                "`M` may mean minutes or months; write `m` or `d`",
            ));
        }
        let duration = humantime::parse_duration(&text.to_lowercase()).map_err(|_| {
            InvalidSpan("write a number and a unit, such as `90s`, `15m`, `24h` or `7d`")
        })?;
        if duration.subsec_nanos() != 0 || !(1..=LONGEST).contains(&duration.as_secs()) {
            return Err(InvalidSpan("give whole seconds, from `1s` to `3650d`"));
        }
        Ok(Self(duration.as_secs()))
    }
}

impl TryFrom<String> for Span {
    type Error = InvalidSpan;

    fn try_from(text: String) -> Result<Self, InvalidSpan> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // One day reads better as `24h`.
        let fits = |&(size, unit): &(u64, char)| {
            self.0.is_multiple_of(size) && (self.0, unit) != (86_400, 'd')
        };
        let (size, unit) = UNITS.into_iter().find(fits).unwrap_or((1, 's'));
        write!(f, "{}{unit}", self.0 / size)
    }
}
