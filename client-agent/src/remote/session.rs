//! One session with the server: how a message gets there, and how its answer comes back.
//!
//! A stateless server has a session too, with no id and no handshake.

use std::{
    cell::{OnceCell, RefCell},
    rc::Rc,
    time::Duration,
};

use bytes::Bytes;
use mcp_roster_policy::limits;
use reqwest::{
    Method, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use tokio::{
    sync::watch,
    task::spawn_local,
    time::{Instant, sleep, timeout},
};
use url::Url;

use super::{
    backoff::Backoff,
    endpoint::{self, Break, Endpoint, Stream},
    events::{Bookmark, Event},
    failure::{Failure, Rejection},
    inbox::{self, Answer, Inbox},
    mirror,
    outgoing::Request,
};
use crate::{error::Error, mcp::Id};

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
/// Tries in a row at resuming an answer's stream.
const MOST_RESUMPTIONS: u32 = 5;
/// How long a stream may stay open after its answer. Only one read to its end leaves a connection
/// for the next call.
const LINGER: Duration = Duration::from_secs(1);

pub struct Session {
    endpoint: Rc<Endpoint>,
    inbox: Rc<Inbox>,
    /// Where messages go on the old SSE transport.
    mailbox: Option<Url>,
    id: OnceCell<HeaderValue>,
    revision: RefCell<Option<HeaderValue>>,
    /// Why it is over.
    ended: watch::Sender<Option<String>>,
    /// Signals an unreadable message on the old SSE transport, which may have been anybody's answer.
    garbled: watch::Sender<()>,
}

impl Session {
    pub fn streamable(endpoint: &Rc<Endpoint>, inbox: &Rc<Inbox>) -> Self {
        Self {
            endpoint: endpoint.clone(),
            inbox: inbox.clone(),
            mailbox: None,
            id: OnceCell::new(),
            revision: RefCell::default(),
            ended: watch::Sender::default(),
            garbled: watch::Sender::default(),
        }
    }

    /// Opens the stream of the old SSE transport, which lasts as long as the session.
    pub async fn sse(endpoint: &Rc<Endpoint>, inbox: &Rc<Inbox>) -> Result<Rc<Self>, Failure> {
        let mut session = Self::streamable(endpoint, inbox);
        let mut stream = session.get(Bookmark::default()).await?;
        let address = loop {
            let event = stream.next().await.map_err(|_| {
                Error::failure("the server's stream ended before it said where to send messages")
                    .hint("ask your admin to check the server's `url` and `transport`")
            })?;
            if event.name == b"endpoint" {
                break event.data;
            }
        };
        session.mailbox =
            Some(endpoint.resolve(&endpoint.settings().url, &address, "sends messages")?);
        let session = Rc::new(session);
        let reader = Rc::downgrade(&session);
        let mut ended = session.ended.subscribe();
        spawn_local(async move {
            // Held weakly, so that a handshake that is given up closes the stream.
            loop {
                let event = tokio::select! {
                    event = stream.next() => event,
                    _ = ended.changed() => return,
                };
                let Some(session) = reader.upgrade() else {
                    return;
                };
                match event {
                    Ok(event) => session.receive_shared(event),
                    Err(why) => return session.end(why.to_string()),
                }
            }
        });
        Ok(session)
    }

    pub fn is_sse(&self) -> bool {
        self.mailbox.is_some()
    }

    pub fn speak(&self, revision: &str) {
        self.revision.replace(HeaderValue::from_str(revision).ok());
    }

    pub fn end(&self, why: String) {
        self.ended.send_replace(Some(why));
    }

    pub fn has_ended(&self) -> bool {
        self.ended.borrow().is_some()
    }

    pub async fn ending(&self) -> String {
        let mut ended = self.ended.subscribe();
        let why = ended.wait_for(Option::is_some).await;
        why.ok().and_then(|why| why.clone()).unwrap_or_default()
    }

    /// Sends `request` and waits for its answer. Dropping this closes the request's stream.
    pub async fn exchange(self: &Rc<Self>, request: &Request, headers: HeaderMap) -> Answer {
        let mut expected = self.inbox.expect(&request.id);
        let mut garbled = self.garbled.subscribe();
        // On the old transport an answer can overtake the reply to its POST, which is still read
        // so that the connection is kept.
        match self.carry(request, headers).await {
            Err(failure) if self.inbox.is_waiting(&request.id) => Err(failure),
            _ if !self.is_sse() => expected.answer().await,
            _ => {
                tokio::select! {
                    biased;
                    answer = expected.answer() => answer,
                    why = self.ending() => Err(Failure::unanswered(why)),
                    _ = garbled.changed() => Err(Failure::unanswered("the server sent a message that cannot be read")),
                }
            }
        }
    }

    /// Sends a notification or a response.
    pub async fn tell(&self, body: &Bytes) -> Result<(), Failure> {
        discard(self.post(body, HeaderMap::new()).await?).await;
        Ok(())
    }

    /// Opens the server's own stream, or takes up the one that `bookmark` is in.
    pub async fn get(&self, bookmark: Bookmark) -> Result<Stream, Failure> {
        let mut headers = self.headers();
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        if let Some(Ok(id)) = bookmark.last_id.as_deref().map(HeaderValue::from_bytes) {
            headers.insert("last-event-id", id);
        }
        let url = &self.endpoint.settings().url;
        let response = self.endpoint.send(Method::GET, url, headers, None).await?;
        if !endpoint::is_stream(&response) {
            return Err(Failure::Rejected(Rejection::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "",
            )));
        }
        Ok(Stream::new(response, bookmark))
    }

    pub fn receive(&self, event: Event) {
        if event.is_message() {
            // If it was this stream's answer, the stream's end says so.
            let _ = self.inbox.deliver(event.data);
        }
    }

    /// Whether `failure` says that the server has forgotten this session, which then ends.
    pub fn is_lost(&self, failure: &Failure) -> bool {
        let lost = matches!(failure, Failure::Rejected(rejection) if rejection.is_session_lost())
            && (self.is_sse() || self.id.get().is_some());
        if lost {
            self.end("the server forgot the session".into());
        }
        lost
    }

    /// Lets the server free what the session holds.
    pub async fn close(&self) {
        if self.id.get().is_some() && !self.has_ended() {
            let url = &self.endpoint.settings().url;
            let _ = self
                .endpoint
                .send(Method::DELETE, url, self.headers(), None)
                .await;
        }
    }

    /// On streamable HTTP, success means that the answer is in the inbox.
    async fn carry(self: &Rc<Self>, request: &Request, headers: HeaderMap) -> Result<(), Failure> {
        let response = self.post(&request.body, headers).await?;
        if self.is_sse() {
            discard(response).await;
            return Ok(());
        }
        if request.method == "initialize"
            && let Some(id) = response.headers().get(SESSION_ID)
        {
            let _ = self.id.set(id.clone());
        }
        if endpoint::is_stream(&response) {
            let stream = Stream::new(response, Bookmark::default());
            return self
                .follow(stream, &request.id, request.stateless.is_none())
                .await;
        }
        let status = response.status();
        let mut body = endpoint::read(response, limits::MESSAGE_BYTES)
            .await
            .map_err(Failure::unanswered)?;
        // An error that has no id can only be about this request.
        let mut refusal = None;
        if body.len() < 4096
            && memchr::memmem::find(&body, b"\"error\"").is_some()
            && inbox::flatten(&mut body)
        {
            let text = self
                .endpoint
                .settings()
                .conceal(&String::from_utf8_lossy(&body));
            refusal = Some(Rejection::new(status, &text)).filter(|refusal| refusal.error.is_some());
        }
        let delivered = if body.is_empty() {
            Ok(())
        } else {
            self.inbox.deliver(body)
        };
        if !self.inbox.is_waiting(&request.id) {
            return Ok(());
        }
        refusal.map_or(delivered, |refusal| Err(Failure::Rejected(refusal)))?;
        Err(Failure::unanswered(format_args!(
            "the server's reply (HTTP {status}) held no answer"
        )))
    }

    /// Reads until the answer to `id` has come, resuming as often as that gets anywhere.
    async fn follow(
        self: &Rc<Self>,
        mut stream: Stream,
        id: &Id,
        may_resume: bool,
    ) -> Result<(), Failure> {
        let mut backoff = Backoff::default();
        loop {
            let (opened, start) = (Instant::now(), stream.bookmark().last_id.clone());
            let why = loop {
                match stream.next().await {
                    Ok(event) => self.receive(event),
                    Err(why) => break why,
                }
                if !self.inbox.is_waiting(id) {
                    spawn_local(self.clone().drain(stream));
                    return Ok(());
                }
            };
            let bookmark = stream.bookmark().clone();
            if !may_resume || bookmark.last_id.is_none() || matches!(why, Break::TooLong) {
                return Err(Failure::unanswered(why));
            }
            // A server that sets `retry` closes quiet streams on purpose, to be polled.
            backoff.ended(
                bookmark.last_id != start || bookmark.retry.is_some(),
                opened.elapsed(),
            );
            stream = loop {
                if backoff.setbacks() >= MOST_RESUMPTIONS {
                    return Err(Failure::unanswered(why));
                }
                sleep(backoff.pause(bookmark.retry)).await;
                if !self.inbox.is_waiting(id) {
                    return Ok(());
                }
                match self.get(bookmark.clone()).await {
                    Ok(stream) => break stream,
                    Err(Failure::Rejected(rejection)) if rejection.is_final() => {
                        self.is_lost(&Failure::Rejected(rejection));
                        return Err(Failure::unanswered(why));
                    }
                    Err(_) => backoff.failed(),
                }
            };
        }
    }

    async fn drain(self: Rc<Self>, mut stream: Stream) {
        let rest = async {
            while let Ok(event) = stream.next().await {
                self.receive(event);
            }
        };
        let _ = timeout(LINGER, rest).await;
    }

    fn receive_shared(&self, event: Event) {
        // Some servers keep the stream alive with words.
        let may_be_answer = event.data.trim_ascii_start().starts_with(b"{");
        if event.is_message() && self.inbox.deliver(event.data).is_err() && may_be_answer {
            self.garbled.send_replace(());
        }
    }

    async fn post(&self, body: &Bytes, mut headers: HeaderMap) -> Result<Response, Failure> {
        headers.extend(self.headers());
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(
            ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        );
        let url = self
            .mailbox
            .as_ref()
            .unwrap_or(&self.endpoint.settings().url);
        match self
            .endpoint
            .send(Method::POST, url, headers, Some(body))
            .await
        {
            Err(failure) if self.is_lost(&failure) => Err(Failure::SessionLost),
            other => other,
        }
    }

    fn headers(&self) -> HeaderMap {
        let id = self.id.get().map(|id| (SESSION_ID, id.clone()));
        let revision = self
            .revision
            .borrow()
            .clone()
            .map(|name| (mirror::VERSION, name));
        id.into_iter().chain(revision).collect()
    }
}

/// Reads a body that means nothing, so that its connection can be used again.
async fn discard(response: Response) {
    let _ = timeout(LINGER, endpoint::read(response, 4096)).await;
}
