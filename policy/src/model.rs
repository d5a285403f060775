//! The policy, once it is known to be valid.
//!
//! These types serialise to the canonical form of the document: the one that the registry stores
//! and serves, with defaults left out. `Deserialize` reads that form alone. What people write goes
//! through [`Policy::read`], so that stricter checks never stop stored data from opening.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use crate::{Digest, ServerName, Span, Template};

/// Which servers may run, at which version, with which tools.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Policy {
    /// What applies to every server.
    #[serde(default)]
    pub settings: Settings,
    /// The approved servers.
    pub servers: BTreeMap<ServerName, Server>,
}

/// How machines follow the policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// The longest time between two syncs.
    pub recheck: Span,
    /// Whether machines also hold a long poll.
    pub push: bool,
    /// How long a machine works without reaching the registry.
    pub valid_for: Span,
    /// The organisation's npm mirror.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub npm_registry: Option<String>,
    /// The organisation's PyPI mirror.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pypi_index: Option<String>,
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
    #[serde(default, skip_serializing_if = "is_false")]
    pub extra_args: bool,
    /// What it exposes an agent to.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub risk: BTreeSet<Risk>,
    /// The outside services that it talks to.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub reaches: BTreeSet<String>,
    /// The parts of MCP beyond tools that it may use.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub capabilities: BTreeSet<Capability>,
    /// Its tools. One that is not listed is denied.
    pub tools: BTreeMap<String, ToolRule>,
}

/// The part of an entry that decides what runs. A change to it replaces the process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Launch {
    /// Where the code comes from.
    #[serde(flatten)]
    pub source: Source,
    /// The exact version.
    pub version: String,
    /// The arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Template>,
    /// The variables that it gets beyond the base environment.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, Template>,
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
    #[serde(default, skip_serializing_if = "is_false")]
    pub install_scripts: bool,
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
    #[serde(default, skip_serializing_if = "is_false")]
    pub install_scripts: bool,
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

/// One value for every system, or one each for `linux`, `macos` and `windows`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum BySystem<T> {
    /// The same everywhere.
    Same(T),
    /// By the system's name.
    Each(BTreeMap<String, T>),
}

/// What the policy says of one tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "ToolForm", into = "ToolForm")]
#[non_exhaustive]
pub struct ToolRule {
    /// What the tool does. A denied tool need not say.
    pub access: Option<Access>,
    /// Whether it may be called.
    pub decision: Decision,
}

/// Declares an enum whose values are fixed words of the document.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$about])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            pub(crate) const WORDS: &[(&str, Self)] = &[$(($word, Self::$variant),)+];
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)+ })
            }
        }
    };
}

words! {
    /// What a tool does, as the admin judged it.
    Access {
        /// It changes nothing.
        Read = "read",
        /// It may change something.
        Write = "write",
    }
}

words! {
    /// Whether a tool may be called.
    Decision {
        /// It may.
        Allow = "allow",
        /// It may not.
        Deny = "deny",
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
            push: true,
            valid_for: Span(7 * 86_400),
            npm_registry: None,
            pypi_index: None,
        }
    }
}

impl Server {
    /// Whether `tool` may be listed and called. Names are compared exactly.
    pub fn allows(&self, tool: &str) -> bool {
        self.tools
            .get(tool)
            .is_some_and(|rule| rule.decision == Decision::Allow)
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
        }
        write!(f, " {}", self.version)
    }
}

/// The rule in one word: `read`, `write` or `deny`.
impl fmt::Display for ToolRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.decision, self.access) {
            (Decision::Allow, Some(access)) => access.fmt(f),
            (decision, _) => decision.fmt(f),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum ToolForm {
    Short(Access),
    Long {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        access: Option<Access>,
        decision: Decision,
    },
}

impl From<ToolForm> for ToolRule {
    fn from(form: ToolForm) -> Self {
        match form {
            ToolForm::Short(access) => Self {
                access: Some(access),
                decision: Decision::Allow,
            },
            ToolForm::Long { access, decision } => Self { access, decision },
        }
    }
}

impl From<ToolRule> for ToolForm {
    fn from(rule: ToolRule) -> Self {
        match (rule.access, rule.decision) {
            (Some(access), Decision::Allow) => Self::Short(access),
            (access, decision) => Self::Long { access, decision },
        }
    }
}

fn is_false(value: &bool) -> bool {
    !value
}
