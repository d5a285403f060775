//! The effective policy: what one device receives.
//!
//! It is lines of JSON: a header, then one line per server, each starting with the server's name.
//! A reader finds its line by a text search and parses nothing else. The header and each line
//! list the features that they `require`, so that an older agent denies what it cannot enforce,
//! and may ignore any other key that it does not know.

use serde::{Deserialize, Serialize};

use crate::{
    Decision, Digest, Guard, LeaseError, Policy, Server, ServerName, Settings, Source,
    VerifiedLease,
};

const FORMAT: u32 = 1;
const LINE_START: &str = "\n{\"name\":\"";

/// What this version enforces.
const FEATURES: &[&str] = &[
    "npm",
    "pypi",
    "command",
    "oci",
    "url",
    "git",
    "sha256",
    "mirrors",
    "lock",
    "ask",
    "arguments",
    "guards",
    "connector",
];

/// An effective policy together with the verified lease that names it.
#[derive(Clone, Debug)]
pub struct VerifiedPolicy {
    lease: VerifiedLease,
    text: String,
    header: Header,
}

/// Why a verified policy does not grant a server.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Denial {
    /// There is no such entry.
    #[error("it is not in your organisation's policy")]
    NotListed,
    /// The policy or the entry has a restriction that this agent cannot enforce.
    #[error("its policy needs `{0}`, which this version of roster cannot enforce")]
    Unsupported(String),
    /// The settings require a lock, and the entry names none.
    #[error("it has no lock, and your organisation's policy requires one")]
    Unlocked,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Header {
    format: u32,
    requires: Vec<String>,
    settings: Settings,
    /// Left as text, since only a hook reads them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    guards: Option<Box<serde_json::value::RawValue>>,
}

#[derive(Serialize, Deserialize)]
struct Entry<Name, Body> {
    name: Name,
    requires: Vec<String>,
    server: Body,
}

impl Policy {
    /// The blob that devices download. The same policy always gives the same bytes.
    pub fn effective(&self) -> Vec<u8> {
        let settings = self.settings.clone();
        let mirrored = settings.npm_registry.is_some() || settings.pypi_index.is_some();
        let requires = used([
            ("mirrors", mirrored),
            ("lock", settings.require_locks),
            ("guards", !self.guards.is_empty()),
        ]);
        let guards = (!self.guards.is_empty()).then(|| {
            serde_json::value::to_raw_value(&self.guards).expect("the model has only text keys")
        });
        let mut blob = Vec::new();
        push_line(
            &mut blob,
            &Header {
                format: FORMAT,
                requires,
                settings,
                guards,
            },
        );
        for (name, server) in &self.servers {
            push_line(
                &mut blob,
                &Entry {
                    name,
                    requires: requirements(server),
                    server,
                },
            );
        }
        blob
    }
}

impl VerifiedPolicy {
    /// Checks that `blob` is the policy that `lease` names.
    pub fn new(lease: VerifiedLease, blob: Vec<u8>) -> Result<Self, LeaseError> {
        if Digest::of(&blob) != lease.claims().policy {
            return Err(LeaseError::PolicyAltered);
        }
        let text = String::from_utf8(blob).map_err(|_| LeaseError::PolicyUnreadable)?;
        let header = text
            .lines()
            .next()
            .and_then(|line| serde_json::from_str::<Header>(line).ok())
            .filter(|header| header.format == FORMAT)
            .ok_or(LeaseError::PolicyUnreadable)?;
        Ok(Self {
            lease,
            text,
            header,
        })
    }

    /// The lease.
    pub fn lease(&self) -> &VerifiedLease {
        &self.lease
    }

    /// The blob, for the cache.
    pub fn as_bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    /// The settings.
    pub fn settings(&self) -> &Settings {
        &self.header.settings
    }

    /// The name of every entry, in order.
    pub fn names(&self) -> impl Iterator<Item = ServerName> {
        self.text
            .split(LINE_START)
            .skip(1)
            .filter_map(|rest| rest.split('"').next()?.parse().ok())
    }

    /// The entry for `name`, if it is granted and this version can enforce all of it.
    pub fn server(&self, name: &ServerName) -> Result<Server, Denial> {
        supported(&self.header.requires)?;
        let start =
            memchr::memmem::find(self.as_bytes(), format!("{LINE_START}{name}\"").as_bytes())
                .ok_or(Denial::NotListed)?;
        self.entry(self.text[start + 1..].lines().next().unwrap_or_default())
    }

    /// Every entry in order, each as [`VerifiedPolicy::server`] gives it.
    pub fn servers(&self) -> impl Iterator<Item = (ServerName, Result<Server, Denial>)> {
        let entries = self
            .text
            .lines()
            .skip(1)
            .map(|line| supported(&self.header.requires).and_then(|()| self.entry(line)));
        self.names().zip(entries)
    }

    /// The guards, in order, unless one has a form that this version cannot enforce.
    pub fn guards(&self) -> Result<Vec<Guard>, Denial> {
        let text = self.header.guards.as_ref().map_or("[]", |raw| raw.get());
        serde_json::from_str(text).map_err(|_| Denial::Unsupported("a newer form of guard".into()))
    }

    /// The connectors that are granted. No other entry is parsed.
    pub fn connectors(&self) -> impl Iterator<Item = (ServerName, Server)> {
        let marks = memchr::memmem::find_iter(self.as_bytes(), b"\"requires\":[\"connector\"");
        marks.filter_map(|mark| {
            let start = self.text[..mark].rfind(LINE_START)? + LINE_START.len();
            let name = self.text[start..].split('"').next()?.parse().ok()?;
            let server = self.server(&name).ok()?;
            server.launch.is_connector().then_some((name, server))
        })
    }

    fn entry(&self, line: &str) -> Result<Server, Denial> {
        let unreadable = |_| Denial::Unsupported("a newer form of entry".to_owned());
        let entry: Entry<&str, &serde_json::value::RawValue> =
            serde_json::from_str(line).map_err(unreadable)?;
        supported(&entry.requires)?;
        let server: Server = serde_json::from_str(entry.server.get()).map_err(unreadable)?;
        if self.settings().require_locks
            && server.launch.lock.is_none()
            && !server.launch.is_connector()
        {
            return Err(Denial::Unlocked);
        }
        Ok(server)
    }
}

fn requirements(server: &Server) -> Vec<String> {
    let (source, git, sha256) = match &server.launch.source {
        Source::Npm(npm) => ("npm", npm.git.is_some(), false),
        Source::Pypi(pypi) => ("pypi", pypi.git.is_some(), false),
        Source::Command(command) => ("command", false, command.sha256.is_some()),
        Source::Oci(_) => ("oci", false, false),
        Source::Url(_) => ("url", false, false),
        Source::Connector(_) => ("connector", false, false),
    };
    let features = [
        (source, true),
        ("git", git),
        ("sha256", sha256),
        ("lock", server.launch.lock.is_some()),
        (
            "ask",
            server
                .tools
                .values()
                .any(|rule| rule.decision == Decision::Ask),
        ),
        (
            "arguments",
            server.tools.values().any(|rule| !rule.arguments.is_empty()),
        ),
    ];
    used(features)
}

fn used(features: impl IntoIterator<Item = (&'static str, bool)>) -> Vec<String> {
    features
        .into_iter()
        .filter(|(_, used)| *used)
        .map(|(feature, _)| feature.to_owned())
        .collect()
}

fn supported(requires: &[String]) -> Result<(), Denial> {
    match requires
        .iter()
        .find(|feature| !FEATURES.contains(&feature.as_str()))
    {
        Some(feature) => Err(Denial::Unsupported(feature.clone())),
        None => Ok(()),
    }
}

fn push_line(blob: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *blob, value).expect("the model has only text keys");
    blob.push(b'\n');
}
