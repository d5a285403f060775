//! The keeper: a single thread that starts the child, sleeps until there is a reason to end the tree, and ends it.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, recv};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, setsid, wait};

use super::kernel::{self, Family};
use super::process::KillPauses;
use super::{clean_slate, wire};
use crate::tree::{Launch, Started};

/// The time between TERM and KILL.
const GRACE: Duration = Duration::from_millis(500);

/// Returns the keeper's own exit status.
pub fn run() -> i32 {
    clean_slate::close_inherited_descriptors();
    let Ok(owner) = io::stdin()
        .as_fd()
        .try_clone_to_owned()
        .map(UnixStream::from)
    else {
        return 1;
    };
    if owner.local_addr().is_err() {
        eprintln!("error: only Roster itself can start its process keeper");
        return 2;
    }
    match Keeper::start(&owner) {
        Ok((mut keeper, started)) => {
            if wire::send_start(&owner, started).is_ok() {
                keeper.sleep_until_needed();
            }
            keeper.end_tree();
            keeper.launch.clean_up();
            let _ = wire::send_tree_gone(&owner);
            0
        }
        Err(error) => {
            let _ = wire::send_failure(&owner, &error);
            1
        }
    }
}

struct Keeper<'a> {
    owner: &'a UnixStream,
    launch: Launch,
    signals: Signals,
    family: Family,
    /// The child, which leads a process group. `None` once it is reaped, since its id may then be reused.
    child: Option<Pid>,
}

impl<'a> Keeper<'a> {
    /// Nothing may fail once the child runs: from then on the only way out is to end the tree.
    fn start(owner: &'a UnixStream) -> io::Result<(Self, Started)> {
        let launch = wire::receive_launch(owner)?;
        setsid()?;
        let signals = Signals::catch()?;
        let family = Family::new()?;
        let (mut command, input, output) = launch.to_command()?;
        // In a group of its own, the child's `kill 0` misses the keeper.
        command.process_group(0);
        clean_slate::prepare_child(&mut command);
        let child = command.spawn()?;
        // The owner's folder may be on a disk that someone wants to eject.
        let _ = std::env::set_current_dir("/");
        let id = child.id();
        let child = Some(Pid::from_child(&child));
        Ok((
            Self {
                owner,
                launch,
                signals,
                family,
                child,
            },
            Started { id, input, output },
        ))
    }

    fn sleep_until_needed(&mut self) {
        loop {
            self.reap();
            if self.child.is_none() || self.signals.ask_to_stop() || self.has_owner_left() {
                return;
            }
            let wakers = [self.signals.waker.as_fd(), self.owner.as_fd()];
            self.family.sleep(&wakers, None);
        }
    }

    fn end_tree(&mut self) {
        if self.is_tree_gone() {
            return;
        }
        let deadline = Instant::now() + GRACE;
        // A stopped process acts on TERM only once it runs again.
        self.signal_tree(&[Signal::TERM, Signal::CONT]);
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if self.is_tree_gone() {
                return;
            }
            self.sleep_at_most(left);
        }
        // One round misses what is forked during it, but a killed process forks no more, so the rounds run out.
        for pause in KillPauses::new() {
            if self.is_tree_gone() {
                return;
            }
            self.family.kill_nearest();
            self.signal_tree(&[Signal::KILL]);
            self.sleep_at_most(pause);
        }
    }

    /// Each process gets each signal once: many take a second TERM as an order to skip their cleanup.
    fn signal_tree(&mut self, signals: &[Signal]) {
        let mut others = self.family.members();
        if let Some(group) = self.child {
            others.retain(|process| process.group != Some(group));
        }
        for &signal in signals {
            // Unlike a list, a group includes a process that is being forked.
            if let Some(group) = self.child {
                let _ = kill_process_group(group, signal);
            }
            for process in &others {
                kernel::signal(process, signal);
            }
        }
    }

    fn is_tree_gone(&mut self) -> bool {
        let has_children = self.reap();
        !has_children && !self.family.has_strays()
    }

    /// Collects the children that have ended, and answers whether any are left.
    fn reap(&mut self) -> bool {
        // First, so that a child that ends after the last look leaves a reason to wake.
        self.signals.clear_waker();
        loop {
            match retry_on_intr(|| wait(WaitOptions::NOHANG)) {
                Ok(Some((id, status))) if Some(id) == self.child => {
                    self.child = None;
                    let _ = wire::send_status(self.owner, ExitStatus::from_raw(status.as_raw()));
                }
                Ok(Some(_orphan)) => {}
                Ok(None) => return true,
                Err(_no_children) => return false,
            }
        }
    }

    fn has_owner_left(&self) -> bool {
        let heard = retry_on_intr(|| recv(self.owner, &mut [0], RecvFlags::DONTWAIT));
        !matches!(heard, Err(Errno::AGAIN))
    }

    fn sleep_at_most(&mut self, time: Duration) {
        self.family.sleep(&[self.signals.waker.as_fd()], Some(time));
    }
}

/// The signals that concern the keeper, as a descriptor to sleep on.
struct Signals {
    waker: UnixStream,
    stop: Arc<AtomicBool>,
}

impl Signals {
    fn catch() -> io::Result<Self> {
        let (waker, sender) = UnixStream::pair()?;
        waker.set_nonblocking(true)?;
        let stop = Arc::default();
        for signal in [SIGTERM, SIGINT, SIGHUP, SIGQUIT] {
            signal_hook::flag::register(signal, Arc::clone(&stop))?;
            signal_hook::low_level::pipe::register(signal, sender.try_clone()?)?;
        }
        signal_hook::low_level::pipe::register(SIGCHLD, sender)?;
        clean_slate::unblock_signals();
        Ok(Self { waker, stop })
    }

    fn ask_to_stop(&self) -> bool {
        self.stop.load(Ordering::SeqCst)
    }

    fn clear_waker(&self) {
        let _ = (&self.waker).read(&mut [0; 1024]);
    }
}
