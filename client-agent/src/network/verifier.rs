//! Checks a server's certificate, and reads the machine's roots only if it must.
//!
//! There are hundreds of them, in as many files, and reading them takes longer than the rest of a launch.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, ServerName, UnixTime},
};

use super::roots;

#[derive(Debug)]
struct Verifier {
    provider: Arc<CryptoProvider>,
    own: Vec<CertificateDer<'static>>,
    named: Vec<PathBuf>,
    /// Checks the chain, the name and the dates against `own` alone. Its refusal is not final.
    quick: Option<Arc<WebPkiServerVerifier>>,
    full: OnceLock<rustls_platform_verifier::Verifier>,
}

/// Trusts the CAs in `own`, those in the `named` files and folders, and the system's.
pub fn tls(own: Vec<CertificateDer<'static>>, named: Vec<PathBuf>) -> Result<ClientConfig, Error> {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let mut store = RootCertStore::empty();
    own.iter().try_for_each(|root| store.add(root.clone()))?;
    let quick = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone());
    let verifier = Verifier {
        provider: provider.clone(),
        own,
        named,
        quick: quick.build().ok(),
        full: OnceLock::new(),
    };
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

impl Verifier {
    fn full(&self) -> Result<&rustls_platform_verifier::Verifier, Error> {
        if let Some(full) = self.full.get() {
            return Ok(full);
        }
        let named =
            roots::for_client(&self.named).map_err(|error| Error::General(error.message))?;
        let added = named.into_iter().map(Into::into).chain(self.own.clone());
        let full =
            rustls_platform_verifier::Verifier::new_with_extra_roots(added, self.provider.clone())?;
        Ok(self.full.get_or_init(|| full))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let ask = |verifier: &dyn ServerCertVerifier| {
            verifier.verify_server_cert(certificate, chain, name, ocsp, now)
        };
        match self.quick.as_ref().map(|quick| ask(&**quick)) {
            Some(Ok(verified)) => Ok(verified),
            _ => ask(self.full()?),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let algorithms = &self.provider.signature_verification_algorithms;
        algorithms.supported_schemes()
    }
}
