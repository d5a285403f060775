//! Hosts' own rules for MCP tools, in each one's notation.

use std::collections::{BTreeSet, HashMap};

use mcp_roster_policy::export::naming;
use serde_json::Value;

use crate::{
    hosts::{Entry, secrets},
    import::tools::{Listing, Tools},
    text::excerpt,
};

/// Lists of rules in a settings file.
const LISTS: &[(&str, Listing)] = &[
    ("/permissions/allow", Listing::Allow),
    ("/permissions/ask", Listing::Ask),
    ("/permissions/deny", Listing::Deny),
    ("/allowedTools", Listing::Allow),
    ("/disallowedTools", Listing::Deny),
    ("/mcpAllowlist", Listing::Allow),
    ("/tools/allowed", Listing::Allow),
    ("/tools/exclude", Listing::Deny),
];
/// Maps from a rule to its decision: OpenCode's two, and Zed's.
const MAPS: &[&str] = &["/permission", "/tools", "/agent/tool_permissions/tools"];
/// Lists of tools in an entry itself.
const ALLOWING_KEYS: &[&str] = &["allowedTools", "autoApprove", "alwaysAllow"];
const LIMITING_KEYS: &[&str] = &["includeTools", "enabled_tools", "tools"];
const DENYING_KEYS: &[&str] = &[
    "excludeTools",
    "disabledTools",
    "disabled_tools",
    "disallowedTools",
];
/// What stands before a server's key in a rule, and between that and the tool.
const NOTATIONS: &[(&str, &str)] = &[
    ("mcp__", "__"),
    ("mcp:", ":"),
    ("mcp_", "_"),
    ("@", "/"),
    ("", ":"),
    ("", "_"),
];

#[derive(Default)]
pub struct Rules(Vec<(String, Listing)>);

impl Rules {
    pub fn read(&mut self, document: &Value) {
        let projects = document["projects"]
            .as_object()
            .into_iter()
            .flat_map(|all| all.values());
        for settings in projects.chain([document]) {
            for (pointer, listing) in LISTS {
                let rules = settings
                    .pointer(pointer)
                    .and_then(texts)
                    .into_iter()
                    .flatten();
                self.0.extend(rules.map(|rule| (rule, *listing)));
            }
        }
        let maps = MAPS
            .iter()
            .filter_map(|pointer| document.pointer(pointer)?.as_object());
        for (rule, decision) in maps.flatten() {
            let listing = match (
                decision.as_bool(),
                decision.as_str().or(decision["default"].as_str()),
            ) {
                (Some(true), _) | (_, Some("allow")) => Listing::Allow,
                (Some(false), _) | (_, Some("deny")) => Listing::Deny,
                (_, Some("ask" | "confirm")) => Listing::Ask,
                _ => continue,
            };
            self.0.push((rule.clone(), listing));
        }
    }

    /// The tools of each entry, and the rules that are plainly for an MCP server and fit none.
    pub fn tools_of(&self, entries: &[Entry]) -> (Vec<Tools>, Vec<String>) {
        let mut tools: Vec<Tools> = entries.iter().map(|entry| own(&entry.body)).collect();
        let mut by_key: HashMap<String, Vec<usize>> = HashMap::new();
        for (position, entry) in entries.iter().enumerate() {
            for spelling in spellings(entry) {
                by_key.entry(spelling).or_default().push(position);
            }
        }
        let (everyone, mut stray) = (Vec::from_iter(0..entries.len()), BTreeSet::new());
        for (rule, listing) in &self.0 {
            let rule = bare(rule);
            let found = match rule {
                "mcp__*" if *listing != Listing::Allow => Some((&everyone, "*")),
                _ => meaning(rule, &by_key),
            };
            let Some((positions, tool)) = found else {
                stray.extend(
                    rule.starts_with("mcp__")
                        .then(|| excerpt(&secrets::mask(rule))),
                );
                continue;
            };
            for position in positions {
                let tools = &mut tools[*position];
                match listing {
                    Listing::Deny => tools.denied.insert(tool.to_owned()),
                    Listing::Ask => tools.asked.insert(tool.to_owned()),
                    _ => tools.allowed.insert(tool.to_owned()),
                };
            }
        }
        (tools, stray.into_iter().collect())
    }
}

/// What an entry says of its own tools.
fn own(body: &Value) -> Tools {
    let under = |keys: &[&str]| {
        let lists = keys.iter().filter_map(|key| texts(&body[key]));
        lists
            .map(BTreeSet::from_iter)
            .reduce(|all, list| &all | &list)
    };
    Tools {
        allowed: under(ALLOWING_KEYS).unwrap_or_default(),
        asked: BTreeSet::new(),
        denied: under(DENYING_KEYS).unwrap_or_default(),
        only: under(LIMITING_KEYS),
    }
}

/// How rules may spell an entry's key. Names are mapped forward, since mangling cannot be undone.
fn spellings(entry: &Entry) -> BTreeSet<String> {
    let in_plugin = entry
        .plugin
        .iter()
        .map(|plugin| naming::plain(&format!("plugin_{plugin}_{}", entry.key)));
    in_plugin
        .chain([entry.key.clone(), naming::plain(&entry.key)])
        .collect()
}

/// The entries and the tool that a rule is for. Of the keys `a` and `a_b`, the longer one that fits counts.
fn meaning<'a, 'k>(
    rule: &'a str,
    by_key: &'k HashMap<String, Vec<usize>>,
) -> Option<(&'k Vec<usize>, &'a str)> {
    let mut notations = NOTATIONS
        .iter()
        .filter(|(prefix, _)| !rule.starts_with("mcp__") || *prefix == "mcp__");
    notations.find_map(|(prefix, separator)| {
        let rest = rule.strip_prefix(prefix)?;
        // With no prefix, a word alone is one of the host's own tools.
        let whole = rest
            .strip_suffix('*')
            .or(Some(rest).filter(|_| !prefix.is_empty()));
        let splits = rest
            .rmatch_indices(separator)
            .map(|(at, _)| (&rest[..at], &rest[at + separator.len()..]));
        let mut readings = whole.map(|key| (key, "*")).into_iter().chain(splits);
        readings.find_map(|(key, tool)| Some((by_key.get(key)?, tool)))
    })
}

/// Without Cursor's `Mcp(…)` around it, or a `(*)` after it.
fn bare(rule: &str) -> &str {
    let inner = rule
        .strip_prefix("Mcp(")
        .and_then(|rest| rest.strip_suffix(')'));
    inner.unwrap_or_else(|| rule.split('(').next().unwrap_or_default())
}

/// A list, or one text with commas as on a command line.
fn texts(value: &Value) -> Option<Vec<String>> {
    let items: Vec<&str> = match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        Value::String(text) => text.split([',', ' ']).collect(),
        _ => return None,
    };
    let items = items
        .into_iter()
        .map(str::trim)
        .filter(|item| !item.is_empty());
    Some(items.map(str::to_owned).collect())
}
