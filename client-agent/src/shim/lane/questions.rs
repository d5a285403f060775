//! Who asks the host what, and where the replies go.

use mcp_roster_policy::report::CallDecision;

use super::Lane;
use crate::{
    error::Error,
    mcp::{Object, Outcome, RpcError, code},
    shim::{
        event::{Action, Actions},
        host::{Asker, HostSession, essence},
        request::{Request, Ticket, failed_result},
    },
};

/// How often a server may ask for more input within one call.
const MOST_ROUNDS: u8 = 32;

impl Lane {
    /// Gives the call back, to wait for the reply.
    pub(super) fn ask_consent<'a>(
        &mut self,
        host: &mut HostSession,
        request: Request<'a>,
        question: Object<'static>,
        out: &mut Actions<'a>,
    ) -> Option<Request<'a>> {
        let asker = Asker::Consent(
            request.ticket,
            essence(request.sent.as_ref().unwrap_or(&request.params)),
        );
        match host.ask(asker, "elicitation/create", question, out) {
            Ok(()) => return Some(request),
            Err(error) => host.answer(request.ticket, Err(error), out),
        }
        None
    }

    /// A stateless server wants input before it finishes `request`, and the shim is to gather it.
    pub(super) fn gather_input(
        &mut self,
        host: &mut HostSession,
        mut request: Request<'static>,
        result: &Object<'_>,
        out: &mut Actions<'_>,
    ) {
        let ticket = request.ticket;
        request.rounds += 1;
        request.params.remove("inputResponses");
        request.params.remove("requestState");
        if let Some(state) = result.get("requestState") {
            request.params.set("requestState", state.to_owned());
        }
        let asked = self.input_requests(result).and_then(|questions| {
            if request.rounds > MOST_ROUNDS {
                return Err(RpcError::new(
                    code::INTERNAL,
                    format_args!(
                        "the server asked for more input over {MOST_ROUNDS} times in one call"
                    ),
                ));
            }
            questions.into_iter().try_for_each(|(key, method, params)| {
                host.ask(
                    Asker::Input(ticket, key),
                    &method,
                    self.attributed(params),
                    out,
                )
            })
        });
        match asked {
            Ok(()) => self.hold(host, request, out),
            Err(error) => host.answer(ticket, Err(error), out),
        }
    }

    /// The key, method and params of each request inside a result, if the gate admits them all.
    pub(super) fn input_requests(
        &self,
        result: &Object<'_>,
    ) -> Result<Vec<(String, String, Object<'static>)>, RpcError> {
        // What cannot be read here may still be readable to the host.
        let requests =
            Object::parse(result.get("inputRequests").unwrap_or("{}")).ok_or_else(|| {
                RpcError::new(
                    code::INTERNAL,
                    "the server asked for input in a form that cannot be checked",
                )
            })?;
        let admitted = requests.members().map(|(key, request)| {
            let request = Object::parse(request)
                .filter(|request| request.ambiguous_key(&["method"]).is_none())
                .unwrap_or_default();
            let method = request.text("method").unwrap_or_default().into_owned();
            self.gate.admit_from_server(&method)?;
            Ok((
                key.to_owned(),
                method,
                request.object("params").unwrap_or_default().into_owned(),
            ))
        });
        admitted.collect()
    }

    pub(super) fn on_reply<'a>(
        &mut self,
        host: &mut HostSession,
        asker: Asker,
        reply: Outcome<'a>,
        out: &mut Actions<'a>,
    ) {
        let held = self
            .held
            .iter_mut()
            .map(|(request, _)| request)
            .find(|request| Some(request.ticket) == asker.ticket());
        match (asker, held, reply) {
            (Asker::Server(_, id), _, reply) => self
                .session
                .iter()
                .for_each(|session| session.answer(&id, &reply, out)),
            (_, None, _) => {}
            (Asker::Consent(..), Some(request), Ok(reply))
                if reply.ambiguous_key(&["action"]).is_none()
                    && reply.text("action").as_deref() == Some("accept") =>
            {
                request.consented = true;
            }
            (Asker::Consent(ticket, _), Some(request), _) => {
                let tool = request.params.text("name").unwrap_or_default();
                let refusal = Error::refused(format_args!(
                    "this call of `{tool}` on `{}` is refused: the user declined it",
                    self.gate.name()
                ))
                .hint("do not repeat it unless the user asks for that");
                out.extend(self.gate.record(request, CallDecision::Declined));
                self.refuse_call(host, ticket, &refusal, out);
            }
            (Asker::Input(_, key), Some(request), Ok(reply)) => {
                request.params.edit("inputResponses", |replies| {
                    replies.set(key, reply.to_string())
                })
            }
            (Asker::Input(ticket, _), Some(_), Err(error)) => host.answer(ticket, Err(error), out),
        }
    }

    pub(super) fn refuse_call(
        &mut self,
        host: &mut HostSession,
        ticket: Ticket,
        refusal: &Error,
        out: &mut Actions<'_>,
    ) {
        out.push(Action::Log(refusal.message.clone()));
        host.answer(ticket, Ok(failed_result(refusal)), out);
    }
}
