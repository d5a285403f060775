//! Names, programs and variables on Unix.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::{env, ptr};

use rustix::fs::Access;

pub const PYTHON_NAMES: &[&str] = &["python3", "python"];

pub const BASE_VARIABLES: &[&str] = if cfg!(target_os = "macos") {
    &["__CF_USER_TEXT_ENCODING"]
} else {
    &[]
};

pub fn user_name() -> Option<String> {
    // Containers often run under an id that has no account, and a static binary cannot see directory accounts.
    account_name()
        .or_else(|| env::var("USER").ok())
        .or_else(|| env::var("LOGNAME").ok())
}

pub fn host_name() -> Option<String> {
    let system = rustix::system::uname();
    system.nodename().to_str().ok().map(str::to_owned)
}

pub fn program_at(path: &Path) -> Option<PathBuf> {
    let can_run = path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok();
    can_run.then(|| path.to_owned())
}

pub fn same_variable(a: &OsStr, b: &OsStr) -> bool {
    a == b
}

fn account_name() -> Option<String> {
    let mut account = MaybeUninit::uninit();
    let mut strings = vec![0; 16 * 1024];
    let mut found = ptr::null_mut();
    // SAFETY: the buffers have the sizes that we state. `found` ends up null or pointing at `account`, whose name ends
    // in NUL and lies in `strings`.
    let name = unsafe {
        libc::getpwuid_r(
            libc::geteuid(),
            account.as_mut_ptr(),
            strings.as_mut_ptr(),
            strings.len(),
            &mut found,
        );
        CStr::from_ptr(found.as_ref()?.pw_name)
    };
    name.to_str().ok().map(str::to_owned)
}
