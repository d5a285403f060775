//! A change in words. Whatever is not known to be harmless is marked for security review.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Map, Value};

use super::{State, patch::members};
use crate::{
    Access, Change, ChangeKind, Decision, Mode, Part, Policy, Profile, Server, ServerGrant,
    ServerName, Settings, ToolRule, Tools, read::is_invisible, wire::Step,
};

type Review = Option<&'static str>;

/// Adds steps about one subject.
pub struct Writer<'a> {
    steps: &'a mut Vec<Step>,
    subject: String,
}

impl<'a> Writer<'a> {
    pub fn new(steps: &'a mut Vec<Step>, subject: String) -> Self {
        Self { steps, subject }
    }

    pub fn add(&mut self, change: impl AsRef<str>, review: Option<&str>) {
        self.steps
            .push(Step::new(&self.subject, change.as_ref(), review));
    }

    /// A step for each key of the canonical forms that differs, so that a new key is not missed.
    fn keys(
        &mut self,
        old: Option<&impl Serialize>,
        new: &impl Serialize,
        skipped: &[&str],
        review: impl Fn(&str) -> Review,
    ) {
        let (old, new) = (old.map_or_else(Map::new, members), members(new));
        for key in BTreeSet::from_iter(old.keys().chain(new.keys())) {
            let words = match (old.get(key), new.get(key)) {
                (before, after) if before == after || skipped.contains(&key.as_str()) => continue,
                (None, Some(after)) => format!("{key}: set to {}", show(after)),
                (before, after) => {
                    let [before, after] =
                        [before, after].map(|one| show(one.unwrap_or(&Value::Null)));
                    format!("{key}: {before} -> {after}")
                }
            };
            self.add(words, review(key));
        }
    }
}

/// All but locks, which have steps of their own.
pub fn between(before: State<'_>, after: State<'_>) -> Vec<Step> {
    let (old, new, mut steps) = (before.0, after.0, Vec::new());
    for change in old
        .changes_to(new)
        .into_iter()
        .chain(before.1.changes_to(after.1))
    {
        let subject = match &change.part {
            Part::Settings => "settings".to_owned(),
            Part::Profiles => "profiles".to_owned(),
            Part::Server(name) => format!("server {name}"),
            part => part.to_string(),
        };
        let out = &mut Writer::new(&mut steps, subject);
        match &change.part {
            Part::Settings => settings(&old.settings, &new.settings, out),
            Part::Server(name) => match new.servers.get(name) {
                Some(entry) => server(name, old.servers.get(name), entry, after, out),
                None => out.add(whole(&change), None),
            },
            Part::Profile(name) => {
                let [before, after] = [old, new].map(|policy| policy.profiles.as_ref()?.get(name));
                profile(before, after, new, out);
            }
            _ => out.add(whole(&change), other_review(&change, new)),
        }
    }
    steps
}

/// A value as a person would write it.
pub fn show(value: &Value) -> String {
    match value {
        Value::Null => "none".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// `text` on one line, with whatever could hide or reorder words spelt out.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_invisible(c) {
            shown.extend(c.escape_debug());
        } else {
            shown.push(c);
        }
    }
    shown
}

fn whole(change: &Change) -> String {
    let verb = match change.kind {
        ChangeKind::Added => "add: ",
        ChangeKind::Removed => "remove: ",
        ChangeKind::Changed => "",
    };
    format!("{verb}{}", change.details.join("; "))
}

fn other_review(change: &Change, new: &Policy) -> Review {
    let runs_program = |name| {
        new.guards
            .iter()
            .any(|guard| guard.name == name && !guard.after.is_empty())
    };
    match (&change.part, change.kind) {
        (Part::Profiles | Part::Block(_), ChangeKind::Added) => None,
        (Part::Profiles, _) => Some("every deny, pin and mode of a profile goes"),
        (Part::Block(_), _) => Some("what was blocked may run again"),
        (Part::Exception(_), _) => Some("an exception beats every deny"),
        (Part::Guard(name), _) if runs_program(name.as_str()) => {
            Some("it runs a program on every machine")
        }
        (Part::Guard(_), ChangeKind::Added) | (Part::Command(_), ChangeKind::Removed) => None,
        (Part::Command(_), _) => Some("its text is given to people's models"),
        _ => Some("a restriction may be weaker"),
    }
}

fn settings(old: &Settings, new: &Settings, out: &mut Writer<'_>) {
    const LATER: &str = "a removal may reach machines later";
    out.keys(Some(old), new, &[], |key| match key {
        "mode" => {
            (new.mode != Mode::Enforce).then_some("tool, argument and guard rules only report")
        }
        "approvals" => (new.approvals < old.approvals).then_some("fewer people check a change"),
        "require_locks" => (!new.require_locks).then_some("servers may run without a lock"),
        "push" => (!new.push).then_some(LATER),
        "recheck" => (new.recheck > old.recheck).then_some(LATER),
        "valid_for" => (new.valid_for > old.valid_for).then_some(LATER),
        "npm_registry" | "pypi_index" => Some("code comes from another place"),
        "public_catalog" => (new.public_catalog.is_some())
            .then_some("anyone who reaches the registry can read that profile's servers, with their addresses, mirrors and arguments"),
        _ => Some("it holds on every machine"),
    });
}

fn server(
    name: &ServerName,
    old: Option<&Server>,
    new: &Server,
    after: State<'_>,
    out: &mut Writer<'_>,
) {
    let mut skipped = vec!["tools", "lock"];
    if old.is_none() {
        out.add(format!("add: {}", new.launch), Some("a new server"));
        skipped.extend(["npm", "pypi", "oci", "url", "version"]);
    }
    out.keys(old, new, &skipped, |key| match key {
        _ if old.is_none() => None,
        "description" | "owner" | "registry_name" => None,
        "risk" | "reaches" => Some("what it touches is declared otherwise"),
        "version" | "npm" | "pypi" | "oci" | "command" | "git" | "bin" | "sha256" => {
            Some("other code runs")
        }
        "url" => Some("calls go to another address"),
        _ => Some("it runs in another way, or may do more"),
    });
    let earlier = |tool: &String| old?.tools.get(tool);
    for tool in BTreeSet::from_iter(
        old.iter()
            .flat_map(|old| old.tools.keys())
            .chain(new.tools.keys()),
    ) {
        match (earlier(tool), new.tools.get(tool)) {
            (Some(_), None) => out.add(format!("tool {tool}: remove"), None),
            (None, Some(rule)) => out.add(
                format!("tool {tool}: add as {rule}"),
                tool_review(None, rule),
            ),
            (Some(before), Some(rule)) if before != rule => {
                out.add(
                    format!("tool {tool}: {before} -> {rule}"),
                    tool_review(Some(before), rule),
                );
            }
            _ => {}
        }
    }
    let gained = new.tools.iter().filter(|(tool, rule)| {
        let had =
            |before: &ToolRule| before.decision != Decision::Deny && before.access == rule.access;
        new.allows(tool) && !earlier(tool).is_some_and(had)
    });
    let gained: Vec<_> = gained.collect();
    if !gained.is_empty() {
        let covers = |tools: &Tools| {
            gained
                .iter()
                .any(|(tool, rule)| tools.cover(tool, Some(rule)))
        };
        out.add(format!("this reaches {}", reach(name, after, covers)), None);
    }
}

fn tool_review(old: Option<&ToolRule>, new: &ToolRule) -> Review {
    let is_looser_lock = !new
        .varies
        .iter()
        .all(|place| old.is_some_and(|old| old.varies.contains(place)));
    let lock = is_looser_lock.then_some("more of its definition may differ from the lock");
    if new.decision == Decision::Deny {
        return lock;
    }
    let Some(old) = old.filter(|old| old.decision != Decision::Deny) else {
        return Some(match new.access {
            Some(Access::Read) => "a new read tool",
            _ => "a new write tool",
        });
    };
    let keeps_rules = old
        .arguments
        .iter()
        .all(|(name, rule)| new.arguments.get(name) == Some(rule));
    match (old.access, new.access) {
        (Some(Access::Read), Some(Access::Write)) => Some("read-to-write flip"),
        (Some(Access::Write), Some(Access::Read)) => Some("every `read` grant now includes it"),
        _ if (old.decision, new.decision) == (Decision::Ask, Decision::Allow) => {
            Some("the user is no longer asked")
        }
        _ if !keeps_rules => Some("an argument rule is gone or different"),
        _ => lock,
    }
}

/// Whose grants of `server` `covers` holds of.
fn reach(
    server: &ServerName,
    (policy, overrides): State<'_>,
    covers: impl Fn(&Tools) -> bool,
) -> String {
    let Some(profiles) = &policy.profiles else {
        return "everyone".to_owned();
    };
    let grants = |profile: &Profile| {
        profile
            .servers
            .get(server)
            .is_some_and(|grant| covers(&grant.tools))
    };
    let profiles = profiles.iter().filter(|(_, profile)| grants(profile));
    let exceptions = overrides
        .exceptions
        .iter()
        .filter(|(_, one)| one.server == *server && covers(&one.tools));
    let names: Vec<String> = profiles
        .map(|(name, _)| format!("profile {name}"))
        .chain(exceptions.map(|(id, _)| format!("exception {id}")))
        .collect();
    if names.is_empty() {
        "nobody yet".to_owned()
    } else {
        names.join(", ")
    }
}

fn profile(old: Option<&Profile>, new: Option<&Profile>, policy: &Policy, out: &mut Writer<'_>) {
    let blank = Profile::default();
    let (before, after) = (old.unwrap_or(&blank), new.unwrap_or(&blank));
    let mut skipped = vec!["servers", "deny"];
    if old.is_none() || new.is_none() {
        let (verb, profile) = if old.is_none() {
            ("add", after)
        } else {
            ("remove", before)
        };
        out.add(format!("{verb}: for {}", people(profile)), None);
        skipped.extend(["groups", "users"]);
    }
    out.keys(Some(before), after, &skipped, |key| match key {
        "description" => None,
        "groups" | "users" => Some("it applies to other people"),
        "priority" => Some("another pin or mode may win"),
        "mode" => {
            (after.mode != Some(Mode::Enforce)).then_some("its people's rules may only report")
        }
        "develop" => Some("servers that are in no policy may run"),
        _ => Some("its people may get more"),
    });
    for name in BTreeSet::from_iter(before.servers.keys().chain(after.servers.keys())) {
        let (had, has) = (before.servers.get(name), after.servers.get(name));
        let brief = |grant: &ServerGrant| {
            ServerGrant {
                lock: None,
                ..grant.clone()
            }
            .to_string()
        };
        let words = match (had.map(brief), has.map(brief)) {
            (None, Some(grant)) => format!("grant {name}: {grant}"),
            (Some(grant), None) => format!("no longer grant {name}: {grant}"),
            (Some(old), Some(new)) if old != new => format!("grant {name}: {old} -> {new}"),
            _ => continue,
        };
        out.add(
            words,
            grant_review(had, has, policy.servers.get(name)).as_deref(),
        );
    }
    for denied in after.deny.difference(&before.deny) {
        out.add(format!("deny {denied}"), None);
    }
    for denied in before.deny.difference(&after.deny) {
        out.add(
            format!("no longer deny {denied}"),
            Some("another profile may grant it"),
        );
    }
}

fn grant_review(
    old: Option<&ServerGrant>,
    new: Option<&ServerGrant>,
    server: Option<&Server>,
) -> Option<String> {
    let covers = |grant: Option<&ServerGrant>, tool, rule| {
        grant.is_some_and(|grant| grant.tools.cover(tool, Some(rule)))
    };
    let tools = server.iter().flat_map(|server| &server.tools);
    let writes = tools
        .filter(|(_, rule)| rule.decision != Decision::Deny && rule.access != Some(Access::Read));
    let writes = writes.filter(|(tool, rule)| {
        covers(new, tool.as_str(), *rule) && !covers(old, tool.as_str(), *rule)
    });
    let writes: Vec<&str> = writes.map(|(tool, _)| tool.as_str()).collect();
    let [old_pin, new_pin] = [old, new].map(|grant| grant?.version.as_ref());
    match old.map(|old| &old.tools) {
        _ if writes.is_empty() && old_pin != new_pin => Some("other code runs".to_owned()),
        _ if writes.is_empty() => new.map(|_| "its people get more".to_owned()),
        Some(Tools::Read) => Some(format!("read-to-write flip: {}", writes.join(", "))),
        _ => Some(format!("its people get write tools: {}", writes.join(", "))),
    }
}

fn people(profile: &Profile) -> String {
    let groups = profile.groups.iter().map(|name| format!("group {name}"));
    let names: Vec<_> = groups
        .chain(profile.users.iter().map(|name| format!("user {name}")))
        .collect();
    if names.is_empty() {
        "everyone".to_owned()
    } else {
        names.join(", ")
    }
}
