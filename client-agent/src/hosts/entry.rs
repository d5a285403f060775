//! One configured server, in the same form whichever host's file it is from.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use mcp_roster_platform::system;
use mcp_roster_policy::has_credential;
use serde_json::Value;

use super::{
    ConfigFile, Host, Identity, Kind, Scope, Switch, development, redirection, secrets, variables,
};

const ADDRESS_KEYS: &[&str] = &["httpUrl", "serverUrl", "url"];
const VARIABLE_KEYS: [&str; 2] = ["env", "environment"];
const RIVAL: &str = "a second command, address or value, which the host may prefer";

/// Its values are as written: variables are not expanded, and secrets are not masked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub host: &'static Host,
    pub file: PathBuf,
    pub scope: Scope,
    /// The project that it is for, if it is for one only.
    pub project: Option<PathBuf>,
    /// The plugin that brings it.
    pub plugin: Option<String>,
    /// The keys that lead to it from the top of the document; in a list, the index.
    pub path: Vec<String>,
    /// The name that the user gave it. It decides nothing.
    pub key: String,
    pub target: Target,
    /// Whether this file switches it off.
    pub disabled: bool,
    /// All of its keys.
    pub body: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Program(Program),
    Remote(Remote),
    /// An extension, a catalogue or another file says what runs.
    Elsewhere,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Variables that the host is told to pass on.
    pub forwarded: Vec<String>,
    pub env_file: Option<String>,
    pub cwd: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Remote {
    pub url: String,
    pub sse: bool,
    pub headers: BTreeMap<String, String>,
    /// Headers that the host fills from variables, with values in the policy's form: `Bearer ${TOKEN}`.
    pub variable_headers: BTreeMap<String, String>,
}

impl Entry {
    /// Its key, fit to print.
    pub fn name(&self) -> String {
        match has_credential(&self.key) {
            true => secrets::mask(&self.key),
            false => self.key.clone(),
        }
    }

    /// What it really launches.
    pub fn identity(&self) -> Identity {
        let mut identity = self.identity_of_target();
        let rival = has_rival(&self.body).then(|| RIVAL.to_owned());
        identity.options.besides.extend(rival);
        identity
    }

    /// Whether it launches nothing, and only adjusts an entry that is judged in its own file, as by
    /// excluding tools. One that redirects that entry is more than this.
    pub fn is_adjustment(&self) -> bool {
        let mut variables = VARIABLE_KEYS
            .iter()
            .flat_map(|key| map(&self.body, key))
            .flatten();
        self.target == Target::Elsewhere
            && !variables.any(|(name, value)| {
                redirection::steers(&name) && !variables::passes_on(&name, &value)
            })
    }

    fn identity_of_target(&self) -> Identity {
        match &self.target {
            Target::Program(program) => {
                let argv = [std::slice::from_ref(&program.command), &program.args].concat();
                let (project, home) = (self.project.as_deref(), system::home_dir());
                let folder = match &program.cwd {
                    Some(cwd) => home.and_then(|home| development::resolve(cwd, project, &home)),
                    None => self.project.clone(),
                };
                Identity {
                    folder,
                    ..Identity::of_command(&argv, program.env.clone())
                }
            }
            Target::Remote(remote) => {
                let mut identity = Identity::of_url(&remote.url);
                identity.options.sse = remote.sse;
                identity.options.headers = remote.headers.clone();
                identity
            }
            Target::Elsewhere => Identity::new(Kind::Local),
        }
    }

    pub(super) fn read(
        file: &ConfigFile,
        document: &Value,
        path: Vec<String>,
        key: String,
        body: &Value,
    ) -> Result<Self, String> {
        if !body.is_object() {
            return Err(
                "an entry is a map with a `command` or a `url`, and this is not one".to_owned(),
            );
        }
        let (scope, project) = match &path[..] {
            [top, folder, _, _] if top == "projects" => (Scope::Local, Some(PathBuf::from(folder))),
            _ => (file.scope, file.project.clone()),
        };
        let switched_off = match file.host.switch {
            Switch::Disabled => body["disabled"] == true,
            Switch::Enabled => body["enabled"] == false,
            Switch::None => false,
        };
        let listed_off = scope == Scope::Local && path[0] == "projects" && {
            let keys = document["projects"][&path[1]]["disabledMcpServers"].as_array();
            keys.is_some_and(|keys| keys.iter().any(|off| *off == key))
        };
        Ok(Self {
            host: file.host,
            file: file.path.clone(),
            scope,
            project,
            plugin: (scope == Scope::Plugin)
                .then(|| plugin_name(&file.path, document))
                .flatten(),
            target: target(body)?,
            disabled: switched_off || listed_off,
            body: body.clone(),
            path,
            key,
        })
    }
}

/// Whether `body` says what to launch, as only an entry does.
pub fn is_one(body: &Value) -> bool {
    let body = connection(body);
    !body["command"].is_null() || ADDRESS_KEYS.iter().any(|key| body[key].is_string())
}

/// Cline and Continue may nest it.
fn connection(body: &Value) -> &Value {
    let nested = &body["transport"];
    if nested["command"].is_null() && nested["url"].is_null() {
        body
    } else {
        nested
    }
}

/// Whether `body` says two things about what runs. Hosts differ on which of them counts.
fn has_rival(body: &Value) -> bool {
    let mut launches = Vec::new();
    for part in [body, &body["transport"]] {
        if !part["command"].is_null() && part["command"] != "" {
            launches.push(program(part).map(Target::Program));
        }
        let urls = ADDRESS_KEYS.iter().filter_map(|key| part[key].as_str());
        let urls = urls.map(str::trim).filter(|url| !url.is_empty());
        launches.extend(urls.map(|url| remote(&Value::Null, url, false).map(Target::Remote)));
    }
    let [one, other] = VARIABLE_KEYS.map(|key| map(connection(body), key).unwrap_or_default());
    launches.dedup();
    launches.len() > 1
        || one
            .iter()
            .any(|(name, value)| other.get(name).is_some_and(|it| it != value))
}

fn target(body: &Value) -> Result<Target, String> {
    let body = connection(body);
    let kind = body["type"]
        .as_str()
        .or(body["transport"].as_str())
        .or(body["transportType"].as_str());
    let kind = kind.unwrap_or_default().to_lowercase();
    let url = ADDRESS_KEYS
        .iter()
        .find_map(|key| Some(body[key].as_str()?.trim()).filter(|url| !url.is_empty()));
    let has_command = !body["command"].is_null() && body["command"] != "";
    let says_remote = kind.contains("http") || ["sse", "ws", "remote"].contains(&kind.as_str());
    match url {
        Some(url) if says_remote || !has_command => {
            remote(body, url, kind == "sse").map(Target::Remote)
        }
        _ if has_command => program(body).map(Target::Program),
        _ if says_remote => Err("it is a remote server with no `url`".to_owned()),
        _ if !body["args"].is_null() || !body["command"].is_null() => {
            Err("it has no `command`".to_owned())
        }
        _ => Ok(Target::Elsewhere),
    }
}

fn program(body: &Value) -> Result<Program, String> {
    let (body, mut argv) = match &body["command"] {
        Value::String(command) => (body, vec![command.clone()]),
        Value::Array(_) => (body, list(body, "command")?),
        // Zed's older form.
        nested => (
            nested,
            Vec::from_iter(nested["path"].as_str().map(str::to_owned)),
        ),
    };
    if argv.is_empty() {
        return Err("`command` names no program".to_owned());
    }
    argv.extend(list(body, "args")?);
    let mut env = map(body, "env")?;
    env.extend(map(body, "environment")?);
    let forwarded = body["env_vars"].as_array().into_iter().flatten();
    Ok(Program {
        command: argv.remove(0),
        args: argv,
        env,
        forwarded: forwarded
            .filter_map(|item| text(item).or_else(|| text(&item["name"])))
            .collect(),
        env_file: text(&body["envFile"]),
        cwd: text(&body["cwd"]),
    })
}

fn remote(body: &Value, url: &str, sse: bool) -> Result<Remote, String> {
    let mut headers = map(body, "headers")?;
    headers.extend(map(body, "http_headers")?);
    headers.extend(map(&body["requestOptions"], "headers")?);
    headers.extend(map(&body["requestInit"], "headers")?);
    let bearer = |token: String| ("Authorization".to_owned(), format!("Bearer {token}"));
    headers.extend(
        text(&body["apiKey"])
            .or_else(|| text(&body["bearer_token"]))
            .map(bearer),
    );
    let reference = |variable: String| format!("${{{variable}}}");
    let named = map(body, "env_http_headers")?
        .into_iter()
        .map(|(header, variable)| (header, reference(variable)));
    let token = text(&body["bearer_token_env_var"])
        .map(reference)
        .map(bearer);
    Ok(Remote {
        url: url.to_owned(),
        sse,
        headers,
        variable_headers: named.chain(token).collect(),
    })
}

fn list(body: &Value, key: &str) -> Result<Vec<String>, String> {
    let items = match &body[key] {
        Value::Null => Some(Vec::new()),
        Value::Array(items) => items.iter().map(text).collect(),
        _ => None,
    };
    items.ok_or_else(|| format!("`{key}` is not a list of texts"))
}

fn map(body: &Value, key: &str) -> Result<BTreeMap<String, String>, String> {
    match &body[key] {
        Value::Null => Ok(BTreeMap::new()),
        Value::Array(items) if items.is_empty() => Ok(BTreeMap::new()),
        // A null takes the variable away.
        Value::Object(members) => Ok(members
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| {
                (
                    name.clone(),
                    text(value).unwrap_or_else(|| value.to_string()),
                )
            })
            .collect()),
        _ => Err(format!("`{key}` is not a map from names to values")),
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The manifest's word, or else the folder's name. An installed plugin has a folder for each version.
fn plugin_name(file: &Path, document: &Value) -> Option<String> {
    let folders = file.parent()?.iter().rev().filter_map(|part| part.to_str());
    let folders: Vec<&str> = folders
        .skip_while(|folder| folder.starts_with('.'))
        .take(4)
        .collect();
    let folder = match folders[..] {
        [_, plugin, _, "cache"] => Some(plugin),
        _ => folders.first().copied(),
    };
    document["name"].as_str().or(folder).map(str::to_owned)
}
