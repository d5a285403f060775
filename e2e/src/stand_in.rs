//! A Python fixture that serves on loopback, takes changes on stdin, and reports events on stderr.

use std::{cell::Cell, io::Write, path::Path, process::ChildStdin};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Laptop, Process, tools};

pub struct StandIn {
    pub url: String,
    process: Process,
    input: ChildStdin,
    changes: Cell<usize>,
    folder: TempDir,
}

impl StandIn {
    /// Starts `fixtures/NAME.py` in a folder of its own. The file says what it takes.
    #[track_caller]
    pub fn start(name: &str, args: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = tools::isolated(&tools::venv_program("python"), folder.path());
        command
            .arg(tools::fixture(&format!("{name}.py")))
            .args(args);
        let mut process = Process::spawn(command);
        let announced = process.wait_for_log("listening on ", 0);
        Self {
            url: announced.replace("listening on ", ""),
            input: process.take_stdin(),
            process,
            changes: Cell::new(0),
            folder,
        }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Returns once the change is in force.
    #[track_caller]
    pub fn set(&self, change: Value) {
        writeln!(&self.input, "{change}").unwrap();
        self.wait_for("applied", self.changes.replace(self.changes.get() + 1));
    }

    /// How many events so far hold `text`.
    #[track_caller]
    pub fn count(&self, text: &str) -> usize {
        // Its answer comes after every earlier event.
        self.set(json!({}));
        self.process.log().matches(text).count()
    }

    /// The event that is the `nth`, from 0, to hold `text`.
    #[track_caller]
    pub fn wait_for(&self, text: &str, nth: usize) -> String {
        self.process.wait_for_log(text, nth)
    }
}

impl Laptop {
    /// With `fixtures/browser.py` as `BROWSER`.
    pub fn with_browser(&self) -> Self {
        let script = std::fs::read(tools::fixture("browser.py")).unwrap();
        self.write("browser.py", script);
        self.with_variable("BROWSER", "no-such-browser:python3 browser.py %s")
    }
}
