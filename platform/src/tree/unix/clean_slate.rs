//! Sheds what a process inherits across `exec` and nobody asked for: descriptors, ignored signals and the signal mask.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{fs, ptr};

use super::kernel;

/// Closes all but the standard streams. Must run before this process opens anything.
pub fn close_inherited_descriptors() {
    let Ok(listing) = fs::read_dir(kernel::OWN_DESCRIPTORS) else {
        return;
    };
    let descriptors: Vec<RawFd> = listing
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter(|&descriptor| descriptor > libc::STDERR_FILENO)
        .collect();
    for descriptor in descriptors {
        // SAFETY: nothing in this process owns a descriptor yet. The listing's own is already closed, which is harmless
        // with a single thread.
        unsafe { libc::close(descriptor) };
    }
}

/// Empties this process's mask, and so its children's.
pub fn unblock_signals() {
    let mut none = MaybeUninit::uninit();
    // SAFETY: the set is initialised before it is read, and the old mask is optional.
    unsafe {
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), ptr::null_mut());
    }
}

/// Gives the child default signal dispositions and, where the system can, ties its life to the keeper's.
pub fn prepare_child(command: &mut Command) {
    #[cfg(target_os = "linux")]
    let keeper = rustix::process::getpid();
    let prepare = move || {
        reset_dispositions();
        #[cfg(target_os = "linux")]
        kernel::die_with(keeper)?;
        Ok(())
    };
    // SAFETY: the closure makes only system calls, which are safe between fork and exec.
    unsafe { command.pre_exec(prepare) };
}

/// Goes around the C library, whose `posix_spawn` leaves two signals ignored that its `signal` refuses to reset.
#[cfg(target_os = "linux")]
fn reset_dispositions() {
    let last = libc::SIGRTMAX();
    let set_size = (last as usize).div_ceil(8);
    // All zeros is the default action in every architecture's layout.
    let action = [0_u64; 8];
    for signal in 1..=libc::c_long::from(last) {
        // SAFETY: the action is larger than the kernel's structure, and the old action is optional.
        unsafe {
            let old = ptr::null_mut::<u64>();
            libc::syscall(
                libc::SYS_rt_sigaction,
                signal,
                action.as_ptr(),
                old,
                set_size,
            );
        }
    }
}

#[cfg(target_os = "macos")]
fn reset_dispositions() {
    for signal in 1..=libc::SIGUSR2 {
        // SAFETY: the default action runs none of our code.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}
