//! Policy entries for real servers from npm and PyPI.

use serde_json::{Value, json};

use crate::{Laptop, Process, tools};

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

/// The same server on loopback, as `streamableHttp` or `sse`, and its origin.
#[track_caller]
pub fn everything_over_http(laptop: &Laptop, transport: &str) -> (Process, String) {
    let package = "node_modules/@modelcontextprotocol/server-everything/dist/index.js";
    let mut node = laptop.command("node");
    node.arg("--require").arg(tools::fixture("loopback.cjs"));
    node.arg(tools::node_clients().join(package)).arg(transport);
    node.env("PORT", "0").env("ANNOUNCE_PORT", "1");
    let process = Process::spawn(node);
    let announced = process.wait_for_log("bound to port ", 0);
    (
        process,
        announced.replace("bound to port ", "http://127.0.0.1:"),
    )
}
