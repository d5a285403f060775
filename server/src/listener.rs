//! Accepts connections and serves HTTP on each, so that no slow client holds up another.

use std::{io, net::SocketAddr, pin::pin, time::Duration};

use axum::Router;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use crate::{
    lobby::{Lobby, Seat},
    tasks::Tasks,
};

/// `ENFILE`, `EMFILE` and `WSAEMFILE`, for which `io::ErrorKind` has no name.
const OUT_OF_DESCRIPTORS: [i32; 3] = [23, 24, 10_024];
const HANDSHAKE: Duration = Duration::from_secs(10);
/// It also ends a connection that is idle between requests.
const HEADERS: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(5);
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
/// A whole fleet reconnects after a restart.
const BACKLOG: i32 = 4096;

/// The other end of a request's connection.
#[derive(Clone, Copy)]
pub struct Peer(pub SocketAddr);

/// Listens on `address`.
pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    // The standard library knows on which systems to reuse addresses, but fixes the backlog.
    let listener = std::net::TcpListener::bind(address)?;
    socket2::SockRef::from(&listener).listen(BACKLOG)?;
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}

/// Accepts connections until it is dropped.
pub async fn accept(socket: TcpListener, tls: Option<TlsAcceptor>, router: Router, tasks: &Tasks) {
    let lobby = Lobby::default();
    loop {
        match socket.accept().await {
            Ok((stream, peer)) => {
                let (seat, dismissal) = lobby.enter().await;
                let connection = Connection {
                    peer: Peer(peer),
                    seat,
                    router: router.clone(),
                    tasks: tasks.clone(),
                };
                let tls = tls.clone();
                tasks.spawn(dismissal.or_end_of(|| connection.run(stream, tls)));
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                let closed = match error.raw_os_error() {
                    Some(code) if OUT_OF_DESCRIPTORS.contains(&code) => lobby.shrink().await,
                    _ => 0,
                };
                tracing::warn!(%error, closed, "cannot accept a connection");
                if closed == 0 {
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }
}

struct Connection {
    peer: Peer,
    seat: Seat,
    router: Router,
    tasks: Tasks,
}

impl Connection {
    async fn run(self, mut stream: TcpStream, tls: Option<TlsAcceptor>) {
        let _ = stream.set_nodelay(true);
        if let Some(tls) = tls {
            let handshake = tokio::select! {
                handshake = timeout(HANDSHAKE, tls.accept(&mut stream)) => handshake,
                () = self.tasks.stopping() => return,
            };
            match handshake {
                Ok(Ok(secured)) => self.serve(secured).await,
                // Load balancers probe by connecting and leaving, which is not worth a line.
                Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    tracing::info!(peer = %self.peer.0, %error, "TLS handshake failed");
                }
                _ => return,
            }
        } else {
            self.serve(&mut stream).await;
        }
        // At once, or a client would send its next request into the wait below.
        let _ = stream.shutdown().await;
        // Closing on unread input resets the connection, and a client that is still uploading
        // would lose the 401 or 413 that it was sent.
        let mut nowhere = tokio::io::sink();
        tokio::select! {
            _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut nowhere)) => {}
            () = self.tasks.stopping() => {}
        }
    }

    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let (router, peer) = (TowerToHyperService::new(self.router.clone()), self.peer);
        let seat = self.seat.clone();
        let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(peer);
            if seat.is_taken() {
                request.extensions_mut().insert(seat.clone());
            }
            router.call(request)
        });
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEADERS)
                .serve_connection(TokioIo::new(stream), service)
        );
        tokio::select! {
            _ = connection.as_mut() => return,
            () = self.tasks.stopping() => connection.as_mut().graceful_shutdown(),
        }
        let _ = connection.await;
    }
}
