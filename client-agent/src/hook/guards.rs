//! Which guards apply to a call.
//!
//! A process lives for one call, so compiling is most of the cost. The cheap conditions go first, and
//! an expression is compiled only if the text has the literals that it needs.

use std::{
    cell::OnceCell,
    path::{Path, PathBuf},
};

use mcp_roster_policy::{Draft, Guard, GuardAction, GuardDecision};
use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::{decide::Scene, deed::Deed};
use crate::shim::{Readings, Surroundings};

/// No system opens a longer one.
const LONGEST_PATH: usize = 32 * 1024;

/// A call, ready to be held against each guard.
pub struct Subject<'a> {
    scene: &'a Scene<'a>,
    /// The host's name for the tool, and its names as `server/tool`.
    names: Vec<String>,
    deeds: Vec<(Deed<'a>, OnceCell<Readings>)>,
    /// Whether its files, which only one deed has, are in Roster's folder.
    is_rosters: OnceCell<bool>,
}

pub enum Fit {
    No,
    /// With the folder in which `when_exists` was found, or else the working folder.
    Yes(PathBuf),
    /// For want of this, it cannot be told.
    Doubt(String),
}

impl<'a> Subject<'a> {
    pub fn new(scene: &'a Scene<'a>, names: Vec<String>, deeds: Vec<Deed<'a>>) -> Self {
        let deeds = deeds.into_iter().map(|deed| (deed, OnceCell::new()));
        Self {
            scene,
            names,
            deeds: deeds.collect(),
            is_rosters: OnceCell::new(),
        }
    }

    pub fn fit(&self, guard: &Guard) -> Fit {
        let is_named = |pattern: &String| self.names.iter().any(|name| is_like(pattern, name));
        if !(guard.hosts.is_empty() || guard.hosts.contains(self.scene.dialect.host()))
            || !(guard.tools.is_empty() || guard.tools.iter().any(is_named))
        {
            return Fit::No;
        }
        let mut meetings = self.deeds.iter().map(|deed| self.meets(guard, deed));
        let Some(meeting) = meetings.find(|meeting| *meeting != Ok(false)) else {
            return Fit::No;
        };
        match (self.project(guard), meeting) {
            (None, _) => Fit::No,
            (Some(folder), Ok(_)) => Fit::Yes(folder.to_owned()),
            (Some(_), Err(why)) => Fit::Doubt(why),
        }
    }

    /// The files that the call reads or writes.
    pub fn files(&self) -> Vec<PathBuf> {
        let deeds = self.deeds.iter().map(|(deed, _)| deed);
        let deeds = deeds.filter(|deed| is_on_files(deed));
        deeds.flat_map(|deed| self.absolute(deed)).collect()
    }

    fn meets(
        &self,
        guard: &Guard,
        (deed, readings): &(Deed<'_>, OnceCell<Readings>),
    ) -> Result<bool, String> {
        let is_listed = deed.action.is_some_and(|it| guard.actions.contains(&it));
        if !is_listed && !guard.actions.is_empty() {
            return Ok(false);
        }
        if deed.is_blank() && (guard.matches.is_some() || !guard.paths.is_empty()) {
            return Err("the host's message has no command or path that roster knows".to_owned());
        }
        if let Some(expression) = &guard.matches
            && !is_found(expression, deed)?
        {
            return Ok(false);
        }
        if guard.paths.is_empty() {
            return Ok(true);
        }
        let machine = self.scene.machine;
        let readings = readings.get_or_init(|| Readings::of(&self.absolute(deed), machine));
        let denies = guard.decision == Some(GuardDecision::Deny) && is_on_files(deed);
        let is_rosters = || readings.enter_rosters_folder(machine);
        if denies && *self.is_rosters.get_or_init(is_rosters) {
            return Err("it is in Roster's own folder, which every path rule denies".to_owned());
        }
        readings.fall_under(&guard.paths, machine)
    }

    fn absolute(&self, deed: &Deed<'_>) -> Vec<PathBuf> {
        let paths = deed.paths();
        let paths = paths.iter().filter(|path| path.len() <= LONGEST_PATH);
        paths
            .map(|path| deed.folder.join(spelt_out(path, self.scene.machine)))
            .collect()
    }

    /// The working folder, or the nearest above it that has `when_exists`, within the repository.
    fn project(&self, guard: &Guard) -> Option<&Path> {
        let (start, exists) = (self.scene.folder, self.scene.exists);
        let Some(marker) = &guard.when_exists else {
            return Some(start);
        };
        let height = start.ancestors().position(|it| exists(&it.join(".git")));
        let mut folders = start.ancestors().take(height.unwrap_or(0) + 1);
        folders.find(|folder| exists(&folder.join(marker)))
    }
}

fn is_on_files(deed: &Deed<'_>) -> bool {
    matches!(deed.action, Some(GuardAction::Read | GuardAction::Write))
}

/// Hosts trim a path, and take `~` and `file:` addresses.
fn spelt_out(path: &str, machine: &dyn Surroundings) -> PathBuf {
    let path = path.trim();
    let address = path.starts_with("file:").then(|| url::Url::parse(path));
    if let Some(file) = address.and_then(|url| url.ok()?.to_file_path().ok()) {
        return file;
    }
    let (first, rest) = path.split_once(['/', '\\']).unwrap_or((path, ""));
    let home = ["~", "$HOME", "${HOME}"].contains(&first);
    match home.then(|| machine.user_home()).flatten() {
        Some(home) => home.join(rest.trim_start_matches('/')),
        None => path.into(),
    }
}

fn is_found(expression: &str, deed: &Deed<'_>) -> Result<bool, String> {
    let unusable = || "its regular expression needs a newer roster".to_owned();
    let shape = regex_syntax::parse(expression).map_err(|_| unusable())?;
    let mut texts = deed.texts.iter().filter(|text| could_match(&shape, text));
    let Some(first) = texts.next() else {
        return Ok(false);
    };
    let expression = Regex::new(expression).map_err(|_| unusable())?;
    Ok(expression.is_match(first) || texts.any(|text| expression.is_match(text)))
}

/// False only if `text` lacks something that every match has.
pub fn could_match(shape: &Hir, text: &str) -> bool {
    match shape.kind() {
        HirKind::Literal(literal) => memchr::memmem::find(text.as_bytes(), &literal.0).is_some(),
        // A letter in either case.
        HirKind::Class(Class::Unicode(class)) if class.ranges().len() <= 3 => {
            let mut ranges = class.ranges().iter();
            ranges.any(|range| text.contains(|c| (range.start()..=range.end()).contains(&c)))
        }
        HirKind::Capture(group) => could_match(&group.sub, text),
        HirKind::Repetition(repeated) => repeated.min == 0 || could_match(&repeated.sub, text),
        HirKind::Concat(parts) => parts.iter().all(|part| could_match(part, text)),
        HirKind::Alternation(parts) => parts.iter().any(|part| could_match(part, text)),
        _ => true,
    }
}

/// In any letter case, with `*` for any text.
fn is_like(pattern: &str, name: &str) -> bool {
    Draft::wildcard_fits(&pattern.to_lowercase(), &name.to_lowercase())
}
