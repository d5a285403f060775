//! Questions for the host, whoever asks them and whatever the host's era.
//!
//! A handshake host is simply sent a request. A stateless one can be asked only in the answer to a
//! request of its own, which it then repeats with its replies. That request is suspended meanwhile
//! and keeps its ticket, so the rest of the shim sees one request that takes longer.

use std::collections::BTreeMap;

use mcp_roster_policy::{ServerName, limits};
use serde_json::Value;

use super::{
    FromHost, HostSession,
    ledger::{Entry, MOST_OPEN},
};
use crate::{
    clock::{Millis, Now, SECOND},
    mcp::{Id, Line, Object, Outcome, RpcError, code, quote},
    shim::{
        event::Actions,
        request::{Client, Ticket},
    },
};

const STATE_PREFIX: &str = "roster:";
/// How long a stateless host may take to come back. It never says that it will not.
const PATIENCE: Millis = 3_600 * SECOND;

/// Who gets the reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Asker {
    /// A handshake server, under its own id.
    Server(ServerName, Id),
    /// The gate, before it lets that call through. The value is the call, from [`essence`].
    Consent(Ticket, Value),
    /// A stateless server, under that key of the request's `inputRequests`.
    Input(Ticket, String),
}

#[derive(Default)]
pub struct Questions {
    last_number: u64,
    open: BTreeMap<u64, Question>,
    suspended: BTreeMap<Ticket, Suspension>,
}

struct Question {
    asker: Asker,
    /// The method and params, until a stateless host has a request to carry them.
    unsent: Option<(String, Object<'static>)>,
}

struct Suspension {
    /// The `requestState` that resumes it, once.
    state: String,
    questions: Vec<u64>,
    since: Millis,
    /// An answer that came meanwhile.
    outcome: Option<Outcome<'static>>,
}

impl Asker {
    pub fn is_server(&self, name: &ServerName) -> bool {
        matches!(self, Self::Server(asking, _) if asking == name)
    }

    pub fn ticket(&self) -> Option<Ticket> {
        match self {
            Self::Server(..) => None,
            Self::Consent(ticket, _) | Self::Input(ticket, _) => Some(*ticket),
        }
    }
}

impl Questions {
    pub fn is_suspended(&self, ticket: Ticket) -> bool {
        self.suspended.contains_key(&ticket)
    }

    pub fn has_outcome(&self, ticket: Ticket) -> bool {
        self.suspended
            .get(&ticket)
            .is_some_and(|suspension| suspension.outcome.is_some())
    }

    /// Keeps the answer of a suspended request for when the host comes back. Gives any other back.
    pub fn keep<'a>(&mut self, ticket: Ticket, outcome: Outcome<'a>) -> Option<Outcome<'a>> {
        let Some(suspension) = self.suspended.get_mut(&ticket) else {
            return Some(outcome);
        };
        suspension
            .outcome
            .get_or_insert(outcome.map(Object::into_owned));
        None
    }
}

impl HostSession {
    pub fn ask<'a>(
        &mut self,
        asker: Asker,
        method: &str,
        mut params: Object<'a>,
        out: &mut Actions<'a>,
    ) -> Result<(), RpcError> {
        let client = asker.ticket().map_or(self.latest.as_ref(), |ticket| {
            Some(&self.ledger.get(ticket)?.client)
        });
        let stateless = client.is_some_and(|client| client.revision.is_stateless());
        let able = if stateless {
            client.is_some_and(|client| client.answers(method))
        } else {
            self.handshake.is_some()
        };
        let waiting: usize = self
            .questions
            .open
            .values()
            .filter_map(|question| Some(question.unsent.as_ref()?.1.size()))
            .sum();
        if !able || self.questions.open.len() >= MOST_OPEN || waiting > limits::MESSAGE_BYTES {
            return Err(RpcError::new(
                code::UNKNOWN_METHOD,
                format_args!("this host cannot take `{method}` from the server"),
            ));
        }
        self.questions.last_number += 1;
        let number = self.questions.last_number;
        params.remove("task");
        let unsent = if stateless {
            params.remove("elicitationId");
            Some((method.to_owned(), params.into_owned()))
        } else {
            if params.text("mode").as_deref() == Some("url") && !params.has("elicitationId") {
                params.set("elicitationId", quote(&format!("{STATE_PREFIX}{number}")));
            }
            // Under an id of ours, since each new server counts from the start.
            self.notices
                .volunteer(Line::request(number, method, &params), out);
            None
        };
        self.questions
            .open
            .insert(number, Question { asker, unsent });
        Ok(())
    }

    /// Whether that request waits on the host.
    pub fn is_asking(&self, ticket: Ticket) -> bool {
        self.questions.is_suspended(ticket)
            || self
                .questions
                .open
                .values()
                .any(|question| question.asker.ticket() == Some(ticket))
    }

    /// Whether that server waits on the host.
    pub fn is_asked_by(&self, server: &ServerName) -> bool {
        let mut open = self.questions.open.values();
        open.any(|question| question.asker.is_server(server))
    }

    /// Takes back the questions of the `chosen` askers. A late reply is then dropped.
    pub fn withdraw(&mut self, chosen: impl Fn(&Asker) -> bool, out: &mut Actions<'_>) {
        for (number, question) in self
            .questions
            .open
            .extract_if(.., |_, question| chosen(&question.asker))
        {
            let carried = self
                .questions
                .suspended
                .values()
                .any(|suspension| suspension.questions.contains(&number));
            if question.unsent.is_none() && !carried {
                let params = Object::default().with("requestId", number.to_string());
                self.notices
                    .volunteer(Line::notification("notifications/cancelled", &params), out);
            }
        }
    }

    /// Puts the unsent questions to a stateless host. A handshake server's question does not say
    /// which call it belongs to, so the newest call that can carry it does.
    pub fn put_questions(&mut self, now: Now, out: &mut Actions<'_>) {
        if self
            .questions
            .open
            .values()
            .all(|question| question.unsent.is_none())
        {
            return;
        }
        let can_carry = |(ticket, entry): &(Ticket, &Entry)| {
            entry.client.revision.is_stateless()
                && entry.method.takes_input()
                && !self.questions.is_suspended(*ticket)
        };
        let carriers: Vec<_> = self
            .ledger
            .entries()
            .filter(can_carry)
            .map(|(ticket, entry)| (ticket, entry.id.clone(), entry.client.clone()))
            .collect();
        for (ticket, id, client) in carriers.into_iter().rev() {
            let (questions, requests) = self.take_unsent(ticket, &client);
            let Some(first) = questions.first() else {
                continue;
            };
            // The time keeps a state from an earlier shim from fitting.
            let state = format!("{STATE_PREFIX}{}:{first}", now.wall);
            let result = Object::default()
                .with("resultType", "\"input_required\"")
                .with("inputRequests", requests.to_string())
                .with("requestState", quote(&state));
            self.ledger.send(Some(&id), None, &Ok(result), out);
            self.questions.suspended.insert(
                ticket,
                Suspension {
                    state,
                    questions,
                    since: now.steady,
                    outcome: None,
                },
            );
        }
    }

    /// Gives up on the suspended requests that the host never came back for.
    pub fn forget_abandoned(
        &mut self,
        now: Millis,
        out: &mut Actions<'_>,
    ) -> Vec<FromHost<'static>> {
        let mut found = Vec::new();
        let abandoned: Vec<_> = self
            .questions
            .suspended
            .extract_if(.., |_, suspension| now >= suspension.since + PATIENCE)
            .collect();
        for (ticket, suspension) in abandoned {
            self.ledger.take(ticket);
            found.push(FromHost::Cancelled(ticket));
            found.extend(
                suspension
                    .questions
                    .iter()
                    .filter_map(|number| self.replied(*number, Err(no_reply()))),
            );
            self.withdraw(|asker| asker.ticket() == Some(ticket), out);
        }
        found
    }

    pub(super) fn replied<'a>(
        &mut self,
        number: u64,
        outcome: Outcome<'a>,
    ) -> Option<FromHost<'a>> {
        Some(FromHost::Reply(
            self.questions.open.remove(&number)?.asker,
            outcome,
        ))
    }

    /// A response from the host. Only a question that was sent as a request can be answered so.
    pub(super) fn responded<'a>(&mut self, id: &Id, outcome: Outcome<'a>) -> Option<FromHost<'a>> {
        let number = id.number()?;
        let carried = self
            .questions
            .suspended
            .values()
            .any(|suspension| suspension.questions.contains(&number));
        self.questions
            .open
            .get(&number)
            .filter(|question| question.unsent.is_none() && !carried)?;
        self.replied(number, outcome)
    }

    /// Whether `params` are those of a request that comes back with replies for the shim.
    pub(super) fn is_resumption(params: &Object<'_>) -> bool {
        params
            .text("requestState")
            .is_some_and(|state| state.starts_with(STATE_PREFIX))
    }

    /// Lets `retry` take the place of the request that it repeats.
    pub(super) fn resume<'a>(
        &mut self,
        retry: Entry,
        params: &Object<'_>,
        found: &mut Vec<FromHost<'a>>,
        out: &mut Actions<'a>,
    ) -> Result<(), RpcError> {
        let state = params.text("requestState").unwrap_or_default();
        let is_same_call = |number: &u64| match self
            .questions
            .open
            .get(number)
            .map(|question| &question.asker)
        {
            Some(Asker::Consent(_, call)) => *call == essence(params),
            _ => true,
        };
        let fits = |(ticket, suspension): &(&Ticket, &Suspension)| {
            suspension.state == state
                && self
                    .ledger
                    .get(**ticket)
                    .is_some_and(|entry| entry.method == retry.method)
                && suspension.questions.iter().all(is_same_call)
        };
        let ticket = self
            .questions
            .suspended
            .iter()
            .find(fits)
            .map(|(ticket, _)| *ticket);
        let (ticket, suspension) = ticket.and_then(|ticket| self.questions.suspended.remove_entry(&ticket)).ok_or_else(|| {
            RpcError::new(code::INVALID_PARAMS, "the `requestState` is used, has expired or belongs to another request; send the request again without it")
        })?;
        self.ledger.repeat(ticket, retry);
        let replies = params.object("inputResponses").unwrap_or_default();
        for number in suspension.questions {
            let reply = replies
                .object(&number.to_string())
                .map(Object::into_owned)
                .ok_or_else(no_reply);
            found.extend(self.replied(number, reply));
        }
        if let Some(outcome) = suspension.outcome {
            self.answer(ticket, outcome, out);
        }
        Ok(())
    }

    fn take_unsent(&mut self, ticket: Ticket, client: &Client) -> (Vec<u64>, Object<'static>) {
        let (mut numbers, mut requests) = (Vec::new(), Object::default());
        for (number, Question { asker, unsent }) in &mut self.questions.open {
            let fits = |(method, _): &mut (String, _)| {
                asker
                    .ticket()
                    .map_or_else(|| client.answers(method), |own| own == ticket)
            };
            if let Some((method, params)) = unsent.take_if(fits) {
                numbers.push(*number);
                requests.set(
                    number.to_string(),
                    Object::default()
                        .with("method", quote(&method))
                        .with("params", params.to_string())
                        .to_string(),
                );
            }
        }
        (numbers, requests)
    }
}

/// What a user consents to: the tool and its arguments.
pub fn essence(params: &Object<'_>) -> Value {
    let member = |key| {
        params.get(key).map_or(Value::Null, |json| {
            serde_json::from_str(json).unwrap_or_else(|_| json.into())
        })
    };
    Value::Array(vec![member("name"), member("arguments")])
}

fn no_reply() -> RpcError {
    RpcError::new(code::INTERNAL, "the host gave no reply")
}
