//! Certificates that the operator provides as files.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use mcp_roster_policy::Digest;
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

/// A chain and its key. Changes are told by content, so it does not matter how they are made.
pub struct Pair {
    chain: PathBuf,
    key: PathBuf,
    seen: Option<[Option<Digest>; 2]>,
}

impl Pair {
    pub fn new(chain: PathBuf, key: PathBuf) -> Self {
        Self {
            chain,
            key,
            seen: None,
        }
    }

    /// The certificate, if the files differ from last time. A bad pair fails only once.
    pub fn changed(&mut self) -> anyhow::Result<Option<CertifiedKey>> {
        let (chain, key) = (fs::read(&self.chain), fs::read(&self.key));
        let seen = [&chain, &key].map(|content| content.as_ref().ok().map(Digest::of));
        if self.seen.replace(seen) == Some(seen) {
            return Ok(None);
        }
        let chain = certificates(&self.chain, &readable(&self.chain, chain)?)?;
        // The parser's own errors can quote the file.
        let key = PrivateKeyDer::from_pem_slice(&readable(&self.key, key)?)
            .map_err(|_| anyhow!("{} holds no unencrypted PEM key", self.key.display()))?;
        super::certified(chain, key).map(Some).with_context(|| {
            format!(
                "{} is not a usable key for the first certificate in {}",
                self.key.display(),
                self.chain.display()
            )
        })
    }
}

/// The file of the private CA behind the chain.
pub struct Ca {
    path: PathBuf,
    seen: Option<Option<Digest>>,
}

impl Ca {
    pub fn new(path: PathBuf) -> Self {
        Self { path, seen: None }
    }

    /// Its text, if it differs from last time and is fit to publish. A bad one fails only once.
    pub fn changed(&mut self) -> anyhow::Result<Option<String>> {
        let text = fs::read_to_string(&self.path);
        let seen = text.as_ref().ok().map(Digest::of);
        if self.seen.replace(seen) == Some(seen) {
            return Ok(None);
        }
        let text = readable(&self.path, text)?;
        ensure!(
            !text.contains("PRIVATE KEY"),
            "{} holds a private key, and --tls-ca is published; give the certificate alone",
            self.path.display()
        );
        certificates(&self.path, text.as_bytes())?;
        Ok(Some(text))
    }
}

fn readable<T>(path: &Path, content: io::Result<T>) -> anyhow::Result<T> {
    content.with_context(|| format!("cannot read {}", path.display()))
}

fn certificates(path: &Path, pem: &[u8]) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_slice_iter(pem)
        .collect::<Result<Vec<_>, _>>()
        .ok()
        .filter(|chain| !chain.is_empty())
        .with_context(|| {
            format!(
                "{} holds no PEM certificate, or a broken one",
                path.display()
            )
        })
}
