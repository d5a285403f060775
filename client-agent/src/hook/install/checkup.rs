//! For `roster doctor`: hooks that are missing, switched off, untrusted, or can never match.

use std::path::Path;

use mcp_roster_policy::{Digest, export::stanza};
use serde_json::{Value, json};

use super::{
    call_in, holds, hooks_in,
    site::{self, Form, Site},
};
use crate::{
    adopt,
    error::Error,
    hook::dialect::Event,
    hosts::{Host, Machine},
    text::excerpt,
};

pub const TRUST: &str = "start Codex, enter `/hooks`, and trust Roster's three";
const ADOPT: &str = "run `roster adopt`";

/// Settings that stop a user's hooks, by host, with the value that does it.
const SWITCHES: &[(&str, &str, bool)] = &[
    ("claude-code", "/disableAllHooks", true),
    ("claude-code", "/allowManagedHooksOnly", true),
    ("codex", "/features/hooks", false),
    ("codex", "/allow_managed_hooks_only", true),
    ("gemini", "/hooksConfig/enabled", false),
    ("copilot", "/disableAllHooks", true),
];

/// Each fault, with its fix as the hint. A host that has no hooks has none.
pub fn checkup(machine: &Machine, host: &'static Host) -> Vec<Error> {
    let (sites, mut faults) = (site::sites(machine, host), Vec::new());
    let is_managed = site::is_managed(machine, host);
    for site in &sites {
        let data = match site.form {
            Form::Events { .. } => read(&site.file),
            _ => Value::Null,
        };
        if host.id == "claude-code" {
            faults.extend(idle_matchers(&data, &site.file));
        }
        if !is_managed {
            faults.extend(fault_of(site, &data, host, machine));
        }
    }
    if !is_managed {
        faults.extend(switches(machine, host, &sites));
    }
    faults
}

/// Whether Codex has the user's word for each of our hooks in `file`, and they all call `program`.
pub fn is_trusted_by_codex(file: &Path, program: Option<&str>, machine: &Machine) -> bool {
    let (hooks, config) = (read(file), read(&file.with_file_name("config.toml")));
    let names = ["session_start", "pre_tool_use", "post_tool_use"];
    let mut events = stanza::events("codex").iter().zip(names);
    events.all(|((event, ours), name)| {
        let line = program.map(|it| stanza::command_line("codex", ours, it, machine.system));
        let groups = hooks["hooks"][event].as_array().into_iter().flatten();
        groups.enumerate().any(|(group_index, group)| {
            hooks_in(group).iter().enumerate().any(|(index, hook)| {
                let key = format!("{}:{name}:{group_index}:{index}", file.display());
                let state = &config["hooks"]["state"][key];
                call_in(hook, "codex").is_some()
                    && line.as_ref().is_none_or(|line| hook["command"] == **line)
                    && state["enabled"] != false
                    && state["trusted_hash"] == codex_hash(name, group, hook)
            })
        })
    })
}

/// Codex trusts a hook by the digest of its definition, with defaults filled in and keys sorted.
fn codex_hash(event: &str, group: &Value, hook: &Value) -> String {
    let mut hook = hook.clone();
    hook["async"] = json!(hook["async"] == true);
    hook["timeout"] = json!(hook["timeout"].as_u64().unwrap_or(600));
    let mut identity = json!({"event_name": event, "hooks": [hook]});
    if let Some(matcher) = group.get("matcher") {
        identity["matcher"] = matcher.clone();
    }
    identity.sort_all_objects();
    format!("sha256:{}", Digest::of(identity.to_string()))
}

fn fault_of(site: &Site, data: &Value, host: &Host, machine: &Machine) -> Option<Error> {
    let (file, name) = (site.file.display(), host.name);
    let missing = |what: &str| {
        let message =
            format!("{name} lacks Roster's {what} in {file}, so guards do not fully hold there");
        Some(Error::failure(message).hint(ADOPT))
    };
    let events = match site.form {
        Form::Events { .. } => stanza::events(site.word),
        Form::Plugin if holds(&site.file, super::MARK) => return None,
        _ if holds(&site.file, &format!("hook {} ", site.word)) => return None,
        _ => return missing("hooks"),
    };
    let ours = |(event, word): &(&str, &str)| {
        let items = data["hooks"][event].as_array().into_iter().flatten();
        let hooks = items.flat_map(|item| hooks_in(item).iter().map(move |hook| (item, hook)));
        let calls = hooks.filter_map(|(item, hook)| Some((item, call_in(hook, site.word)?)));
        let calls = calls.filter(|(_, (_, event))| Some(*event) == Event::named(word));
        Vec::from_iter(calls.map(|(item, (program, _))| (item["matcher"].as_str(), program)))
    };
    if events.iter().all(|event| ours(event).is_empty()) {
        return missing("hooks");
    }
    for event in events {
        let (calls, event) = (ours(event), event.0);
        let takes_all = |matcher: &Option<&str>| matches!(matcher, None | Some("" | "*" | ".*"));
        let message = match calls.iter().find(|(matcher, _)| takes_all(matcher)) {
            _ if calls.is_empty() => return missing(&format!("`{event}` hook")),
            None => format!(
                "Roster's `{event}` hook in {file} has the matcher `{}`, so it can never match any other tool",
                excerpt(calls[0].0.unwrap_or_default())
            ),
            Some((_, program))
                if Path::new(program).is_absolute() && !Path::new(program).exists() =>
            {
                format!(
                    "Roster's `{event}` hook in {file} runs {}, which is gone",
                    excerpt(program)
                )
            }
            Some(_) => continue,
        };
        return Some(Error::failure(message).hint(ADOPT));
    }
    (host.id == "codex" && !is_trusted_by_codex(&site.file, None, machine)).then(|| {
        Error::failure("Codex skips Roster's hooks, which are untrusted, so no guard holds there")
            .hint(TRUST)
    })
}

fn switches(machine: &Machine, host: &'static Host, sites: &[Site]) -> Vec<Error> {
    let mut files = site::managed_files(machine, host);
    files.extend(sites.iter().map(|site| site.file.clone()));
    let in_projects: &[&str] = match host.id {
        "claude-code" => &[".claude/settings.json", ".claude/settings.local.json"],
        "codex" => &[".codex/config.toml"],
        "gemini" => &[".gemini/settings.json"],
        _ => &[],
    };
    for project in &machine.projects {
        files.extend(in_projects.iter().map(|file| project.join(file)));
    }
    let codex_config = machine.user_file(host).filter(|_| host.id == "codex");
    files.extend(codex_config.map(|file| file.path));
    files.sort();
    files.dedup();
    let mut faults = Vec::new();
    for (_, pointer, value) in SWITCHES.iter().filter(|(id, ..)| *id == host.id) {
        let is_off = |file: &&_| read(file).pointer(pointer) == Some(&json!(value));
        faults.extend(files.iter().map(AsRef::as_ref).filter(is_off).map(|file: &Path| {
            Error::failure(format_args!(
                "`{}` in {} switches Roster's hooks off, so no guard holds in {}",
                pointer[1..].replace('/', "."),
                file.display(),
                host.name
            ))
            .hint(format_args!(
                "remove it, or have your admin deploy `roster policy export {}`, whose hooks it does not stop",
                host.id
            ))
        }));
    }
    faults
}

/// The user's own hooks, too, whose matcher fits no tool of Claude Code's.
fn idle_matchers(data: &Value, file: &Path) -> Vec<Error> {
    let groups = ["PreToolUse", "PostToolUse"].map(|event| data["hooks"][event].as_array());
    let groups = groups.into_iter().flatten().flatten();
    let matchers = groups.filter_map(|group| group["matcher"].as_str());
    let is_word = |text: &str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-|".contains(c))
    };
    let faults = matchers.filter_map(|matcher| {
        let mut names = matcher.split('|').filter(|_| is_word(matcher));
        let fix = names.find_map(|name| match name.strip_prefix("mcp__") {
            Some(rest) if !rest.contains("__") => Some(format!("{name}__.*")),
            None if ["bash", "read", "write", "edit"].contains(&name) => {
                Some(name[..1].to_uppercase() + &name[1..])
            }
            _ => None,
        });
        let fix = fix.or_else(|| matcher.starts_with("Bash(").then(|| "Bash".to_owned()))?;
        let (matcher, file) = (excerpt(matcher), file.display());
        let message = format!("the hook matcher `{matcher}` in {file} can never match: it is compared with a tool's whole name");
        Some(Error::failure(message).hint(format_args!("write `{}`", excerpt(&fix))))
    });
    faults.collect()
}

/// What cannot be read has no hooks.
fn read(file: &Path) -> Value {
    adopt::read(file).ok().flatten().unwrap_or_default()
}
