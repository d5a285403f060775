mod finding;
mod judging;
mod reading;
mod table;

use super::{ConfigFile, Entry, Findings, Host, Scope};

/// What `host` would find in a file called `name`.
fn read(host: &str, name: &str, content: impl AsRef<[u8]>) -> Findings {
    let file = ConfigFile {
        host: Host::by_id(host).unwrap(),
        scope: Scope::User,
        path: name.into(),
        project: None,
    };
    file.parse(content.as_ref())
}

#[track_caller]
fn entry(body: &serde_json::Value) -> Entry {
    let content = serde_json::json!({"mcpServers": {"key": body}}).to_string();
    read("cursor", "mcp.json", content).entries.remove(0)
}
