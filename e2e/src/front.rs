//! A proxy before the registry that sees every request from laptops, and misbehaves on request.

use std::{
    future::pending,
    sync::{Arc, OnceLock},
};

use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::watch,
};

use crate::{
    http::{self, Request, Server},
    watched::Watched,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Behaviour {
    Forward,
    /// Closes each connection without a word.
    Down,
    /// Keeps each request unanswered, until the behaviour changes.
    Hang,
    Unavailable,
    /// Answers 401, as a proxy that wants its own sign-in does.
    Unauthorized,
    /// Answers 200 with a sign-in page, as a captive portal does.
    Nonsense,
    /// Answers `body` to requests under the path `route`, and forwards the rest.
    Substitute {
        route: &'static str,
        body: String,
    },
}

pub struct Front {
    server: Server,
    shared: Arc<Shared>,
}

struct Shared {
    upstream: OnceLock<String>,
    behaviour: watch::Sender<Behaviour>,
    traffic: Watched<Traffic>,
}

#[derive(Default)]
struct Traffic {
    targets: Vec<String>,
    open_polls: usize,
    most_polls: usize,
    last_lease: Option<Value>,
}

/// Counts as an open long poll until it is dropped.
struct OpenPoll(Watched<Traffic>);

impl Front {
    pub(crate) fn start() -> Self {
        let shared = Arc::new(Shared {
            upstream: OnceLock::new(),
            behaviour: watch::Sender::new(Behaviour::Forward),
            traffic: Watched::default(),
        });
        let serving = shared.clone();
        let server = Server::start(move |request| serving.clone().serve(request));
        Self { server, shared }
    }

    pub(crate) fn forward_to(&self, url: &str) {
        let address = url.strip_prefix("http://").unwrap().to_owned();
        self.shared.upstream.set(address).unwrap();
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Also applies to the requests that are open.
    pub fn set(&self, behaviour: Behaviour) {
        self.shared.behaviour.send_replace(behaviour);
    }

    /// Answers every sync with `answer`.
    pub fn replay(&self, answer: Value) {
        self.set(Behaviour::Substitute {
            route: "/v1/sync",
            body: answer.to_string(),
        });
    }

    /// The registry's latest answer that held a lease.
    pub fn last_lease(&self) -> Value {
        let traffic = &self.shared.traffic;
        traffic.read(|traffic| traffic.last_lease.clone()).unwrap()
    }

    /// How many requests under the path `route` have come.
    pub fn requests(&self, route: &str) -> usize {
        self.shared.traffic.read(|traffic| traffic.count(route))
    }

    #[track_caller]
    pub fn wait_for_requests(&self, route: &str, count: usize) {
        self.shared.traffic.wait_for(route, |traffic| {
            (traffic.count(route) >= count).then_some(())
        });
    }

    #[track_caller]
    pub fn wait_for_open_polls(&self, count: usize) {
        let what = format!("{count} open long polls");
        let traffic = &self.shared.traffic;
        traffic.wait_for(&what, |traffic| (traffic.open_polls == count).then_some(()));
    }

    /// The most long polls that were open at once since this was last asked.
    pub fn take_most_polls(&self) -> usize {
        let traffic = &self.shared.traffic;
        traffic.update(|traffic| std::mem::replace(&mut traffic.most_polls, traffic.open_polls))
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, request: Request) -> Option<Vec<u8>> {
        let _poll = request.target.contains("wait=").then(|| self.open_poll());
        self.traffic
            .update(|traffic| traffic.targets.push(request.target.clone()));
        let mut changes = self.behaviour.subscribe();
        loop {
            let behaviour = changes.borrow_and_update().clone();
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                response = self.answer(&request, behaviour) => return response,
            }
        }
    }

    async fn answer(&self, request: &Request, behaviour: Behaviour) -> Option<Vec<u8>> {
        let page = |status| Some(http::response(status, "text/html", b"<h1>Gateway</h1>"));
        match behaviour {
            Behaviour::Down => None,
            Behaviour::Hang => pending().await,
            Behaviour::Unavailable => page("503 Service Unavailable"),
            Behaviour::Unauthorized => page("401 Unauthorized"),
            Behaviour::Nonsense => page("200 OK"),
            Behaviour::Substitute { route, body } if request.target.starts_with(route) => Some(
                http::response("200 OK", "application/json", body.as_bytes()),
            ),
            Behaviour::Forward | Behaviour::Substitute { .. } => self.forward(request).await,
        }
    }

    async fn forward(&self, request: &Request) -> Option<Vec<u8>> {
        let mut registry = TcpStream::connect(self.upstream.get()?).await.ok()?;
        registry.write_all(&request.bytes).await.ok()?;
        let mut response = Vec::new();
        registry.read_to_end(&mut response).await.ok()?;
        if request.target.starts_with("/v1/sync")
            && let Some((head, body)) = String::from_utf8_lossy(&response).split_once("\r\n\r\n")
            && head.starts_with("HTTP/1.1 200")
        {
            let lease = serde_json::from_str(body).ok();
            self.traffic.update(|traffic| traffic.last_lease = lease);
        }
        Some(response)
    }

    fn open_poll(&self) -> OpenPoll {
        self.traffic.update(|traffic| {
            traffic.open_polls += 1;
            traffic.most_polls = traffic.most_polls.max(traffic.open_polls);
        });
        OpenPoll(self.traffic.clone())
    }
}

impl Traffic {
    fn count(&self, route: &str) -> usize {
        let targets = self.targets.iter();
        targets.filter(|target| target.starts_with(route)).count()
    }
}

impl Drop for OpenPoll {
    fn drop(&mut self) {
        self.0.update(|traffic| traffic.open_polls -= 1);
    }
}
