//! The policy, once it is known to be valid.
//!
//! These types serialise to the canonical form of the document: the one that the registry stores
//! and serves, with defaults left out. `Deserialize` reads that form alone. What people write goes
//! through [`Policy::read`], so that stricter checks never stop stored data from opening.

mod command;
mod guard;
mod launch;
pub(crate) mod profile;
mod tool;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use command::Command;
pub use guard::{Guard, GuardAction, GuardDecision};
pub use launch::{
    BySystem, CommandSource, ConnectorSource, Launch, NpmSource, Oauth, OciSource, PypiSource,
    Source, Transport, UrlSource,
};
pub use tool::{Access, ArgumentRule, Decision, ToolRule};
use words::words;

use crate::{LockFile, Profile, ProfileName, ServerName, Span};

/// Which servers may run, at which version, with which tools.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Policy {
    /// What applies to every server.
    #[serde(default)]
    pub settings: Settings,
    /// The approved servers.
    pub servers: BTreeMap<ServerName, Server>,
    /// Who gets what. With none, everyone gets every server; with an empty map, nobody gets any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profiles: Option<BTreeMap<ProfileName, Profile>>,
    /// The rules for hosts' own tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guards: Vec<Guard>,
    /// The prompts that the router serves, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub commands: BTreeMap<String, Command>,
    /// The lock file's content. Without it, a pin that is published again keeps its lock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locks: Option<LockFile>,
}

/// How machines follow the policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// Whether tool and argument rules refuse, or only report.
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Mode,
    /// The longest time between two syncs.
    pub recheck: Span,
    /// Whether machines also hold a long poll.
    pub push: bool,
    /// How long a machine works without reaching the registry.
    pub valid_for: Span,
    /// Whether every server must have a lock.
    #[serde(skip_serializing_if = "is_default")]
    pub require_locks: bool,
    /// How many other people must approve a change that does not only take away.
    #[serde(skip_serializing_if = "is_default")]
    pub approvals: u32,
    /// The organisation's npm mirror.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub npm_registry: Option<String>,
    /// The organisation's PyPI mirror.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pypi_index: Option<String>,
    /// Whether the watcher also rewrites the config files in projects, which teammates share.
    #[serde(skip_serializing_if = "is_default")]
    pub rewrite_project_files: bool,
    /// Where `roster` is installed. [`Settings::agent_path_on`] picks a system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_path: Option<BySystem<String>>,
    /// The profile whose servers anyone may read in the open formats, with no credential.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_catalog: Option<ProfileName>,
}

/// One approved server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Server {
    /// What it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Who answers for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// Its name in the official MCP registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registry_name: Option<String>,
    /// What runs.
    #[serde(flatten)]
    pub launch: Launch,
    /// Whether the developer may append arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub extra_args: bool,
    /// What it exposes an agent to. An empty list says that there is nothing; without one, nobody has judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub risk: Option<BTreeSet<Risk>>,
    /// The outside services that it talks to. An empty list says that there are none; without one, they are unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reaches: Option<BTreeSet<String>>,
    /// The parts of MCP beyond tools that it may use.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub capabilities: BTreeSet<Capability>,
    /// What happens to a tool or instructions that differ from the lock.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_change: OnChange,
    /// Its tools. One that is not listed is denied.
    pub tools: BTreeMap<String, ToolRule>,
}

words! {
    /// Whether tool and argument rules refuse.
    #[derive(Default)]
    Mode {
        /// They refuse.
        #[default]
        Enforce = "enforce",
        /// They report what they would have refused. Pins, locks and removals still hold.
        Audit = "audit",
    }
}

words! {
    /// What happens to a definition that differs from the lock.
    #[derive(Default)]
    OnChange {
        /// It is kept from the host, and reported.
        #[default]
        Withhold = "withhold",
        /// It is passed on, and reported.
        Report = "report",
    }
}

words! {
    /// A part of MCP that is off unless the entry lists it.
    Capability {
        /// The host may list and read the server's resources.
        Resources = "resources",
        /// The host may list and get the server's prompts.
        Prompts = "prompts",
        /// The server may ask the host's model for a completion.
        Sampling = "sampling",
    }
}

words! {
    /// What a server exposes an agent to.
    Risk {
        /// It reads private data.
        PrivateData = "private_data",
        /// It returns content that outsiders wrote.
        UntrustedContent = "untrusted_content",
        /// It can send data out.
        Outbound = "outbound",
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            recheck: Span(24 * 3_600),
            mode: Mode::Enforce,
            require_locks: false,
            approvals: 0,
            push: true,
            valid_for: Span(7 * 86_400),
            npm_registry: None,
            pypi_index: None,
            rewrite_project_files: false,
            agent_path: None,
            public_catalog: None,
        }
    }
}

impl Settings {
    /// Where `roster` is installed on the system of that name, if the policy says. One path for all
    /// systems counts only on those where it is absolute.
    pub fn agent_path_on(&self, system: &str) -> Option<&str> {
        let path = self.agent_path.as_ref()?.on(system)?;
        (path.starts_with('/') != (system == "windows")).then_some(path)
    }
}

impl Server {
    /// Whether `tool` may be listed and called. Names are compared exactly.
    pub fn allows(&self, tool: &str) -> bool {
        self.tools
            .get(tool)
            .is_some_and(|rule| rule.decision != Decision::Deny)
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
