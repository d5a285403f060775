//! The parts of a change that can give nobody anything: the only ones that skip approval.
//!
//! Each function starts from the old value and takes from the new one only what it can vouch for.

use std::collections::BTreeMap;

use super::State;
use crate::{
    Access, Decision, Denied, Develop, Overrides, Policy, Profile, Server, ServerName, ToolRule,
    Tools,
};

type Servers = BTreeMap<ServerName, Server>;

/// `before`, with those parts of the way to `after` that narrow it.
pub fn narrowed(before: State<'_>, after: State<'_>) -> (Policy, Overrides) {
    let (mut policy, mut overrides) = (before.0.clone(), before.1.clone());
    narrow_policy(&mut policy, after.0);
    narrow_overrides(&mut overrides, after.1);
    (policy, overrides)
}

fn narrow_policy(policy: &mut Policy, next: &Policy) {
    if next.settings.public_catalog.is_none() {
        policy.settings.public_catalog = None;
    }
    policy.servers.retain(|name, server| {
        let next = next.servers.get(name);
        next.inspect(|next| narrow_tools(server, next)).is_some()
    });
    (policy.commands).retain(|name, _| next.commands.contains_key(name));
    let Some(profiles) = &mut policy.profiles else {
        return;
    };
    for profile in profiles.values_mut() {
        forget_what_is_gone(profile, &policy.servers);
    }
    // Without the key, everyone gets every server.
    let Some(next_profiles) = &next.profiles else {
        return;
    };
    profiles.retain(|name, profile| match next_profiles.get(name) {
        Some(next) => {
            narrow_profile(profile, next, &policy.servers);
            true
        }
        None => !only_grants(profile),
    });
    for (name, next) in next_profiles {
        if !profiles.contains_key(name) && only_denies(next) {
            profiles.insert(name.clone(), next.clone());
        }
    }
}

fn narrow_tools(server: &mut Server, next: &Server) {
    let is_kept = |tool: &String, rule: &mut ToolRule| {
        rule.decision == Decision::Deny || next.tools.contains_key(tool)
    };
    server.tools.retain(is_kept);
    for (tool, rule) in &next.tools {
        // Audit mode lets a denied tool through, so the rest of its rule still counts.
        let mut denied = server.tools.get(tool).cloned();
        denied
            .iter_mut()
            .for_each(|old| old.decision = Decision::Deny);
        if denied.as_ref() == Some(rule) || *rule == ToolRule::plain(None, Decision::Deny) {
            server.tools.insert(tool.clone(), rule.clone());
        }
    }
}

/// A policy cannot name a server or a tool that it lacks, so those names go with it.
fn forget_what_is_gone(profile: &mut Profile, servers: &Servers) {
    profile.servers.retain(|name, _| servers.contains_key(name));
    profile.deny.retain(|Denied { server, tool }| {
        let has_tool = |server: &Server| tool.iter().all(|tool| server.tools.contains_key(tool));
        servers.get(server).is_some_and(has_tool)
    });
}

fn narrow_profile(profile: &mut Profile, next: &Profile, servers: &Servers) {
    let may_lose_people = only_grants(profile);
    profile
        .servers
        .retain(|name, grant| match next.servers.get(name) {
            Some(next) => {
                if is_within(&next.tools, &grant.tools, servers.get(name)) {
                    grant.tools = next.tools.clone();
                }
                true
            }
            // Another profile may grant the server too, and then another version would run.
            None => grant.version.is_some(),
        });
    profile.deny.extend(next.deny.iter().cloned());
    profile
        .develop
        .paths
        .retain(|path| next.develop.paths.contains(path));
    profile.develop.loopback &= next.develop.loopback;
    if (may_lose_people && applies_to_all_of(profile, next))
        || (only_denies(profile) && applies_to_all_of(next, profile))
    {
        (profile.groups, profile.users) = (next.groups.clone(), next.users.clone());
    }
}

fn is_within(tools: &Tools, earlier: &Tools, server: Option<&Server>) -> bool {
    let reads = |tool: &String| {
        let rule = server.and_then(|server| server.tools.get(tool));
        rule.is_some_and(|rule| rule.access == Some(Access::Read))
    };
    match (tools, earlier) {
        (_, Tools::All) => true,
        (Tools::Listed(tools), Tools::Listed(earlier)) => tools.is_subset(earlier),
        (Tools::Listed(tools), Tools::Read) => tools.iter().all(reads),
        _ => false,
    }
}

/// Whether `wide` applies to everyone to whom `narrow` does. One that names nobody applies to all.
fn applies_to_all_of(wide: &Profile, narrow: &Profile) -> bool {
    let is_for_all = |profile: &Profile| profile.groups.is_empty() && profile.users.is_empty();
    is_for_all(wide)
        || (!is_for_all(narrow)
            && narrow.groups.is_subset(&wide.groups)
            && narrow.users.is_subset(&wide.users))
}

/// Whether someone who leaves it can only lose by that.
fn only_grants(profile: &Profile) -> bool {
    let mut grants = profile.servers.clone();
    grants.retain(|_, grant| grant.version.is_none());
    let develop = Develop {
        paths: profile.develop.paths.clone(),
        loopback: profile.develop.loopback,
    };
    *profile
        == Profile {
            servers: grants,
            develop,
            ..without_rules(profile)
        }
}

/// Whether someone who joins it can only lose by that.
fn only_denies(profile: &Profile) -> bool {
    let deny = profile.deny.clone();
    !deny.is_empty()
        && *profile
            == Profile {
                deny,
                ..without_rules(profile)
            }
}

fn without_rules(profile: &Profile) -> Profile {
    Profile {
        description: profile.description.clone(),
        groups: profile.groups.clone(),
        users: profile.users.clone(),
        priority: profile.priority,
        ..Profile::default()
    }
}

fn narrow_overrides(overrides: &mut Overrides, next: &Overrides) {
    overrides
        .exceptions
        .retain(|id, _| next.exceptions.contains_key(id));
    for (id, next) in &next.blocks {
        let block = overrides
            .blocks
            .entry(id.clone())
            .or_insert_with(|| next.clone());
        block.reason.clone_from(&next.reason);
    }
}
