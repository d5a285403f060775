//! Private files are private, whole, and leave nothing behind.

use std::path::Path;
use std::sync::Barrier;
use std::{fs, thread};

use mcp_roster_platform::files::{create_private, create_private_dir, write_private};

tests! {
    #[cfg(unix)]
    files_and_folders_are_for_the_owner_only,
    creating_a_folder_twice_is_fine,
    reader_sees_the_old_content_or_the_new,
    failed_write_leaves_no_draft,
    exactly_one_creator_wins,
}

#[cfg(unix)]
pub fn mode(path: &Path) -> u32 {
    std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777
}

#[cfg(unix)]
fn files_and_folders_are_for_the_owner_only() {
    let root = tempfile::tempdir().unwrap();
    let at = |path| root.path().join(path);
    create_private_dir(at("a/b")).unwrap();
    fs::write(at("a/replaced"), "").unwrap();
    write_private(at("a/replaced"), b"secret").unwrap();
    create_private(at("a/created"), b"secret").unwrap();
    let modes = ["a", "a/b", "a/replaced", "a/created"].map(|path| mode(&at(path)));
    assert_eq!(modes, [0o700, 0o700, 0o600, 0o600]);
}

fn creating_a_folder_twice_is_fine() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("a/b");
    create_private_dir(&path).unwrap();
    create_private_dir(&path).unwrap();
    assert!(path.is_dir());
}

fn reader_sees_the_old_content_or_the_new() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("state");
    write_private(&path, b"old").unwrap();
    let reader = fs::File::open(&path).unwrap();
    write_private(&path, b"newer").unwrap();
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
    assert_eq!(fs::read(&path).unwrap(), b"newer");
    assert_eq!(count_entries(root.path()), 1);
}

fn failed_write_leaves_no_draft() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("folder");
    fs::create_dir(&path).unwrap();
    write_private(&path, b"secret").unwrap_err();
    assert_eq!(count_entries(root.path()), 1);
}

fn exactly_one_creator_wins() {
    let root = tempfile::tempdir().unwrap();
    let path = &root.path().join("key");
    let barrier = &Barrier::new(8);
    let winners: Vec<u8> = thread::scope(|scope| {
        let creators = [0, 1, 2, 3, 4, 5, 6, 7].map(|number| {
            scope.spawn(move || {
                barrier.wait();
                create_private(path, &[number]).unwrap().then_some(number)
            })
        });
        creators
            .into_iter()
            .filter_map(|it| it.join().unwrap())
            .collect()
    });
    assert!(!create_private(path, b"late").unwrap());
    assert_eq!(fs::read(path).unwrap(), winners);
    assert_eq!(count_entries(root.path()), 1);
}

fn count_entries(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}
