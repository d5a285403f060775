//! The variables that the shim reads in order to run a server.

use std::collections::BTreeMap;

use mcp_roster_policy::{Server, Template};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It has a default.
    Optional,
    /// Without it the server does not start, or a path rule refuses every call.
    Required,
}

pub fn of(server: &Server) -> BTreeMap<&str, Need> {
    let mut templates = server.launch.templates();
    let rules = server
        .tools
        .values()
        .flat_map(|tool| tool.arguments.values());
    templates.extend(rules.flat_map(|rule| rule.allow_paths.iter().chain(&rule.deny_paths)));
    let mut needs = BTreeMap::new();
    for (name, default) in templates.into_iter().flat_map(Template::variables) {
        let need = default.map_or(Need::Required, |_| Need::Optional);
        let known = needs.entry(name).or_insert(need);
        *known = need.max(*known);
    }
    needs
}
