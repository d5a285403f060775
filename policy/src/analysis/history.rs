//! What each revision did to each server's permissions, in words.

use std::{collections::BTreeSet, fmt};

use crate::{
    Blocks, ChangeKind, Contents, Digest, Grantee, Mode, Overrides, Policy, Profile, ProfileName,
    Server, ServerName, diff::server_details, grants::date,
};

/// The entries that one revision replaced, and those that it put in their place. It holds no others.
#[derive(Clone, Debug, Default)]
pub struct Revised {
    /// As they were.
    pub before: (Policy, Overrides),
    /// As they became.
    pub after: (Policy, Overrides),
    /// Whether the policy has `profiles` from then on, if that changed.
    pub has_profiles: Option<bool>,
}

/// One thing that a revision did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Amendment {
    /// To which server, unless it is to all.
    pub server: Option<ServerName>,
    /// For whom.
    pub party: Party,
    /// Whether `detail` came, went, or says what changed.
    pub kind: ChangeKind,
    /// What it is.
    pub detail: String,
}

/// Those on whom an [`Amendment`] bears.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Party {
    /// Whoever has the server.
    All,
    /// Those to whom this profile applies.
    Profile(ProfileName),
    /// The holder of an exception.
    Exception(Grantee),
}

/// Follows revisions in order. It keeps the pins, since a block names a package and not a server.
#[derive(Debug, Default)]
pub struct Chronicle {
    pins: Policy,
}

impl Revised {
    /// A whole revision as if it had come at once, without the exceptions that have lapsed by `now`.
    pub fn whole(policy: Policy, mut overrides: Overrides, now: u64) -> Self {
        overrides.exceptions.retain(|_, it| now < it.expires_at);
        Self {
            before: Default::default(),
            has_profiles: Some(policy.profiles.is_some()).filter(|has| !has),
            after: (policy, overrides),
        }
    }

    /// Whether it adds or lifts a block.
    pub fn has_blocks(&self) -> bool {
        !(self.before.1.blocks.is_empty() && self.after.1.blocks.is_empty())
    }
}

impl Chronicle {
    /// Moves on by one revision.
    pub fn follow(&mut self, revised: &Revised) {
        let (before, after) = (&revised.before.0, &revised.after.0);
        let profiles = self.pins.profiles.get_or_insert_default();
        for (name, _) in before.profiles.iter().flatten() {
            profiles.remove(name);
        }
        for (name, profile) in after.profiles.iter().flatten() {
            if profile.servers.values().any(|it| it.version.is_some()) {
                profiles.insert(name.clone(), profile.clone());
            }
        }
        for name in before.servers.keys() {
            self.pins.servers.remove(name);
        }
        self.pins.servers.extend(after.servers.clone());
    }

    /// The locks in which a block of the revision last followed could be found.
    pub fn locks(&self) -> impl Iterator<Item = Digest> {
        self.pins.named_locks()
    }

    /// What `revised`, the revision last followed, did. It is in order of server.
    pub fn amendments<'a>(
        &self,
        revised: &Revised,
        contents: impl Fn(Digest) -> Option<&'a Contents>,
    ) -> Vec<Amendment> {
        let ((old, old_overrides), (new, new_overrides)) = (&revised.before, &revised.after);
        let mut all = Vec::new();
        let mut add = |server: Option<&ServerName>, party: &Party, (kind, detail)| {
            all.push(Amendment {
                server: server.cloned(),
                party: party.clone(),
                kind,
                detail,
            });
        };
        let audit = |policy: &Policy| {
            let words = "audit mode, in which tool rules only report";
            (policy.settings.mode == Mode::Audit).then(|| words.to_owned())
        };
        let open = revised.has_profiles.and_then(|has_profiles| {
            let words = "no profiles, so everyone gets every server".to_owned();
            let (before, after) = (
                has_profiles.then(|| words.clone()),
                (!has_profiles).then_some(words),
            );
            difference(before, after)
        });
        for change in [difference(audit(old), audit(new)), open]
            .into_iter()
            .flatten()
        {
            add(None, &Party::All, change);
        }
        for name in BTreeSet::from_iter(old.servers.keys().chain(new.servers.keys())) {
            for change in entry_changes(old.servers.get(name), new.servers.get(name)) {
                add(Some(name), &Party::All, change);
            }
        }
        let names = old
            .profiles
            .iter()
            .chain(&new.profiles)
            .flat_map(|all| all.keys());
        for name in BTreeSet::from_iter(names) {
            let [before, after] = [old, new].map(|policy| policy.profiles.as_ref()?.get(name));
            let party = Party::Profile(name.clone());
            for (server, change) in profile_changes(before, after) {
                add(server, &party, change);
            }
        }
        for (kind, overrides) in [
            (ChangeKind::Removed, old_overrides),
            (ChangeKind::Added, new_overrides),
        ] {
            for (id, it) in &overrides.exceptions {
                let (tools, until) = (&it.tools, date(it.expires_at));
                let words = format!("exception {id}: {tools} until {until}");
                add(
                    Some(&it.server),
                    &Party::Exception(it.grantee.clone()),
                    (kind, words),
                );
            }
            for block in overrides.blocks.values() {
                let blocks = Blocks::from_iter([block.clone()]);
                for (server, version, hit) in self.pins.hits(&blocks, &contents) {
                    let pin = if version.is_empty() {
                        version
                    } else {
                        format!(" of {version}")
                    };
                    add(
                        Some(&server),
                        &Party::All,
                        (kind, format!("block{pin}: {hit}")),
                    );
                }
            }
        }
        all.sort_by(|a, b| a.server.cmp(&b.server));
        all
    }
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::Profile(name) => write!(f, "profile {name}"),
            Self::Exception(Grantee::User(name)) => write!(f, "user {name}"),
            Self::Exception(Grantee::Device(id)) => write!(f, "device {id}"),
        }
    }
}

type Change = (ChangeKind, String);

fn difference(before: Option<String>, after: Option<String>) -> Option<Change> {
    match (before, after) {
        (None, Some(after)) => Some((ChangeKind::Added, after)),
        (Some(before), None) => Some((ChangeKind::Removed, before)),
        (Some(before), Some(after)) if before != after => {
            Some((ChangeKind::Changed, format!("{before} -> {after}")))
        }
        _ => None,
    }
}

fn entry_changes(before: Option<&Server>, after: Option<&Server>) -> Vec<Change> {
    let (kind, details) = match (before, after) {
        (Some(before), Some(after)) => (ChangeKind::Changed, server_details(before, after)),
        (Some(before), None) => (ChangeKind::Removed, vec![before.launch.to_string()]),
        (None, Some(after)) => {
            let tools = after
                .tools
                .iter()
                .map(|(tool, rule)| format!("{tool} ({rule})"));
            let capabilities = after.capabilities.iter().map(ToString::to_string);
            let lists = [
                ("tools", Vec::from_iter(tools)),
                ("capabilities", capabilities.collect()),
            ];
            let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
            let lists = lists.map(|(key, items)| format!("{key} {}", items.join(", ")));
            (
                ChangeKind::Added,
                [after.launch.to_string()]
                    .into_iter()
                    .chain(lists)
                    .collect(),
            )
        }
        (None, None) => return Vec::new(),
    };
    details.into_iter().map(|detail| (kind, detail)).collect()
}

fn profile_changes<'a>(
    before: Option<&'a Profile>,
    after: Option<&'a Profile>,
) -> Vec<(Option<&'a ServerName>, Change)> {
    let sides = [before, after];
    let mode = |side: Option<&Profile>| Some(format!("{} mode", side?.mode?));
    let mode = difference(mode(before), mode(after));
    let mut changes = Vec::from_iter(mode.map(|change| (None, change)));
    let moves = before
        .zip(after)
        .map_or_else(Vec::new, |(before, after)| moves(before, after));
    let named = sides.into_iter().flatten().flat_map(|profile| {
        let denied = profile.deny.iter().map(|denied| &denied.server);
        profile.servers.keys().chain(denied)
    });
    for server in BTreeSet::from_iter(named) {
        let grants = sides.map(|side| side?.servers.get(server));
        let denies = sides.map(|side| {
            let denied = side?.deny.iter().filter(|denied| denied.server == *server);
            let denied = Vec::from_iter(denied.map(ToString::to_string));
            (!denied.is_empty()).then(|| denied.join(", "))
        });
        let grants = grants.map(|grant| {
            grant
                .filter(|_| grants[0] != grants[1])
                .map(ToString::to_string)
        });
        for (verb, [before, after]) in [("grant", grants), ("deny", denies)] {
            let change = difference(before, after);
            changes.extend(
                change.map(|(kind, words)| (Some(server), (kind, format!("{verb} {words}")))),
            );
        }
        changes.extend(moves.iter().map(|change| (Some(server), change.clone())));
    }
    changes
}

/// How the people of a profile changed, which bears on every server that it names.
fn moves(before: &Profile, after: &Profile) -> Vec<Change> {
    let members = |profile: &Profile| {
        let groups = profile.groups.iter().map(|name| format!("group {name}"));
        let users = profile.users.iter().map(|name| format!("user {name}"));
        let members = BTreeSet::from_iter(groups.chain(users));
        match members.is_empty() {
            true => BTreeSet::from(["everyone".to_owned()]),
            false => members,
        }
    };
    let (old, new) = (members(before), members(after));
    let lists = [
        (ChangeKind::Removed, old.difference(&new)),
        (ChangeKind::Added, new.difference(&old)),
    ];
    let lists =
        lists.map(|(kind, names)| (kind, Vec::from_iter(names.map(String::as_str)).join(", ")));
    let mut moves = Vec::from_iter(lists.into_iter().filter(|(_, names)| !names.is_empty()));
    if before.priority != after.priority {
        let words = format!("priority {} -> {}", before.priority, after.priority);
        moves.push((ChangeKind::Changed, words));
    }
    moves
}
