//! The keys in force, followed through rotations.

use std::sync::Arc;

use anyhow::Context;
use mcp_roster_policy::{Digest, SigningKey, wire::Key};
use tokio::sync::Mutex;

use super::{CA, KeyFile, SIGNING};
use crate::{
    logging,
    store::{Head, Result, Store, StoreError, StoredKey, Write},
    tls::Authority,
};

/// Who signs leases.
pub struct Issuer {
    pub registry: String,
    store: Store,
    pub key_file: Arc<KeyFile>,
    loaded: Mutex<Option<(Head, Arc<Keyring>)>>,
}

/// The keys at one moment.
pub struct Keyring {
    pub key: SigningKey,
    /// Every signing key, oldest first, so that `key` is the last.
    pub lineage: Vec<Key>,
    pub authority: Arc<Authority>,
}

impl Issuer {
    pub fn new(registry: String, store: Store, key_file: Arc<KeyFile>) -> Self {
        Self {
            registry,
            store,
            key_file,
            loaded: Mutex::default(),
        }
    }

    /// The keys that the database has now.
    pub async fn latest(&self) -> Result<Arc<Keyring>> {
        self.at(self.store.head().await?).await
    }

    /// Whether a device whose lease names `signer` can be answered from `head`. Another key may be
    /// a newer one, and a suspension may have just ended, so either is worth a look at the database.
    pub async fn is_current(&self, head: Head, signer: Option<Digest>) -> bool {
        let signs = |keyring: Arc<Keyring>| signer == Some(keyring.key.public().fingerprint());
        head.suspended_ms.is_none() && self.at(head).await.is_ok_and(signs)
    }

    /// The keys of `head`, or later ones.
    pub async fn at(&self, head: Head) -> Result<Arc<Keyring>> {
        let mut loaded = self.loaded.lock().await;
        // A restore can put as many other keys in their place, but never without a suspension.
        let mark = |head: Head| (head.keys, head.epoch, head.suspended_ms);
        if let Some((_, keyring)) = loaded.as_ref().filter(|(at, _)| mark(*at) == mark(head)) {
            return Ok(keyring.clone());
        }
        let keyring = Keyring::open(&self.registry, &self.store.keys().await?, &self.key_file)
            .map_err(|error| StoreError::Unexpected(logging::causes(&error)))?;
        let before = loaded.as_ref().map(|(_, keyring)| keyring.key.public());
        if before.is_some_and(|before| before != keyring.key.public()) {
            tracing::info!(key = %keyring.key.public().fingerprint(), "signing with a new key");
        }
        Ok(loaded.insert((head, Arc::new(keyring))).1.clone())
    }
}

impl Keyring {
    /// Fails unless `key_file` is the one that the keys are encrypted under.
    pub fn open(registry: &str, stored: &[StoredKey], key_file: &KeyFile) -> anyhow::Result<Self> {
        let all = |purpose| stored.iter().filter(move |key| key.purpose == purpose);
        let newest = |purpose| {
            let key = all(purpose).next_back().context("a key is missing")?;
            anyhow::Ok((key, key_file.open(purpose, &key.sealed)?))
        };
        let key = SigningKey::from_pkcs8(&newest(SIGNING)?.1)?;
        let mut lineage: Vec<Key> = all(SIGNING)
            .filter_map(|key| key.published.clone())
            .collect();
        if lineage.is_empty() {
            lineage.push(key.public().clone().into());
        }
        let (ca, ca_key) = newest(CA)?;
        Ok(Self {
            key,
            lineage,
            authority: Arc::new(Authority::new(registry, ca.public.clone(), &ca_key)?),
        })
    }
}

/// Adds a signing key, endorsed by that of `retiring`. Answers its fingerprint.
pub async fn add_signing_key(
    write: &mut Write,
    key_file: &KeyFile,
    retiring: Option<(&str, &Keyring)>,
    now: u64,
) -> anyhow::Result<String> {
    let private = SigningKey::generate()?;
    let public = SigningKey::from_pkcs8(&private)?.public().clone();
    let mut published = None;
    if let Some((registry, keyring)) = retiring {
        published = Some(keyring.key.endorse(registry, &public)?);
        write.keep_public_key(&keyring.lineage[0]).await?;
    }
    let key = StoredKey {
        purpose: SIGNING.to_owned(),
        public: public.fingerprint().to_string(),
        sealed: key_file.seal(SIGNING, &private)?,
        published,
        created_at: now,
    };
    write.add_key(&key).await?;
    Ok(key.public)
}

/// Adds a CA in the place of any other. Answers its certificate.
pub async fn add_ca(
    write: &mut Write,
    key_file: &KeyFile,
    registry: &str,
    now: u64,
) -> anyhow::Result<String> {
    let (certificate, private) = Authority::generate(registry, now)?;
    let key = StoredKey {
        purpose: CA.to_owned(),
        public: certificate,
        sealed: key_file.seal(CA, &private)?,
        published: None,
        created_at: now,
    };
    write.add_key(&key).await?;
    Ok(key.public)
}
