//! What tool definitions take up of a model's context.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Holding;
use crate::Lock;

/// The parts of a definition that hosts pass on to the model.
const SHOWN: [&str; 3] = ["name", "description", "inputSchema"];

/// The tokens of each tool in one lock.
#[derive(Debug, Serialize, Deserialize)]
pub struct ToolCosts(Vec<(String, u64)>);

impl ToolCosts {
    /// `count` gives the tokens of a text. A tool with several accepted definitions costs as its largest.
    pub fn of(lock: &Lock, count: impl Fn(&str) -> u64) -> Self {
        let cost = |definition: &Value| {
            let part = |key: &str| Some((key.to_owned(), definition.get(key)?.clone()));
            let mut shown = Value::Object(Map::from_iter(SHOWN.into_iter().filter_map(part)));
            shown.sort_all_objects();
            count(&shown.to_string())
        };
        let tools = lock.tools.iter();
        let costs =
            tools.filter_map(|(tool, all)| Some((tool.clone(), all.iter().map(cost).max()?)));
        let mut costs = Vec::from_iter(costs);
        costs.sort_by_key(|(_, tokens)| std::cmp::Reverse(*tokens));
        Self(costs)
    }

    /// The tools that a host is shown of `holding`, whose lock this is, largest first.
    pub fn loaded(&self, holding: &Holding<'_>) -> Vec<(&str, u64)> {
        let listed = self.0.iter().filter(|(tool, _)| holding.allows(tool));
        listed.map(|(tool, tokens)| (&**tool, *tokens)).collect()
    }
}
