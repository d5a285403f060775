//! The bodies that both the registry and the agent read or write.
//!
//! Each may gain fields, so build one from `Default` or its constructor.

mod approvals;
mod impact;
mod sso;

use serde::{Deserialize, Serialize};

use crate::{Block, Blocked, Problem, PublicKey, Span};

pub use approvals::*;
pub use impact::{CompletedTrifecta, Crowd, Impact, LostTool};
pub use sso::{DeviceChallenge, SignInPending, SignInProof, SignedIn, SsoOffer};

/// The header by which clients that share an address get rate limits of their own.
pub const CLIENT_HEADER: &str = "roster-client";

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
    /// For CI: each device stops working this long after it enrols, and is then deleted.
    #[serde(
        default,
        deserialize_with = "span_or_seconds",
        skip_serializing_if = "Option::is_none"
    )]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Lifetime>))]
    pub ephemeral: Option<Span>,
}

/// A new invite.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct InviteResponse {
    /// The id by which to regroup or revoke it.
    pub id: String,
    /// The string to pass to `roster enroll`. It is shown once.
    pub invite: String,
    /// When it expires, in RFC 3339 form.
    pub expires_at: String,
}

/// What a machine says of itself. The registry records it and grants nothing by it.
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
    /// On a managed machine, a hash that names the machine and the account.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub machine: Option<crate::Digest>,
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
    /// When a short-lived device ends, in RFC 3339 form.
    pub expires_at: Option<String>,
}

/// A new lease.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SyncResponse {
    /// An EdDSA JWT. Its `policy` claim names the blob to fetch.
    pub lease: String,
    /// The device's user now. Like `groups`, it is only for showing.
    pub user: Option<String>,
    /// Its groups now.
    pub groups: Option<Vec<String>>,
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
    /// If a nonce was given: an EdDSA JWT in which the newest key vouches for `ca`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_statement: Option<String>,
}

/// One signing key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Key {
    /// The key's fingerprint, which is the `kid` of the leases that it signs.
    pub id: String,
    /// The key.
    pub public_key: PublicKey,
    /// An EdDSA JWT in which the key before names this one as its successor. The first has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endorsement: Option<String>,
}

/// What to block. Give exactly one of `npm`, `pypi`, `oci` and `url`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct BlockRequest {
    /// An npm package, anywhere in a server's dependency tree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub npm: Option<String>,
    /// A PyPI package, anywhere in a server's dependency tree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pypi: Option<String>,
    /// An image, with no tag or digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oci: Option<String>,
    /// An origin, and a path that matches by whole segments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// A version, tag or digest, or a range, which includes prereleases. The default is all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub versions: Option<String>,
    /// What developers are told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// What a new block does.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct BlockOutcome {
    /// The block's id, with which it is lifted.
    pub id: String,
    /// What it stops, in words and normalised.
    pub blocked: String,
    /// The revision now in force.
    pub revision: u64,
    /// Whether nothing was changed.
    pub dry_run: bool,
    /// The pins of the policy that it stops.
    pub stops: Vec<StoppedPin>,
    /// The servers with no lock that may depend on it. Each machine checks what it has installed.
    pub unlocked: Vec<String>,
}

/// A pin that a block stops.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct StoppedPin {
    /// The server's name.
    pub server: String,
    /// The pin's version.
    pub version: String,
    /// The blocked thing that it is or depends on.
    pub found: String,
}

/// A block in force.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct BlockRecord {
    /// Its id.
    pub id: String,
    /// What it stops, in words.
    pub blocked: String,
    /// The npm package, if it names one.
    pub npm: Option<String>,
    /// The PyPI package, if it names one.
    pub pypi: Option<String>,
    /// The image, if it names one.
    pub oci: Option<String>,
    /// The address, if it names one.
    pub url: Option<String>,
    /// Which versions, if not all.
    pub versions: Option<String>,
    /// What developers are told.
    pub reason: String,
    /// The revision that made it.
    pub revision: u64,
    /// Who made it.
    pub author: String,
    /// When, in RFC 3339 form.
    pub created_at: String,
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
    /// After a failed `If-Match`, what others have changed. For a policy file, the edits that it would undo.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
}

impl From<&Block> for BlockRecord {
    fn from(block: &Block) -> Self {
        let mut record = Self {
            id: block.id(),
            blocked: block.to_string(),
            versions: block.versions.clone(),
            reason: block.reason.clone(),
            ..Self::default()
        };
        match block.target.clone() {
            Blocked::Npm(name) => record.npm = Some(name),
            Blocked::Pypi(name) => record.pypi = Some(name),
            Blocked::Oci(name) => record.oci = Some(name),
            Blocked::Url(url) => record.url = Some(url),
        }
        record
    }
}

impl From<PublicKey> for Key {
    fn from(public_key: PublicKey) -> Self {
        Self {
            id: public_key.fingerprint().to_string(),
            public_key,
            endorsement: None,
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

/// For `deserialize_with`: a length of time as text, or as a number of seconds.
pub fn span_or_seconds<'de, D: serde::Deserializer<'de>>(
    input: D,
) -> Result<Option<Span>, D::Error> {
    let text = Option::<Lifetime>::deserialize(input)?.map(|lifetime| match lifetime {
        Lifetime::Seconds(seconds) => format!("{seconds}s"),
        Lifetime::Text(text) => text,
    });
    text.map(|text| text.parse().map_err(serde::de::Error::custom))
        .transpose()
}
