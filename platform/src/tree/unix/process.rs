//! Picks a tree's processes out of the system's table.

use std::collections::HashMap;
use std::time::Duration;

use rustix::process::{Pid, getpid};

use super::kernel;

/// A process as it was when we looked. An id outside our PID namespace is `None`.
#[derive(Clone, Copy)]
pub struct Process {
    pub id: Pid,
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    pub session: Option<Pid>,
    /// In the system's own unit. It tells this process from a later one with the same id.
    pub started: u64,
    pub has_ended: bool,
}

impl Process {
    pub fn is(&self, other: &Self) -> bool {
        self.id == other.id && self.started == other.started
    }

    pub fn still_has_its_id(&self) -> bool {
        kernel::find(self.id).is_some_and(|now| now.is(self))
    }
}

/// The living processes that `is_root` accepts or that descend from one, the caller excepted.
///
/// The members of a session descend from its leader, even when the processes between them are gone.
pub fn living_with_descendants(is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let caller = getpid();
    let table = kernel::all_ids().into_iter().filter(|&id| id != caller);
    let (mut found, others): (Vec<_>, Vec<_>) = table.filter_map(kernel::find).partition(is_root);

    let mut followers: HashMap<Pid, Vec<usize>> = HashMap::new();
    for (index, process) in others.iter().enumerate() {
        for ancestor in [process.parent, process.session].into_iter().flatten() {
            followers.entry(ancestor).or_default().push(index);
        }
    }
    let mut others: Vec<_> = others.into_iter().map(Some).collect();
    let mut next = 0;
    while let Some(&ancestor) = found.get(next) {
        for index in followers.remove(&ancestor.id).unwrap_or_default() {
            // The table is not read in one instant, so an older process may name an earlier holder of this id.
            found.extend(others[index].take_if(|process| process.started >= ancestor.started));
        }
        next += 1;
    }
    found.retain(|process| !process.has_ended);
    found
}

/// The endless pauses between rounds of KILL. They grow, so that a process which cannot be killed costs little.
pub struct KillPauses(Duration);

impl KillPauses {
    pub fn new() -> Self {
        Self(Duration::from_millis(1))
    }
}

impl Iterator for KillPauses {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        self.0 = (self.0 + self.0 / 8).min(Duration::from_secs(1));
        Some(self.0)
    }
}
