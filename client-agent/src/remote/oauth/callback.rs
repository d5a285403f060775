//! Waits for the address that the browser ends on: at a loopback port, or pasted on stdin.

use std::{io, net::Ipv4Addr, thread};

use mcp_roster_platform::browser;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    task::JoinSet,
};
use url::Url;

use super::{Flow, code::Attempt};
use crate::error::{Error, Result};

/// Browsers send every cookie that any local program has set.
const LONGEST_REQUEST: u64 = 256 << 10;

pub struct Callback {
    listener: TcpListener,
    pub redirect_uri: String,
}

impl Callback {
    pub async fn listen(port: Option<u16>) -> Result<Self> {
        let port = port.unwrap_or_default();
        let failed = |error| {
            Error::failure(format_args!(
                "cannot listen on 127.0.0.1:{port} for the browser: {error}"
            ))
            .hint("close the program that has that port, such as another sign-in")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(failed)?;
        let redirect_uri = format!("http://{}/callback", listener.local_addr().map_err(failed)?);
        Ok(Self {
            listener,
            redirect_uri,
        })
    }

    /// Sends the user to `address`, and gives the code that their browser comes back with.
    pub async fn visit(
        self,
        address: &Url,
        flow: Flow,
        attempt: &Attempt,
        tell: &dyn Fn(String),
    ) -> Result<String> {
        let opened = (flow == Flow::Best).then(|| browser::open(address.as_str()));
        let opening = match opened.flatten() {
            Some(mut browser) => {
                thread::spawn(move || browser.wait());
                "Go on in your browser. If none opened, open this address in any:"
            }
            None => "Open this address in a browser on any machine:",
        };
        tell(format!(
            "{opening}\n\n  {address}\n\nOn another machine, the browser ends on a page that does not load. Paste that page's address here."
        ));
        self.code(attempt, tell).await
    }

    /// Anything but an answer to `attempt` is turned away, and the wait goes on.
    async fn code(self, attempt: &Attempt, tell: &dyn Fn(String)) -> Result<String> {
        let (mut pasted, mut visits) = (lines_of_stdin(), JoinSet::new());
        loop {
            tokio::select! {
                // Each is read apart, since browsers open connections that they never use.
                Ok((stream, _)) = self.listener.accept() => drop(visits.spawn(read_target(stream))),
                Some(Ok(Some((stream, target)))) = visits.join_next() => {
                    let outcome = attempt.code(&target);
                    reply(stream, outcome.as_ref()).await;
                    if let Some(outcome) = outcome {
                        return outcome;
                    }
                }
                Some(line) = pasted.recv() => match attempt.code(line.trim().trim_matches(['"', '\'', '<', '>'])) {
                    Some(outcome) => return outcome,
                    None => tell(format!(
                        "That is not the answer to this sign-in. Paste the whole address, which starts with {}?",
                        self.redirect_uri
                    )),
                },
                else => return Err(Error::failure("cannot take the browser's connection")),
            }
        }
    }
}

fn lines_of_stdin() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    thread::spawn(move || {
        let lines = io::stdin().lines().map_while(io::Result::ok);
        lines
            .filter(|line| !line.trim().is_empty())
            .try_for_each(|line| sender.blocking_send(line))
    });
    lines
}

/// Reads the whole head, since closing a connection with bytes unread would lose the reply.
async fn read_target(stream: TcpStream) -> Option<(TcpStream, String)> {
    let (mut stream, mut head) = (stream.take(LONGEST_REQUEST), Vec::new());
    while stream.read_buf(&mut head).await.ok()? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&head).ok()?.is_complete() {
            return Some((stream.into_inner(), request.path?.to_owned()));
        }
    }
    None
}

async fn reply(mut stream: TcpStream, outcome: Option<&Result<String>>) {
    let (status, text) = match outcome {
        Some(Ok(_)) => (
            "200 OK",
            "Roster has the answer. Close this tab and go back to the terminal.",
        ),
        Some(Err(_)) => (
            "400 Bad Request",
            "The sign-in failed. The terminal says why.",
        ),
        None => (
            "400 Bad Request",
            "This is not the sign-in that Roster is waiting for.",
        ),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\ncontent-type: text/plain; charset=utf-8\r\ncontent-length: {}\r\n\
         cache-control: no-store\r\nconnection: close\r\n\r\n{text}",
        text.len()
    );
    // The code is good even if the browser has left.
    let _ = stream.write_all(response.as_bytes()).await;
}
