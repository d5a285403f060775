//! What a changed lock means, in words: which packages and which definitions differ.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::steps::{Writer, show};
use crate::{Digest, Lock, Policy, ServerName, definition_differences, wire::Step};

const OTHER_CODE: Option<&str> = Some("other code runs");
const OTHER_WORDS: Option<&str> = Some("the model reads other words");

/// A pin whose lock is not the one that the same pin, or else the server, had.
pub struct LockChange<'a> {
    server: &'a ServerName,
    version: String,
    pub before: Option<Digest>,
    pub after: Option<Digest>,
}

pub fn changes<'a>(old: &'a Policy, new: &'a Policy) -> impl Iterator<Item = LockChange<'a>> {
    let pins = old
        .pins()
        .map(|(name, launch)| ((name, launch.version.clone()), launch.lock));
    let pins: HashMap<_, _> = pins.collect();
    new.pins().filter_map(move |(server, launch)| {
        let (version, after) = (launch.version.clone(), launch.lock);
        let same_pin = pins.get(&(server, version.clone())).copied();
        let before = same_pin.unwrap_or_else(|| old.servers.get(server)?.launch.lock);
        (before != after).then_some(LockChange {
            server,
            version,
            before,
            after,
        })
    })
}

pub fn steps<'a>(
    old: &Policy,
    new: &Policy,
    find: impl Fn(Digest) -> Option<&'a Lock>,
) -> Vec<Step> {
    let mut steps = Vec::new();
    for change in changes(old, new) {
        let mut out = Writer::new(&mut steps, format!("server {}", change.server));
        let pin = format!("lock {}", change.version);
        let (pin, brief) = (pin.trim_end(), |digest: Digest| {
            format!("{:.12}", digest.to_string())
        });
        match (change.before, change.after) {
            (_, None) => out.add(
                format!("{pin}: none"),
                Some("its code and definitions are no longer fixed"),
            ),
            (None, Some(after)) => {
                let size = find(after).map(|lock| {
                    format!(
                        " (packages: {}, tools: {})",
                        packages(lock).len(),
                        lock.tools.len()
                    )
                });
                out.add(
                    format!("{pin}: add {}{}", brief(after), size.unwrap_or_default()),
                    Some("a new lock is trusted"),
                );
            }
            (Some(before), Some(after)) => {
                out.add(
                    format!("{pin}: {} -> {}", brief(before), brief(after)),
                    Some("another lock is trusted"),
                );
                if let Some((before, after)) = find(before).zip(find(after)) {
                    code(before, after, &mut out);
                    definitions(before, after, &mut out);
                }
            }
        }
    }
    steps
}

fn code(old: &Lock, new: &Lock, out: &mut Writer<'_>) {
    let [old, new] = [old, new].map(packages);
    for name in BTreeSet::from_iter(old.keys().chain(new.keys())) {
        let [before, after] = [&old, &new].map(|all| all.get(name).unwrap_or(&Value::Null));
        let versions = [before, after].map(|one| show(one.get("version").unwrap_or(one)));
        match versions {
            _ if before == after => {}
            [before, after] if before == after => {
                out.add(
                    format!("locked {name} {after}: other contents"),
                    Some("a published version has changed"),
                );
            }
            [before, after] => out.add(format!("locked {name}: {before} -> {after}"), OTHER_CODE),
        }
    }
}

/// Each part of a lock's tree by its name: npm's places, Python's packages, or one digest.
fn packages(lock: &Lock) -> HashMap<String, Value> {
    let tree = json!(lock.tree);
    if let Some(places) = tree["npm"].as_object() {
        return places.clone().into_iter().collect();
    }
    let Some(packages) = tree["pypi"]["packages"].as_array() else {
        return tree.as_object().cloned().into_iter().flatten().collect();
    };
    let named = |package: &Value| match package["marker"].as_str() {
        Some(marker) => (
            format!("{} ({marker})", show(&package["name"])),
            package.clone(),
        ),
        None => (show(&package["name"]), package.clone()),
    };
    packages.iter().map(named).collect()
}

fn definitions(old: &Lock, new: &Lock, out: &mut Writer<'_>) {
    for text in new
        .instructions
        .iter()
        .filter(|text| !old.instructions.contains(text))
    {
        out.add(format!("locked instructions: {}", json!(text)), OTHER_WORDS);
    }
    for (tool, accepted) in &new.tools {
        let earlier = old.tools.get(tool).map_or(&[][..], Vec::as_slice);
        for definition in accepted.iter().filter(|one| !earlier.contains(one)) {
            let Some(before) = earlier.first() else {
                out.add(format!("locked tool {tool}: add {definition}"), OTHER_WORDS);
                continue;
            };
            for place in definition_differences(before, definition) {
                let [before, after] =
                    [before, definition].map(|one| one.pointer(&place).unwrap_or(&Value::Null));
                let is_flip = place.starts_with("/annotations")
                    && reads_only(earlier)
                    && !reads_only(accepted);
                let review = if is_flip {
                    Some("read-to-write flip, by the server's own word")
                } else {
                    OTHER_WORDS
                };
                out.add(
                    format!("locked tool {tool} at {place}: {before} -> {after}"),
                    review,
                );
            }
        }
    }
}

fn reads_only(definitions: &[Value]) -> bool {
    definitions
        .iter()
        .all(|one| one["annotations"]["readOnlyHint"] == true)
}
