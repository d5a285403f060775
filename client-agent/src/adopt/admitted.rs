//! The keys that managed settings admit, in hosts that match an entry by its name.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::hosts::{Host, Machine, Scope};

/// By the host's id.
pub fn keys(machine: &Machine) -> BTreeMap<&'static str, BTreeSet<String>> {
    let lists = [
        ("codex", "requirements.toml", "/mcp_servers"),
        ("gemini", "settings.json", "/mcp/allowed"),
    ];
    let keys = lists.into_iter().filter_map(|(id, name, pointer)| {
        let mut files = machine.possible_files(Host::by_id(id)?).into_iter();
        let file = files
            .find(|file| file.scope == Scope::Managed)?
            .path
            .with_file_name(name);
        let keys = match super::read(&file).ok()??.pointer(pointer)? {
            Value::Object(members) => members.keys().cloned().collect(),
            list => list
                .as_array()?
                .iter()
                .filter_map(|key| Some(key.as_str()?.to_owned()))
                .collect(),
        };
        Some((id, keys))
    });
    keys.collect()
}
