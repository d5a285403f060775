//! Protection on Unix: root's files, in root's folders.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::exposed;

const OTHERS_WRITE: u32 = 0o022;
const STICKY: u32 = 0o1000;

pub fn settings_folder() -> PathBuf {
    if cfg!(target_os = "macos") {
        "/Library/Application Support/Roster".into()
    } else {
        "/etc/roster".into()
    }
}

pub fn check_protection(path: &Path) -> io::Result<()> {
    let real = path.canonicalize()?;
    let parts = path.ancestors().chain(real.ancestors());
    // In a user namespace the root folder has no owner that can be named.
    for part in parts.filter(|part| part.parent().is_some()) {
        let metadata = part.metadata()?;
        // In a sticky folder, such as Nix's store, others cannot replace what is root's.
        let is_sticky =
            metadata.is_dir() && metadata.mode() & STICKY != 0 && Some(part) != path.parent();
        if metadata.uid() != 0 {
            return Err(exposed(part, "is not owned by root"));
        }
        if metadata.mode() & OTHERS_WRITE != 0 && !is_sticky {
            return Err(exposed(part, "can be written by others than root"));
        }
    }
    Ok(())
}

#[cfg(target_os = "linux")]
pub fn machine_id() -> Option<String> {
    let text = std::fs::read_to_string("/etc/machine-id").ok()?;
    // An image that has not booted yet holds nothing, or a word.
    Some(text.trim().to_owned()).filter(|id| id.len() == 32)
}

#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
pub fn machine_id() -> Option<String> {
    let mut id = [0; 16];
    let patience = libc::timespec {
        tv_sec: 5,
        tv_nsec: 0,
    };
    // SAFETY: the buffer holds the 16 bytes of a UUID.
    let status = unsafe { libc::gethostuuid(id.as_mut_ptr(), &patience) };
    (status == 0).then(|| format!("{:032x}", u128::from_be_bytes(id)))
}

pub fn account_id() -> Option<String> {
    Some(rustix::process::getuid().as_raw().to_string())
}
