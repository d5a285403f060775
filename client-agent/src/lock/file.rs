//! `roster.lock` on disk, beside its policy.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use mcp_roster_policy::{LockFile, limits};

use super::review::hidden;
use crate::{
    error::{Error, Result},
    text,
};

/// A policy that comes on standard input has no place, and so no lock file.
pub fn beside(policy: &Path) -> Option<PathBuf> {
    (policy != Path::new("-")).then(|| policy.with_file_name("roster.lock"))
}

pub fn read(path: &Path) -> Result<Option<LockFile>> {
    if matches!(path.try_exists(), Ok(false)) {
        return Ok(None);
    }
    let bytes = text::read_bytes(path, limits::POLICY_BYTES)?;
    LockFile::read(&bytes).map(Some).map_err(|fault| {
        Error::bad_input(format_args!(
            "{} is not a valid lock file: {fault}",
            path.display()
        ))
        .hint("restore it from version control, or delete it and run `roster policy lock`")
    })
}

/// One value a line, with every character visible, so that a code review misses nothing.
pub fn write(path: &Path, locks: &LockFile) -> Result<()> {
    let text = serde_json::to_string_pretty(locks).map_err(Error::failure)? + "\n";
    let escape = |c: char| {
        let units = c.encode_utf16(&mut [0; 2]).to_vec();
        units.iter().map(|unit| format!("\\u{unit:04x}")).collect()
    };
    replace(path, hidden::replace(&text, escape).as_bytes())
}

/// Replaces a file that people share, atomically. It keeps its permissions, and a link stays a link.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = target.parent().unwrap_or(Path::new(""));
    let write = || {
        // Made as an ordinary file is, since a temporary one is private.
        let mut draft =
            tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        draft.write_all(bytes)?;
        if let Ok(metadata) = target.metadata() {
            draft.as_file().set_permissions(metadata.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft
            .persist(&target)
            .map(drop)
            .map_err(|failure| failure.error)
    };
    write().map_err(Error::file("write", path))
}
