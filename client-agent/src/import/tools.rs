//! What an input says of a server's tools, and the `tools` that follow from it.

use std::collections::{BTreeMap, BTreeSet};

use mcp_roster_policy::Draft;

use crate::text::excerpt;

/// Each is a tool's name, in which `*` stands for any text.
#[derive(Clone, Debug, Default)]
pub struct Tools {
    pub allowed: BTreeSet<String>,
    pub asked: BTreeSet<String>,
    pub denied: BTreeSet<String>,
    /// The host shows no tool but these.
    pub only: Option<BTreeSet<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Allow,
    Ask,
    Deny,
    /// A wildcard for `lock --fill` to expand.
    Fill,
}

impl Tools {
    /// Each tool or wildcard. None at all leaves the whole list to `lock --fill`.
    pub fn listed(&self) -> BTreeMap<&str, Listing> {
        let among = |names: &BTreeSet<String>, tool: &str| {
            names.contains(tool)
                || names
                    .iter()
                    .any(|name| name.contains('*') && Draft::wildcard_fits(name, tool))
        };
        let mut wanted: Vec<&str> = match &self.only {
            Some(only) if !only.contains("*") => only.iter().map(String::as_str).collect(),
            _ if self.allowed.is_empty() => vec!["*"],
            _ => self.allowed.iter().map(String::as_str).collect(),
        };
        let is_shown = |tool: &&str| self.only.as_ref().is_none_or(|only| among(only, tool));
        let asked = self.asked.iter().map(String::as_str);
        wanted.extend(asked.filter(|tool| !tool.contains('*')).filter(is_shown));
        wanted.retain(|tool| is_listable(tool) && !among(&self.denied, tool));
        let mut listed: BTreeMap<&str, Listing> = (wanted.into_iter())
            .map(|tool| match tool {
                _ if tool.contains('*') => (tool, Listing::Fill),
                _ if among(&self.asked, tool) => (tool, Listing::Ask),
                _ => (tool, Listing::Allow),
            })
            .collect();
        // What is not listed is denied, so a denying wildcard matters only beside one that fills.
        let fills = listed.values().any(|listing| *listing == Listing::Fill);
        let denied = self
            .denied
            .iter()
            .filter(|tool| is_listable(tool) && (fills || !tool.contains('*')));
        listed.extend(denied.map(|tool| (tool.as_str(), Listing::Deny)));
        match listed.len() {
            0 => [("*", Listing::Deny)].into(),
            1 if listed.get("*") == Some(&Listing::Fill) => BTreeMap::new(),
            _ => listed,
        }
    }

    pub fn has_gaps(&self) -> bool {
        let listed = self.listed();
        listed.is_empty() || listed.keys().any(|tool| tool.contains('*'))
    }

    pub fn notes(&self) -> Vec<String> {
        let named = self.allowed.iter().chain(self.only.iter().flatten());
        let unlistable = named.filter(|tool| !is_listable(tool)).count();
        let asked = self
            .asked
            .iter()
            .filter(|tool| tool.contains('*') && self.has_gaps());
        let asked = asked.map(|tools| {
            format!(
                "the host asks before `{}`; give those tools `decision: ask` once they are listed",
                excerpt(tools)
            )
        });
        let unlistable = (unlistable > 0).then(|| {
            format!("{unlistable} of its allowed tools had names that a policy cannot list")
        });
        asked.chain(unlistable).collect()
    }

    /// What either names as allowed is allowed, unless one of them denies it.
    pub fn absorb(&mut self, other: Self) {
        self.allowed.extend(other.allowed);
        self.asked.extend(other.asked);
        self.denied.extend(other.denied);
        self.only = match (self.only.take(), other.only) {
            (Some(ours), Some(theirs)) => Some(&ours | &theirs),
            (ours, theirs) => ours.or(theirs),
        };
    }
}

fn is_listable(tool: &str) -> bool {
    Draft::can_list(&tool.replace('*', "x"))
}
