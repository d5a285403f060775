//! Files and folders that only this user can read, written so that a crash leaves the old content or the new.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::{NamedTempFile, TempPath};

#[cfg(windows)]
pub(crate) use native::wide_name;
pub(crate) use native::{create_new, open_or_create, rename, sync_folder};

const DRAFT_PREFIX: &str = ".roster-draft-";

/// Creates a folder and its missing parents, each private to this user. One that exists keeps its permissions.
pub fn create_private_dir(path: impl AsRef<Path>) -> io::Result<()> {
    native::create_folders(path.as_ref())
}

/// Creates or replaces a file, atomically and durably. Its folder must exist.
pub fn write_private(path: impl AsRef<Path>, content: &[u8]) -> io::Result<()> {
    let mut draft = Draft::new(path)?;
    draft.write_all(content)?;
    draft.commit()
}

/// What [`write_private`] does, for content that comes piece by piece. Dropping it leaves no trace.
pub struct Draft {
    file: NamedTempFile,
    path: PathBuf,
}

impl Draft {
    /// A draft of the file at `path`, whose folder must exist.
    pub fn new(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref().to_owned();
        let file = tempfile::Builder::new()
            .prefix(DRAFT_PREFIX)
            .make_in(folder_of(&path), native::create_new)?;
        Ok(Self { file, path })
    }

    /// Creates or replaces the file.
    pub fn commit(self) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        let mut draft = self.file.into_temp_path();
        // Unlike `TempPath::persist`, this replaces a file that a reader has open on Windows too.
        rename(&draft, &self.path)?;
        draft.disable_cleanup(true);
        native::sync_folder(folder_of(&self.path))
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Like [`write_private`], but never replaces. Answers `false` if the file existed.
pub fn create_private(path: impl AsRef<Path>, content: &[u8]) -> io::Result<bool> {
    let path = path.as_ref();
    // The usual answer then needs no write, so it also holds on a full or read-only disk.
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    let mut draft = Draft::new(path)?;
    draft.write_all(content)?;
    draft.file.as_file().sync_all()?;
    move_to_vacancy(draft.file.into_temp_path(), path)
}

/// Answers `false`, and removes the draft, if there is a file at `path`.
pub(crate) fn move_to_vacancy(draft: TempPath, path: &Path) -> io::Result<bool> {
    match draft.persist_noclobber(path) {
        Ok(()) => native::sync_folder(folder_of(path)).map(|()| true),
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(failure.error),
    }
}

/// Removes the drafts in `folder` that were last written before `time`. Only a process that was killed leaves one.
pub fn sweep_drafts(folder: &Path, time: SystemTime) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let written = || entry.metadata()?.modified();
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with(DRAFT_PREFIX)
            && written().is_ok_and(|written| written < time)
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
