//! Entries that run outside the shim, and shims that cannot start anything.

use std::env;

use mcp_roster_platform::system;
use mcp_roster_policy::{Server, ServerName};

use super::Finding;
use crate::{
    adopt::{Action, Survey},
    hosts::{Catalogue, Entry, Kind},
    text::excerpt,
};

/// An entry that runs a granted server through the shim.
pub struct Shim<'a> {
    pub entry: &'a Entry,
    pub name: ServerName,
    pub server: &'a Server,
    /// The entry is the router's.
    pub is_routed: bool,
}

pub fn shims<'a>(entries: &'a [Entry], catalogue: &'a Catalogue<'_>) -> Vec<Shim<'a>> {
    let shims = entries.iter().filter_map(|entry| {
        let identity = Some(entry.identity()).filter(|it| it.kind == Kind::Roster)?;
        let name = identity.identifier?.parse().ok()?;
        let server = catalogue.server(&name)?;
        Some(Shim {
            entry,
            name,
            server,
            is_routed: false,
        })
    });
    shims.collect()
}

/// Each server that an entry runs through the router.
pub fn routed<'a>(entries: &'a [Entry], catalogue: &'a Catalogue<'_>) -> Vec<Shim<'a>> {
    let routers = entries
        .iter()
        .filter(|it| it.identity().router_key().is_some());
    let shims = routers.flat_map(|entry| {
        let servers = catalogue
            .servers()
            .filter(|(_, it)| !it.launch.is_connector());
        servers.map(move |(name, server)| Shim {
            entry,
            name: name.clone(),
            server,
            is_routed: true,
        })
    });
    shims.collect()
}

/// Whatever `roster adopt` would change, or cannot.
pub fn ungoverned(survey: &Survey) -> impl Iterator<Item = Finding> {
    survey.decisions.iter().filter_map(|decision| {
        let (place, reason) = (
            format!("`{}` in {}", excerpt(&decision.name), decision.file),
            &decision.reason,
        );
        let (message, fix) = match decision.action {
            Action::None | Action::Add => return None,
            Action::Leave => (
                format!("{place} is not governed: {reason}"),
                decision.hint.clone()?,
            ),
            Action::Repair => (
                format!("{place} needs repair"),
                format!("run `roster adopt`, after which it {reason}"),
            ),
            Action::Adopt => (
                format!("{place} is not governed"),
                format!("run `roster adopt`, after which it {reason}"),
            ),
            Action::Disable | Action::Remove => (
                format!("{place} is not governed, and would be {reason}"),
                "run `roster adopt`; to keep it, ask with `roster request --entry FILE:KEY`"
                    .to_owned(),
            ),
        };
        Some(Finding {
            host: Some(decision.host),
            ..Finding::problem("entries", message, fix)
        })
    })
}

pub fn idle(entries: &[Entry], catalogue: &Catalogue<'_>) -> Vec<Finding> {
    let (mut findings, path) = (Vec::new(), env::var_os("PATH").unwrap_or_default());
    for entry in entries {
        let identity = entry.identity();
        let (Kind::Roster, Some(program)) = (identity.kind, identity.location.as_deref()) else {
            continue;
        };
        let mut note = |why: &str, fix: &str| {
            let message = format!("{} starts nothing: {why}", place(entry));
            findings.push(Finding::problem("entries", message, fix).on(entry.host));
        };
        if !program.contains(['/', '\\']) && system::find_program(program, &path).is_none() {
            note(
                "`roster` is not on your PATH",
                "put the folder that holds roster on your PATH",
            );
        }
        let judgement = catalogue.judge(&identity);
        match judgement.server().and_then(|name| catalogue.server(name)) {
            None if identity.identifier.is_some() => note(
                &judgement.reason,
                "remove the entry, or ask for the server with `roster request`",
            ),
            Some(server) if !server.extra_args && !identity.args.is_empty() => {
                note(
                    "the policy allows it no extra arguments",
                    "remove all from `--` on, or ask your admin for `extra_args`",
                );
            }
            _ => {}
        }
    }
    findings
}

pub fn place(entry: &Entry) -> String {
    format!("`{}` in {}", excerpt(&entry.name()), entry.file.display())
}
