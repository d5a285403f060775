//! The router: one host session, and a lane for each server in use.
//!
//! It decides only what is listed and which lane a call is for. The lane's gate judges the call.

mod catalogue;
mod commands;
mod discovery;
pub mod naming;
mod requests;
mod search;
mod stocking;

use std::{collections::BTreeMap, sync::Arc};

use mcp_roster_policy::{Digest, ServerName};

use catalogue::Catalogue;
pub use catalogue::{Definitions, Order};
use discovery::Search;
use search::Index;

use super::{
    event::{Action, Actions, Event},
    gate::Surroundings,
    host::{Asker, FromHost, HostSession, Presence},
    lane::Lane,
    request::{Held, Topic},
    vigil::Vigil,
};
use crate::{
    clock::{Millis, Now},
    error::Result,
    sync::Standing,
};

/// How the tools are offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// Each under a name of its own.
    Listed,
    /// Through `search`, `describe` and `call`.
    Discovered,
    /// The same for `roster tools`, which takes data and can wait for an install.
    Shell,
}

/// Work for the driver. All but `Remember` is answered with a [`Yield`].
#[derive(Debug)]
pub enum Errand {
    Fetch(Vec<Order>),
    /// Keeps the tools of a server with no lock, under its entry's digest, for later sessions.
    Remember(ServerName, Digest, Arc<Definitions>),
    Rank(Search, Arc<Index>),
}

pub enum Yield {
    /// None if the server has no lock, and has not listed its tools on this machine.
    Fetched(Order, Result<Option<Definitions>>),
    Ranked(Search, Vec<(ServerName, String)>),
}

/// Makes each lane's view of this machine.
type Machine = Box<dyn Fn() -> Box<dyn Surroundings> + Send>;

pub struct Router {
    manner: Manner,
    host: HostSession,
    presence: Presence,
    vigil: Vigil,
    machine: Machine,
    /// None until the launch's sync has ended.
    standing: Option<Standing>,
    catalogue: Catalogue,
    lanes: BTreeMap<ServerName, Lane>,
    /// Requests that wait for the policy, or for definitions.
    held: Held,
    /// When the first of those stops waiting for definitions.
    patience_ends: Millis,
    /// The host has listed or searched, so every server's tools are worth knowing.
    wants_all: bool,
    /// Something has happened that may let more of them be known.
    may_stock: bool,
    /// The host has listed the tools since it was last told of a change.
    is_host_current: bool,
    /// The same for the commands.
    knows_commands: bool,
}

impl Router {
    pub fn new(manner: Manner, machine: Machine, now: Now) -> Self {
        Self {
            manner,
            host: HostSession::default(),
            presence: Presence::default(),
            vigil: Vigil::new(now),
            machine,
            standing: None,
            catalogue: Catalogue::default(),
            lanes: BTreeMap::new(),
            held: Held::default(),
            patience_ends: Millis::MAX,
            wants_all: false,
            may_stock: false,
            is_host_current: false,
            knows_commands: false,
        }
    }

    /// `about` is the server whose event it is, if it is one's.
    pub fn handle<'a>(
        &mut self,
        about: Option<&ServerName>,
        event: Event<'a>,
        now: Now,
    ) -> Actions<'a> {
        self.step(now, |router, out| match (about, event) {
            (Some(name), event) => {
                router.may_stock |= matches!(event, Event::Prepared(..));
                router.in_lane(name, out, |lane, host, out| lane.on_event(host, event, out))
            }
            (None, Event::Host(frame)) => {
                for news in router.host.receive(frame, out) {
                    router.on_host_news(news, out);
                }
                // A call that carried another server's question to the host may have come back.
                router.in_lanes(|lane| lane.is_holding(None), out, |_, _, _| ());
            }
            (None, Event::HostLeft) => router.presence.leave(now.steady),
            (None, _) => {
                for news in router.host.forget_abandoned(now.steady, out) {
                    router.on_host_news(news, out);
                }
                router.in_lanes(
                    |_| true,
                    out,
                    |lane, host, out| lane.on_event(host, Event::Tick, out),
                );
                router.may_stock = true;
            }
        })
    }

    /// The standing may have changed. `is_refresh` makes it the answer to [`Action::Refresh`].
    pub fn follow(&mut self, standing: &Standing, is_refresh: bool, now: Now) -> Actions<'static> {
        self.step(now, |router, out| {
            if is_refresh {
                router.vigil.refreshed();
            }
            router.standing = Some(standing.clone());
            // First, so that what a lane says of its tools is kept under the new entry.
            router.follow_policy(out);
            for name in Vec::from_iter(router.lanes.keys().cloned()) {
                let event = Event::policy(standing.grant(&name, now.wall), is_refresh);
                router.in_lane(&name, out, |lane, host, out| {
                    lane.on_event(host, event, out)
                });
            }
        })
    }

    pub fn receive(&mut self, outcome: Yield, now: Now) -> Actions<'static> {
        self.step(now, |router, out| match outcome {
            Yield::Fetched(order, found) => router.on_fetched(&order, found, out),
            Yield::Ranked(search, ranked) => router.on_ranked(&search, &ranked, out),
        })
    }

    /// When [`Event::Tick`] is next due, on the steady clock.
    pub fn deadline(&self) -> Millis {
        let expiry = self.expiry().map(|at| {
            let now = self.vigil.now;
            now.steady + at.saturating_sub(now.wall)
        });
        let own = [self.presence.deadline(), self.patience_ends];
        let lanes = self.lanes.values().map(Lane::deadline);
        lanes
            .chain(own)
            .fold(self.vigil.deadline(expiry), Millis::min)
    }

    fn step<'a>(
        &mut self,
        now: Now,
        work: impl FnOnce(&mut Self, &mut Actions<'a>),
    ) -> Actions<'a> {
        let mut actions = Vec::new();
        let out = &mut actions;
        let was_waking = self.vigil.is_waking();
        self.vigil.pass(now, out);
        if was_waking || self.expiry().is_some_and(|at| now.wall >= at) {
            self.follow_policy(out);
        }
        work(self, out);
        self.release_held(out);
        self.host.put_questions(now, out);
        if self.presence.ends(&mut self.host, now.steady, out) {
            self.held.clear();
            self.in_lanes(|_| true, out, |lane, _, out| lane.close(out));
        }
        if self.presence == Presence::Gone && !self.lanes.values().any(Lane::has_process) {
            out.push(Action::Exit);
        }
        actions
    }

    fn expiry(&self) -> Option<Millis> {
        self.catalogue.holds_until(self.standing.as_ref()?)
    }

    fn follow_policy(&mut self, out: &mut Actions<'_>) {
        let Some(standing) = self.standing.as_ref().filter(|_| !self.vigil.is_waking()) else {
            return;
        };
        let was_troubled = self.catalogue.trouble.is_some();
        let changed = self.catalogue.follow(standing, self.vigil.now.wall);
        let trouble = self.catalogue.trouble.as_ref().filter(|_| !was_troubled);
        out.extend(trouble.map(|trouble| Action::Log(trouble.to_string())));
        if changed.commands && std::mem::take(&mut self.knows_commands) {
            self.host.list_changed(Topic::Prompts, out);
        }
        if changed.tools {
            self.may_stock = true;
            self.tools_changed(out);
        }
    }

    fn tools_changed(&mut self, out: &mut Actions<'_>) {
        if std::mem::take(&mut self.is_host_current) {
            self.host.list_changed(Topic::Tools, out);
        }
    }

    fn on_host_news<'a>(&mut self, news: FromHost<'a>, out: &mut Actions<'a>) {
        match news {
            FromHost::Request(request) => self.on_request(request, out),
            FromHost::Reply(asker, reply) => {
                let mut lanes = self.lanes.iter();
                let asking = lanes.find(|(name, lane)| match &asker {
                    Asker::Server(server, _) => server == *name,
                    _ => lane.is_holding(asker.ticket()),
                });
                if let Some(name) = asking.map(|(name, _)| name.clone()) {
                    self.in_lane(&name, out, |lane, host, out| {
                        lane.on_host_news(host, FromHost::Reply(asker, reply), out)
                    });
                }
            }
            FromHost::Cancelled(ticket) => self.in_lanes(
                |_| true,
                out,
                |lane, host, out| lane.on_host_news(host, FromHost::Cancelled(ticket), out),
            ),
            FromHost::Wished => self.in_lanes(
                |_| true,
                out,
                |lane, host, out| lane.on_host_news(host, FromHost::Wished, out),
            ),
            FromHost::Notice(method, params) => {
                // The host's progress is on a server's question, and is nobody else's business.
                let is_for_all = method != "notifications/progress";
                let names = self
                    .lanes
                    .keys()
                    .filter(|name| is_for_all || self.host.is_asked_by(name));
                for name in Vec::from_iter(names.cloned()) {
                    self.in_lane(&name, out, |lane, host, out| {
                        lane.on_host_news(host, FromHost::Notice(method, params.clone()), out)
                    });
                }
            }
        }
    }

    /// Gives `name` a lane, which starts nothing yet.
    fn open_lane(&mut self, name: &ServerName, out: &mut Actions<'_>) {
        let now = self.vigil.now;
        if let (false, Some(standing)) = (self.lanes.contains_key(name), &self.standing) {
            let event = Event::Policy(standing.grant(name, now.wall));
            let lane = Lane::routed(name.clone(), (self.machine)(), now);
            self.lanes.insert(name.clone(), lane);
            self.in_lane(name, out, |lane, host, out| lane.on_event(host, event, out));
        }
    }

    fn in_lane<'a>(
        &mut self,
        name: &ServerName,
        out: &mut Actions<'a>,
        work: impl FnOnce(&mut Lane, &mut HostSession, &mut Actions<'a>),
    ) {
        let Some(lane) = self.lanes.get_mut(name) else {
            return;
        };
        out.push(Action::For(Some(name.clone())));
        lane.step(&mut self.host, self.vigil.now, out, work);
        out.push(Action::For(None));
        if lane.take_news() {
            self.learn_from_lane(name, out);
        }
    }

    fn in_lanes<'a>(
        &mut self,
        is_chosen: impl Fn(&Lane) -> bool,
        out: &mut Actions<'a>,
        work: impl Fn(&mut Lane, &mut HostSession, &mut Actions<'a>),
    ) {
        let chosen = self.lanes.iter().filter(|(_, lane)| is_chosen(lane));
        for name in Vec::from_iter(chosen.map(|(name, _)| name.clone())) {
            self.in_lane(&name, out, &work);
        }
    }
}

impl From<Errand> for Action<'_> {
    fn from(errand: Errand) -> Self {
        Self::Errand(Box::new(errand))
    }
}
