//! The table on Windows. A handle keeps its process's id from being reused.

#![allow(unsafe_code)]

use std::ffi::{OsString, c_void};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::{io, ptr, slice};

use windows_sys::Wdk::System::Threading::{
    NtQueryInformationProcess, PROCESSINFOCLASS, ProcessBasicInformation,
    ProcessCommandLineInformation,
};
use windows_sys::Win32::Foundation::{FILETIME, LocalFree, UNICODE_STRING, WAIT_TIMEOUT};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::ProcessStatus::K32EnumProcesses;
use windows_sys::Win32::System::Threading::{
    GetProcessTimes, IsWow64Process, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION,
    PROCESS_SYNCHRONIZE, PROCESS_TERMINATE, PROCESS_VM_READ, QueryFullProcessImageNameW,
    TerminateProcess, WaitForSingleObject,
};
use windows_sys::Win32::UI::Shell::CommandLineToArgvW;

use super::{Process, Row};
use crate::win32::{check, own, user_identifier, user_of};

const LONGEST_TEXT: usize = 32 * 1024;
const STOPPED_STATUS: u32 = 1;

/// `PROCESS_BASIC_INFORMATION` is six words, of which these two matter.
const ENVIRONMENT_BLOCK: usize = 1;
const PARENT: usize = 5;
/// In a 64-bit process: where the environment block points to its parameters, and where those hold the folder.
const PARAMETERS_OFFSET: usize = 0x20;
const FOLDER_OFFSET: usize = 0x38;

pub fn own_ids() -> io::Result<Vec<u32>> {
    let mut ids = vec![0_u32; 4096];
    loop {
        let (size, mut used) = (size_of_val(ids.as_slice()) as u32, 0);
        // SAFETY: the buffer has the size that we state.
        check(unsafe { K32EnumProcesses(ids.as_mut_ptr(), size, &mut used) })?;
        if used < size {
            ids.truncate(used as usize / size_of::<u32>());
            break;
        }
        ids.resize(ids.len() * 2, 0);
    }
    let user = user_identifier()?;
    ids.retain(|&id| {
        open(id, 0).is_some_and(|process| user_of(&process).is_ok_and(|owner| owner == user))
    });
    Ok(ids)
}

pub(super) fn row(id: u32) -> Option<Row> {
    let process = open(id, PROCESS_SYNCHRONIZE)?;
    // SAFETY: the handle is open.
    if unsafe { WaitForSingleObject(process.as_raw_handle(), 0) } != WAIT_TIMEOUT {
        return None;
    }
    Some(Row {
        started: started(&process)?,
        parent: basics(&process).and_then(|words| words[PARENT].try_into().ok()),
        session: None,
    })
}

pub fn arguments(id: u32) -> Option<Vec<String>> {
    let mut buffer = vec![0_usize; 2 * LONGEST_TEXT / size_of::<usize>() + 4];
    query(&open(id, 0)?, ProcessCommandLineInformation, &mut buffer)?;
    // SAFETY: the buffer is aligned for the string that it now starts with, whose text lies in the buffer too.
    let line = unsafe {
        let line = &*buffer.as_ptr().cast::<UNICODE_STRING>();
        (line.Length > 0)
            .then(|| slice::from_raw_parts(line.Buffer, usize::from(line.Length) / 2))?
    };
    let (line, mut count) = ([line, &[0]].concat(), 0);
    // SAFETY: the line ends in NUL. The list holds `count` texts that do too, and is ours to free.
    unsafe {
        let list = CommandLineToArgvW(line.as_ptr(), &mut count);
        if list.is_null() {
            return None;
        }
        let texts = slice::from_raw_parts(list, count as usize).iter();
        let arguments = texts.map(|&text| crate::win32::text(text)).collect();
        LocalFree(list.cast());
        Some(arguments)
    }
}

pub fn folder(id: u32) -> Option<PathBuf> {
    let (process, mut is_32_bit) = (open(id, PROCESS_VM_READ)?, 0);
    // SAFETY: the handle is open.
    check(unsafe { IsWow64Process(process.as_raw_handle(), &mut is_32_bit) }).ok()?;
    if is_32_bit != 0 || cfg!(not(target_pointer_width = "64")) {
        return None;
    }
    let block = basics(&process)?[ENVIRONMENT_BLOCK];
    let parameters = read::<usize>(&process, block.checked_add(PARAMETERS_OFFSET)?, 1)?[0];
    // A `UNICODE_STRING`: the length in bytes, then the address of the text.
    let string = read::<usize>(&process, parameters.checked_add(FOLDER_OFFSET)?, 2)?;
    let units = read::<u16>(&process, string[1], (string[0] & 0xffff) / 2)?;
    Some(OsString::from_wide(&units).into())
}

pub fn program(id: u32) -> Option<PathBuf> {
    let process = open(id, 0)?;
    let (mut units, mut length) = (vec![0; LONGEST_TEXT], LONGEST_TEXT as u32);
    // SAFETY: the handle is open, and the buffer holds `length` units.
    check(unsafe {
        QueryFullProcessImageNameW(process.as_raw_handle(), 0, units.as_mut_ptr(), &mut length)
    })
    .ok()?;
    Some(OsString::from_wide(&units[..length as usize]).into())
}

pub fn reads_terminal(_: u32) -> bool {
    false
}

pub fn is_contained(_: u32) -> bool {
    false
}

pub fn end(process: Process, _: bool) {
    let handle = open(process.id, PROCESS_TERMINATE);
    if let Some(handle) = handle.filter(|handle| started(handle) == Some(process.started)) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(handle.as_raw_handle(), STOPPED_STATUS) };
    }
}

fn open(id: u32, rights: u32) -> Option<OwnedHandle> {
    // SAFETY: the call takes no pointers, and the handle is new.
    unsafe {
        own(OpenProcess(
            PROCESS_QUERY_LIMITED_INFORMATION | rights,
            0,
            id,
        ))
    }
    .ok()
}

fn started(process: &OwnedHandle) -> Option<u64> {
    let mut times = [FILETIME::default(); 4];
    let [created, exited, kernel, user] = &mut times;
    // SAFETY: the handle is open, and each pointer is to a time of its own.
    check(unsafe { GetProcessTimes(process.as_raw_handle(), created, exited, kernel, user) })
        .ok()?;
    Some((u64::from(created.dwHighDateTime) << 32) | u64::from(created.dwLowDateTime))
}

fn basics(process: &OwnedHandle) -> Option<[usize; 6]> {
    let mut words = [0; 6];
    query(process, ProcessBasicInformation, &mut words).map(|()| words)
}

fn query(process: &OwnedHandle, class: PROCESSINFOCLASS, buffer: &mut [usize]) -> Option<()> {
    let (handle, size) = (process.as_raw_handle(), size_of_val(buffer) as u32);
    // SAFETY: the handle is open, and the buffer has the size that we state.
    let status = unsafe {
        NtQueryInformationProcess(
            handle,
            class,
            buffer.as_mut_ptr().cast(),
            size,
            ptr::null_mut(),
        )
    };
    (status >= 0).then_some(())
}

/// `T` is an integer, so any bytes are one.
fn read<T: Copy + From<u8>>(process: &OwnedHandle, address: usize, count: usize) -> Option<Vec<T>> {
    let mut items = vec![T::from(0); count];
    // SAFETY: the handle is open, the buffer has the size that we state, and the system checks the address.
    check(unsafe {
        ReadProcessMemory(
            process.as_raw_handle(),
            address as *const c_void,
            items.as_mut_ptr().cast(),
            size_of_val(items.as_slice()),
            ptr::null_mut(),
        )
    })
    .ok()?;
    Some(items)
}
