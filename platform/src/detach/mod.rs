//! Starts this executable again, as a process that outlives this one.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

use std::ffi::OsStr;
use std::io::{self, PipeReader};
use std::process::{Command, Stdio};

use crate::system;

/// Starts it with `arguments` and this process's variables, and gives its standard output, which may be dropped.
///
/// It shares no stream, terminal, process group or session with this process, and on Unix is not its descendant, so what
/// ends this process or waits for its streams to close misses it. On Windows it stays in a job that forbids leaving.
pub fn spawn_self(
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> io::Result<PipeReader> {
    let (output, child_output) = io::pipe()?;
    let mut command = Command::new(system::own_program()?);
    command
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(child_output)
        .stderr(Stdio::null());
    native::spawn(command)?;
    Ok(output)
}
