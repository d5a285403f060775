//! Continue. It is no longer maintained, so Roster only reads its files.

use super::*;

const USER: Folder = Folder::everywhere("~/.continue").moved_by(&[("CONTINUE_GLOBAL_DIR", "")]);

pub static HOST: Host = Host {
    id: "continue",
    name: "Continue",
    folder: USER,
    places: &[
        Place::user(USER, "config.yaml"),
        Place::user(USER, "config.json"),
        Place::user(USER, "mcpServers/*.yaml"),
        Place::user(USER, "mcpServers/*.yml"),
        Place::user(USER, "mcpServers/*.json"),
        Place::project(".continue/mcpServers/*.yaml"),
        Place::project(".continue/mcpServers/*.yml"),
        Place::project(".continue/mcpServers/*.json"),
    ],
    roots: &[
        &["mcpServers"],
        &["experimental", "modelContextProtocolServers"],
    ],
    shape: Shape::ListItem,
    references: &[Reference::Secret],
    inherits: Inherits::Named,
    switch: Switch::None,
    capabilities: Capabilities {
        list_changed: Support::No,
        elicitation: Support::No,
        restarts: Support::Unknown,
        allow_list: Support::No,
    },
    read_only: true,
    tested: false,
};
