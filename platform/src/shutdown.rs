//! Notices that the system or the user wants this process to end.

use std::future::poll_fn;
use std::io;
use std::task::Poll;

/// Completes on TERM or INT; on Windows, on Ctrl-C, Ctrl-Break, the console's closing or the system's shutdown.
///
/// The handlers are installed by this call, so a request that comes before the first poll is not lost. They stay for
/// the life of the process.
///
/// # Panics
///
/// Outside a Tokio runtime that has I/O enabled.
pub fn requested() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};

        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        Ok(poll_fn(move |context| {
            any_ready([terminate.poll_recv(context), interrupt.poll_recv(context)])
        }))
    }
    #[cfg(windows)]
    {
        use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown};

        // A supervisor can aim only Ctrl-Break at one process group.
        let (mut interrupt, mut stop) = (ctrl_c()?, ctrl_break()?);
        let (mut close, mut shutdown) = (ctrl_close()?, ctrl_shutdown()?);
        Ok(poll_fn(move |context| {
            any_ready([
                interrupt.poll_recv(context),
                stop.poll_recv(context),
                close.poll_recv(context),
                shutdown.poll_recv(context),
            ])
        }))
    }
}

fn any_ready<const N: usize>(polls: [Poll<Option<()>>; N]) -> Poll<()> {
    if polls.iter().any(Poll::is_ready) {
        Poll::Ready(())
    } else {
        Poll::Pending
    }
}
