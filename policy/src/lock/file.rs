//! `roster.lock` as text, and how it stands to a policy.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Lock, LockFile, Pin, Tree};
use crate::{Policy, ServerName, Source, limits, read::lenient_json};

/// A way in which a lock file is out of step with a policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "reason", content = "server", rename_all = "snake_case")]
pub enum Stale {
    /// The server has no lock.
    Unlocked(ServerName),
    /// The server is locked, but not at each of the policy's pins.
    Moved(ServerName),
    /// The file holds a lock that the policy has no use for.
    Unused(ServerName),
}

impl LockFile {
    /// Reads `roster.lock`. The error says what is wrong, and where.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }

        if bytes.len() > limits::POLICY_BYTES {
            let limit = limits::POLICY_BYTES >> 20;
            return Err(format!("it is larger than the limit of {limit} MiB"));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        if malformed {
            return Err("it is not UTF-8 text".to_owned());
        }
        if let Some(line) = text.lines().position(|line| line.starts_with("<<<<<<<")) {
            return Err(format!("line {} starts a merge conflict", line + 1));
        }
        let Header { format } = parse(&text)?;
        if format != Self::default().format {
            return Err(format!(
                "it has format {format}, which needs another version of Roster"
            ));
        }
        let file: Self = parse(&text)?;
        for (name, locks) in &file.servers {
            for lock in locks {
                lock.check().map_err(|fault| format!("`{name}`: {fault}"))?;
            }
        }
        Ok(file)
    }

    /// Drops every lock that is not for one of the pins of `policy`.
    pub fn keep_those_of(&mut self, policy: &Policy) {
        let mut fitting: BTreeMap<ServerName, Vec<Lock>> = BTreeMap::new();
        for (name, launch) in policy.pins() {
            if let Some(lock) = self.get(name, &launch) {
                fitting.entry(name.clone()).or_default().push(lock.clone());
            }
        }
        self.servers = fitting;
    }

    /// Every way in which this is not the lock file of `policy`.
    pub fn staleness(&self, policy: &Policy) -> Vec<Stale> {
        let pins: Vec<_> = policy.pins().collect();
        let of_servers = pins.chunk_by(|a, b| a.0 == b.0).filter_map(|pins| {
            let name = pins[0].0;
            let held = self.servers.get(name).map_or(0, Vec::len);
            let fitting = pins.iter().filter_map(|(_, launch)| self.get(name, launch));
            let reason = match fitting.count() {
                all if all == pins.len() && all == held => return None,
                all if all == pins.len() => Stale::Unused,
                _ if held == 0 => Stale::Unlocked,
                _ => Stale::Moved,
            };
            Some(reason(name.clone()))
        });
        let pinned: BTreeSet<_> = pins.iter().map(|(name, _)| *name).collect();
        let removed = self.servers.keys().filter(|name| !pinned.contains(name));
        of_servers
            .chain(removed.cloned().map(Stale::Unused))
            .collect()
    }
}

impl Lock {
    /// Checks that the tree is the pin's, and that a hash covers all of it.
    pub fn check(&self) -> Result<(), String> {
        let Pin { source, version } = &self.pin;
        let holds_pin = match (source, &self.tree) {
            (Source::Npm(npm), Some(Tree::Npm(packages))) => {
                for (place, package) in packages {
                    match place.parent() {
                        Some(parent) if !packages.contains_key(&parent) => {
                            return Err(format!("`{place}` lies in a package that is not locked"));
                        }
                        None if package.integrity.is_bundled() => {
                            return Err(format!("`{place}` has no hash"));
                        }
                        _ => {}
                    }
                }
                npm.git.is_some()
                    || packages.iter().any(|(place, package)| {
                        // npm drops build metadata when it publishes.
                        **place == npm.package
                            && package.name.is_none()
                            && package.version.split('+').next() == version.split('+').next()
                    })
            }
            (Source::Pypi(pypi), Some(Tree::Pypi(tree))) => {
                if let Some(bare) = tree.packages.iter().find(|one| one.sha256.is_empty()) {
                    return Err(format!("`{}` has no hash", bare.name));
                }
                let pinned = format!("=={version}").parse::<pep440_rs::VersionSpecifier>();
                let mut versions = tree
                    .packages
                    .iter()
                    .filter(|package| *package.name == pypi.package)
                    .map(|package| package.version.parse().ok().zip(pinned.as_ref().ok()))
                    .map(|pair| pair.is_some_and(|(locked, pinned)| pinned.contains(&locked)))
                    .peekable();
                pypi.git.is_some() || (versions.peek().is_some() && versions.all(|same| same))
            }
            (Source::Command(command), Some(Tree::Command(digests))) => {
                command.sha256.as_ref().is_none_or(|own| own == digests)
            }
            (Source::Oci(_), Some(Tree::Oci(digest))) => version
                .strip_prefix("sha256:")
                .is_none_or(|own| own == digest.to_string()),
            (Source::Command(_) | Source::Url(_), None) => true,
            _ => false,
        };
        holds_pin
            .then_some(())
            .ok_or_else(|| "its `tree` does not hold what its `pin` names".to_owned())
    }
}

impl Stale {
    /// The server that it is about.
    pub fn server(&self) -> &ServerName {
        let (Self::Unlocked(name) | Self::Moved(name) | Self::Unused(name)) = self;
        name
    }
}

impl fmt::Display for Stale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unlocked(name) => write!(f, "`{name}` has no lock"),
            Self::Moved(name) => write!(f, "`{name}` is locked at another pin than the policy's"),
            Self::Unused(name) => write!(f, "`{name}` has a lock that the policy no longer uses"),
        }
    }
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    jsonc_parser::parse_to_serde_value(text, &lenient_json()).map_err(|error| error.to_string())
}
