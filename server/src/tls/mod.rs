//! Chooses the certificate that the registry serves, and keeps it current.

mod authority;
mod given;

use std::{
    path::PathBuf,
    sync::{Arc, PoisonError, RwLock},
    thread,
    time::Duration,
};

use rustls::{
    ServerConfig,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio_rustls::TlsAcceptor;

pub use authority::Authority;

use crate::{clock, logging};

const RECHECK: Duration = Duration::from_secs(1);

/// How connections are secured.
pub enum Transport {
    OwnCa,
    Given {
        chain: PathBuf,
        key: PathBuf,
        ca: Option<PathBuf>,
    },
    Plain,
}

/// TLS, ready to serve.
pub struct Tls {
    pub acceptor: TlsAcceptor,
    /// The private CA that machines must trust, in PEM form.
    pub ca: Option<String>,
}

impl Transport {
    pub fn scheme(&self) -> &'static str {
        match self {
            Self::Plain => "http",
            Self::OwnCa | Self::Given { .. } => "https",
        }
    }

    /// Loads or issues the first certificate. One from `authority` names `hosts` and loopback.
    pub fn start(
        self,
        authority: Authority,
        hosts: impl IntoIterator<Item = String>,
    ) -> anyhow::Result<Option<Tls>> {
        Ok(match self {
            Self::Plain => None,
            Self::OwnCa => {
                let ca = Some(authority.certificate().to_owned());
                let mut leaves = authority.leaves(hosts);
                let acceptor = acceptor(move || leaves.renewed(clock::now()))?;
                Some(Tls { acceptor, ca })
            }
            Self::Given { chain, key, ca } => {
                let ca = ca.as_deref().map(given::read_ca).transpose()?;
                let mut pair = given::Pair::new(chain, key);
                let acceptor = acceptor(move || pair.changed())?;
                Some(Tls { acceptor, ca })
            }
        })
    }
}

#[derive(Debug, Default)]
struct Current(RwLock<Option<Arc<CertifiedKey>>>);

impl Current {
    fn set(&self, certificate: Option<CertifiedKey>) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = certificate.map(Arc::new);
    }
}

impl ResolvesServerCert for Current {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

/// `next` gives a certificate on its first call, and later whenever there is a new one.
fn acceptor(
    mut next: impl FnMut() -> anyhow::Result<Option<CertifiedKey>> + Send + 'static,
) -> anyhow::Result<TlsAcceptor> {
    let current = Arc::new(Current::default());
    current.set(next()?);
    let mut config = ServerConfig::builder_with_provider(Arc::new(provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(current.clone());
    config.alpn_protocols = vec![b"http/1.1".to_vec(), b"http/1.0".to_vec()];
    thread::Builder::new().spawn(move || {
        loop {
            thread::sleep(RECHECK);
            match next() {
                Ok(None) => {}
                Ok(certificate) => {
                    current.set(certificate);
                    tracing::info!("serving a new certificate");
                }
                Err(error) => {
                    let error = logging::causes(&error);
                    tracing::warn!(error, "keeping the current certificate");
                }
            }
        }
    })?;
    Ok(TlsAcceptor::from(Arc::new(config)))
}

/// Fails unless `key` belongs to the first certificate.
fn certified(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<CertifiedKey, rustls::Error> {
    CertifiedKey::from_der(chain, key, &provider())
}

fn provider() -> CryptoProvider {
    aws_lc_rs::default_provider()
}
