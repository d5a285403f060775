//! Leases: the registry's signed word that one policy is a device's, until a time.

use std::fmt;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, DecodingKey, Header, Validation, errors::ErrorKind};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Digest, wire::Key};

/// Keeps anything else that the registry's key may sign from passing as a lease.
const TYPE: &str = "roster-lease+jwt";

/// How far a device has come. It is compared field by field, and never falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// Rises when the registry recovers from a backup.
    pub epoch: u64,
    /// The policy's revision.
    pub revision: u64,
    /// Rises when the device is regrouped or revoked.
    pub generation: u64,
}

/// What a lease says. Times are seconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lease {
    /// The registry's id.
    #[serde(rename = "iss")]
    pub registry: String,
    /// The device's id.
    #[serde(rename = "sub")]
    pub device: String,
    /// The device's position.
    #[serde(flatten)]
    pub position: Position,
    /// The digest of the device's effective policy.
    pub policy: Digest,
    /// When it was signed.
    #[serde(rename = "iat")]
    pub issued_at: u64,
    /// The first second in which it no longer holds.
    #[serde(rename = "exp")]
    pub expires_at: u64,
}

/// The key with which a registry signs leases.
pub struct SigningKey {
    pair: Ed25519KeyPair,
    public: PublicKey,
}

/// An Ed25519 public key, in unpadded base64url.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PublicKey(String);

/// Bytes that are no Ed25519 key.
#[derive(Debug, thiserror::Error)]
#[error("the signing key is not an Ed25519 key in PKCS#8 form")]
#[non_exhaustive]
pub struct KeyError;

/// Whose leases a device accepts: fixed at enrolment, and moved on only by endorsements.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trust {
    /// The registry's id.
    pub registry: String,
    /// This device's id.
    pub device: String,
    /// The registry's key.
    pub key: PublicKey,
    /// The keys that led to it, oldest first and ending with it. Empty before any rotation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) lineage: Vec<Key>,
}

/// A lease that passed [`Trust::verify`]. It may have expired since.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifiedLease {
    token: String,
    claims: Lease,
}

/// Why a lease, or the policy that came with it, was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LeaseError {
    /// It is no lease at all.
    #[error("the lease is malformed or unsigned")]
    Malformed,
    /// Another key signed it.
    #[error("the lease is signed by a foreign key, not by the key that this machine enrolled with")]
    ForeignKey,
    /// A key signed it that has since endorsed a successor.
    #[error(
        "the lease is signed by a key that the registry has retired; if the registry was restored from a backup older than its newest key, enrol this machine again"
    )]
    RetiredKey,
    /// It was changed after it was signed.
    #[error("the lease was tampered with: its signature does not match")]
    Altered,
    /// Another registry issued it.
    #[error("the lease was issued by another registry")]
    OtherRegistry,
    /// It is for another device.
    #[error("the lease was issued to another device")]
    OtherDevice,
    /// The device has already accepted a later one.
    #[error(
        "the lease is for {offered}, older than {held}, which this machine has already accepted"
    )]
    Older {
        /// The refused lease's position.
        offered: Position,
        /// The highest position accepted.
        held: Position,
    },
    /// The policy is not the one that the lease names.
    #[error("the policy was tampered with or cut short: its hash is not the one in the lease")]
    PolicyAltered,
    /// The policy is the signed one, but is in no form that this agent reads.
    #[error("the policy is in a form that this version of roster cannot read; upgrade roster")]
    PolicyUnreadable,
}

impl Lease {
    /// A lease that holds for `valid`, in seconds since 1970.
    pub fn new(
        registry: &str,
        device: &str,
        position: Position,
        policy: Digest,
        valid: std::ops::Range<u64>,
    ) -> Self {
        Self {
            registry: registry.to_owned(),
            device: device.to_owned(),
            position,
            policy,
            issued_at: valid.start,
            expires_at: valid.end,
        }
    }

    /// What `token` claims, unchecked. The registry decides with it whether a device needs a new
    /// lease: a device that lies about the one it holds only denies itself the next.
    pub fn claimed_by(token: &str) -> Option<Self> {
        jsonwebtoken::dangerous::insecure_decode_claims(token).ok()
    }

    /// The fingerprint of the key that `token` claims to be signed by, unchecked.
    pub fn claimed_signer(token: &str) -> Option<Digest> {
        jsonwebtoken::decode_header(token).ok()?.kid?.parse().ok()
    }
}

impl SigningKey {
    /// A new key, in the PKCS#8 form that [`SigningKey::from_pkcs8`] reads.
    pub fn generate() -> Result<Vec<u8>, KeyError> {
        let document = Ed25519KeyPair::generate().and_then(|pair| pair.to_pkcs8());
        Ok(document.map_err(|_| KeyError)?.as_ref().to_vec())
    }

    /// Reads a stored key.
    pub fn from_pkcs8(der: &[u8]) -> Result<Self, KeyError> {
        let pair = Ed25519KeyPair::from_pkcs8(der).map_err(|_| KeyError)?;
        let public = PublicKey(URL_SAFE_NO_PAD.encode(pair.public_key()));
        Ok(Self { pair, public })
    }

    /// The half that devices hold.
    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// `lease` as an EdDSA JWT.
    pub fn sign(&self, lease: &Lease) -> Result<String, KeyError> {
        self.sign_as(TYPE, lease)
    }

    pub(crate) fn sign_as(&self, kind: &str, claims: &impl Serialize) -> Result<String, KeyError> {
        let mut header = Header::new(Algorithm::EdDSA);
        header.typ = Some(kind.to_owned());
        header.kid = Some(self.public.fingerprint().to_string());
        // `jsonwebtoken::encode` would derive the key pair again for each lease, which costs as much as signing.
        let parts = [serde_json::to_vec(&header), serde_json::to_vec(claims)];
        let [header, claims] = parts.map(|json| {
            json.map(|it| URL_SAFE_NO_PAD.encode(it))
                .map_err(|_| KeyError)
        });
        let message = format!("{}.{}", header?, claims?);
        let signature = self
            .pair
            .try_sign(message.as_bytes())
            .map_err(|_| KeyError)?;
        Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }
}

impl PublicKey {
    /// The digest of the key's text: its id in a lease, and its fingerprint in an invite.
    pub fn fingerprint(&self) -> Digest {
        Digest::of(&self.0)
    }

    /// The claims of `token`, if this key signed it as a JWT of type `kind`.
    pub(crate) fn open<T: DeserializeOwned>(
        &self,
        kind: &str,
        token: &str,
    ) -> Result<T, LeaseError> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| LeaseError::Malformed)?;
        if header.alg != Algorithm::EdDSA || header.typ.as_deref() != Some(kind) {
            return Err(LeaseError::Malformed);
        }
        if header.kid != Some(self.fingerprint().to_string()) {
            return Err(LeaseError::ForeignKey);
        }
        let key = DecodingKey::from_ed_components(&self.0).map_err(|_| LeaseError::ForeignKey)?;
        let mut validation = Validation::new(Algorithm::EdDSA);
        validation.validate_exp = false;
        validation.required_spec_claims.clear();
        let opened = jsonwebtoken::decode(token, &key, &validation);
        opened
            .map(|opened| opened.claims)
            .map_err(|error| match error.kind() {
                ErrorKind::InvalidSignature => LeaseError::Altered,
                _ => LeaseError::Malformed,
            })
    }
}

impl Trust {
    /// The trust of `device` in `registry`.
    pub fn new(registry: &str, device: &str, key: PublicKey) -> Self {
        Self {
            registry: registry.to_owned(),
            device: device.to_owned(),
            key,
            lineage: Vec::new(),
        }
    }

    /// The check of a new lease. `floor` is the highest position accepted so far.
    ///
    /// Expiry is left to the moment of use: an expired lease still sets the floor.
    pub fn verify(
        &self,
        token: &str,
        floor: Option<Position>,
    ) -> Result<VerifiedLease, LeaseError> {
        match self.retired_signer(token) {
            Some(_) => Err(LeaseError::RetiredKey),
            None => self.check(&self.key, token, floor),
        }
    }

    /// The same check for a lease that was accepted earlier, whose key may have retired since.
    pub fn reopen(
        &self,
        token: &str,
        floor: Option<Position>,
    ) -> Result<VerifiedLease, LeaseError> {
        self.check(
            self.retired_signer(token).unwrap_or(&self.key),
            token,
            floor,
        )
    }

    fn retired_signer(&self, token: &str) -> Option<&PublicKey> {
        let signer = Lease::claimed_signer(token)?;
        let mut keys = self.lineage.iter().map(|key| &key.public_key);
        keys.find(|key| **key != self.key && key.fingerprint() == signer)
    }

    fn check(
        &self,
        key: &PublicKey,
        token: &str,
        floor: Option<Position>,
    ) -> Result<VerifiedLease, LeaseError> {
        let claims: Lease = key.open(TYPE, token)?;
        if claims.registry != self.registry {
            return Err(LeaseError::OtherRegistry);
        }
        if claims.device != self.device {
            return Err(LeaseError::OtherDevice);
        }
        if let Some(held) = floor.filter(|held| claims.position < *held) {
            return Err(LeaseError::Older {
                offered: claims.position,
                held,
            });
        }
        Ok(VerifiedLease {
            token: token.to_owned(),
            claims,
        })
    }
}

impl VerifiedLease {
    /// The signed text.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// What it says.
    pub fn claims(&self) -> &Lease {
        &self.claims
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "revision {}", self.revision)?;
        if self.epoch > 1 || self.generation > 1 {
            write!(f, " (epoch {}, generation {})", self.epoch, self.generation)?;
        }
        Ok(())
    }
}
