//! A lock has one holder, for exactly as long as that holder wants it and lives.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use mcp_roster_platform::lock::{FileLock, is_held};
use tempfile::TempDir;

use crate::fixture::{launch, start};

tests! {
    lock_is_exclusive_until_dropped,
    acquire_lets_one_in_at_a_time,
    lock_is_released_when_its_process_is_killed,
    children_do_not_inherit_a_lock,
    probing_a_missing_file_does_not_create_it,
    probes_do_not_see_each_other,
    probe_does_not_turn_away_a_contender,
    #[cfg(unix)]
    lock_file_is_private,
}

fn lock_path() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lock");
    (folder, path)
}

fn lock_is_exclusive_until_dropped() {
    let (_folder, path) = lock_path();
    let lock = FileLock::try_acquire(&path).unwrap().unwrap();
    assert!(is_held(&path).unwrap());
    assert!(FileLock::try_acquire(&path).unwrap().is_none());
    drop(lock);
    assert!(!is_held(&path).unwrap());
    assert!(FileLock::try_acquire(&path).unwrap().is_some());
}

fn acquire_lets_one_in_at_a_time() {
    let (_folder, path) = lock_path();
    let is_taken = AtomicBool::new(false);
    on_four_threads(|| {
        let _lock = FileLock::acquire(&path).unwrap();
        assert!(!is_taken.swap(true, Ordering::SeqCst));
        assert!(is_held(&path).unwrap());
        is_taken.store(false, Ordering::SeqCst);
    });
}

fn lock_is_released_when_its_process_is_killed() {
    let (_folder, path) = lock_path();
    let mut holder = start(launch(&["lock", "ready", "stay"]).envs([("LOCK", &path)]));
    holder.output.id();
    assert!(is_held(&path).unwrap());
    holder.stopper.stop();
    drop(FileLock::acquire(&path).unwrap());
}

fn children_do_not_inherit_a_lock() {
    let (_folder, path) = lock_path();
    let steps = ["spawn", "lock", "spawn-and-exit", "ready", "stay"];
    let mut tree = start(launch(&steps).envs([("LOCK", &path)]));
    tree.output.id();
    drop(FileLock::acquire(&path).unwrap());
}

fn probing_a_missing_file_does_not_create_it() {
    let (_folder, path) = lock_path();
    assert!(!is_held(&path).unwrap());
    assert!(!path.exists());
}

fn probes_do_not_see_each_other() {
    let (_folder, path) = lock_path();
    drop(FileLock::acquire(&path).unwrap());
    on_four_threads(|| assert!(!is_held(&path).unwrap()));
}

fn probe_does_not_turn_away_a_contender() {
    let (_folder, path) = lock_path();
    thread::scope(|scope| {
        let prober = scope.spawn(|| {
            for _ in 0..50_000 {
                is_held(&path).unwrap();
            }
        });
        while !prober.is_finished() {
            assert!(FileLock::try_acquire(&path).unwrap().is_some());
        }
    });
}

#[cfg(unix)]
fn lock_file_is_private() {
    let (_folder, path) = lock_path();
    drop(FileLock::acquire(&path).unwrap());
    assert_eq!(crate::files::mode(&path), 0o600);
}

fn on_four_threads(step: impl Fn() + Sync) {
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..2000).for_each(|_| step()));
        }
    });
}
