//! What a policy offers to programs that do not run the agent: what is granted, less what is blocked.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{ExportError, choose, listed};
use crate::{Decision, Directory, Policy, Profile, ProfileName, Server, ServerName};

/// The namespace of servers that have no `registry_name`.
pub const NAMESPACE: &str = "local.roster/";
/// The key in `_meta` under which a server's name in the policy and its tools stand.
pub const META: &str = "local.roster/policy";
/// Both formats need a version, and a remote server may have none.
pub const NO_VERSION: &str = "0.0.0";

const LONGEST_DESCRIPTION: usize = 100;

/// Whose servers to offer.
#[derive(Clone)]
pub enum Scope<'a> {
    /// Every server, at its own pin and at each canary's.
    Whole,
    /// What the profile that `public_catalog` names grants by itself, under everyone's denies and pins.
    Public,
    /// What someone in these profiles gets.
    Profiles(Vec<&'a ProfileName>),
}

/// One pin of a server that is granted.
pub(super) struct Item<'a> {
    pub name: &'a ServerName,
    /// At that pin, with only the tools that may be called.
    pub server: Server,
    pub is_canary: bool,
    pub is_blocked: bool,
}

impl Policy {
    /// The profile that `public_catalog` names.
    pub fn public_profile(&self) -> Option<(&ProfileName, &Profile)> {
        let name = self.settings.public_catalog.as_ref()?;
        self.profiles.as_ref()?.get_key_value(name)
    }
}

impl<'a> Scope<'a> {
    /// The profiles of the option `profile`, or else `otherwise`.
    pub(super) fn of(
        policy: &'a Policy,
        names: Option<&str>,
        otherwise: Self,
    ) -> Result<Self, ExportError> {
        names.map_or(Ok(otherwise), |names| {
            profiles(policy, names).map(Self::Profiles)
        })
    }

    /// In the order of the servers' names.
    pub(super) fn items(&self, policy: &'a Policy, directory: &Directory) -> Vec<Item<'a>> {
        let (profiles, ceiling) = match (self, policy.public_profile()) {
            (Self::Whole, _) => return every_pin(policy, directory),
            (Self::Profiles(profiles), _) => (profiles.clone(), None),
            (Self::Public, Some((name, profile))) => (vec![name], Some(&profile.servers)),
            (Self::Public, None) => return Vec::new(),
        };
        let audience = directory.audience_of(profiles);
        let entitlements = policy.entitlements(directory, &audience).into_iter();
        let items = entitlements.filter_map(|(name, mut entitlement)| {
            entitlement
                .rules
                .retain(|rule| !matches!(rule, crate::Rule::Block(_)));
            let mut server = entitlement.at(0).ok()?;
            if let Some(grants) = ceiling {
                let granted = &grants.get(name)?.tools;
                (server.tools).retain(|tool, rule| granted.cover(tool, Some(rule)));
            }
            Some(Item::new(name, server, false, directory))
        });
        items.collect()
    }

    /// What to say of a file that has more than any one person is granted.
    pub(super) fn note(&self, policy: &Policy) -> Option<String> {
        match self {
            Self::Whole if policy.profiles.is_some() => Some(
                "this covers every server, whoever is granted it; the option `profile` narrows it"
                    .to_owned(),
            ),
            Self::Public => policy.public_profile().map(|(name, _)| {
                format!("this is the public catalogue: what profile `{name}` grants")
            }),
            _ => None,
        }
    }
}

impl<'a> Item<'a> {
    fn new(name: &'a ServerName, mut server: Server, is_canary: bool, of: &Directory) -> Self {
        (server.tools).retain(|_, rule| rule.decision != Decision::Deny);
        Self {
            is_blocked: of.stops(name, &server.launch.version),
            name,
            server,
            is_canary,
        }
    }

    pub fn version(&self) -> &str {
        match self.server.launch.version.as_str() {
            "" => NO_VERSION,
            version => version,
        }
    }

    /// One line, as long as both formats allow. Their clients count UTF-16 units.
    pub fn description(&self) -> String {
        let Some(text) = &self.server.description else {
            return format!("The approved MCP server {}", self.name);
        };
        let line = Vec::from_iter(text.split_whitespace()).join(" ");
        if line.encode_utf16().count() <= LONGEST_DESCRIPTION {
            return line;
        }
        let mut units = 0;
        let start = line.chars().take_while(|c| {
            units += c.len_utf16();
            units < LONGEST_DESCRIPTION
        });
        format!("{}…", String::from_iter(start).trim_end())
    }

    /// What stands under [`META`].
    pub fn permissions(&self) -> Value {
        json!({"name": self.name, "tools": self.server.tools})
    }
}

/// The profiles in `names`, which are separated by commas.
pub(super) fn profiles<'a>(
    policy: &'a Policy,
    names: &str,
) -> Result<Vec<&'a ProfileName>, ExportError> {
    let profiles = policy.profiles.iter().flatten();
    let profiles: Vec<_> = profiles.map(|(name, _)| (name.as_str(), name)).collect();
    if profiles.is_empty() {
        return Err(ExportError(
            "the policy has no profiles; leave that option out".to_owned(),
        ));
    }
    let names = names.split(',');
    names
        .map(|name| choose("profile", name, &profiles))
        .collect()
}

/// A note for each reason for which servers were left out.
pub(super) fn omissions(left_out: BTreeMap<&str, Vec<&ServerName>>) -> Vec<String> {
    let notes = left_out.into_iter().filter_map(|(reason, names)| {
        Some(format!("left out, since {reason}: {}", listed(names)?))
    });
    notes.collect()
}

fn every_pin<'a>(policy: &'a Policy, directory: &Directory) -> Vec<Item<'a>> {
    let pins = policy.pins().map(|(name, launch)| {
        let mut server = policy.servers[name].clone();
        let is_canary = launch.version != server.launch.version;
        server.launch = launch.into_owned();
        Item::new(name, server, is_canary, directory)
    });
    let connectors = (policy.servers.iter())
        .filter(|(_, server)| server.launch.is_connector())
        .map(|(name, server)| Item::new(name, server.clone(), false, directory));
    let mut items = Vec::from_iter(pins.chain(connectors));
    items.sort_by_key(|item| item.name);
    items
}
