//! What the owner and the keeper say over their socket.
//!
//! In order: the launch; the child's id and pipes, or why it did not start; the child's status; that the tree is gone.
//! The owner's only other word is end of file, which means stop.

use std::ffi::{OsStr, OsString};
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use crate::tree::{Launch, Started};

/// Outside Linux the owner and the keeper may be two versions, if the binary was replaced while the owner ran.
const VERSION: usize = 2;

const STARTED: u8 = 0;
const SYSTEM_ERROR: u8 = 1;
const OTHER_ERROR: u8 = 2;

const PIPES_SPACE: usize = rustix::cmsg_space!(ScmRights(2));

#[cfg(target_os = "linux")]
const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;
#[cfg(not(target_os = "linux"))]
const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();

/// What the keeper said between the child's start and its own end.
pub struct Report {
    pub status: Option<ExitStatus>,
    pub is_tree_gone: bool,
}

pub fn send_launch(mut socket: &UnixStream, launch: &Launch) -> io::Result<()> {
    let mut message = Vec::new();
    put_number(&mut message, VERSION);
    put_text(&mut message, launch.program.as_os_str());
    put_number(&mut message, launch.arguments.len());
    for argument in &launch.arguments {
        put_text(&mut message, argument);
    }
    put_number(&mut message, launch.variables.len());
    for (name, value) in &launch.variables {
        put_text(&mut message, name);
        put_text(&mut message, value);
    }
    put_number(&mut message, launch.folder.is_some().into());
    if let Some(folder) = &launch.folder {
        put_text(&mut message, folder.as_os_str());
    }
    put_number(&mut message, launch.stderr_to_output.into());
    put_number(&mut message, launch.stderr_file.is_some().into());
    if let Some(path) = &launch.stderr_file {
        put_text(&mut message, path.as_os_str());
    }
    put_number(&mut message, launch.cleanup.len());
    for argument in &launch.cleanup {
        put_text(&mut message, argument);
    }
    socket.write_all(&message)
}

pub fn receive_launch(socket: &UnixStream) -> io::Result<Launch> {
    let message = &mut io::BufReader::new(socket);
    if take_number(message)? != VERSION {
        return Err(io::Error::other(
            "Roster was upgraded and must be restarted",
        ));
    }
    let mut launch = Launch::new(take_text(message)?);
    for _ in 0..take_number(message)? {
        launch.arguments.push(take_text(message)?);
    }
    for _ in 0..take_number(message)? {
        launch
            .variables
            .push((take_text(message)?, take_text(message)?));
    }
    if take_number(message)? != 0 {
        launch.folder = Some(take_text(message)?.into());
    }
    launch.stderr_to_output = take_number(message)? != 0;
    if take_number(message)? != 0 {
        launch.stderr_file = Some(take_text(message)?.into());
    }
    for _ in 0..take_number(message)? {
        launch.cleanup.push(take_text(message)?);
    }
    Ok(launch)
}

/// Consumes the pipes, so that the keeper holds no copy.
pub fn send_start(socket: &UnixStream, started: Started) -> io::Result<()> {
    let pipes = [started.input.as_fd(), started.output.as_fd()];
    let mut space = [MaybeUninit::uninit(); PIPES_SPACE];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&pipes));
    let mut message = vec![STARTED];
    put_number(&mut message, started.id as usize);
    let message = [IoSlice::new(&message)];
    retry_on_intr(|| sendmsg(socket, &message, &mut attached, SendFlags::empty()))?;
    Ok(())
}

pub fn send_failure(mut socket: &UnixStream, error: &io::Error) -> io::Result<()> {
    // The standard library refuses a NUL in an argument by itself, with no error number.
    let invalid = (error.kind() == io::ErrorKind::InvalidInput).then_some(libc::EINVAL);
    let mut message = Vec::new();
    if let Some(code) = error.raw_os_error().or(invalid) {
        message.push(SYSTEM_ERROR);
        put_number(&mut message, code as usize);
    } else {
        message.push(OTHER_ERROR);
        put_text(&mut message, error.to_string().as_ref());
    }
    socket.write_all(&message)
}

/// The outer error is a failure to hear from the keeper; the inner one is the keeper's reason for having no child.
pub fn receive_start(mut socket: &UnixStream) -> io::Result<io::Result<Started>> {
    let (kind, pipes) = receive_byte_with_descriptors(socket)?;
    let message = &mut socket;
    Ok(match kind {
        STARTED => {
            let [input, output] = <[OwnedFd; 2]>::try_from(pipes)
                .map_err(|_| io::Error::other("too many files are open to receive its pipes"))?;
            Ok(Started {
                id: take_number(message)? as u32,
                input: input.into(),
                output: output.into(),
            })
        }
        SYSTEM_ERROR => Err(io::Error::from_raw_os_error(take_number(message)? as i32)),
        _ => Err(io::Error::other(take_text(message)?.to_string_lossy())),
    })
}

pub fn send_status(mut socket: &UnixStream, status: ExitStatus) -> io::Result<()> {
    socket.write_all(&status.into_raw().to_le_bytes())
}

pub fn send_tree_gone(mut socket: &UnixStream) -> io::Result<()> {
    socket.write_all(&[0])
}

/// Reads what a keeper that has ended left in the socket.
pub fn receive_report(mut socket: &UnixStream) -> Report {
    // End of file may never come: on macOS another thread's child can inherit a socket that is being created.
    let _ = socket.set_nonblocking(true);
    let mut message = Vec::new();
    let _ = socket.read_to_end(&mut message);
    let parts = message.split_first_chunk();
    Report {
        status: parts.map(|(status, _)| ExitStatus::from_raw(i32::from_le_bytes(*status))),
        is_tree_gone: parts.is_some_and(|(_, rest)| !rest.is_empty()),
    }
}

fn receive_byte_with_descriptors(socket: &UnixStream) -> io::Result<(u8, Vec<OwnedFd>)> {
    let mut byte = [0];
    let mut space = [MaybeUninit::uninit(); PIPES_SPACE];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let mut buffers = [IoSliceMut::new(&mut byte)];
    if retry_on_intr(|| recvmsg(socket, &mut buffers, &mut attached, RECEIVE_FLAGS))?.bytes == 0 {
        return Err(io::Error::other("it ended without answering"));
    }
    let mut descriptors = Vec::new();
    for message in attached.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            descriptors.extend(received);
        }
    }
    if RECEIVE_FLAGS.is_empty() {
        for descriptor in &descriptors {
            fcntl_setfd(descriptor, FdFlags::CLOEXEC)?;
        }
    }
    Ok((byte[0], descriptors))
}

fn put_number(message: &mut Vec<u8>, number: usize) {
    message.extend((number as u64).to_le_bytes());
}

fn put_text(message: &mut Vec<u8>, text: &OsStr) {
    put_number(message, text.len());
    message.extend(text.as_bytes());
}

fn take_number(message: &mut impl Read) -> io::Result<usize> {
    let mut bytes = [0; 8];
    message.read_exact(&mut bytes)?;
    usize::try_from(u64::from_le_bytes(bytes)).map_err(io::Error::other)
}

fn take_text(message: &mut impl Read) -> io::Result<OsString> {
    let mut bytes = vec![0; take_number(message)?];
    message.read_exact(&mut bytes)?;
    Ok(OsString::from_vec(bytes))
}
