//! What machines report. It is names, decisions and counts: never an argument, a result or a variable's value.
//!
//! All of it is a machine's own word, so it informs people and grants nothing.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Digest, Launch, Position, ServerName, Source, Template};

/// The body of `POST /v1/reports`. The token says whose it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Report {
    /// The same each time that these events are sent, so that they count once.
    pub id: String,
    /// The machine's clock as it sent this, by which a wrong one can be told.
    pub sent_at: u64,
    /// In the order in which they were recorded, each as `roster log --json` prints it.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<Object>))]
    pub events: Vec<Event>,
}

/// The answer to a [`Report`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Receipt {
    /// How many of its events were counted just now.
    pub accepted: u64,
}

/// A fact, and its time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Seconds since 1970, by the machine's clock.
    pub at: u64,
    /// What happened.
    #[serde(flatten)]
    pub fact: Fact,
}

/// Something that happened on a machine, or how things stand there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fact {
    /// Sent when it changes, and hourly while any Roster process runs. It replaces the one before.
    Standing {
        /// That of the policy in force, if there is one.
        position: Option<Position>,
        /// Why the machine refuses what the registry sent, or a part of it.
        refusal: Option<String>,
        /// The servers that run in shims.
        running: BTreeSet<Run>,
        /// Roster's version.
        agent: String,
    },
    /// A shim started a server.
    Launch {
        /// Which.
        run: Run,
        /// The shim had run one before.
        relaunch: bool,
    },
    /// A shim's server has ended.
    Stop {
        /// Which.
        run: Run,
        /// Why.
        cause: StopCause,
    },
    /// Calls of one tool with one decision, within a moment.
    Call {
        /// The policy's name for the server; for one that it does not know, the host's key.
        server: String,
        /// The tool.
        tool: String,
        /// What became of them.
        decision: CallDecision,
        /// How many.
        count: u32,
    },
    /// A server's definitions differ from its lock.
    Drift {
        /// The server.
        server: ServerName,
        /// The tool, or none for the server's instructions.
        tool: Option<String>,
        /// Whether it was kept from the host.
        withheld: bool,
    },
    /// A guard applied to a host's call.
    Guard {
        /// The guard's name.
        guard: String,
        /// The host.
        host: String,
        /// The host's name for the tool.
        tool: String,
        /// What became of the call.
        decision: CallDecision,
    },
    /// The watcher saw a server running outside a shim.
    Stray {
        /// What it is.
        seen: Sighting,
        /// Whether the watcher stopped it.
        stopped: bool,
    },
    /// The watcher took an entry that the policy does not allow out of service, or put the shim in its place.
    Rewrite {
        /// What it was.
        seen: Sighting,
    },
    /// Every configured server that is switched on. Sent when it changes, it replaces the one before.
    Inventory {
        /// The entries.
        entries: Vec<Sighting>,
        /// How many more there were than fit.
        left_out: u64,
    },
    /// The machine was offline or busy for so long that it gave events up.
    Dropped {
        /// How many.
        events: u64,
    },
    /// A kind that a later release added.
    #[serde(other)]
    Unknown,
}

/// A server of the policy, at one pin.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Run {
    /// Its name in the policy.
    pub server: ServerName,
    /// `npm`, `pypi`, `oci`, `remote`, `local` or `connector`.
    pub kind: String,
    /// The package, the image, or the URL with its variables unexpanded. A command has none.
    pub identifier: Option<String>,
    /// The pin. A remote server's may be empty.
    pub version: String,
    /// The lock, which says what the package depends on.
    pub lock: Option<Digest>,
    /// The names of the machine's variables that its entry reads.
    #[serde(default)]
    pub variables: BTreeSet<String>,
}

/// A server that was found in a host's config or among the processes, in the words of `roster scan`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Sighting {
    /// The host. This and the next two are empty for a process that no entry explains.
    pub host: String,
    /// The config file, with `~` for the home folder.
    pub file: String,
    /// The entry's key.
    pub name: String,
    /// `npm`, `pypi`, `oci`, `remote`, `local` or `roster`.
    pub kind: String,
    /// The package, the image, or the URL without its credentials and query.
    pub identifier: Option<String>,
    /// The version, if it is exact.
    pub version: Option<String>,
    /// `governed`, `approved`, `drifted`, `unapproved`, `blocked` or `development`; or `suspected`,
    /// for a process whose name is only like a server's.
    pub verdict: String,
    /// The server of the policy that it is, or is nearest to.
    pub server: Option<ServerName>,
}

/// Why a server ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopCause {
    /// It was removed or blocked, or its lease or exception lapsed.
    Revoked,
    /// Another pin or setting took its place.
    Replaced,
    /// It ended by itself, or stopped answering.
    Crashed,
    /// Its host left.
    Finished,
}

/// What became of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallDecision {
    /// It was granted.
    Allowed,
    /// The user was asked. In a shim, they agreed; a host does not tell a hook the answer.
    Asked,
    /// It would have been refused or asked about, and audit mode or a warning let it through.
    Audited,
    /// The server or the tool is not granted, or a guard denies the call.
    Denied,
    /// Its arguments broke a rule, or it needed consent that could not be asked for.
    Refused,
    /// The user declined it.
    Declined,
    /// The tool's definition differs from the lock.
    Withheld,
    /// It was granted, and its server could not be started.
    Unavailable,
}

impl StopCause {
    /// The word for it in a report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Revoked => "revoked",
            Self::Replaced => "replaced",
            Self::Crashed => "crashed",
            Self::Finished => "finished",
        }
    }
}

impl CallDecision {
    /// The word for it in a report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Asked => "asked",
            Self::Audited => "audited",
            Self::Denied => "denied",
            Self::Refused => "refused",
            Self::Declined => "declined",
            Self::Withheld => "withheld",
            Self::Unavailable => "unavailable",
        }
    }

    /// Whether the call reached the tool.
    pub fn went_through(self) -> bool {
        matches!(self, Self::Allowed | Self::Asked | Self::Audited)
    }
}

impl Run {
    /// What runs when `server` is launched as `launch`.
    pub fn of(server: &ServerName, launch: &Launch) -> Self {
        let (kind, identifier) = match &launch.source {
            Source::Npm(npm) => ("npm", Some(npm.package.clone())),
            Source::Pypi(pypi) => ("pypi", Some(pypi.package.clone())),
            Source::Oci(oci) => ("oci", Some(oci.image.clone())),
            Source::Url(remote) => ("remote", Some(remote.url.to_string())),
            Source::Command(_) => ("local", None),
            Source::Connector(connector) => ("connector", Some(connector.name.clone())),
        };
        Self {
            server: server.clone(),
            kind: kind.to_owned(),
            identifier,
            version: launch.version.clone(),
            lock: launch.lock,
            variables: launch.variables(),
        }
    }
}

impl Launch {
    /// The names of the machine's variables that reach the server.
    pub fn variables(&self) -> BTreeSet<String> {
        let variables = self.templates().into_iter().flat_map(Template::variables);
        variables.map(|(name, _)| name.to_owned()).collect()
    }
}
