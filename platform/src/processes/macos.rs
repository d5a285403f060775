//! A process's owner, command line and folder on macOS, from libproc and sysctl.

#![allow(unsafe_code)]

use std::ffi::OsString;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::{io, ptr};

use libc::c_int;

use crate::tree::kernel;

pub fn own_ids() -> io::Result<Vec<u32>> {
    let user = rustix::process::geteuid().as_raw();
    let is_own = |id: &u32| {
        // SAFETY: the structure is the one that this flavour fills.
        let info = unsafe { info::<libc::proc_bsdinfo>(*id, libc::PROC_PIDTBSDINFO) };
        info.is_some_and(|info| info.pbi_uid == user)
    };
    let ids = kernel::all_ids().into_iter().map(super::number);
    Ok(ids.filter(is_own).collect())
}

/// The system gives the count, the program's path, padding, the arguments and then the environment.
pub fn arguments(id: u32) -> Option<Vec<String>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, id as c_int];
    let mut query = |buffer: *mut u8, mut size: usize| {
        // SAFETY: the name has three parts, and the buffer is null or holds `size` bytes.
        let status = unsafe {
            libc::sysctl(
                name.as_mut_ptr(),
                3,
                buffer.cast(),
                &mut size,
                ptr::null_mut(),
                0,
            )
        };
        (status == 0).then_some(size)
    };
    // With no room to spare, the system may leave out the start.
    let mut buffer = vec![0; query(ptr::null_mut(), 0)? + 4096];
    let size = query(buffer.as_mut_ptr(), buffer.len())?;
    let (count, strings) = buffer.get(..size)?.split_first_chunk()?;
    let strings = strings.split(|&byte| byte == 0).skip(1);
    let arguments = strings
        .skip_while(|padding| padding.is_empty())
        .take(c_int::from_ne_bytes(*count).try_into().ok()?);
    Some(
        arguments
            .map(|it| String::from_utf8_lossy(it).into_owned())
            .collect(),
    )
}

pub fn folder(id: u32) -> Option<PathBuf> {
    // SAFETY: the structure is the one that this flavour fills.
    let info = unsafe { info::<libc::proc_vnodepathinfo>(id, libc::PROC_PIDVNODEPATHINFO) }?;
    path(
        info.pvi_cdir
            .vip_path
            .as_flattened()
            .iter()
            .map(|&byte| byte as u8),
    )
}

pub fn program(id: u32) -> Option<PathBuf> {
    let mut buffer = [0_u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the buffer has the size that we state.
    unsafe { libc::proc_pidpath(id as c_int, buffer.as_mut_ptr().cast(), buffer.len() as u32) };
    path(buffer.into_iter())
}

pub fn reads_terminal(id: u32) -> bool {
    // SAFETY: this flavour fills a list of these, as far as there is room.
    let first = unsafe { info::<libc::proc_fdinfo>(id, libc::PROC_PIDLISTFDS) };
    first.is_some_and(|it| (it.proc_fd, it.proc_fdtype) == (0, libc::PROX_FDTYPE_VNODE as u32))
}

pub fn is_contained(_: u32) -> bool {
    false
}

/// # Safety
///
/// `T` is the structure of `flavour`.
unsafe fn info<T>(id: u32, flavour: c_int) -> Option<T> {
    let (mut info, size) = (MaybeUninit::<T>::uninit(), size_of::<T>() as c_int);
    // SAFETY: the buffer has the size that we state, and is read only if all of it was filled.
    unsafe {
        let filled = libc::proc_pidinfo(id as c_int, flavour, 0, info.as_mut_ptr().cast(), size);
        (filled == size).then(|| info.assume_init())
    }
}

fn path(bytes: impl Iterator<Item = u8>) -> Option<PathBuf> {
    let bytes: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
    (!bytes.is_empty()).then(|| OsString::from_vec(bytes).into())
}
