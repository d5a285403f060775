//! The shim's messages, with as much read from each as HTTP needs.

use bytes::Bytes;

use super::mirror;
use crate::mcp::{Frame, Id, Incoming, Message, Object, meta, quote};

pub enum Outgoing {
    Request(Request),
    Cancellation {
        of: Id,
        body: Bytes,
    },
    Notification {
        method: String,
        body: Bytes,
    },
    Response {
        to: Id,
        body: Bytes,
    },
    /// A request that cannot be sent.
    Refused {
        id: Id,
        why: String,
    },
}

#[derive(Clone)]
pub struct Request {
    pub id: Id,
    pub method: String,
    /// The tool, prompt or resource that it is about.
    pub name: Option<String>,
    /// The revision that a stateless request names.
    pub stateless: Option<String>,
    pub body: Bytes,
}

impl Outgoing {
    pub fn read(frame: Frame<'_>) -> Option<Self> {
        let body = match frame {
            Frame::Line(line) => Bytes::copy_from_slice(line),
            Frame::TooLong(_) => Bytes::new(),
        };
        // The shim sends no batches.
        let Incoming::One(message) = frame.parse() else {
            return None;
        };
        Some(match message {
            Message::Request { id, method, params } => {
                Self::Request(Request::new(id, &method, &params, body))
            }
            Message::Notification { method, params } if method == "notifications/cancelled" => {
                Self::Cancellation {
                    of: Id::parse(params.get("requestId")?)?,
                    body,
                }
            }
            Message::Notification { method, .. } => Self::Notification {
                method: method.into(),
                body,
            },
            Message::Response { id, .. } => Self::Response { to: id, body },
            Message::Unreadable(unreadable) => Self::Refused {
                id: unreadable.id.filter(|_| unreadable.has_method)?,
                why: unreadable.why,
            },
        })
    }
}

impl Request {
    /// A request of the bridge's own. The shim's ids are numbers, so these cannot meet them.
    pub fn own(number: u64, method: &str, params: &Object<'_>) -> Self {
        let id = Id::parse(&format!("\"roster-{number}\"")).expect("a string is an id");
        let body = Object::default()
            .with("jsonrpc", "\"2.0\"")
            .with("id", id.json())
            .with("method", quote(method))
            .with("params", params.to_string())
            .to_string();
        Self::new(id, method, params, body.into())
    }

    pub fn params(&self) -> Object<'_> {
        match crate::mcp::parse(&self.body) {
            Incoming::One(Message::Request { params, .. }) => params,
            _ => Object::default(),
        }
    }

    /// The tool that it calls.
    pub fn tool(&self) -> Option<&str> {
        self.name.as_deref().filter(|_| self.method == "tools/call")
    }

    fn new(id: Id, method: &str, params: &Object<'_>, body: Bytes) -> Self {
        let details = params.object("_meta").unwrap_or_default();
        Self {
            id,
            method: method.to_owned(),
            name: mirror::name(method, params),
            stateless: details.text(meta::VERSION).map(Into::into),
            body,
        }
    }
}
