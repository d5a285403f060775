//! A child process that does not outlive its test.

use std::{
    fs,
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::eventually;

pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let child = command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        Self {
            child,
            stdout,
            stderr,
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    pub async fn first_line(&mut self) -> String {
        eventually("a line on stdout", async || {
            self.assert_running();
            let stdout = fs::read_to_string(&self.stdout).unwrap();
            Some(stdout.split_once('\n')?.0.to_owned())
        })
        .await
    }

    pub async fn logs(&self, text: &str) {
        eventually(text, async || self.log().contains(text).then_some(())).await;
    }

    pub fn assert_running(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "it has ended");
    }

    /// Lets it have no more than `most` descriptors.
    #[cfg(target_os = "linux")]
    pub fn limit_descriptors(&self, most: u64) {
        use rustix::process::{Resource, Rlimit, prlimit};
        let (current, maximum) = (Some(most), Some(most));
        let pid = Some(Pid::from_child(&self.child));
        prlimit(pid, Resource::Nofile, Rlimit { current, maximum }).unwrap();
    }

    pub fn terminate(&mut self) {
        self.signal(Signal::TERM);
    }

    /// Sends `signal` and waits for the end.
    pub fn end_with(&mut self, signal: Signal) {
        self.signal(signal);
        let _ = self.child.wait();
    }

    pub async fn finish(&mut self) -> Finished {
        let status = eventually("the exit", async || self.child.try_wait().unwrap()).await;
        Finished {
            code: status.code(),
            stdout: fs::read_to_string(&self.stdout).unwrap(),
            stderr: self.log(),
        }
    }

    fn signal(&mut self, signal: Signal) {
        // Once it has been reaped, its id may be another process's.
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process(Pid::from_child(&self.child), signal);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end_with(Signal::KILL);
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(&self.stderr).unwrap_or_default());
        }
    }
}
