//! Decides which servers to lock again, and what to write into a draft.

use std::{collections::BTreeMap, fmt, str::FromStr};

use mcp_roster_platform::system;
use mcp_roster_policy::{Draft, Filling, Lock, LockFile, Server, ServerName, Source, Tree};

use super::{Options, review::is_read_only};

/// A moment in UTC, as both npm and uv take it.
#[derive(Clone, Debug)]
pub struct Date(String);

pub struct Job<'a> {
    pub name: &'a ServerName,
    /// The entry, at the pin to lock.
    pub server: Server,
    /// The pin is a profile's, not the entry's own.
    pub is_canary: bool,
    pub wildcards: Option<&'a BTreeMap<String, bool>>,
    pub work: Work,
    /// The lock of this very pin.
    pub current: Option<&'a Lock>,
    /// What to compare with: that lock, or else the one of the pin before.
    pub earlier: Option<&'a Lock>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    None,
    /// The tree stays, and the definitions are read again.
    Inspect,
    /// A command's hash and definitions on this system join those from others.
    AddSystem,
    Resolve,
}

pub fn jobs<'a>(draft: &'a Draft, locks: &'a LockFile, options: &Options) -> Vec<Job<'a>> {
    let chosen = draft.policy.pins();
    let chosen = chosen.filter(|(name, _)| options.only.is_empty() || options.only.contains(name));
    let mut jobs: Vec<Job<'a>> = chosen
        .map(|(name, launch)| {
            let mut server = draft.policy.servers[name].clone();
            let is_canary = server.launch.version != launch.version;
            server.launch = launch.into_owned();
            let current = locks.get(name, &server.launch);
            Job {
                name,
                work: current.map_or(Work::Resolve, |lock| work(&server, lock, options)),
                server,
                is_canary,
                wildcards: draft.wildcards.get(name),
                current,
                earlier: current.or_else(|| locks.servers.get(name)?.first()),
            }
        })
        .collect();
    // A date is meant for the pins that are new. With none, it can only be meant for the others.
    let is_for_all = !options.only.is_empty() || jobs.iter().all(|job| job.current.is_some());
    if let Some(date) = options.before.as_ref().filter(|_| is_for_all) {
        for job in &mut jobs {
            let locked_as_of = job.current.and_then(|lock| lock.before.as_ref());
            if has_packages(&job.server) && locked_as_of != Some(&date.0) {
                job.work = Work::Resolve;
            }
        }
    }
    jobs
}

/// What `--fill` writes. A tool that was in the last lock, and is not listed, was left out on purpose.
pub fn filling(job: &Job<'_>, server: &Server, lock: &Lock) -> Filling {
    let is_new = |tool: &str| job.earlier.is_some_and(|old| !old.tools.contains_key(tool));
    let fitting = |tool| {
        let wildcards = job.wildcards.into_iter().flatten();
        wildcards.filter_map(move |(wildcard, fills)| {
            Draft::wildcard_fits(wildcard, tool).then_some(*fills)
        })
    };
    let is_wanted = |tool| match job.wildcards {
        _ if server.tools.contains_key(tool) => false,
        Some(_) => fitting(tool).next().is_some(),
        None => server.tools.is_empty() || is_new(tool),
    };
    let version = &server.launch.version;
    Filling {
        version: (*version != job.server.launch.version).then(|| version.clone()),
        tools: lock
            .tools
            .iter()
            .filter(|(tool, _)| is_wanted(tool) && Draft::can_list(tool))
            .map(|(tool, definitions)| {
                (
                    tool.clone(),
                    is_read_only(definitions) && fitting(tool).all(|fills| fills),
                )
            })
            .collect(),
    }
}

pub fn has_packages(server: &Server) -> bool {
    matches!(server.launch.source, Source::Npm(_) | Source::Pypi(_))
}

impl FromStr for Date {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let time = humantime::parse_rfc3339_weak(text)
            .or_else(|_| humantime::parse_rfc3339(&format!("{text}T00:00:00Z")))
            .map_err(|_| "write a date as 2025-07-03, or a time in UTC as 2025-07-03T12:00:00Z")?;
        Ok(Self(humantime::format_rfc3339_seconds(time).to_string()))
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a pin that has a lock needs.
fn work(server: &Server, lock: &Lock, options: &Options) -> Work {
    let is_named = !options.only.is_empty();
    match (&server.launch.source, &lock.tree) {
        (Source::Command(command), Some(Tree::Command(digests)))
            if command.sha256.is_none()
                && command.program.on(system::NAME).is_some()
                && digests.on(system::NAME).is_none() =>
        {
            Work::AddSystem
        }
        _ if options.refresh => Work::Resolve,
        _ if is_named => Work::Inspect,
        _ => Work::None,
    }
}

#[cfg(test)]
mod tests {
    use mcp_roster_policy::{Pin, Syntax};

    use super::{Work::*, *};

    /// The work for the servers `a` and `b`, of which `locked` have a lock as of 2025-01-01.
    fn planned(locked: &[&str], options: &Options) -> Vec<Work> {
        let text = b"servers: {a: {npm: a, version: 1.0.0}, b: {npm: b, version: 1.0.0}}";
        let (draft, mut locks) = (
            Draft::read(text, Syntax::Yaml).unwrap(),
            LockFile::default(),
        );
        for (name, server) in &draft.policy.servers {
            let mut lock = Lock::new(Pin::of(&server.launch), Option::None);
            lock.before = Some("2025-01-01T00:00:00Z".to_owned());
            if locked.contains(&name.as_str()) {
                locks.servers.insert(name.clone(), vec![lock]);
            }
        }
        jobs(&draft, &locks, options)
            .iter()
            .map(|job| job.work)
            .collect()
    }

    fn options(before: Option<&str>, only: &[&str]) -> Options {
        Options {
            before: before.map(|date| date.parse().unwrap()),
            only: only.iter().map(|name| name.parse().unwrap()).collect(),
            ..Options::default()
        }
    }

    #[test]
    fn an_unchanged_pin_is_left_alone_unless_it_is_named() {
        assert_eq!(planned(&["a"], &Options::default()), [None, Resolve]);
        assert_eq!(planned(&["a"], &options(Option::None, &["a"])), [Inspect]);
    }

    #[test]
    fn a_date_is_never_ignored_and_spares_old_pins_when_there_are_new_ones() {
        let later = Some("2025-06-01");
        assert_eq!(planned(&["a"], &options(later, &[])), [None, Resolve]);
        assert_eq!(planned(&["a"], &options(later, &["a"])), [Resolve]);
        assert_eq!(
            planned(&["a", "b"], &options(later, &[])),
            [Resolve, Resolve]
        );
        assert_eq!(
            planned(&["a", "b"], &options(Some("2025-01-01"), &[])),
            [None, None]
        );
    }
}
