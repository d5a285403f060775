//! Writes the entry of a shim in a host's own layout, and keeps every key that is not about the launch. No I/O.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::fit::Fit;
use crate::hosts::{Entry, Host, Inherits, Shape, Target};

/// Keys that only a remote entry has. A host may refuse an entry that mixes them with a command.
const REMOTE_KEYS: &[&str] = &[
    "url",
    "httpUrl",
    "serverUrl",
    "headers",
    "http_headers",
    "env_http_headers",
    "bearer_token",
    "bearer_token_env_var",
    "apiKey",
    "requestOptions",
    "requestInit",
    "oauth",
    "auth",
    "scopes",
    "oauth_resource",
    "transport",
    "transportType",
];

/// `entry` with `argv` as its command line and the variables of `fit`.
pub fn rewritten(entry: &Entry, argv: &[String], fit: &Fit) -> Value {
    let mut body = entry.body.clone();
    let is_nested = ["command", "url"]
        .iter()
        .any(|key| !body["transport"][key].is_null());
    let connection = if is_nested {
        &mut body["transport"]
    } else {
        &mut body
    };
    let Some(connection) = connection.as_object_mut() else {
        return body;
    };
    // Zed's older form.
    if let Some(Value::Object(older)) = connection.get("command").cloned() {
        connection.extend(older.get("env").map(|env| ("env".to_owned(), env.clone())));
    }
    let written = match &entry.target {
        Target::Program(program) => &program.env,
        _ => {
            connection.retain(|key, _| {
                !REMOTE_KEYS.contains(&key.as_str()) && key != "type" && key != "command"
            });
            let kind = type_of(entry.host).or(is_nested.then_some("stdio"));
            connection.extend(kind.map(|kind| ("type".to_owned(), kind.into())));
            &BTreeMap::new()
        }
    };
    fill(connection, entry.host, argv, written, fit);
    body
}

/// An entry that was not there.
pub fn new(host: &Host, argv: &[String], fit: &Fit) -> Value {
    let mut body = Map::from_iter(type_of(host).map(|kind| ("type".to_owned(), kind.into())));
    if host.shape == Shape::WithTools {
        body.insert("tools".to_owned(), json!(["*"]));
    }
    fill(&mut body, host, argv, &BTreeMap::new(), fit);
    give_time(host, body.into())
}

/// Cline's command line drops a server that takes 3 s to answer, and the shim may first sync and install.
pub fn give_time(host: &Host, mut body: Value) -> Value {
    if host.id == "cline" && body["timeout"].is_null() {
        body["timeout"] = json!(60);
    }
    body
}

fn fill(
    body: &mut Map<String, Value>,
    host: &Host,
    argv: &[String],
    written: &BTreeMap<String, String>,
    fit: &Fit,
) {
    let is_list = body
        .get("command")
        .map_or(host.shape == Shape::CommandList, Value::is_array);
    if is_list {
        body.insert("command".to_owned(), json!(argv));
        body.remove("args");
    } else {
        body.insert("command".to_owned(), json!(argv[0]));
        body.insert("args".to_owned(), json!(argv[1..]));
    }
    let mut wanted = fit.env.clone();
    let passed = fit
        .passed
        .iter()
        .filter(|name| !fit.env.contains_key(*name));
    match host.inherits {
        Inherits::All => {}
        Inherits::Named => {
            wanted.extend(passed.filter_map(|name| Some((name.clone(), host.reference(name)?))))
        }
        Inherits::Listed(key) => {
            let mut listed = body
                .get(key)
                .and_then(Value::as_array)
                .cloned()
                .unwrap_or_default();
            let count = listed.len();
            for name in passed {
                if !listed
                    .iter()
                    .any(|item| item == name || item["name"] == **name)
                {
                    listed.push(json!(name));
                }
            }
            body.extend((listed.len() > count).then(|| (key.to_owned(), listed.into())));
        }
    }
    if wanted == *written {
        return;
    }
    let (key, other) = match host.shape {
        Shape::CommandList => ("environment", "env"),
        _ => ("env", "environment"),
    };
    // A number stays a number, and a null still takes its variable away.
    let maps = [other, key].map(|key| body.remove(key));
    let members = maps.iter().flatten().filter_map(Value::as_object).flatten();
    let mut env: Map<String, Value> = members
        .filter(|(name, _)| wanted.get(*name) == written.get(*name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    let changed = wanted
        .iter()
        .filter(|(name, value)| written.get(*name) != Some(value));
    env.extend(changed.map(|(name, value)| (name.clone(), json!(value))));
    body.extend((!env.is_empty()).then(|| (key.to_owned(), env.into())));
}

fn type_of(host: &Host) -> Option<&'static str> {
    match host.shape {
        Shape::Typed => Some("stdio"),
        Shape::WithTools | Shape::CommandList => Some("local"),
        Shape::Plain | Shape::ListItem => None,
    }
}
