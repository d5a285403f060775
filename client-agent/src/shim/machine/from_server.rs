//! What of a server's messages reaches the host.

use super::Shim;
use crate::{
    mcp::{Frame, Object, Outcome, Revision, RpcError, code, downgrade_result},
    shim::{
        event::Actions,
        host::Asker,
        request::{Method, Request, Ticket, Topic},
        server::{FromServer, stray_output},
    },
};

impl Shim {
    pub(super) fn on_server<'a>(&mut self, frame: Frame<'a>, out: &mut Actions<'a>) {
        let Some(session) = &mut self.session else {
            // No session is open, so it is a banner or a last word.
            if let Frame::Line(line) = frame
                && !line.starts_with(b"{")
            {
                out.push(stray_output(line));
            }
            return;
        };
        for news in session.receive(frame, out) {
            self.on_news(news, out);
        }
    }

    pub(super) fn on_news<'a>(&mut self, news: FromServer<'a>, out: &mut Actions<'a>) {
        match news {
            FromServer::Ready => {
                self.supervisor.opened(out);
                self.grant_wishes(out);
                if let Some(instructions) = self
                    .serving()
                    .and_then(|server| server.instructions.as_ref())
                {
                    self.gate.judge_instructions(instructions, out);
                }
                // So that drift is reported even if the host never lists or calls a tool.
                if let Some(session) = self.session.as_mut().filter(|_| self.gate.is_unverified()) {
                    session.check_tools(out);
                }

                if std::mem::take(&mut self.lists_stale) {
                    self.announce_lists(out);
                }
            }
            FromServer::Failed(what) => self.supervisor.crashed(&what, self.now.steady, out),
            FromServer::Answer(ticket, outcome) => self.relay_answer(ticket, outcome, out),
            FromServer::Unfinished(request, result) => self.gather_input(*request, &result, out),
            FromServer::Tools(ticket, Ok(tools)) => self.on_tools(ticket, &tools, out),
            FromServer::Tools(Some(ticket), Err(error)) => {
                self.host.answer(ticket, Err(error), out)
            }
            FromServer::Tools(None, Err(error)) => {
                let why = format!(
                    "the tools of `{}` cannot be checked against the lock, since the server did not list them: {}",
                    self.gate.name(),
                    error.message()
                );
                for (request, _) in self
                    .held
                    .iter()
                    .filter(|(request, _)| request.method == Method::CallTool)
                {
                    self.host.answer(
                        request.ticket,
                        Err(RpcError::new(code::INTERNAL, &why)),
                        out,
                    );
                }
            }
            FromServer::Ask { id, method, params } => {
                let asked = self.gate.admit_from_server(&method).and_then(|()| {
                    self.host
                        .ask(Asker::Server(id.clone()), &method, params, out)
                });
                if let (Err(refusal), Some(session)) = (asked, &self.session) {
                    session.answer(&id, &Err(refusal), out);
                }
            }
            FromServer::Withdrawn(id) => self
                .host
                .withdraw(|asker| *asker == Asker::Server(id.clone()), out),
            FromServer::Notice(method, params) => self.relay_notice(&method, params, out),
        }
    }

    fn on_tools(&mut self, ticket: Option<Ticket>, tools: &[String], out: &mut Actions<'_>) {
        self.gate.observe_tools(Some(tools), out);
        let Some((ticket, (_, revision))) =
            ticket.and_then(|ticket| Some((ticket, self.host.awaiting(ticket)?)))
        else {
            return;
        };
        if self.waking_until.is_none() {
            let result = Object::default().with("tools", self.gate.filter_tools(tools, revision));
            self.host.answer(ticket, Ok(result), out);
        } else if let Some(client) = self.host.client().cloned() {
            // No policy is fit to filter it by yet, so it is asked for again.
            self.hold(
                Request::new(ticket, Method::ListTools, Object::default(), client),
                out,
            );
        }
    }

    fn relay_answer<'a>(&mut self, ticket: Ticket, outcome: Outcome<'a>, out: &mut Actions<'a>) {
        let Some((method, host)) = self.host.awaiting(ticket) else {
            return;
        };
        let server = self
            .session
            .as_ref()
            .and_then(|session| session.facts())
            .map_or(host, |facts| facts.revision);
        let outcome = outcome.and_then(|mut result| {
            // The capability may have been taken away while the server worked.
            if let Some((topic, key)) = method.listing()
                && !self.gate.shows(topic)
            {
                return Ok(Object::default().with(key, "[]"));
            }
            self.check_input_requests(&result, host)?;
            // A host that reuses an id could take this for the answer to its `tools/list`.
            result.remove("tools");
            if server > host {
                downgrade_result(&mut result, host);
            }
            Ok(result)
        });
        self.host.answer(ticket, outcome, out);
    }

    /// A stateless server asks things of the host inside a result, and the same rules apply there.
    fn check_input_requests(&self, result: &Object<'_>, host: Revision) -> Result<(), RpcError> {
        if !result.has("inputRequests")
            && result
                .text("resultType")
                .is_none_or(|kind| kind == "complete")
        {
            return Ok(());
        }
        if !host.is_stateless() {
            return Err(RpcError::new(
                code::INTERNAL,
                "the server asked for input in a way that this host's protocol revision does not have",
            ));
        }
        self.input_requests(result).map(drop)
    }

    fn relay_notice<'a>(&mut self, method: &str, params: Object<'a>, out: &mut Actions<'a>) {
        if method == Topic::Tools.changed() {
            self.gate.observe_tools(None, out);
        }
        match (
            method,
            Topic::ALL
                .into_iter()
                .find(|topic| topic.changed() == method),
        ) {
            (_, Some(topic)) if self.gate.shows(topic) => self.host.list_changed(topic, out),
            ("notifications/resources/updated", _) if self.gate.shows(Topic::Resources) => {
                self.host.notify(method, params, out)
            }
            (
                "notifications/progress"
                | "notifications/message"
                | "notifications/elicitation/complete",
                _,
            ) => self.host.notify(method, params, out),
            _ => {}
        }
    }
}
