//! Replaces a file that another program owns, and may be writing at the same moment.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::files::{self, move_to_vacancy};

/// Where the new content waits, and then the old. A file is left there only by a process that was killed.
pub fn draft_of(path: &Path) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(path.file_name().unwrap_or_default());
    name.push(".roster-draft");
    path.with_file_name(name)
}

/// Creates a file, private to this user. Answers `false` if there is one.
pub fn create(path: &Path, content: &[u8], executable: bool) -> io::Result<bool> {
    let draft = write_draft(path, content, None, executable)?;
    move_to_vacancy(draft, path)
}

/// Replaces the content atomically, keeping the owner and the permissions. `path` must not be a link.
///
/// Answers `false`, with the other program's content in place, if the file no longer holds `expected`.
pub fn replace(path: &Path, expected: &[u8], content: &[u8]) -> io::Result<bool> {
    let Some(like) = unless_missing(fs::metadata(path))? else {
        return Ok(false);
    };
    let mut draft = write_draft(path, content, Some(&like), false)?;
    // Some network file systems say of every file that it has a writer.
    let sees_writers = !native::has_writer(&draft);
    let is_settled = |path: &Path| {
        Ok::<_, io::Error>(!(sees_writers && native::has_writer(path)) && holds(path, expected)?)
    };
    if !is_settled(path)? {
        return Ok(false);
    }
    match native::exchange(&draft, path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            fs::rename(&draft, path)?;
            return sync(path);
        }
        exchanged => exchanged?,
    }
    // From here the draft is the other program's file, which no error may remove.
    draft.disable_cleanup(true);
    sync(path)?;
    let is_done = is_settled(&draft)?;
    if !is_done {
        // The same file goes back, since its writer may still have it open.
        native::exchange(&draft, path)?;
        if native::has_writer(&draft) && sees_writers || !holds(&draft, content)? {
            // It wrote once more in between, and its last word stands.
            native::exchange(&draft, path)?;
        }
    }
    fs::remove_file(&draft)?;
    Ok(is_done)
}

/// Removes a file. Answers `false`, and leaves it, if it no longer holds `expected`.
pub fn remove(path: &Path, expected: &[u8]) -> io::Result<bool> {
    let draft = draft_of(path);
    if !holds(path, expected)? || unless_missing(fs::rename(path, &draft))?.is_none() {
        return Ok(false);
    }
    if holds(&draft, expected)? {
        fs::remove_file(&draft)?;
        return sync(path);
    }
    move_to_vacancy(TempPath::try_from_path(draft)?, path).map(|_| false)
}

/// The draft is removed when dropped.
fn write_draft(
    path: &Path,
    content: &[u8],
    like: Option<&fs::Metadata>,
    executable: bool,
) -> io::Result<TempPath> {
    let name = draft_of(path);
    let mut file = files::create_new(&name)?;
    let draft = TempPath::try_from_path(name)?;
    file.write_all(content)?;
    native::set_access(&file, like, executable)?;
    file.sync_all()?;
    Ok(draft)
}

fn holds(path: &Path, expected: &[u8]) -> io::Result<bool> {
    Ok(unless_missing(fs::read(path))?.is_some_and(|content| content == expected))
}

fn sync(path: &Path) -> io::Result<bool> {
    files::sync_folder(files::folder_of(path)).map(|()| true)
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
