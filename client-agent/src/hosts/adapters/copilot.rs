//! GitHub Copilot CLI.

use super::*;

const USER: Folder = Folder::everywhere("~/.copilot").moved_by(&[("COPILOT_HOME", "")]);

pub static HOST: Host = Host {
    id: "copilot",
    name: "Copilot CLI",
    folder: USER,
    places: &[
        Place::user(USER, "mcp-config.json"),
        Place::project(".github/mcp.json"),
        Place::plugin(USER, "installed-plugins/*/*/.mcp.json"),
    ],
    roots: &[&["mcpServers"]],
    shape: Shape::WithTools,
    references: &[Reference::Braced, Reference::Bare],
    inherits: Inherits::Named,
    switch: Switch::None,
    capabilities: Capabilities {
        list_changed: Support::Yes,
        elicitation: Support::Yes,
        restarts: Support::Unknown,
        allow_list: Support::Yes,
    },
    read_only: false,
    tested: true,
};
