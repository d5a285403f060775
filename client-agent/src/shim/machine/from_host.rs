//! Where a host's message goes: to the server, into the waiting line, or straight back.

use mcp_roster_policy::limits;

use super::Shim;
use crate::{
    clock::{Millis, SECOND},
    error::Error,
    mcp::{Frame, Object, RpcError, code},
    shim::{
        event::{Action, Actions},
        gate::Permit,
        host::{FromHost, Greeting},
        request::{Method, Request, Topic},
    },
};

/// A first install can take minutes, and hosts give up on a handshake after 10 s.
const GREETING_WAIT: Millis = 7 * SECOND;
const MOST_HELD: usize = 1_000;

impl Shim {
    pub(super) fn on_host<'a>(&mut self, frame: Frame<'a>, out: &mut Actions<'a>) {
        for news in self.host.receive(frame, out) {
            match (news, &mut self.session) {
                (FromHost::Request(request), _) => {
                    self.supervisor.reconsider(self.now.steady, out);
                    if let Some(request) = self.route(request, self.now.steady, out) {
                        self.hold(request, out);
                    }
                }
                (FromHost::Cancelled(ticket), session) => {
                    session
                        .iter_mut()
                        .for_each(|session| session.cancel(ticket, out));
                    self.held.retain(|(request, _)| request.ticket != ticket);
                }
                (FromHost::Answer(id, outcome), Some(session)) => {
                    session.answer(&id, &outcome, out)
                }
                (FromHost::Notice(method, params), Some(session)) => {
                    session.notify(method, &params, out)
                }
                (FromHost::Wished, _) => self.grant_wishes(out),
                (FromHost::Answer(..) | FromHost::Notice(..), None) => {}
            }
        }
    }

    /// Offers each waiting request again, in order. It is judged by the policy of now.
    pub(super) fn release_held(&mut self, out: &mut Actions<'_>) {
        for _ in 0..self.held.len() {
            let Some((request, since)) = self.held.pop_front() else {
                break;
            };
            if let Some(request) = self.route(request, since, out) {
                self.held.push_back((request.into_owned(), since));
            }
        }
    }

    pub(super) fn greeting_deadline(&self) -> Option<Millis> {
        self.held
            .iter()
            .find(|(request, _)| request.method == Method::Hello)
            .map(|(_, since)| since + GREETING_WAIT)
    }

    /// Gives the request back if it must wait.
    fn route<'a>(
        &mut self,
        request: Request<'a>,
        since: Millis,
        out: &mut Actions<'a>,
    ) -> Option<Request<'a>> {
        let impatient = request.method == Method::Hello && self.now.steady >= since + GREETING_WAIT;
        if impatient && self.serving().is_none() {
            self.answer_alone(&request, None, out);
            return None;
        }
        if !impatient && (!self.gate.is_decided() || self.waking_until.is_some()) {
            return Some(request);
        }
        match self.gate.admit(request) {
            Err(stopped) => self.answer_alone(
                &stopped.request,
                Some((code::INVALID_PARAMS, stopped.refusal)),
                out,
            ),
            Ok(permit) if self.serving().is_some() => self.serve(permit, out),
            Ok(permit) => match self.supervisor.failure() {
                Some(failure) => self.answer_alone(
                    permit.request(),
                    Some((code::INTERNAL, failure.clone())),
                    out,
                ),
                None => return Some(permit.into_request()),
            },
        }
        None
    }

    fn serve<'a>(&mut self, permit: Permit<'a>, out: &mut Actions<'a>) {
        let request = permit.request();
        let lacks = |topic: Topic| {
            self.serving()
                .is_some_and(|server| !server.capabilities.has(topic.name()))
        };
        let outcome = match (request.method, request.method.listing()) {
            (Method::Hello, _) => Ok(Greeting {
                gate: &self.gate,
                server: self.serving(),
                trouble: None,
            }
            .result(request.client.revision)),
            (Method::Subscribe | Method::Unsubscribe, _) => match request.params.text("uri") {
                Some(uri) => {
                    self.host
                        .subscribe(&uri, request.method == Method::Subscribe);
                    self.grant_wishes(out);
                    Ok(Object::default())
                }
                None => Err(RpcError::new(
                    code::INVALID_PARAMS,
                    "give the resource's `uri` as a string",
                )),
            },
            (Method::ListTools, _)
                if request
                    .params
                    .text("cursor")
                    .is_some_and(|cursor| !cursor.is_empty()) =>
            {
                Err(RpcError::new(
                    code::INVALID_PARAMS,
                    "the tool list has one page; ask without a cursor",
                ))
            }
            // The host may have been promised this by an earlier server.
            (_, Some((topic, key))) if topic != Topic::Tools && lacks(topic) => {
                Ok(Object::default().with(key, "[]"))
            }
            _ => {
                if let Some(session) = &mut self.session {
                    session.send(permit, out);
                }
                return;
            }
        };
        self.host.answer(request.ticket, outcome, out);
    }

    /// Answers without a server. Lists are empty and the handshake succeeds, since most hosts drop
    /// a server for good on an error in either.
    fn answer_alone(
        &mut self,
        request: &Request<'_>,
        trouble: Option<(i64, Error)>,
        out: &mut Actions<'_>,
    ) {
        self.lists_stale |= self.serving().is_none()
            && (request.method == Method::Hello || request.method.listing().is_some());
        let outcome = match (request.method.listing(), trouble) {
            (Some((_, key)), _) => Ok(Object::default().with(key, "[]")),
            (None, Some((code, error))) if request.method != Method::Hello => {
                out.push(Action::Log(error.message.clone()));
                Err(RpcError::new(code, error))
            }
            (None, trouble) => {
                let trouble = trouble.map(|(_, error)| error.to_string());
                Ok(Greeting {
                    gate: &self.gate,
                    server: None,
                    trouble,
                }
                .result(request.client.revision))
            }
        };
        self.host.answer(request.ticket, outcome, out);
    }

    fn hold(&mut self, request: Request<'_>, out: &mut Actions<'_>) {
        let bytes: usize = self.held.iter().map(|(held, _)| held.params.size()).sum();
        if self.held.len() < MOST_HELD && bytes <= limits::MESSAGE_BYTES {
            return self.held.push_back((request.into_owned(), self.now.steady));
        }
        let error = RpcError::new(
            code::INTERNAL,
            format_args!(
                "too many requests are waiting for `{}` to start; try again once it has",
                self.gate.name()
            ),
        );
        self.host.answer(request.ticket, Err(error), out);
    }
}
