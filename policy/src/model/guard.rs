//! Rules for a host's own tools, which hooks enforce.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::words::words;
use crate::Template;

/// A rule for a host's tool calls. It applies to a call that meets every condition given.
///
/// Unknown keys are refused even in the stored form, since one could widen what the guard covers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Guard {
    /// Its name, which no other guard has.
    pub name: String,
    /// What the call does. Empty for any, in a guard that has `tools`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub actions: BTreeSet<GuardAction>,
    /// Globs, one of which a path in the call must match or lie below.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<Template>,
    /// A regular expression that must be found in a text of the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matches: Option<String>,
    /// What happens before the call. A guard has this or `after`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<GuardDecision>,
    /// What the model or the user is told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A program and its arguments, run after the call. Its failure is fed back to the model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// The hosts that it is for, from [`Guard::HOSTS`]. Empty for all.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub hosts: BTreeSet<String>,
    /// The tools that it is for, by the host's name or as `server/tool`, with `*` for any text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    /// A relative path that must exist in the project.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when_exists: Option<String>,
}

words! {
    /// What a tool call does.
    GuardAction {
        /// It reads, lists or searches files.
        Read = "read",
        /// It creates, changes, moves or deletes files.
        Write = "write",
        /// It runs a command.
        Shell = "shell",
        /// It fetches from the web, or searches it.
        Fetch = "fetch",
        /// It calls a tool of an MCP server.
        Mcp = "mcp",
    }
}

words! {
    /// What a guard does to a call, strongest first.
    GuardDecision {
        /// The call is refused.
        Deny = "deny",
        /// The user is asked. Where a host cannot ask, the call is refused.
        Ask = "ask",
        /// The call goes ahead, and the user and the model are warned.
        Warn = "warn",
        /// The call goes ahead, and the model is given the message.
        Context = "context",
    }
}

impl Guard {
    /// The hosts that have hooks.
    pub const HOSTS: &[&str] = &[
        "claude-code",
        "cursor",
        "vscode",
        "copilot",
        "codex",
        "gemini",
        "opencode",
        "windsurf",
        "cline",
        "amazon-q",
        "kiro",
    ];
}
