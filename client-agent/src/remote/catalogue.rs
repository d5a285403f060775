//! What the bridge knows of the server's tools, from the lists that pass through it.

use std::collections::HashMap;

use mcp_roster_policy::{Digest, limits};
use serde_json::Value;

use super::mirror::{self, Parameter};

/// A server that keeps inventing names cannot fill the memory.
const MOST_TOOLS: usize = 50 * limits::TOOLS;

#[derive(Default)]
pub struct Catalogue(HashMap<String, Tool>);

pub struct Tool {
    pub definition: Digest,
    /// Its `Mcp-Param` headers, or why a stateless client must drop it.
    pub parameters: Result<Vec<Parameter>, String>,
}

impl Catalogue {
    /// Takes note of one definition, given as JSON text.
    pub fn learn(&mut self, json: &str) -> Option<(String, &Tool)> {
        let mut definition: Value = serde_json::from_str(json).ok()?;
        definition.sort_all_objects();
        let name = definition["name"].as_str()?.to_owned();
        if self.0.len() >= MOST_TOOLS {
            self.0.clear();
        }
        let tool = Tool {
            definition: Digest::of(definition.to_string()),
            parameters: mirror::parameters(&definition["inputSchema"]),
        };
        let entry = self.0.entry(name.clone()).insert_entry(tool);
        Some((name, entry.into_mut()))
    }

    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.0.get(name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
