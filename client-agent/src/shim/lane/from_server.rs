//! What of a server's messages reaches the host.

use super::Lane;
use crate::{
    error::Error,
    mcp::{Frame, Object, Outcome, Revision, RpcError, code, downgrade_result},
    shim::{
        event::Actions,
        host::{Asker, HostSession},
        request::{Method, Request, Ticket, Topic},
        server::{FromServer, stray_output},
    },
};

impl Lane {
    pub(super) fn on_server<'a>(
        &mut self,
        host: &mut HostSession,
        frame: Frame<'a>,
        out: &mut Actions<'a>,
    ) {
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
            self.on_news(host, news, out);
        }
    }

    pub(super) fn on_news<'a>(
        &mut self,
        host: &mut HostSession,
        news: FromServer<'a>,
        out: &mut Actions<'a>,
    ) {
        match news {
            FromServer::Ready => {
                self.supervisor.opened(out);
                self.grant_wishes(host, out);
                if let Some(instructions) = self
                    .serving()
                    .and_then(|server| server.instructions.as_ref())
                {
                    self.gate.judge_instructions(instructions, out);
                }
                // So that drift is reported even if the host never lists or calls a tool.
                let is_due = self.is_routed || self.gate.is_unverified();
                if let Some(session) = self.session.as_mut().filter(|_| is_due) {
                    session.check_tools(out);
                }

                if std::mem::take(&mut self.lists_stale) {
                    self.announce_lists(host, out);
                }
            }
            FromServer::Failed(what) => self.supervisor.crashed(&what, self.vigil.now.steady, out),
            FromServer::Answer(ticket, outcome) => self.relay_answer(host, ticket, outcome, out),
            FromServer::Unfinished(request, result) => {
                self.gather_input(host, *request, &result, out)
            }
            FromServer::Tools(ticket, Ok(tools)) => self.on_tools(host, ticket, &tools, out),
            FromServer::Tools(Some(ticket), Err(error)) => host.answer(ticket, Err(error), out),
            FromServer::Tools(None, Err(error)) => {
                let (name, cause) = (self.gate.name(), error.message());
                let failure = format!("`{name}` did not list its tools: {cause}");
                (self.listed, self.has_news) = (Some(Err(Error::failure(failure))), true);
                if !self.gate.is_unverified() {
                    return;
                }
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
                    host.answer(
                        request.ticket,
                        Err(RpcError::new(code::INTERNAL, &why)),
                        out,
                    );
                }
            }
            FromServer::Ask { id, method, params } => {
                let params = self.attributed(params);
                let asked = self.gate.admit_from_server(&method).and_then(|()| {
                    host.ask(
                        Asker::Server(self.gate.name().clone(), id.clone()),
                        &method,
                        params,
                        out,
                    )
                });
                if let (Err(refusal), Some(session)) = (asked, &self.session) {
                    session.answer(&id, &Err(refusal), out);
                }
            }
            FromServer::Withdrawn(id) => host.withdraw(
                |asker| *asker == Asker::Server(self.gate.name().clone(), id.clone()),
                out,
            ),
            FromServer::Notice(method, params) => self.relay_notice(host, &method, params, out),
        }
    }

    fn on_tools(
        &mut self,
        host: &mut HostSession,
        ticket: Option<Ticket>,
        tools: &[String],
        out: &mut Actions<'_>,
    ) {
        self.gate.observe_tools(Some(tools), out);
        if self.is_routed {
            (self.listed, self.has_news) = (Some(Ok(tools.to_vec())), true);
        }
        let Some((ticket, (_, revision))) =
            ticket.and_then(|ticket| Some((ticket, host.awaiting(ticket)?)))
        else {
            return;
        };
        if !self.vigil.is_waking() {
            let result = Object::default().with("tools", self.gate.filter_tools(tools, revision));
            host.answer(ticket, Ok(result), out);
        } else if let Some(client) = host.client().cloned() {
            // No policy is fit to filter it by yet, so it is asked for again.
            self.hold(
                host,
                Request::new(ticket, Method::ListTools, Object::default(), client),
                out,
            );
        }
    }

    fn relay_answer<'a>(
        &mut self,
        host: &mut HostSession,
        ticket: Ticket,
        outcome: Outcome<'a>,
        out: &mut Actions<'a>,
    ) {
        let Some((method, revision)) = host.awaiting(ticket) else {
            return;
        };
        let server = self
            .session
            .as_ref()
            .and_then(|session| session.facts())
            .map_or(revision, |facts| facts.revision);
        let outcome = outcome.and_then(|mut result| {
            // The capability may have been taken away while the server worked.
            if let Some((topic, key)) = method.listing()
                && !self.gate.shows(topic)
            {
                return Ok(Object::default().with(key, "[]"));
            }
            self.check_input_requests(&result, revision)?;
            // A host that reuses an id could take this for the answer to its `tools/list`.
            result.remove("tools");
            if server > revision {
                downgrade_result(&mut result, revision);
            }
            Ok(result)
        });
        host.answer(ticket, outcome, out);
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

    fn relay_notice<'a>(
        &mut self,
        host: &mut HostSession,
        method: &str,
        params: Object<'a>,
        out: &mut Actions<'a>,
    ) {
        if method == Topic::Tools.changed() {
            self.gate.observe_tools(None, out);
            if let Some(session) = self.session.as_mut().filter(|_| self.is_routed)
                && session.facts().is_some()
            {
                session.check_tools(out);
            }
        }
        match (
            method,
            Topic::ALL
                .into_iter()
                .find(|topic| topic.changed() == method),
        ) {
            (_, Some(topic)) if self.gate.shows(topic) => self.list_changed(host, topic, out),
            ("notifications/resources/updated", _) if self.gate.shows(Topic::Resources) => {
                host.notify(method, params, out)
            }
            (
                "notifications/progress"
                | "notifications/message"
                | "notifications/elicitation/complete",
                _,
            ) => host.notify(method, params, out),
            _ => {}
        }
    }
}
