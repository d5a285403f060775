//! A tree on Windows: a job object that kills its processes when its only handle, ours, closes.

#![allow(unsafe_code)]

use std::io::{self, IsTerminal};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;
use std::{ptr, thread};

use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicAccountingInformation,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NO_WINDOW, CREATE_SUSPENDED, OpenThread, ResumeThread, THREAD_SUSPEND_RESUME,
};

use super::{Launch, Started};
use crate::win32::{check, own, withhold_streams};

const STOPPED_STATUS: u32 = 1;

/// A job's notice that it is empty is not guaranteed to arrive, so a dying job is asked instead.
const EMPTY_CHECK_PAUSE: Duration = Duration::from_millis(5);

pub(super) fn start(launch: &Launch) -> io::Result<(Started, Control, Supervisor)> {
    let (mut command, input, output) = launch.to_command()?;
    if is_batch_file(&launch.program) {
        // The standard library quotes a batch file's arguments and hands it to cmd.exe, which starts even if it is missing.
        launch.program.metadata()?;
        // Or a launcher that runs `node` would take the open project's `node.cmd`.
        command.env("NoDefaultCurrentDirectoryInExePath", "1");
    }
    let job = Arc::new(Job::new()?);
    withhold_streams();
    // A child that shares our console opens no window, and with a hidden console of its own its stderr would be lost.
    let window = if io::stderr().is_terminal() {
        0
    } else {
        CREATE_NO_WINDOW
    };
    let mut child = command.creation_flags(CREATE_SUSPENDED | window).spawn()?;
    let id = child.id();
    if let Err(error) = job.assign(&child).and_then(|()| resume(id)) {
        let _ = child.kill();
        return Err(error);
    }
    let control = Control(Arc::clone(&job));
    Ok((
        Started { id, input, output },
        control,
        Supervisor { job, child },
    ))
}

pub fn hide_window(command: &mut Command) {
    command.creation_flags(CREATE_NO_WINDOW);
}

#[derive(Debug)]
pub struct Control(Arc<Job>);

impl Control {
    pub fn stop(&self) {
        self.0.terminate();
    }
}

pub struct Supervisor {
    job: Arc<Job>,
    child: Child,
}

impl Supervisor {
    /// Returns the child's status once the tree is gone.
    pub fn run(mut self, launch: &Launch) -> io::Result<ExitStatus> {
        let status = self.child.wait();
        drop(self.child);
        loop {
            self.job.terminate();
            if self.job.is_empty()? {
                launch.clean_up();
                return status;
            }
            thread::sleep(EMPTY_CHECK_PAUSE);
        }
    }
}

#[derive(Debug)]
struct Job(OwnedHandle);

impl Job {
    fn new() -> io::Result<Self> {
        // SAFETY: both arguments are optional, and the handle is new.
        let job = unsafe { own(CreateJobObjectW(ptr::null(), ptr::null())) }?;
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // Without the second flag, a crashed server would stay alive behind an error dialog.
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        // SAFETY: the handle is open, and the structure has the class and size that we state.
        check(unsafe {
            SetInformationJobObject(
                job.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )
        })?;
        Ok(Self(job))
    }

    fn assign(&self, child: &Child) -> io::Result<()> {
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), child.as_raw_handle()) })
    }

    fn terminate(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), STOPPED_STATUS) };
    }

    fn is_empty(&self) -> io::Result<bool> {
        let mut accounts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: the handle is open, and the structure has the class and size that we state.
        check(unsafe {
            QueryInformationJobObject(
                self.0.as_raw_handle(),
                JobObjectBasicAccountingInformation,
                (&raw mut accounts).cast(),
                size_of::<JOBOBJECT_BASIC_ACCOUNTING_INFORMATION>() as u32,
                ptr::null_mut(),
            )
        })?;
        Ok(accounts.ActiveProcesses == 0)
    }
}

/// Lets a suspended process run. The standard library does not give out its first thread, so that is looked up.
fn resume(process: u32) -> io::Result<()> {
    // SAFETY: the call takes no pointers, and the handle is new.
    let threads = unsafe { own(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)) }?;
    let mut entry = THREADENTRY32 {
        dwSize: size_of::<THREADENTRY32>() as u32,
        ..Default::default()
    };
    let mut outcome = Err(io::Error::other("the new process has no thread"));
    // SAFETY: the snapshot is open, and the entry states its size.
    let mut has_entry = unsafe { Thread32First(threads.as_raw_handle(), &mut entry) };
    // Security software may have added threads, so the first one found need not be the main one.
    while has_entry != 0 {
        if entry.th32OwnerProcessID == process {
            outcome = outcome.or(resume_thread(entry.th32ThreadID));
        }
        // SAFETY: as for the first entry.
        has_entry = unsafe { Thread32Next(threads.as_raw_handle(), &mut entry) };
    }
    outcome
}

fn resume_thread(id: u32) -> io::Result<()> {
    // SAFETY: the call takes no pointers, and the handle is new.
    let thread = unsafe { own(OpenThread(THREAD_SUSPEND_RESUME, 0, id)) }?;
    // SAFETY: the handle is open.
    match unsafe { ResumeThread(thread.as_raw_handle()) } {
        u32::MAX => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

fn is_batch_file(program: &Path) -> bool {
    program
        .extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("cmd") || it.eq_ignore_ascii_case("bat"))
}
