//! What differs between two policies, in words.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;
use serde_json::Value;

use crate::{Guard, Policy, Server, ServerName};

/// One difference between two policies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// What happened.
    pub kind: ChangeKind,
    /// The server that it happened to, if any.
    pub server: Option<ServerName>,
    /// The guard that it happened to, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<String>,
    /// The particulars.
    pub details: Vec<String>,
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
            changes.push(Change {
                kind: ChangeKind::Changed,
                server: None,
                guard: None,
                details,
            });
        }
        for name in union(self.servers.keys(), next.servers.keys()) {
            let (kind, details) = match (self.servers.get(name), next.servers.get(name)) {
                (None, Some(new)) => (ChangeKind::Added, vec![new.launch.to_string()]),
                (Some(old), None) => (ChangeKind::Removed, vec![old.launch.to_string()]),
                (Some(old), Some(new)) if old != new => {
                    (ChangeKind::Changed, server_details(old, new))
                }
                _ => continue,
            };
            changes.push(Change {
                kind,
                server: Some(name.clone()),
                guard: None,
                details,
            });
        }
        changes.extend(guard_changes(&self.guards, &next.guards));
        changes
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.kind {
            ChangeKind::Added => "add",
            ChangeKind::Removed => "remove",
            ChangeKind::Changed => "change",
        };
        if let Some(guard) = &self.guard {
            return write!(f, "{verb} guard {guard}: {}", self.details.join("; "));
        }
        let subject = self
            .server
            .as_ref()
            .map_or("the settings", ServerName::as_str);
        write!(f, "{verb} {subject}: {}", self.details.join("; "))
    }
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
        Some(Change {
            kind,
            server: None,
            guard: Some(name.clone()),
            details,
        })
    });
    changes.collect()
}

fn server_details(old: &Server, new: &Server) -> Vec<String> {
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
