//! What the router needs of a lane: a server that runs only on demand, and word of its tools.

use mcp_roster_policy::ServerName;
use serde_json::Value;

use super::Lane;
use crate::{
    clock::{Millis, Now},
    error::Result,
    mcp::{Object, Revision, quote},
    shim::{
        event::{Action, Actions},
        gate::Surroundings,
        request::Ticket,
        router::Definitions,
    },
};

/// Why the server should run, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    None,
    /// Until it has listed its tools.
    Listing,
    Calls,
}

impl Lane {
    /// A lane that starts nothing until the gate admits a call, or it is roused.
    pub fn routed(name: ServerName, machine: Box<dyn Surroundings>, now: Now) -> Self {
        Self {
            demand: Demand::None,
            is_routed: true,
            ..Self::new(name, false, machine, now)
        }
    }

    pub fn rouse(&mut self, demand: Demand, out: &mut Actions<'_>) {
        if demand > self.demand {
            self.demand = demand;
            self.want_server(out);
        }
    }

    /// Stops a server that ran only to list its tools, once it has.
    pub fn rest_if_listed(&mut self, out: &mut Actions<'_>) {
        if self.demand == Demand::Listing && self.listed.is_some() && self.supervisor.is_current() {
            self.demand = Demand::None;
            self.supervisor.rest(self.vigil.now.steady, out);
            let state = "has listed its tools, and starts again on first use";
            out.push(Action::Report(state.to_owned()));
        }
    }

    /// The host takes every question for the router's own, so the user is told whose it is.
    pub(super) fn attributed<'a>(&self, mut params: Object<'a>) -> Object<'a> {
        if let Some(message) = params.text("message").filter(|_| self.is_routed) {
            let message = format!("The server `{}` asks: {message}", self.gate.name());
            params.set("message", quote(&message));
        }
        params
    }

    /// When its process started, if it has one.
    pub fn started(&self) -> Option<Millis> {
        self.supervisor.started()
    }

    pub fn is_refused(&self) -> bool {
        self.gate.refusal().is_some()
    }

    pub fn is_holding(&self, ticket: Option<Ticket>) -> bool {
        let mut held = self.held.iter();
        held.any(|(request, _)| ticket.is_none_or(|ticket| ticket == request.ticket))
    }

    /// Whether [`Lane::tools`] may have changed since this was last asked.
    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    /// What the gate shows of the tools of the wanted server, or why there are none. None while unknown.
    pub fn tools(&self) -> Option<Result<Definitions>> {
        if let Some(error) = self.gate.refusal().or(self.supervisor.failure()) {
            return Some(Err(error.clone()));
        }
        let listed = self
            .listed
            .as_ref()
            .filter(|_| self.supervisor.is_current())?;
        Some(listed.as_ref().map_err(Clone::clone).map(|listed| {
            let shown = self.gate.filter_tools(listed, Revision::STATELESS);
            let shown = Object::items(&shown).unwrap_or_default().into_iter();
            let named = shown.filter_map(|tool| {
                let tool: Value = serde_json::from_str(tool).ok()?;
                Some((tool["name"].as_str()?.to_owned(), tool))
            });
            named.collect()
        }))
    }
}
