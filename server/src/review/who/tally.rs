//! Counts the rows of every page, and picks those of one, without making any.

use std::{
    collections::{BTreeSet, HashMap},
    ptr,
};

use super::uses::Evidence;
use crate::review::Fleet;

#[derive(Default)]
pub struct Tally {
    /// Those who did use it first, then by person.
    pub page: Vec<Line>,
    pub rows: usize,
    pub used_rows: usize,
    pub people_who_may: usize,
    pub people_who_did: usize,
    pub machines: usize,
    /// Machines that had it configured outside a shim, and were not seen to use it.
    pub unseen: usize,
    pub calls: u64,
    pub refused: u64,
    pub variables: BTreeSet<String>,
}

/// One row of the page.
pub struct Line {
    /// Its place in [`Fleet::members`].
    pub member: usize,
    pub server: String,
    pub may_use: bool,
    /// What the wanted package is in the pin that is granted.
    pub found: Option<String>,
}

impl Tally {
    pub fn of(evidence: &Evidence) -> Self {
        let Evidence { filter, fleet, .. } = evidence;
        let (mut tally, mut pins) = (Self::default(), HashMap::new());
        // For each member: the servers that reports name, and whether it used them.
        let mut reported = vec![Vec::<(&str, bool)>::new(); fleet.members.len()];
        let mut outside_shims = Vec::new();

        evidence.parts(|member, server, part| {
            tally.calls = tally.calls.saturating_add(part.calls);
            tally.refused = tally.refused.saturating_add(part.refused);
            reported[member].push((server, part.used.is_some()));
            outside_shims.extend((!part.outside_shim.is_empty()).then_some((member, server)));
            let runs = part.runs.iter().filter(|_| part.used.is_some());
            pins.extend(runs.map(|&run| (ptr::from_ref(run), &run.variables)));
        });
        tally.variables = pins.into_values().flatten().cloned().collect();
        for servers in &mut reported {
            servers.sort_unstable_by_key(|&(server, is_used)| (server, !is_used));
            servers.dedup_by_key(|(server, _)| *server);
        }
        outside_shims.retain(|&(member, server)| !reported[member].contains(&(server, true)));
        tally.unseen = BTreeSet::from_iter(outside_shims.iter().map(|(member, _)| member)).len();

        let grants = evidence.grants();
        let granted = |member: usize| match &fleet.members[member] {
            it if it.is_present => &grants[it.audience][..],
            _ => &[],
        };
        let grant = |member, server| {
            let place = granted(member).binary_search_by_key(&server, |(name, _)| *name);
            Some(&granted(member)[place.ok()?].1)
        };
        let wanted = filter.offset..filter.offset.saturating_add(filter.limit);
        let (mut rows, mut page) = (0, Vec::new());
        let mut add = |member, server| {
            page.extend(wanted.contains(&rows).then(|| Line {
                member,
                server: str::to_owned(server),
                may_use: grant(member, server).is_some(),
                found: grant(member, server).and_then(|it| Some(it.as_deref()?.to_owned())),
            }));
            rows += 1;
        };
        let (mut users, mut holders, mut idle) = (Vec::new(), Vec::new(), Vec::new());
        for (member, servers) in reported.iter().enumerate() {
            let used = servers.iter().filter(|(_, is_used)| *is_used);
            let used = used.map(|(server, _)| add(member, server)).count();
            tally.used_rows += used;
            users.extend((used > 0).then_some(&fleet.members[member]));
            holders.extend((!granted(member).is_empty()).then_some(&fleet.members[member]));
        }
        for (member, servers) in reported.iter().enumerate() {
            idle.extend(granted(member).iter().map(|(server, _)| (*server, false)));
            idle.extend(servers);
            idle.sort_by_key(|&(server, is_used)| (server, !is_used));
            idle.dedup_by_key(|(server, _)| *server);
            for (server, _) in idle.drain(..).filter(|(_, is_used)| !is_used) {
                add(member, server);
            }
        }
        Self {
            page,
            rows,
            machines: users.len(),
            people_who_may: Fleet::people(holders),
            people_who_did: Fleet::people(users),
            ..tally
        }
    }
}
