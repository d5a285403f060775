//! Cline: the extension and the CLI.

use super::*;

const USER: Folder =
    Folder::everywhere("~/.cline/data").moved_by(&[("CLINE_DATA_DIR", ""), ("CLINE_DIR", "data")]);

pub static HOST: Host = Host {
    id: "cline",
    name: "Cline",
    folder: USER,
    places: &[
        Place::user(USER, "settings/cline_mcp_settings.json").named_by("CLINE_MCP_SETTINGS_PATH"),
        Place::user(
            vscode::USER,
            "globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
        ),
        // The extension runs in every editor that derives from VS Code.
        Place::user(
            Folder::by_system(
                "$XDG_CONFIG_HOME",
                "~/Library/Application Support",
                "%APPDATA%",
            ),
            "*/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
        ),
        Place::user(
            Folder::everywhere("~/Documents/Cline/MCP"),
            "cline_mcp_settings.json",
        ),
    ],
    roots: &[&["mcpServers"]],
    shape: Shape::Plain,
    references: &[Reference::Env],
    inherits: Inherits::Named,
    switch: Switch::Disabled,
    capabilities: Capabilities {
        list_changed: Support::Unknown,
        elicitation: Support::No,
        restarts: Support::Unknown,
        allow_list: Support::No,
    },
    read_only: false,
    tested: false,
};
