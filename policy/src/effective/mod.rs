//! The effective policy: what one device receives.
//!
//! It is lines of JSON: a header, then one line per server, each starting with the server's name.
//! A reader finds its line by a text search and parses nothing else. The header and each line
//! list the features that they `require`, so that an older agent denies what it cannot enforce,
//! and may ignore any other key that it does not know.
//!
//! Last come the lines that grant nothing: why some servers are refused, the blocks and the commands.

mod write;

use std::{
    borrow::Cow,
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize};

use crate::{
    Block, Blocks, Command, Decision, Develop, Digest, Entitlement, Exception, Guard, Hit,
    LeaseError, ProfileName, Rule, Ruling, Server, ServerName, Settings, VerifiedLease,
    model::is_default,
};

const FORMAT: u32 = 1;
const LINE_START: &str = "\n{\"name\":\"";
const REFUSAL_START: &str = "\n{\"refused\":\"";
const BLOCKS_START: &str = "\n{\"blocks\":";
const COMMANDS_START: &str = "\n{\"commands\":";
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
    "blocks",
    "exceptions",
];

/// An effective policy together with the verified lease that names it.
#[derive(Clone, Debug)]
pub struct VerifiedPolicy {
    lease: VerifiedLease,
    text: String,
    header: Header,
    blocks: OnceLock<Arc<Blocks>>,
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
    /// A block stops it.
    #[error("{0}")]
    Blocked(Box<Hit>),
    /// A profile denies it, or none grants it.
    #[error("{0}")]
    Denied(Box<Ruling>),
    /// The device is revoked.
    #[error(
        "this device was revoked, by an admin or because the sign-in that enrolled it has ended"
    )]
    Revoked,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Header {
    format: u32,
    requires: Vec<String>,
    settings: Settings,
    /// Left as text, since only a hook reads them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    guards: Option<Box<serde_json::value::RawValue>>,
    #[serde(default, skip_serializing_if = "is_default")]
    revoked: bool,
    /// Those that apply, highest priority first, if the policy has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    profiles: Option<Vec<ProfileName>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mode_set_by: Option<ProfileName>,
    #[serde(default, skip_serializing_if = "is_default")]
    develop: Develop,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    exceptions: BTreeMap<String, Exception>,
}

#[derive(Serialize, Deserialize)]
struct Entry<Name, Body> {
    name: Name,
    requires: Vec<String>,
    /// As it is granted without exceptions, which is safe for a reader that knows no `rules`.
    server: Body,
    /// None stands for [`Rule::Everyone`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rules: Vec<Rule>,
    /// What the policy's own entry says of the tools that `rules` deny in `server`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    withheld: BTreeMap<String, Decision>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pinned_by: Option<ProfileName>,
}

#[derive(Serialize, Deserialize)]
struct Refusal {
    refused: ServerName,
    rules: Vec<Rule>,
}

#[derive(Serialize, Deserialize)]
struct BlockList<T> {
    blocks: Vec<T>,
}

#[derive(Serialize, Deserialize)]
struct CommandList<T> {
    commands: T,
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
            blocks: OnceLock::new(),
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

    /// Whether the registry has revoked this device. It then has no servers and no audit mode.
    pub fn is_revoked(&self) -> bool {
        self.header.revoked
    }

    /// The profiles that apply, highest priority first. None if the policy has no `profiles`.
    pub fn profiles(&self) -> Option<&[ProfileName]> {
        self.header.profiles.as_deref()
    }

    /// The profile that chose the mode in [`VerifiedPolicy::settings`], if one did.
    pub fn mode_set_by(&self) -> Option<&ProfileName> {
        self.header.mode_set_by.as_ref()
    }

    /// Where this device may run servers that are being written.
    pub fn develop(&self) -> &Develop {
        &self.header.develop
    }

    /// This device's exceptions by id. Some may have lapsed since the lease was issued.
    pub fn exceptions(&self) -> &BTreeMap<String, Exception> {
        &self.header.exceptions
    }

    /// Every block in force.
    pub fn blocks(&self) -> &Arc<Blocks> {
        self.blocks.get_or_init(|| {
            let list = self.line(BLOCKS_START).map(serde_json::from_str);
            let list: Option<BlockList<serde_json::Value>> = list.and_then(Result::ok);
            // A newer kind of block comes with a feature on the entries that it could catch.
            let known = list.into_iter().flat_map(|list| list.blocks);
            Arc::new(
                known
                    .filter_map(|block| Block::deserialize(block).ok())
                    .collect(),
            )
        })
    }

    /// The entry for `name`, if it is granted at `now` and this version can enforce all of it. A
    /// tool that is not granted is denied in it. `now` is in seconds since 1970.
    pub fn server_at(&self, name: &ServerName, now: u64) -> Result<Server, Denial> {
        self.entitlement(name)?.at(self.no_earlier_than_issue(now))
    }

    /// Every entry in order, each as [`VerifiedPolicy::server_at`] gives it.
    pub fn servers_at(
        &self,
        now: u64,
    ) -> impl Iterator<Item = (ServerName, Result<Server, Denial>)> {
        let now = self.no_earlier_than_issue(now);
        let lines = self
            .text
            .lines()
            .filter(|line| line.starts_with(&LINE_START[1..]));
        let entries = lines.map(move |line| {
            supported(&self.header.requires)?;
            self.entry(line)?.at(now)
        });
        self.names().zip(entries)
    }

    /// The guards, in order, unless one has a form that this version cannot enforce.
    pub fn guards(&self) -> Result<Vec<Guard>, Denial> {
        let text = self.header.guards.as_ref().map_or("[]", |raw| raw.get());
        serde_json::from_str(text).map_err(|_| Denial::Unsupported("a newer form of guard".into()))
    }

    /// The commands, by name.
    pub fn commands(&self) -> BTreeMap<String, Command> {
        let list = self.line(COMMANDS_START).map(serde_json::from_str);
        let list: Option<CommandList<_>> = list.and_then(Result::ok);
        list.map(|list| list.commands).unwrap_or_default()
    }

    /// The connectors that are granted at `now`, in seconds since 1970. No other entry is parsed.
    pub fn connectors(&self, now: u64) -> impl Iterator<Item = (ServerName, Server)> {
        let marks = memchr::memmem::find_iter(self.as_bytes(), b"\"requires\":[\"connector\"");
        marks.filter_map(move |mark| {
            let start = self.text[..mark].rfind(LINE_START)? + LINE_START.len();
            let name = self.text[start..].split('"').next()?.parse().ok()?;
            let server = self.server_at(&name, now).ok()?;
            server.launch.is_connector().then_some((name, server))
        })
    }

    /// The servers that a block or a profile's `deny` keeps from this device.
    pub fn refused(&self) -> impl Iterator<Item = (ServerName, Denial)> {
        let lines = self
            .text
            .lines()
            .filter(|line| line.starts_with(&REFUSAL_START[1..]));
        lines.filter_map(|line| {
            let Refusal { refused, rules } = serde_json::from_str(line).ok()?;
            let entitlement = Entitlement {
                rules,
                ..Entitlement::default()
            };
            Some((refused, entitlement.at(0).err()?))
        })
    }

    /// All that bears on `name`, whether or not it is granted.
    pub fn entitlement(&self, name: &ServerName) -> Result<Entitlement<'static>, Denial> {
        if self.header.revoked {
            return Err(Denial::Revoked);
        }
        supported(&self.header.requires)?;
        if let Some(line) = self.line(&format!("{LINE_START}{name}\"")) {
            return self.entry(line);
        }
        let rules = match self.line(&format!("{REFUSAL_START}{name}\"")) {
            Some(line) => {
                serde_json::from_str::<Refusal>(line)
                    .map_err(unreadable)?
                    .rules
            }
            None if self.header.profiles.is_some() => Vec::new(),
            None => return Err(Denial::NotListed),
        };
        Ok(Entitlement {
            rules,
            ..Entitlement::default()
        })
    }

    /// A clock that was set back must not revive what had lapsed when the lease was signed.
    pub fn no_earlier_than_issue(&self, now: u64) -> u64 {
        now.max(self.lease.claims().issued_at)
    }

    /// The line that begins with `start`, after its line break.
    fn line(&self, start: &str) -> Option<&str> {
        let start = memchr::memmem::find(self.as_bytes(), start.as_bytes())?;
        self.text[start + 1..].lines().next()
    }

    fn entry(&self, line: &str) -> Result<Entitlement<'static>, Denial> {
        let mut entry: Entry<&str, &serde_json::value::RawValue> =
            serde_json::from_str(line).map_err(unreadable)?;
        supported(&entry.requires)?;
        let mut server: Server = serde_json::from_str(entry.server.get()).map_err(unreadable)?;
        if self.settings().require_locks
            && server.launch.lock.is_none()
            && !server.launch.is_connector()
        {
            return Err(Denial::Unlocked);
        }
        for (tool, decision) in entry.withheld {
            server
                .tools
                .entry(tool)
                .and_modify(|rule| rule.decision = decision);
        }
        if entry.rules.is_empty() {
            entry.rules.push(Rule::Everyone);
        }
        Ok(Entitlement {
            server: Some(Cow::Owned(server)),
            rules: entry.rules,
            pinned_by: entry.pinned_by,
        })
    }
}

fn unreadable(_: serde_json::Error) -> Denial {
    Denial::Unsupported("a newer form of entry".to_owned())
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
