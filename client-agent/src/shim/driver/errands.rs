//! The router's slow work, done outside the lock: reading locks and listings, and ranking.

use std::{
    sync::{Arc, Mutex},
    thread,
};

use mcp_roster_policy::{Digest, ServerName};
use serde::{Deserialize, Serialize};

use super::{Direct, Driver, Machine};
use crate::{
    error::Result,
    home::{self, Home},
    shim::router::{Definitions, Errand, Order, Yield},
    sync::locks,
};

/// How many locks are read or downloaded at once.
const FETCHERS: usize = 4;

/// What a server with no lock last listed. It only describes tools: the gate judges every call.
#[derive(Serialize, Deserialize)]
struct Listing {
    entry: Digest,
    tools: Arc<Definitions>,
}

impl Driver {
    pub(super) fn run_errand(self: &Arc<Self>, errand: Errand) {
        match errand {
            Errand::Fetch(orders) => {
                let (count, orders) = (orders.len(), Mutex::new(orders.into_iter()));
                let next = || orders.lock().ok()?.next();
                let work = || {
                    while let Some(order) = next() {
                        let found = fetch(&self.home, &order);
                        self.deliver(Yield::Fetched(order, found));
                    }
                };
                thread::scope(|scope| {
                    for _ in 0..count.min(FETCHERS) {
                        scope.spawn(work);
                    }
                });
            }
            Errand::Remember(name, entry, tools) => {
                // Failing to costs only another start.
                let _ = remember(&self.home, &name, &Listing { entry, tools });
            }
            Errand::Rank(search, index) => {
                let ranked = index.rank(&search.query);
                self.deliver(Yield::Ranked(search, ranked));
            }
        }
    }

    fn deliver(self: &Arc<Self>, outcome: Yield) {
        self.decide(Direct::Neither, |machine, now| match machine {
            Machine::Router(router) => router.receive(outcome, now),
            Machine::Shim(_) => Vec::new(),
        });
    }
}

/// None if only the server itself can say.
fn fetch(home: &Home, order: &Order) -> Result<Option<Definitions>> {
    let Some(digest) = order.lock else {
        let listing = home::read_record::<Listing>(&home.listings().join(order.name.as_str()));
        let listing = listing.ok().flatten().filter(|it| it.entry == order.entry);
        return Ok(listing.map(|listing| Arc::unwrap_or_clone(listing.tools)));
    };
    let tools = Arc::unwrap_or_clone(locks::load(home, digest)?)
        .tools
        .into_iter();
    let first = tools.filter_map(|(name, accepted)| Some((name, accepted.into_iter().next()?)));
    Ok(Some(first.collect()))
}

fn remember(home: &Home, name: &ServerName, listing: &Listing) -> Result<()> {
    home::create_dir(&home.listings())?;
    home::write_record(&home.listings().join(name.as_str()), listing)
}
