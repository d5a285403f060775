//! Invites: one string that tells a machine where the registry is and how to recognise it.

use std::str::FromStr;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

use crate::Digest;

pub(crate) const PREFIX: &str = "roster1.";

/// What an invite holds. It has no `Debug` or `Display`, so that it cannot slip into a log.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Invite {
    /// The registry's address.
    pub url: String,
    /// The fingerprint of its signing key.
    pub key: Digest,
    /// The digest of its private CA's PEM text, as `/v1/keys` gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca: Option<Digest>,
    /// The bearer token for `/v1/enroll`.
    pub secret: String,
}

/// Text that is no invite. It never repeats the text.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InviteError(&'static str);

impl Invite {
    /// An invite to the registry at `url`.
    pub fn new(url: &str, key: Digest, ca: Option<Digest>, secret: &str) -> Self {
        Self {
            url: url.to_owned(),
            key,
            ca,
            secret: secret.to_owned(),
        }
    }

    /// The string to hand to a developer.
    pub fn encode(&self) -> String {
        let json = serde_json::to_vec(self).expect("an invite is plain text");
        format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(json))
    }
}

impl FromStr for Invite {
    type Err = InviteError;

    fn from_str(text: &str) -> Result<Self, InviteError> {
        // Mail and chat wrap long lines, and `jq` without `-r` leaves quotes.
        let text: String = text
            .chars()
            .filter(|&c| !c.is_whitespace() && !"\"\u{feff}".contains(c))
            .collect();
        let encoded = text.strip_prefix(PREFIX).ok_or(InviteError(
            "this is not an invite: an invite starts with `roster1.`",
        ))?;
        URL_SAFE_NO_PAD
            .decode(encoded)
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok())
            .ok_or(InviteError(
                "the invite is damaged or cut short; copy all of it again",
            ))
    }
}
