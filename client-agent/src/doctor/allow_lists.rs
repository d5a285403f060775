//! Granted tools that a host's own lists leave unusable.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use globset::Glob;
use mcp_roster_policy::export::naming;
use serde_json::Value;

use super::{Finding, Level, entries::Shim, listed};
use crate::{
    adopt,
    hosts::{Machine, Scope},
    text::excerpt,
};

/// Keys of an entry that list the only tools to use, and those that list tools not to.
const ONLY: &[&str] = &["allowedTools", "includeTools", "enabled_tools", "tools"];
const NEVER: &[&str] = &["excludeTools", "disabled_tools", "disabledTools"];

/// One list's effect on one server.
struct Gap {
    level: Level,
    /// "`allowedTools` in FILE".
    list: String,
    /// It names what is refused, not what is allowed.
    denies: bool,
    /// As the list writes them.
    tools: Vec<String>,
}

struct Lists<'a> {
    machine: &'a Machine,
    documents: HashMap<PathBuf, Value>,
}

pub fn examine(machine: &Machine, shims: &[Shim<'_>]) -> Vec<Finding> {
    let mut lists = Lists {
        machine,
        documents: HashMap::new(),
    };
    let mut findings = Vec::new();
    for shim in shims {
        let granted = shim
            .server
            .tools
            .keys()
            .filter(|tool| shim.server.allows(tool));
        let granted = Vec::from_iter(granted.map(String::as_str));
        let mut gaps = in_entry(shim, &granted);
        gaps.extend(match shim.entry.host.id {
            "claude-code" => lists.claude_code(shim, &granted),
            "amazon-q" | "kiro" => lists.agent(shim, &granted),
            "opencode" => lists.opencode(shim, &granted),
            "gemini" => lists.gemini(shim, &granted),
            _ => Vec::new(),
        });
        findings.extend(
            gaps.iter()
                .filter(|gap| !gap.tools.is_empty())
                .map(|gap| gap.finding(shim)),
        );
    }
    findings
}

impl Gap {
    fn new(
        key: &str,
        file: &Path,
        denies: bool,
        tools: impl Iterator<Item = impl ToString>,
    ) -> Self {
        Self {
            level: Level::Problem,
            list: format!("`{key}` in {}", file.display()),
            denies,
            tools: tools.map(|tool| tool.to_string()).collect(),
        }
    }

    fn finding(&self, shim: &Shim<'_>) -> Finding {
        let effect = match self.level {
            Level::Problem => "unusable",
            Level::Note => "unusable where nobody answers a prompt",
        };
        let message = format!(
            "{} leaves granted tools of `{}` {effect}: {}",
            self.list,
            excerpt(&shim.entry.name()),
            listed(&self.tools)
        );
        let fix = match self.denies {
            true => "if that is not meant, take the rule out of that list",
            false => "if that is not meant, add them to that list",
        };
        Finding::problem("allow-lists", message, fix)
            .on(shim.entry.host)
            .at(self.level)
    }
}

impl Lists<'_> {
    fn claude_code(&mut self, shim: &Shim<'_>, granted: &[&str]) -> Vec<Gap> {
        let (entry, machine) = (shim.entry, self.machine);
        let server = match &entry.plugin {
            Some(plugin) => naming::plain(&format!("mcp__plugin_{plugin}_{}", entry.key)),
            None => naming::plain(&format!("mcp__{}", entry.key)),
        };
        let names = Vec::from_iter(
            granted
                .iter()
                .map(|tool| format!("{server}__{}", naming::plain(tool))),
        );
        let covers = |rules: &[&str], name: &str| {
            rules.iter().any(|rule| *rule == server || fits(rule, name))
        };
        let projects = match (&entry.project, entry.scope) {
            (Some(project), Scope::Local) => std::slice::from_ref(project),
            _ => &machine.projects,
        };
        let mut files = vec![entry.file.clone()];
        files.extend(machine.user_file(entry.host).map(|file| file.path));
        files.extend(
            machine
                .folder(&entry.host.folder)
                .map(|it| it.join("settings.json")),
        );
        files.extend(projects.iter().flat_map(|it| {
            ["settings.json", "settings.local.json"].map(|name| it.join(".claude").join(name))
        }));
        self.load(&files);
        files.sort();
        files.dedup();

        let (mut gaps, mut allowed, mut lists, mut never_asks) =
            (Vec::new(), Vec::new(), Vec::new(), false);
        for file in &files {
            let document = &self.documents[file];
            let of_projects = projects
                .iter()
                .map(|it| &document["projects"][&*it.to_string_lossy()]);
            for table in of_projects.chain([document]) {
                let permissions = &table["permissions"];
                never_asks |= permissions["defaultMode"] == "dontAsk";
                for (key, list) in [
                    ("permissions.deny", &permissions["deny"]),
                    ("disallowedTools", &table["disallowedTools"]),
                ] {
                    let rules = texts(list);
                    gaps.push(Gap::new(
                        key,
                        file,
                        true,
                        names.iter().filter(|name| covers(&rules, name)),
                    ));
                }
                for (key, list) in [
                    ("allowedTools", &table["allowedTools"]),
                    ("permissions.allow", &permissions["allow"]),
                ] {
                    let rules = texts(list);
                    lists.extend((!rules.is_empty()).then_some((key, file)));
                    // An allow rule must name its server.
                    allowed.extend(rules.into_iter().filter(|rule| {
                        *rule == server || rule.starts_with(&format!("{server}__"))
                    }));
                }
            }
        }
        // `permissions.allow` also collects a person's answers, and what it lacks is only asked about.
        if let Some((key, file)) = lists.into_iter().min_by_key(|(key, _)| *key) {
            let is_strict = never_asks || key == "allowedTools";
            gaps.push(Gap {
                level: if is_strict {
                    Level::Problem
                } else {
                    Level::Note
                },
                ..Gap::new(
                    key,
                    file,
                    false,
                    names.iter().filter(|name| !covers(&allowed, name)),
                )
            });
        }
        gaps
    }

    /// An agent of Amazon Q or Kiro has `tools`, which it sees, and `allowedTools`, which it need not ask for.
    fn agent(&mut self, shim: &Shim<'_>, granted: &[&str]) -> Vec<Gap> {
        let (file, server) = (&shim.entry.file, format!("@{}", shim.entry.key));
        self.load(std::slice::from_ref(file));
        let lists = [("tools", Level::Problem), ("allowedTools", Level::Note)];
        let gaps = lists.into_iter().filter_map(|(key, level)| {
            let rules = texts(self.documents[file].get(key)?);
            let names = granted.iter().map(|tool| format!("{server}/{tool}"));
            let lacking = names.filter(|name| {
                !rules
                    .iter()
                    .any(|rule| fits(rule, &server) || fits(rule, name))
            });
            Some(Gap {
                level,
                ..Gap::new(key, file, false, lacking)
            })
        });
        gaps.collect()
    }

    fn opencode(&mut self, shim: &Shim<'_>, granted: &[&str]) -> Vec<Gap> {
        let file = &shim.entry.file;
        self.load(std::slice::from_ref(file));
        let gaps = ["tools", "permission"].map(|key| {
            let rules = self.documents[file][key].as_object();
            let names = granted
                .iter()
                .map(|tool| naming::opencode(&shim.entry.key, tool));
            // The last rule that fits wins, and people write the narrower ones last.
            let is_off = |name: &String| {
                let fitting = rules
                    .into_iter()
                    .flatten()
                    .filter(|(rule, _)| fits(rule, name));
                let narrowest = fitting.max_by_key(|(rule, _)| rule.len());
                narrowest.is_some_and(|(_, value)| *value == false || value == "deny")
            };
            Gap::new(key, file, true, names.filter(is_off))
        });
        gaps.into()
    }

    fn gemini(&mut self, shim: &Shim<'_>, granted: &[&str]) -> Vec<Gap> {
        let files = self.machine.possible_files(shim.entry.host);
        let files = Vec::from_iter(files.into_iter().map(|file| file.path));
        self.load(&files);
        let lists = files
            .iter()
            .flat_map(|file| [(file, "allowed", false), (file, "excluded", true)]);
        let gaps = lists.filter_map(|(file, key, denies)| {
            let keys = texts(self.documents[file]["mcp"].get(key)?);
            let is_shut_out = keys.contains(&shim.entry.key.as_str()) == denies;
            is_shut_out.then(|| Gap::new(&format!("mcp.{key}"), file, denies, granted.iter()))
        });
        gaps.collect()
    }

    /// What cannot be read has no lists.
    fn load(&mut self, files: &[PathBuf]) {
        for file in files {
            let read = || adopt::read(file).ok().flatten().unwrap_or_default();
            self.documents.entry(file.clone()).or_insert_with(read);
        }
    }
}

fn in_entry(shim: &Shim<'_>, granted: &[&str]) -> Vec<Gap> {
    let entry = shim.entry;
    let keys = ONLY
        .iter()
        .map(|key| (key, false))
        .chain(NEVER.iter().map(|key| (key, true)));
    let gaps = keys
        .filter(|(key, _)| entry.body[key].is_array())
        .map(|(key, denies)| {
            let rules = texts(&entry.body[key]);
            let is_listed = |tool: &str| {
                let whole = format!("mcp__{}__{tool}", entry.key);
                rules
                    .iter()
                    .any(|rule| fits(rule, tool) || fits(rule, &whole))
            };
            Gap::new(
                key,
                &entry.file,
                denies,
                granted.iter().filter(|tool| is_listed(tool) == denies),
            )
        });
    gaps.collect()
}

/// A list of texts, or one text as on a command line.
fn texts(list: &Value) -> Vec<&str> {
    match list {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        Value::String(text) => text.split([',', ' ']).filter(|it| !it.is_empty()).collect(),
        _ => Vec::new(),
    }
}

fn fits(rule: &str, name: &str) -> bool {
    let start = rule.split(['*', '?']).next().unwrap_or_default();
    let is_pattern = start.len() < rule.len() && name.starts_with(start);
    rule == name
        || (is_pattern && Glob::new(rule).is_ok_and(|glob| glob.compile_matcher().is_match(name)))
}
