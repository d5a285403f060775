//! Detaching on Windows: a hidden console of its own, outside our job where that is allowed.

use std::io;
use std::os::windows::process::CommandExt;
use std::process::Command;

use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW,
};

pub fn spawn(mut command: Command) -> io::Result<()> {
    crate::win32::withhold_streams();
    let apart = CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP;
    command
        .creation_flags(apart | CREATE_BREAKAWAY_FROM_JOB)
        .spawn()
        .or_else(|_| command.creation_flags(apart).spawn())
        .map(drop)
}
