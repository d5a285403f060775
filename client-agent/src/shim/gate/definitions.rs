//! Holds a running server's tools and instructions to its lock.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mcp_roster_policy::{Lock, Server};
use serde_json::Value;

use crate::{
    mcp::{Object, unambiguous_value},
    text::excerpt,
};

pub struct Definitions {
    lock: Arc<Lock>,
    /// Each definition that the server last listed, by name. None if it cannot be read one way only.
    live: BTreeMap<String, Vec<Option<Value>>>,
    /// How each tool that differs does so.
    drift: BTreeMap<String, String>,
    reported: BTreeSet<(String, String)>,
    /// The server has not said since that its tools have changed.
    fresh: bool,
}

impl Definitions {
    pub fn new(lock: Arc<Lock>) -> Self {
        Self {
            lock,
            live: BTreeMap::new(),
            drift: BTreeMap::new(),
            reported: BTreeSet::new(),
            fresh: false,
        }
    }

    pub fn is_fresh(&self) -> bool {
        self.fresh
    }

    pub fn outdate(&mut self) {
        self.fresh = false;
    }

    /// Takes in a whole list, each tool as JSON text.
    pub fn observe(&mut self, tools: &[String]) {
        self.live.clear();
        for tool in tools {
            if let Some(name) =
                Object::parse(tool).and_then(|tool| tool.text("name").map(String::from))
            {
                self.live
                    .entry(name)
                    .or_default()
                    .push(unambiguous_value(tool));
            }
        }
        self.fresh = true;
    }

    /// Compares the tools with the lock. `word` puts a tool's difference into a report, if it is
    /// worth one. Gives the reports that are news, each after its tool.
    pub fn judge(
        &mut self,
        entry: &Server,
        word: impl Fn(&str, &str) -> Option<String>,
    ) -> Vec<(String, String)> {
        let nothing = BTreeSet::new();
        let drift = self.live.iter().filter_map(|(name, definitions)| {
            let varies = entry.tools.get(name).map_or(&nothing, |rule| &rule.varies);
            let how = definitions.iter().find_map(|live| {
                match live
                    .as_ref()
                    .map(|live| self.lock.accepts(name, live, varies))
                {
                    Some(Ok(())) => None,
                    Some(Err(places)) if places.is_empty() => {
                        Some("it is not in the lock".to_owned())
                    }
                    Some(Err(places)) => Some(format!(
                        "its definition differs from the lock at {}",
                        excerpt(&places.join(", "))
                    )),
                    None => {
                        Some("its definition repeats a key, or is nested too deeply".to_owned())
                    }
                }
            })?;
            Some((name.clone(), how))
        });
        self.drift = drift.collect();
        let reports = self
            .drift
            .iter()
            .filter_map(|(tool, how)| Some((tool.clone(), word(tool, how)?)))
            .collect();
        let before = std::mem::replace(&mut self.reported, reports);
        self.reported.difference(&before).cloned().collect()
    }

    /// Why `tool` is not known to be the one that was reviewed.
    pub fn doubt(&self, tool: &str) -> Option<&str> {
        if !self.live.contains_key(tool) {
            return Some("the server does not list it, so it cannot be checked against the lock");
        }
        self.drift.get(tool).map(String::as_str)
    }

    pub fn drifted(&self, tool: &str) -> bool {
        self.drift.contains_key(tool)
    }

    pub fn accepts_instructions(&self, instructions: &str) -> bool {
        instructions.is_empty()
            || self
                .lock
                .instructions
                .iter()
                .any(|accepted| accepted == instructions)
    }
}
