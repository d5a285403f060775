//! Files and folders that only this user can read, written so that a crash leaves the old content or the new.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use tempfile::TempPath;

#[cfg(windows)]
pub(crate) use native::wide_name;
pub(crate) use native::{create_new, open_or_create, sync_folder};

/// Creates a folder and its missing parents, each private to this user. One that exists keeps its permissions.
pub fn create_private_dir(path: impl AsRef<Path>) -> io::Result<()> {
    native::create_folders(path.as_ref())
}

/// Creates or replaces a file, atomically and durably. Its folder must exist.
pub fn write_private(path: impl AsRef<Path>, content: &[u8]) -> io::Result<()> {
    let path = path.as_ref();
    let folder = folder_of(path);
    let mut draft = write_draft(folder, content)?;
    // Unlike `TempPath::persist`, this replaces a file that a reader has open on Windows too.
    fs::rename(&draft, path)?;
    draft.disable_cleanup(true);
    native::sync_folder(folder)
}

/// Like [`write_private`], but never replaces. Answers `false` if the file existed.
pub fn create_private(path: impl AsRef<Path>, content: &[u8]) -> io::Result<bool> {
    let path = path.as_ref();
    // The usual answer then needs no write, so it also holds on a full or read-only disk.
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    let folder = folder_of(path);
    match write_draft(folder, content)?.persist_noclobber(path) {
        Ok(()) => native::sync_folder(folder).map(|()| true),
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(failure.error),
    }
}

/// The draft is removed when dropped.
fn write_draft(folder: &Path, content: &[u8]) -> io::Result<TempPath> {
    let mut draft = tempfile::Builder::new().make_in(folder, native::create_new)?;
    draft.as_file_mut().write_all(content)?;
    draft.as_file().sync_all()?;
    Ok(draft.into_temp_path())
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
