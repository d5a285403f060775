//! Hosts' config files as an input.

mod entry;
mod rules;

use std::path::PathBuf;

use rules::Rules;

use super::{Offer, Origin};
use crate::hosts::{ConfigFile, Entry, Problem};

/// Where Claude Code keeps the permissions that go with the servers of `.mcp.json` or `.claude.json`.
const CLAUDE_SETTINGS: &[&str] = &[".claude/settings.json", ".claude/settings.local.json"];

pub struct Reading {
    pub offers: Vec<Offer>,
    /// Files that were not named, and whose rules for tools were read too.
    pub also_read: Vec<PathBuf>,
    /// Rules for tools that fit no entry, fit to print.
    pub stray_rules: Vec<String>,
}

/// A rule in any of the files holds for the entries of all. Fails with the files that cannot be read.
pub fn read(files: &[ConfigFile]) -> Result<Reading, Vec<Problem>> {
    let mut beside: Vec<ConfigFile> = files.iter().flat_map(settings_beside).collect();
    let real = |file: &ConfigFile| file.path.canonicalize().ok();
    beside.retain(|one| files.iter().all(|file| real(file) != real(one)));
    beside.dedup_by(|one, other| one.path == other.path);

    let (mut rules, mut unread, mut offers) = (Rules::default(), Vec::new(), Vec::new());
    let mut entries: Vec<Entry> = Vec::new();
    for file in files.iter().chain(&beside) {
        let findings = match file.document() {
            Ok(document) => {
                rules.read(&document);
                file.entries_in(&document)
            }
            Err(problem) => {
                unread.push(problem);
                continue;
            }
        };
        entries.extend(findings.entries);
        for problem in findings.problems {
            match problem.name {
                Some(name) => offers.push(Offer {
                    origin: Origin {
                        file: problem.file,
                        name,
                    },
                    candidate: Err(problem.message),
                }),
                None => unread.push(problem),
            }
        }
    }
    if !unread.is_empty() {
        return Err(unread);
    }
    let (tools, stray_rules) = rules.tools_of(&entries);
    offers.extend(entries.iter().zip(tools).map(|(entry, tools)| Offer {
        origin: Origin {
            file: entry.file.display().to_string(),
            name: entry.name(),
        },
        candidate: entry::candidate(entry, tools),
    }));
    Ok(Reading {
        offers,
        also_read: beside.into_iter().map(|file| file.path).collect(),
        stray_rules,
    })
}

fn settings_beside(file: &ConfigFile) -> Vec<ConfigFile> {
    let has_settings = file.path.ends_with(".mcp.json") || file.path.ends_with(".claude.json");
    let paths = CLAUDE_SETTINGS
        .iter()
        .map(|name| file.path.with_file_name(name));
    paths
        .filter(|path| has_settings && path.is_file())
        .map(|path| ConfigFile {
            path,
            ..file.clone()
        })
        .collect()
}
