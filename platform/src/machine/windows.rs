//! Protection on Windows: an owner and an access list that give no user a way to write.

#![allow(unsafe_code)]

use std::os::windows::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{io, ptr};

use windows_sys::Win32::Foundation::{GENERIC_ALL, GENERIC_WRITE, LocalFree};
use windows_sys::Win32::Security::Authorization::{GetNamedSecurityInfoW, SE_FILE_OBJECT};
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, ACL, DACL_SECURITY_INFORMATION, GetAce, INHERIT_ONLY_ACE,
    OWNER_SECURITY_INFORMATION, PSID,
};
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_APPEND_DATA, FILE_DELETE_CHILD, FILE_WRITE_DATA, WRITE_DAC, WRITE_OWNER,
};
use windows_sys::Win32::System::Registry::{HKEY_LOCAL_MACHINE, RRF_RT_REG_SZ, RegGetValueW};
use windows_sys::core::{PCWSTR, w};

use super::exposed;
use crate::win32::{self, check, identifier_text};

/// SYSTEM, Administrators and TrustedInstaller.
const ADMINISTRATORS: [&str; 3] = [
    "S-1-5-18",
    "S-1-5-32-544",
    "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464",
];
const WRITING: u32 = FILE_WRITE_DATA
    | FILE_APPEND_DATA
    | FILE_DELETE_CHILD
    | DELETE
    | WRITE_DAC
    | WRITE_OWNER
    | GENERIC_WRITE
    | GENERIC_ALL;
const ALLOWING_ENTRY: u8 = 0;
const DENYING_ENTRY: u8 = 1;

/// Not under ProgramData, where any user may be the first to make the folder.
pub fn settings_folder() -> PathBuf {
    let key = w!(r"SOFTWARE\Microsoft\Windows\CurrentVersion");
    let programs = machine_setting(key, w!("ProgramFilesDir"));
    Path::new(programs.as_deref().unwrap_or(r"C:\Program Files")).join("Roster")
}

pub fn check_protection(path: &Path) -> io::Result<()> {
    path.ancestors().take(2).try_for_each(|part| {
        let name: Vec<u16> = part.as_os_str().encode_wide().chain([0]).collect();
        let (mut owner, mut list, mut descriptor) =
            (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        // SAFETY: the name ends in NUL. The owner and the list lie in the descriptor, which is freed after their last use.
        let is_protected = unsafe {
            let status = GetNamedSecurityInfoW(
                name.as_ptr(),
                SE_FILE_OBJECT,
                OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION,
                &mut owner,
                ptr::null_mut(),
                &mut list,
                ptr::null_mut(),
                &mut descriptor,
            );
            if status != 0 {
                return Err(io::Error::from_raw_os_error(status as i32));
            }
            let is_protected = is_administrator(owner) && lets_only_administrators_write(list);
            LocalFree(descriptor);
            is_protected
        };
        let refusal = || {
            exposed(
                part,
                "is owned or can be written by others than Administrators",
            )
        };
        is_protected.then_some(()).ok_or_else(refusal)
    })
}

pub fn machine_id() -> Option<String> {
    machine_setting(w!(r"SOFTWARE\Microsoft\Cryptography"), w!("MachineGuid"))
}

pub fn account_id() -> Option<String> {
    win32::user_identifier().ok()
}

/// # Safety
///
/// `list` is null or a valid access list.
unsafe fn lets_only_administrators_write(list: *const ACL) -> bool {
    // SAFETY: each entry lies in the list, and one that allows is followed by its identifier.
    unsafe {
        // A file with no list is open to everyone.
        let Some(count) = list.as_ref().map(|list| list.AceCount) else {
            return false;
        };
        (0..count).all(|index| {
            let mut entry = ptr::null_mut();
            if check(GetAce(list, index.into(), &mut entry)).is_err() {
                return false;
            }
            let entry = entry.cast::<ACCESS_ALLOWED_ACE>();
            match (*entry).Header {
                header if u32::from(header.AceFlags) & INHERIT_ONLY_ACE != 0 => true,
                header if header.AceType == ALLOWING_ENTRY => {
                    (*entry).Mask & WRITING == 0
                        || is_administrator((&raw mut (*entry).SidStart).cast())
                }
                header => header.AceType == DENYING_ENTRY,
            }
        })
    }
}

/// # Safety
///
/// `identifier` is null or a valid SID.
unsafe fn is_administrator(identifier: PSID) -> bool {
    // SAFETY: the caller vouches for it.
    !identifier.is_null()
        && unsafe { identifier_text(identifier) }.is_ok_and(|it| ADMINISTRATORS.contains(&&*it))
}

fn machine_setting(key: PCWSTR, name: PCWSTR) -> Option<String> {
    let mut units = [0_u16; 512];
    let mut size = size_of_val(&units) as u32;
    // SAFETY: both names are literals that end in NUL, the buffer has the size that we state, and a text that was read
    // ends in NUL.
    unsafe {
        let buffer = units.as_mut_ptr().cast();
        let status = RegGetValueW(
            HKEY_LOCAL_MACHINE,
            key,
            name,
            RRF_RT_REG_SZ,
            ptr::null_mut(),
            buffer,
            &mut size,
        );
        (status == 0).then(|| win32::text(units.as_ptr()))
    }
}
