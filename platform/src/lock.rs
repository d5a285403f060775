//! Locks between processes, each named by a file.
//!
//! A lock's file is never removed: a process that waited on the old file and one that created a new one would both win.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::thread;
use std::time::Duration;

use crate::files;

/// A probe takes microseconds unless its process is suspended, and `try_acquire` must not hang on one that is.
const PROBE_RETRIES: u32 = 500;
const PROBE_PAUSE: Duration = Duration::from_millis(1);

/// Held until it is dropped or this process dies. Children do not inherit it.
#[derive(Debug)]
#[must_use = "the lock is released when dropped"]
pub struct FileLock(File);

impl FileLock {
    /// Waits for the lock. A missing file is created, private to this user.
    pub fn acquire(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::wait(path.as_ref(), File::lock)
    }

    /// Waits for a share of the lock. Any number may hold one, and only [`is_held`] overlooks them.
    pub fn share(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::wait(path.as_ref(), File::lock_shared)
    }

    /// Like [`acquire`](Self::acquire), but answers `None` if the lock is held.
    pub fn try_acquire(path: impl AsRef<Path>) -> io::Result<Option<Self>> {
        let file = files::open_or_create(path.as_ref())?;
        for _ in 0..PROBE_RETRIES {
            if was_granted(file.try_lock())? {
                return Ok(Some(Self(file)));
            }
            if probe(&file)? {
                break;
            }
            // Only someone's probe was in the way. Giving up now would leave the lock with no holder.
            thread::sleep(PROBE_PAUSE);
        }
        Ok(None)
    }

    fn wait(path: &Path, lock: fn(&File) -> io::Result<()>) -> io::Result<Self> {
        let file = files::open_or_create(path)?;
        loop {
            match lock(&file) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                locked => return locked.map(|()| Self(file)),
            }
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough: a child that is between fork and exec shares the open file.
        let _ = self.0.unlock();
    }
}

/// Whether any process, this one included, holds the lock. A missing file is not held, and is not created.
pub fn is_held(path: impl AsRef<Path>) -> io::Result<bool> {
    match File::open(path) {
        Ok(file) => probe(&file),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

/// Looks for a holder with a shared lock, which other probes do not notice.
fn probe(file: &File) -> io::Result<bool> {
    let is_free = was_granted(file.try_lock_shared())?;
    if is_free {
        file.unlock()?;
    }
    Ok(!is_free)
}

fn was_granted(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
