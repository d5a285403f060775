//! How each host names a server's tool to its model.
//!
//! Hosts replace characters and cut long names, so a name cannot be taken apart again. Known names
//! are mapped forward and compared.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use mcp_roster_policy::export::naming::{self, is_kept, replaced};

use super::{deed, dialect::Dialect};

/// From this length on, hosts shorten names in ways that differ by release.
pub const LONG: usize = 63;

/// Whether `name` has the form of a server's tool.
pub fn is_of_a_server(dialect: Dialect, name: &str) -> bool {
    match dialect {
        Dialect::Copilot => name.contains('-') || name.starts_with("mcp_"),
        Dialect::Cline => name.contains("__") || name.len() > LONG,
        Dialect::OpenCode => name.contains('_') && deed::action_of(name).is_none(),
        Dialect::AmazonQ | Dialect::Kiro => name.starts_with('@') || name.starts_with("mcp_"),
        Dialect::Devin => name.starts_with("mcp__") || name == "mcp_call_tool",
        _ => name.starts_with("mcp_"),
    }
}

/// Whether `name` could be of a tool of the server `key`.
pub fn could_be_of(dialect: Dialect, key: &str, name: &str) -> bool {
    let kept = match dialect {
        Dialect::Gemini if name.contains("...") => 30,
        Dialect::Cline | Dialect::Copilot if name.len() > LONG => 55,
        _ => usize::MAX,
    };
    let start: String = whole(dialect, key, "", name).chars().take(kept).collect();
    name.starts_with(&start)
}

/// Whether `name` is what the host calls `tool` of the server `key`.
pub fn is(dialect: Dialect, key: &str, tool: &str, name: &str) -> bool {
    let whole = whole(dialect, key, tool, name);
    // Every form but Amazon Q's is ASCII by now, so it can be cut at any byte.
    let cut = |length: usize| &whole[..whole.len().min(length)];
    match dialect {
        Dialect::Gemini => name == naming::gemini(key, tool),
        Dialect::VsCode | Dialect::Copilot => name == cut(64),
        Dialect::Cline if whole.len() > 64 || whole != format!("{key}__{tool}") => {
            let raw = format!("{key}__{tool}");
            let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, raw.as_bytes());
            let hash = hash.as_ref()[..4].iter().map(|byte| format!("{byte:02x}"));
            name == format!("{}_{}", cut(55), hash.collect::<String>())
        }
        _ => name == whole,
    }
}

/// The name before any cut. `like` picks the form, where a host has two.
fn whole(dialect: Dialect, key: &str, tool: &str, like: &str) -> String {
    match dialect {
        Dialect::ClaudeCode | Dialect::Devin | Dialect::Cursor | Dialect::Windsurf => {
            naming::claude_code(key, tool)
        }
        Dialect::Codex => naming::codex(key, tool),
        Dialect::Gemini => naming::gemini_uncut(key, tool),
        Dialect::OpenCode => naming::opencode(key, tool),
        Dialect::Copilot => replaced(&format!("{key}-{tool}"), "-", "-"),
        Dialect::Cline => in_runs(&format!("{key}__{tool}"), "-"),
        Dialect::VsCode => {
            let server = in_runs(&key.to_lowercase(), "-.");
            let server = &server[..server.len().min(13)];
            let start = replaced(&format!("mcp_{server}"), "-", "_");
            // Servers of one name are numbered.
            let rest = like.strip_prefix(&start).unwrap_or_default();
            let number: String = rest.chars().take_while(char::is_ascii_digit).collect();
            replaced(&format!("{start}{number}_{tool}"), "-", "_")
        }
        // Kiro's editor, which differs from its command line.
        Dialect::AmazonQ | Dialect::Kiro if like.starts_with("mcp_") => {
            replaced(&format!("mcp_{key}_{tool}").to_lowercase(), "", "_")
        }
        Dialect::AmazonQ | Dialect::Kiro => format!("@{key}/{tool}"),
    }
}

/// `text` with one `_` for each run of characters that are not kept.
fn in_runs(text: &str, also: &str) -> String {
    let mut chars: Vec<_> = text
        .chars()
        .map(|c| is_kept(c, also).then_some(c))
        .collect();
    chars.dedup_by(|a, b| a.is_none() && b.is_none());
    chars.into_iter().map(|c| c.unwrap_or('_')).collect()
}
