//! How the router comes to know a server's tools, with as few starts as can be.
//!
//! A lock has them. A server with none is started once to list them, and stopped again; its list is
//! kept for later sessions. Whenever a server runs, what its gate shows takes the place of either.

use mcp_roster_policy::ServerName;

use super::{Definitions, Errand, Manner, Order, Router, catalogue::Stock};
use crate::{
    clock::Millis,
    error::{Error, Result},
    shim::{event::Actions, host::Presence, lane::Demand},
};

/// Servers that are being installed only to list their tools. One that runs takes no place, since
/// it may never answer.
const MOST_AT_ONCE: usize = 4;
/// With so many lanes, no more are opened for a mere list: each may cost an install.
const MOST_LANES: usize = 50;

impl Router {
    /// Seeks the tools of `only`, or of every server.
    pub(super) fn stock(&mut self, only: Option<&ServerName>, out: &mut Actions<'_>) {
        if self.presence == Presence::Gone {
            return;
        }
        self.wants_all |= only.is_none();
        let now = self.vigil.now.steady;
        let orders = self.catalogue.order(only, now);
        out.extend((!orders.is_empty()).then(|| Errand::Fetch(orders).into()));
        let shelves = self.catalogue.within(only);
        let unlisted = shelves.filter(|(_, shelf)| matches!(shelf.stock, Stock::Unlisted));
        for name in Vec::from_iter(unlisted.map(|(name, _)| name.clone())) {
            let installing = self.catalogue.shelves.iter().filter(|(name, shelf)| {
                matches!(shelf.stock, Stock::Listing) && self.started(name).is_none()
            });
            if only.is_none() && self.lanes.len() >= MOST_LANES && !self.lanes.contains_key(&name) {
                let lack = Error::failure(format_args!(
                    "`{name}` has no lock, and one session starts at most {MOST_LANES} servers to list their tools"
                ));
                let lack = lack.hint(
                    "ask your admin to run `roster policy lock`; its tools can be called by name",
                );
                self.catalogue.learn(&name, Err(lack), now);
            } else if only.is_some() || installing.count() < MOST_AT_ONCE {
                self.ask_server(&name, out);
            } else {
                break;
            }
        }
    }

    /// When the process of `name` started, if it has one.
    pub(super) fn started(&self, name: &ServerName) -> Option<Millis> {
        self.lanes.get(name)?.started()
    }

    pub(super) fn on_fetched(
        &mut self,
        order: &Order,
        found: Result<Option<Definitions>>,
        out: &mut Actions<'_>,
    ) {
        let name = &order.name;
        let shelf = self.catalogue.shelves.get_mut(name);
        let Some(shelf) =
            shelf.filter(|it| it.entry == order.entry && matches!(it.stock, Stock::Fetching))
        else {
            return;
        };
        self.may_stock = true;
        // A server that runs may have a tool that its gate withholds.
        let live = self.lanes.get(name).and_then(|lane| lane.tools()?.ok());
        let found = found.map_err(|error| Error {
            message: format!("the tools of `{name}` are not known: {}", error.message),
            ..error
        });
        // A server may have listed less for want of a sign-in, or to a plainer host. With no tool on
        // offer it would never be started again.
        let is_whole = |tools: &Definitions| {
            let mut named = shelf.server.tools.keys();
            named.all(|tool| tools.contains_key(tool) || !shelf.server.allows(tool))
        };
        let found = found.map(|tools| tools.filter(|it| order.lock.is_some() || is_whole(it)));
        match (live, found.transpose()) {
            (Some(_), _) => self.learn_from_lane(name, out),
            (None, Some(found)) => drop(self.learn(name, found, out)),
            (None, None) => shelf.stock = Stock::Unlisted,
        }
    }

    pub(super) fn learn_from_lane(&mut self, name: &ServerName, out: &mut Actions<'_>) {
        let (Some(lane), Some(shelf)) = (self.lanes.get(name), self.catalogue.shelves.get(name))
        else {
            return;
        };
        let (entry, has_lock) = (shelf.entry, shelf.server.launch.lock.is_some());
        let is_only_source = matches!(shelf.stock, Stock::Listing | Stock::Lacking(..));
        // An install has shown something blocked, which the policy alone did not.
        if lane.is_refused() {
            self.catalogue.doubt();
        }
        let Some(found) = lane.tools().filter(|found| found.is_ok() || is_only_source) else {
            return;
        };
        self.may_stock = true;
        if self.learn(name, found, out) && !has_lock {
            let tools = self.catalogue.shelves[name].tools().cloned();
            out.extend(tools.map(|tools| Errand::Remember(name.clone(), entry, tools).into()));
        }
        self.in_lane(name, out, |lane, _, out| lane.rest_if_listed(out));
    }

    fn learn(
        &mut self,
        name: &ServerName,
        found: Result<Definitions>,
        out: &mut Actions<'_>,
    ) -> bool {
        let is_news = self.catalogue.learn(name, found, self.vigil.now.steady);
        if is_news && self.manner == Manner::Listed {
            self.tools_changed(out);
        }
        is_news
    }

    fn ask_server(&mut self, name: &ServerName, out: &mut Actions<'_>) {
        if let Some(shelf) = self.catalogue.shelves.get_mut(name) {
            shelf.stock = Stock::Listing;
        }
        self.open_lane(name, out);
        self.in_lane(name, out, |lane, _, out| lane.rouse(Demand::Listing, out));
        // It may have failed already, which is no news.
        self.learn_from_lane(name, out);
    }
}
