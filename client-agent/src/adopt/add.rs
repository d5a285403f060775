//! Puts a granted server, or the router, into a host's file.

use std::collections::BTreeSet;

use mcp_roster_policy::{Server, ServerName};

use super::{
    Action, Adoption, Change, Decision, Edit, Plan, Survey, body, document::tree, fit::Fit,
};
use crate::hosts::{ConfigFile, Format, HOSTS, Host, Identity, Scope, router_key};

/// Keys that a host keeps for its own servers.
const RESERVED: &[(&str, &[&str])] = &[(
    "claude-code",
    &["workspace", "claude-in-chrome", "computer-use"],
)];

/// What a new entry is to run.
#[derive(Clone, Copy)]
pub enum Addition<'a> {
    Server(&'a ServerName, &'a Server),
    Router { discovers: bool },
}

impl Adoption<'_> {
    /// For each host on this machine, the user's file that new entries go into.
    pub fn user_files(&self) -> Vec<ConfigFile> {
        let hosts = HOSTS
            .iter()
            .filter(|host| !host.read_only && self.machine.has(host));
        hosts.filter_map(|host| self.user_file(host)).collect()
    }

    /// Plans an entry in `file`. If one is there already, it is adopted instead.
    pub fn add(&self, addition: Addition<'_>, file: &ConfigFile, plan: &mut Plan) -> Survey {
        let (mut opened, host) = (self.open(file), file.host);
        if !file.path.exists() {
            opened.findings.problems.clear();
        }
        let mut survey = Survey::default();
        survey.problems.extend(
            opened
                .findings
                .problems
                .iter()
                .filter(|it| it.name.is_none())
                .cloned(),
        );
        if !survey.problems.is_empty() {
            return survey;
        }
        let mut entries = opened
            .findings
            .entries
            .iter()
            .filter(|entry| entry.scope == file.scope);
        let table = entries
            .clone()
            .next()
            .map(|entry| entry.path[..entry.path.len() - 1].to_vec());
        let is_there = |identity: Identity| match addition {
            Addition::Server(name, _) => self.catalogue.judge(&identity).server() == Some(name),
            Addition::Router { discovers } => identity.router_key() == Some(router_key(discovers)),
        };
        if let Some(entry) = entries.find(|it| is_there(it.identity())) {
            survey
                .decisions
                .push(self.entry(&opened, entry, &mut BTreeSet::new(), plan));
            return survey;
        }
        let mut fit = Fit::default();
        let (key, argv, server, purpose, hint) = match addition {
            Addition::Server(name, server) => (
                key_for(host, name),
                self.argv(&opened, name),
                Some(name.clone()),
                format!("`{name}` through the shim"),
                self.pass_on(&opened, server, &mut fit),
            ),
            Addition::Router { discovers } => {
                let words = [&self.command(&opened), "router", "--discover"].map(str::to_owned);
                (
                    router_key(discovers).to_owned(),
                    words[..2 + usize::from(discovers)].to_vec(),
                    None,
                    "every granted server through the router".to_owned(),
                    self.pass_on_all(&opened, &mut fit),
                )
            }
        };
        let mut path =
            table.unwrap_or_else(|| host.roots[0].iter().map(|&key| key.to_owned()).collect());
        path.push(key.clone());
        let decision = Decision {
            host: host.id,
            file: file.path.display().to_string(),
            name: key,
            verdict: None,
            server,
            action: Action::Add,
            reason: format!("added, to run {purpose}"),
            leftovers: Vec::new(),
            hint,
        };
        survey.decisions.push(
            if host.read_only || file.scope == Scope::Managed || file.format() == Format::Yaml {
                decision.leave(
                    "Roster does not edit this file",
                    format!(
                        "add an entry that runs `roster {}` by hand",
                        argv[1..].join(" ")
                    ),
                )
            } else if tree::get(&opened.data, &path).is_some() {
                decision.leave(
                    "another server has this key",
                    "rename or remove that entry, and add this one again",
                )
            } else {
                let edit = Edit::Set(path.clone(), body::new(host, &argv, &fit));
                plan.edit(
                    &file.path,
                    Change::new(decision.words(), vec![edit]).expecting(&path, None),
                );
                decision
            },
        );
        survey
    }

    /// A host that has moved its file may still be using an older one.
    fn user_file(&self, host: &'static Host) -> Option<ConfigFile> {
        let usual = self.machine.user_file(host)?;
        let is_in_use = |file: &ConfigFile| {
            let is_an_agents = file
                .path
                .parent()
                .is_some_and(|it| it.ends_with("agents") || it.ends_with("cli-agents"));
            let is_alike =
                file.path.file_stem() == usual.path.file_stem() || !file.read().entries.is_empty();
            file.scope == Scope::User && file.path.is_file() && is_alike && !is_an_agents
        };
        let mut files = self.machine.possible_files(host).into_iter();
        let older = files.find(is_in_use).filter(|_| !usual.path.exists());
        Some(older.unwrap_or(usual))
    }
}

/// A server's name suits every host as it is. No name has a `_`, so the key for a reserved one is no other's.
fn key_for(host: &Host, name: &ServerName) -> String {
    let mut reserved = RESERVED.iter().filter(|(id, _)| *id == host.id);
    match reserved.any(|(_, keys)| keys.contains(&name.as_str())) {
        true => format!("{name}_mcp"),
        false => name.to_string(),
    }
}
