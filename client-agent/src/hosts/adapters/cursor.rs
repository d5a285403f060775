//! Cursor.

use super::*;

const USER: Folder = Folder::everywhere("~/.cursor");

pub static HOST: Host = Host {
    id: "cursor",
    name: "Cursor",
    folder: USER,
    places: &[
        Place::user(USER, "mcp.json"),
        Place::project(".cursor/mcp.json"),
    ],
    roots: &[&["mcpServers"]],
    shape: Shape::Typed,
    references: &[Reference::Env],
    inherits: Inherits::Named,
    switch: Switch::None,
    capabilities: Capabilities {
        list_changed: Support::Unknown,
        elicitation: Support::Yes,
        restarts: Support::Unknown,
        allow_list: Support::No,
    },
    read_only: false,
    tested: false,
};
