//! The shim as a whole: events in, actions out, and the time as an argument.

mod from_host;
mod from_server;
mod questions;

use std::collections::VecDeque;

use mcp_roster_policy::{Capability, ServerName};

use super::{
    event::{Action, Actions, Event},
    gate::{Gate, Surroundings},
    host::{Asker, HostSession},
    request::{Request, Topic},
    server::{Facts, ServerSession},
    supervisor::Supervisor,
};
use crate::{
    clock::{Millis, Now, SECOND},
    error::Status,
    launch::Spec,
    mcp::{Object, RpcError, code},
};

/// The shim asks for a tick at least this often, so a longer gap between events is a sleep.
const HEARTBEAT: Millis = 15 * SECOND;
const SLEEP: Millis = 3 * HEARTBEAT;
/// The longest that requests wait for a fresh policy after a sleep. The follower answers in 2 s.
const WAKING: Millis = 2_500;
/// How long open requests get once the host has closed its side. With the waits of a stop, it
/// fits in the 2 s that hosts allow.
const FAREWELL: Millis = 900;

pub struct Shim {
    host: HostSession,
    gate: Gate,
    supervisor: Supervisor,
    /// With the process that the supervisor has, from the host's first request on.
    session: Option<ServerSession>,
    /// Requests that wait for the policy or for a server, with when each came.
    held: VecDeque<(Request<'static>, Millis)>,
    /// The host's lists may not be those of the next server.
    lists_stale: bool,
    /// False once this pin has exited at the sight of `server/discover`.
    may_probe: bool,
    now: Now,
    waking_until: Option<Millis>,
    presence: Presence,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Here,
    Leaving { until: Millis },
    Gone,
}

impl Shim {
    pub fn new(
        name: ServerName,
        has_extra_args: bool,
        machine: Box<dyn Surroundings>,
        now: Now,
    ) -> Self {
        Self {
            host: HostSession::default(),
            gate: Gate::new(name.clone(), has_extra_args, machine),
            supervisor: Supervisor::new(name),
            session: None,
            held: VecDeque::new(),
            lists_stale: false,
            may_probe: true,
            now,
            waking_until: None,
            presence: Presence::Here,
        }
    }

    pub fn handle<'a>(&mut self, event: Event<'a>, now: Now) -> Actions<'a> {
        let mut out = Vec::new();
        let was_failed = self.supervisor.is_down();
        self.pass_time(now, &mut out);
        let is_current = |job| self.supervisor.job() == Some(job);
        match event {
            Event::Host(frame) => self.on_host(frame, &mut out),
            Event::HostLeft if self.presence == Presence::Here => {
                self.presence = Presence::Leaving {
                    until: now.steady + FAREWELL,
                }
            }
            Event::Server(job, frame) if is_current(job) => self.on_server(frame, &mut out),
            // The lease may only seem to have run out, until the sync that follows a sleep.
            Event::Policy(Err(error))
                if self.waking_until.is_some() && error.status == Status::Failure => {}
            Event::Policy(verdict) => {
                self.change_policy(|gate| gate.update(verdict, now), &mut out)
            }
            Event::Refreshed(verdict) => {
                self.waking_until = None;
                self.change_policy(|gate| gate.update(verdict, now), &mut out);
            }
            Event::Prepared(job, outcome) => {
                self.supervisor.prepared(job, outcome, now.steady, &mut out)
            }
            Event::Exited(job, how) if is_current(job) => self.on_exit(&how, &mut out),
            Event::Tick => self.on_tick(&mut out),
            Event::HostLeft | Event::Server(..) | Event::Exited(..) => {}
        }
        self.settle(&mut out);
        if !was_failed && self.supervisor.failure().is_some() {
            self.announce_lists(&mut out);
            self.lists_stale = true;
        }
        out
    }

    /// When [`Event::Tick`] is next due, on the steady clock.
    pub fn deadline(&self) -> Millis {
        let leaving = if let Presence::Leaving { until } = self.presence {
            Some(until)
        } else {
            None
        };
        let expiry = self.waking_until.or(self.gate.deadline(self.now));
        let session = self.session.as_ref().and_then(ServerSession::deadline);
        let others = [
            leaving,
            expiry,
            session,
            self.supervisor.deadline().filter(|_| self.may_advance()),
            self.greeting_deadline(),
        ];
        others
            .into_iter()
            .flatten()
            .fold(self.now.steady + HEARTBEAT, Millis::min)
    }

    /// After a sleep nothing passes until the policy is fresh, so an expiry can wait for it too,
    /// and a lease that is renewed in time costs no restart.
    fn pass_time(&mut self, now: Now, out: &mut Actions<'_>) {
        if std::mem::replace(&mut self.now, now)
            .wall
            .abs_diff(now.wall)
            > SLEEP
        {
            self.waking_until = Some(now.steady + WAKING);
            out.push(Action::Refresh);
        }
        self.waking_until = self.waking_until.filter(|&until| now.steady < until);
        if self.waking_until.is_none() && self.gate.has_expired(now) {
            self.change_policy(|gate| gate.expire(now), out);
        }
    }

    fn change_policy(&mut self, change: impl FnOnce(&mut Gate), out: &mut Actions<'_>) {
        let (view, refusal, was_granted) = (
            self.gate.view(),
            self.gate.refusal().cloned(),
            self.gate.grant().is_some(),
        );
        change(&mut self.gate);
        self.gate.judge_tools(out);
        if let Some(news) = self
            .gate
            .refusal()
            .filter(|news| Some(*news) != refusal.as_ref())
        {
            out.push(Action::Report(news.to_string()));
        }
        if self.presence != Presence::Gone || self.gate.grant().is_none() {
            self.may_probe |=
                self.supervisor
                    .want(self.gate.grant().map(Spec::of), self.now.steady, out);
        }
        if let Some(grant) = self.gate.grant() {
            self.supervisor.stop_if_blocked(&grant.blocks, out);
        }
        // A new grant is announced when its server is ready.
        self.lists_stale |= refusal.is_some();
        let current = self.gate.view();
        if was_granted && current != view {
            for topic in Topic::ALL
                .into_iter()
                .filter(|topic| view.differs(&current, *topic))
            {
                self.host.list_changed(topic, out);
            }
            self.grant_wishes(out);
        }
    }

    fn on_exit(&mut self, how: &str, out: &mut Actions<'_>) {
        self.may_probe &= !self.session.as_ref().is_some_and(ServerSession::is_probing);
        let why = format!(
            "`{}` ended unexpectedly ({how}) before it answered",
            self.gate.name()
        );
        self.end_session(&why, out);
        self.supervisor.exited(how, self.now.steady, out);
    }

    fn on_tick(&mut self, out: &mut Actions<'_>) {
        for news in self.host.forget_abandoned(self.now.steady, out) {
            self.on_host_news(news, out);
        }

        if let Some(news) = self
            .session
            .as_mut()
            .and_then(|session| session.tick(self.now.steady, out))
        {
            self.on_news(news, out);
        }
    }

    /// Takes every step that the event has made possible.
    fn settle(&mut self, out: &mut Actions<'_>) {
        let now = self.now.steady;
        if matches!(self.presence, Presence::Leaving { until } if now >= until || self.host.is_idle())
        {
            self.presence = Presence::Gone;
            self.held.clear();
            self.host.fail_all(
                &RpcError::new(
                    code::INTERNAL,
                    "the host closed the connection before the answer came",
                ),
                out,
            );
            self.supervisor.wind_down(now, out);
        }
        let busy = self
            .session
            .as_ref()
            .is_some_and(|session| session.in_flight().next().is_some());
        if self.may_advance() {
            self.supervisor.advance(busy, now, out);
        }
        if self.session.is_some() && !self.supervisor.is_answering() {
            let why = match self.gate.refusal() {
                Some(refusal) => format!(
                    "{}; its server was stopped before it answered",
                    refusal.message
                ),
                None => format!(
                    "`{}` was replaced before it answered, since its policy changed",
                    self.gate.name()
                ),
            };
            self.end_session(&why, out);
        }
        if let (None, true, Some(client)) = (
            &self.session,
            self.supervisor.is_serving(),
            self.host.client(),
        ) {
            self.gate.expect(self.supervisor.lock());
            self.session = Some(ServerSession::open(
                client.clone(),
                self.gate.has(Capability::Sampling),
                self.may_probe,
                now,
                out,
            ));
        }
        self.host.put_questions(self.now, out);
        self.release_held(out);
        self.host.put_questions(self.now, out);
        if self.presence == Presence::Gone && self.supervisor.job().is_none() {
            out.push(Action::Exit);
        }
    }

    /// Nothing starts on a policy that a sleep may have outdated.
    fn may_advance(&self) -> bool {
        self.waking_until.is_none() || self.presence == Presence::Gone
    }

    /// Fails the calls in flight. They are never sent again, since they may have taken effect.
    fn end_session(&mut self, why: &str, out: &mut Actions<'_>) {
        let Some(session) = self.session.take() else {
            return;
        };
        let error = RpcError::new(
            code::INTERNAL,
            format_args!(
                "{why}. The request was not sent again; check whether it took effect before you repeat it"
            ),
        );
        for ticket in session.in_flight() {
            let awaited = self.host.awaiting(ticket);
            // A host may drop a server for good when a list fails, and a revoked one has nothing.
            let outcome = match awaited.and_then(|(method, _)| method.listing()) {
                Some((topic, key)) if !self.gate.shows(topic) => {
                    Ok(Object::default().with(key, "[]"))
                }
                _ => Err(error.clone()),
            };
            self.host.answer(ticket, outcome, out);
        }
        self.host
            .withdraw(|asker| matches!(asker, Asker::Server(_)), out);
        self.gate.expect(None);
        self.lists_stale |= session.facts().is_some();
    }

    fn announce_lists(&mut self, out: &mut Actions<'_>) {
        for topic in Topic::ALL
            .into_iter()
            .filter(|topic| self.gate.shows(*topic))
        {
            self.host.list_changed(topic, out);
        }
    }

    fn grant_wishes(&mut self, out: &mut Actions<'_>) {
        let mut wishes = self.host.wishes();
        if !self.gate.shows(Topic::Resources) {
            wishes.subscriptions.clear();
        }
        if let Some(session) = self
            .session
            .as_mut()
            .filter(|_| self.supervisor.is_serving())
        {
            session.grant_wishes(wishes, out);
        }
    }

    /// The running server's `serverInfo`, as JSON text.
    pub fn server_info(&self) -> Option<&str> {
        self.serving()?.info.as_deref()
    }

    /// What the server that takes new requests said of itself.
    fn serving(&self) -> Option<&Facts> {
        self.session
            .as_ref()
            .filter(|_| self.supervisor.is_serving())?
            .facts()
    }
}
