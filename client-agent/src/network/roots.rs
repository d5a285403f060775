//! Private CAs: finds them, and bundles them with the system's for programs that trust one file only.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use mcp_roster_platform::files;
use mcp_roster_policy::Digest;
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

use crate::{
    error::{Error, Result},
    home::{self, Home},
};

/// Certificates in DER form.
type Roots = BTreeSet<Vec<u8>>;

/// Node and npm add this file to their own roots.
const ADDING: &str = "NODE_EXTRA_CA_CERTS";
/// OpenSSL and uv, Python's requests, curl, git, pip and the AWS SDKs trust these files alone.
const REPLACING: [&str; 6] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "AWS_CA_BUNDLE",
];

static SYSTEM: LazyLock<Roots> = LazyLock::new(|| {
    let mut roots = Roots::from_iter(usable(load_native_certs().certs));
    roots.extend(displaced());
    roots
});

/// The paths in the usual variables. A stale one is passed over, as most programs do.
pub fn named_by_variables() -> Vec<PathBuf> {
    let files = REPLACING.into_iter().chain([ADDING]).filter_map(variable);
    let folders = variable_folders()
        .into_iter()
        .filter(|folder| openssl_probe::candidate_cert_dirs().all(|usual| usual != folder));
    let paths: BTreeSet<PathBuf> = files.chain(folders).collect();
    paths.into_iter().filter(|p| check(p).is_ok()).collect()
}

/// Refuses a path that holds no certificate, and decodes no more of it than that takes.
pub fn check(path: &Path) -> Result<()> {
    load_first(path, 1).map(drop)
}

/// What Roster's own client must add to the roots that it finds by itself.
pub fn for_client(paths: &[PathBuf]) -> Result<Roots> {
    let mut roots = displaced();
    for path in paths {
        roots.extend(load(path)?);
    }
    Ok(roots)
}

/// A value for each CA variable that does not yet name a file with all that it must hold.
pub fn variables(home: &Home, paths: &[PathBuf]) -> Result<Vec<(OsString, OsString)>> {
    let named = paths.iter().map(|path| Ok((path, load(path)?)));
    let named: BTreeMap<&PathBuf, Roots> = named.collect::<Result<_>>()?;
    if named.is_empty() {
        return Ok(Vec::new());
    }
    let private: Roots = named.values().flatten().cloned().collect();
    let all: Roots = private.union(&SYSTEM).cloned().collect();
    let mut variables = Vec::new();
    for (names, needed) in [(&[ADDING][..], &private), (&REPLACING[..], &all)] {
        let suffices = |path: &PathBuf| {
            path.is_file() && named.get(path).is_some_and(|has| has.is_superset(needed))
        };
        let file = paths.iter().find(|path| suffices(path)).cloned();
        // A full or read-only folder must not stop a launch; the variables then stay as they are.
        let Some(file) = file.or_else(|| bundle(home, needed).ok()) else {
            continue;
        };
        let lacking = names
            .iter()
            .filter(|name| !variable(name).is_some_and(|path| suffices(&path)));
        variables.extend(lacking.map(|name| (name.into(), file.clone().into())));
    }
    Ok(variables)
}

/// The system's roots that `SSL_CERT_FILE` and `SSL_CERT_DIR` hide from the TLS library.
fn displaced() -> Roots {
    let given = variable_folders();
    if variable("SSL_CERT_FILE").is_none() && given.is_empty() {
        return Roots::new();
    }
    openssl_probe::candidate_cert_dirs()
        .filter(|usual| given.iter().all(|folder| folder != usual))
        .flat_map(|usual| usable(load_certs_from_paths(None, Some(usual)).certs))
        .collect()
}

fn load(path: &Path) -> Result<Roots> {
    load_first(path, usize::MAX)
}

/// From a PEM or DER file, or a folder of PEM files.
fn load_first(path: &Path, count: usize) -> Result<Roots> {
    const HINT: &str = "name your organisation's CA certificate under `ca` in network.toml in Roster's folder, or remove this one there";
    let roots: Roots = if path.is_dir() {
        usable(load_certs_from_paths(None, Some(path)).certs)
            .take(count)
            .collect()
    } else {
        let bytes = fs::read(path)
            .map_err(|error| Error::file("read the CA file", path)(error).hint(HINT))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let pem = CertificateDer::pem_slice_iter(text.as_bytes()).flatten();
        usable(pem.chain([CertificateDer::from(bytes.clone())]))
            .take(count)
            .collect()
    };
    if roots.is_empty() {
        let message = format!("{} holds no certificate", path.display());
        return Err(Error::bad_input(message).hint(HINT));
    }
    Ok(roots)
}

/// One odd certificate in a large bundle would otherwise fail every connection.
fn usable<'a>(
    certificates: impl IntoIterator<Item = CertificateDer<'a>>,
) -> impl Iterator<Item = Vec<u8>> {
    certificates
        .into_iter()
        .filter(|der| RootCertStore::empty().add(der.clone()).is_ok())
        .map(|der| der.to_vec())
}

/// The file is named for its content, so it never changes under a running program.
fn bundle(home: &Home, roots: &Roots) -> Result<PathBuf> {
    let mut pem = String::new();
    for root in roots {
        pem.push_str("-----BEGIN CERTIFICATE-----\n");
        for line in root.chunks(48) {
            BASE64_STANDARD.encode_string(line, &mut pem);
            pem.push('\n');
        }
        pem.push_str("-----END CERTIFICATE-----\n");
    }
    home::create_dir(&home.bundles())?;
    let path = home.bundles().join(format!("{}.pem", Digest::of(&pem)));
    if !path.is_file() {
        files::create_private(&path, pem.as_bytes()).map_err(Error::file("write", &path))?;
    }
    Ok(path)
}

fn variable(name: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(name)?).ok()
}

fn variable_folders() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("SSL_CERT_DIR").unwrap_or_default())
        .filter_map(|folder| std::path::absolute(folder).ok())
        .collect()
}
