//! What differs between two policies, in words.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::Serialize;
use serde_json::Value;

use crate::{Command, Guard, Overrides, Policy, Profile, ProfileName, Server, ServerName};

/// One difference between two policies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// What happened.
    pub kind: ChangeKind,
    /// What it happened to.
    #[serde(flatten)]
    pub part: Part,
    /// The same, if that is a server.
    pub server: Option<ServerName>,
    /// The particulars.
    pub details: Vec<String>,
}

/// A part of a revision that changes as one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "part", content = "name", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// The settings.
    Settings,
    /// One server.
    Server(ServerName),
    /// The key `profiles` itself, without which everyone gets every server.
    Profiles,
    /// One profile.
    Profile(ProfileName),
    /// One guard, by name.
    Guard(String),
    /// One command, by name.
    Command(String),
    /// One block, by id.
    Block(String),
    /// One exception, by id.
    Exception(String),
}

/// The kind of a [`Change`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// It is gone.
    Removed,
    /// It is in both, and differs.
    Changed,
}

impl Policy {
    /// What publishing `next` in place of this policy would change, by name. Locks are compared by
    /// digest, so a document goes through [`Policy::name_locks`] first.
    pub fn changes_to(&self, next: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        if self.settings != next.settings {
            let details = changed_keys(&self.settings, &next.settings);
            changes.push(Change::new(ChangeKind::Changed, Part::Settings, details));
        }
        let launch = |server: &Server| vec![server.launch.to_string()];
        changes.extend(of_entries(
            &self.servers,
            &next.servers,
            Part::Server,
            launch,
            server_details,
        ));
        let switch = match (&self.profiles, &next.profiles) {
            (None, Some(_)) => Some((ChangeKind::Added, first_profiles(next))),
            (Some(_), None) => Some((ChangeKind::Removed, "everyone gets every server".to_owned())),
            _ => None,
        };
        changes
            .extend(switch.map(|(kind, effect)| Change::new(kind, Part::Profiles, vec![effect])));
        let none = BTreeMap::new();
        let [old, new] = [self, next].map(|policy| policy.profiles.as_ref().unwrap_or(&none));
        changes.extend(of_entries(
            old,
            new,
            Part::Profile,
            profile_in_words,
            profile_details,
        ));
        changes.extend(guard_changes(&self.guards, &next.guards));
        let (old, new) = (&self.commands, &next.commands);
        let whole = |command: &Command| {
            let keys = changed_keys(&serde_json::json!({}), &serde_json::json!(command));
            Vec::from_iter(keys.iter().map(|key| key.replacen(" unset ->", "", 1)))
        };
        changes.extend(of_entries(old, new, Part::Command, whole, changed_keys));
        changes
    }
}

impl Overrides {
    /// How `next` differs, by id.
    pub fn changes_to(&self, next: &Self) -> Vec<Change> {
        fn whole(entry: &impl ToString) -> Vec<String> {
            vec![entry.to_string()]
        }
        let blocks = of_entries(&self.blocks, &next.blocks, Part::Block, whole, changed_keys);
        let (old, new) = (&self.exceptions, &next.exceptions);
        [
            blocks,
            of_entries(old, new, Part::Exception, whole, changed_keys),
        ]
        .concat()
    }
}

impl Change {
    fn new(kind: ChangeKind, part: Part, details: Vec<String>) -> Self {
        let server = match &part {
            Part::Server(name) => Some(name.clone()),
            _ => None,
        };
        Self {
            kind,
            part,
            server,
            details,
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Settings => f.write_str("the settings"),
            Self::Server(name) => name.fmt(f),
            Self::Profiles => f.write_str("`profiles`"),
            Self::Profile(name) => write!(f, "profile {name}"),
            Self::Guard(name) => write!(f, "guard {name}"),
            Self::Command(name) => write!(f, "command {name}"),
            Self::Block(id) => write!(f, "block {id}"),
            Self::Exception(id) => write!(f, "exception {id}"),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.kind {
            ChangeKind::Added => "add",
            ChangeKind::Removed => "remove",
            ChangeKind::Changed => "change",
        };
        write!(f, "{verb} {}: {}", self.part, self.details.join("; "))
    }
}

/// `whole` describes an entry that comes or goes, and `details` one that changes.
fn of_entries<Name: Clone + Ord, T: PartialEq>(
    old: &BTreeMap<Name, T>,
    new: &BTreeMap<Name, T>,
    part: impl Fn(Name) -> Part,
    whole: impl Fn(&T) -> Vec<String>,
    details: impl Fn(&T, &T) -> Vec<String>,
) -> Vec<Change> {
    let change = |name: &Name| {
        let (kind, details) = match (old.get(name), new.get(name)) {
            (None, Some(new)) => (ChangeKind::Added, whole(new)),
            (Some(old), None) => (ChangeKind::Removed, whole(old)),
            (Some(old), Some(new)) if old != new => (ChangeKind::Changed, details(old, new)),
            _ => return None,
        };
        Some(Change::new(kind, part(name.clone()), details))
    };
    let names = union(old.keys(), new.keys());
    names.into_iter().filter_map(change).collect()
}

/// Until now everyone had every server, so one that no profile grants is lost to all.
fn first_profiles(policy: &Policy) -> String {
    let is_granted = |name: &ServerName| {
        let mut profiles = policy.profiles.iter().flat_map(BTreeMap::values);
        profiles.any(|profile| profile.servers.contains_key(name))
    };
    let lost = policy.servers.keys().filter(|name| !is_granted(name));
    let lost = Vec::from_iter(lost.map(ServerName::as_str));
    let effect = "people get only what profiles grant";
    match lost.is_empty() {
        true => effect.to_owned(),
        false => format!("{effect}, and none grants {}", lost.join(", ")),
    }
}

fn profile_in_words(profile: &Profile) -> Vec<String> {
    let members = [("group", &profile.groups), ("user", &profile.users)];
    let members: Vec<String> = members
        .iter()
        .flat_map(|(kind, names)| names.iter().map(move |name| format!("{kind} {name}")))
        .collect();
    let members = (!members.is_empty()).then(|| members.join(", "));
    let bare = Profile {
        groups: profile.groups.clone(),
        users: profile.users.clone(),
        ..Profile::default()
    };
    let mut words = vec![format!("for {}", or(members, "everyone"))];
    let details = profile_details(&bare, profile).into_iter();
    words.extend(details.map(|detail| detail.replacen(" unset ->", "", 1)));
    words
}

fn profile_details(old: &Profile, new: &Profile) -> Vec<String> {
    let rest = |profile: &Profile| Profile {
        servers: BTreeMap::new(),
        deny: BTreeSet::new(),
        ..profile.clone()
    };
    let mut details = changed_keys(&rest(old), &rest(new));
    for name in union(old.servers.keys(), new.servers.keys()) {
        details.extend(match (old.servers.get(name), new.servers.get(name)) {
            (None, Some(grant)) => Some(format!("grants {name}: {grant}")),
            (Some(_), None) => Some(format!("no longer grants {name}")),
            (Some(old), Some(new)) if old != new => Some(format!("grants {name}: {old} -> {new}")),
            _ => None,
        });
    }
    let (added, removed) = (
        new.deny.difference(&old.deny),
        old.deny.difference(&new.deny),
    );
    details.extend(added.map(|denied| format!("denies {denied}")));
    details.extend(removed.map(|denied| format!("no longer denies {denied}")));
    details
}

fn guard_changes(old: &[Guard], new: &[Guard]) -> Vec<Change> {
    let find = |guards: &[Guard], name: &str| guards.iter().position(|guard| guard.name == name);
    let whole = |guard: &Guard| {
        let blank = Guard {
            name: guard.name.clone(),
            ..Guard::default()
        };
        let keys = changed_keys(&blank, guard).into_iter();
        keys.map(|key| key.replacen(" unset ->", "", 1)).collect()
    };
    // Beside any other change, places shift without saying anything.
    let is_reordering = old.len() == new.len() && old.iter().all(|guard| new.contains(guard));
    let names = BTreeSet::from_iter(old.iter().chain(new).map(|guard| &guard.name));
    let changes = names.into_iter().filter_map(|name| {
        let (kind, details) = match (find(old, name), find(new, name)) {
            (None, Some(to)) => (ChangeKind::Added, whole(&new[to])),
            (Some(from), None) => (ChangeKind::Removed, whole(&old[from])),
            (Some(from), Some(to)) if old[from] != new[to] => {
                (ChangeKind::Changed, changed_keys(&old[from], &new[to]))
            }
            (Some(from), Some(to)) if is_reordering && from != to => {
                let moved = format!("place {} -> {}", from + 1, to + 1);
                (ChangeKind::Changed, vec![moved])
            }
            _ => return None,
        };
        Some(Change::new(kind, Part::Guard(name.clone()), details))
    });
    changes.collect()
}

pub(crate) fn server_details(old: &Server, new: &Server) -> Vec<String> {
    let mut details = changed_keys(old, new);
    if old.launch.lock != new.launch.lock {
        let brief = |server: &Server| {
            or(
                server
                    .launch
                    .lock
                    .map(|digest| digest.to_string()[..12].to_owned()),
                "none",
            )
        };
        details.push(format!("lock {} -> {}", brief(old), brief(new)));
    }
    for tool in union(old.tools.keys(), new.tools.keys()) {
        let (before, after) = (old.tools.get(tool), new.tools.get(tool));
        if before != after {
            details.push(format!(
                "tool {tool} {} -> {}",
                or(before, "unlisted"),
                or(after, "unlisted")
            ));
        }
    }
    details
}

/// Compares the canonical forms, so that a key added to the model cannot go unreported.
fn changed_keys<T: Serialize>(old: &T, new: &T) -> Vec<String> {
    let members = |value: &T| match serde_json::to_value(value) {
        Ok(Value::Object(members)) => members,
        _ => unreachable!("entries serialise to objects"),
    };
    let show = |value: Option<&Value>| match value {
        Some(Value::String(text)) => text.escape_debug().to_string(),
        other => or(other, "unset"),
    };
    let (old, new) = (members(old), members(new));
    union(old.keys(), new.keys())
        .into_iter()
        .filter(|key| !["tools", "lock"].contains(&key.as_str()) && old.get(*key) != new.get(*key))
        .map(|key| format!("{key} {} -> {}", show(old.get(key)), show(new.get(key))))
        .collect()
}

fn union<T: Ord>(old: impl Iterator<Item = T>, new: impl Iterator<Item = T>) -> BTreeSet<T> {
    old.chain(new).collect()
}

fn or(value: Option<impl ToString>, absent: &str) -> String {
    value.map_or_else(|| absent.to_owned(), |value| value.to_string())
}
