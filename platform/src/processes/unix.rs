//! The table on Unix, from the same reads and signals as a keeper's.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod details;

use rustix::process::{Pid, Signal};

pub use self::details::{arguments, folder, is_contained, own_ids, program, reads_terminal};
use super::{Process, Row};
use crate::tree::kernel;

pub(super) fn row(id: u32) -> Option<Row> {
    let process = kernel::find(pid(id)?).filter(|process| !process.has_ended)?;
    Some(Row {
        started: process.started,
        parent: process.parent.map(number),
        session: process.session.map(number),
    })
}

pub fn end(process: Process, is_forced: bool) {
    let found = pid(process.id).and_then(kernel::find);
    if let Some(found) = found.filter(|found| found.started == process.started) {
        kernel::signal(
            &found,
            if is_forced {
                Signal::KILL
            } else {
                Signal::TERM
            },
        );
    }
}

fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}

fn number(id: Pid) -> u32 {
    id.as_raw_pid().unsigned_abs()
}
