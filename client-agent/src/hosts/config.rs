//! One config file: whose it is, and where in it the entries are.

use std::{
    fmt,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use mcp_roster_policy::limits;
use serde::Serialize;
use serde_json::Value;

use super::{Entry, Format, HOSTS, Host, Machine, Place, Scope, entry, machine::fits, secrets};
use crate::text::excerpt;

/// The files in which entries may stand at the top, with no key above them.
const BARE_FILES: &[&str] = &[".mcp.json", "mcp.json"];

/// Parts of a path that give a file's host away when it is not where the host would read it.
const TELLTALES: &[(&str, &str, Scope)] = &[
    (".claude-plugin", "claude-code", Scope::Plugin),
    (".codex-plugin", "codex", Scope::Plugin),
    (".cursor-plugin", "cursor", Scope::Plugin),
    ("gemini-extension.json", "gemini", Scope::Plugin),
    ("claude_desktop_config*", "claude-desktop", Scope::User),
    ("cline_mcp_settings*", "cline", Scope::User),
    ("mcp_config.json", "windsurf", Scope::User),
    ("mcp-config.json", "copilot", Scope::User),
    (".claude", "claude-code", Scope::Project),
    (".cursor", "cursor", Scope::Project),
    (".vscode", "vscode", Scope::Project),
    (".copilot", "copilot", Scope::Project),
    (".gemini", "gemini", Scope::Project),
    (".windsurf", "windsurf", Scope::Project),
    (".cline", "cline", Scope::Project),
    (".continue", "continue", Scope::Project),
    (".amazonq", "amazon-q", Scope::Project),
    (".kiro", "kiro", Scope::Project),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigFile {
    pub host: &'static Host,
    pub scope: Scope,
    pub path: PathBuf,
    /// The project that it is part of.
    pub project: Option<PathBuf>,
}

#[derive(Debug, Default)]
pub struct Findings {
    pub entries: Vec<Entry>,
    pub problems: Vec<Problem>,
}

/// A file or an entry that cannot be read. It quotes no value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub file: String,
    pub line: Option<usize>,
    /// The entry's key, if the rest of the file is sound.
    pub name: Option<String>,
    pub message: String,
}

impl ConfigFile {
    /// A file that the user named. Its host is told from its path, or else from its shape.
    pub fn named(path: &Path, machine: &Machine) -> Self {
        Self::among(path, &machine.config_files())
    }

    /// The same, where `known` are the machine's files.
    pub(super) fn among(path: &Path, known: &[Self]) -> Self {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let real = absolute.canonicalize().ok();
        let file = (known.iter())
            .find(|file| file.path.canonicalize().ok() == real)
            .cloned()
            .or_else(|| Self::by_path(&absolute))
            .unwrap_or_else(|| Self {
                host: by_shape(path),
                scope: Scope::Project,
                path: absolute,
                project: None,
            });
        Self {
            path: path.to_owned(),
            ..file
        }
    }

    /// The files in which a plugin's manifest says that its entries are.
    pub fn parts(&self) -> Vec<Self> {
        let is_manifest = self.scope == Scope::Plugin && self.path.ends_with("plugin.json");
        let document = is_manifest.then(|| self.document().ok()).flatten();
        let (Some(document), Some(root)) = (document, self.path.ancestors().nth(2)) else {
            return Vec::new();
        };
        let named = &document["mcpServers"];
        let names = named.as_array().into_iter().flatten().chain([named]);
        let names = names.filter_map(Value::as_str).map(|name| {
            let name = name.trim_start_matches("${CLAUDE_PLUGIN_ROOT}/");
            root.join(name.trim_start_matches("./"))
        });
        // A bundle is an archive, and no config.
        let is_config = |path: &PathBuf| path.extension().is_some_and(|it| it == "json");
        names
            .filter(|path| is_config(path) && path.exists())
            .map(|path| Self {
                path,
                ..self.clone()
            })
            .collect()
    }

    pub fn format(&self) -> Format {
        Format::of(&self.path)
    }

    pub fn read(&self) -> Findings {
        self.findings(self.document())
    }

    /// The entries that the file would have if it held `bytes`.
    pub fn parse(&self, bytes: &[u8]) -> Findings {
        self.findings(self.document_in(bytes))
    }

    /// The file's content, up to one byte past the limit.
    pub fn bytes(&self) -> Result<Vec<u8>, Problem> {
        bytes(&self.path).map_err(|error| self.problem(None, format!("cannot read it: {error}")))
    }

    /// All of the file's settings.
    pub fn document(&self) -> Result<Value, Problem> {
        self.document_in(&self.bytes()?)
    }

    pub fn entries_in(&self, document: &Value) -> Findings {
        let mut findings = Findings::default();
        if !document.is_object() && !document.is_null() {
            findings.problems.push(self.problem(
                None,
                "a host's settings are a map of keys, and this is not one".to_owned(),
            ));
        }
        let mut tables: Vec<_> = self
            .host
            .roots
            .iter()
            .flat_map(|root| at(document, root))
            .collect();
        if tables.is_empty() {
            tables = self.borrowed_tables(document);
        }
        for (root, table) in tables {
            let members: Vec<(String, &Value)> = match table {
                Value::Object(members) => members
                    .iter()
                    .map(|(key, body)| (key.clone(), body))
                    .collect(),
                Value::Array(items) => items
                    .iter()
                    .enumerate()
                    .map(|(index, body)| (index.to_string(), body))
                    .collect(),
                // A plugin's manifest may name the file that has them.
                Value::Null | Value::String(_) => continue,
                _ => {
                    findings.problems.push(self.problem(
                        None,
                        format!("`{}` is not a map of servers", excerpt(&root.join("."))),
                    ));
                    continue;
                }
            };
            for (step, body) in members {
                let is_listed = table.is_array();
                let is_remark = step.starts_with(['_', '/', '$', '#']) || step.contains("comment");
                let is_incidental = root.is_empty() || is_remark || (is_listed && body.is_string());
                if is_incidental && !entry::is_one(body) {
                    continue;
                }
                let name = body["name"]
                    .as_str()
                    .or(body["uses"].as_str())
                    .filter(|_| is_listed);
                let key = name.unwrap_or(&step).to_owned();
                match Entry::read(
                    self,
                    document,
                    [&root[..], &[step]].concat(),
                    key.clone(),
                    body,
                ) {
                    Ok(entry) => findings.entries.push(entry),
                    Err(message) => findings.problems.push(Problem {
                        name: Some(secrets::mask(&key)),
                        ..self.problem(None, message)
                    }),
                }
            }
        }
        findings
    }

    /// Entries in another host's layout, or in none. Plugins and shared files have them.
    fn borrowed_tables<'a>(&self, document: &'a Value) -> Vec<(Vec<String>, &'a Value)> {
        let roots = HOSTS.iter().flat_map(|host| host.roots);
        let name = self
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let is_part = self.scope == Scope::Plugin && name != "plugin.json";
        let bare = (is_part || BARE_FILES.contains(&name.as_str())).then(|| (Vec::new(), document));
        let mut tables = roots.flat_map(|root| at(document, root)).chain(bare);
        tables
            .find(|(_, table)| has_entries(table))
            .into_iter()
            .collect()
    }

    fn by_path(path: &Path) -> Option<Self> {
        let parts: Vec<String> = path
            .iter()
            .map(|part| part.to_string_lossy().to_lowercase())
            .collect();
        let places = HOSTS
            .iter()
            .flat_map(|host| host.places.iter().map(move |place| (*host, place)));
        let fitting =
            places.filter_map(|(host, place)| Some((fitting_parts(place, &parts)?, host, place)));
        let best = fitting
            .rev()
            .max_by_key(|(length, _, place)| (*length, place.scope == Scope::Project));
        let told = parts
            .iter()
            .rev()
            .take(3)
            .find_map(|part| TELLTALES.iter().find(|(telltale, ..)| fits(telltale, part)));
        let (host, scope, project) = match (best, told) {
            (Some((length, host, place)), told)
                if length > 1 || told.is_none_or(|(.., scope)| *scope != Scope::Plugin) =>
            {
                let project = path
                    .ancestors()
                    .nth(length)
                    .filter(|_| place.folder.linux == ".");
                (host, place.scope, project.map(Path::to_owned))
            }
            (_, told) => told.and_then(|(_, id, scope)| Some((Host::by_id(id)?, *scope, None)))?,
        };
        Some(Self {
            host,
            scope,
            path: path.to_owned(),
            project,
        })
    }

    fn document_in(&self, bytes: &[u8]) -> Result<Value, Problem> {
        self.format()
            .parse(bytes)
            .map_err(|fault| self.problem(fault.line, fault.message))
    }

    fn findings(&self, document: Result<Value, Problem>) -> Findings {
        match document {
            Ok(document) => self.entries_in(&document),
            Err(problem) => Findings {
                entries: Vec::new(),
                problems: vec![problem],
            },
        }
    }

    fn problem(&self, line: Option<usize>, message: String) -> Problem {
        Problem {
            file: self.path.display().to_string(),
            line,
            name: None,
            message,
        }
    }
}

impl FromIterator<Self> for Findings {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), |mut all, part| {
            all.entries.extend(part.entries);
            all.problems.extend(part.problems);
            all
        })
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.file)?;
        self.line
            .iter()
            .try_for_each(|line| write!(f, "line {line}: "))?;
        self.name
            .iter()
            .try_for_each(|name| write!(f, "`{}`: ", excerpt(name)))?;
        f.write_str(&self.message)
    }
}

fn bytes(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe that a repository put in a config's place would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?
        .take(limits::CONFIG_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// How many of a path's last parts are as `place` has them on some system, if all of its own are.
fn fitting_parts(place: &Place, parts: &[String]) -> Option<usize> {
    let folders = [place.folder.linux, place.folder.macos, place.folder.windows];
    let lengths = folders
        .into_iter()
        .filter(|folder| !folder.is_empty())
        .filter_map(|folder| {
            let pattern: Vec<_> = folder
                .split('/')
                .skip(1)
                .chain(place.file.split('/'))
                .collect();
            let tail = &parts[parts.len().checked_sub(pattern.len())?..];
            let mut pairs = pattern.iter().zip(tail);
            pairs
                .all(|(pattern, part)| fits(&pattern.to_lowercase(), part))
                .then_some(pattern.len())
        });
    lengths.max()
}

/// The host whose layout the file has. Most share Claude Code's.
fn by_shape(path: &Path) -> &'static Host {
    let format = Format::of(path);
    let document = bytes(path)
        .ok()
        .and_then(|bytes| format.parse(&bytes).ok())
        .unwrap_or_default();
    let has_layout = |host: &&&Host| {
        let is_listed = host.shape == super::Shape::ListItem;
        let mut tables = host.roots.iter().flat_map(|root| at(&document, root));
        tables.any(|(_, table)| table.is_array() == is_listed && has_entries(table))
    };
    HOSTS.iter().find(has_layout).unwrap_or(&HOSTS[0])
}

fn has_entries(table: &Value) -> bool {
    match table {
        Value::Object(members) => members.values().any(entry::is_one),
        Value::Array(items) => items.iter().any(entry::is_one),
        _ => false,
    }
}

/// The values that `root` leads to, each with its keys.
fn at<'a>(document: &'a Value, root: &[&str]) -> Vec<(Vec<String>, &'a Value)> {
    root.iter()
        .fold(vec![(Vec::new(), document)], |found, step| {
            let below = found.iter().flat_map(|(path, value)| {
                let members = value.as_object().into_iter().flatten();
                members
                    .filter(|(key, _)| fits(step, key))
                    .map(|(key, member)| ([&path[..], std::slice::from_ref(key)].concat(), member))
            });
            below.collect()
        })
}
