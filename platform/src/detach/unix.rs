//! Detaching on Unix: a second fork, into a session of its own.

#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

pub fn spawn(mut command: Command) -> io::Result<()> {
    let leave = || {
        rustix::process::setsid()?;
        // SAFETY: this process has a single thread, and each half makes only system calls until it execs or exits.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => Ok(()),
            // SAFETY: it ends the process at once, and runs none of our code.
            _ => unsafe { libc::_exit(0) },
        }
    };
    command.arg0("roster");
    // SAFETY: the closure makes only system calls, which are safe between fork and exec.
    unsafe { command.pre_exec(leave) };
    // Waiting fails if the host left SIGCHLD ignored, and then there is nothing to reap.
    let _ = command.spawn()?.wait();
    Ok(())
}
