//! The registry's own certificate authority.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::{pki_types::PrivatePkcs8KeyDer, sign::CertifiedKey};
use time::OffsetDateTime;

const DAY: u64 = 86_400;
/// A machine whose clock is behind must still connect, to be told so.
const BACKDATE: u64 = 30 * DAY;
const CA_LIFE: u64 = 20 * 365 * DAY;
/// With the backdating, this stays under the 398 days that the strictest clients allow.
const LEAF_LIFE: u64 = 365 * DAY;
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// A CA that can sign.
pub struct Authority {
    certificate: String,
    issuer: Issuer<'static, KeyPair>,
}

/// Issues the server's certificate, again and again. Each has a new key that is never stored.
pub struct Leaves {
    authority: Arc<Authority>,
    hosts: BTreeSet<String>,
    keep_during: Range<u64>,
}

impl Authority {
    /// A new CA: its certificate in PEM form, and its key in PKCS#8.
    pub fn generate(registry: &str, now: u64) -> anyhow::Result<(String, Vec<u8>)> {
        let key = KeyPair::generate()?;
        let certificate = dated(ca_params(registry), now, CA_LIFE)?.self_signed(&key)?;
        Ok((certificate.pem(), key.serialize_der()))
    }

    /// The CA that [`Authority::generate`] made for `registry`.
    pub fn new(registry: &str, certificate: String, key: &[u8]) -> anyhow::Result<Self> {
        Ok(Self {
            certificate,
            issuer: Issuer::new(ca_params(registry), KeyPair::try_from(key)?),
        })
    }

    /// Its certificate in PEM form.
    pub fn certificate(&self) -> &str {
        &self.certificate
    }
}

impl Leaves {
    /// A source of certificates for `hosts` and loopback.
    pub fn new(authority: Arc<Authority>, hosts: impl IntoIterator<Item = String>) -> Self {
        Self {
            authority,
            hosts: hosts
                .into_iter()
                .chain(LOOPBACK.map(String::from))
                .collect(),
            keep_during: 0..0,
        }
    }

    /// The issuer's certificate in PEM form.
    pub fn ca(&self) -> &str {
        self.authority.certificate()
    }

    /// Issues from `authority` from now on. If it is another, the last certificate is due.
    pub fn follow(&mut self, authority: &Arc<Authority>) {
        if authority.certificate() != self.ca() {
            (self.authority, self.keep_during) = (authority.clone(), 0..0);
        }
    }

    /// A new certificate, if the last is past half its life or the clock has gone back before it.
    pub fn renewed(&mut self, now: u64) -> anyhow::Result<Option<CertifiedKey>> {
        if self.keep_during.contains(&now) {
            return Ok(None);
        }
        let mut params = CertificateParams::new(Vec::from_iter(self.hosts.iter().cloned()))?;
        params.distinguished_name = named("Roster registry");
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        // macOS insists on the first, and Python's strict checks on the second.
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;

        let key = KeyPair::generate()?;
        let leaf = dated(params, now, LEAF_LIFE)?.signed_by(&key, &self.authority.issuer)?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let certified = super::certified(vec![leaf.der().clone()], key.into())?;
        self.keep_during = now.saturating_sub(DAY)..now + LEAF_LIFE / 2;
        Ok(Some(certified))
    }
}

/// Leaves name their issuer from these, so they must stay as they were when a CA was made.
fn ca_params(registry: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = named(&format!("Roster CA {registry}"));
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params
}

fn named(common_name: &str) -> DistinguishedName {
    let mut name = DistinguishedName::new();
    name.push(DnType::CommonName, common_name);
    name
}

fn dated(mut params: CertificateParams, now: u64, life: u64) -> anyhow::Result<CertificateParams> {
    let date = |time: u64| OffsetDateTime::from_unix_timestamp(time.cast_signed());
    params.not_before = date(now.saturating_sub(BACKDATE))?;
    params.not_after = date(now + life)?;
    Ok(params)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_leaf_is_renewed_long_before_it_runs_out() {
        let start = 1_800_000_000;
        let (certificate, key) = Authority::generate("reg_1", start).unwrap();
        let authority = Authority::new("reg_1", certificate, &key).unwrap();
        let mut leaves = Leaves::new(Arc::new(authority), []);
        let renewals = [0, 100, 200, 201, 0].map(|day| leaves.renewed(start + day * DAY).unwrap());
        assert_eq!(
            renewals.map(|leaf| leaf.is_some()),
            [true, false, true, false, true]
        );
    }
}
