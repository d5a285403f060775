//! Gemini CLI. It keeps variables with secret-looking names from a server, unless `env` names them.

use super::*;

const USER: Folder = Folder::everywhere("~/.gemini").moved_by(&[("GEMINI_CLI_HOME", ".gemini")]);
const SYSTEM: Folder = Folder::by_system(
    "/etc/gemini-cli",
    "/Library/Application Support/GeminiCli",
    "%ProgramData%/gemini-cli",
);

pub static HOST: Host = Host {
    id: "gemini",
    name: "Gemini CLI",
    folder: USER,
    places: &[
        Place::user(USER, "settings.json"),
        Place::project(".gemini/settings.json"),
        Place::plugin(USER, "extensions/*/gemini-extension.json"),
        Place::managed(SYSTEM, "settings.json").named_by("GEMINI_CLI_SYSTEM_SETTINGS_PATH"),
        Place::managed(SYSTEM, "system-defaults.json").named_by("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"),
    ],
    roots: &[&["mcpServers"]],
    shape: Shape::Plain,
    references: &[Reference::Braced, Reference::Bare],
    inherits: Inherits::Named,
    switch: Switch::None,
    capabilities: Capabilities {
        list_changed: Support::Yes,
        elicitation: Support::No,
        restarts: Support::No,
        allow_list: Support::Yes,
    },
    read_only: false,
    tested: true,
};
