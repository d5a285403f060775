//! Which audiences have called which of the policy's tools.

use foldhash::HashMap;
use mcp_roster_policy::Server;

use super::{Fleet, Window};
use crate::{reports::ledger::Kind, store::Sheet, tasks::in_shares};

/// By server and tool. It is made from sheets of any grain that names tools.
pub struct ToolUses<'a>(HashMap<(&'a str, &'a str), Vec<Use>>);

/// An audience's calls of one tool, which reached it.
#[derive(Clone, Copy)]
pub struct Use {
    /// Its place in [`Fleet::audiences`].
    pub audience: usize,
    pub last_at: u64,
}

impl<'a> ToolUses<'a> {
    pub fn new(fleet: &'a Fleet, sheets: &[Sheet], window: Window) -> Self {
        let mut by_server: HashMap<&str, Vec<&Sheet>> = HashMap::default();
        for sheet in sheets {
            by_server.entry(&sheet.server).or_default().push(sheet);
        }
        let servers = fleet.snapshot.policy.servers.iter();
        let servers = servers.filter_map(|(name, server)| {
            Some((name.as_str(), server, by_server.get(name.as_str())?))
        });
        let shares = in_shares(&Vec::from_iter(servers), |servers| {
            Vec::from_iter(servers.into_iter().flat_map(|&(name, server, sheets)| {
                let uses = uses_of(server, fleet, sheets, window);
                uses.map(move |(tool, uses)| ((name, tool), uses))
            }))
        });
        Self(shares.into_iter().flatten().collect())
    }

    pub fn of(&self, server: &'a str, tool: &'a str) -> &[Use] {
        self.0.get(&(server, tool)).map_or(&[], Vec::as_slice)
    }
}

fn uses_of<'a>(
    server: &'a Server,
    fleet: &Fleet,
    sheets: &[&Sheet],
    window: Window,
) -> impl Iterator<Item = (&'a str, Vec<Use>)> + use<'a> {
    let tools = server.tools.keys().map(|tool| (tool.as_str(), Vec::new()));
    // For each tool that has any, each audience's last use or 0.
    let mut tools = HashMap::<&str, Vec<u64>>::from_iter(tools);
    for (device, lines) in sheets.iter().flat_map(|sheet| sheet.ledgers()) {
        let Some(audience) = fleet.place(device).map(|it| fleet.members[it].audience) else {
            continue;
        };
        for line in lines.filter(|line| line.kind == Kind::Used) {
            if let Some(lasts) = tools.get_mut(line.name)
                && let Some(calls) = line.within(window, u32::MAX)
            {
                lasts.resize(fleet.audiences.len(), 0);
                lasts[audience] = lasts[audience].max(calls.last);
            }
        }
    }
    tools.into_iter().map(|(tool, lasts)| {
        let used = lasts.into_iter().enumerate().filter(|(_, last)| *last > 0);
        let used = used.map(|(audience, last_at)| Use { audience, last_at });
        (tool, used.collect())
    })
}
