//! Unbuffered access to a child's input and to this process's own standard streams.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};

/// The writing end of a child's input. Dropping it gives the child end of file.
///
/// Writes from several threads may interleave, so a caller that sends messages must order them.
#[derive(Debug)]
pub struct Writer(PipeWriter);

impl Writer {
    /// Writes as much as fits without waiting, and answers how much that was.
    ///
    /// That is 0 when the pipe is full, and always on Windows, where a pipe cannot be tried.
    pub fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
        if cfg!(windows) {
            return Ok(0);
        }
        match (&self.0).write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
            written => written,
        }
    }

    /// Writes everything, waiting for the child to read if it must. Fails once the tree is gone.
    pub fn write_all(&self, bytes: &[u8]) -> io::Result<()> {
        Blocking(&self.0).write_all(bytes)
    }

    pub(crate) fn new(pipe: PipeWriter) -> io::Result<Self> {
        // The flag belongs to this end alone: the child's reads still block.
        #[cfg(unix)]
        rustix::io::ioctl_fionbio(&pipe, true)?;
        Ok(Self(pipe))
    }
}

/// One of this process's standard streams, with no buffer and no lock.
///
/// It blocks even if the host made the descriptor non-blocking. The flag is left alone, because the host may share it.
/// On Windows that covers overlapped handles, but not pipes in the obsolete `PIPE_NOWAIT` mode.
#[derive(Debug)]
pub struct Stream(File);

/// Opens this process's standard input.
pub fn standard_input() -> io::Result<Stream> {
    native::duplicate(io::stdin()).map(Stream)
}

/// Opens this process's standard output.
pub fn standard_output() -> io::Result<Stream> {
    native::duplicate(io::stdout()).map(Stream)
}

impl Read for &Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        native::read(&self.0, buffer)
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self).read(buffer)
    }
}

impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        native::write(&self.0, bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Blocking<'a>(&'a PipeWriter);

impl Write for Blocking<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        native::write(self.0, bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(unix)]
mod native {
    use std::fs::File;
    use std::os::fd::AsFd;
    use std::time::Duration;
    use std::{io, thread};

    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::io::Errno;

    pub fn duplicate(stream: impl AsFd) -> io::Result<File> {
        stream.as_fd().try_clone_to_owned().map(File::from)
    }

    pub fn read(source: impl AsFd, buffer: &mut [u8]) -> io::Result<usize> {
        when_ready(&source, PollFlags::IN, || {
            rustix::io::read(&source, &mut *buffer)
        })
    }

    pub fn write(sink: impl AsFd, bytes: &[u8]) -> io::Result<usize> {
        when_ready(&sink, PollFlags::OUT, || rustix::io::write(&sink, bytes))
    }

    fn when_ready(
        descriptor: &impl AsFd,
        readiness: PollFlags,
        mut attempt: impl FnMut() -> Result<usize, Errno>,
    ) -> io::Result<usize> {
        loop {
            match attempt() {
                Err(Errno::INTR) => continue,
                Err(Errno::AGAIN) => {}
                finished => return Ok(finished?),
            }
            let mut watched = [PollFd::new(descriptor, readiness)];
            rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
            // macOS cannot poll some devices, such as /dev/tty, and says so at once.
            if watched[0].revents().contains(PollFlags::NVAL) {
                thread::sleep(Duration::from_millis(10));
            }
        }
    }
}

#[cfg(windows)]
mod native {
    use std::fs::File;
    use std::io::{self, Read, Write};
    use std::os::windows::io::AsHandle;

    pub fn duplicate(stream: impl AsHandle) -> io::Result<File> {
        stream.as_handle().try_clone_to_owned().map(File::from)
    }

    // The standard library waits for an overlapped handle's operation to finish.
    pub fn read(mut source: impl Read, buffer: &mut [u8]) -> io::Result<usize> {
        source.read(buffer)
    }

    pub fn write(mut sink: impl Write, bytes: &[u8]) -> io::Result<usize> {
        sink.write(bytes)
    }
}
