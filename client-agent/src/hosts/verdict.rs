//! What the policy makes of a launch. An entry's key plays no part.

use std::{collections::HashMap, path::Path, sync::OnceLock};

use mcp_roster_platform::system;
use mcp_roster_policy::{Artifact, Hit, Server, ServerName, Settings, VerifiedPolicy};
use serde::Serialize;

use super::{
    Identity, Kind,
    comparison::{self, Difference},
    development, launcher, redirection, secrets, variables,
};
use crate::{
    clock::{self, SECOND},
    text::excerpt,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It runs through the shim.
    Governed,
    /// It is a granted server at its pin, outside the shim.
    Approved,
    /// It is a granted server at another version or from another source, or it redirects the shim or its runtime.
    Drifted,
    /// No granted server is like it.
    Unapproved,
    /// A block names it.
    Blocked,
    /// It is a server that this user may develop.
    Development,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub verdict: Verdict,
    /// One line, fit to print.
    pub reason: String,
    /// The granted servers that it is, the closest first. There are several where the policy
    /// grants one package with different arguments.
    pub servers: Vec<ServerName>,
    /// How it differs from the first of them.
    pub differences: Vec<Difference>,
}

/// A policy's servers, to judge any number of launches by.
///
/// Judging keeps no entry, and reads only one for a shim's: every shim judges the hosts' files, and
/// would hold that memory for as long as it runs.
pub struct Catalogue<'a> {
    policy: &'a VerifiedPolicy,
    /// When it was made, in seconds. Exceptions that lapse later still count in it.
    now: u64,
    servers: OnceLock<Vec<(ServerName, Server)>>,
    /// The granted servers, by what a launch of each would be looked up as.
    index: OnceLock<HashMap<(Kind, String), Vec<ServerName>>>,
    /// Whether the file at an absolute path is something other than Roster.
    pub is_other_program: fn(&Path) -> bool,
}

impl<'a> Catalogue<'a> {
    pub fn new(policy: &'a VerifiedPolicy) -> Self {
        Self {
            policy,
            now: clock::now().wall / SECOND,
            servers: OnceLock::new(),
            index: OnceLock::new(),
            is_other_program,
        }
    }

    pub fn servers(&self) -> impl Iterator<Item = &(ServerName, Server)> {
        self.kept().iter()
    }

    /// The granted server of that name.
    pub fn server(&self, name: &ServerName) -> Option<&Server> {
        let servers = self.kept();
        let position = servers.binary_search_by(|(other, _)| other.cmp(name));
        Some(&servers[position.ok()?].1)
    }

    pub fn judge(&self, identity: &Identity) -> Judgement {
        if identity.kind == Kind::Roster {
            return self.judge_shim(identity);
        }
        let judgement = self.compare(identity);
        if let Some(hit) = self.block_on(identity) {
            // Another version of it may be granted.
            return Judgement {
                verdict: Verdict::Blocked,
                reason: excerpt(&secrets::mask(&hit.to_string())),
                ..judgement
            };
        }
        let home = system::home_dir().filter(|_| judgement.verdict.is_finding());
        match home.and_then(|home| development::allowance(identity, self.policy.develop(), &home)) {
            Some(reason) => Judgement::plain(Verdict::Development, reason),
            None => judgement,
        }
    }

    fn granted(&self) -> impl Iterator<Item = (ServerName, Server)> {
        let entries = self.policy.servers_at(self.now);
        entries.filter_map(|(name, server)| Some((name, server.ok()?)))
    }

    fn kept(&self) -> &[(ServerName, Server)] {
        self.servers.get_or_init(|| self.granted().collect())
    }

    fn index(&self) -> &HashMap<(Kind, String), Vec<ServerName>> {
        self.index.get_or_init(|| {
            let mut index: HashMap<_, Vec<_>> = HashMap::new();
            for (name, server) in self.granted() {
                for key in comparison::keys_of_server(&server, system::NAME) {
                    index.entry(key).or_default().push(name.clone());
                }
            }
            index
        })
    }

    /// A block on anything that the command line names. Only an install shows the dependencies.
    fn block_on(&self, identity: &Identity) -> Option<Hit> {
        let (blocks, options) = (self.policy.blocks(), &identity.options);
        let (name, version) = (identity.identifier.as_deref(), identity.version.as_deref());
        let own = match identity.kind {
            Kind::Npm => name.map(|name| Artifact::Npm(name, version)),
            Kind::Pypi => name.map(|name| Artifact::Pypi(name, version)),
            Kind::Oci => name.map(|name| Artifact::Oci(name, version)),
            Kind::Remote => identity.location.as_deref().map(Artifact::Url),
            Kind::Local | Kind::Roster => None,
        };
        let mut named = own
            .into_iter()
            .chain(options.git.as_deref().map(Artifact::Url));
        let beside = options.with.iter();
        let beside = beside.filter_map(|spec| launcher::package(identity.kind, spec));
        named
            .find_map(|artifact| blocks.find(artifact))
            .or_else(|| {
                let mut others = beside.chain(options.bridge.as_deref().cloned());
                others.find_map(|other| self.block_on(&other))
            })
    }

    fn compare(&self, identity: &Identity) -> Judgement {
        let settings: &Settings = self.policy.settings();
        let names = comparison::key_of_launch(identity).and_then(|key| self.index().get(&key));
        let mut alike: Vec<_> = names
            .into_iter()
            .flatten()
            .filter_map(|name| {
                let server = &self.policy.server_at(name, self.now).ok()?;
                let mut differences =
                    comparison::differences(identity, server, settings, system::NAME)?;
                differences.extend(redirection::differences(identity, Some(server)));
                Some((
                    differences,
                    !comparison::has_arguments(identity, server),
                    name,
                ))
            })
            .collect();
        alike
            .sort_by_key(|(differences, other_arguments, _)| (differences.len(), *other_arguments));
        let Some((differences, _, name)) = alike.first() else {
            return Judgement::plain(
                Verdict::Unapproved,
                "no server that is granted to you launches this",
            );
        };
        let closest = alike
            .iter()
            .filter(|(others, ..)| others.len() == differences.len());
        let servers = closest.map(|(.., name)| (*name).clone()).collect();
        if differences.is_empty() {
            return Judgement {
                servers,
                ..Judgement::plain(
                    Verdict::Approved,
                    format!(
                        "it is `{name}` as approved, but outside the shim, so no tool rule holds"
                    ),
                )
            };
        }
        Judgement::drifted(
            &format!("it differs from `{name}`"),
            servers,
            differences.clone(),
        )
    }

    fn judge_shim(&self, identity: &Identity) -> Judgement {
        let name: Option<ServerName> = identity
            .identifier
            .as_ref()
            .and_then(|name| name.parse().ok());
        let entry = name
            .as_ref()
            .map(|name| self.policy.server_at(name, self.now));
        let server = entry.as_ref().and_then(|entry| entry.as_ref().ok());
        let servers = Vec::from_iter(name.clone().filter(|_| server.is_some()));
        let mut differences = redirection::differences(identity, server);
        let program = identity.location.as_deref().unwrap_or_default();
        let is_installed = self.policy.settings().agent_path_on(system::NAME) == Some(program);
        let path = system::home_dir().and_then(|home| development::resolve(program, None, &home));
        let is_another = match path {
            Some(path) => (self.is_other_program)(&path),
            None => launcher::is_the_projects(program) || !variables::find(program).is_empty(),
        };
        if is_another && !is_installed {
            differences.push(Difference::new("command", "this machine's roster", program));
        }
        differences.extend(
            identity
                .options
                .besides
                .iter()
                .map(|what| Difference::besides(what)),
        );
        if !differences.is_empty() {
            return Judgement::drifted("it redirects the shim", servers, differences);
        }
        // The shim itself refuses what is not granted, and starts it once it is.
        let reason = match name.zip(entry) {
            Some((name, Ok(_))) => format!("the shim runs `{name}` as the policy has it"),
            Some((name, Err(denial))) => format!("the shim refuses `{name}`: {denial}"),
            None if identity.identifier.is_some() => {
                "the shim refuses it: that is not a server's name".to_owned()
            }
            None => "the router runs the granted servers".to_owned(),
        };
        Judgement {
            servers,
            ..Judgement::plain(Verdict::Governed, reason)
        }
    }
}

impl Judgement {
    pub fn plain(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            reason: reason.into(),
            servers: Vec::new(),
            differences: Vec::new(),
        }
    }

    /// The granted server that it is.
    pub fn server(&self) -> Option<&ServerName> {
        self.servers.first()
    }

    fn drifted(summary: &str, servers: Vec<ServerName>, differences: Vec<Difference>) -> Self {
        let details: Vec<_> = differences.iter().map(Difference::to_string).collect();
        Self {
            verdict: Verdict::Drifted,
            reason: format!("{summary}: {}", details.join("; ")),
            servers,
            differences,
        }
    }
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Governed => "governed",
            Self::Approved => "approved",
            Self::Drifted => "drifted",
            Self::Unapproved => "unapproved",
            Self::Blocked => "blocked",
            Self::Development => "development",
        }
    }

    /// Whether the policy does not let this run as it is.
    pub fn is_finding(self) -> bool {
        matches!(self, Self::Drifted | Self::Unapproved | Self::Blocked)
    }
}

/// A path with nothing at it starts nothing. A copy of this program is as good as a link to it.
fn is_other_program(path: &Path) -> bool {
    let (Ok(theirs), Ok(ours)) = (
        path.canonicalize(),
        system::own_program().and_then(|own| own.canonicalize()),
    ) else {
        return false;
    };
    let length = |path: &Path| path.metadata().map(|about| about.len()).ok();
    theirs != ours
        && (length(&theirs) != length(&ours)
            || std::fs::read(theirs).ok() != std::fs::read(ours).ok())
}
