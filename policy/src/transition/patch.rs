//! A change as the entries that it replaces, so that it can be made later, after other changes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::State;
use crate::{Overrides, Policy, Server, ServerName};

/// The one section whose being there means something, even when it is empty.
const PROFILES: &str = "profiles";
const ANY_PROFILE: &str = "any profile";

/// The entries in which two revisions differ, in their canonical form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch(pub(super) Vec<Entry>);

/// One member of a section that is a map, such as a server or a setting, or else a whole section.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub section: String,
    pub name: Option<String>,
    /// Null where there is none.
    pub before: Value,
    pub after: Value,
}

impl Patch {
    pub(super) fn between(before: State<'_>, after: State<'_>) -> Self {
        let [mut before, mut after] =
            [(before, after), (after, before)].map(|((own, overrides), (other, _))| {
                let differing =
                    with_servers(own, |name, server| other.servers.get(name) != Some(server));
                entries((&differing, overrides))
            });
        let keys = BTreeSet::from_iter(before.keys().chain(after.keys()).cloned());
        let entries = keys.into_iter().map(|key| Entry {
            before: before.remove(&key).unwrap_or_default(),
            after: after.remove(&key).unwrap_or_default(),
            section: key.0,
            name: key.1,
        });
        Self(
            entries
                .filter(|entry| entry.before != entry.after)
                .collect(),
        )
    }

    /// `state` with the change made. There is none unless each entry is still as the patch found it.
    pub fn apply(&self, (policy, overrides): State<'_>) -> Option<(Policy, Overrides)> {
        let servers = self.0.iter().filter(|entry| entry.section == "servers");
        let named = BTreeSet::from_iter(servers.filter_map(|entry| entry.name.as_deref()));
        let touched = with_servers(policy, |name, _| named.contains(name.as_str()));
        let mut entries = entries((&touched, overrides));
        for entry in &self.0 {
            let key = (entry.section.clone(), entry.name.clone());
            let found = entries.insert(key, entry.after.clone()).unwrap_or_default();
            (found == entry.before).then_some(())?;
        }
        let mut whole = json!({"servers": {}, "blocks": {}, "exceptions": {}});
        // A section comes before its members.
        for ((section, name), value) in entries.into_iter().filter(|(_, value)| !value.is_null()) {
            match name {
                Some(name) => whole[section][name] = value,
                None => whole[section] = value,
            }
        }
        let mut next = Policy::deserialize(&whole).ok()?;
        let untouched = with_servers(policy, |name, _| !named.contains(name.as_str()));
        next.servers.extend(untouched.servers);
        Some((next, Overrides::deserialize(&whole).ok()?))
    }

    /// What it changes, as words to compare with another patch's [`Patch::depends_on`].
    pub fn touches(&self) -> BTreeSet<String> {
        let mut topics = BTreeSet::new();
        for entry in &self.0 {
            topics.extend(entry.topics());
            if entry.section == PROFILES {
                topics.insert(ANY_PROFILE.to_owned());
            }
        }
        topics
    }

    /// What must stay as it is for the patch to do what a reader of it understood.
    pub fn depends_on(&self) -> BTreeSet<String> {
        let mut topics = BTreeSet::new();
        for entry in &self.0 {
            topics.extend(entry.topics());
            topics.extend(match (&*entry.section, &entry.name) {
                (PROFILES, None) => Some(ANY_PROFILE.to_owned()),
                (PROFILES | "servers", _) => Some(PROFILES.to_owned()),
                ("exceptions", _) => entry.after["server"].as_str().map(server_topic),
                _ => None,
            });
        }
        topics
    }
}

impl Entry {
    /// As a document's errors name it.
    pub fn path(&self) -> String {
        match &self.name {
            Some(name) => format!("{}.{name}", self.section),
            None => self.section.clone(),
        }
    }

    /// Itself and, for a profile, each server to which it changes somebody's access.
    fn topics(&self) -> Vec<String> {
        let mut topics = vec![self.path()];
        if self.section == PROFILES {
            let [before, after] = [&self.before, &self.after].map(rules);
            let moves_people = ["groups", "users", "priority"]
                .iter()
                .any(|key| self.before[key] != self.after[key]);
            let changed = before
                .union(&after)
                .filter(|rule| moves_people || before.contains(rule) != after.contains(rule));
            topics.extend(changed.map(|(server, _)| server_topic(server)));
        }
        topics
    }
}

/// Servers are nearly all of a large policy, and a block must not wait for them to be serialised.
fn with_servers(policy: &Policy, keep: impl Fn(&ServerName, &Server) -> bool) -> Policy {
    let own = policy
        .servers
        .iter()
        .filter(|(name, server)| keep(name, server));
    Policy {
        settings: policy.settings.clone(),
        servers: own
            .map(|(name, server)| (name.clone(), server.clone()))
            .collect(),
        profiles: policy.profiles.clone(),
        guards: policy.guards.clone(),
        commands: policy.commands.clone(),
        locks: None,
    }
}

fn server_topic(name: &str) -> String {
    format!("servers.{name}")
}

/// A profile's grants and denies, each with its server.
fn rules(profile: &Value) -> BTreeSet<(&str, String)> {
    let grants = profile["servers"].as_object().into_iter().flatten();
    let grants = grants.map(|(server, grant)| (server.as_str(), format!("grant {grant}")));
    let denies = profile["deny"].as_array().into_iter().flatten();
    let denies = denies.filter_map(|denied| {
        Some((
            denied.as_str()?.split('/').next()?,
            format!("deny {denied}"),
        ))
    });
    grants.chain(denies).collect()
}

/// Made from the canonical form, so that a key which is added to the model is carried too.
fn entries((policy, overrides): State<'_>) -> BTreeMap<(String, Option<String>), Value> {
    let mut entries = BTreeMap::new();
    for (section, value) in members(policy).into_iter().chain(members(overrides)) {
        let Value::Object(members) = value else {
            entries.insert((section, None), value);
            continue;
        };
        if section == PROFILES {
            entries.insert((section.clone(), None), json!({}));
        }
        for (name, value) in members {
            entries.insert((section.clone(), Some(name)), value);
        }
    }
    entries
}

pub(super) fn members(value: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(value) {
        Ok(Value::Object(members)) => members,
        _ => unreachable!("the model serialises to objects"),
    }
}
