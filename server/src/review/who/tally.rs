//! Counts the rows of every page, and picks those of one, without making any.

use std::{collections::BTreeSet, ptr};

use foldhash::{HashMap, HashSet};
use mcp_roster_policy::report::Run;

use super::uses::{Evidence, Row};
use crate::{review::Fleet, tasks::in_shares};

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

/// What some of the reports add up to.
#[derive(Default)]
struct Gathered<'a> {
    calls: u64,
    refused: u64,
    /// A member, a server that its reports name, and whether it used it.
    reported: Vec<(usize, &'a str, bool)>,
    outside_shims: Vec<(usize, &'a str)>,
    /// The pins that were used, by their address.
    pins: HashMap<usize, &'a Run>,
}

impl Tally {
    pub fn of(evidence: &Evidence) -> Self {
        let Evidence { filter, fleet, .. } = evidence;
        let mut shares = in_shares(&evidence.sheets, |sheets| {
            let mut share = Gathered::default();
            evidence.read_ledgers(sheets, &mut |member, server, part| {
                share.add(member, server, part)
            });
            share
        });
        let mut sighted = Gathered::default();
        evidence.read_sightings(&mut |member, server, part| sighted.add(member, server, part));
        let mut outside_shims = std::mem::take(&mut sighted.outside_shims);
        shares.push(sighted);

        // From here on a server is its place among the names, which is quicker to compare.
        let grants = evidence.grants();
        let reports = || shares.iter().flat_map(|share| &share.reported);
        let names = reports().map(|(_, server, _)| *server);
        let names = names.chain(grants.iter().flatten().map(|(server, _)| *server));
        let mut names = Vec::from_iter(HashSet::from_iter(names));
        names.sort_unstable();
        let places = HashMap::from_iter(names.iter().copied().zip(0_usize..));
        let granted_places = grants
            .iter()
            .map(|all| Vec::from_iter(all.iter().map(|(server, _)| places[server])));
        let granted_places = Vec::from_iter(granted_places);

        // For each member: the servers that reports name, and whether it used them.
        let mut reported = vec![Vec::new(); fleet.members.len()];
        for &(member, server, is_used) in reports() {
            reported[member].push((places[server], is_used));
        }
        reported.iter_mut().for_each(keep_one_for_each_server);
        outside_shims
            .retain(|&(member, server)| !reported[member].contains(&(places[server], true)));

        let granted = |member: usize| match &fleet.members[member] {
            it if it.is_present => &granted_places[it.audience][..],
            _ => &[],
        };
        let grant = |member, server| {
            let place = granted(member).binary_search(&server).ok()?;
            Some(&grants[fleet.members[member].audience][place].1)
        };
        let wanted = filter.offset..filter.offset.saturating_add(filter.limit);
        let (mut rows, mut page) = (0, Vec::new());
        let mut add = |member, server: usize| {
            page.extend(wanted.contains(&rows).then(|| Line {
                member,
                server: names[server].to_owned(),
                may_use: grant(member, server).is_some(),
                found: grant(member, server).and_then(|it| Some(it.as_deref()?.to_owned())),
            }));
            rows += 1;
        };
        let (mut users, mut holders, mut idle, mut used_rows) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        for (member, servers) in reported.iter().enumerate() {
            let used = servers.iter().filter(|(_, is_used)| *is_used);
            let used = used.map(|(server, _)| add(member, *server)).count();
            used_rows += used;
            users.extend((used > 0).then_some(&fleet.members[member]));
            holders.extend((!granted(member).is_empty()).then_some(&fleet.members[member]));
        }
        for (member, servers) in reported.iter().enumerate() {
            idle.extend(granted(member).iter().map(|server| (*server, false)));
            idle.extend(servers);
            keep_one_for_each_server(&mut idle);
            for (server, _) in idle.drain(..).filter(|(_, is_used)| !is_used) {
                add(member, server);
            }
        }
        let sum =
            |count: fn(&Gathered<'_>) -> u64| shares.iter().map(count).fold(0, u64::saturating_add);
        let pins = shares.iter().flat_map(|share| share.pins.values());
        Self {
            page,
            rows,
            used_rows,
            machines: users.len(),
            people_who_may: Fleet::people(holders),
            people_who_did: Fleet::people(users),
            unseen: BTreeSet::from_iter(outside_shims.iter().map(|(member, _)| member)).len(),
            calls: sum(|share| share.calls),
            refused: sum(|share| share.refused),
            variables: pins.flat_map(|run| &run.variables).cloned().collect(),
        }
    }
}

impl<'a> Gathered<'a> {
    fn add(&mut self, member: usize, server: &'a str, part: &Row<'a>) {
        self.calls = self.calls.saturating_add(part.calls);
        self.refused = self.refused.saturating_add(part.refused);
        self.reported.push((member, server, part.used.is_some()));
        self.outside_shims
            .extend((!part.outside_shim.is_empty()).then_some((member, server)));
        let runs = part.runs.iter().filter(|_| part.used.is_some());
        self.pins
            .extend(runs.map(|&run| (ptr::from_ref(run).addr(), run)));
    }
}

/// In order. A server counts as used if any of its entries says so.
fn keep_one_for_each_server(servers: &mut Vec<(usize, bool)>) {
    servers.sort_by_key(|&(server, is_used)| (server, !is_used));
    servers.dedup_by_key(|(server, _)| *server);
}
