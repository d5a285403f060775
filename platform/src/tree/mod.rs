//! A child process and every descendant, owned: they end together, and none outlives this process.
//!
//! On Unix a *keeper* stands between the *owner* (this process) and the child. It is this executable, started again in a
//! session of its own, so that what kills the owner or its process group misses it. It ends the tree when the owner asks
//! or dies, when the child exits, and when it gets TERM, INT, HUP or QUIT itself. On Windows a job object does that work.
//!
//! # Limits
//!
//! - Everywhere: what a service starts on the child's behalf, such as a container, is not a descendant. That is what
//!   [`Launch::cleanup`] is for.
//! - Unix: a descendant that became another user, as through `sudo`, cannot be signalled, so [`Waiter::wait`] waits for it.
//! - Linux: `/proc` must be mounted for this PID namespace. If the keeper gets SIGKILL, the owner kills what is left in the
//!   keeper's session, whatever holds the output pipe, and their descendants; a daemon that left the session and closed
//!   its output survives. If the keeper and the owner get SIGKILL together, only the child itself is sure to die.
//! - macOS has no subreaper. The keeper follows its session, and looks for new descendants each time one forks. One that
//!   leaves the session and loses its parent before that look survives. If the keeper gets SIGKILL, the owner kills what is
//!   left in the session and its descendants; if both do, nothing is killed. A survivor may keep the output open.
//! - Windows: what WMI or another service starts for the child is outside the job.
//! - Windows has no TERM, so the tree is terminated at once. If the owner is killed in the instant between creating the
//!   child and assigning it to the job, the child stays suspended and never runs.

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader, PipeWriter};
use std::path::{self, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, thread};

#[cfg(unix)]
pub(crate) use self::native::kernel;
use crate::{pipe, system};

const CLEANUP_PATIENCE: Duration = Duration::from_secs(5);
const CLEANUP_PAUSE: Duration = Duration::from_millis(5);

/// Runs the keeper and exits, if this process was started as one. Otherwise, and always on Windows, returns.
///
/// A binary that calls [`Launch::spawn`] must call this first thing in `main`, before it starts a thread or opens a file.
pub fn run_keeper_if_asked() {
    #[cfg(unix)]
    native::run_keeper_if_asked();
}

/// What to start. It has no `Debug`, since its arguments and variables may be secret.
#[derive(Clone)]
#[must_use]
pub struct Launch {
    program: PathBuf,
    arguments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    folder: Option<PathBuf>,
    stderr_to_output: bool,
    stderr_file: Option<PathBuf>,
    cleanup: Vec<OsString>,
}

impl Launch {
    /// A bare name is looked up with [`system::find_program`] in the `PATH` given to [`envs`](Self::envs). Any other
    /// relative path starts from this process's folder, not the child's.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            arguments: Vec::new(),
            variables: Vec::new(),
            folder: None,
            stderr_to_output: false,
            stderr_file: None,
            cleanup: Vec::new(),
        }
    }

    /// Appends arguments. Each reaches the child whole, also through a `.cmd` launcher, which cannot take a line break.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Adds variables; of two with one name, the later wins. The child inherits no others.
    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let variables = variables.into_iter();
        self.variables
            .extend(variables.map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Starts the child in this folder instead of this process's.
    pub fn current_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.folder = Some(path.into());
        self
    }

    /// Sends the child's stderr to [`Tree::output`] instead of this process's stderr.
    pub fn stderr_to_output(mut self) -> Self {
        self.stderr_to_output = true;
        self
    }

    /// Sends the child's stderr to the file at this absolute path, which is emptied first.
    pub fn stderr_to_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.stderr_file = Some(path.into());
        self
    }

    /// Once the tree is gone, runs the same program with these arguments, if there are any, and the same variables. It gets
    /// 5 s, for which [`Waiter::wait`] waits. On Unix it runs even if this process is killed.
    pub fn cleanup(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.cleanup.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Starts the child. A program that is missing or cannot be run is an error here, not an exit later.
    pub fn spawn(mut self) -> io::Result<Tree> {
        self.program = self.locate_program()?;
        let (started, control, supervisor) = native::start(&self)?;
        let stopper = Stopper(Arc::new(StopOnDrop(control)));
        // A thread, because the output must end even while the caller is busy reading it and not waiting.
        let supervision = thread::Builder::new()
            .name("tree".into())
            .spawn(move || supervisor.run(&self))?;
        Ok(Tree {
            id: started.id,
            input: pipe::Writer::new(started.input)?,
            output: started.output,
            stopper,
            waiter: Waiter(supervision),
        })
    }

    fn locate_program(&self) -> io::Result<PathBuf> {
        if !system::is_bare_name(&self.program) {
            return path::absolute(&self.program);
        }
        self.variables
            .iter()
            .rfind(|(name, _)| system::same_variable(name, OsStr::new("PATH")))
            .and_then(|(_, path)| system::find_program(self.program.to_str()?, path))
            .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "no such program in PATH"))
    }

    /// Nobody may be left to hear of a failure, so none is reported.
    fn clean_up(&self) {
        if self.cleanup.is_empty() {
            return;
        }
        let mut command = Command::new(&self.program);
        command
            .args(&self.cleanup)
            .env_clear()
            .envs(self.variables.iter().map(|(name, value)| (name, value)))
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        #[cfg(windows)]
        native::hide_window(&mut command);
        let Ok(mut child) = command.spawn() else {
            return;
        };
        let deadline = Instant::now() + CLEANUP_PATIENCE;
        while let Ok(None) = child.try_wait() {
            if Instant::now() >= deadline && child.kill().is_err() {
                return;
            }
            thread::sleep(CLEANUP_PAUSE);
        }
    }

    /// The child's command, and our ends of its pipes. The command holds the child's ends until it is dropped.
    fn to_command(&self) -> io::Result<(Command, PipeWriter, PipeReader)> {
        let (child_input, input) = io::pipe()?;
        let (output, child_output) = io::pipe()?;
        let stderr = if self.stderr_to_output {
            child_output.try_clone()?.into()
        } else if let Some(path) = &self.stderr_file {
            std::fs::File::create(path)?.into()
        } else {
            Stdio::inherit()
        };
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .env_clear()
            .envs(self.variables.iter().map(|(name, value)| (name, value)))
            .stdin(child_input)
            .stdout(child_output)
            .stderr(stderr);
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        Ok((command, input, output))
    }
}

/// A running child and its descendants. When the child exits, the rest are stopped.
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "the tree is stopped when its stopper is dropped"]
pub struct Tree {
    /// The child's process id.
    pub id: u32,
    /// The child's standard input.
    pub input: pipe::Writer,
    /// The child's standard output. It reaches end of file when the tree is gone, at the latest.
    pub output: PipeReader,
    /// Must be kept for as long as the tree should run.
    pub stopper: Stopper,
    /// May be dropped by a caller that does not care when or how the tree ends.
    pub waiter: Waiter,
}

/// Stops a tree, when asked or when the last clone is dropped.
#[derive(Clone, Debug)]
pub struct Stopper(Arc<StopOnDrop>);

impl Stopper {
    /// Has the whole tree get TERM, then KILL after 500 ms. Never blocks; later calls change nothing.
    pub fn stop(&self) {
        self.0.0.stop();
    }
}

/// Waits for a tree's end.
#[derive(Debug)]
pub struct Waiter(thread::JoinHandle<io::Result<ExitStatus>>);

impl Waiter {
    /// Returns once the whole tree is gone.
    pub fn wait(self) -> io::Result<Exit> {
        match self.0.join() {
            Ok(status) => status.map(Exit),
            Err(_) => Err(io::Error::other(
                "the thread that watched the tree panicked",
            )),
        }
    }
}

/// How the child ended. Displays as `exit status 3` or `signal 9`.
#[derive(Clone, Copy, Debug)]
pub struct Exit(ExitStatus);

impl Exit {
    /// Whether the child exited with status 0.
    pub fn success(&self) -> bool {
        self.0.success()
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&self.0) {
            return write!(formatter, "signal {signal}");
        }
        match self.0.code() {
            // Windows's crash codes are known by their hexadecimal form.
            Some(code) if code < 0 => write!(formatter, "exit status {code:#X}"),
            Some(code) => write!(formatter, "exit status {code}"),
            None => self.0.fmt(formatter),
        }
    }
}

/// A child that runs, and the owner's ends of its pipes.
struct Started {
    id: u32,
    input: PipeWriter,
    output: PipeReader,
}

#[derive(Debug)]
struct StopOnDrop(native::Control);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}
