//! Audiences: the devices to which the same profiles and exceptions apply share one effective policy.

use std::{
    borrow::Cow,
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use super::{Entitlement, Exception, Grantee, Overrides, Rule, fingerprint::Marks};
use crate::{Block, Blocks, Contents, Digest, Hit, Mode, Policy, Profile, ProfileName, ServerName};

/// A device, as the registry knows it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Subject {
    /// Its id.
    pub device: Option<String>,
    /// Its user, if an invite or a sign-in named one.
    pub user: Option<String>,
    /// Its groups.
    pub groups: Vec<String>,
    /// Whether it is revoked.
    pub revoked: bool,
}

/// All that a device's effective policy depends on, within one revision.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Audience {
    pub(crate) profiles: BTreeSet<ProfileName>,
    pub(crate) exceptions: BTreeSet<String>,
    pub(crate) revoked: bool,
}

/// What one revision works out once, so that an audience costs only as much as it is granted.
#[derive(Debug)]
pub struct Directory {
    for_all: Vec<ProfileName>,
    by_group: HashMap<String, Vec<ProfileName>>,
    by_user: HashMap<String, Vec<ProfileName>>,
    by_grantee: HashMap<Grantee, Vec<String>>,
    /// By server and version.
    hits: HashMap<ServerName, HashMap<String, Hit>>,
    pub(crate) overrides: Overrides,
    pub(crate) blocks: Blocks,
    pub(super) marks: Marks,
}

impl Audience {
    /// The profiles that apply to it.
    pub fn profiles(&self) -> &BTreeSet<ProfileName> {
        &self.profiles
    }

    /// The ids of the exceptions that apply to it.
    pub fn exceptions(&self) -> &BTreeSet<String> {
        &self.exceptions
    }
}

impl Directory {
    /// For a policy whose entries name their locks. `contents` gives what each lock holds.
    pub fn new<'a>(
        policy: &Policy,
        overrides: &Overrides,
        contents: impl Fn(Digest) -> Option<&'a Contents>,
    ) -> Self {
        let mut directory = Self {
            for_all: Vec::new(),
            by_group: HashMap::new(),
            by_user: HashMap::new(),
            by_grantee: HashMap::new(),
            hits: HashMap::new(),
            marks: Marks::new(policy),
            overrides: overrides.clone(),
            blocks: overrides.blocks.values().cloned().collect(),
        };
        for (name, profile) in policy.profiles.iter().flatten() {
            if profile.groups.is_empty() && profile.users.is_empty() {
                directory.for_all.push(name.clone());
            }
            let lists = [
                (&profile.groups, &mut directory.by_group),
                (&profile.users, &mut directory.by_user),
            ];
            for (members, index) in lists {
                for member in members {
                    index.entry(folded(member)).or_default().push(name.clone());
                }
            }
        }
        for (id, exception) in &overrides.exceptions {
            let grantee = match &exception.grantee {
                Grantee::User(user) => Grantee::User(folded(user)),
                device => device.clone(),
            };
            let ids = directory.by_grantee.entry(grantee).or_default();
            ids.push(id.clone());
        }
        for (name, version, hit) in policy.hits(&directory.blocks, contents) {
            let by_version = directory.hits.entry(name).or_default();
            by_version.insert(version, hit);
        }
        directory
    }

    /// The audience of `subject` at `now`, in seconds since 1970.
    pub fn audience(&self, subject: &Subject, now: u64) -> Audience {
        if subject.revoked {
            return Audience {
                revoked: true,
                ..Audience::default()
            };
        }
        let user = subject.user.as_deref().map(folded);
        let of_groups = subject.groups.iter();
        let of_groups = of_groups.filter_map(|group| self.by_group.get(&folded(group)));
        let of_user = user.as_ref().and_then(|user| self.by_user.get(user));
        let profiles = of_groups.chain(of_user).chain([&self.for_all]).flatten();
        let grantees = [
            user.map(Grantee::User),
            subject.device.clone().map(Grantee::Device),
        ];
        let exceptions = grantees
            .iter()
            .filter_map(|grantee| self.by_grantee.get(grantee.as_ref()?))
            .flatten()
            .filter(|id| now < self.overrides.exceptions[*id].expires_at);
        Audience {
            profiles: profiles.cloned().collect(),
            exceptions: exceptions.cloned().collect(),
            revoked: false,
        }
    }

    /// The audience of someone with these profiles, those that apply to everyone, and no exception.
    pub fn audience_of<'a>(
        &'a self,
        profiles: impl IntoIterator<Item = &'a ProfileName>,
    ) -> Audience {
        Audience {
            profiles: profiles.into_iter().chain(&self.for_all).cloned().collect(),
            ..Audience::default()
        }
    }

    /// Whether a block stops the pin of `server` at `version`.
    pub(crate) fn stops(&self, server: &ServerName, version: &str) -> bool {
        (self.hits.get(server)).is_some_and(|hits| hits.contains_key(version))
    }

    pub(crate) fn exceptions<'a>(
        &'a self,
        audience: &'a Audience,
    ) -> impl Iterator<Item = (&'a String, &'a Exception)> {
        let ids = audience.exceptions.iter();
        ids.filter_map(|id| self.overrides.exceptions.get_key_value(id))
    }
}

impl Policy {
    /// Each server that any rule of `audience` names. What is absent is not granted.
    pub fn entitlements<'a>(
        &'a self,
        directory: &Directory,
        audience: &Audience,
    ) -> BTreeMap<&'a ServerName, Entitlement<'a>> {
        let mut all: BTreeMap<&ServerName, Entitlement<'_>> = BTreeMap::new();
        if audience.revoked {
            return all;
        }
        let mut add = |name: &ServerName, rule: Rule| {
            if let Some((name, server)) = self.servers.get_key_value(name) {
                let entitlement = all.entry(name).or_default();
                entitlement.server = Some(Cow::Borrowed(server));
                entitlement.rules.push(rule);
            }
        };
        for name in self.servers.keys().take_while(|_| self.profiles.is_none()) {
            add(name, Rule::Everyone);
        }
        let profiles = self.matching(audience);
        for &(name, profile) in &profiles {
            for (server, grant) in &profile.servers {
                let (profile, tools) = (name.clone(), grant.tools.clone());
                add(server, Rule::Grant { profile, tools });
            }
            for denied in &profile.deny {
                let (profile, tool) = (name.clone(), denied.tool.clone());
                add(&denied.server, Rule::Deny { profile, tool });
            }
        }
        for (id, exception) in directory.exceptions(audience) {
            let rule = Rule::Exception {
                id: id.clone(),
                tools: exception.tools.clone(),
                expires_at: exception.expires_at,
            };
            add(&exception.server, rule);
        }
        for &(name, profile) in &profiles {
            for (server, grant) in &profile.servers {
                if let Some(version) = &grant.version
                    && let Some(entitlement) = all.get_mut(server)
                    && let (Some(entry), None) = (&mut entitlement.server, &entitlement.pinned_by)
                {
                    let launch = &mut entry.to_mut().launch;
                    (launch.version, launch.lock) = (version.clone(), grant.lock);
                    entitlement.pinned_by = Some(name.clone());
                }
            }
        }
        for (name, by_version) in &directory.hits {
            if let Some(entitlement) = all.get_mut(name)
                && let Some(server) = &entitlement.server
                && let Some(hit) = by_version.get(&server.launch.version)
            {
                entitlement.rules.push(Rule::Block(Box::new(hit.clone())));
            }
        }
        all
    }

    /// The mode of `audience`, and the profile that sets it if one does.
    pub fn mode_of(&self, audience: &Audience) -> (Mode, Option<&ProfileName>) {
        if audience.revoked {
            return (Mode::Enforce, None);
        }
        let mut profiles = self.matching(audience).into_iter();
        let chosen = profiles.find_map(|(name, profile)| Some((profile.mode?, Some(name))));
        chosen.unwrap_or((self.settings.mode, None))
    }

    /// Each pin that `blocks` stop: its server, its version, and why.
    pub fn hits<'a>(
        &self,
        blocks: &Blocks,
        contents: impl Fn(Digest) -> Option<&'a Contents>,
    ) -> Vec<(ServerName, String, Hit)> {
        if blocks.is_empty() {
            return Vec::new();
        }
        let hits = self.pins().filter_map(|(name, launch)| {
            let within = || blocks.find_in(contents(launch.lock?)?);
            let hit = blocks.find_pin(&launch).or_else(within)?;
            Some((name.clone(), launch.version.clone(), hit))
        });
        hits.collect()
    }

    /// The servers with a pin that has no lock, and in which only a machine could find `block`.
    pub fn may_hide(&self, block: &Block) -> BTreeSet<&ServerName> {
        let blocks = Blocks::from_iter([block.clone()]);
        let hiding = self
            .pins()
            .filter(|(_, launch)| blocks.may_hide_in(launch) && blocks.find_pin(launch).is_none());
        hiding.map(|(name, _)| name).collect()
    }

    /// Highest priority first.
    pub(crate) fn matching(&self, audience: &Audience) -> Vec<(&ProfileName, &Profile)> {
        let names = audience.profiles.iter();
        let mut profiles: Vec<_> = names
            .filter_map(|name| self.profiles.as_ref()?.get_key_value(name))
            .collect();
        profiles.sort_by_key(|(_, profile)| Reverse(profile.priority));
        profiles
    }
}

/// Directories ignore letter case in names, and a deny that missed by it would go unnoticed. Only
/// ASCII is folded, or a lookalike such as the Kelvin sign would match another person's name.
fn folded(name: &str) -> String {
    name.to_ascii_lowercase()
}
