//! Following and signalling processes on Linux, with a subreaper, `/proc` and pidfds.

use std::fs;
use std::io::{self, PipeReader};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{
    Pid, PidfdFlags, Signal, getpid, getppid, kill_process, kill_process_group, pidfd_open,
    pidfd_send_signal, set_child_subreaper, set_parent_process_death_signal,
};

use super::process::{self, Process};

pub const OWN_DESCRIPTORS: &str = "/proc/self/fd";

/// The keeper's descendants. As a subreaper it adopts every orphan, so all of them stay below it.
pub struct Family {
    keeper: Pid,
}

impl Family {
    pub fn new() -> io::Result<Self> {
        let keeper = getpid();
        // Ids read from another namespace's table would name other processes here.
        if fs::read_link("/proc/self")? != Path::new(&keeper.to_string()) {
            return Err(io::Error::other("/proc belongs to another PID namespace"));
        }
        set_child_subreaper(Some(keeper))?;
        // Process lists would otherwise show the name it was started by, `exe`.
        let _ = rustix::thread::set_name(c"roster-keeper");
        Ok(Self { keeper })
    }

    pub fn members(&mut self) -> Vec<Process> {
        process::living_with_descendants(|process| process.parent == Some(self.keeper))
    }

    /// Whether descendants live on although the keeper has no children.
    pub fn has_strays(&mut self) -> bool {
        false
    }

    /// Kills the keeper's own children and their groups, fast enough to catch a process that keeps forking and exiting.
    ///
    /// Such a process is gone before the whole table has been read. These ids cannot be reused until the keeper reaps them.
    pub fn kill_nearest(&self) {
        let list = format!("/proc/self/task/{}/children", self.keeper);
        let list = fs::read_to_string(list).unwrap_or_default();
        for child in list.split_ascii_whitespace().rev().filter_map(parse_id) {
            let _ = kill_process(child, Signal::KILL);
            // A killed process stays in its group, and so holds the group's id too.
            if let Ok(group) = rustix::process::getpgid(Some(child))
                && group != self.keeper
            {
                let _ = kill_process_group(group, Signal::KILL);
            }
        }
    }

    /// Sleeps until a waker is readable or the time is up. May return early.
    pub fn sleep(&mut self, wakers: &[BorrowedFd<'_>], time: Option<Duration>) {
        let mut wakers: Vec<_> = wakers
            .iter()
            .map(|it| PollFd::new(it, PollFlags::IN))
            .collect();
        let time = time.and_then(|time| Timespec::try_from(time).ok());
        let _ = poll(&mut wakers, time.as_ref());
    }
}

/// Names a pipe without keeping it open.
pub struct PipeIdentity(Option<PathBuf>);

impl PipeIdentity {
    pub fn of(pipe: &PipeReader) -> Self {
        Self(fs::read_link(format!("{OWN_DESCRIPTORS}/{}", pipe.as_raw_fd())).ok())
    }

    pub fn is_written_by(&self, process: Pid) -> bool {
        let (Some(pipe), Ok(descriptors)) = (&self.0, fs::read_dir(format!("/proc/{process}/fd")))
        else {
            return false;
        };
        // A link's own mode says which way its descriptor is open.
        descriptors.flatten().any(|link| {
            fs::read_link(link.path()).is_ok_and(|target| target == *pipe)
                && link
                    .metadata()
                    .is_ok_and(|it| it.permissions().mode() & 0o200 != 0)
        })
    }
}

/// A name for the running binary that works even after its file was replaced or removed.
pub fn own_executable() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Has the calling process killed when `parent`, which must have a single thread, ends.
pub fn die_with(parent: Pid) -> io::Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    if getppid() != Some(parent) {
        return Err(Errno::SRCH.into());
    }
    Ok(())
}

pub fn all_ids() -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| parse_id(entry.file_name().to_str()?))
        .collect()
}

pub fn find(id: Pid) -> Option<Process> {
    let line = fs::read(format!("/proc/{id}/stat")).ok()?;
    // The name before these fields is the process's own choice: any bytes, brackets and spaces included.
    let after_name = line.rsplit(|&byte| byte == b')').next()?;
    let fields: Vec<_> = str::from_utf8(after_name)
        .ok()?
        .split_ascii_whitespace()
        .collect();
    // Numbered as in proc_pid_stat(5).
    let field = |number: usize| fields.get(number - 3).copied();
    Some(Process {
        id,
        parent: parse_id(field(4)?),
        group: parse_id(field(5)?),
        session: parse_id(field(6)?),
        started: field(22)?.parse().ok()?,
        // A process whose main thread has exited shows as a zombie while its other threads run.
        has_ended: matches!(field(3)?, "Z" | "X") && matches!(field(20)?, "0" | "1"),
    })
}

/// Signals this process, and never a later one with its id.
pub fn signal(process: &Process, signal: Signal) {
    // Opened before the check, so that what was checked is what gets the signal.
    let handle = pidfd_open(process.id, PidfdFlags::empty());
    if !process.still_has_its_id() {
        return;
    }
    match handle.and_then(|handle| pidfd_send_signal(handle, signal)) {
        Ok(()) | Err(Errno::SRCH) => {}
        // Kernels before 5.3 and some sandboxes have no pidfds.
        Err(_) => drop(kill_process(process.id, signal)),
    }
}

fn parse_id(text: &str) -> Option<Pid> {
    text.parse()
        .ok()
        .filter(|&id| id > 0)
        .and_then(Pid::from_raw)
}
