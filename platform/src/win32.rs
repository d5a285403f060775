//! What the Windows modules share: the API's ways of failing as `io::Result`, its texts, streams and users.

#![allow(unsafe_code)]

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::{io, ptr};

use windows_sys::Win32::Foundation::{
    HANDLE, HANDLE_FLAG_INHERIT, INVALID_HANDLE_VALUE, LocalFree, SetHandleInformation,
};
use windows_sys::Win32::Security::Authorization::ConvertSidToStringSidW;
use windows_sys::Win32::Security::{
    GetTokenInformation, PSID, SECURITY_MAX_SID_SIZE, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};
use windows_sys::core::BOOL;

pub fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// # Safety
///
/// `handle` is what a call that opens a handle has just returned, and nothing else will close it.
pub unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the handle is open, and the caller gives it up.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// Keeps this process's standard streams from children that are not given them by name.
///
/// A child gets every inheritable handle, and whoever reads our streams would wait for its copies to close.
pub fn withhold_streams() {
    for stream in [
        io::stdin().as_raw_handle(),
        io::stdout().as_raw_handle(),
        io::stderr().as_raw_handle(),
    ] {
        // SAFETY: the call takes no pointers, and fails harmlessly on a missing stream.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// The user's own SID. "Owner" would not do: what an elevated process creates is owned by Administrators.
pub fn user_identifier() -> io::Result<String> {
    // SAFETY: the process's handle is always valid.
    unsafe { user_of_handle(GetCurrentProcess()) }
}

/// The SID of the user whose process this is.
pub fn user_of(process: &OwnedHandle) -> io::Result<String> {
    // SAFETY: the handle is open.
    unsafe { user_of_handle(process.as_raw_handle()) }
}

/// # Safety
///
/// `identifier` is a valid SID.
pub unsafe fn identifier_text(identifier: PSID) -> io::Result<String> {
    let mut units = ptr::null_mut();
    // SAFETY: the text ends in NUL, and is ours to free.
    unsafe {
        check(ConvertSidToStringSidW(identifier, &mut units))?;
        let text = text(units);
        LocalFree(units.cast());
        Ok(text)
    }
}

/// # Safety
///
/// `start` points at a text that ends in NUL.
pub unsafe fn text(start: *const u16) -> String {
    // SAFETY: nothing past the NUL is read.
    let units = (0..).map(|index| unsafe { *start.add(index) });
    String::from_utf16_lossy(&units.take_while(|&unit| unit != 0).collect::<Vec<_>>())
}

/// # Safety
///
/// `process` is a valid handle.
unsafe fn user_of_handle(process: HANDLE) -> io::Result<String> {
    const WORDS: usize =
        (size_of::<TOKEN_USER>() + SECURITY_MAX_SID_SIZE as usize).div_ceil(size_of::<usize>());

    let mut token = ptr::null_mut();
    // SAFETY: the token's handle is new.
    let token = unsafe {
        check(OpenProcessToken(process, TOKEN_QUERY, &mut token))?;
        own(token)?
    };
    let mut buffer = [0_usize; WORDS];
    let mut length = 0;
    // SAFETY: the token is open, and the buffer has the size that we state.
    check(unsafe {
        GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            buffer.as_mut_ptr().cast(),
            size_of_val(&buffer) as u32,
            &mut length,
        )
    })?;
    // SAFETY: the buffer is aligned for the TOKEN_USER that it now holds, whose SID lies in the buffer too.
    unsafe { identifier_text((*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid) }
}
