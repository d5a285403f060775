//! The key file, which keeps a copy of the database from being enough to sign leases.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::{Engine, engine::general_purpose::STANDARD};
use mcp_roster_platform::files;

use crate::random;

const ADVICE: &str = "copy it from the data folder of the registry's first start, or from a backup";

/// An AES-256-GCM key, kept as 64 hexadecimal digits.
pub struct KeyFile {
    path: PathBuf,
    key: RandomizedNonceKey,
}

impl KeyFile {
    pub fn read_or_create(path: &Path) -> anyhow::Result<Self> {
        let text = format!("{}\n", hex::encode(random::bytes::<32>()));
        files::create_private(path, text.as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))?;
        Self::read(path)
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let shown = path.display();
        let text = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => bail!(
                "the key file {shown} is missing, and the database's keys are encrypted under it; {ADVICE}"
            ),
            text => text.with_context(|| format!("cannot read the key file {shown}"))?,
        };
        let key = hex::decode(text.trim_ascii())
            .ok()
            .and_then(|bytes| RandomizedNonceKey::new(&AES_256_GCM, &bytes).ok())
            .with_context(|| {
                format!(
                    "the key file {shown} is damaged: it is not 64 hexadecimal digits; {ADVICE}"
                )
            })?;
        Ok(Self {
            path: path.to_owned(),
            key,
        })
    }

    /// Encrypts `secret` so that it opens only for the same `purpose`.
    pub fn seal(&self, purpose: &str, secret: &[u8]) -> anyhow::Result<String> {
        let mut sealed = secret.to_vec();
        let nonce = self
            .key
            .seal_in_place_append_tag(Aad::from(purpose), &mut sealed)
            .ok()
            .context("cannot encrypt a key")?;
        Ok(STANDARD.encode([nonce.as_ref().as_slice(), &sealed].concat()))
    }

    pub fn open(&self, purpose: &str, sealed: &str) -> anyhow::Result<Vec<u8>> {
        let open = |mut bytes: Vec<u8>| {
            let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
            let nonce = Nonce::assume_unique_for_key(*nonce);
            let secret = self.key.open_in_place(nonce, Aad::from(purpose), rest);
            Some(secret.ok()?.to_vec())
        };
        STANDARD.decode(sealed).ok().and_then(open).with_context(|| {
            format!(
                "the key file {} is not the one that this database's keys are encrypted under; {ADVICE}",
                self.path.display()
            )
        })
    }
}
