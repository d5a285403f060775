//! Zed. Its entries are in the editor's main settings.

use super::*;

const USER: Folder = Folder::by_system("$XDG_CONFIG_HOME/zed", "~/.config/zed", "%APPDATA%/Zed");

pub static HOST: Host = Host {
    id: "zed",
    name: "Zed",
    folder: USER,
    places: &[
        Place::user(USER, "settings.json"),
        Place::project(".zed/settings.json"),
    ],
    roots: &[&["context_servers"]],
    shape: Shape::Plain,
    references: &[],
    inherits: Inherits::All,
    switch: Switch::Enabled,
    capabilities: Capabilities {
        list_changed: Support::Yes,
        elicitation: Support::No,
        restarts: Support::Unknown,
        allow_list: Support::No,
    },
    read_only: false,
    tested: false,
};
