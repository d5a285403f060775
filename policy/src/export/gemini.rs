//! Gemini CLI's system settings. Its list admits by name alone, so each name is also defined here,
//! which overrides whatever a user keeps under it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    Export, ExportError, Options, choose, listed,
    managed::{Fleet, ROUTERS},
};
use crate::{Policy, Server};

const PATHS: [&str; 3] = [
    "/etc/gemini-cli/settings.json",
    "/Library/Application Support/GeminiCli/settings.json",
    r"C:\ProgramData\gemini-cli\settings.json",
];

/// Gemini always passes these on, and an entry that sets one counts as redirecting the shim.
const INHERITED: [&str; 3] = ["HOME", "PATH", "USERPROFILE"];

pub fn render(policy: &Policy, options: &Options) -> Result<Export, ExportError> {
    let fleet = Fleet::new(policy, options)?;
    let mut notes = fleet.unadmitted();
    let needed: BTreeSet<&str> = fleet.servers().flat_map(|(_, it)| variables(it)).collect();
    // Gemini takes an empty list for none at all, and would admit every server.
    let router = options
        .router
        .as_deref()
        .or(fleet.servers().next().is_none().then_some("all"));
    let entries: BTreeMap<&str, Value> = match router {
        Some(mode) => {
            let modes = [("all", ROUTERS[0]), ("discover", ROUTERS[1])];
            let (key, args) = choose("router", mode, &modes)?;
            [(key, entry(&fleet, args, &needed))].into()
        }
        None => {
            notes.push("Gemini starts every server defined here, for every user, so the router is not admitted beside them. To have it in their place, export with the option `router`".to_owned());
            let shims = fleet.servers().map(|(name, it)| (name.as_str(), it));
            shims
                .map(|(name, it)| (name, entry(&fleet, &["run", name], &variables(it))))
                .collect()
        }
    };
    let allowed: Vec<_> = entries.keys().collect();
    let settings = json!({"mcp": {"allowed": allowed}, "mcpServers": entries, "hooksConfig": {"enabled": true}, "hooks": fleet.hooks("gemini")});
    notes.extend(listed(&needed).map(|names| {
        format!("these entries replace a user's own, `env` included, so {names} must be set where Gemini starts. One that is unset arrives empty")
    }));
    notes.extend([
        "an entry under any other key is refused, even if it runs the shim, so tools are named after the policy's names".to_owned(),
        "Gemini reads one such file, which a user can redirect with GEMINI_CLI_SYSTEM_SETTINGS_PATH. If you have one already, merge these keys into it".to_owned(),
    ]);
    Ok(fleet.json_file(PATHS, &settings, notes))
}

/// Gemini withholds variables that look like secrets, unless the entry names them.
fn entry(fleet: &Fleet<'_>, args: &[&str], variables: &BTreeSet<&str>) -> Value {
    let mut entry = json!({"command": fleet.agent, "args": args});
    for name in variables {
        entry["env"][name] = json!(format!("${{{name}}}"));
    }
    entry
}

fn variables(server: &Server) -> BTreeSet<&str> {
    let templates = server.launch.templates();
    // Those in path rules are left out: one that arrived empty would change what the rule covers.
    let names = templates.into_iter().flat_map(|it| it.variables());
    names
        .map(|(name, _)| name)
        .filter(|name| !INHERITED.contains(name))
        .collect()
}
