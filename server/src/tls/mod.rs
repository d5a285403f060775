//! Chooses the certificate that the registry serves, and keeps it current.

mod authority;
mod expiry;
mod given;

use std::{
    path::PathBuf,
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use mcp_roster_policy::Digest;
use rustls::{
    ServerConfig,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::{task::block_in_place, time::sleep};
use tokio_rustls::TlsAcceptor;

pub use authority::Authority;

use crate::{
    clock,
    identity::{self, Issuer},
    logging,
    store::Store,
};
use authority::Leaves;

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

/// What is being served. Under plain HTTP it is empty.
#[derive(Debug, Default)]
pub struct Certificates(RwLock<Served>);

#[derive(Clone, Debug, Default)]
struct Served {
    leaf: Option<Arc<CertifiedKey>>,
    ca: Option<String>,
}

/// Replaces what is served whenever its source has something new.
struct Renewer {
    source: Source,
    certificates: Arc<Certificates>,
    store: Store,
    issuer: Arc<Issuer>,
    folder: PathBuf,
    /// The CA that the database last heard of from this process.
    recorded: Option<Option<Digest>>,
}

enum Source {
    Own(Leaves),
    Given(given::Pair, Option<given::Ca>),
    Plain,
}

impl Transport {
    pub fn scheme(&self) -> &'static str {
        match self {
            Self::Plain => "http",
            Self::OwnCa | Self::Given { .. } => "https",
        }
    }

    /// Loads or issues the first certificate, and renews it from then on. One from the registry's
    /// own CA names `hosts` and loopback, and that CA is kept in `folder`.
    pub async fn start(
        self,
        store: Store,
        issuer: Arc<Issuer>,
        folder: PathBuf,
        hosts: impl IntoIterator<Item = String>,
    ) -> anyhow::Result<Arc<Certificates>> {
        let source = match self {
            Self::Plain => Source::Plain,
            Self::OwnCa => {
                let authority = issuer.latest().await?.authority.clone();
                Source::Own(Leaves::new(authority, hosts))
            }
            Self::Given { chain, key, ca } => {
                Source::Given(given::Pair::new(chain, key), ca.map(given::Ca::new))
            }
        };
        let certificates = Arc::new(Certificates::default());
        let mut renewer = Renewer {
            source,
            certificates: certificates.clone(),
            store,
            issuer,
            folder,
            recorded: None,
        };
        renewer.renew()?;
        renewer.record().await?;
        tokio::spawn(renewer.run());
        Ok(certificates)
    }
}

impl Certificates {
    /// The private CA that machines must trust, in PEM form.
    pub fn ca(&self) -> Option<String> {
        self.served().ca
    }

    /// When the served certificate expires, and when the last of the private CAs does.
    pub fn expiries(&self) -> [Option<u64>; 2] {
        let Served { leaf, ca } = self.served();
        let ca = ca.unwrap_or_default();
        let cas = CertificateDer::pem_slice_iter(ca.as_bytes()).flatten();
        [
            leaf.and_then(|leaf| expiry::of(leaf.cert.first()?)),
            cas.filter_map(|ca| expiry::of(&ca)).max(),
        ]
    }

    /// `None` under plain HTTP.
    pub fn acceptor(self: &Arc<Self>) -> anyhow::Result<Option<TlsAcceptor>> {
        if self.served().leaf.is_none() {
            return Ok(None);
        }
        let mut config = ServerConfig::builder_with_provider(Arc::new(provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(self.clone());
        config.alpn_protocols = vec![b"http/1.1".to_vec(), b"http/1.0".to_vec()];
        Ok(Some(TlsAcceptor::from(Arc::new(config))))
    }

    fn served(&self) -> Served {
        let served = self.0.read().unwrap_or_else(PoisonError::into_inner);
        served.clone()
    }

    fn update(&self, change: impl FnOnce(&mut Served)) {
        change(&mut self.0.write().unwrap_or_else(PoisonError::into_inner));
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.served().leaf
    }
}

impl Renewer {
    async fn run(mut self) {
        loop {
            sleep(RECHECK).await;
            // A database that is down is logged elsewhere, and asked again in the next round.
            if let Source::Own(leaves) = &mut self.source
                && let Ok(keyring) = self.issuer.latest().await
            {
                leaves.follow(&keyring.authority);
            }
            match block_in_place(|| self.renew()) {
                Ok(false) => {}
                Ok(true) => tracing::info!("serving a new certificate"),
                Err(error) => {
                    let error = logging::causes(&error);
                    tracing::warn!(error, "cannot bring the certificates up to date");
                }
            }
            let _ = self.record().await;
        }
    }

    /// Answers whether there is a new leaf.
    fn renew(&mut self) -> anyhow::Result<bool> {
        match &mut self.source {
            Source::Plain => Ok(false),
            Source::Own(leaves) => {
                let Some(leaf) = leaves.renewed(clock::now())? else {
                    return Ok(false);
                };
                let (leaf, ca) = (Some(Arc::new(leaf)), Some(leaves.ca().to_owned()));
                self.certificates.update(|all| *all = Served { leaf, ca });
                identity::save_ca(&self.folder, leaves.ca()).map(|()| true)
            }
            Source::Given(pair, ca) => {
                if let Some(ca) = ca.as_mut().map_or(Ok(None), given::Ca::changed)? {
                    self.certificates.update(|served| served.ca = Some(ca));
                }
                let Some(leaf) = pair.changed()?.map(Arc::new) else {
                    return Ok(false);
                };
                self.certificates.update(|served| served.leaf = Some(leaf));
                Ok(true)
            }
        }
    }

    /// Invites name the CA of their day, and must still be recognised after it has been replaced.
    async fn record(&mut self) -> anyhow::Result<()> {
        let digest = self.certificates.ca().map(Digest::of);
        if self.recorded != Some(digest) {
            let mut write = self.store.write().await?;
            write.add_served_ca(digest).await?;
            write.commit().await?;
            self.recorded = Some(digest);
        }
        Ok(())
    }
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
