//! The one name of a file, among the several that a system answers to.

use std::io;
use std::path::{Component, Path, PathBuf, Prefix};

/// macOS joins this volume into `/` by firmlinks, which `realpath` does not follow.
#[cfg(target_os = "macos")]
const DATA_VOLUME: &str = "/System/Volumes/Data";

/// Under these, macOS opens a file by its number, or by the path that follows.
const MACOS_DOORS: [&str; 4] = [".file", ".nofollow", ".resolve", ".vol"];

/// `path` with every link followed, as people and other programs write it. It must exist.
///
/// Unlike [`Path::canonicalize`], it gives `C:\a` and not `\\?\C:\a`, and `/Users` and not `/System/Volumes/Data/Users`.
pub fn real(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    let real = path.as_ref().canonicalize()?;
    #[cfg(target_os = "macos")]
    if let Some(usual) = through_firmlink(&real) {
        return Ok(usual);
    }
    #[cfg(windows)]
    if dunce::simplified(&real) != real {
        return Ok(dunce::simplified(&real).to_owned());
    }
    Ok(real)
}

/// Whether `path` may name a local file in a way that [`real`] cannot see through.
///
/// On Windows that is a share or a device, as in `\\localhost\C$\a`. Merely looking at one signs in to its host.
pub fn is_roundabout(path: impl AsRef<Path>) -> bool {
    let mut parts = path.as_ref().components();
    match (parts.next(), parts.next()) {
        (Some(Component::Prefix(prefix)), _) => {
            !matches!(prefix.kind(), Prefix::Disk(_) | Prefix::VerbatimDisk(_))
        }
        (Some(Component::RootDir), Some(Component::Normal(first))) => {
            let is_door = |door: &&str| first.eq_ignore_ascii_case(door);
            cfg!(target_os = "macos") && MACOS_DOORS.iter().any(is_door)
        }
        _ => false,
    }
}

#[cfg(target_os = "macos")]
fn through_firmlink(real: &Path) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;

    let usual = Path::new("/").join(real.strip_prefix(DATA_VOLUME).ok()?);
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    (identity(&usual)? == identity(real)?).then_some(usual)
}
