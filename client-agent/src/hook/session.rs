//! A session's record of which key is which server, and what its model is told at the start.
//!
//! A host keeps a server running after its entry has been changed, and may start one that was added
//! later. So the record holds every entry that the files have had during the session.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use mcp_roster_platform::detach;
use mcp_roster_policy::{Digest, ServerName};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    briefing,
    decide::Outcome,
    dialect::Dialect,
    payload::Place,
    servers::{self, Known, Runs},
};
use crate::{
    clock::Millis,
    home::{self, Home},
    hosts::{
        Catalogue, ConfigFile, Entry, Findings, Host, Kind, Machine, Problem, Scope, Target,
        Verdict,
    },
    shim,
    sync::Standing,
};

const KEPT_FOR: Duration = Duration::from_secs(14 * 86_400);

#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// Where the session began. The working folder moves with the model's `cd`.
    folder: PathBuf,
    /// The policy that the entries were judged by.
    policy: Option<Digest>,
    /// Each file's size and time, when it was read.
    files: Vec<(String, u64, Option<SystemTime>)>,
    /// Each with the digest of its entry.
    servers: Vec<(Digest, Known)>,
}

pub fn start(
    home: &Home,
    dialect: Dialect,
    payload: &Value,
    place: &Place,
    standing: &Standing,
    now: Millis,
) -> Outcome {
    if standing.device.is_ok() {
        // The session goes on with the cached policy either way.
        let _ = detach::spawn_self(["sync"]);
    }
    prune(home, now);
    // A session that is resumed has a new host, with new servers. One that is compacted has not.
    if payload["source"] != "compact" {
        let _ = fs::remove_file(record_file(home, dialect, place));
    }
    let known = known(home, dialect, place, standing, now);
    Outcome {
        notes: Vec::from_iter(briefing::briefing(dialect, &known, standing, now)),
        ..Outcome::default()
    }
}

/// The servers that the host may have. Its files are read only if they or the policy have changed.
pub fn known(
    home: &Home,
    dialect: Dialect,
    place: &Place,
    standing: &Standing,
    now: Millis,
) -> Vec<Known> {
    let (Some(policy), Ok(machine)) = (&standing.policy, Machine::current()) else {
        return Vec::new();
    };
    let file = record_file(home, dialect, place);
    let saved = fs::read(&file).ok();
    let saved = saved.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let mut record = saved.unwrap_or_else(|| Record {
        folder: place.folder.clone(),
        ..Record::default()
    });
    let machine = in_project(machine, dialect, &record.folder);
    let files = config_files(&machine, dialect);
    let stamps = files.iter().filter_map(|file| {
        let (about, path) = (fs::metadata(&file.path).ok()?, file.path.display());
        Some((path.to_string(), about.len(), about.modified().ok()))
    });
    let (stamps, digest) = (Vec::from_iter(stamps), Some(policy.lease().claims().policy));
    if record.files != stamps || record.policy != digest {
        let catalogue = Catalogue::new(policy);
        // With no session to end it, an old entry would count for ever.
        if place.session.is_none() {
            record.servers.clear();
        }
        // An entry that has left the files cannot be judged again, and no grant stands behind these.
        if record.policy != digest {
            let servers = &mut record.servers;
            servers.retain(|(_, known)| known.runs != Runs::InDevelopment);
        }
        let findings = read(&files);
        for known in unreadable(&findings.problems, &files) {
            record.servers.retain(|(other, _)| *other != known.line);
            record.servers.push((known.line, known));
        }
        for entry in in_force(findings.entries, &machine, dialect) {
            let key = key_of(&entry);
            let id = Digest::of(format!("{key}\n{}", entry.body));
            let earlier = record.servers.iter().position(|(other, _)| *other == id);
            if earlier.is_none() || record.policy != digest {
                let known = Known {
                    key,
                    titles: Vec::new(),
                    line: Digest::of(line_of(&entry)),
                    runs: runs(&entry, &catalogue, standing, now),
                };
                record.servers.retain(|(other, _)| *other != id);
                record.servers.push((id, known));
            }
        }
        (record.files, record.policy) = (stamps, digest);
        // Judged by an expired lease, they must be judged again.
        record.policy.take_if(|_| standing.current(now).is_err());
        save(home, &file, &record);
    }
    let servers = record.servers.into_iter().map(|(_, mut known)| {
        if dialect == Dialect::VsCode {
            known.titles = match &known.runs {
                Runs::Shim(name) | Runs::Approved(name, _) => shim::titles(home, Some(name)),
                Runs::Router => shim::titles(home, None),
                _ => Vec::new(),
            };
        }
        known
    });
    servers.collect()
}

fn runs(entry: &Entry, catalogue: &Catalogue<'_>, standing: &Standing, now: Millis) -> Runs {
    let identity = entry.identity();
    let judgement = catalogue.judge(&identity);
    let grant = judgement.server().map(|name| standing.grant(name, now));
    let name = identity.identifier.as_deref().map(str::parse::<ServerName>);
    match (judgement.verdict, name, grant) {
        (Verdict::Governed, Some(Ok(name)), _) => Runs::Shim(name),
        (Verdict::Governed, None, _) if identity.kind == Kind::Roster => Runs::Router,
        (Verdict::Development, ..) => Runs::InDevelopment,
        (Verdict::Approved, _, Some(Ok(grant))) => {
            Runs::Approved(grant.name.clone(), servers::pin(&grant))
        }
        (Verdict::Approved, _, Some(Err(error))) => Runs::Refused {
            why: error.message,
            holds_in_audit: true,
        },
        (verdict, ..) => Runs::Refused {
            why: format!("it is {}, as {}", verdict.as_str(), judgement.reason),
            holds_in_audit: verdict == Verdict::Blocked,
        },
    }
}

fn in_project(machine: Machine, dialect: Dialect, folder: &Path) -> Machine {
    let mut machine = machine.in_project(folder);
    if dialect == Dialect::ClaudeCode {
        // It looks in every folder above, and keeps a worktree's local servers under the main one.
        let link = machine.projects.last().map(|top| top.join(".git"));
        let link = link.filter(|link| link.is_file());
        let link = link.and_then(|link| fs::read_to_string(link).ok());
        let main = link.as_deref().and_then(|link| {
            let (main, _) = link
                .strip_prefix("gitdir: ")?
                .split_once("/.git/worktrees/")?;
            Some(Path::new(main))
        });
        let folders = folder.ancestors().chain(main);
        machine.projects = folders.map(Path::to_owned).collect();
    }
    machine
}

/// The host's own, and then those of other hosts that it reads too.
fn config_files(machine: &Machine, dialect: Dialect) -> Vec<ConfigFile> {
    let of = |id| Host::by_id(id).map_or_else(Vec::new, |host| machine.possible_files(host));
    let mut files = of(dialect.host());
    if matches!(dialect, Dialect::VsCode | Dialect::Copilot) {
        let shared = of("claude-code").into_iter();
        files.extend(shared.filter(|file| file.scope == Scope::Project));
    }
    match dialect {
        Dialect::VsCode => files.extend(of("copilot")),
        Dialect::ClaudeCode => files.extend(of("claude-desktop")),
        _ => {}
    }
    files
}

fn read(files: &[ConfigFile]) -> Findings {
    let files = files.iter().filter(|file| file.path.exists());
    let files = files.flat_map(|file| file.parts().into_iter().chain([file.clone()]));
    files.map(|file| file.read()).collect()
}

/// A project's entries that have no verdict. The host may make sense of one, as by merging its `args`
/// into the user's entry of that key, which then runs something else.
fn unreadable(problems: &[Problem], files: &[ConfigFile]) -> Vec<Known> {
    let known = problems.iter().filter_map(|problem| {
        let mut in_project = files.iter().filter(|file| file.project.is_some());
        in_project.find(|file| file.path == Path::new(&problem.file))?;
        Some(Known {
            key: problem.name.clone()?,
            titles: Vec::new(),
            line: Digest::of(problem.to_string()),
            runs: Runs::Refused {
                why: format!(
                    "its entry in {} cannot be read, as {}",
                    problem.file, problem.message
                ),
                holds_in_audit: false,
            },
        })
    });
    known.collect()
}

fn in_force(mut entries: Vec<Entry>, machine: &Machine, dialect: Dialect) -> Vec<Entry> {
    entries.retain(|entry| {
        let is_here = |project| machine.projects.contains(project);
        !entry.disabled && !entry.is_adjustment() && entry.project.as_ref().is_none_or(is_here)
    });
    // Where a key is in several files, only two cases are certain. Otherwise all of them count.
    let rank = |entry: &Entry| {
        (
            entry.scope == Scope::Managed && dialect != Dialect::Codex,
            entry.host.id != "claude-desktop",
        )
    };
    let is_shadowed = |entry: &Entry| {
        let mut others = entries.iter().filter(|other| rank(other) > rank(entry));
        others.any(|other| key_of(other) == key_of(entry))
    };
    let counted = entries.iter().filter(|entry| !is_shadowed(entry));
    counted.cloned().collect()
}

fn key_of(entry: &Entry) -> String {
    match &entry.plugin {
        Some(plugin) if entry.host.id == "claude-code" => format!("plugin:{plugin}:{}", entry.key),
        _ => entry.key.clone(),
    }
}

fn line_of(entry: &Entry) -> String {
    match &entry.target {
        Target::Program(it) => [std::slice::from_ref(&it.command), &it.args]
            .concat()
            .join(" "),
        Target::Remote(remote) => remote.url.clone(),
        Target::Elsewhere => String::new(),
    }
}

fn record_file(home: &Home, dialect: Dialect, place: &Place) -> PathBuf {
    let folder = || place.folder.display().to_string();
    let session = place.session.clone().unwrap_or_else(folder);
    let name = Digest::of(format!("{}\n{session}", dialect.word()));
    home.sessions().join(format!("{name}.json"))
}

/// The record can be made again, so it is worth neither a wait for the disk nor a refusal.
fn save(home: &Home, file: &Path, record: &Record) -> Option<()> {
    home::create_dir(&home.sessions()).ok()?;
    let mut new = tempfile::NamedTempFile::new_in(home.sessions()).ok()?;
    new.write_all(&serde_json::to_vec(record).ok()?).ok()?;
    new.persist(file).ok().map(drop)
}

fn prune(home: &Home, now: Millis) {
    let now = UNIX_EPOCH + Duration::from_millis(now);
    for file in fs::read_dir(home.sessions())
        .into_iter()
        .flatten()
        .flatten()
    {
        let modified = file.metadata().and_then(|about| about.modified());
        if modified.is_ok_and(|modified| modified + KEPT_FOR < now) {
            let _ = fs::remove_file(file.path());
        }
    }
}
