//! What reports say of the whole fleet, in the forms that several queries and pages need.

use std::collections::HashMap;

use super::{Fleet, Window};
use crate::{reports::ledger::Kind, store::Sheet};

/// Which devices called which tools. It is made from sheets of any grain.
pub struct ToolUses<'a>(HashMap<&'a str, HashMap<&'a str, Vec<Use>>>);

/// A device's calls of one tool, which reached it. A device may have one for each block of days.
#[derive(Clone, Copy)]
pub struct Use {
    /// Its place in [`Fleet::members`].
    pub member: usize,
    pub last_at: u64,
}

impl<'a> ToolUses<'a> {
    pub fn new(fleet: &Fleet, sheets: &'a [Sheet], window: Window) -> Self {
        let mut servers: HashMap<_, HashMap<_, Vec<_>>> = HashMap::new();
        for sheet in sheets {
            let tools = servers.entry(sheet.server.as_str()).or_default();
            for (device, lines) in sheet.ledgers() {
                let Some(member) = fleet.place(device) else {
                    continue;
                };
                for line in lines.filter(|line| line.kind == Kind::Used) {
                    if let Some(calls) = line.within(window, u32::MAX) {
                        let last_at = calls.last;
                        tools
                            .entry(line.name)
                            .or_default()
                            .push(Use { member, last_at });
                    }
                }
            }
        }
        Self(servers)
    }

    pub fn of(&self, server: &str, tool: &str) -> &[Use] {
        let uses = self.0.get(server).and_then(|tools| tools.get(tool));
        uses.map_or(&[], Vec::as_slice)
    }
}
