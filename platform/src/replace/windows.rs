//! Replacing on Windows: `ReplaceFileW` keeps the access list, and hands back what it displaced.

#![allow(unsafe_code)]

use std::fs::{File, Metadata};
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::{io, ptr};

use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_DELETE, FILE_SHARE_READ, ReplaceFileW};

use crate::files::{rename, wide_name};
use crate::win32::check;

pub fn exchange(draft: &Path, path: &Path) -> io::Result<()> {
    let displaced = draft.with_extension("roster-displaced");
    let (replaced, replacement, backup) =
        (wide_name(path)?, wide_name(draft)?, wide_name(&displaced)?);
    // SAFETY: the names end in NUL and outlive the call, and the last two arguments are reserved.
    let outcome = check(unsafe {
        ReplaceFileW(
            replaced.as_ptr(),
            replacement.as_ptr(),
            backup.as_ptr(),
            0,
            ptr::null(),
            ptr::null(),
        )
    });
    if outcome.is_err() && !path.exists() {
        // It can fail after it has moved the old file aside.
        rename(&displaced, path)?;
    }
    outcome?;
    rename(&displaced, draft)
}

pub fn set_access(_: &File, _: Option<&Metadata>, _: bool) -> io::Result<()> {
    Ok(())
}

pub fn has_writer(path: &Path) -> bool {
    let opened = File::options()
        .read(true)
        .share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE)
        .open(path);
    opened.is_err_and(|error| error.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32))
}
