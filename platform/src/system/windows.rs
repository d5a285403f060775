//! Names, programs and variables on Windows.

#![allow(unsafe_code)]

use std::env;
use std::ffi::OsStr;
use std::os::windows::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use windows_sys::Win32::Globalization::{CSTR_EQUAL, CompareStringOrdinal};
use windows_sys::Win32::System::SystemInformation::{ComputerNameDnsHostname, GetComputerNameExW};
use windows_sys::Win32::System::WindowsProgramming::GetUserNameW;
use windows_sys::core::BOOL;

/// `python3` comes last because it is usually the Store's installer, not Python.
pub const PYTHON_NAMES: &[&str] = &["py", "python", "python3"];

pub const BASE_VARIABLES: &[&str] = &[
    "ALLUSERSPROFILE",
    "APPDATA",
    "CommonProgramFiles",
    "CommonProgramFiles(x86)",
    "CommonProgramW6432",
    "COMPUTERNAME",
    "ComSpec",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "NUMBER_OF_PROCESSORS",
    "OS",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "ProgramData",
    "ProgramFiles",
    "ProgramFiles(x86)",
    "ProgramW6432",
    "SystemDrive",
    "SystemRoot",
    "USERDOMAIN",
    "USERNAME",
    "USERPROFILE",
    "windir",
];

/// `PATHEXT` also lists scripts, such as `.js`, which only a shell can start.
const STARTABLE_EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];

pub fn user_name() -> Option<String> {
    // SAFETY: the buffer holds `length` units.
    read_name(|buffer, length| unsafe { GetUserNameW(buffer, length) })
}

pub fn host_name() -> Option<String> {
    // SAFETY: the buffer holds `length` units.
    read_name(|buffer, length| unsafe {
        GetComputerNameExW(ComputerNameDnsHostname, buffer, length)
    })
}

pub fn program_at(path: &Path) -> Option<PathBuf> {
    // The extension is required: beside `npm.cmd` lies `npm`, a script for Unix shells.
    if path.extension().is_some_and(is_startable) && path.is_file() {
        return Some(path.to_owned());
    }
    // Hosts pass few variables on, so PATHEXT may be missing.
    let listed = env::var("PATHEXT").ok().filter(|list| !list.is_empty());
    listed
        .unwrap_or_else(|| STARTABLE_EXTENSIONS.join(";"))
        .split(';')
        .map(|extension| extension.trim_start_matches('.').to_ascii_lowercase())
        .filter(|extension| is_startable(extension.as_ref()))
        .map(|extension| path.with_added_extension(extension))
        .find(|candidate| candidate.is_file())
}

pub fn same_variable(a: &OsStr, b: &OsStr) -> bool {
    if a.is_ascii() && b.is_ascii() {
        return a.eq_ignore_ascii_case(b);
    }
    let [a, b] = [a, b].map(|name| name.encode_wide().chain([0]).collect::<Vec<_>>());
    // SAFETY: both names end in NUL, as a length of -1 requires.
    unsafe { CompareStringOrdinal(a.as_ptr(), -1, b.as_ptr(), -1, 1) == CSTR_EQUAL }
}

fn is_startable(extension: &OsStr) -> bool {
    STARTABLE_EXTENSIONS
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

fn read_name(fill: impl FnOnce(*mut u16, &mut u32) -> BOOL) -> Option<String> {
    // User and host names have at most 256 characters.
    let mut buffer = [0; 257];
    let mut length = buffer.len() as u32;
    if fill(buffer.as_mut_ptr(), &mut length) == 0 {
        return None;
    }
    String::from_utf16(buffer.split(|&unit| unit == 0).next()?).ok()
}
