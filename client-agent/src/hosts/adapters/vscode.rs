//! VS Code, with GitHub Copilot.

use super::*;

pub const USER: Folder = Folder::by_system(
    "$XDG_CONFIG_HOME/Code/User",
    "~/Library/Application Support/Code/User",
    "%APPDATA%/Code/User",
)
.moved_by(&[
    ("VSCODE_PORTABLE", "user-data/User"),
    ("VSCODE_APPDATA", "Code/User"),
]);
const INSIDERS: Folder = Folder::by_system(
    "$XDG_CONFIG_HOME/Code - Insiders/User",
    "~/Library/Application Support/Code - Insiders/User",
    "%APPDATA%/Code - Insiders/User",
);
/// The far end of a window that is open over SSH, in WSL or in a container.
const REMOTE: Folder = Folder::everywhere("~/.vscode-server/data/User");

pub static HOST: Host = Host {
    id: "vscode",
    name: "VS Code",
    folder: USER,
    places: &[
        Place::user(USER, "mcp.json"),
        Place::user(USER, "profiles/*/mcp.json"),
        Place::user(USER, "settings.json"),
        Place::user(INSIDERS, "mcp.json"),
        Place::user(REMOTE, "mcp.json"),
        Place::project(".vscode/mcp.json"),
        Place::project(".vscode/settings.json"),
        Place::project("*.code-workspace"),
        Place::project(".devcontainer/devcontainer.json"),
    ],
    roots: &[
        &["servers"],
        &["mcp", "servers"],
        &["settings", "mcp", "servers"],
        &["customizations", "vscode", "mcp", "servers"],
    ],
    shape: Shape::Typed,
    references: &[Reference::Env],
    inherits: Inherits::All,
    switch: Switch::None,
    capabilities: Capabilities {
        list_changed: Support::Yes,
        elicitation: Support::Yes,
        restarts: Support::Unknown,
        allow_list: Support::Yes,
    },
    read_only: false,
    tested: false,
};
