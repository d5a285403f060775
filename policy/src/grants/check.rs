//! Checks profiles against the servers that they name, and against each other.

use std::collections::{BTreeMap, HashMap};

use crate::{
    Policy, Problem, Problems, Profile, ProfileName, Server, ServerName, Tools, limits,
    read::{canary_fault, shown},
};

/// What is wrong with one part of a profile.
pub struct Fault<'a> {
    /// The keys that lead to it from `profiles`.
    pub keys: Vec<&'a str>,
    /// The server whose tool list it conflicts with, if that is the fault.
    pub tools_of: Option<&'a ServerName>,
    pub message: String,
}

impl Policy {
    /// What [`Policy::read`] checks of the profiles, for a policy that was changed in parts.
    pub fn check_profiles(&self) -> Result<(), Problems> {
        Problems::check(
            self.public_catalog_fault()
                .into_iter()
                .map(|message| Problem {
                    path: "settings.public_catalog".to_owned(),
                    line: None,
                    message,
                }),
        )?;
        let Some(profiles) = &self.profiles else {
            return Ok(());
        };
        let too_many = (profiles.len() > limits::PROFILES).then(|| Fault {
            keys: Vec::new(),
            tools_of: None,
            message: format!(
                "the policy would have more than the limit of {} profiles; remove one first",
                limits::PROFILES
            ),
        });
        let faults = too_many.into_iter().chain(faults(profiles, &self.servers));
        Problems::check(faults.map(|Fault { keys, message, .. }| Problem {
            path: [&["profiles"], &keys[..]].concat().join("."),
            line: None,
            message,
        }))
    }

    pub(crate) fn public_catalog_fault(&self) -> Option<String> {
        let name = self.settings.public_catalog.as_ref()?;
        self.public_profile().is_none().then(|| {
            format!(
                "unknown profile `{name}`; add it under `profiles` with the servers that anyone may read, or remove this setting"
            )
        })
    }
}

pub fn faults<'a>(
    profiles: &'a BTreeMap<ProfileName, Profile>,
    servers: &'a BTreeMap<ServerName, Server>,
) -> impl Iterator<Item = Fault<'a>> {
    // Any two profiles can match one device, so every tie counts. A key with no server is the mode.
    let mut first_words = HashMap::new();
    profiles.iter().flat_map(move |(name, profile)| {
        let mut faults = Vec::new();
        let mut add = |keys: &[&'a str], tools_of, message| {
            faults.push(Fault {
                keys: [&[name.as_str()], keys].concat(),
                tools_of,
                message,
            });
        };
        let mut tie = |server: Option<&'a ServerName>, word: String| {
            let (other, its_word): &(&ProfileName, String) = first_words
                .entry((profile.priority, server))
                .or_insert_with(|| (name, word.clone()));
            (*its_word != word).then(|| {
                format!(
                    "this says `{}` and profile `{other}` says `{}`, both at priority {}; \
                     give one of them a higher `priority`",
                    shown(&word),
                    shown(its_word),
                    profile.priority
                )
            })
        };
        if let Some(message) = profile.mode.and_then(|mode| tie(None, mode.to_string())) {
            add(&["mode"], None, message);
        }
        for (granted, grant) in &profile.servers {
            let keys = ["servers", granted.as_str(), "version"];
            let Some(server) = servers.get(granted) else {
                add(&keys[..2], None, no_such_server(granted));
                continue;
            };
            for message in ungrantable(granted, server, &grant.tools) {
                add(&keys[..2], Some(granted), message);
            }
            let pin_fault = grant.version.as_ref().and_then(|version| {
                canary_fault(&server.launch.source, version)
                    .or_else(|| tie(Some(granted), version.clone()))
            });
            if let Some(message) = pin_fault {
                add(&keys, None, message);
            }
        }
        for denied in &profile.deny {
            match (servers.get(&denied.server), &denied.tool) {
                (None, _) => add(&["deny"], None, no_such_server(&denied.server)),
                (Some(server), Some(tool)) if !server.tools.contains_key(tool) => {
                    let message = no_such_tool(&denied.server, tool);
                    add(&["deny"], Some(&denied.server), message);
                }
                _ => {}
            }
        }
        faults
    })
}

/// Why each of `tools` that cannot be granted cannot.
pub(super) fn ungrantable(
    name: &ServerName,
    server: &Server,
    tools: &Tools,
) -> impl Iterator<Item = String> {
    let listed = match tools {
        Tools::Listed(tools) => Some(tools),
        _ => None,
    };
    let refused = listed.into_iter().flatten();
    refused.filter(|tool| !server.allows(tool)).map(move |tool| {
        if server.tools.contains_key(tool) {
            format!(
                "`servers.{name}.tools` denies `{}`, so nothing can grant it; allow it there, or remove it here",
                shown(tool)
            )
        } else {
            no_such_tool(name, tool)
        }
    })
}

pub(super) fn no_such_server(name: &ServerName) -> String {
    format!("unknown server `{name}`; add it under `servers`, or remove it here")
}

fn no_such_tool(server: &ServerName, tool: &str) -> String {
    format!(
        "unknown tool `{}`; list it under `servers.{server}.tools`, or remove it here",
        shown(tool)
    )
}
