//! The bodies that both the registry and the agent read or write.
//!
//! Each may gain fields, so build one from `Default` or its constructor.

use serde::{Deserialize, Serialize};

use crate::{Problem, PublicKey, Span};

/// The answer to a write of the policy.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Published {
    /// The revision now in force. It is the one from before if nothing changed.
    pub revision: u64,
}

/// What to put in an invite.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct InviteRequest {
    /// Whose machines these are. Without it, each machine reports its own user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The groups of the machines that enrol with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// How many machines may enrol with it. The default is 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(minimum = 1))]
    pub uses: Option<u32>,
    /// How long it can be used: a text such as `24h`, or a number of seconds. The default is `7d`.
    #[serde(
        default,
        deserialize_with = "span_or_seconds",
        skip_serializing_if = "Option::is_none"
    )]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Lifetime>))]
    pub expires_in: Option<Span>,
}

/// A new invite.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct InviteResponse {
    /// The string to pass to `roster enroll`. It is shown once.
    pub invite: String,
    /// When it expires, in RFC 3339 form.
    pub expires_at: String,
}

/// What a machine says of itself. The registry records it and decides nothing by it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct EnrollRequest {
    /// The machine's name.
    pub hostname: Option<String>,
    /// The name of the account that enrols.
    pub local_user: Option<String>,
    /// `linux`, `macos` or `windows`.
    pub system: Option<String>,
    /// The agent's version.
    pub agent_version: Option<String>,
}

/// A new device.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct EnrollResponse {
    /// The device's id.
    pub device: String,
    /// Its bearer token. It is shown once.
    pub token: String,
    /// The user that the invite named.
    pub user: Option<String>,
    /// The groups that the invite fixed.
    pub groups: Vec<String>,
}

/// A new lease.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SyncResponse {
    /// An EdDSA JWT. Its `policy` claim names the blob to fetch.
    pub lease: String,
}

/// How to recognise the registry. A machine checks it against the fingerprints in its invite.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Keys {
    /// The registry's id, which is the issuer of its leases.
    pub registry: String,
    /// Its signing keys, oldest first.
    pub keys: Vec<Key>,
    /// Its private CA in PEM form, if it has one.
    pub ca: Option<String>,
}

/// One signing key.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Key {
    /// The key's fingerprint, which is the `kid` of the leases that it signs.
    pub id: String,
    /// The key.
    pub public_key: PublicKey,
}

/// An error, as RFC 9457 has it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ProblemDocument {
    /// A URI that names the kind of error.
    #[serde(rename = "type")]
    pub kind: String,
    /// The kind of error in words.
    pub title: String,
    /// The HTTP status.
    pub status: u16,
    /// What was refused, why, and what to do next.
    pub detail: String,
    /// Every fault of an invalid policy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Problem>,
    /// After a failed `If-Match`, what others have changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
}

impl From<PublicKey> for Key {
    fn from(public_key: PublicKey) -> Self {
        Self {
            id: public_key.fingerprint().to_string(),
            public_key,
        }
    }
}

/// A length of time.
#[derive(Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(
    untagged,
    expecting = "a length of time such as \"24h\", or a number of seconds"
)]
enum Lifetime {
    Seconds(u64),
    Text(String),
}

fn span_or_seconds<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<Span>, D::Error> {
    let text = Option::<Lifetime>::deserialize(input)?.map(|lifetime| match lifetime {
        Lifetime::Seconds(seconds) => format!("{seconds}s"),
        Lifetime::Text(text) => text,
    });
    text.map(|text| text.parse().map_err(serde::de::Error::custom))
        .transpose()
}
