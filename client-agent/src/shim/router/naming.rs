//! The names under which the router offers a server's tool.

use std::collections::BTreeMap;

use mcp_roster_policy::{Digest, ServerName, export::naming::plain};

/// The tool of `--discover` that calls another.
pub const CALL: &str = "call";

/// No server's name has a `_`, so the first of these ends it.
const SEPARATOR: &str = "__";
/// Models take 64 characters, and hosts put up to 13 in front, as in `mcp__roster__`.
const LONGEST: usize = 51;
const MARK: usize = 6;

/// `SERVER__TOOL`. One that a host would refuse is mended, and ends in a digest of the tool's name.
pub fn routed(server: &ServerName, tool: &str) -> String {
    let whole = format!("{server}{SEPARATOR}{tool}");
    let mut name = plain(&whole);
    if name != whole || name.len() > LONGEST {
        name.truncate(LONGEST - MARK - 1);
        name = format!("{name}_{}", &Digest::of(tool).to_string()[..MARK]);
    }
    name
}

/// The server in `SERVER/TOOL` or `SERVER__TOOL`, and the rest.
pub fn split(name: &str) -> Option<(ServerName, &str)> {
    ["/", SEPARATOR].into_iter().find_map(|separator| {
        let (server, rest) = name.split_once(separator)?;
        Some((server.parse().ok()?, rest)).filter(|_| !rest.is_empty())
    })
}

/// The tool that `rest` stands for: itself, unless it is the mended name of one of `known`.
pub fn original<'a>(
    server: &ServerName,
    rest: &'a str,
    mut known: impl Iterator<Item = &'a String> + Clone,
) -> &'a str {
    if known.clone().any(|tool| tool == rest) {
        return rest;
    }
    let name = format!("{server}{SEPARATOR}{rest}");
    let mended = known.find(|tool| routed(server, tool) == name);
    mended.map_or(rest, String::as_str)
}

/// Which of `known` each routed name stands for, as [`original`] has it. Two may be mended alike.
pub fn owners<'a>(
    server: &ServerName,
    known: impl Iterator<Item = &'a String>,
) -> BTreeMap<String, &'a String> {
    let mut owners = BTreeMap::new();
    for tool in known {
        let name = routed(server, tool);
        if split(&name).is_some_and(|(_, rest)| rest == tool) || !owners.contains_key(&name) {
            owners.insert(name, tool);
        }
    }
    owners
}
