//! A plan: the changes to make to hosts' files, each with its words.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    diff,
    document::{Edit, Keys, Syntax, tree},
    file::{self, Snapshot},
    journal::Journal,
    step::{Made, Step},
};
use crate::{
    error::{Error, Result},
    home::Home,
};

/// A change that a file already has is dropped, so a caller may plan without looking first.
#[derive(Default)]
pub struct Plan(BTreeMap<PathBuf, FilePlan>);

/// Edits that belong together. Those of different changes must not depend on each other.
#[derive(Clone, Debug)]
pub struct Change {
    /// What it does, with no value from the file: "`github` now runs through Roster".
    pub words: String,
    pub edits: Vec<Edit>,
    expected: Vec<(Keys, Option<Value>)>,
}

/// What happened to one file, or would.
#[derive(Debug, Default)]
pub struct Outcome {
    pub file: PathBuf,
    /// The words of each change.
    pub done: Vec<String>,
    /// The words of those left out, because someone else has edited the same values.
    pub skipped: Vec<String>,
    /// In a preview: a unified diff with secrets masked.
    pub diff: Option<String>,
    /// After an undo: where the old values of what was skipped are.
    pub kept_in: Option<PathBuf>,
    /// Why the file was left alone.
    pub error: Option<Error>,
}

struct FilePlan {
    /// As the caller gave it, before links were followed.
    name: PathBuf,
    syntax: Syntax,
    executable: bool,
    changes: Vec<Change>,
}

impl Change {
    pub fn new(words: impl Into<String>, edits: Vec<Edit>) -> Self {
        Self {
            words: words.into(),
            edits,
            expected: Vec::new(),
        }
    }

    /// Makes the change only while the file has `value` at `keys`.
    pub fn expecting(mut self, keys: &[String], value: Option<Value>) -> Self {
        self.expected.push((keys.to_vec(), value));
        self
    }

    pub(super) fn fits(&self, data: &Value) -> bool {
        (self.expected.iter()).all(|(keys, value)| tree::get(data, keys) == value.as_ref())
    }
}

impl Plan {
    /// Edits a TOML file, if that is its extension, or else a JSON one. A missing file is created.
    pub fn edit(&mut self, file: &Path, change: Change) {
        self.file(file, Syntax::of(file)).changes.push(change);
    }

    /// Writes a whole file, such as a script or a plugin. `executable` counts when the file is new.
    pub fn write(&mut self, file: &Path, words: impl Into<String>, text: &str, executable: bool) {
        let plan = self.file(file, Syntax::Text);
        plan.executable = executable;
        plan.changes = vec![Change::new(
            words,
            vec![Edit::Set(Keys::new(), text.into())],
        )];
    }

    /// What [`Plan::apply`] would do. It writes nothing.
    pub fn preview(&self) -> Vec<Outcome> {
        self.each(|plan| {
            let snapshot = Snapshot::take(&plan.name)?;
            let made = plan.make(&snapshot)?;
            let is_changed = !made.step.effects.is_empty();
            Ok(Outcome {
                diff: is_changed.then(|| diff::masked(plan.syntax, &snapshot, Some(&made.text))),
                ..plan.outcome(&made)
            })
        })
    }

    /// Makes the changes, each recorded for `adopt --undo`. A file that fails does not stop the others.
    pub fn apply(&self, home: &Home) -> Vec<Outcome> {
        let is_begun = home.undo().exists();
        let mut journal = is_begun.then(|| Journal::open(home).ok()).flatten();
        journal.iter().for_each(Journal::tidy);
        self.each(|plan| {
            file::until_settled(&plan.name, |snapshot| {
                let made = plan.make(snapshot)?;
                let outcome = plan.outcome(&made);
                if outcome.done.is_empty() {
                    return Ok(Some(outcome));
                }
                let journal = match &mut journal {
                    Some(journal) => journal,
                    none => none.insert(Journal::open(home)?),
                };
                let is_done = journal.commit(snapshot, made.step, &made.text, plan.executable)?;
                Ok(is_done.then_some(outcome))
            })
        })
    }

    /// The outcomes of the files that have anything to tell.
    fn each(&self, mut run: impl FnMut(&FilePlan) -> Result<Outcome>) -> Vec<Outcome> {
        let outcomes = self.0.values().map(|plan| {
            run(plan).unwrap_or_else(|error| Outcome {
                error: Some(error),
                ..Outcome::of(&plan.name)
            })
        });
        outcomes.filter(Outcome::is_notable).collect()
    }

    fn file(&mut self, file: &Path, syntax: Syntax) -> &mut FilePlan {
        self.0
            .entry(file::resolve(file))
            .or_insert_with(|| FilePlan {
                name: file.to_owned(),
                syntax,
                executable: false,
                changes: Vec::new(),
            })
    }
}

impl FilePlan {
    fn make(&self, snapshot: &Snapshot) -> Result<Made> {
        Step::make(self.syntax, snapshot.text.as_deref(), &self.changes)
            .map_err(|why| file::left_alone(&self.name, why))
    }

    fn outcome(&self, made: &Made) -> Outcome {
        Outcome {
            done: made
                .step
                .effects
                .iter()
                .map(|it| it.words.clone())
                .collect(),
            skipped: made.stale.clone(),
            ..Outcome::of(&self.name)
        }
    }
}

impl Outcome {
    pub(super) fn of(file: &Path) -> Self {
        Self {
            file: file.to_owned(),
            ..Self::default()
        }
    }

    fn is_notable(&self) -> bool {
        !self.done.is_empty() || !self.skipped.is_empty() || self.error.is_some()
    }
}

/// Reverses what was done to `only`, or to every file if that is empty.
pub fn undo(home: &Home, only: &[PathBuf], dry_run: bool) -> Result<Vec<Outcome>> {
    if !home.undo().exists() {
        return Ok(Vec::new());
    }
    let journal = Journal::open(home)?;
    let mut files = match only {
        [] => journal.files(),
        _ => only.iter().map(|file| Ok(file::resolve(file))).collect(),
    };
    // The reverse of a plan's order, so that a folder that was made for several files is empty when its turn comes.
    files.sort_by_key(|file| std::cmp::Reverse(file.clone().ok()));
    let outcomes = files.into_iter().map(|file| match file {
        Ok(file) => journal.undo(&file, dry_run),
        Err(error) => Outcome {
            error: Some(error),
            ..Outcome::default()
        },
    });
    Ok(outcomes.filter(Outcome::is_notable).collect())
}

/// The data in a JSON or TOML file, as a [`Change`] sees it. None if there is no such file.
pub fn read(file: &Path) -> Result<Option<Value>> {
    let text = Snapshot::take(file)?.text;
    let data = text.map(|text| Syntax::of(file).read(&text)).transpose();
    data.map_err(|why| file::left_alone(file, why))
}
