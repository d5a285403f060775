//! The names under which hosts show a server's tool, in their allow-lists and to their hooks alike.

/// Gemini CLI takes the middle out of a longer name.
const LONGEST_IN_GEMINI: usize = 63;

pub fn claude_code(key: &str, tool: &str) -> String {
    plain(&format!("mcp__{key}__{tool}"))
}

/// The key that Claude Code gives a connector of the user's account.
pub fn of_claude_account(connector: &str) -> String {
    format!("claude.ai {connector}")
}

pub fn codex(key: &str, tool: &str) -> String {
    replaced(&format!("mcp__{key}__{tool}"), "", "_")
}

pub fn gemini(key: &str, tool: &str) -> String {
    let name = gemini_uncut(key, tool);
    match name.len() {
        ..=LONGEST_IN_GEMINI => name,
        length => format!("{}...{}", &name[..30], &name[length - 30..]),
    }
}

pub fn gemini_uncut(key: &str, tool: &str) -> String {
    let name = format!("{key}_{tool}");
    let name = name.strip_prefix("mcp_").unwrap_or(&name);
    replaced(&format!("mcp_{name}"), "-.:", "_")
}

pub fn opencode(key: &str, tool: &str) -> String {
    plain(&format!("{key}_{tool}"))
}

/// `text` in the alphabet of most hosts.
pub fn plain(text: &str) -> String {
    replaced(text, "-", "_")
}

/// `text` with `stand_in` for each character that is not kept.
pub fn replaced(text: &str, also: &str, stand_in: &str) -> String {
    text.replace(|c| !is_kept(c, also), stand_in)
}

/// Whether `c` is an ASCII letter, a digit, `_` or in `also`.
pub fn is_kept(c: char, also: &str) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || also.contains(c)
}
