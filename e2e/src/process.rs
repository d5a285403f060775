//! Processes that do not outlive their test, and handles on the ones that they start.

use std::{
    fs,
    io::{BufRead, BufReader, Read},
    os::fd::OwnedFd,
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::{Errno, retry_on_intr},
    process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal},
};
use serde_json::Value;

use crate::watched::{Watched, patience};

const TOKEN_PREFIXES: [&str; 3] = ["roster_admin_", "roster_device_", "roster_invite_"];

/// A child with piped stdio. Dropping it kills it and its descendants.
pub struct Process {
    child: Child,
    handle: Handle,
    log: Watched<Log>,
    /// Once orphaned, a descendant can no longer be found through the child.
    seen: Mutex<Vec<Handle>>,
}

/// A process by pidfd, so that a reused id is never mistaken for it.
#[derive(Clone, Debug)]
pub struct Handle {
    pub pid: u32,
    /// None if it was already gone.
    pidfd: Option<Arc<OwnedFd>>,
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Default)]
struct Log {
    lines: Vec<String>,
    closed: bool,
}

impl Process {
    pub fn spawn(command: Command) -> Self {
        let mut process = Self::spawn_with_unread_stderr(command);
        let (stderr, log) = (process.child.stderr.take().unwrap(), process.log.clone());
        thread::spawn(move || {
            for line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
                log.update(|log| log.lines.push(String::from_utf8_lossy(&line).into()));
            }
            log.update(|log| log.closed = true);
        });
        process
    }

    /// Its stderr stays open, and fills up.
    pub fn spawn_with_unread_stderr(mut command: Command) -> Self {
        let child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        Self {
            handle: Handle::open(child.id()),
            child,
            log: Watched::default(),
            seen: Mutex::default(),
        }
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    pub fn take_stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().unwrap()
    }

    pub fn take_stdout(&mut self) -> ChildStdout {
        self.child.stdout.take().unwrap()
    }

    /// Its stderr so far.
    pub fn log(&self) -> String {
        self.log.read(|log| log.lines.join("\n"))
    }

    /// The line of stderr that is the `nth`, from 0, to hold `text`.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str, nth: usize) -> String {
        let line = self.log.wait_for(&format!("{text:?} on stderr"), |log| {
            let line = log.lines.iter().filter(|line| line.contains(text)).nth(nth);
            (line.is_some() || log.closed).then(|| line.cloned())
        });
        line.unwrap_or_else(|| panic!("stderr closed without {text:?}"))
    }

    /// A handle on `pid`, which this process has started, directly or not.
    pub fn descendant(&self, pid: u32) -> Handle {
        let handle = Handle::open(pid);
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        seen.push(handle.clone());
        handle
    }

    pub fn descendants(&self) -> Vec<Handle> {
        if !self.handle.is_running() {
            return Vec::new();
        }
        let parents = parents();
        let (mut family, mut next) = (vec![self.handle.pid], 0);
        while let Some(&ancestor) = family.get(next) {
            let children = parents.iter().filter(|(_, parent)| *parent == ancestor);
            family.extend(children.map(|(pid, _)| pid));
            next += 1;
        }
        family[1..]
            .iter()
            .map(|&pid| self.descendant(pid))
            .collect()
    }

    /// Closes its stdin and waits for its end. No command may ever print a token.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        drop(self.child.stdin.take());
        let stdout = self.child.stdout.take();
        let reader = thread::spawn(move || {
            let mut text = String::new();
            if let Some(mut stdout) = stdout {
                stdout.read_to_string(&mut text).unwrap();
            }
            text
        });
        self.handle.wait_for_exit();
        self.log
            .wait_for("stderr to close", |log| log.closed.then_some(()));
        let finished = Finished {
            code: self.child.wait().unwrap().code(),
            stdout: reader.join().unwrap(),
            stderr: self.log(),
        };
        for output in [&finished.stdout, &finished.stderr] {
            let leaks = TOKEN_PREFIXES.iter().any(|prefix| output.contains(prefix));
            assert!(!leaks, "a token was printed:\n{output}");
        }
        finished
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.descendants();
        let seen = self.seen.get_mut().unwrap_or_else(PoisonError::into_inner);
        seen.insert(0, self.handle.clone());
        seen.iter().for_each(Handle::kill);
        for handle in seen.iter() {
            handle.exits_within(patience());
            // What libfaketime leaves when its process is killed.
            for name in ["faketime_shm_", "sem.faketime_sem_"] {
                let _ = fs::remove_file(format!("/dev/shm/{name}{}", handle.pid));
            }
        }
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("--- stderr of process {}\n{}", self.handle.pid, self.log());
        }
    }
}

impl Handle {
    pub fn is_running(&self) -> bool {
        !self.exits_within(Duration::ZERO)
    }

    #[track_caller]
    pub fn wait_for_exit(&self) {
        assert!(
            self.exits_within(patience()),
            "process {} lives on",
            self.pid
        );
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(pidfd) = &self.pidfd {
            let _ = pidfd_send_signal(pidfd, signal);
        }
    }

    /// Its command line, which is empty once it has ended.
    pub fn arguments(&self) -> Vec<String> {
        let line = fs::read_to_string(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default();
        line.split_terminator('\0').map(str::to_owned).collect()
    }

    pub(crate) fn open(pid: u32) -> Self {
        let pidfd = match pidfd_open(Pid::from_raw(pid as i32).unwrap(), PidfdFlags::empty()) {
            Ok(pidfd) => Some(Arc::new(pidfd)),
            // Which of these a process that is being reaped gives depends on the kernel.
            Err(Errno::SRCH | Errno::INVAL | Errno::NOENT) => None,
            Err(error) => panic!("cannot follow process {pid}: {error}"),
        };
        Self { pid, pidfd }
    }

    fn exits_within(&self, time: Duration) -> bool {
        self.pidfd.as_ref().is_none_or(|pidfd| {
            let (mut exit, time) = (
                [PollFd::new(pidfd, PollFlags::IN)],
                time.try_into().unwrap(),
            );
            retry_on_intr(|| poll(&mut exit, Some(&time))).unwrap() > 0
        })
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Its stdout, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// Each process with its parent.
fn parents() -> Vec<(u32, u32)> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries
        .filter_map(|entry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            let parent = stat.rsplit_once(") ")?.1.split(' ').nth(1)?;
            Some((pid, parent.parse().ok()?))
        })
        .collect()
}
