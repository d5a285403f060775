//! Puts the hooks into hosts' settings, as part of a plan of `roster adopt`.

mod checkup;
mod site;

use std::{fs, path::Path};

use mcp_roster_policy::export::stanza;
use serde_json::{Value, json};

pub use checkup::checkup;
use site::{Form, Site};

use super::dialect::{Dialect, Event};
use crate::{
    adopt::{self, Change, Edit, Plan},
    hosts::{Host, Machine},
    mcp::quote,
};

const WORDS: &str = "Roster's hooks check each tool call";
const PLUGIN: &str = include_str!("opencode.js");
/// In every script that Roster writes whole.
const MARK: &str = "Written by `roster adopt`";

/// Plans the hooks of `host`, which call `program`. Gives what the user should know.
pub fn plan(machine: &Machine, host: &'static Host, program: &str, plan: &mut Plan) -> Vec<String> {
    let sites = site::sites(machine, host);
    if sites.is_empty() {
        return vec![without_hooks(host)];
    }
    // Codex would run both, and ask the user to trust ours.
    if host.id == "codex" && site::is_managed(machine, host) {
        return Vec::new();
    }
    let mut warnings = Vec::new();
    for Site { file, form, word } in &sites {
        let line = |event: Event| stanza::command_line(word, event.word(), program, machine.system);
        let script = match form {
            Form::Events { is_versioned } => {
                let hooks = stanza::hooks(word, program, machine.system).unwrap_or_default();
                plan.edit(file, merge(file, word, &hooks, *is_versioned));
                continue;
            }
            Form::Triggers => {
                plan.edit(file, Change::new(WORDS, triggers(line)));
                continue;
            }
            Form::Plugin => PLUGIN.replace(
                "ROSTER = \"roster\"",
                &format!("ROSTER = {}", quote(program)),
            ),
            Form::Script(event) if machine.system == "windows" => {
                format!("# {MARK}.\n{}{}\n", line(*event), stanza::KEEP_STATUS)
            }
            Form::Script(event) => format!("#!/bin/sh\n# {MARK}.\nexec {}\n", line(*event)),
        };
        if file.exists() && !holds(file, MARK) {
            warnings.extend((!holds(file, &format!("hook {word} "))).then(|| format!(
                "{} is not Roster's, so {} lacks that hook; move it away, or have it call `roster hook {word} EVENT` too",
                file.display(),
                host.name
            )));
        } else {
            plan.write(file, WORDS, &script, matches!(form, Form::Script(_)));
        }
    }
    if host.id == "codex" && !checkup::is_trusted_by_codex(&sites[0].file, Some(program), machine) {
        warnings.push(format!(
            "Codex skips the hooks until you trust them: {}",
            checkup::TRUST
        ));
    }
    warnings
}

pub fn has_hooks(host: &Host) -> bool {
    Dialect::named(host.id).is_some()
}

/// Whether the host has hooks of its own, beside those of Claude Code that it runs.
pub(super) fn is_installed(dialect: Dialect) -> bool {
    let (Ok(machine), Some(host)) = (Machine::current(), Host::by_id(dialect.host())) else {
        return false;
    };
    let mut sites = site::sites(&machine, host).into_iter();
    sites.any(|site| match dialect {
        Dialect::Devin if site.word != "devin" => false,
        Dialect::Cursor if !holds(&site.file, "beforeMCPExecution") => false,
        _ => holds(&site.file, &format!("hook {} pre-tool", site.word)),
    })
}

fn without_hooks(host: &Host) -> String {
    match Dialect::named(host.id) {
        Some(_) => format!(
            "{} has hooks only in an agent's file, and you have none, so guards do not hold there; create an agent, and run `roster adopt` again",
            host.name
        ),
        None => format!(
            "{} has no hooks, so guards and connector rules do not hold there; servers that run through the shim are governed as everywhere",
            host.name
        ),
    }
}

/// Adds each of `hooks` to its event's list, in place of any earlier one of ours.
fn merge(file: &Path, word: &str, hooks: &Value, is_versioned: bool) -> Change {
    // A file that cannot be read is reported when the plan is carried out.
    let data = adopt::read(file).ok().flatten().unwrap_or_default();
    let mut edits = Vec::new();
    if is_versioned && data["version"].is_null() {
        edits.push(Edit::set(&["version"], 1));
    }
    for (event, wanted) in hooks.as_object().into_iter().flatten() {
        let (keys, wanted) = (["hooks", event], &wanted[0]);
        let items = data["hooks"][event].as_array().into_iter().flatten();
        let is_stale = |item: &&Value| {
            let hooks = hooks_in(item);
            let are_ours = hooks.iter().all(|hook| call_in(hook, word).is_some());
            *item != wanted && !hooks.is_empty() && are_ours
        };
        edits.extend(
            items
                .filter(is_stale)
                .map(|item| Edit::discard(&keys, item.clone())),
        );
        edits.push(Edit::append(&keys, wanted.clone()));
    }
    Change::new(WORDS, edits)
}

fn triggers(line: impl Fn(Event) -> String) -> Vec<Edit> {
    let names = ["SessionStart", "PreToolUse", "PostToolUse"];
    let hooks = Event::ALL.into_iter().zip(names).map(|(event, trigger)| {
        json!({
            "name": format!("roster-{}", event.word()),
            "trigger": trigger,
            "action": {"type": "command", "command": line(event)},
            "timeout": stanza::patience(event.word()),
        })
    });
    vec![
        Edit::set(&["version"], "v1"),
        Edit::set(&["hooks"], Value::from_iter(hooks)),
    ]
}

/// An item of an event's list is a hook, or a group of them.
fn hooks_in(item: &Value) -> &[Value] {
    let group = item["hooks"].as_array();
    group.map_or(std::slice::from_ref(item), Vec::as_slice)
}

/// The program and the event, if `hook` runs `roster hook WORD EVENT`.
fn call_in(hook: &Value, word: &str) -> Option<(String, Event)> {
    let keys = ["command", "exec", "bash", "powershell"];
    let command = keys.iter().find_map(|key| hook[key].as_str())?;
    let args = hook["args"].as_array().into_iter().flatten();
    let line = [command].into_iter().chain(args.filter_map(Value::as_str));
    let line = Vec::from_iter(line).join(" ");
    let line = line.trim_end_matches(stanza::KEEP_STATUS);
    let (program, event) = line.rsplit_once(&format!(" hook {word} "))?;
    let program = program.trim_start_matches("& ").trim_matches(['\'', '"']);
    Some((program.replace(r"'\''", "'"), Event::named(event)?))
}

fn holds(file: &Path, text: &str) -> bool {
    file.is_file() && fs::read_to_string(file).is_ok_and(|content| content.contains(text))
}
