//! The top of the document, and `settings`.

use std::collections::BTreeMap;

use url::Url;

use super::{
    commands,
    cursor::{Cursor, all},
    gaps::Gaps,
    guards, locks, profiles, server, source,
};
use crate::{Mode, Policy, Server, ServerName, Settings, limits};

const KEYS: &[&str] = &[
    "format", "settings", "servers", "profiles", "guards", "commands", "locks",
];
const SETTINGS: &[&str] = &[
    "mode",
    "recheck",
    "push",
    "valid_for",
    "npm_registry",
    "pypi_index",
    "require_locks",
    "approvals",
    "rewrite_project_files",
    "agent_path",
    "public_catalog",
];

pub fn policy(root: &Cursor<'_>, gaps: &Gaps) -> Option<Policy> {
    let fields = root.fields(KEYS)?;
    fields.optional("format", |format| {
        format.checked(
            |text| text == "1",
            "a format that this version of Roster reads; write `format: 1`, or upgrade",
        )
    });
    let settings = fields.optional("settings", settings).unwrap_or_default();
    let servers =
        servers(fields.require("servers", "to allow no server at all, write `servers: {}`")?);
    let guards = fields.optional("guards", guards::guards);
    let commands = fields.optional("commands", commands::commands);
    let written = fields.written("profiles");
    let profiles = written.and_then(profiles::profiles);
    if let (Some(cursor), Some(profiles), Some(servers)) = (written, &profiles, &servers) {
        profiles::check(cursor, profiles, servers, &gaps.tools);
    }
    let policy = servers.map(|servers| Policy {
        settings,
        servers,
        profiles,
        guards: guards.unwrap_or_default(),
        commands: commands.unwrap_or_default(),
        locks: None,
    });
    if let Some(fault) = policy.as_ref().and_then(Policy::public_catalog_fault) {
        root.descend(&["settings", "public_catalog"]).report(fault);
    }
    let locks = fields.optional("locks", |cursor| locks::locks(cursor, policy.as_ref()));
    Some(Policy { locks, ..policy? })
}

fn settings(cursor: &Cursor<'_>) -> Option<Settings> {
    let fields = cursor.fields(SETTINGS)?;
    let defaults = Settings::default();
    Some(Settings {
        mode: fields
            .optional("mode", |mode| mode.choice(Mode::WORDS))
            .unwrap_or_default(),
        require_locks: fields
            .optional("require_locks", Cursor::flag)
            .unwrap_or_default(),
        approvals: fields
            .optional("approvals", |count| {
                let is_count = |text: &str| {
                    text.parse()
                        .is_ok_and(|count: u32| count <= limits::APPROVALS)
                };
                let wanted = format!("a number of people from 0 to {}", limits::APPROVALS);
                count.checked(is_count, &wanted)?.parse().ok()
            })
            .unwrap_or_default(),
        recheck: fields
            .optional("recheck", Cursor::parsed)
            .unwrap_or(defaults.recheck),
        push: fields
            .optional("push", Cursor::flag)
            .unwrap_or(defaults.push),
        valid_for: fields
            .optional("valid_for", Cursor::parsed)
            .unwrap_or(defaults.valid_for),
        npm_registry: fields.optional("npm_registry", mirror),
        pypi_index: fields.optional("pypi_index", mirror),
        rewrite_project_files: fields
            .optional("rewrite_project_files", Cursor::flag)
            .unwrap_or_default(),
        agent_path: fields.optional("agent_path", source::agent_path),
        public_catalog: fields.optional("public_catalog", |name| {
            if name.is("true") || name.is("false") {
                return name.refuse(
                    "this names the profile whose servers anyone may read, such as `everyone`; \
                     without the key, the catalogue needs a token",
                );
            }
            name.parsed()
        }),
    })
}

fn servers(cursor: &Cursor<'_>) -> Option<BTreeMap<ServerName, Server>> {
    let entries = cursor.entries("a map from each server's name to its entry")?;
    if entries.len() > limits::SERVERS {
        return cursor.refuse(format_args!(
            "{} servers are more than the limit of {}",
            entries.len(),
            limits::SERVERS
        ));
    }
    all(entries.iter().map(|(name, entry)| {
        let name = name.parse().map_or_else(|error| entry.refuse(error), Some);
        let server = server::server(entry);
        name.zip(server)
    }))
}

fn mirror(cursor: &Cursor<'_>) -> Option<String> {
    let text = cursor.word()?;
    let acceptable = Url::parse(text).ok().filter(|url| {
        crate::is_secure(url)
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
            && !text.contains("${")
    });
    acceptable.map(String::from).or_else(|| {
        cursor.refuse("a mirror is an https address (or http on loopback) with no credentials, query or variables; \
                       each machine signs in with its own npm, uv or pip settings")
    })
}
