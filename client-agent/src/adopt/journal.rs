//! The record of every rewrite, kept in Roster's private folder so that `adopt --undo` can reverse it.
//!
//! A step is recorded before the file is replaced. One that never happened reverses to nothing.

use std::{
    fs,
    path::{Path, PathBuf},
};

use mcp_roster_platform::{lock::FileLock, replace};
use mcp_roster_policy::Digest;
use serde::{Deserialize, Serialize};

use super::{
    Outcome,
    file::{self, Snapshot},
    step::{Effect, Step, digest},
};
use crate::{
    error::{Error, Result},
    home::{self, Home},
};

/// The right to rewrite hosts' files. One process has it at a time.
pub struct Journal {
    folder: PathBuf,
    _lock: FileLock,
}

#[derive(Serialize, Deserialize)]
struct History {
    file: PathBuf,
    steps: Vec<Step>,
}

/// What could not be reversed. It holds the old values, for their owner to copy.
#[derive(Serialize)]
struct Kept<'a> {
    file: &'a Path,
    effects: &'a [Effect],
}

impl Journal {
    pub fn open(home: &Home) -> Result<Self> {
        let folder = home.undo();
        home::create_dir(&folder)?;
        let lock = folder.join("lock");
        let _lock = FileLock::acquire(&lock).map_err(Error::file("lock", &lock))?;
        Ok(Self { folder, _lock })
    }

    /// Records `step` and makes it. Answers `false` if the file has changed since the snapshot.
    pub fn commit(
        &self,
        snapshot: &Snapshot,
        mut step: Step,
        text: &str,
        executable: bool,
    ) -> Result<bool> {
        let file = &snapshot.path;
        let earlier = self.steps(file)?;
        self.sweep(file, &earlier)?;
        let missing = file
            .ancestors()
            .skip(1)
            .take_while(|folder| !folder.exists());
        step.folders = missing.map(Path::to_owned).collect();
        let innermost = step.folders.first().cloned();
        // A host that keeps putting an entry back must not make the journal grow.
        let is_repeated = |old: &Step| old.effects == step.effects && old.before.is_some();
        let mut steps: Vec<Step> = earlier
            .iter()
            .filter(|old| !is_repeated(old))
            .cloned()
            .collect();
        steps.push(step);
        self.save(file, steps)?;
        innermost.as_deref().map(home::create_dir).transpose()?;
        let outcome = snapshot.replace(Some(text), executable);
        let is_in_place = |now: Snapshot| now.text.as_deref() == Some(text);
        if outcome != Ok(true) && !Snapshot::take(file).is_ok_and(is_in_place) {
            self.save(file, earlier)?;
        }
        outcome
    }

    /// Every file that has something to reverse, or why its record cannot be read.
    pub fn files(&self) -> Vec<Result<PathBuf>> {
        let names = home::names_in(&self.folder).into_iter();
        let records = names.filter(|name| name.ends_with(".json"));
        records
            .filter_map(|name| home::read_record(&self.folder.join(name)).transpose())
            .map(|history| history.map(|history: History| history.file))
            .collect()
    }

    /// Clears away the drafts that killed processes left beside any file. One that stays is reported by the next write.
    pub fn tidy(&self) {
        for file in self.files().into_iter().flatten() {
            let _ = self
                .steps(&file)
                .and_then(|steps| self.sweep(&file, &steps));
        }
    }

    /// Reverses all that was done to `file`, or only shows what that would do.
    pub fn undo(&self, file: &Path, dry_run: bool) -> Outcome {
        let mut outcome = Outcome::of(file);
        outcome.error = self.try_undo(file, dry_run, &mut outcome).err();
        outcome
    }

    fn try_undo(&self, file: &Path, dry_run: bool, outcome: &mut Outcome) -> Result<()> {
        let steps = self.steps(file)?;
        let Some(first) = steps.first() else {
            return Ok(());
        };
        let (undone, kept) = file::until_settled(file, |snapshot| {
            let (mut text, mut undone, mut kept) = (snapshot.text.clone(), Vec::new(), Vec::new());
            for step in steps.iter().rev() {
                if text.as_deref().map(digest) == first.before {
                    break;
                }
                let reversed = step.reverse(text.as_deref()).map_err(|why| {
                    file::left_alone(file, why).hint("mend it, and run `roster adopt --undo` again")
                })?;
                text = reversed.text;
                undone.extend(reversed.undone);
                kept.extend(reversed.kept);
            }
            if dry_run {
                outcome.diff = Some(super::diff::masked(first.syntax, snapshot, text.as_deref()));
                return Ok(Some((undone, kept)));
            }
            self.sweep(file, &steps)?;
            let is_done = text == snapshot.text || snapshot.replace(text.as_deref(), false)?;
            Ok(is_done.then_some((undone, kept)))
        })?;
        outcome.done = undone;
        let words = kept.iter().map(|effect| effect.words.clone());
        outcome.skipped = words.collect();
        if dry_run {
            return Ok(());
        }
        if !kept.is_empty() {
            let effects = kept.as_slice();
            let path =
                self.keepsake(file, &serde_json::to_vec(effects).map_err(Error::failure)?)?;
            home::write_record(&path, &Kept { file, effects })?;
            outcome.kept_in = Some(path);
        }
        for folder in steps.iter().flat_map(|step| &step.folders) {
            // It stays if anything else has been put there.
            let _ = fs::remove_dir(folder);
        }
        self.save(file, Vec::new())
    }

    /// Clears away the draft of a process that was killed. It may hold an edit of the host's, and is then kept.
    fn sweep(&self, file: &Path, steps: &[Step]) -> Result<()> {
        let draft = replace::draft_of(file);
        if draft.symlink_metadata().is_err() {
            return Ok(());
        }
        let is_known = |found| {
            (steps.iter()).any(|step| [step.before, Some(step.after)].contains(&Some(found)))
        };
        if let Ok(Snapshot {
            text: Some(text), ..
        }) = Snapshot::take(&draft)
            && !text.is_empty()
            && !is_known(digest(&text))
        {
            home::write(&self.keepsake(file, text.as_bytes())?, text.as_bytes())?;
        }
        fs::remove_file(&draft).map_err(Error::file("remove", &draft))
    }

    fn keepsake(&self, file: &Path, content: &[u8]) -> Result<PathBuf> {
        let folder = self.folder.join("kept");
        home::create_dir(&folder)?;
        let name = file.file_name().unwrap_or_default().display();
        Ok(folder.join(format!("{}-{name}.txt", short(content))))
    }

    fn steps(&self, file: &Path) -> Result<Vec<Step>> {
        let history: Option<History> = home::read_record(&self.record(file))?;
        Ok(history.map(|history| history.steps).unwrap_or_default())
    }

    fn save(&self, file: &Path, steps: Vec<Step>) -> Result<()> {
        let (record, file) = (self.record(file), file.to_owned());
        if steps.is_empty() {
            return fs::remove_file(&record).map_err(Error::file("remove", &record));
        }
        home::write_record(&record, &History { file, steps })
    }

    fn record(&self, file: &Path) -> PathBuf {
        let name = short(file.as_os_str().as_encoded_bytes());
        self.folder.join(name + ".json")
    }
}

fn short(content: &[u8]) -> String {
    let digest = Digest::of(content).to_string();
    digest[digest.len() - 24..].to_owned()
}
