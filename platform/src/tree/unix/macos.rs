//! Following and signalling processes on macOS, with a session, kqueue's notes of forks, and libproc.

#![allow(unsafe_code)]

use std::io::{self, PipeReader};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, ptr};

use rustix::event::kqueue::{Event, EventFilter, EventFlags, ProcessEvents, kevent, kqueue};
use rustix::process::{Pid, Signal, getpid, kill_process};

use super::process::{self, Process};

pub const OWN_DESCRIPTORS: &str = "/dev/fd";

/// The keeper's descendants. Orphans go to launchd, so each has to be seen while something still ties it to the tree.
pub struct Family {
    keeper: Pid,
    queue: OwnedFd,
    known: Vec<Process>,
}

impl Family {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            keeper: getpid(),
            queue: kqueue()?,
            known: Vec::new(),
        })
    }

    pub fn members(&mut self) -> Vec<Process> {
        self.refresh();
        self.known.clone()
    }

    /// Whether descendants live on although the keeper has no children.
    pub fn has_strays(&mut self) -> bool {
        !self.members().is_empty()
    }

    /// Kills those that were last seen, without the delay of reading the whole table.
    pub fn kill_nearest(&self) {
        for process in &self.known {
            signal(process, Signal::KILL);
        }
    }

    /// Sleeps until a waker is readable, a member forks or exits, or the time is up. May return early.
    pub fn sleep(&mut self, wakers: &[BorrowedFd<'_>], time: Option<Duration>) {
        // A newcomer may have forked or exited before it was watched, so it takes another look before sleeping is safe.
        if self.refresh() {
            return;
        }
        for waker in wakers {
            self.watch(EventFilter::Read(waker.as_raw_fd()), EventFlags::ONESHOT);
        }
        let mut events = [MaybeUninit::<Event>::uninit(); 64];
        // SAFETY: the descriptors in the queue stay open for as long as the keeper runs.
        let _ = unsafe { kevent(&self.queue, &[], &mut events, time) };
    }

    /// Reads the table and watches the newcomers. Answers whether the family has changed.
    fn refresh(&mut self) -> bool {
        let is_known = |process: &Process| self.known.iter().any(|known| known.is(process));
        let members = process::living_with_descendants(|process| {
            process.parent == Some(self.keeper)
                || process.session == Some(self.keeper)
                || is_known(process)
        });
        let mut has_changed = members.len() != self.known.len();
        for newcomer in members.iter().filter(|process| !is_known(process)) {
            let flags = ProcessEvents::FORK | ProcessEvents::EXIT;
            self.watch(
                EventFilter::Proc {
                    pid: newcomer.id,
                    flags,
                },
                EventFlags::CLEAR,
            );
            has_changed = true;
        }
        self.known = members;
        has_changed
    }

    fn watch(&self, filter: EventFilter, flags: EventFlags) {
        let change = [Event::new(filter, EventFlags::ADD | flags, ptr::null_mut())];
        let mut no_events: [Event; 0] = [];
        // SAFETY: the descriptors in the queue stay open for as long as the keeper runs.
        let _ = unsafe { kevent(&self.queue, &change, &mut no_events, Some(Duration::ZERO)) };
    }
}

/// Would name a pipe, but the calls that find a pipe's holders are not part of macOS's stable interface.
pub struct PipeIdentity;

impl PipeIdentity {
    pub fn of(_: &PipeReader) -> Self {
        Self
    }

    pub fn is_written_by(&self, _: Pid) -> bool {
        false
    }
}

pub fn own_executable() -> io::Result<PathBuf> {
    env::current_exe()
}

pub fn all_ids() -> Vec<Pid> {
    let mut ids: Vec<libc::pid_t> = vec![0; 4096];
    loop {
        let size = size_of_val(ids.as_slice()) as libc::c_int;
        // SAFETY: the buffer has the size that we state.
        let count = unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), size) };
        let count = usize::try_from(count).unwrap_or(0);
        if count < ids.len() {
            return ids[..count]
                .iter()
                .copied()
                .filter_map(Pid::from_raw)
                .collect();
        }
        ids.resize(ids.len() * 2, 0);
    }
}

pub fn find(id: Pid) -> Option<Process> {
    let mut info = MaybeUninit::<libc::proc_bsdinfo>::uninit();
    let size = size_of::<libc::proc_bsdinfo>() as libc::c_int;
    // SAFETY: the buffer has the size that we state, and is read only if all of it was filled.
    let info = unsafe {
        let buffer = info.as_mut_ptr().cast();
        let filled = libc::proc_pidinfo(id.as_raw_pid(), libc::PROC_PIDTBSDINFO, 0, buffer, size);
        (filled == size).then(|| info.assume_init())?
    };
    Some(Process {
        id,
        parent: Pid::from_raw(info.pbi_ppid as i32),
        group: Pid::from_raw(info.pbi_pgid as i32),
        // SAFETY: the call takes no pointers.
        session: Pid::from_raw(unsafe { libc::getsid(id.as_raw_pid()) }.max(0)),
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        has_ended: info.pbi_status == libc::SZOMB,
    })
}

/// Signals this process, unless its id has passed to a later one.
pub fn signal(process: &Process, signal: Signal) {
    if process.still_has_its_id() {
        let _ = kill_process(process.id, signal);
    }
}
