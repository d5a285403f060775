//! OpenCode.

use super::*;

const USER: Folder = Folder::everywhere("$XDG_CONFIG_HOME/opencode");
/// Read beside the user's folder, not in its place.
const EXTRA: Folder = Folder::everywhere("~/.opencode").moved_by(&[("OPENCODE_CONFIG_DIR", "")]);
const SYSTEM: Folder = Folder::by_system(
    "/etc/opencode",
    "/Library/Application Support/opencode",
    "%ProgramData%/opencode",
);

pub static HOST: Host = Host {
    id: "opencode",
    name: "OpenCode",
    folder: USER,
    places: &[
        Place::user(USER, "opencode.json").named_by("OPENCODE_CONFIG"),
        Place::user(USER, "opencode.jsonc"),
        Place::user(USER, "config.json"),
        Place::user(EXTRA, "opencode.json"),
        Place::user(EXTRA, "opencode.jsonc"),
        Place::project("opencode.json"),
        Place::project("opencode.jsonc"),
        Place::project(".opencode/opencode.json"),
        Place::project(".opencode/opencode.jsonc"),
        Place::managed(SYSTEM, "opencode.json"),
        Place::managed(SYSTEM, "opencode.jsonc"),
    ],
    roots: &[&["mcp"]],
    shape: Shape::CommandList,
    references: &[Reference::Curly],
    inherits: Inherits::All,
    switch: Switch::Enabled,
    capabilities: Capabilities {
        list_changed: Support::Yes,
        elicitation: Support::No,
        restarts: Support::No,
        allow_list: Support::No,
    },
    read_only: false,
    tested: true,
};
