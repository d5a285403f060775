//! What the router has on offer: each granted server, and as much as is known of its tools.

use std::{collections::BTreeMap, sync::Arc};

use mcp_roster_policy::{Command, Digest, Mode, Server, ServerName};
use serde_json::Value;

use super::search::Index;
use crate::{
    clock::{Millis, SECOND},
    error::{Error, Result},
    mcp::quote,
    sync::Standing,
};

/// How long after a failure a server's tools are sought again.
const RETRY: Millis = 30 * SECOND;

/// Each tool's definition, by its own name.
pub type Definitions = BTreeMap<String, Value>;

#[derive(Default)]
pub struct Catalogue {
    pub shelves: BTreeMap<ServerName, Shelf>,
    pub commands: BTreeMap<String, Command>,
    /// Why there is no policy.
    pub trouble: Option<Error>,
    /// The policy that it was made from.
    source: Option<Digest>,
    /// When an exception next lapses, on the wall clock.
    next_lapse: Option<Millis>,
    is_audit: bool,
    index: Option<Arc<Index>>,
}

pub struct Shelf {
    pub server: Server,
    /// Names the entry and the mode. What was learnt under another is forgotten.
    pub entry: Digest,
    pub stock: Stock,
    /// When its tools were first sought.
    pub since: Millis,
}

pub enum Stock {
    Unsought,
    /// From its lock, or from what it listed in an earlier session.
    Fetching,
    /// Only the server can say, and it has yet to be started.
    Unlisted,
    Listing,
    Tools(Arc<Definitions>),
    /// With when that was found.
    Lacking(Error, Millis),
}

/// A request for one server's definitions.
#[derive(Debug)]
pub struct Order {
    pub name: ServerName,
    pub entry: Digest,
    pub lock: Option<Digest>,
}

/// Which of the host's lists a new policy has outdated.
#[derive(Default)]
pub struct Changed {
    pub tools: bool,
    pub commands: bool,
}

impl Catalogue {
    /// Brings it in line with `standing`, which costs nothing unless that has changed.
    pub fn follow(&mut self, standing: &Standing, now: Millis) -> Changed {
        let policy = standing.current(now);
        let source = policy.as_ref().ok().map(|it| it.lease().claims().policy);
        self.trouble = policy.as_ref().err().cloned();
        if source == self.source && self.next_lapse.is_none_or(|at| now < at) {
            return Changed::default();
        }
        let policy = policy.ok();
        let mut earlier = std::mem::take(&mut self.shelves);
        let mut changed = Changed::default();
        self.is_audit = policy.is_some_and(|it| it.settings().mode == Mode::Audit);
        for (name, server) in policy.iter().flat_map(|it| it.servers_at(now / SECOND)) {
            let Some(server) = server.ok().filter(|server| {
                !server.launch.is_connector() && standing.block_in_install(&server.launch).is_none()
            }) else {
                continue;
            };
            let entry = Digest::of(quote(&(&server, self.is_audit)));
            let kept = earlier.remove(&name).filter(|shelf| shelf.entry == entry);
            changed.tools |= kept.is_none();
            let shelf = kept.unwrap_or(Shelf {
                server,
                entry,
                stock: Stock::Unsought,
                since: 0,
            });
            self.shelves.insert(name, shelf);
        }
        changed.tools |= !earlier.is_empty();
        self.index.take_if(|_| changed.tools);
        let commands = policy.map(|it| it.commands()).unwrap_or_default();
        changed.commands = commands != self.commands;
        let exceptions = policy.iter().flat_map(|it| it.exceptions().values());
        let lapses = exceptions.map(|exception| exception.expires_at.saturating_mul(SECOND));
        self.next_lapse = lapses.filter(|&at| at > now).min();
        (self.source, self.commands) = (source, commands);
        changed
    }

    /// Has the next [`Catalogue::follow`] judge every server again.
    pub fn doubt(&mut self) {
        self.next_lapse = Some(0);
    }

    /// When it must next follow `standing` though that has not changed, on the wall clock.
    pub fn holds_until(&self, standing: &Standing) -> Option<Millis> {
        let policy = standing.policy.as_ref().filter(|_| self.source.is_some())?;
        let expiry = policy.lease().claims().expires_at * SECOND;
        Some(self.next_lapse.map_or(expiry, |lapse| lapse.min(expiry)))
    }

    /// The shelf of `only`, or every one.
    pub fn within<'a>(
        &'a self,
        only: Option<&'a ServerName>,
    ) -> impl Iterator<Item = (&'a ServerName, &'a Shelf)> {
        (self.shelves.iter()).filter(move |(name, _)| only.is_none_or(|only| only == *name))
    }

    /// What must be fetched before their tools are known.
    pub fn order(&mut self, only: Option<&ServerName>, now: Millis) -> Vec<Order> {
        let mut orders = Vec::new();
        for (name, shelf) in &mut self.shelves {
            match shelf.stock {
                _ if only.is_some_and(|only| only != name) => continue,
                Stock::Unsought => shelf.since = now,
                Stock::Lacking(_, at) if now >= at + RETRY => {}
                _ => continue,
            }
            shelf.stock = Stock::Fetching;
            orders.push(Order {
                name: name.clone(),
                entry: shelf.entry,
                lock: shelf.server.launch.lock,
            });
        }
        orders
    }

    /// Takes in what a lock or the server says. True if that changes the tools on offer.
    pub fn learn(&mut self, name: &ServerName, found: Result<Definitions>, now: Millis) -> bool {
        let Some(shelf) = self.shelves.get_mut(name) else {
            return false;
        };
        let mut tools = match (found, shelf.tools()) {
            (Ok(tools), _) => tools,
            // They stay, and a call says what is wrong.
            (Err(_), Some(_)) => return false,
            (Err(error), None) => {
                shelf.stock = Stock::Lacking(error, now);
                return false;
            }
        };
        tools.retain(|tool, definition| {
            definition.is_object() && (self.is_audit || shelf.server.allows(tool))
        });
        let is_news = shelf.tools().is_none_or(|known| **known != tools);
        if is_news {
            (shelf.stock, self.index) = (Stock::Tools(Arc::new(tools)), None);
        }
        is_news
    }

    pub fn definition(&self, server: &ServerName, tool: &str) -> Option<&Value> {
        self.shelves.get(server)?.tools()?.get(tool)
    }

    pub fn index(&mut self) -> Arc<Index> {
        let servers = self.shelves.iter().filter_map(|(name, shelf)| {
            let about = shelf.server.description.clone().unwrap_or_default();
            Some((name.clone(), about, shelf.tools()?.clone()))
        });
        let index = self
            .index
            .get_or_insert_with(|| Index::new(servers.collect()).into());
        index.clone()
    }
}

impl Shelf {
    pub fn tools(&self) -> Option<&Arc<Definitions>> {
        match &self.stock {
            Stock::Tools(tools) => Some(tools),
            _ => None,
        }
    }

    /// The tools that its entry names, granted or not, and then those on offer.
    pub fn names(&self) -> impl Iterator<Item = &String> + Clone {
        let offered = self.tools().into_iter().flat_map(|tools| tools.keys());
        self.server.tools.keys().chain(offered)
    }

    pub fn is_pending(&self) -> bool {
        !matches!(self.stock, Stock::Tools(_) | Stock::Lacking(..))
    }

    /// Why its tools are not known.
    pub fn lack(&self, name: &ServerName) -> Option<Error> {
        match &self.stock {
            Stock::Tools(_) => None,
            Stock::Lacking(error, _) => Some(error.clone()),
            _ => Some(
                Error::failure(format_args!("`{name}` is still starting"))
                    .hint("try again shortly"),
            ),
        }
    }
}
