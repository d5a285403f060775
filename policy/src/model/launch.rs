//! What runs: a server's source, pin, arguments and environment.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use super::{is_default, words::words};
use crate::{Digest, Template};

/// The part of an entry that decides what runs. A change to it replaces the process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Launch {
    /// Where the code comes from.
    #[serde(flatten)]
    pub source: Source,
    /// The exact version. Empty for a remote server that has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// The arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Template>,
    /// The variables that it gets beyond the base environment.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, Template>,
    /// The digest of its [`Lock`](crate::Lock). The registry sets it; no document does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lock: Option<Digest>,
}

/// Where a server comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Source {
    /// An npm package.
    Npm(NpmSource),
    /// A PyPI package.
    Pypi(PypiSource),
    /// A program that is already on the machine.
    Command(CommandSource),
    /// A container image.
    Oci(OciSource),
    /// A remote server.
    Url(UrlSource),
    /// A server that is built into a host, or comes with an account. Only hooks can govern it.
    Connector(ConnectorSource),
}

/// An npm package.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NpmSource {
    /// The package's name.
    #[serde(rename = "npm")]
    pub package: String,
    /// Which of its programs to start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bin: Option<String>,
    /// Whether install scripts may run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub install_scripts: bool,
    /// A repository to install from, in which case the version is a commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<String>,
}

/// A PyPI package.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PypiSource {
    /// The package's name, normalised as in PEP 503.
    #[serde(rename = "pypi")]
    pub package: String,
    /// Which of its programs to start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bin: Option<String>,
    /// The package's extras.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub extras: BTreeSet<String>,
    /// Further requirements, such as `mcp<2`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub with: BTreeSet<String>,
    /// The version of Python.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub python: Option<String>,
    /// Whether source distributions may be built, which runs their code.
    #[serde(default, skip_serializing_if = "is_default")]
    pub install_scripts: bool,
    /// A repository to install from, in which case the version is a commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<String>,
}

/// A program that is already on the machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandSource {
    /// An absolute path, or a name to find on `PATH`.
    #[serde(rename = "command")]
    pub program: BySystem<String>,
    /// What the program's file must hash to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<BySystem<Digest>>,
}

/// A container image.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OciSource {
    /// The image's name, with no scheme, tag or digest.
    #[serde(rename = "oci")]
    pub image: String,
    /// Flags for the engine's `run`, such as mounts and the network.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub container: Vec<Template>,
}

/// A remote server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UrlSource {
    /// Its address. Variables may stand in the path and the query, never in the origin.
    pub url: Template,
    /// How to speak to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub transport: Transport,
    /// Headers for every request.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, Template>,
    /// How to sign in, where discovery is not enough.
    #[serde(default, skip_serializing_if = "is_default")]
    pub oauth: Oauth,
}

/// A host's built-in or account server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ConnectorSource {
    /// The name that the host gives it.
    #[serde(rename = "connector")]
    pub name: String,
}

/// What `roster auth` cannot find out by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Oauth {
    /// A pre-registered client, or the URL of a client's metadata document.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<Template>,
    /// That client's secret, always as a variable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<Template>,
    /// The scopes to ask for, in place of those that the server suggests.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub scopes: BTreeSet<String>,
    /// The loopback port of a pre-registered client's redirect address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub callback_port: Option<u16>,
}

words! {
    /// How a remote server is spoken to.
    #[derive(Default)]
    Transport {
        /// One endpoint, as from revision 2025-03-26 on.
        #[default]
        StreamableHttp = "streamable-http",
        /// An event stream and a second endpoint, as in revision 2024-11-05.
        Sse = "sse",
    }
}

/// One value for every system, or one each for `linux`, `macos` and `windows`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum BySystem<T> {
    /// The same everywhere.
    Same(T),
    /// By the system's name.
    Each(BTreeMap<String, T>),
}

impl Launch {
    /// Every text in it that may hold a variable.
    pub fn templates(&self) -> Vec<&Template> {
        let mut templates: Vec<_> = self.args.iter().chain(self.env.values()).collect();
        match &self.source {
            Source::Oci(oci) => templates.extend(&oci.container),
            Source::Url(remote) => {
                templates.extend(remote.headers.values().chain([&remote.url]));
                templates.extend(&remote.oauth.client_id);
                templates.extend(&remote.oauth.client_secret);
            }
            _ => {}
        }
        templates
    }

    /// Whether the host provides the server, so that there is nothing to lock, install or start.
    pub fn is_connector(&self) -> bool {
        matches!(self.source, Source::Connector(_))
    }
}

impl<T> BySystem<T> {
    /// The value for the system of that name.
    pub fn on(&self, system: &str) -> Option<&T> {
        match self {
            Self::Same(value) => Some(value),
            Self::Each(values) => values.get(system),
        }
    }
}

/// The pin in words: `npm @scope/name 1.2.3`.
impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::Npm(npm) => write!(f, "npm {}", npm.package)?,
            Source::Pypi(pypi) => write!(f, "pypi {}", pypi.package)?,
            Source::Command(command) => match &command.program {
                BySystem::Same(program) => write!(f, "command {program}")?,
                BySystem::Each(_) => f.write_str("command")?,
            },
            Source::Oci(oci) => write!(f, "oci {}", oci.image)?,
            Source::Url(remote) => write!(f, "url {}", remote.url)?,
            Source::Connector(connector) => write!(f, "connector {}", connector.name)?,
        }
        if self.version.is_empty() {
            Ok(())
        } else {
            write!(f, " {}", self.version)
        }
    }
}
