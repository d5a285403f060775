//! Reports: what happened here, kept on disk until the registry has it.
//!
//! Nothing waits for a report, and a failure to make one stops nothing.

mod courier;
mod inventory;
mod reporter;
mod spool;
mod tally;

use mcp_roster_policy::report::{CallDecision, Event, Fact};

pub use courier::{Survey, deliver};
pub use inventory::{sighting, sightings};
pub use reporter::Reporter;
pub use spool::Spool;

use crate::{
    clock::{self, SECOND},
    home::Home,
    hosts::secrets,
};

const LONGEST_NAME: usize = 128;

/// Writes `facts` down at once, for a process that ends too soon to have a [`Reporter`].
pub fn record(home: &Home, facts: impl IntoIterator<Item = Fact>) {
    let at = clock::now().wall / SECOND;
    let events = Vec::from_iter(facts.into_iter().map(|fact| Event { at, fact }));
    let _ = Spool::of(home).append(&events);
}

/// One call.
pub fn call(server: &str, tool: &str, decision: CallDecision) -> Fact {
    let (server, tool) = (server.to_owned(), tool.to_owned());
    Fact::Call {
        server,
        tool,
        decision,
        count: 1,
    }
}

/// A name that a model or a server chose, which could be anything at all.
fn harmless(name: &str) -> String {
    if name.len() > LONGEST_NAME {
        return "(too long a name)".to_owned();
    }
    secrets::mask(name)
}
