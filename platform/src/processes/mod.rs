//! The system's table of processes, and stopping one that this process did not start.
//!
//! Ids are reused, so a [`Process`] is an id together with a start time, and whatever is read of it or sent to it is
//! checked against both.
//!
//! # Limits
//!
//! - A descendant that had lost its parent, and on Unix also its session, before [`stop`] was called is not found.
//! - Linux: `/proc` must be mounted for this PID namespace. Linux and Windows signal through a handle. macOS has none,
//!   so the start time is checked just before the signal.
//! - Windows has no TERM, so processes are terminated at once. A 32-bit or elevated process's folder is not known.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{io, thread};

const GRACE: Duration = Duration::from_millis(500);
const KILL_PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(20);

/// One process, and never a later one with its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Process {
    id: u32,
    started: u64,
}

/// What the system says of a living process.
struct Row {
    started: u64,
    parent: Option<u32>,
    session: Option<u32>,
}

/// The living processes of this user, oldest first, this one included.
pub fn list() -> io::Result<Vec<Process>> {
    let ids = native::own_ids()?.into_iter();
    let mut processes: Vec<_> = ids.filter_map(Process::find).collect();
    processes.sort_by_key(|process| (process.started, process.id));
    Ok(processes)
}

/// Ends `roots` and those of their descendants that are this user's: TERM, then KILL after 500 ms.
///
/// The caller is never signalled, nor is a process that `is_spared` accepts, nor what is below that. The answer holds
/// those that outlived two seconds of KILL.
pub fn stop(roots: &[Process], is_spared: impl Fn(Process) -> bool) -> io::Result<Vec<Process>> {
    let began = Instant::now();
    let mut doomed = HashSet::new();
    loop {
        // Each round looks again, since a process may start another as it ends.
        let (table, mut newcomers) = (list()?, HashSet::new());
        let mut candidates: Vec<_> = table
            .iter()
            .filter(|process| !doomed.contains(*process) && process.id != std::process::id())
            .map(|process| (*process, process.elders()))
            .collect();
        // A parent and its child may have one start time, so the order is not enough.
        while let Some(index) = candidates.iter().position(|(process, elders)| {
            roots.contains(process) || elders.iter().any(|elder| doomed.contains(elder))
        }) {
            let (process, _) = candidates.remove(index);
            if !is_spared(process) {
                doomed.insert(process);
                newcomers.insert(process);
            }
        }
        let living: Vec<_> = table.into_iter().filter(|it| doomed.contains(it)).collect();
        if living.is_empty() || began.elapsed() > GRACE + KILL_PATIENCE {
            return Ok(living);
        }
        let is_forced = began.elapsed() >= GRACE;
        for process in living {
            if is_forced || newcomers.contains(&process) {
                native::end(process, is_forced);
            }
        }
        thread::sleep(PAUSE);
    }
}

impl Process {
    /// The process that has this id now.
    pub fn find(id: u32) -> Option<Self> {
        let started = native::row(id)?.started;
        Some(Self { id, started })
    }

    /// Its id.
    pub fn id(self) -> u32 {
        self.id
    }

    /// When it started, in the system's own unit.
    pub fn started(self) -> u64 {
        self.started
    }

    /// Whether it has yet to end.
    pub fn is_running(self) -> bool {
        Self::find(self.id) == Some(self)
    }

    /// Its command line, which is the process's own word. Empty if it cannot be read.
    pub fn arguments(self) -> Vec<String> {
        self.read(native::arguments).unwrap_or_default()
    }

    /// Its working folder.
    pub fn folder(self) -> Option<PathBuf> {
        self.read(native::folder)
    }

    /// Where its program was when it started, which is the system's word.
    pub fn program(self) -> Option<PathBuf> {
        self.read(native::program)
    }

    /// Whether it is in a container, whose paths and parents are not ours.
    pub fn is_contained(self) -> bool {
        native::is_contained(self.id)
    }

    /// Whether its standard input is a terminal. On macOS any file or device counts, and on Windows none does.
    pub fn reads_terminal(self) -> bool {
        native::reads_terminal(self.id)
    }

    /// Its parent, which may be another user's.
    pub fn parent(self) -> Option<Self> {
        self.elder(self.row()?.parent?)
    }

    /// Its parent and the leader of its session, which stays when the processes between them are gone.
    pub fn elders(self) -> Vec<Self> {
        let ids = self.row().map(|row| [row.parent, row.session]);
        let ids = ids.into_iter().flatten().flatten();
        ids.filter_map(|id| self.elder(id)).collect()
    }

    /// A process that started later has only inherited the id.
    fn elder(self, id: u32) -> Option<Self> {
        Self::find(id).filter(|elder| *elder != self && elder.started <= self.started)
    }

    fn row(self) -> Option<Row> {
        native::row(self.id).filter(|row| row.started == self.started)
    }

    fn read<T>(self, read: fn(u32) -> Option<T>) -> Option<T> {
        read(self.id).filter(|_| self.is_running())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::{Read, Write};
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_process_that_has_only_inherited_an_id_is_not_signalled() {
        let mut cat = Command::new("cat");
        let mut heir = cat
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut ended = Process::find(heir.id()).unwrap();
        ended.started -= 1;

        assert_eq!(stop(&[ended], |_| false).unwrap(), []);
        native::end(ended, true);

        heir.stdin.take().unwrap().write_all(b"alive").unwrap();
        let mut echo = String::new();
        heir.stdout
            .take()
            .unwrap()
            .read_to_string(&mut echo)
            .unwrap();
        assert!(heir.wait().unwrap().success());
        assert_eq!(echo, "alive");
    }
}
