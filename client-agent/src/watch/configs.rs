//! The entries in hosts' files, read again only when a file changes.
//!
//! A host goes on launching what it read at its own start, so an entry is remembered after it has left its file.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::pattern::Pattern;
use crate::hosts::{ConfigFile, Entry, Identity, Machine};

const MOST_REMEMBERED: usize = 1_000;

/// An entry that starts a process outside the shim.
pub struct Known {
    pub entry: Entry,
    pub identity: Identity,
    pub pattern: Pattern,
}

pub struct Configs {
    machine: Machine,
    files: BTreeMap<PathBuf, Reading>,
    /// The latest first.
    former: VecDeque<Known>,
}

struct Reading {
    stamp: Option<(u64, SystemTime)>,
    known: Vec<Known>,
}

impl Known {
    pub fn new(entry: Entry, home: &Path) -> Option<Self> {
        let identity = entry.identity();
        Some(Self {
            pattern: Pattern::of(&entry, &identity, home)?,
            entry,
            identity,
        })
    }

    fn is(&self, other: &Self) -> bool {
        let (one, other) = (&self.entry, &other.entry);
        (&one.file, &one.path, &one.target) == (&other.file, &other.path, &other.target)
    }
}

impl Configs {
    pub fn new(machine: Machine) -> Self {
        Self {
            machine,
            files: BTreeMap::new(),
            former: VecDeque::new(),
        }
    }

    /// Looks at the user's files, and at those of the projects that `folders` are in. Answers those that are new or changed.
    pub fn refresh(&mut self, folders: &BTreeSet<&Path>) -> Vec<ConfigFile> {
        let around = |folder: &&Path| self.machine.clone().in_project(folder).projects;
        let projects: BTreeSet<_> = folders.iter().flat_map(around).collect();
        self.machine.projects = projects.into_iter().collect();

        let (mut earlier, mut changed) = (std::mem::take(&mut self.files), Vec::new());
        for file in self.machine.config_files() {
            // Before the read, so that a write in between shows at the next look.
            let (stamp, path) = (stamp(&file.path), file.path.clone());
            if earlier.get(&path).is_some_and(|it| it.stamp == stamp) {
                self.files.extend(earlier.remove_entry(&path));
                continue;
            }
            let (findings, home) = (file.read(), &self.machine.home);
            let known = findings.entries.into_iter();
            let known = known.filter_map(|entry| Known::new(entry, home)).collect();
            self.files.insert(path, Reading { stamp, known });
            changed.push(file);
        }
        for gone in earlier.into_values().flat_map(|reading| reading.known) {
            if !self.entries().any(|known| known.is(&gone)) {
                self.former.push_front(gone);
            }
        }
        self.former.truncate(MOST_REMEMBERED);
        changed
    }

    /// The projects of the last look.
    pub fn projects(&self) -> &[PathBuf] {
        &self.machine.projects
    }

    /// Makes the next look take every file for changed.
    pub fn expire(&mut self) {
        self.files.values_mut().for_each(|it| it.stamp = None);
    }

    /// Those in the files now, and then those that were.
    pub fn entries(&self) -> impl Iterator<Item = &Known> {
        let present = self.files.values().flat_map(|reading| &reading.known);
        present.chain(&self.former)
    }
}

fn stamp(file: &Path) -> Option<(u64, SystemTime)> {
    let about = fs::metadata(file).ok()?;
    Some((about.len(), about.modified().ok()?))
}
