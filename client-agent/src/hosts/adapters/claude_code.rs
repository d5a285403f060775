//! Claude Code. VS Code and Copilot CLI read its `.mcp.json` too.

use super::*;

const MOVED_BY: &[(&str, &str)] = &[("CLAUDE_CONFIG_DIR", "")];
const USER: Folder = Folder::everywhere("~/.claude").moved_by(MOVED_BY);
const SYSTEM: Folder = Folder::by_system(
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
    "%ProgramFiles%/ClaudeCode",
);

pub static HOST: Host = Host {
    id: "claude-code",
    name: "Claude Code",
    folder: USER,
    places: &[
        Place::user(Folder::everywhere("~").moved_by(MOVED_BY), ".claude.json"),
        Place::project(".mcp.json"),
        // By marketplace, plugin and version. The marketplaces' own folders hold plugins that are not installed.
        Place::plugin(USER, "plugins/cache/*/*/*/.mcp.json"),
        Place::plugin(USER, "plugins/cache/*/*/*/.claude-plugin/plugin.json"),
        Place::managed(SYSTEM, "managed-mcp.json"),
    ],
    roots: &[&["mcpServers"], &["projects", "*", "mcpServers"]],
    shape: Shape::Typed,
    references: &[Reference::Braced],
    inherits: Inherits::All,
    switch: Switch::None,
    capabilities: Capabilities {
        list_changed: Support::Yes,
        elicitation: Support::Yes,
        restarts: Support::Yes,
        allow_list: Support::Yes,
    },
    read_only: false,
    tested: true,
};
