//! A document's `locks`.

use std::collections::{HashMap, HashSet};

use super::cursor::{Cursor, all};
use crate::{Lock, LockFile, Pin, Policy, ServerName, limits};

/// Leaves room for the documents that wrap a lock, which must keep within the limit too.
const NESTING: usize = limits::NESTING - 8;
const ADVICE: &str = "give the content of the file that `roster policy lock` writes";

/// `policy` is none if its servers have faults of their own, which would show again as locks that fit nothing.
pub fn locks(cursor: &Cursor<'_>, policy: Option<&Policy>) -> Option<LockFile> {
    let fields = cursor.fields(&["format", "servers"])?;
    fields.require("format", ADVICE)?.checked(
        |text| text == "1",
        "a lock format that this version of Roster reads; upgrade",
    )?;
    let entries = fields
        .require("servers", ADVICE)?
        .entries("a map from each server's name to its locks")?;
    let mut pins: HashMap<_, Vec<_>> = HashMap::new();
    for (name, launch) in policy.into_iter().flat_map(Policy::pins) {
        pins.entry(name).or_default().push(Pin::of(&launch));
    }
    let servers = all(entries.iter().map(|(name, entry)| {
        let name: ServerName = name.parse().map_or_else(|error| entry.refuse(error), Some)?;
        let mut locked = HashSet::new();
        let locks = entry.list(|item| {
            let lock: Lock = serde_json::from_value(item.data(NESTING)?).map_or_else(
                |error| item.refuse(format_args!("this is not a lock: {error}; {ADVICE}")),
                Some,
            )?;
            if let Some(Err(fault)) = lock.tree.as_ref().map(|_| lock.check()) {
                return item.refuse(format_args!("this lock cannot be used: {fault}; {ADVICE}"));
            }
            match policy?.servers.get(&name).map(|server| &server.launch) {
                None => item.refuse(format_args!(
                    "this lock fits no pin: the policy has no server `{name}`; run `roster policy lock` again, or remove it"
                )),
                Some(launch) if !pins[&name].contains(&lock.pin) => item.refuse(format_args!(
                    "this lock fits no pin: `{name}` is {launch}, and the lock was made for another source or version; \
                     run `roster policy lock` again, or remove it"
                )),
                Some(_) if !locked.insert(lock.pin.version.clone()) => {
                    item.refuse("this pin already has a lock; keep one")
                }
                Some(_) => match lock.check() {
                    Ok(()) => Some(lock),
                    Err(fault) => item.refuse(format_args!("no machine could use this lock: {fault}; {ADVICE}")),
                },
            }
        })?;
        Some((name, locks))
    }))?;
    Some(LockFile {
        servers,
        ..LockFile::default()
    })
}
