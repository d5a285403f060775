//! The things that a block can catch, and the one spelling under which each is compared.

use std::fmt;

use serde::{Deserialize, Serialize};
use url::Url;

use super::Blocked;
use crate::{Lock, Source, Tree};

/// Something that runs or is contacted. A version of `None` is unknown, and so may be any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Artifact<'a> {
    /// An npm package's real name, and its version.
    Npm(&'a str, Option<&'a str>),
    /// A PyPI package and its version.
    Pypi(&'a str, Option<&'a str>),
    /// An image, and its tag or digest.
    Oci(&'a str, Option<&'a str>),
    /// An address.
    Url(&'a str),
}

/// Every package or image in one lock or install.
// One text, since a registry keeps a million of these names in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents(String);

impl Artifact<'_> {
    pub(super) fn version(&self) -> Option<&str> {
        match *self {
            Self::Npm(_, version) | Self::Pypi(_, version) | Self::Oci(_, version) => version,
            Self::Url(_) => None,
        }
    }

    /// What the blocks that could catch it are filed under.
    pub(super) fn key(&self) -> Option<Blocked> {
        Some(match *self {
            Self::Npm(name, _) => Blocked::Npm(name.to_lowercase()),
            Self::Pypi(name, _) => Blocked::Pypi(python_name(name)),
            Self::Oci(name, _) => Blocked::Oci(image_name(name)),
            Self::Url(url) => Blocked::Url(origin(&Url::parse(url).ok()?)),
        })
    }
}

impl Contents {
    /// What a lock fixes.
    pub fn of(lock: &Lock) -> Self {
        let packages = lock.tree.iter().flat_map(Tree::packages);
        match (&lock.tree, &lock.pin.source) {
            (Some(Tree::Npm(_)), _) => packages
                .map(|(name, version)| Artifact::Npm(name, Some(version)))
                .collect(),
            (Some(Tree::Pypi(_)), _) => packages
                .map(|(name, version)| Artifact::Pypi(name, Some(version)))
                .collect(),
            (Some(Tree::Oci(digest)), Source::Oci(oci)) => {
                Self::from_iter([Artifact::Oci(&oci.image, Some(&format!("sha256:{digest}")))])
            }
            _ => Self::default(),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Artifact<'_>> {
        self.0.lines().filter_map(|line| {
            let mut words = line.split(' ');
            let (kind, name, version) = (words.next()?, words.next()?, words.next());
            match kind {
                "npm" => Some(Artifact::Npm(name, version)),
                "pypi" => Some(Artifact::Pypi(name, version)),
                "oci" => Some(Artifact::Oci(name, version)),
                _ => Some(Artifact::Url(name)),
            }
        })
    }
}

impl<'a> FromIterator<Artifact<'a>> for Contents {
    fn from_iter<I: IntoIterator<Item = Artifact<'a>>>(artifacts: I) -> Self {
        let lines = artifacts.into_iter().map(|one| format!("{one}\n"));
        Self(lines.collect())
    }
}

/// An address is shown without its credentials and query.
impl fmt::Display for Artifact<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Npm(name, _) => write!(f, "npm {name}")?,
            Self::Pypi(name, _) => write!(f, "pypi {name}")?,
            Self::Oci(name, _) => write!(f, "oci {name}")?,
            Self::Url(url) => match Url::parse(url) {
                Ok(url) => write!(f, "url {}", origin(&url))?,
                Err(_) => f.write_str("url")?,
            },
        }
        self.version()
            .iter()
            .try_for_each(|version| write!(f, " {version}"))
    }
}

pub(crate) fn python_name(name: &str) -> String {
    let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

/// The name as an engine completes it: `redis` is `docker.io/library/redis`.
pub(super) fn image_name(name: &str) -> String {
    let name = name.to_lowercase();
    let name = name.trim_start_matches("https://").trim_end_matches('/');
    let (host, path) = match name.split_once('/') {
        Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => {
            (host.trim_end_matches(":443"), path)
        }
        _ => ("docker.io", name),
    };
    match host {
        "docker.io" | "index.docker.io" | "registry-1.docker.io" => {
            let space = if path.contains('/') { "" } else { "library/" };
            format!("docker.io/{space}{path}")
        }
        _ => format!("{host}/{path}"),
    }
}

pub(super) fn origin(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    let port = url.port().map(|port| format!(":{port}"));
    format!("{}://{host}{}", url.scheme(), port.unwrap_or_default())
}

/// The path as the most lenient server would read it.
pub(super) fn segments(url: &str) -> Vec<String> {
    let Ok(url) = Url::parse(url) else {
        return Vec::new();
    };
    let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
    let parts = path.split('/').filter(|part| !part.is_empty());
    // A repository answers with and without the ending.
    parts
        .map(|part| part.to_lowercase().trim_end_matches(".git").to_owned())
        .collect()
}
