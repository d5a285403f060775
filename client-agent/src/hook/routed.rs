//! Which server's tool a call through the router is for, so that guards and reports can name it.

use mcp_roster_policy::{ServerName, VerifiedPolicy};

use super::{
    dialect::Dialect,
    names,
    payload::{Call, Origin},
};
use crate::{hosts::program_name, shim::naming};

/// Whether it is the `call` of `router --discover`, whose input holds another call.
pub fn is_wrapped(dialect: Dialect, key: &str, call: &Call, origin: &Origin) -> bool {
    match &origin.tool {
        Some(exact) => exact == naming::CALL,
        None => names::is(dialect, key, naming::CALL, &call.tool),
    }
}

/// As `server/tool`, each tool that a call to the router under `key` may be for.
pub fn targets(
    dialect: Dialect,
    key: &str,
    call: &Call,
    origin: &Origin,
    policy: &VerifiedPolicy,
) -> Vec<String> {
    let exact = match is_wrapped(dialect, key, call, origin) {
        true => call.input["tool"].as_str(),
        false => origin.tool.as_deref(),
    };
    if let Some(name) = exact {
        return Vec::from_iter(resolve(name, policy));
    }
    // Only the entries whose names show in the host's are parsed, unless it may have cut them out.
    let folded = |text: &str| text.to_lowercase().replace('-', "_");
    let shown = folded(&call.tool);
    let servers = policy.names().filter(|server| {
        shown.len() >= names::LONG || shown.contains(&format!("{}__", folded(server.as_str())))
    });
    let targets = servers.flat_map(|server| {
        let mut tools = tools_of(&server, policy);
        tools.retain(|tool| names::is(dialect, key, &naming::routed(&server, tool), &call.tool));
        tools
            .into_iter()
            .map(move |tool| format!("{server}/{tool}"))
    });
    targets.collect()
}

/// The same for each `roster tools call` among the words of a shell command.
pub fn in_command(words: &[impl AsRef<str>], policy: &VerifiedPolicy) -> Vec<String> {
    let words = words.iter().map(|word| word.as_ref().trim());
    let words = Vec::from_iter(words.filter(|word| !word.starts_with('-')));
    let targets = words.windows(4).filter_map(|words| match words {
        [program, "tools", "call", name] if program_name(program) == "roster" => {
            resolve(name, policy)
        }
        _ => None,
    });
    targets.collect()
}

fn resolve(name: &str, policy: &VerifiedPolicy) -> Option<String> {
    let (server, rest) = naming::split(name)?;
    let tools = tools_of(&server, policy);
    Some(format!(
        "{server}/{}",
        naming::original(&server, rest, tools.iter())
    ))
}

/// Those in its entry, granted or not. Whether it may run is the router's to say.
fn tools_of(server: &ServerName, policy: &VerifiedPolicy) -> Vec<String> {
    let entry = policy.server_at(server, 0);
    entry.map_or_else(|_| Vec::new(), |entry| entry.tools.into_keys().collect())
}
