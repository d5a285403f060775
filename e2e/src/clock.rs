//! A wall clock that a test sets, for real binaries, through libfaketime.
//!
//! The monotonic clock is left alone, so a step forward is what a process sees after a sleep.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
    time::Duration,
};

use crate::tools;

pub const HOUR: Duration = Duration::from_secs(3_600);
pub const DAY: Duration = Duration::from_secs(86_400);

#[derive(Clone)]
pub struct Clock {
    file: PathBuf,
    ahead: Arc<Mutex<Duration>>,
}

impl Clock {
    pub(crate) fn new(folder: &Path) -> Self {
        let clock = Self {
            file: folder.join("clock"),
            ahead: Arc::default(),
        };
        clock.advance(Duration::ZERO);
        clock
    }

    pub fn advance(&self, by: Duration) {
        self.set(|ahead| ahead + by);
    }

    pub fn set_right(&self) {
        self.set(|_| Duration::ZERO);
    }

    fn set(&self, change: impl FnOnce(Duration) -> Duration) {
        let mut ahead = self.ahead.lock().unwrap();
        *ahead = change(*ahead);
        // Renamed into place, since it is read whenever a process asks the time.
        let draft = self.file.with_extension("new");
        fs::write(&draft, format!("+{}\n", ahead.as_secs())).unwrap();
        fs::rename(draft, &self.file).unwrap();
    }

    /// The variables that put a process's clock so far behind.
    pub(crate) fn behind(by: Duration) -> [(&'static str, OsString); 4] {
        [
            ("LD_PRELOAD", tools::faketime().into()),
            ("FAKETIME", format!("-{}", by.as_secs()).into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
            ("NO_FAKE_STAT", "1".into()),
        ]
    }

    pub(crate) fn drive(&self, command: &mut Command) {
        command
            .env("LD_PRELOAD", tools::faketime())
            .env("FAKETIME_TIMESTAMP_FILE", &self.file)
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
            .env("NO_FAKE_STAT", "1");
    }
}
