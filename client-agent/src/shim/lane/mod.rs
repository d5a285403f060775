//! A lane: one server's way to the host. It joins the gate, the supervisor and the server session.
//!
//! `roster run` has one lane and the router has many, so both judge a call with the same code.

mod from_host;
mod from_server;
mod questions;
mod routed;

use mcp_roster_policy::{Capability, ServerName};

pub use routed::Demand;

use super::{
    event::{Action, Actions, Event},
    gate::{Gate, Surroundings},
    host::HostSession,
    request::{Held, Topic},
    server::{Facts, ServerSession},
    supervisor::Supervisor,
    vigil::Vigil,
};
use crate::{
    clock::{Millis, Now},
    error::{Result, Status},
    launch::Spec,
    mcp::{Object, RpcError, code},
};

pub struct Lane {
    gate: Gate,
    supervisor: Supervisor,
    /// With the process that the supervisor has, from the host's first request on.
    session: Option<ServerSession>,
    /// Requests that wait for the policy or for a server.
    held: Held,
    /// The host's lists may not be those of the next server.
    lists_stale: bool,
    /// False once this pin has exited at the sight of `server/discover`.
    may_probe: bool,
    vigil: Vigil,
    /// The host has gone.
    is_closed: bool,
    demand: Demand,
    /// It shares its host, whose lists the router keeps.
    is_routed: bool,
    /// For the router: the session's last answer to `tools/list`, not yet filtered.
    listed: Option<Result<Vec<String>>>,
    /// For the router: [`Lane::tools`] may have changed.
    has_news: bool,
}

impl Lane {
    pub fn new(
        name: ServerName,
        has_extra_args: bool,
        machine: Box<dyn Surroundings>,
        now: Now,
    ) -> Self {
        Self {
            gate: Gate::new(name.clone(), has_extra_args, machine),
            supervisor: Supervisor::new(name),
            session: None,
            held: Held::default(),
            lists_stale: false,
            may_probe: true,
            vigil: Vigil::new(now),
            is_closed: false,
            demand: Demand::Calls,
            is_routed: false,
            listed: None,
            has_news: false,
        }
    }

    /// Brings the lane up to `now`, does `work`, and takes every step that this has made possible.
    pub fn step<'a>(
        &mut self,
        host: &mut HostSession,
        now: Now,
        out: &mut Actions<'a>,
        work: impl FnOnce(&mut Self, &mut HostSession, &mut Actions<'a>),
    ) {
        let was_failed = self.supervisor.is_down();
        // After a sleep an expiry waits for the fresh policy too, so that a lease that is renewed
        // in time costs no restart.
        self.vigil.pass(now, out);
        if !self.vigil.is_waking() && self.gate.has_expired(now) {
            self.change_policy(host, |gate| gate.expire(now), out);
        }
        work(self, host, out);
        self.settle(host, out);
        if !was_failed && self.supervisor.failure().is_some() {
            self.announce_lists(host, out);
            self.lists_stale = true;
        }
    }

    /// Takes in an event that is not the host's.
    pub fn on_event<'a>(
        &mut self,
        host: &mut HostSession,
        event: Event<'a>,
        out: &mut Actions<'a>,
    ) {
        let now = self.vigil.now;
        let is_current = |job| self.supervisor.job() == Some(job);
        match event {
            Event::Server(job, frame) if is_current(job) => self.on_server(host, frame, out),
            // The lease may only seem to have run out, until the sync that follows a sleep.
            Event::Policy(Err(error))
                if self.vigil.is_waking() && error.status == Status::Failure => {}
            Event::Policy(verdict) => {
                self.change_policy(host, |gate| gate.update(verdict, now), out)
            }
            Event::Refreshed(verdict) => {
                self.vigil.refreshed();
                self.change_policy(host, |gate| gate.update(verdict, now), out);
            }
            Event::Prepared(job, outcome) => {
                self.supervisor.prepared(job, outcome, now.steady, out)
            }
            Event::Exited(job, how) if is_current(job) => self.on_exit(host, &how, out),
            Event::Tick => {
                let session = self.session.as_mut();
                if let Some(news) = session.and_then(|session| session.tick(now.steady, out)) {
                    self.on_news(host, news, out);
                }
            }
            Event::Host(_) | Event::HostLeft | Event::Server(..) | Event::Exited(..) => {}
        }
    }

    /// The host has gone, so the server stops for good.
    pub fn close(&mut self, out: &mut Actions<'_>) {
        self.is_closed = true;
        self.held.clear();
        self.supervisor.wind_down(self.vigil.now.steady, out);
    }

    pub fn has_process(&self) -> bool {
        self.supervisor.job().is_some()
    }

    /// When [`Event::Tick`] is next due, on the steady clock.
    pub fn deadline(&self) -> Millis {
        let others = [
            self.session.as_ref().and_then(ServerSession::deadline),
            self.supervisor.deadline().filter(|_| self.may_advance()),
            self.greeting_deadline(),
        ];
        let own = self.vigil.deadline(self.gate.deadline(self.vigil.now));
        others.into_iter().flatten().fold(own, Millis::min)
    }

    fn change_policy(
        &mut self,
        host: &mut HostSession,
        change: impl FnOnce(&mut Gate),
        out: &mut Actions<'_>,
    ) {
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
        self.want_server(out);
        self.has_news |= self.gate.view() != view || self.gate.refusal() != refusal.as_ref();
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
                self.list_changed(host, topic, out);
            }
            self.grant_wishes(host, out);
        }
    }

    fn want_server(&mut self, out: &mut Actions<'_>) {
        let grant = self.gate.grant().filter(|_| self.demand != Demand::None);
        if !self.is_closed || grant.is_none() {
            let spec = grant.map(Spec::of);
            self.may_probe |= self.supervisor.want(spec, self.vigil.now.steady, out);
        }
    }

    fn on_exit(&mut self, host: &mut HostSession, how: &str, out: &mut Actions<'_>) {
        self.may_probe &= !self.session.as_ref().is_some_and(ServerSession::is_probing);
        let why = format!(
            "`{}` ended unexpectedly ({how}) before it answered",
            self.gate.name()
        );
        self.end_session(host, &why, out);
        self.supervisor.exited(how, self.vigil.now.steady, out);
    }

    fn settle(&mut self, host: &mut HostSession, out: &mut Actions<'_>) {
        let now = self.vigil.now.steady;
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
            self.end_session(host, &why, out);
        }
        if let (None, true, Some(client)) =
            (&self.session, self.supervisor.is_serving(), host.client())
        {
            self.gate.expect(self.supervisor.lock());
            self.session = Some(ServerSession::open(
                client.clone(),
                self.gate.has(Capability::Sampling),
                self.may_probe,
                now,
                out,
            ));
        }
        host.put_questions(self.vigil.now, out);
        self.release_held(host, out);
        host.put_questions(self.vigil.now, out);
    }

    /// Nothing starts on a policy that a sleep may have outdated.
    fn may_advance(&self) -> bool {
        !self.vigil.is_waking() || self.is_closed
    }

    /// Fails the calls in flight. They are never sent again, since they may have taken effect.
    fn end_session(&mut self, host: &mut HostSession, why: &str, out: &mut Actions<'_>) {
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
            let awaited = host.awaiting(ticket);
            // A host may drop a server for good when a list fails, and a revoked one has nothing.
            let outcome = match awaited.and_then(|(method, _)| method.listing()) {
                Some((topic, key)) if !self.gate.shows(topic) => {
                    Ok(Object::default().with(key, "[]"))
                }
                _ => Err(error.clone()),
            };
            host.answer(ticket, outcome, out);
        }
        host.withdraw(|asker| asker.is_server(self.gate.name()), out);
        self.gate.expect(None);
        self.listed = None;
        self.lists_stale |= session.facts().is_some();
    }

    fn announce_lists(&mut self, host: &mut HostSession, out: &mut Actions<'_>) {
        for topic in Topic::ALL {
            if self.gate.shows(topic) {
                self.list_changed(host, topic, out);
            }
        }
    }

    fn list_changed(&mut self, host: &mut HostSession, topic: Topic, out: &mut Actions<'_>) {
        match self.is_routed {
            true => self.has_news = true,
            false => host.list_changed(topic, out),
        }
    }

    fn grant_wishes(&mut self, host: &mut HostSession, out: &mut Actions<'_>) {
        let mut wishes = host.wishes();
        if self.is_routed || !self.gate.shows(Topic::Resources) {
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
