//! The names of servers and profiles.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

const LONGEST: usize = 32;

/// A server's name in the policy. The alphabet is the part that no host mangles.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ServerName(String);

/// Text that cannot be a [`ServerName`].
#[derive(Debug, thiserror::Error)]
#[error(
    "a server's name is 1 to {LONGEST} lower-case letters, digits and hyphens, \
     and does not start with a hyphen{}",
    suggestion.as_ref().map(|name| format!("; try `{name}`")).unwrap_or_default()
)]
pub struct InvalidName {
    suggestion: Option<String>,
}

impl ServerName {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ServerName {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        if is_valid(text) {
            return Ok(Self(text.to_owned()));
        }
        let mended = text
            .trim()
            .to_lowercase()
            .replace(['_', ' ', '.', '/'], "-");
        Err(InvalidName {
            suggestion: is_valid(&mended).then_some(mended),
        })
    }
}

impl TryFrom<String> for ServerName {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        text.parse()
    }
}

impl fmt::Display for ServerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A profile's name in the policy.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ProfileName(String);

impl ProfileName {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ProfileName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_valid = text.len() <= 64 && crate::read::is_plain_name(text);
        is_valid.then(|| Self(text.to_owned())).ok_or(
            "a profile's name is 1 to 64 letters, digits, `.`, `_` and `-`, and starts with neither `.` nor `-`",
        )
    }
}

impl TryFrom<String> for ProfileName {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for ProfileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

fn is_valid(text: &str) -> bool {
    (1..=LONGEST).contains(&text.len())
        && !text.starts_with('-')
        && text
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}
