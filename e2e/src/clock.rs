//! A wall clock that a test sets, for real binaries, through libfaketime.
//!
//! The monotonic clock is left alone, so a step forward is what a process sees after a sleep.

use std::{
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
        let mut ahead = self.ahead.lock().unwrap();
        *ahead += by;
        // Renamed into place, since it is read whenever a process asks the time.
        let draft = self.file.with_extension("new");
        fs::write(&draft, format!("+{}\n", ahead.as_secs())).unwrap();
        fs::rename(draft, &self.file).unwrap();
    }

    pub(crate) fn set_back(command: &mut Command, by: Duration) {
        command
            .env("LD_PRELOAD", tools::faketime())
            .env("FAKETIME", format!("-{}", by.as_secs()))
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
            .env("NO_FAKE_STAT", "1");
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
