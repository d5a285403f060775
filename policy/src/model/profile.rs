//! Profiles: who gets which servers and tools.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};
use url::Url;

use super::{Access, Mode, ToolRule, is_default};
use crate::{Digest, InvalidName, ServerName, address::is_loopback};

/// What some people get, and what they are denied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Profile {
    /// What it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The groups that it applies to. With no groups and no users, it applies to all.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub groups: BTreeSet<String>,
    /// The users that it applies to.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub users: BTreeSet<String>,
    /// Among matching profiles that set a pin or a mode, the highest decides.
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i32,
    /// What it grants.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub servers: BTreeMap<ServerName, ServerGrant>,
    /// What it denies, whichever profile grants it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub deny: BTreeSet<Denied>,
    /// The mode, in place of that of the settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// Where its people may run servers that they are writing.
    #[serde(skip_serializing_if = "is_default")]
    pub develop: Develop,
}

/// What a profile grants of one server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "GrantForm", into = "GrantForm")]
#[non_exhaustive]
pub struct ServerGrant {
    /// Which of its tools.
    pub tools: Tools,
    /// A canary pin, in place of the server's own version.
    pub version: Option<String>,
    /// The digest of that pin's lock. The registry sets it; no document does.
    pub lock: Option<Digest>,
}

/// Some of the tools that a server's entry allows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tools {
    /// Those marked `read`.
    Read,
    /// All of them.
    All,
    /// These.
    #[serde(untagged)]
    Listed(BTreeSet<String>),
}

/// One item of `deny`: `SERVER` or `SERVER/TOOL`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub struct Denied {
    /// The server.
    pub server: ServerName,
    /// One of its tools, or none for the whole server.
    pub tool: Option<String>,
}

/// Where someone may run servers that are in no policy. Those are reported, not stopped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Develop {
    /// Globs for the files that such a server runs from.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub paths: BTreeSet<String>,
    /// Whether it may be a remote server on this machine.
    #[serde(skip_serializing_if = "is_default")]
    pub loopback: bool,
}

impl Profile {
    /// Drops every grant and deny that names `server`.
    pub fn forget(&mut self, server: &ServerName) {
        self.servers.remove(server);
        self.deny.retain(|denied| denied.server != *server);
    }
}

impl Tools {
    /// Whether they include `tool`, which has that rule in the server's entry.
    pub fn cover(&self, tool: &str, rule: Option<&ToolRule>) -> bool {
        match self {
            Self::Read => rule.is_some_and(|rule| rule.access == Some(Access::Read)),
            Self::All => true,
            Self::Listed(tools) => tools.contains(tool),
        }
    }
}

impl Develop {
    /// Whether it covers a file or folder. `path` is absolute with links resolved, as is `home`,
    /// which stands for `~`.
    pub fn covers_path(&self, path: &str, home: &str) -> bool {
        let (path, home) = (path.replace('\\', "/"), home.replace('\\', "/"));
        let covers = |pattern: &String| {
            let pattern = pattern.replace('\\', "/");
            let pattern = match pattern.strip_prefix("~/") {
                Some(rest) => format!("{}/{rest}", globset::escape(home.trim_end_matches('/'))),
                None => pattern,
            };
            let mut glob = globset::GlobBuilder::new(&pattern);
            let glob = glob.literal_separator(true).build();
            glob.is_ok_and(|glob| glob.compile_matcher().is_match(&path))
        };
        !path.split('/').any(|part| part == "..") && self.paths.iter().any(covers)
    }

    /// Whether it covers a remote server's address.
    pub fn covers_url(&self, url: &str) -> bool {
        self.loopback && Url::parse(url).is_ok_and(|url| is_loopback(&url))
    }
}

impl fmt::Display for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read => f.write_str("read"),
            Self::All => f.write_str("all"),
            Self::Listed(tools) => {
                let tools: Vec<&str> = tools.iter().map(String::as_str).collect();
                write!(f, "[{}]", tools.join(", "))
            }
        }
    }
}

/// The grant in brief: `read`, or `all at 2.3.0`.
impl fmt::Display for ServerGrant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tools.fmt(f)?;
        if let Some(version) = &self.version {
            write!(f, " at {version}")?;
        }
        self.lock
            .iter()
            .try_for_each(|lock| write!(f, " with lock {:.12}", lock.to_string()))
    }
}

impl TryFrom<String> for Denied {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        let (server, tool) = match text.split_once('/') {
            Some((server, tool)) => (server, Some(tool.trim().to_owned())),
            None => (text.as_str(), None),
        };
        let server = server.trim().parse()?;
        Ok(Self { server, tool })
    }
}

impl From<Denied> for String {
    fn from(denied: Denied) -> Self {
        denied.to_string()
    }
}

impl fmt::Display for Denied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.server)?;
        self.tool.iter().try_for_each(|tool| write!(f, "/{tool}"))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum GrantForm {
    Short(Tools),
    Pinned {
        tools: Tools,
        version: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        lock: Option<Digest>,
    },
}

impl From<GrantForm> for ServerGrant {
    fn from(form: GrantForm) -> Self {
        let (tools, version, lock) = match form {
            GrantForm::Short(tools) => (tools, None, None),
            GrantForm::Pinned {
                tools,
                version,
                lock,
            } => (tools, Some(version), lock),
        };
        Self {
            tools,
            version,
            lock,
        }
    }
}

impl From<ServerGrant> for GrantForm {
    fn from(grant: ServerGrant) -> Self {
        match grant.version {
            None => Self::Short(grant.tools),
            Some(version) => Self::Pinned {
                tools: grant.tools,
                version,
                lock: grant.lock,
            },
        }
    }
}
