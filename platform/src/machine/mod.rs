//! What an administrator fixes on a machine, and no user can change.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub(crate) use native::account_id;

/// Where administrators keep Roster's settings. No variable moves it.
pub fn settings_folder() -> PathBuf {
    native::settings_folder()
}

/// Up to `limit` bytes of a file that only an administrator can have written, or none if there is no such file.
///
/// A file that anyone else could write or replace is an error, which names the file or folder at fault.
pub fn read_protected(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    native::check_protection(path)?;
    let mut bytes = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// A text that names this account on this machine, and that its user cannot change.
///
/// It holds the system's own id for the machine, which should be hashed before it is sent anywhere.
pub fn identity() -> Option<String> {
    let machine = native::machine_id().or_else(crate::system::host_name)?;
    Some(format!("{machine}/{}", account_id()?))
}

fn exposed(path: &Path, why: &str) -> io::Error {
    let message = format!("{} {why}", path.display());
    io::Error::new(io::ErrorKind::PermissionDenied, message)
}
