//! The events on disk, one JSON object a line.
//!
//! Every process appends to one open file. It is sealed by a rename when it is full or about to be
//! sent, and a sealed file never changes, so its name can tell the registry that it is a repeat.

use std::{
    fs::{self, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
};

use mcp_roster_platform::{files, lock::FileLock};
use mcp_roster_policy::report::{Event, Fact};

use super::harmless;
use crate::home::{self, Home};

const SEGMENT_BYTES: u64 = 256 << 10;
/// For the sealed files. With the open one, it is under the 10 MiB that a machine may hold back.
const WAITING_BYTES: u64 = (10 << 20) - 3 * SEGMENT_BYTES;
/// The developer's copy of what was sent is two files of this size.
const SENT_BYTES: u64 = 2 << 20;

#[derive(Clone)]
pub struct Spool {
    home: Home,
    folder: PathBuf,
}

/// A sealed file.
pub struct Segment {
    pub name: String,
    path: PathBuf,
}

impl Spool {
    pub fn of(home: &Home) -> Self {
        Self {
            home: home.clone(),
            folder: home.reports(),
        }
    }

    /// A machine that is not enrolled has nobody to tell, and keeps nothing.
    pub fn append(&self, events: &[Event]) -> io::Result<()> {
        if events.is_empty() || !self.home.device().exists() {
            return Ok(());
        }
        files::create_private_dir(self.waiting_folder())?;
        let size = {
            let _appending = FileLock::share(self.lock())?;
            append(&self.open(), &lines(events))?
        };
        if size >= SEGMENT_BYTES {
            self.seal()?;
        }
        Ok(())
    }

    /// Seals the open file, if there is one and no other process is doing so.
    pub fn seal(&self) -> io::Result<()> {
        if !self.open().exists() {
            return Ok(());
        }
        let Some(_alone) = FileLock::try_acquire(self.lock())? else {
            return Ok(());
        };
        let mut waiting = self.waiting();
        let last = waiting
            .last()
            .and_then(|last| last.name.split('-').next()?.parse().ok());
        let name = format!(
            "{:08}-{:016x}",
            last.unwrap_or(0_u64) + 1,
            fastrand::u64(..)
        );
        let path = self.waiting_folder().join(&name);
        fs::rename(self.open(), &path)?;
        waiting.push(Segment { name, path });
        self.drop_oldest(&waiting)
    }

    /// Oldest first.
    pub fn waiting(&self) -> Vec<Segment> {
        let folder = self.waiting_folder();
        let names = home::names_in(&folder).into_iter();
        names
            .map(|name| Segment {
                path: folder.join(&name),
                name,
            })
            .collect()
    }

    /// The registry has `segment`, so it moves into the developer's own log.
    pub fn sent(&self, segment: &Segment) -> io::Result<()> {
        let bytes = fs::read(&segment.path)?;
        fs::remove_file(&segment.path)?;
        let [older, newer] = self.sent_files();
        if append(&newer, &bytes)? >= SENT_BYTES {
            fs::rename(newer, older)?;
        }
        Ok(())
    }

    /// Gives `segment` up, and leaves a count of its events.
    pub fn discard(&self, segment: &Segment) -> io::Result<()> {
        let events = segment.events();
        let count = |event: &Event| match event.fact {
            Fact::Dropped { events } => events,
            _ => 1,
        };
        fs::remove_file(&segment.path)?;
        let fact = Fact::Dropped {
            events: events.iter().map(count).sum(),
        };
        let note = events.last().map(|last| Event { at: last.at, fact });
        // The last standing or inventory may have been among them, so both must be told afresh.
        let _ = fs::remove_file(self.told());
        append(&self.open(), &lines(note.as_slice())).map(drop)
    }

    /// Forgets everything, since it was meant for another registry.
    pub fn clear(&self) {
        let waiting = self.waiting().into_iter().map(|segment| segment.path);
        for path in waiting
            .chain(self.sent_files())
            .chain([self.open(), self.told()])
        {
            let _ = fs::remove_file(path);
        }
    }

    /// Every event that is kept, oldest first, and whether it has been sent.
    pub fn log(&self) -> Vec<(Event, bool)> {
        let sent = self.sent_files().map(|path| (path, true));
        let waiting = self
            .waiting()
            .into_iter()
            .map(|segment| segment.path)
            .chain([self.open()]);
        let files = sent.into_iter().chain(waiting.map(|path| (path, false)));
        files
            .flat_map(|(path, sent)| read(&path).into_iter().map(move |event| (event, sent)))
            .collect()
    }

    /// What the last survey recorded.
    pub(super) fn told(&self) -> PathBuf {
        self.folder.join("told.json")
    }

    /// Held by the one process that surveys and sends.
    pub(super) fn turn(&self) -> io::Result<PathBuf> {
        files::create_private_dir(&self.folder).map(|()| self.folder.join("send.lock"))
    }

    fn drop_oldest(&self, waiting: &[Segment]) -> io::Result<()> {
        let mut total = 0;
        let kept = waiting.iter().rev().take_while(|segment| {
            total += fs::metadata(&segment.path).map_or(0, |file| file.len());
            total <= WAITING_BYTES
        });
        let oldest = &waiting[..waiting.len() - kept.count()];
        oldest.iter().try_for_each(|segment| self.discard(segment))
    }

    fn open(&self) -> PathBuf {
        self.folder.join("open.jsonl")
    }

    fn lock(&self) -> PathBuf {
        self.folder.join("open.lock")
    }

    fn waiting_folder(&self) -> PathBuf {
        self.folder.join("waiting")
    }

    fn sent_files(&self) -> [PathBuf; 2] {
        ["sent.1.jsonl", "sent.jsonl"].map(|name| self.folder.join(name))
    }
}

impl Segment {
    pub fn events(&self) -> Vec<Event> {
        read(&self.path)
    }
}

/// Each line starts with its newline, so that one torn by a full disk takes no other with it.
fn lines(events: &[Event]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut event in events.iter().cloned() {
        match &mut event.fact {
            Fact::Call { server, tool, .. } => {
                (*server, *tool) = (harmless(server), harmless(tool))
            }
            Fact::Guard { tool, .. }
            | Fact::Drift {
                tool: Some(tool), ..
            } => *tool = harmless(tool),
            _ => {}
        }
        bytes.push(b'\n');
        serde_json::to_writer(&mut bytes, &event).expect("an event has only text keys");
    }
    bytes
}

/// Answers the file's new size.
fn append(path: &Path, bytes: &[u8]) -> io::Result<u64> {
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    file.write_all(bytes)?;
    Ok(file.metadata()?.len())
}

fn read(path: &Path) -> Vec<Event> {
    let bytes = fs::read(path).unwrap_or_default();
    let lines = bytes.split(|&byte| byte == b'\n');
    lines
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use std::thread;

    use mcp_roster_policy::report::CallDecision;

    use super::*;
    use crate::reports::call;

    fn spool() -> (tempfile::TempDir, Spool) {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path().to_owned());
        fs::write(home.device(), "{}").unwrap();
        (folder, Spool::of(&home))
    }

    fn event(at: u64) -> Event {
        Event {
            at,
            fact: call("files", "read", CallDecision::Allowed),
        }
    }

    #[test]
    fn an_offline_machine_keeps_the_newest_ten_mebibytes_and_counts_the_rest() {
        let (_folder, spool) = spool();
        let size = 2_000;
        let rounds = 70;
        for round in 0..rounds {
            spool
                .append(&Vec::from_iter((0..size).map(|n| event(round * size + n))))
                .unwrap();
        }
        let files = spool
            .waiting()
            .into_iter()
            .map(|segment| segment.path)
            .chain([spool.open()]);
        let bytes: u64 = files.map(|path| fs::metadata(path).unwrap().len()).sum();
        assert!((8 << 20..=10 << 20).contains(&bytes), "{bytes}");
        let (mut kept, mut dropped) = (Vec::new(), 0);
        for (event, _) in spool.log() {
            match event.fact {
                Fact::Dropped { events } => dropped += events,
                _ => kept.push(event.at),
            }
        }
        assert!(dropped > 0);
        assert!(kept.into_iter().eq(dropped..rounds * size));
    }

    #[test]
    fn no_event_is_lost_to_a_seal_at_the_same_moment_or_to_a_torn_line() {
        let (_folder, spool) = spool();
        spool.append(&[event(0)]).unwrap();
        append(&spool.open(), b"\n{\"at\":1,\"eve").unwrap();
        let mut times = Vec::new();
        let mut collect = || {
            spool.seal().unwrap();
            for segment in spool.waiting() {
                times.extend(segment.events().iter().map(|event| event.at));
                spool.sent(&segment).unwrap();
            }
        };
        let writers = [1, 501].map(|first| {
            let spool = spool.clone();
            thread::spawn(move || {
                (first..first + 500).for_each(|at| spool.append(&[event(at)]).unwrap())
            })
        });
        while !writers.iter().all(thread::JoinHandle::is_finished) {
            collect();
        }
        collect();
        times.sort_unstable();
        assert!(times.into_iter().eq(0..=1_000));
    }
}
