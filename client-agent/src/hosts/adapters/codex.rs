//! OpenAI Codex: the CLI, the IDE extension and the desktop app.

use super::*;

const USER: Folder = Folder::everywhere("~/.codex").moved_by(&[("CODEX_HOME", "")]);
const SYSTEM: Folder = Folder::by_system("/etc/codex", "/etc/codex", "%ProgramData%/OpenAI/Codex");

pub static HOST: Host = Host {
    id: "codex",
    name: "Codex",
    folder: USER,
    places: &[
        Place::user(USER, "config.toml"),
        Place::project(".codex/config.toml"),
        Place::plugin(USER, "plugins/cache/*/*/*/.mcp.json"),
        Place::plugin(USER, "plugins/cache/*/*/*/.codex-plugin/plugin.json"),
        Place::managed(SYSTEM, "config.toml"),
        Place::managed(SYSTEM, "managed_config.toml"),
    ],
    roots: &[&["mcp_servers"]],
    shape: Shape::Plain,
    references: &[],
    inherits: Inherits::Listed("env_vars"),
    switch: Switch::Enabled,
    capabilities: Capabilities {
        list_changed: Support::No,
        elicitation: Support::Yes,
        restarts: Support::No,
        allow_list: Support::Yes,
    },
    read_only: false,
    tested: true,
};
