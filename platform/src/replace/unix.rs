//! Replacing on Unix: the two names are exchanged, so that what was displaced can be checked.

#![allow(unsafe_code)]

use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

pub fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    match renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Err(io::ErrorKind::Unsupported.into()),
        exchanged => Ok(exchanged?),
    }
}

pub fn set_access(file: &File, like: Option<&Metadata>, executable: bool) -> io::Result<()> {
    let Some(like) = like else {
        let mode = if executable { 0o700 } else { 0o600 };
        return file.set_permissions(Permissions::from_mode(mode));
    };
    let own = file.metadata()?;
    if (own.uid(), own.gid()) != (like.uid(), like.gid()) {
        fchown(file, Some(like.uid()), Some(like.gid()))?;
    }
    file.set_permissions(like.permissions())
}

/// Whether any process has the file open for writing: Linux then refuses a read lease.
#[cfg(target_os = "linux")]
pub fn has_writer(path: &Path) -> bool {
    use std::os::fd::AsRawFd;

    const F_SETSIG: libc::c_int = 10;
    let Ok(file) = File::open(path) else {
        return false;
    };
    // SAFETY: the descriptor is open, and both commands take an integer. Closing the file ends the lease.
    let refused = unsafe {
        // A broken lease is announced by a signal. The usual one ends the process; this one is ignored.
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) != 0
    };
    refused && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock
}

#[cfg(not(target_os = "linux"))]
pub fn has_writer(_: &Path) -> bool {
    false
}
