//! Windsurf, and Devin, which succeeds it.

use super::*;

const USER: Folder = Folder::everywhere("~/.codeium/windsurf");
const DEVIN: Folder = Folder::by_system(
    "$XDG_CONFIG_HOME/devin",
    "$XDG_CONFIG_HOME/devin",
    "%APPDATA%/devin",
);

pub static HOST: Host = Host {
    id: "windsurf",
    name: "Windsurf",
    folder: USER,
    places: &[
        Place::user(USER, "mcp_config.json"),
        Place::user(Folder::everywhere("~/.codeium"), "mcp_config.json"),
        Place::user(DEVIN, "mcp_config.json"),
        Place::user(DEVIN, "config.json"),
        Place::project(".devin/mcp_config.json"),
        Place::new(
            Scope::Local,
            Folder::PROJECT,
            ".devin/mcp_config.local.json",
        ),
        Place::project(".devin/config.json"),
        Place::new(Scope::Local, Folder::PROJECT, ".devin/config.local.json"),
    ],
    roots: &[&["mcpServers"]],
    shape: Shape::Plain,
    references: &[Reference::Env],
    inherits: Inherits::Named,
    switch: Switch::Disabled,
    capabilities: Capabilities {
        list_changed: Support::Unknown,
        elicitation: Support::Unknown,
        restarts: Support::Unknown,
        allow_list: Support::No,
    },
    read_only: false,
    tested: false,
};
