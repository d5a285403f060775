//! What a command line or an address really launches.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::PathBuf,
};

use serde::Serialize;

use super::{launcher, secrets};
use crate::text::excerpt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Npm,
    Pypi,
    Oci,
    Remote,
    /// A program or script on the machine.
    Local,
    /// Roster's own shim or router.
    Roster,
}

/// Only `kind`, `identifier`, `version` and the `Display` form are fit to print. The rest may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub kind: Kind,
    /// The package, image, URL or repository as written, with secrets masked; for the shim, the
    /// server's name. A local program and the router have none.
    pub identifier: Option<String>,
    /// The version, if it is exact.
    pub version: Option<String>,
    /// The version, tag, range or branch as written.
    pub requested: Option<String>,
    /// The program of a local server or of the shim; the whole URL of a remote one.
    pub location: Option<String>,
    /// The server's own arguments.
    pub args: Vec<String>,
    /// The entry's variables, with those that its command line sets. For a container, the engine's.
    pub env: BTreeMap<String, String>,
    /// The folder that it is started in, if that is known.
    pub folder: Option<PathBuf>,
    pub options: Options,
}

/// What the launcher was told, as far as it bears on what runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Which of the package's programs, if the command line says.
    pub bin: Option<String>,
    /// The repository that the package comes from.
    pub git: Option<String>,
    /// The registries or indexes that are named, other than the public one.
    pub registries: Vec<String>,
    pub extras: BTreeSet<String>,
    /// Further packages that are installed beside it.
    pub with: BTreeSet<String>,
    pub python: Option<String>,
    /// The engine's flags, without those that Roster sets itself and without variables.
    pub container: Vec<String>,
    /// The container's variables. One without a value is taken from `env`, or from the host.
    pub container_env: BTreeMap<String, Option<String>>,
    pub headers: BTreeMap<String, String>,
    pub sse: bool,
    /// The package that a remote server is reached through, such as `mcp-remote`.
    pub bridge: Option<Box<Identity>>,
    /// The folder that the command line changes to.
    pub cwd: Option<String>,
    /// What else it does that a policy cannot say, in words that are fit to print.
    pub besides: Vec<String>,
}

impl Identity {
    /// Sees through launchers and shells. `argv` starts with the program, as in a process table.
    pub fn of_argv(argv: &[String]) -> Self {
        Self::of_command(argv, BTreeMap::new())
    }

    pub(super) fn of_command(argv: &[String], env: BTreeMap<String, String>) -> Self {
        launcher::identify(argv, env)
    }

    pub fn of_url(url: &str) -> Self {
        Self {
            location: Some(url.to_owned()),
            ..Self::named(Kind::Remote, url)
        }
    }

    pub fn of_package(kind: Kind, name: &str, version: &str) -> Self {
        Self {
            version: Some(version.to_owned()),
            ..Self::named(kind, name)
        }
    }

    pub(super) fn new(kind: Kind) -> Self {
        Self {
            kind,
            identifier: None,
            version: None,
            requested: None,
            location: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            folder: None,
            options: Options::default(),
        }
    }

    pub(super) fn named(kind: Kind, identifier: &str) -> Self {
        Self {
            identifier: Some(secrets::mask(identifier)),
            ..Self::new(kind)
        }
    }

    /// Whether it is a package or an image that may be other code at the next start.
    pub fn floats(&self) -> bool {
        matches!(self.kind, Kind::Npm | Kind::Pypi | Kind::Oci) && self.version.is_none()
    }

    /// The identifier in the one spelling that its registry takes all others for.
    pub fn canonical(&self) -> Option<String> {
        Some(self.kind.canonical(self.identifier.as_deref()?))
    }

    /// If it is the router, the key that managed settings admit it under.
    pub fn router_key(&self) -> Option<&'static str> {
        let is_router = self.kind == Kind::Roster && self.identifier.is_none();
        is_router.then(|| router_key(self.args.iter().any(|it| it == "--discover")))
    }
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pypi => "pypi",
            Self::Oci => "oci",
            Self::Remote => "remote",
            Self::Local => "local",
            Self::Roster => "roster",
        }
    }

    /// PyPI ignores letter case and the kind of separator, and an image with no host is Docker Hub's.
    pub fn canonical(self, name: &str) -> String {
        match self {
            Self::Pypi => {
                let words: Vec<_> = name
                    .split(['-', '_', '.'])
                    .filter(|word| !word.is_empty())
                    .collect();
                words.join("-").to_lowercase()
            }
            Self::Oci => {
                let name = name.to_lowercase();
                let hubs = ["docker.io/", "index.docker.io/", "registry-1.docker.io/"];
                let name = hubs
                    .iter()
                    .find_map(|hub| name.strip_prefix(hub))
                    .unwrap_or(&name);
                name.strip_prefix("library/").unwrap_or(name).to_owned()
            }
            _ => name.to_owned(),
        }
    }
}

pub fn router_key(discovers: bool) -> &'static str {
    match discovers {
        true => "roster-discover",
        false => "roster",
    }
}

/// In words: `npm @scope/name 1.2.3`.
impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.as_str())?;
        // A command that could not be split may have arguments in it, so only its last name is given.
        let program = self
            .location
            .as_deref()
            .and_then(|program| program.split(" -").next())
            .map(launcher::file_name);
        let name = match self.kind {
            Kind::Local => program.and_then(|name| name.split(' ').next()),
            Kind::Roster => self.identifier.as_deref().or(Some("router")),
            _ => self.identifier.as_deref(),
        };
        name.iter()
            .try_for_each(|name| write!(f, " {}", excerpt(&secrets::mask(name))))?;
        match (&self.version, &self.requested, self.kind) {
            (Some(version), ..) => write!(f, " {}", excerpt(version)),
            (_, Some(requested), _) => {
                write!(f, " {} (not pinned)", excerpt(&secrets::mask(requested)))
            }
            (.., Kind::Npm | Kind::Pypi | Kind::Oci) => f.write_str(" (not pinned)"),
            _ => Ok(()),
        }
    }
}
