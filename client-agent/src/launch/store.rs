//! The store: each pin installed once, atomically, for every shim on the machine.
//!
//! A Python environment cannot be moved, so a package is installed in its final place, in a fresh
//! folder per attempt. It counts only once the receipt that points to it exists.

use std::{fs, path::Path};

use mcp_roster_platform::lock::FileLock;
use mcp_roster_policy::{Digest, Launch, Lock};

use super::{EntryPoint, Setback};
use crate::{
    error::Error,
    home::{self, Home},
    mcp::quote,
};

pub fn get_or_install(
    home: &Home,
    launch: &Launch,
    lock: Option<&Lock>,
    install: impl FnOnce(&Path) -> Result<EntryPoint, Setback>,
) -> Result<EntryPoint, Setback> {
    let slot = home.store().join(slot_name(launch, lock));
    let receipt = slot.join("receipt.json");
    if let Some(entry) = usable(&receipt) {
        return Ok(entry);
    }
    home::create_dir(&slot)?;
    let lock = slot.join("install.lock");
    let _lock = FileLock::acquire(&lock).map_err(Error::file("lock", &lock))?;
    if let Some(entry) = usable(&receipt) {
        return Ok(entry);
    }
    // What a killed attempt left.
    for leftover in fs::read_dir(&slot)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.path().is_dir())
    {
        let _ = fs::remove_dir_all(leftover.path());
    }
    let attempt = tempfile::Builder::new()
        .prefix("")
        .tempdir_in(&slot)
        .map_err(Error::file("write in", &slot))?;
    let entry = install(attempt.path())?;
    home::write_record(&receipt, &entry)?;
    drop(attempt.keep());
    Ok(entry)
}

fn usable(receipt: &Path) -> Option<EntryPoint> {
    let entry: EntryPoint = home::read_record(receipt).ok()??;
    std::iter::once(&entry.program)
        .chain(&entry.script)
        .chain(&entry.runtime)
        .all(|path| path.exists())
        .then_some(entry)
}

/// Short, since Windows limits the length of a path. Locks that differ only in definitions share one.
fn slot_name(launch: &Launch, lock: Option<&Lock>) -> String {
    let tree = lock.and_then(|lock| lock.tree.as_ref());
    Digest::of(quote(&(&launch.source, &launch.version, tree))).to_string()[..20].to_owned()
}
