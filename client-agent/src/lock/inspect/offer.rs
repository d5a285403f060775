//! Merges what a server said to each host into what a lock accepts, and finds what varies.

use std::collections::{BTreeMap, BTreeSet};

use mcp_roster_policy::{Lock, definition_differences};
use serde_json::Value;

use super::{
    secrets::Secrets,
    session::{Client, Era},
};

/// Each tool's definitions.
pub type Tools = BTreeMap<String, Vec<Value>>;
/// JSON pointers by tool.
pub type Varies = BTreeMap<String, BTreeSet<String>>;
pub type Sightings = BTreeMap<(Era, Client), Sighting>;

/// What one process said.
#[derive(Clone, Default)]
pub struct Sighting {
    pub instructions: Option<String>,
    pub tools: Tools,
}

#[derive(Default)]
pub struct Offer {
    pub tools: Tools,
    pub instructions: Vec<String>,
    /// The fields that depend on the machine.
    pub varies: Varies,
    pub warnings: Vec<String>,
}

impl Offer {
    /// What differs between hosts is accepted in each form. What differs between stages could take
    /// any form on a real machine, so only the first stage's is kept.
    pub fn of(first: (&Sightings, &Secrets), second: (&Sightings, &Secrets)) -> Self {
        let mut offer = Self::default();
        let mut instructions_vary = false;
        for (host, raw) in first.0 {
            let one = offer.hide(raw, first.1);
            instructions_vary |= one.instructions != raw.instructions;
            merge(&mut offer.tools, &one.tools);
            add(&mut offer.instructions, &one.instructions);
            let Some(other) = second.0.get(host) else {
                continue;
            };
            instructions_vary |= other.instructions != raw.instructions;
            let mut other = offer.hide(other, second.1);
            other.tools.retain(|tool, definitions| {
                let Some(known) = one.tools.get(tool) else {
                    return true;
                };
                for definition in definitions {
                    let differences = known
                        .iter()
                        .map(|known| definition_differences(known, definition));
                    offer.note(tool, differences.min_by_key(Vec::len).unwrap_or_default());
                }
                false
            });
            merge(&mut offer.tools, &other.tools);
        }
        if instructions_vary {
            offer.warnings.push("its instructions depend on the machine, so they will be withheld unless it has `on_change: report`".to_owned());
        }
        offer
    }

    fn hide(&mut self, sighting: &Sighting, secrets: &Secrets) -> Sighting {
        let mut tools = Tools::new();
        for (tool, mut definitions) in sighting.tools.clone() {
            let (tool, mut places) = (secrets.hide(&tool), BTreeSet::new());
            for definition in &mut definitions {
                secrets.hide_in(definition, "", &mut places);
            }
            self.note(&tool, places);
            tools.insert(tool, definitions);
        }
        let instructions = sighting.instructions.as_deref();
        Sighting {
            instructions: instructions.map(|text| secrets.hide(text)),
            tools,
        }
    }

    fn note(&mut self, tool: &str, places: impl IntoIterator<Item = String>) {
        // A policy cannot exempt the name or the whole.
        for place in places
            .into_iter()
            .filter(|place| !["", "/name"].contains(&place.as_str()))
        {
            self.varies
                .entry(tool.to_owned())
                .or_default()
                .insert(place);
        }
    }
}

/// Makes `lock` accept these too.
pub fn accept(lock: &mut Lock, tools: &Tools, instructions: &[String]) {
    merge(&mut lock.tools, tools);
    add(&mut lock.instructions, instructions);
}

pub fn merge(all: &mut Tools, more: &Tools) {
    for (tool, definitions) in more {
        add(all.entry(tool.clone()).or_default(), definitions);
    }
}

fn add<'a, T: Clone + PartialEq + 'a>(all: &mut Vec<T>, more: impl IntoIterator<Item = &'a T>) {
    for item in more {
        if !all.contains(item) {
            all.push(item.clone());
        }
    }
}
