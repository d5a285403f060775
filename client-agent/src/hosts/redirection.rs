//! Variables by which an entry could make the shim or a runtime run something else.

use std::collections::BTreeSet;

use mcp_roster_policy::{Server, Source};

use super::{Identity, Kind, comparison::Difference, variables};

/// These steer the shim itself, so no policy can hand them to the user. A `*` ends a prefix.
const STEER_THE_SHIM: &[&str] = &[
    "ROSTER_*",
    "HOME",
    "USERPROFILE",
    "PATH",
    "PATHEXT",
    "LD_*",
    "DYLD_*",
];
/// These make a runtime load other code.
const STEER_A_RUNTIME: &[&str] = &[
    "NODE_OPTIONS",
    "NODE_PATH",
    "NPM_CONFIG_NODE_OPTIONS",
    "NPM_CONFIG_USERCONFIG",
    "NPM_CONFIG_GLOBALCONFIG",
    "NPM_CONFIG_SCRIPT_SHELL",
    "NPM_CONFIG_PACKAGE",
    "NPM_CONFIG_CALL",
    "BUN_OPTIONS",
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONSTARTUP",
    "PYTHONUSERBASE",
    "UV_CONFIG_FILE",
    "UV_OVERRIDE",
    "UV_CONSTRAINT",
    "UV_ENV_FILE",
    "PIP_CONFIG_FILE",
    "BASH_ENV",
    "ZDOTDIR",
    "JAVA_TOOL_OPTIONS",
    "DOTNET_STARTUP_HOOKS",
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "CONTAINER_HOST",
];
/// LaunchDarkly's servers take these, and the loader does not.
const LOOK_ALIKES: &[&str] = &["LD_API_*", "LD_ACCESS_*", "LD_SDK_*", "LD_PROJECT_*"];

/// Each such variable that `identity` sets, unless it only passes it on or `server` asks for it.
pub fn differences(identity: &Identity, server: Option<&Server>) -> Vec<Difference> {
    let redirects = |name: &str| {
        (steers_the_shim(name) && identity.kind == Kind::Roster)
            || (steers(name) && !server.is_some_and(|server| asks_for(server, name)))
    };
    let set = identity
        .env
        .iter()
        .filter(|(name, value)| redirects(name) && !variables::passes_on(name, value));
    // A container has a home and a path of its own, but its runtime loads code as any other does.
    let inside = identity.options.container_env.keys().filter(|name| {
        let is_declared = server.is_some_and(|server| server.launch.env.contains_key(*name));
        (is_among(STEER_A_RUNTIME, name) || *name == "LD_PRELOAD") && !is_declared
    });
    let names: BTreeSet<_> = set.map(|(name, _)| name).chain(inside).collect();
    let differ = |name| Difference::in_words(&format!("env.{name}"), "not set", "set");
    names.into_iter().map(differ).collect()
}

/// Whether a variable of this name can redirect the shim or a runtime.
pub fn steers(name: &str) -> bool {
    steers_the_shim(name) || is_among(STEER_A_RUNTIME, name)
}

pub fn steers_the_shim(name: &str) -> bool {
    is_among(STEER_THE_SHIM, name) && !is_among(LOOK_ALIKES, name)
}

fn asks_for(server: &Server, name: &str) -> bool {
    let launch = &server.launch;
    // A container's variables are its own, and those of the entry are the engine's.
    !matches!(launch.source, Source::Oci(_)) && launch.env.contains_key(name)
}

/// Windows ignores letter case in these names, and so does npm.
fn is_among(patterns: &[&str], name: &str) -> bool {
    let name = name.to_uppercase();
    patterns
        .iter()
        .any(|pattern| super::machine::fits(pattern, &name))
}
