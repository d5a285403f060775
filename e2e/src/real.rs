//! Policy entries for real servers from npm and PyPI.

use serde_json::{Value, json};

/// The filesystem server, serving `HOME` for reading.
pub fn filesystem(version: &str) -> Value {
    json!({
        "npm": "@modelcontextprotocol/server-filesystem",
        "version": version,
        "args": ["${HOME}"],
        "tools": {"list_directory": "read", "read_text_file": "read"},
    })
}

/// The time server, without its `convert_time`.
pub fn time(version: &str) -> Value {
    json!({"pypi": "mcp-server-time", "version": version, "tools": {"get_current_time": "read"}})
}

pub fn everything(version: &str) -> Value {
    json!({"npm": "@modelcontextprotocol/server-everything", "version": version, "tools": {"echo": "read"}})
}
