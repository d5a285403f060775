//! When each server's listing may last have changed, from the history alone, so that replicas agree.
//!
//! A date may be too late, which costs a client a second copy. It is never too early.

use std::collections::{BTreeSet, HashMap};

use mcp_roster_policy::{Policy, Profile, ServerName, analysis::Revised};

use crate::store::{Head, RevisionRecord};

#[derive(Clone, Default)]
pub struct Dates {
    /// The epoch and the revision up to which the history has been read.
    read: (u64, u64),
    pinned: HashMap<ServerName, u64>,
    touched: HashMap<ServerName, u64>,
    /// The last change that may bear on any server.
    all: u64,
}

impl Dates {
    /// Whether the history that it has read is the start of that of `head`.
    pub fn leads_to(&self, head: Head) -> bool {
        self.read.0 == head.epoch && self.read.1 <= head.revision
    }

    pub fn revision(&self) -> u64 {
        self.read.1
    }

    /// When the server got its pin, and when its listing was last updated.
    pub fn of(&self, server: &ServerName) -> (u64, u64) {
        let [pinned, touched] = [&self.pinned, &self.touched]
            .map(|times| times.get(server).copied().unwrap_or_default());
        (pinned, touched.max(self.all))
    }

    /// Reads the revisions from there up to `head`.
    pub fn advance(&mut self, head: Head, history: &[(RevisionRecord, Revised)]) {
        for (record, revised) in history {
            let (time, before, after) = (record.created_at, &revised.before.0, &revised.after.0);
            if bears_on_all(revised) {
                self.all = self.all.max(time);
            }
            for (name, server) in &after.servers {
                let earlier = before.servers.get(name);
                if earlier.is_none_or(|it| it.launch.version != server.launch.version) {
                    self.pinned.insert(name.clone(), time);
                }
            }
            for name in after.servers.keys().chain(regranted(before, after)) {
                let touched = self.touched.entry(name.clone()).or_default();
                *touched = time.max(*touched);
            }
        }
        self.read = (head.epoch, head.revision);
    }
}

fn bears_on_all(revised: &Revised) -> bool {
    let ((before, had), (after, has)) = (&revised.before, &revised.after);
    let [old, new] = [&before.settings, &after.settings]
        .map(|it| (&it.public_catalog, &it.npm_registry, &it.pypi_index));
    let lifts_a_block = had.blocks.keys().any(|id| !has.blocks.contains_key(id));
    // Another server may gain or lose that `registry_name`.
    let moves_a_name = [(before, after), (after, before)]
        .iter()
        .any(|(one, other)| {
            one.servers.iter().any(|(name, server)| {
                let twin = other.servers.get(name).map(|it| &it.registry_name);
                server.registry_name.is_some() && twin != Some(&server.registry_name)
            })
        });
    old != new || lifts_a_block || moves_a_name || revised.has_profiles.is_some()
}

/// The servers of which some profile says something else than it did, or says it to other people.
fn regranted<'a>(before: &'a Policy, after: &'a Policy) -> BTreeSet<&'a ServerName> {
    let mut names = BTreeSet::new();
    for (one, other) in [(before, after), (after, before)] {
        for (name, profile) in one.profiles.iter().flatten() {
            let is_for_the_same = |it: &&Profile| {
                (&it.groups, &it.users, it.priority)
                    == (&profile.groups, &profile.users, profile.priority)
            };
            let twin = other.profiles.as_ref().and_then(|all| all.get(name));
            let twin = twin.filter(is_for_the_same);
            let grants = (profile.servers.iter()).filter(|(server, grant)| {
                twin.is_none_or(|it| it.servers.get(server) != Some(grant))
            });
            let denies = (profile.deny.iter())
                .filter(|denied| twin.is_none_or(|it| !it.deny.contains(denied)));
            names.extend(grants.map(|(server, _)| server));
            names.extend(denies.map(|denied| &denied.server));
        }
    }
    names
}
