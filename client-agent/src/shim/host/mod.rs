//! The host session: one unbroken MCP connection in the host's own revision, whatever becomes of
//! the server behind it.

mod greeting;
mod ledger;
mod notices;
mod presence;
mod questions;

use std::{borrow::Cow, sync::Arc};

use serde_json::json;

pub use greeting::{CHANGEABLE, Greeting, greeting};
use ledger::{Batch, Entry, Ledger};
use notices::Notices;
pub use presence::Presence;
use questions::Questions;
pub use questions::{Asker, essence};

use super::{
    event::{Action, Actions},
    request::{Client, Method, Request, Ticket, Topic, Wishes},
};
use crate::{
    mcp::{
        Frame, Id, Incoming, Line, Message, Object, Outcome, Revision, RpcError, Unreadable, code,
        meta,
    },
    text::excerpt,
};

/// What the rest of the shim must act on.
pub enum FromHost<'a> {
    Request(Request<'a>),
    Cancelled(Ticket),
    Reply(Asker, Outcome<'a>),
    /// A notification for the server.
    Notice(&'static str, Object<'a>),
    /// [`HostSession::wishes`] has changed.
    Wished,
}

#[derive(Default)]
pub struct HostSession {
    /// From `initialize`.
    handshake: Option<Arc<Client>>,
    /// From the latest request of any era.
    latest: Option<Arc<Client>>,
    ledger: Ledger,
    notices: Notices,
    log_level: Option<String>,
    questions: Questions,
}

impl HostSession {
    pub fn receive<'a>(&mut self, frame: Frame<'a>, out: &mut Actions<'a>) -> Vec<FromHost<'a>> {
        let mut found = Vec::new();
        match frame.parse() {
            Incoming::One(message) => self.message(message, None, &mut found, out),
            Incoming::Batch(messages)
                if !messages.is_empty()
                    && self
                        .handshake
                        .as_ref()
                        .is_some_and(|client| client.revision.has_batches()) =>
            {
                let batch = self.ledger.open_batch();
                for message in messages {
                    self.message(message, Some(batch), &mut found, out);
                }
                self.ledger.release(batch, out);
            }
            Incoming::Batch(_) => {
                let error = RpcError::new(
                    code::INVALID_REQUEST,
                    "a batch must have members, and only revision 2025-03-26 has batches; send one message a line",
                );
                self.ledger.send(None, None, &Err(error), out);
            }
        }
        found
    }

    /// The host as it last described itself, or none before its first request.
    pub fn client(&self) -> Option<&Arc<Client>> {
        self.latest.as_ref()
    }

    pub fn wishes(&self) -> Wishes {
        Wishes {
            log_level: self.log_level.clone(),
            subscriptions: self.notices.subscriptions(),
        }
    }

    /// The method and revision of a request that still awaits its answer.
    pub fn awaiting(&self, ticket: Ticket) -> Option<(Method, Revision)> {
        self.ledger
            .get(ticket)
            .filter(|_| !self.questions.has_outcome(ticket))
            .map(|entry| (entry.method, entry.client.revision))
    }

    /// Whether the host waits for no answer.
    pub fn is_idle(&self) -> bool {
        self.ledger
            .entries()
            .all(|(ticket, _)| self.questions.is_suspended(ticket))
    }

    /// Answers a request, unless it was cancelled or has its answer.
    pub fn answer<'a>(&mut self, ticket: Ticket, outcome: Outcome<'a>, out: &mut Actions<'a>) {
        self.withdraw(|asker| asker.ticket() == Some(ticket), out);
        let Some(outcome) = self.questions.keep(ticket, outcome) else {
            return;
        };
        if let Some(entry) = self.ledger.take(ticket) {
            let outcome = outcome
                .map(|result| shape(result, entry.client.revision, entry.method.is_cacheable()));
            self.ledger
                .send(Some(&entry.id), entry.batch, &outcome, out);
            self.ledger.release_entry(&entry, out);
        }
    }

    pub fn fail_all(&mut self, error: &RpcError, out: &mut Actions<'_>) {
        for ticket in self
            .ledger
            .entries()
            .map(|(ticket, _)| ticket)
            .collect::<Vec<_>>()
        {
            self.answer(ticket, Err(error.clone()), out);
        }
    }

    /// Starts or ends a handshake host's subscription to one resource.
    pub fn subscribe(&mut self, uri: &str, subscribed: bool) {
        self.notices.subscribe(uri, subscribed);
    }

    pub fn list_changed(&mut self, topic: Topic, out: &mut Actions<'_>) {
        self.notices.list_changed(topic, out);
    }

    /// Passes on a server's notification, if the host's revision lets it be sent.
    pub fn notify<'a>(&mut self, method: &str, mut params: Object<'a>, out: &mut Actions<'a>) {
        // A stateless host gets logs only while a request that asked for them is open.
        let wanted = match method {
            "notifications/resources/updated" => return self.notices.resource_updated(params, out),
            "notifications/message" => self.ledger.entries().any(|(_, entry)| entry.wants_logs),
            "notifications/progress" => {
                let token = params.get("progressToken");
                let is_its = |(_, entry): &(Ticket, &Entry)| {
                    token.is_some()
                        && entry
                            .first_progress
                            .as_ref()
                            .or(entry.progress.as_ref())
                            .map(String::as_str)
                            == token
                };
                match self
                    .ledger
                    .entries()
                    .find(is_its)
                    .map(|(ticket, entry)| (ticket, entry.progress.clone()))
                {
                    Some((ticket, Some(current))) if !self.questions.is_suspended(ticket) => {
                        params.set("progressToken", current)
                    }
                    Some(_) => return,
                    None => {}
                }
                !self.is_idle()
            }

            _ => false,
        };
        let line = Line::notification(method, &params);
        if wanted {
            out.push(Action::ToHost(line))
        } else {
            self.notices.volunteer(line, out)
        }
    }

    fn message<'a>(
        &mut self,
        message: Message<'a>,
        batch: Option<Batch>,
        found: &mut Vec<FromHost<'a>>,
        out: &mut Actions<'a>,
    ) {
        match message {
            Message::Request { id, method, params } => {
                if let Err(error) = self.request(&id, &method, params, batch, found, out) {
                    self.ledger.send(Some(&id), batch, &Err(error), out);
                }
            }
            Message::Notification { method, params } => {
                self.notification(method, params, found, out)
            }
            Message::Response { id, outcome } => found.extend(self.responded(&id, outcome)),
            Message::Unreadable(Unreadable {
                id,
                has_method,
                has_outcome,
                code,
                why,
            }) => {
                out.push(Action::Log(format!(
                    "refused a message from the host: {why}"
                )));
                let error = Err(RpcError::new(
                    code,
                    format_args!("the message was refused: {why}"),
                ));
                match id {
                    Some(id) if has_outcome && !has_method => {
                        found.extend(self.responded(&id, error))
                    }
                    None if has_outcome && !has_method => {}
                    id => self.ledger.send(id.as_ref(), batch, &error, out),
                }
            }
        }
    }

    fn request<'a>(
        &mut self,
        id: &Id,
        name: &str,
        params: Object<'a>,
        batch: Option<Batch>,
        found: &mut Vec<FromHost<'a>>,
        out: &mut Actions<'a>,
    ) -> Result<(), RpcError> {
        let (client, level) = self.identify(name, &params)?;
        let revision = client.revision;
        // A ping may come before the handshake, and says nothing of the host.
        if name != "ping" {
            self.latest = Some(client.clone());
        }
        if !revision.is_stateless() {
            self.notices.handshake_seen(name == "initialize", out);
        }
        let wants_logs = level.is_some();
        if wants_logs && level != self.log_level {
            self.log_level = level;
            found.push(FromHost::Wished);
        }
        match (name, Method::named(name)) {
            (_, Some(method)) => {
                let details = revision
                    .is_stateless()
                    .then(|| params.object("_meta"))
                    .flatten();
                let progress = details
                    .and_then(|details| Id::parse(details.get("progressToken")?))
                    .map(|token| token.json().to_owned());
                let entry = Entry {
                    id: id.clone(),
                    method,
                    client: client.clone(),
                    batch,
                    wants_logs,
                    progress,
                    first_progress: None,
                };
                if Self::is_resumption(&params) {
                    return self.resume(entry, &params, found, out);
                }
                found.push(FromHost::Request(Request::new(
                    self.ledger.open(entry)?,
                    method,
                    params,
                    client,
                )));
                return Ok(());
            }
            ("subscriptions/listen", _) => {
                self.notices.listen(id, &params, out)?;
                found.push(FromHost::Wished);
                return Ok(());
            }
            ("logging/setLevel", _) => {
                self.log_level = Some(log_level(&params, "level")?);
                found.push(FromHost::Wished);
            }
            ("ping", _) => {}
            _ => {
                return Err(RpcError::new(
                    code::UNKNOWN_METHOD,
                    format_args!(
                        "the method `{}` is refused, since no policy can govern it",
                        excerpt(name)
                    ),
                ));
            }
        }
        self.ledger.send(
            Some(id),
            batch,
            &Ok(shape(Object::default(), revision, false)),
            out,
        );
        Ok(())
    }

    /// Who sent a request, and the log level that it asks for. Each request has its own era: a host
    /// may try `server/discover` and then shake hands, or do neither.
    fn identify(
        &mut self,
        method: &str,
        params: &Object<'_>,
    ) -> Result<(Arc<Client>, Option<String>), RpcError> {
        let describe = |revision, source: &Object<'_>, info, capabilities| {
            let capabilities = source.object(capabilities).unwrap_or_default().into_owned();
            Arc::new(Client {
                revision,
                info: source.get(info).map(str::to_owned),
                capabilities,
            })
        };
        let details = params.object("_meta").unwrap_or_default();
        let claimed = details
            .text(meta::VERSION)
            .and_then(|name| Revision::named(&name));
        if method == "initialize" && !claimed.is_some_and(Revision::is_stateless) {
            let offered = params
                .text("protocolVersion")
                .and_then(|name| Revision::named(&name));
            let revision = offered
                .filter(|revision| !revision.is_stateless())
                .unwrap_or(Revision::HANDSHAKE);
            return Ok((
                self.handshake
                    .insert(describe(revision, params, "clientInfo", "capabilities"))
                    .clone(),
                None,
            ));
        }
        let revision = match details.text(meta::VERSION) {
            Some(name) => Revision::named(&name).ok_or_else(|| {
                RpcError::new(code::UNSUPPORTED_VERSION, "unsupported protocol version").with_data(
                    &json!({"supported": Revision::ALL.map(Revision::name), "requested": name}),
                )
            })?,
            None if matches!(method, "server/discover" | "subscriptions/listen") => {
                Revision::STATELESS
            }
            None => Revision::HANDSHAKE,
        };
        if !revision.is_stateless() {
            return Ok((
                self.handshake
                    .clone()
                    .unwrap_or_else(|| Arc::new(Client::unknown())),
                None,
            ));
        }
        check_stateless(method, &details)?;
        let level = details
            .has(meta::LOG_LEVEL)
            .then(|| log_level(&details, meta::LOG_LEVEL))
            .transpose()?;
        Ok((
            describe(revision, &details, meta::CLIENT_INFO, meta::CAPABILITIES),
            level,
        ))
    }

    fn notification<'a>(
        &mut self,
        method: Cow<'_, str>,
        params: Object<'a>,
        found: &mut Vec<FromHost<'a>>,
        out: &mut Actions<'a>,
    ) {
        match method.as_ref() {
            "notifications/initialized" => self.notices.handshake_seen(false, out),
            "notifications/cancelled" => {
                let Some(id) = params.get("requestId").and_then(Id::parse) else {
                    return;
                };
                // A suspended request has had its answer, so its id is free for another.
                for ticket in
                    self.ledger
                        .cancel(&id, |ticket| self.questions.is_suspended(ticket), out)
                {
                    self.withdraw(|asker| asker.ticket() == Some(ticket), out);
                    found.push(FromHost::Cancelled(ticket));
                }
                found.extend(self.notices.stop_listening(&id).then_some(FromHost::Wished));
            }
            "notifications/roots/list_changed" => {
                found.push(FromHost::Notice("notifications/roots/list_changed", params))
            }
            "notifications/progress" => {
                found.push(FromHost::Notice("notifications/progress", params))
            }
            // A server might act on `tools/call` sent without an id, so nothing else passes.
            other => out.push(Action::Log(format!(
                "dropped the notification `{}` from the host",
                excerpt(other)
            ))),
        }
    }
}

/// Adds what a stateless revision requires of every result.
fn shape(mut result: Object<'_>, revision: Revision, cacheable: bool) -> Object<'_> {
    if revision.is_stateless() {
        if !result.has("resultType") {
            result.set("resultType", "\"complete\"");
        }
        // The answer holds for this device, and only until the policy changes.
        if cacheable && result.get("resultType") == Some("\"complete\"") {
            result = result.with("ttlMs", "0").with("cacheScope", "\"private\"");
        }
    }
    result
}

/// What the stateless revision has dropped, and what it requires of every request.
fn check_stateless(method: &str, details: &Object<'_>) -> Result<(), RpcError> {
    const DROPPED: [&str; 5] = [
        "initialize",
        "ping",
        "logging/setLevel",
        "resources/subscribe",
        "resources/unsubscribe",
    ];
    if DROPPED.contains(&method) {
        let why = format_args!(
            "the stateless revision has no `{method}`; send it after `initialize`, with no version in `_meta`"
        );
        return Err(RpcError::new(code::UNKNOWN_METHOD, why));
    }
    match [meta::VERSION, meta::CAPABILITIES]
        .into_iter()
        .find(|key| !details.has(key))
    {
        Some(key) => Err(RpcError::new(
            code::INVALID_PARAMS,
            format_args!("a stateless request needs `{key}` in its `_meta`"),
        )),
        None => Ok(()),
    }
}

fn log_level(source: &Object<'_>, key: &str) -> Result<String, RpcError> {
    const LEVELS: [&str; 8] = [
        "debug",
        "info",
        "notice",
        "warning",
        "error",
        "critical",
        "alert",
        "emergency",
    ];
    let level = source
        .text(key)
        .filter(|level| LEVELS.contains(&level.as_ref()));
    level.map(|level| format!("\"{level}\"")).ok_or_else(|| {
        RpcError::new(
            code::INVALID_PARAMS,
            format_args!("the log level must be one of {}", LEVELS.join(", ")),
        )
    })
}
