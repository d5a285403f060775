//! `roster adopt` and `roster doctor`, on hosts' files in a scratch home.

mod doctor;
mod files;
mod matching;
mod running;
mod secrets;

use std::{fs, path::Path};

use mcp_roster_e2e::{Laptop, Org, tools};
use serde_json::{Value, json};

const DOCS: &str = "@example/docs@1.0.0";

/// A laptop that is granted `servers`, each with the tool `search` unless it has others. None is installed.
fn granted(mut servers: Value) -> (Org, Laptop) {
    for server in servers.as_object_mut().unwrap().values_mut() {
        if server["tools"].is_null() {
            server["tools"] = json!({"search": "read"});
        }
    }
    let org = Org::start();
    org.admin.publish(json!({"servers": servers}));
    let laptop = org.laptop();
    (org, laptop)
}

/// The policy's entry for [`DOCS`], with `more`.
fn docs(more: Value) -> Value {
    let mut server = json!({"npm": "@example/docs", "version": "1.0.0"});
    server
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    server
}

fn npx(args: &[&str]) -> Value {
    json!({"command": "npx", "args": ([&["-y", DOCS], args].concat())})
}

fn roster() -> String {
    tools::roster()
        .canonicalize()
        .unwrap()
        .display()
        .to_string()
}

fn text(file: &Path) -> String {
    fs::read_to_string(file).unwrap()
}

fn data(file: &Path) -> Value {
    serde_json::from_str(&text(file)).unwrap()
}

fn servers(entries: Value) -> String {
    format!("{:#}\n", json!({"mcpServers": entries}))
}
