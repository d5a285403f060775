//! A file has one real path, and names that would hide it are told apart.

use std::path::Path;

use mcp_roster_platform::paths::{is_roundabout, real};

tests! {
    real_path_is_written_as_people_write_it,
    #[cfg(target_os = "macos")]
    real_path_leaves_out_the_data_volume,
    each_system_has_its_own_roundabout_paths,
}

fn real_path_is_written_as_people_write_it() {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir(root.path().join("a")).unwrap();
    let found = real(root.path().join("a/../a")).unwrap();
    assert_eq!(found, real(root.path()).unwrap().join("a"));
    assert!(found.is_absolute() && !found.to_str().unwrap().contains('?'));
    real(root.path().join("missing")).unwrap_err();
}

#[cfg(target_os = "macos")]
fn real_path_leaves_out_the_data_volume() {
    let volume = Path::new("/System/Volumes/Data");
    assert_eq!(real(volume.join("Users")).unwrap(), Path::new("/Users"));
    assert_eq!(real(volume).unwrap(), volume);
}

fn each_system_has_its_own_roundabout_paths() {
    let windows = [
        r"\\localhost\C$\a",
        "//localhost/C$/a",
        r"\\.\C:\a",
        r"\\?\UNC\localhost\C$\a",
    ];
    for path in windows {
        assert_eq!(is_roundabout(path), cfg!(windows), "{path}");
    }
    for path in ["/.vol/1/2", "/./.nofollow/etc", "//.resolve/1/etc"] {
        // Windows takes the last for a share.
        let is_share = cfg!(windows) && path.starts_with("//");
        assert_eq!(
            is_roundabout(path),
            cfg!(target_os = "macos") || is_share,
            "{path}"
        );
    }
    for path in [r"C:\a", r"\\?\C:\a", "/a/.vol", ".vol/1"].map(Path::new) {
        assert!(!is_roundabout(path), "{path:?}");
    }
}
