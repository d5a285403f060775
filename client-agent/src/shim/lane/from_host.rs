//! Where a host's message goes: to the server, into the waiting line, or straight back.

use mcp_roster_policy::report::CallDecision;

use super::{Demand, Lane};
use crate::{
    clock::{Millis, SECOND},
    error::Error,
    mcp::{Object, RpcError, code},
    shim::{
        event::{Action, Actions},
        gate::{Admitted, Clearance, Permit},
        host::{FromHost, Greeting, HostSession},
        request::{Method, Request, Topic, has_room},
    },
};

/// A first install can take minutes, and hosts give up on a handshake after 10 s.
const GREETING_WAIT: Millis = 7 * SECOND;

impl Lane {
    pub fn on_host_news<'a>(
        &mut self,
        host: &mut HostSession,
        news: FromHost<'a>,
        out: &mut Actions<'a>,
    ) {
        match news {
            FromHost::Request(request) => {
                self.supervisor.reconsider(self.vigil.now.steady, out);
                // A server that asked for roots should have them before it runs a call.
                host.put_questions(self.vigil.now, out);
                if let Some(request) = self.route(host, request, self.vigil.now.steady, out) {
                    self.hold(host, request, out);
                }
            }
            FromHost::Cancelled(ticket) => self
                .session
                .iter_mut()
                .for_each(|session| session.cancel(ticket, out)),
            FromHost::Reply(asker, reply) => self.on_reply(host, asker, reply, out),
            FromHost::Notice(method, params) => self
                .session
                .iter()
                .for_each(|session| session.notify(method, &params, out)),
            FromHost::Wished => self.grant_wishes(host, out),
        }
    }

    /// Offers each waiting request again, in order. It is judged by the policy of now.
    pub(super) fn release_held(&mut self, host: &mut HostSession, out: &mut Actions<'_>) {
        for _ in 0..self.held.len() {
            let Some((request, since)) = self.held.pop_front() else {
                break;
            };
            if let Some(request) = self.route(host, request, since, out) {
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
        host: &mut HostSession,
        request: Request<'a>,
        since: Millis,
        out: &mut Actions<'a>,
    ) -> Option<Request<'a>> {
        // It may have been cancelled or refused while it waited.
        host.awaiting(request.ticket)?;
        let impatient =
            request.method == Method::Hello && self.vigil.now.steady >= since + GREETING_WAIT;
        if impatient && self.serving().is_none() {
            self.answer_alone(host, &request, None, out);
            return None;
        }
        if !impatient && (!self.gate.is_decided() || self.vigil.is_waking()) {
            return Some(request);
        }
        let admitted = self.gate.admit(request);
        if admitted.is_ok() {
            self.rouse(Demand::Calls, out);
        }
        match admitted {
            Err(stopped) => {
                out.extend(self.gate.record(&stopped.request, CallDecision::Denied));
                self.answer_alone(
                    host,
                    &stopped.request,
                    Some((code::INVALID_PARAMS, stopped.refusal)),
                    out,
                )
            }
            Ok(admitted) if host.is_asking(admitted.request().ticket) => {
                return Some(admitted.into_request());
            }
            Ok(admitted) if self.serving().is_some() => return self.clear(host, admitted, out),
            Ok(admitted) => match self.supervisor.failure() {
                Some(failure) => {
                    out.extend(
                        self.gate
                            .record(admitted.request(), CallDecision::Unavailable),
                    );
                    self.answer_alone(
                        host,
                        admitted.request(),
                        Some((code::INTERNAL, failure.clone())),
                        out,
                    )
                }
                None => return Some(admitted.into_request()),
            },
        }
        None
    }

    fn clear<'a>(
        &mut self,
        host: &mut HostSession,
        admitted: Admitted<'a>,
        out: &mut Actions<'a>,
    ) -> Option<Request<'a>> {
        match self.gate.clear(admitted, out) {
            Clearance::Pass(permit) => self.serve(host, permit, out),
            Clearance::Ask(request, question) => {
                return self.ask_consent(host, request, question, out);
            }
            Clearance::Unverified(request) => {
                self.session.as_mut()?.check_tools(out);
                return Some(request);
            }
            Clearance::Withheld(request, error) => host.answer(request.ticket, Err(error), out),
            Clearance::Refused(request, refusal) => {
                self.refuse_call(host, request.ticket, &refusal, out)
            }
        }
        None
    }

    fn serve<'a>(&mut self, host: &mut HostSession, permit: Permit<'a>, out: &mut Actions<'a>) {
        let request = permit.request();
        // The host began with some other request, and only now says what it can do.
        if request.method == Method::Hello
            && self
                .session
                .as_ref()
                .is_some_and(|session| session.underrates(&request.client))
        {
            self.supervisor.renew(self.vigil.now.steady, out);
        }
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
                    host.subscribe(&uri, request.method == Method::Subscribe);
                    self.grant_wishes(host, out);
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
        host.answer(request.ticket, outcome, out);
    }

    /// Answers without a server. Lists are empty and the handshake succeeds, since most hosts drop
    /// a server for good on an error in either.
    fn answer_alone(
        &mut self,
        host: &mut HostSession,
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
        host.answer(request.ticket, outcome, out);
    }

    pub(super) fn hold(
        &mut self,
        host: &mut HostSession,
        request: Request<'_>,
        out: &mut Actions<'_>,
    ) {
        if has_room(&self.held) {
            return self
                .held
                .push_back((request.into_owned(), self.vigil.now.steady));
        }
        let error = RpcError::new(
            code::INTERNAL,
            format_args!(
                "too many requests are waiting for `{}` to start; try again once it has",
                self.gate.name()
            ),
        );
        host.answer(request.ticket, Err(error), out);
    }
}
