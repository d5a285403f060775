//! How trust passes from one signing key to the next, and from the signing key to a new CA.

use serde::{Deserialize, Serialize};

use crate::{
    Digest, KeyError, PublicKey, SigningKey, Trust,
    wire::{Key, Keys},
};

const ENDORSEMENT: &str = "roster-endorsement+jwt";
const STATEMENT: &str = "roster-ca+jwt";

/// The signing key's word on which private CA stands behind the registry's certificate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaStatement {
    /// Chosen by whoever asked, so that an old statement cannot bring back an old CA.
    pub nonce: String,
    /// The digest of the CA's PEM text, or none if the registry has no private CA.
    pub ca: Option<Digest>,
    /// Every value that `ca` has had, and so that an invite may hold.
    pub history: Vec<Option<Digest>>,
}

#[derive(Serialize, Deserialize)]
struct Endorsement {
    successor: PublicKey,
}

#[derive(Serialize, Deserialize)]
struct Issued<T> {
    iss: String,
    #[serde(flatten)]
    claims: T,
}

impl SigningKey {
    /// `successor`, with this key's word that it signs for `registry` from now on.
    pub fn endorse(&self, registry: &str, successor: &PublicKey) -> Result<Key, KeyError> {
        let mut key = Key::from(successor.clone());
        let successor = successor.clone();
        key.endorsement = Some(self.issue(ENDORSEMENT, registry, Endorsement { successor })?);
        Ok(key)
    }

    /// `statement` as an EdDSA JWT.
    pub fn vouch(&self, registry: &str, statement: &CaStatement) -> Result<String, KeyError> {
        self.issue(STATEMENT, registry, statement)
    }

    fn issue(&self, kind: &str, iss: &str, claims: impl Serialize) -> Result<String, KeyError> {
        let iss = iss.to_owned();
        self.sign_as(kind, &Issued { iss, claims })
    }
}

impl Trust {
    /// Trust in the registry that published `keys`, if the endorsements lead from the key with
    /// `fingerprint` to its newest. It names no device yet.
    pub fn anchored(keys: &Keys, fingerprint: Digest) -> Option<Self> {
        let has_it = |key: &Key| key.public_key.fingerprint() == fingerprint;
        let anchor = keys.keys.iter().position(has_it)?;
        let breaks = |&at: &usize| !is_chain(&keys.registry, &keys.keys[at - 1..=at]);
        let start = (1..keys.keys.len()).rfind(breaks).unwrap_or(0);
        let newest = keys.keys.last().filter(|_| start <= anchor)?;
        let mut trust = Self::new(&keys.registry, "", newest.public_key.clone());
        if start + 1 < keys.keys.len() {
            trust.lineage = keys.keys[start..].to_vec();
        }
        Some(trust)
    }

    /// This trust, moved on to the newest of `keys`, if the endorsements lead there from the key
    /// that it has now. What a retired key endorses counts for nothing.
    pub fn follow(&self, keys: &Keys) -> Option<Self> {
        let held = keys
            .keys
            .iter()
            .position(|key| key.public_key == self.key)?;
        let (mut trust, chain) = (self.clone(), &keys.keys[held..]);
        for successor in &chain[1..] {
            if trust.lineage.is_empty() {
                trust.lineage.push(self.key.clone().into());
            }
            trust.lineage.push(successor.clone());
            trust.key = successor.public_key.clone();
        }
        is_chain(&self.registry, chain).then_some(trust)
    }

    /// Whether the key is the one with `fingerprint`, or a successor to it.
    pub fn descends_from(&self, fingerprint: Digest) -> bool {
        self.pinned_to(fingerprint).is_some()
    }

    /// This trust, less every key that is not the one with `fingerprint` or a successor to it. The
    /// endorsements are checked again, since a pin must not rest on a file that its user can edit.
    pub fn pinned_to(&self, fingerprint: Digest) -> Option<Self> {
        let mut trust = Self::new(&self.registry, &self.device, self.key.clone());
        if self.key.fingerprint() != fingerprint {
            let has_it = |key: &Key| key.public_key.fingerprint() == fingerprint;
            let chain = &self.lineage[self.lineage.iter().position(has_it)?..];
            if chain.last()?.public_key != self.key || !is_chain(&self.registry, chain) {
                return None;
            }
            trust.lineage = chain.to_vec();
        }
        Some(trust)
    }

    /// The statement in `keys`, if the key signed it in answer to `nonce`, and for the CA in `keys`.
    pub fn ca_statement(&self, keys: &Keys, nonce: &str) -> Option<CaStatement> {
        let token = keys.ca_statement.as_deref()?;
        let Issued::<CaStatement> { iss, claims } = self.key.open(STATEMENT, token).ok()?;
        let ca = keys.ca.as_ref().map(Digest::of);
        (iss == self.registry && claims.nonce == nonce && claims.ca == ca).then_some(claims)
    }
}

/// Whether each of `keys` is endorsed by the one before it.
fn is_chain(registry: &str, keys: &[Key]) -> bool {
    keys.windows(2).all(|pair| {
        let token = pair[1].endorsement.as_deref().unwrap_or_default();
        (pair[0].public_key.open(ENDORSEMENT, token)).is_ok_and(|word: Issued<Endorsement>| {
            word.iss == registry && word.claims.successor == pair[1].public_key
        })
    })
}
