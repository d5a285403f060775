//! How each part of a revision is a row of `entries`.

use mcp_roster_policy::{Change, Overrides, Part, Policy};
use serde_json::{Value, json};

use super::{Result, StoreError, from_json};

const SETTINGS: &str = "settings";
pub const SERVER: &str = "server";
/// It holds nothing, and tells an empty `profiles` from none.
pub const PROFILES: &str = "profiles";
const PROFILE: &str = "profile";
/// All of them in one row, which keeps their order.
pub const GUARDS: &str = "guards";
const COMMAND: &str = "command";
pub const BLOCK: &str = "block";
const EXCEPTION: &str = "exception";

/// All that a revision holds.
pub type Content<'a> = (&'a Policy, &'a Overrides);

/// The row's kind and name.
pub fn key(part: &Part) -> (&'static str, &str) {
    match part {
        Part::Settings => (SETTINGS, ""),
        Part::Server(name) => (SERVER, name.as_str()),
        Part::Profiles => (PROFILES, ""),
        Part::Profile(name) => (PROFILE, name.as_str()),
        Part::Guard(_) => (GUARDS, ""),
        Part::Command(name) => (COMMAND, name),
        Part::Block(id) => (BLOCK, id),
        Part::Exception(id) => (EXCEPTION, id),
        _ => unreachable!("{part} has no kind of row"),
    }
}

/// None if `content` has no such part.
pub fn body((policy, overrides): Content<'_>, part: &Part) -> Option<Value> {
    Some(match part {
        Part::Settings => json!(policy.settings),
        Part::Server(name) => json!(policy.servers.get(name)?),
        Part::Profiles => policy.profiles.as_ref().map(|_| json!({}))?,
        Part::Profile(name) => json!(policy.profiles.as_ref()?.get(name)?),
        Part::Guard(_) if policy.guards.is_empty() => return None,
        Part::Guard(_) => json!(policy.guards),
        Part::Command(name) => json!(policy.commands.get(name)?),
        Part::Block(id) => json!(overrides.blocks.get(id)?),
        Part::Exception(id) => json!(overrides.exceptions.get(id)?),
        _ => unreachable!("{part} has no kind of row"),
    })
}

/// From each row's kind, name and body.
pub fn assemble(rows: Vec<(String, String, String)>) -> Result<(Policy, Overrides)> {
    let (mut policy, mut overrides) = (Policy::default(), Overrides::default());
    for (kind, name, body) in rows {
        let unexpected = || StoreError::Unexpected(format!("the entry {kind} `{name}`"));
        match kind.as_str() {
            SETTINGS => policy.settings = from_json(&body)?,
            SERVER => {
                let name = name.parse().map_err(|_| unexpected())?;
                policy.servers.insert(name, from_json(&body)?);
            }
            PROFILES => {
                policy.profiles.get_or_insert_default();
            }
            PROFILE => {
                let name = name.parse().map_err(|_| unexpected())?;
                let profiles = policy.profiles.get_or_insert_default();
                profiles.insert(name, from_json(&body)?);
            }
            GUARDS => policy.guards = from_json(&body)?,
            COMMAND => drop(policy.commands.insert(name, from_json(&body)?)),
            BLOCK => drop(overrides.blocks.insert(name, from_json(&body)?)),
            EXCEPTION => drop(overrides.exceptions.insert(name, from_json(&body)?)),
            // It may be a restriction, so serving the rest without it could grant too much.
            _ => return Err(unexpected()),
        }
    }
    Ok((policy, overrides))
}

/// The parts of `content` that `changes` touch, in the document's own shape.
pub fn excerpt(content: Content<'_>, changes: &[Change]) -> Value {
    let mut excerpt = json!({});
    for Change { part, .. } in changes {
        if let Part::Guard(name) = part {
            let guard = content.0.guards.iter().find(|guard| guard.name == *name);
            excerpt[GUARDS][name] = json!(guard);
            continue;
        }
        let body = json!(body(content, part));
        match key(part) {
            (kind, "") => excerpt[kind] = body,
            (kind, name) => excerpt[format!("{kind}s")][name] = body,
        }
    }
    excerpt
}
