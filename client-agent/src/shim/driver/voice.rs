//! What a shim tells people: lines on stderr, and a note that `roster status` reads.
//!
//! Both are written by threads of their own, since a full stderr or a slow disk must not hold up
//! a call or a revocation.

use std::{
    convert::Infallible,
    fs,
    io::{self, Write},
    path::Path,
    sync::mpsc,
    thread,
    time::Duration,
};

use mcp_roster_platform::lock::{self, FileLock};
use mcp_roster_policy::{ServerName, report::Run};
use serde::{Deserialize, Serialize};

use crate::{
    clock,
    home::{self, Home},
    text::printable,
};

/// Lines beyond these are dropped while stderr is blocked.
const BACKLOG: usize = 256;

/// What one running shim is doing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub server: ServerName,
    pub shim_pid: u32,
    pub state: String,
    pub since: String,
    /// The state before this one, which is how a crash shows after the relaunch.
    pub before: Option<String>,
    /// The pin that is running, if one is.
    pub run: Option<Run>,
}

#[derive(Clone)]
pub struct Voice {
    name: ServerName,
    lines: mpsc::SyncSender<Entry>,
    states: mpsc::Sender<Entry>,
}

enum Entry {
    Text(String),
    Running(Option<Run>),
    /// Dropped once everything before it is written.
    End(mpsc::Sender<Infallible>),
}

impl Voice {
    pub fn new(home: &Home, name: &ServerName) -> Self {
        let (lines, logged) = mpsc::sync_channel(BACKLOG);
        let (states, reported) = mpsc::channel();
        thread::spawn(move || {
            for entry in logged {
                match entry {
                    Entry::Text(line) => drop(io::stderr().write_all(line.as_bytes())),
                    Entry::Running(_) => {}
                    Entry::End(done) => drop(done),
                }
            }
        });
        let (home, server) = (home.clone(), name.clone());
        thread::spawn(move || keep_note(&home, &server, &reported));
        Self {
            name: name.clone(),
            lines,
            states,
        }
    }

    pub fn log(&self, text: &str) {
        let _ = self.lines.try_send(Entry::Text(format!(
            "roster[{}]: {}\n",
            self.name,
            printable(text)
        )));
    }

    pub fn report(&self, state: String) {
        self.log(&state);
        self.note(state);
    }

    /// For `roster status` alone.
    pub fn note(&self, state: String) {
        let _ = self.states.send(Entry::Text(state));
    }

    pub fn running(&self, run: Option<Run>) {
        let _ = self.states.send(Entry::Running(run));
    }

    /// Waits a moment for the last lines, and takes the note away.
    pub fn close(&self) {
        let (done, finished) = mpsc::channel();
        let _ = self.lines.try_send(Entry::End(done.clone()));
        let _ = self.states.send(Entry::End(done));
        let _ = finished.recv_timeout(Duration::from_millis(100));
    }
}

/// The notes of the shims that are running. Those of dead ones are removed.
pub fn notes(home: &Home) -> Vec<Note> {
    let paths = fs::read_dir(home.running())
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut notes: Vec<Note> = paths
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "json")
        })
        .filter_map(|path| {
            if lock::is_held(path.with_extension("lock")).ok()? {
                return home::read_record(&path).ok()?;
            }
            remove(&path);
            None
        })
        .collect();
    notes.sort_by(|a, b| (&a.server, a.shim_pid).cmp(&(&b.server, b.shim_pid)));
    notes
}

/// The note is a courtesy, so a failure to write it stops nothing.
fn keep_note(home: &Home, server: &ServerName, reported: &mpsc::Receiver<Entry>) {
    let path = home
        .running()
        .join(format!("{:016x}.json", fastrand::u64(..)));
    let mut alive = None;
    let mut note = Note {
        server: server.clone(),
        shim_pid: std::process::id(),
        state: String::new(),
        since: String::new(),
        before: None,
        run: None,
    };
    for entry in reported {
        match entry {
            Entry::Text(state) => {
                let before = std::mem::replace(&mut note.state, state);
                note.before = Some(before).filter(|before| !before.is_empty());
                note.since = clock::date(clock::now().wall);
            }
            Entry::Running(run) => note.run = run,
            Entry::End(done) => {
                drop(alive);
                remove(&path);
                return drop(done);
            }
        }
        if alive.is_none() && home::create_dir(&home.running()).is_ok() {
            notes(home);
            alive = FileLock::try_acquire(path.with_extension("lock"))
                .ok()
                .flatten();
        }
        let _ = home::write_record(&path, &note);
    }
}

fn remove(note: &Path) {
    let _ = fs::remove_file(note);
    let _ = fs::remove_file(note.with_extension("lock"));
}
