//! Claude Desktop.

use super::*;

const USER: Folder = Folder::by_system(
    "$XDG_CONFIG_HOME/Claude",
    "~/Library/Application Support/Claude",
    "%APPDATA%/Claude",
);
/// Windows gives a packaged app its own copy of `%APPDATA%`, and it then reads no other.
const PACKAGED: Folder = Folder::by_system("", "", "%LOCALAPPDATA%/Packages");

pub static HOST: Host = Host {
    id: "claude-desktop",
    name: "Claude Desktop",
    folder: USER,
    places: &[
        Place::user(
            PACKAGED,
            "Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
        ),
        Place::user(USER, "claude_desktop_config.json"),
    ],
    roots: &[&["mcpServers"]],
    shape: Shape::Plain,
    references: &[],
    inherits: Inherits::Named,
    switch: Switch::None,
    capabilities: Capabilities {
        list_changed: Support::Unknown,
        elicitation: Support::Unknown,
        restarts: Support::Unknown,
        allow_list: Support::No,
    },
    read_only: false,
    tested: false,
};
