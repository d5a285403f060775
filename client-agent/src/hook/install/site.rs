//! Where each host keeps its hooks.

use std::path::PathBuf;

use super::holds;
use crate::{
    home,
    hook::dialect::Event,
    hosts::{Folder, Host, Machine, Scope},
};

/// A file that hooks go into.
pub struct Site {
    pub file: PathBuf,
    pub form: Form,
    /// The `HOST` of its command lines.
    pub word: &'static str,
}

pub enum Form {
    /// Settings with a list for each event under `hooks`.
    Events { is_versioned: bool },
    /// One list under `hooks`, whose items name their events.
    Triggers,
    /// OpenCode's module.
    Plugin,
    /// A program that is named after one event.
    Script(Event),
}

const EVENTS: Form = Form::Events {
    is_versioned: false,
};
const VERSIONED: Form = Form::Events { is_versioned: true };

pub fn sites(machine: &Machine, host: &'static Host) -> Vec<Site> {
    let site = |folder: &Folder, file: &str, form, word| {
        let mut path = machine.folder(folder)?;
        path.extend(file.split('/'));
        Some(Site {
            file: path,
            form,
            word,
        })
    };
    let own = |file, form| Vec::from_iter(site(&host.folder, file, form, host.id));
    let user_files = || {
        let files = machine.possible_files(host).into_iter();
        let files = files.filter(|file| file.scope == Scope::User);
        files.map(|file| file.path)
    };
    let in_folder = |name: &'static str, word| {
        let files = user_files().filter(move |file| {
            let folder = file.parent();
            folder.is_some_and(|folder| folder.ends_with(name) && folder.is_dir())
        });
        files.map(move |file| Site {
            file,
            form: EVENTS,
            word,
        })
    };
    match host.id {
        "claude-code" | "gemini" => own("settings.json", EVENTS),
        "codex" => own("hooks.json", EVENTS),
        "cursor" => own("hooks.json", VERSIONED),
        "opencode" => own("plugins/roster.js", Form::Plugin),
        // Both run every file in this folder, so they share one.
        "copilot" | "vscode" => Host::by_id("copilot")
            .and_then(|it| site(&it.folder, "hooks/roster.json", VERSIONED, it.id))
            .into_iter()
            .collect(),
        "windsurf" => {
            let mut sites: Vec<Site> = in_folder("devin", "devin")
                .filter(|it| it.file.ends_with("config.json"))
                .take(1)
                .collect();
            if sites.is_empty() || machine.folder(&host.folder).is_some_and(|it| it.is_dir()) {
                sites.extend(own("hooks.json", EVENTS));
            }
            // Its plugin for JetBrains has files of its own.
            let plugin = site(
                &Folder::everywhere("~/.codeium"),
                "hooks.json",
                EVENTS,
                host.id,
            );
            sites.extend(plugin.filter(|it| it.file.with_file_name("mcp_config.json").exists()));
            sites
        }
        "cline" => {
            let folder = Folder::everywhere("~/Documents/Cline/Hooks");
            let ending = if machine.system == "windows" {
                ".ps1"
            } else {
                ""
            };
            let names = ["TaskStart", "PreToolUse", "PostToolUse"];
            let scripts = Event::ALL
                .into_iter()
                .zip(names)
                .filter_map(|(event, name)| {
                    site(
                        &folder,
                        &format!("{name}{ending}"),
                        Form::Script(event),
                        host.id,
                    )
                });
            scripts.collect()
        }
        "amazon-q" => in_folder("cli-agents", host.id).collect(),
        // Before release 3, its command line had hooks only in agents' files.
        "kiro" => in_folder("agents", host.id)
            .chain(own("hooks/roster.json", Form::Triggers))
            .collect(),
        _ => Vec::new(),
    }
}

/// The files in which an administrator may have set hooks for `host`.
pub fn managed_files(machine: &Machine, host: &Host) -> Vec<PathBuf> {
    let place = host.places.iter().find(|it| it.scope == Scope::Managed);
    let Some(folder) = place.and_then(|place| machine.folder(&place.folder)) else {
        return Vec::new();
    };
    match host.id {
        "claude-code" => {
            let drop_ins = folder.join("managed-settings.d");
            let names = home::names_in(&drop_ins).into_iter();
            let names = names.filter(|name| name.ends_with(".json"));
            let files = names.map(|name| drop_ins.join(name));
            files
                .chain([folder.join("managed-settings.json")])
                .collect()
        }
        "codex" => vec![folder.join("requirements.toml")],
        "gemini" => vec![folder.join("settings.json")],
        _ => Vec::new(),
    }
}

pub fn is_managed(machine: &Machine, host: &Host) -> bool {
    let call = format!("hook {} pre-tool", host.id);
    let files = managed_files(machine, host);
    files.iter().any(|file| holds(file, &call))
}
