//! The owner's side of a tree on Unix: starts the keeper, and stands in for it if it is killed.

mod clean_slate;
mod keeper;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
pub(crate) mod kernel;
mod process;
mod wire;

use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, io, thread};

use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid,
};

use self::process::{KillPauses, Process};
use super::{Launch, Started};

const KEEPER_ARGUMENT: &str = "--internal-tree-keeper";

/// A binary that never looked for the keeper's argument would run its own `main` again, and perhaps spawn again.
static CAN_BE_KEEPER: AtomicBool = AtomicBool::new(false);

pub fn run_keeper_if_asked() {
    if env::args_os()
        .nth(1)
        .is_some_and(|it| it == KEEPER_ARGUMENT)
    {
        std::process::exit(keeper::run());
    }
    CAN_BE_KEEPER.store(true, Ordering::Relaxed);
}

pub(super) fn start(launch: &Launch) -> io::Result<(Started, Control, Supervisor)> {
    let (socket, keeper_socket) = UnixStream::pair()?;
    // Not the error's own kind: a caller would take `NotFound` to mean the child's program.
    let mut keeper = start_keeper(keeper_socket).map_err(keeper_failure)?;
    let started = wire::send_launch(&socket, launch)
        .and_then(|()| wire::receive_start(&socket))
        .unwrap_or_else(|error| Err(keeper_failure(error)));
    let socket = Arc::new(socket);
    let control = Control(Arc::clone(&socket));
    match started {
        Ok(started) => {
            let supervisor = Supervisor {
                keeper,
                socket,
                child: started.id,
                output: kernel::PipeIdentity::of(&started.output),
            };
            Ok((started, control, supervisor))
        }
        Err(error) => {
            control.stop();
            let _ = keeper.wait();
            Err(error)
        }
    }
}

#[derive(Debug)]
pub struct Control(Arc<UnixStream>);

impl Control {
    /// To the keeper this looks the same as the owner's death, so there is only one way for a tree to be stopped.
    pub fn stop(&self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }
}

pub struct Supervisor {
    keeper: Child,
    socket: Arc<UnixStream>,
    child: u32,
    output: kernel::PipeIdentity,
}

impl Supervisor {
    /// Returns the child's status once the tree is gone.
    pub fn run(mut self, launch: &Launch) -> io::Result<ExitStatus> {
        let keeper = Pid::from_child(&self.keeper);
        let record = kernel::find(keeper);
        wait_without_reaping(keeper);
        let report = wire::receive_report(&self.socket);
        if !report.is_tree_gone {
            self.kill_abandoned(keeper, record);
            launch.clean_up();
        }
        // Fails if the host left SIGCHLD ignored, and then there is nothing to reap.
        let _ = self.keeper.wait();
        Ok(report.status.unwrap_or(ExitStatus::from_raw(libc::SIGKILL)))
    }

    /// Kills what can still be traced to the tree. The unreaped keeper stops its session's id from being reused.
    fn kill_abandoned(&self, session: Pid, keeper: Option<Process>) {
        // The child may have lent its output to an older process, as ssh does to a shared connection.
        let holds_output = |process: &Process| {
            keeper.is_some_and(|keeper| process.started >= keeper.started)
                && self.output.is_written_by(process.id)
        };
        let mut left: Vec<Process> = Vec::new();
        for pause in KillPauses::new() {
            left = process::living_with_descendants(|process| {
                process.session == Some(session)
                    || left.iter().any(|known| known.is(process))
                    || holds_output(process)
            });
            if left.is_empty() {
                return;
            }
            let mut groups = left.iter().filter_map(|process| process.group);
            if let Some(group) = groups.find(|group| group.as_raw_pid() as u32 == self.child) {
                let _ = kill_process_group(group, Signal::KILL);
            }
            for process in &left {
                kernel::signal(process, Signal::KILL);
            }
            thread::sleep(pause);
        }
    }
}

/// The launch follows over the socket, so none of it shows on the keeper's command line or acts on its loader.
fn start_keeper(socket: UnixStream) -> io::Result<Child> {
    if !CAN_BE_KEEPER.load(Ordering::Relaxed) {
        return Err(io::Error::other(
            "`main` did not call `run_keeper_if_asked`",
        ));
    }
    Command::new(kernel::own_executable()?)
        .arg0("roster-keeper")
        .arg(KEEPER_ARGUMENT)
        .env_clear()
        .stdin(OwnedFd::from(socket))
        .stdout(Stdio::null())
        .spawn()
}

fn keeper_failure(cause: io::Error) -> io::Error {
    io::Error::other(format!("cannot start the process keeper: {cause}"))
}

fn wait_without_reaping(keeper: Pid) {
    let options = WaitIdOptions::EXITED | WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT;
    while let Ok(Some(change)) = retry_on_intr(|| waitid(WaitId::Pid(keeper), options))
        && change.stopped()
    {
        // A suspended keeper would let a revoked server run on.
        let _ = kill_process(keeper, Signal::CONT);
    }
}
