//! Locks: for each pin, the code and the tool definitions that were reviewed.

mod definition;
mod file;
mod naming;
mod tree;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use definition::definition_differences;
pub use file::Stale;
pub use tree::{Integrity, NpmPackage, NpmPlace, NpmTree, PypiPackage, PypiTree, Tree};

use crate::{Digest, Launch, ServerName, Source};

/// The content of `roster.lock`, which is also what a policy upload has under `locks`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LockFile {
    /// The format's number.
    pub format: u32,
    /// Each server's locks, one for each of its pins.
    pub servers: BTreeMap<ServerName, Vec<Lock>>,
}

/// One pin's lock. It holds no mirror's address and no variable's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Lock {
    /// What was locked.
    pub pin: Pin,
    /// The date as of which its dependencies were resolved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    /// The code. A remote server has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<Tree>,
    /// Every accepted text of the server's instructions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<String>,
    /// Every accepted definition of each tool, whole.
    pub tools: BTreeMap<String, Vec<Value>>,
}

/// The part of an entry that a lock is for. When it changes, the lock is stale.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pin {
    /// Where the code comes from, without the keys that only say how to start or reach it.
    #[serde(flatten)]
    pub source: Source,
    /// The exact version.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
}

impl Default for LockFile {
    fn default() -> Self {
        Self {
            format: 1,
            servers: BTreeMap::new(),
        }
    }
}

impl LockFile {
    /// The lock for what `launch` pins under `name`.
    pub fn get(&self, name: &ServerName, launch: &Launch) -> Option<&Lock> {
        let pin = Pin::of(launch);
        self.servers.get(name)?.iter().find(|lock| lock.pin == pin)
    }
}

impl Lock {
    /// A lock of `tree` that accepts no tool yet.
    pub fn new(pin: Pin, tree: Option<Tree>) -> Self {
        Self {
            pin,
            before: None,
            tree,
            instructions: Vec::new(),
            tools: BTreeMap::new(),
        }
    }

    /// The blob that devices download. Equal locks give the same bytes.
    pub fn blob(&self) -> Vec<u8> {
        let mut value = serde_json::to_value(self).expect("a lock has only text keys");
        // Another crate in a build can make serde_json keep keys in the order read.
        value.sort_all_objects();
        value.to_string().into_bytes()
    }

    /// The name of [`Lock::blob`].
    pub fn digest(&self) -> Digest {
        Digest::of(self.blob())
    }
}

impl Pin {
    /// The pin of `launch`.
    pub fn of(launch: &Launch) -> Self {
        let mut source = launch.source.clone();
        match &mut source {
            Source::Npm(npm) => npm.install_scripts = false,
            Source::Pypi(pypi) => pypi.install_scripts = false,
            Source::Command(_) | Source::Connector(_) => {}
            Source::Oci(oci) => oci.container.clear(),
            Source::Url(remote) => (remote.headers, remote.oauth) = Default::default(),
        }
        Self {
            source,
            version: launch.version.clone(),
        }
    }
}
