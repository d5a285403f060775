//! The server session: the MCP connection to one server process, in that server's own revision.

mod listing;
mod opening;
mod persona;
mod replay;

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use listing::Listing;

pub use opening::Facts;
use opening::{Opener, Opening, Progress};
use persona::Persona;

use super::{
    event::{Action, Actions},
    gate::Permit,
    request::{Client, Method, Request, Ticket, Topic, Wishes},
};
use crate::{
    clock::Millis,
    mcp::{
        Frame, Id, Incoming, Line, Message, Object, Outcome, Revision, RpcError, Unreadable, code,
        meta,
    },
    text::excerpt,
};

/// What the rest of the shim must act on.
pub enum FromServer<'a> {
    Ready,
    /// The session could not be opened. The text completes "the server ...".
    Failed(String),
    Answer(Ticket, Outcome<'a>),
    /// A stateless server's `input_required` result that the shim must deal with, and its request.
    Unfinished(Box<Request<'static>>, Object<'a>),
    /// Every page of `tools/list`, each tool as JSON text, for that request or for the shim itself.
    /// It is not yet filtered.
    Tools(Option<Ticket>, Result<Vec<String>, RpcError>),
    Ask {
        id: Id,
        method: Cow<'a, str>,
        params: Object<'a>,
    },
    /// The server has cancelled what it asked.
    Withdrawn(Id),
    Notice(Cow<'a, str>, Object<'a>),
}

pub struct ServerSession {
    stage: Stage,
    /// The host as it was when the session opened, for the requests that the shim makes itself.
    client: Arc<Client>,
    may_sample: bool,
    last_id: u64,
    pending: BTreeMap<u64, Pending>,
    /// What the server has been told of the host's wishes.
    told: Wishes,
}

enum Stage {
    Opening(Opening),
    Ready(Facts),
    Failed,
}

enum Pending {
    Opener(Opener),
    /// With a copy, if the shim will have to send it again with input from the host.
    Forwarded(Ticket, Option<Box<Request<'static>>>),
    Listing(Box<Listing>),
    /// The shim's own `subscriptions/listen`.
    Listening,
    /// Another of the shim's own requests, whose answer does not matter.
    Replayed,
}

impl ServerSession {
    /// `probe` allows opening with `server/discover`, which makes some older servers exit.
    pub fn open(
        client: Arc<Client>,
        may_sample: bool,
        probe: bool,
        now: Millis,
        out: &mut Actions<'_>,
    ) -> Self {
        let first = if probe && client.revision.is_stateless() {
            Opener::Discover
        } else {
            Opener::Initialize
        };
        let stage = Stage::Opening(Opening::new(first, now));
        let mut session = Self {
            stage,
            client,
            may_sample,
            last_id: 0,
            pending: BTreeMap::new(),
            told: Wishes::default(),
        };
        session.try_opener(first, out);
        session
    }

    /// None until the session is open.
    pub fn facts(&self) -> Option<&Facts> {
        match &self.stage {
            Stage::Ready(facts) => Some(facts),
            _ => None,
        }
    }

    /// Whether a handshake told the server less of the host than `client` now declares.
    pub fn underrates(&self, client: &Client) -> bool {
        let is_new = |capability: &&str| {
            client.capabilities.has(capability) && !self.client.capabilities.has(capability)
        };
        self.facts()
            .is_some_and(|facts| !facts.revision.is_stateless())
            && ["roots", "sampling", "elicitation"].iter().any(is_new)
    }

    pub fn is_probing(&self) -> bool {
        matches!(&self.stage, Stage::Opening(opening) if opening.is_probing())
    }

    /// The host's requests that the server has yet to answer.
    pub fn in_flight(&self) -> impl Iterator<Item = Ticket> {
        self.pending.values().filter_map(Pending::ticket)
    }

    pub fn deadline(&self) -> Option<Millis> {
        match &self.stage {
            Stage::Opening(opening) => Some(opening.deadline()),
            _ => None,
        }
    }

    pub fn tick<'a>(&mut self, now: Millis, out: &mut Actions<'a>) -> Option<FromServer<'a>> {
        let Stage::Opening(opening) = &mut self.stage else {
            return None;
        };
        let progress = opening.tick(now);
        self.advance(progress, out)
    }

    pub fn send<'a>(&mut self, permit: Permit<'a>, out: &mut Actions<'a>) {
        let may_sample = permit.may_sample();
        let mut request = permit.into_request();
        // Between two stateless peers a request for input passes straight through, unless the
        // repeated call would then need the user's consent all over again, or the router must say who asks.
        let gathers = self.revision().is_stateless()
            && (request.consented
                || request.sent.is_some()
                || !request.client.revision.is_stateless());
        let copy = (gathers && request.method.takes_input())
            .then(|| Box::new(request.clone().into_owned()));

        Persona {
            client: &request.client,
            may_sample,
        }
        .stamp(
            &mut request.params,
            self.revision(),
            self.told.log_level.as_deref(),
        );
        request.params.remove("task");
        let pending = if request.method == Method::ListTools {
            Pending::Listing(Listing::new(
                Some(request.ticket),
                request.params.clone().into_owned(),
            ))
        } else {
            Pending::Forwarded(request.ticket, copy)
        };
        self.request(request.method.name(), &request.params, pending, out);
    }

    pub fn cancel(&mut self, ticket: Ticket, out: &mut Actions<'_>) {
        self.cancel_where(|pending| pending.ticket() == Some(ticket), out);
    }

    /// Answers what the server asked.
    pub fn answer<'a>(&self, id: &Id, outcome: &Outcome<'a>, out: &mut Actions<'a>) {
        out.push(Action::ToServer(Line::response(Some(id), outcome)));
    }

    /// Passes on a host's notification. The stateless revision has none of them.
    pub fn notify<'a>(&self, method: &str, params: &Object<'a>, out: &mut Actions<'a>) {
        if self
            .facts()
            .is_some_and(|facts| !facts.revision.is_stateless())
        {
            out.push(Action::ToServer(Line::notification(method, params)));
        }
    }

    pub fn receive<'a>(&mut self, frame: Frame<'a>, out: &mut Actions<'a>) -> Vec<FromServer<'a>> {
        let line = if let Frame::Line(line) = &frame {
            Some(*line)
        } else {
            None
        };
        let mut found = Vec::new();
        match frame.parse() {
            Incoming::One(message) => self.message(message, line, &mut found, out),
            Incoming::Batch(mut messages) => {
                let is_stray = |message: &mut Message<'_>| matches!(message, Message::Unreadable(it) if !it.has_method && !it.has_outcome);
                let strays = messages.extract_if(.., is_stray).count();
                out.extend(line.filter(|_| strays > 0).map(stray_output));
                messages
                    .into_iter()
                    .for_each(|message| self.message(message, line, &mut found, out));
            }
        }
        found
    }

    fn message<'a>(
        &mut self,
        message: Message<'a>,
        line: Option<&[u8]>,
        found: &mut Vec<FromServer<'a>>,
        out: &mut Actions<'a>,
    ) {
        match message {
            Message::Response { id, outcome } => found.extend(self.answered(&id, outcome, out)),
            Message::Request { id, method, .. } if method == "ping" => {
                self.answer(&id, &Ok(Object::default()), out)
            }
            Message::Request { id, method, params } => {
                found.push(FromServer::Ask { id, method, params })
            }
            Message::Notification { method, params } if method == "notifications/cancelled" => {
                found.extend(
                    params
                        .get("requestId")
                        .and_then(Id::parse)
                        .map(FromServer::Withdrawn),
                );
            }
            Message::Notification { method, mut params } => {
                if method == Topic::Tools.changed() {
                    self.spoil_listings();
                }
                if self.revision().is_stateless() {
                    params.edit("_meta", |details| details.remove(meta::SUBSCRIPTION));
                }
                found.push(FromServer::Notice(method, params));
            }
            Message::Unreadable(unreadable) => self.unreadable(unreadable, line, found, out),
        }
    }

    fn unreadable<'a>(
        &mut self,
        unreadable: Unreadable,
        line: Option<&[u8]>,
        found: &mut Vec<FromServer<'a>>,
        out: &mut Actions<'a>,
    ) {
        let Unreadable {
            id,
            has_method,
            has_outcome,
            why,
            ..
        } = unreadable;
        if let Some(line) = line.filter(|_| !has_method && !has_outcome) {
            return out.push(stray_output(line));
        }
        out.push(Action::Log(format!(
            "refused a message from the server: {why}"
        )));
        let error = RpcError::new(
            code::INTERNAL,
            format_args!("a message from the server was refused: {why}"),
        );
        match id {
            Some(id) if has_method => self.answer(&id, &Err(error), out),
            Some(id) => found.extend(self.answered(&id, Err(error), out)),
            // An error without an id answers nothing, and a notification is only lost.
            None if has_method
                || serde_json::from_slice::<serde::de::IgnoredAny>(line.unwrap_or_default())
                    .is_ok() => {}
            // It answered one of these, and nobody may be left waiting for ever.
            None => {
                found.extend(
                    self.in_flight()
                        .map(|ticket| FromServer::Answer(ticket, Err(error.clone()))),
                );
                let is_own_list = |pending: &Pending| matches!(pending, Pending::Listing(listing) if listing.ticket.is_none());
                found.extend(
                    self.pending
                        .values()
                        .any(is_own_list)
                        .then_some(FromServer::Tools(None, Err(error))),
                );
                self.cancel_where(
                    |pending| pending.ticket().is_some() || is_own_list(pending),
                    out,
                );
            }
        }
    }

    fn answered<'a>(
        &mut self,
        id: &Id,
        outcome: Outcome<'a>,
        out: &mut Actions<'a>,
    ) -> Option<FromServer<'a>> {
        match self.pending.remove(&id.number()?)? {
            Pending::Forwarded(ticket, copy) => Some(match (copy, outcome) {
                (Some(request), Ok(result))
                    if result.text("resultType").as_deref() == Some("input_required") =>
                {
                    FromServer::Unfinished(request, result)
                }
                (_, outcome) => FromServer::Answer(ticket, outcome),
            }),
            Pending::Listing(listing) => self.next_page(listing, outcome, out),
            Pending::Opener(opener) => {
                let Stage::Opening(opening) = &mut self.stage else {
                    return None;
                };
                let progress = opening.answered(opener, outcome);
                self.advance(progress, out)
            }
            Pending::Listening | Pending::Replayed => None,
        }
    }

    fn advance<'a>(&mut self, progress: Progress, out: &mut Actions<'a>) -> Option<FromServer<'a>> {
        match progress {
            Progress::Waiting => None,
            Progress::Try(opener) => {
                self.try_opener(opener, out);
                None
            }
            Progress::Ready(facts) => {
                self.stage = Stage::Ready(facts);
                self.notify("notifications/initialized", &Object::default(), out);
                Some(FromServer::Ready)
            }
            Progress::Failed(why) => {
                self.stage = Stage::Failed;
                Some(FromServer::Failed(why))
            }
        }
    }

    fn try_opener(&mut self, opener: Opener, out: &mut Actions<'_>) {
        let (method, params) = match opener {
            Opener::Initialize => ("initialize", self.persona().handshake()),
            Opener::Discover => ("server/discover", self.stateless(Object::default())),
        };
        self.request(method, &params, Pending::Opener(opener), out);
    }

    fn request<'a>(
        &mut self,
        method: &str,
        params: &Object<'a>,
        pending: Pending,
        out: &mut Actions<'a>,
    ) {
        self.last_id += 1;
        self.pending.insert(self.last_id, pending);
        out.push(Action::ToServer(Line::request(
            self.last_id,
            method,
            params,
        )));
    }

    fn cancel_where(&mut self, chosen: impl Fn(&Pending) -> bool, out: &mut Actions<'_>) {
        for (id, _) in self.pending.extract_if(.., |_, pending| chosen(pending)) {
            out.push(Action::ToServer(Line::notification(
                "notifications/cancelled",
                &Object::default().with("requestId", id.to_string()),
            )));
        }
    }

    /// `params` for a stateless request of the shim's own.
    fn stateless(&self, mut params: Object<'static>) -> Object<'static> {
        self.persona().stamp(&mut params, Revision::STATELESS, None);
        params
    }

    fn persona(&self) -> Persona<'_> {
        Persona {
            client: &self.client,
            may_sample: self.may_sample,
        }
    }

    fn revision(&self) -> Revision {
        self.facts()
            .map_or(Revision::HANDSHAKE, |facts| facts.revision)
    }
}

/// Diverts a banner or a debugging line to the log, since the host must see JSON-RPC only.
pub fn stray_output(line: &[u8]) -> Action<'static> {
    let start = String::from_utf8_lossy(&line[..line.len().min(1024)]);
    Action::Log(format!(
        "the server wrote this to stdout, which is not JSON-RPC: {}",
        excerpt(&start)
    ))
}

impl Pending {
    fn ticket(&self) -> Option<Ticket> {
        match self {
            Self::Forwarded(ticket, _) => Some(*ticket),
            Self::Listing(listing) => listing.ticket,
            Self::Opener(_) | Self::Listening | Self::Replayed => None,
        }
    }
}
