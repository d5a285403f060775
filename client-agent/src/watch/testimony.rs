//! What the watcher reports: servers outside a shim, and entries that it took away before any inventory saw them.

use std::path::PathBuf;

use mcp_roster_policy::report::{Fact, Sighting};

use super::decision::Decision;
use crate::{
    clock::{self, Millis, SECOND},
    home::Home,
    hosts::{Catalogue, ConfigFile, Machine},
    reports,
};

/// A process that goes on running is reported again after this long.
const REMINDER: Millis = 3_600 * SECOND;

pub struct Testimony {
    home: Home,
    user_home: PathBuf,
    reminded_at: Millis,
    has_news: bool,
}

impl Testimony {
    pub fn new(home: &Home, machine: &Machine) -> Self {
        Self {
            home: home.clone(),
            user_home: machine.home.clone(),
            reminded_at: 0,
            has_news: false,
        }
    }

    /// Whether a file has changed, or something was recorded, since this was last asked.
    pub fn has_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    /// The entries of a changed file that the policy does not allow.
    pub fn findings(&mut self, file: &ConfigFile, catalogue: &Catalogue<'_>) -> Vec<Sighting> {
        self.has_news = true;
        let mut entries = file.read().entries;
        entries.retain(|entry| catalogue.judge(&entry.identity()).verdict.is_finding());
        reports::sightings(&entries, catalogue, &self.user_home)
    }

    /// `before` are the findings of `file` from before it was rewritten.
    pub fn rewrote(&mut self, file: &ConfigFile, catalogue: &Catalogue<'_>, before: Vec<Sighting>) {
        let left = self.findings(file, catalogue);
        let gone = before.into_iter().filter(|seen| !left.contains(seen));
        reports::record(&self.home, gone.map(|seen| Fact::Rewrite { seen }));
    }

    /// Each comes with whether it was stopped, and whether it was there in the pass before.
    pub fn saw<'a>(
        &mut self,
        strays: impl Iterator<Item = (&'a Decision<'a>, bool, bool)>,
        catalogue: &Catalogue<'_>,
    ) {
        let now = clock::now().wall;
        let is_due = now.abs_diff(self.reminded_at) >= REMINDER;
        if is_due {
            self.reminded_at = now;
        }
        let news = strays.filter(|(_, _, is_known)| is_due || !is_known);
        let facts = Vec::from_iter(news.map(|(it, stopped, _)| {
            let judgement = catalogue.judge(&it.identity);
            let mut seen = reports::sighting(it.entry, &it.identity, &judgement, &self.user_home);
            let verdict = it.verdict.map_or("suspected", |verdict| verdict.as_str());
            verdict.clone_into(&mut seen.verdict);
            Fact::Stray { seen, stopped }
        }));
        self.has_news |= !facts.is_empty();
        reports::record(&self.home, facts);
    }
}
