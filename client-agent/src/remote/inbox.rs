//! Where a server's messages go, whichever stream brought them: to the request that waits for one,
//! or straight to the shim.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    io::Write,
};

use mcp_roster_platform::pipe;
use mcp_roster_policy::{ServerName, limits};
use serde::de::IgnoredAny;
use tokio::sync::oneshot;

use super::failure::{Failure, too_long};
use crate::{
    mcp::{self, Id, Incoming, Line, Message, Object, Unreadable},
    text::printable,
};

/// A server that asks and asks cannot fill the memory.
const MOST_QUESTIONS: usize = 10_000;

/// A response as one line, without its ending.
pub type Answer = Result<Vec<u8>, Failure>;

pub struct Inbox {
    name: ServerName,
    output: pipe::Stream,
    waiting: RefCell<HashMap<String, oneshot::Sender<Answer>>>,
    /// The server's own requests that the host has yet to answer.
    questions: RefCell<HashMap<String, Id>>,
    has_missed_notices: Cell<bool>,
}

/// A request's place in the inbox, until it is dropped.
pub struct Expectation<'a> {
    inbox: &'a Inbox,
    id: &'a Id,
    receiver: oneshot::Receiver<Answer>,
}

impl Inbox {
    pub fn new(name: ServerName, output: pipe::Stream) -> Self {
        Self {
            name,
            output,
            waiting: RefCell::default(),
            questions: RefCell::default(),
            has_missed_notices: Cell::new(false),
        }
    }

    pub fn expect<'a>(&'a self, id: &'a Id) -> Expectation<'a> {
        let (sender, receiver) = oneshot::channel();
        self.waiting.borrow_mut().insert(key(id).to_owned(), sender);
        Expectation {
            inbox: self,
            id,
            receiver,
        }
    }

    pub fn is_waiting(&self, id: &Id) -> bool {
        self.waiting.borrow().contains_key(key(id))
    }

    /// Takes a body or an event's data. The error is for one that may have been anybody's answer.
    pub fn deliver(&self, mut payload: Vec<u8>) -> Result<(), Failure> {
        let is_flat = flatten(&mut payload);
        let message = match mcp::parse(&payload) {
            Incoming::One(message) => message,
            Incoming::Batch(_) => return self.deliver_batch(&payload),
        };
        let fault = if payload.len() > limits::MESSAGE_BYTES {
            Some(too_long())
        } else {
            (!is_flat).then(|| "the server sent something that is not JSON".to_owned())
        };
        match (message, fault) {
            (Message::Response { id, .. }, None) => self.resolve(&id, Ok(payload)),
            (Message::Response { id, .. }, Some(why)) => {
                self.resolve(&id, Err(Failure::unanswered(why)))
            }
            (
                Message::Unreadable(Unreadable {
                    id: Some(id),
                    has_method: false,
                    why,
                    ..
                }),
                _,
            ) => self.resolve(&id, Err(refused(&why))),
            (
                Message::Unreadable(Unreadable {
                    has_method: false,
                    why,
                    ..
                }),
                _,
            ) => {
                self.log(format_args!("refused a message from the server: {why}"));
                return Err(refused(&why));
            }
            (_, Some(why)) => self.log(why),
            // The shim answers a request that it cannot read with an error.
            (
                Message::Request { id, .. } | Message::Unreadable(Unreadable { id: Some(id), .. }),
                None,
            ) => {
                let mut questions = self.questions.borrow_mut();
                if questions.len() < MOST_QUESTIONS {
                    questions.insert(key(&id).to_owned(), id);
                    self.write(payload);
                }
            }
            (Message::Notification { method, params }, None) => {
                if method == "notifications/cancelled"
                    && let Some(id) = params.get("requestId").and_then(Id::parse)
                {
                    self.close_question(&id);
                }
                let is_listening = method == "notifications/subscriptions/acknowledged";
                self.write(payload);
                if is_listening && self.has_missed_notices.take() {
                    self.announce_lists();
                }
            }
            (Message::Unreadable(_), None) => self.write(payload),
        }
        Ok(())
    }

    /// False if the question is not open, as when it came from a session that is gone.
    pub fn close_question(&self, id: &Id) -> bool {
        self.questions.borrow_mut().remove(key(id)).is_some()
    }

    /// The next session numbers its questions afresh, and must not get the answers to these.
    pub fn withdraw_questions(&self) {
        for id in self.questions.take().values() {
            let params = Object::default().with("requestId", id.json());
            self.say(Line::notification("notifications/cancelled", &params));
        }
    }

    /// Makes the shim fetch and check the lists again.
    pub fn announce_lists(&self) {
        for topic in ["tools", "prompts", "resources"] {
            let method = format!("notifications/{topic}/list_changed");
            self.say(Line::notification(&method, &Object::default()));
        }
    }

    /// The same, when a stateless server next accepts a subscription.
    pub fn announce_lists_once_acknowledged(&self) {
        self.has_missed_notices.set(true);
    }

    pub fn say(&self, line: Line<'_>) {
        line.pieces().for_each(|piece| self.write_all(piece));
    }

    pub fn write(&self, mut message: Vec<u8>) {
        message.push(b'\n');
        self.write_all(&message);
    }

    pub fn log(&self, text: impl std::fmt::Display) {
        let line = format!("roster[{}]: {}\n", self.name, printable(&text.to_string()));
        let _ = std::io::stderr().write_all(line.as_bytes());
    }

    fn deliver_batch(&self, payload: &[u8]) -> Result<(), Failure> {
        let text = String::from_utf8_lossy(payload);
        let items = Object::items(&text).unwrap_or_default().into_iter();
        let outcomes: Vec<_> = items
            .filter(|item| item.starts_with('{'))
            .map(|item| self.deliver(item.into()))
            .collect();
        outcomes.into_iter().collect()
    }

    fn resolve(&self, id: &Id, answer: Answer) {
        if let Some(sender) = self.waiting.borrow_mut().remove(key(id)) {
            let _ = sender.send(answer);
        }
    }

    /// Blocking here is back-pressure on the server. If the shim has gone, so has the input, and
    /// that ends the bridge.
    fn write_all(&self, bytes: &[u8]) {
        let _ = (&self.output).write_all(bytes);
    }
}

impl Expectation<'_> {
    pub async fn answer(&mut self) -> Answer {
        let answer = (&mut self.receiver).await;
        answer.unwrap_or_else(|_| Err(Failure::unanswered("another request took this one's id")))
    }
}

impl Drop for Expectation<'_> {
    fn drop(&mut self) {
        self.inbox.waiting.borrow_mut().remove(key(self.id));
    }
}

/// Puts a message on one line. In valid JSON a line ending can only be space between values, so
/// none changes. False if it has line endings and is not valid.
pub fn flatten(json: &mut Vec<u8>) -> bool {
    json.truncate(json.trim_ascii_end().len());
    if json.starts_with("\u{feff}".as_bytes()) {
        json.drain(..3);
    }
    if memchr::memchr2(b'\n', b'\r', json).is_none() {
        return true;
    }
    if serde_json::from_slice::<IgnoredAny>(json).is_err() {
        return false;
    }
    for byte in json.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')) {
        *byte = b' ';
    }
    true
}

/// Some servers return a numeric id as a string.
fn key(id: &Id) -> &str {
    id.json().trim_matches('"')
}

fn refused(why: &str) -> Failure {
    Failure::unanswered(format_args!("the server's answer was refused ({why})"))
}
