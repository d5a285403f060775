//! Privacy on Windows: an access list, given at creation, that names this user alone and inherits nothing.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::{self, File};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{self, Path};
use std::time::Duration;
use std::{io, ptr, thread};

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, GENERIC_READ, GENERIC_WRITE, LocalFree,
};
use windows_sys::Win32::Security::Authorization::{
    ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::SECURITY_ATTRIBUTES;
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateDirectoryW, CreateFileW, FILE_ATTRIBUTE_NORMAL, FILE_CREATION_DISPOSITION,
    FILE_FLAG_BACKUP_SEMANTICS, FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, OPEN_ALWAYS,
};

use crate::win32::{check, own, user_identifier};

/// The pauses between them add up to a second.
const RENAME_RETRIES: u32 = 10;

pub fn create_folders(path: &Path) -> io::Result<()> {
    let path = path::absolute(path)?;
    let missing: Vec<_> = path.ancestors().take_while(|it| !it.is_dir()).collect();
    let access = OwnerOnly::new("OICI")?;
    for folder in missing.into_iter().rev() {
        let name = wide_name(folder)?;
        // SAFETY: the name ends in NUL, and it and the descriptor outlive the call.
        let created = check(unsafe { CreateDirectoryW(name.as_ptr(), &access.attributes()) });
        // Another process may have got there first.
        if !folder.is_dir() {
            created?;
        }
    }
    Ok(())
}

pub fn create_new(path: &Path) -> io::Result<File> {
    open(path, CREATE_NEW)
}

pub fn open_or_create(path: &Path) -> io::Result<File> {
    open(path, OPEN_ALWAYS)
}

/// Virus scanners and indexers hold a new file for a moment, and let nobody move or replace it meanwhile.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let is_held = |error: &io::Error| {
        let code = error.raw_os_error().map(i32::cast_unsigned);
        matches!(code, Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION))
    };
    for doubling in 0..RENAME_RETRIES {
        match fs::rename(from, to) {
            Err(error) if is_held(&error) => thread::sleep(Duration::from_millis(1 << doubling)),
            outcome => return outcome,
        }
    }
    fs::rename(from, to)
}

pub fn sync_folder(path: &Path) -> io::Result<()> {
    // NTFS flushes a folder; other file systems refuse in various ways, after the file is already in place.
    let _ = File::options()
        .write(true)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS)
        .open(path)
        .and_then(|folder| folder.sync_all());
    Ok(())
}

fn open(path: &Path, disposition: FILE_CREATION_DISPOSITION) -> io::Result<File> {
    let name = wide_name(path)?;
    let access = OwnerOnly::new("")?;
    // SAFETY: the name ends in NUL, it and the descriptor outlive the call, and the handle is new.
    let handle = unsafe {
        own(CreateFileW(
            name.as_ptr(),
            GENERIC_READ | GENERIC_WRITE,
            FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
            &access.attributes(),
            disposition,
            FILE_ATTRIBUTE_NORMAL,
            ptr::null_mut(),
        ))
    }?;
    Ok(handle.into())
}

/// A security descriptor that gives this user full access and nobody else any.
struct OwnerOnly(*mut c_void);

impl OwnerOnly {
    /// `inheritance` holds the SDDL flags that say what inside a folder gets the same entry.
    fn new(inheritance: &str) -> io::Result<Self> {
        let text = format!("D:P(A;{inheritance};FA;;;{})\0", user_identifier()?);
        let text: Vec<u16> = text.encode_utf16().collect();
        let mut descriptor = ptr::null_mut();
        // SAFETY: the text ends in NUL, and the size is optional.
        check(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                text.as_ptr(),
                SDDL_REVISION_1,
                &mut descriptor,
                ptr::null_mut(),
            )
        })?;
        Ok(Self(descriptor))
    }

    fn attributes(&self) -> SECURITY_ATTRIBUTES {
        SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            lpSecurityDescriptor: self.0,
            bInheritHandle: 0,
        }
    }
}

impl Drop for OwnerOnly {
    fn drop(&mut self) {
        // SAFETY: the system allocated the descriptor for us to free, once.
        unsafe { LocalFree(self.0) };
    }
}

/// Goes through the folder's canonical `\\?\` form, which lifts the limit of 260 characters.
pub fn wide_name(path: &Path) -> io::Result<Vec<u16>> {
    let name = path.file_name().ok_or(io::ErrorKind::InvalidFilename)?;
    let path = super::folder_of(path).canonicalize()?.join(name);
    let mut units: Vec<u16> = path.as_os_str().encode_wide().collect();
    if units.contains(&0) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    units.push(0);
    Ok(units)
}
