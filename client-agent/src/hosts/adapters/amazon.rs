//! Amazon Q, and Kiro, which succeeds it. An agent's file has servers of its own.

use super::*;

const Q_USER: Folder = Folder::everywhere("~/.aws/amazonq");
const KIRO_USER: Folder = Folder::everywhere("~/.kiro");

pub static Q: Host = Host {
    id: "amazon-q",
    name: "Amazon Q",
    folder: Q_USER,
    places: &[
        Place::user(Q_USER, "mcp.json"),
        Place::user(Q_USER, "default.json"),
        Place::user(Q_USER, "agents/*.json"),
        Place::user(Q_USER, "cli-agents/*.json"),
        Place::project(".amazonq/mcp.json"),
        Place::project(".amazonq/default.json"),
        Place::project(".amazonq/agents/*.json"),
        Place::project(".amazonq/cli-agents/*.json"),
    ],
    roots: &[&["mcpServers"]],
    shape: Shape::Plain,
    references: &[Reference::Env],
    inherits: Inherits::All,
    switch: Switch::Disabled,
    capabilities: Capabilities {
        list_changed: Support::Yes,
        elicitation: Support::No,
        restarts: Support::Unknown,
        allow_list: Support::No,
    },
    read_only: false,
    tested: false,
};

pub static KIRO: Host = Host {
    id: "kiro",
    name: "Kiro",
    folder: KIRO_USER,
    places: &[
        Place::user(KIRO_USER, "settings/mcp.json"),
        Place::user(KIRO_USER, "agents/*.json"),
        Place::project(".kiro/settings/mcp.json"),
        Place::project(".kiro/agents/*.json"),
        Place::plugin(KIRO_USER, "powers/installed/*/mcp.json"),
    ],
    roots: &[&["mcpServers"], &["powers", "mcpServers"]],
    shape: Shape::Plain,
    references: &[Reference::Braced],
    inherits: Inherits::Named,
    switch: Switch::Disabled,
    capabilities: Capabilities {
        list_changed: Support::Unknown,
        elicitation: Support::Unknown,
        restarts: Support::Unknown,
        allow_list: Support::No,
    },
    read_only: false,
    tested: false,
};
