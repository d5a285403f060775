//! What grants, ledgers and sightings say of each device and server.

use std::{collections::HashMap, sync::Arc};

use mcp_roster_policy::{Contents, Digest, report::Run};

use crate::{
    reports::{
        GUARD_PREFIX,
        ledger::{Kind, Line},
    },
    review::{Filter, Fleet, Window, shadow},
    store::{Seen, Sheet},
};

pub struct Evidence {
    pub filter: Filter,
    pub window: Window,
    pub fleet: Arc<Fleet>,
    pub sheets: Vec<Sheet>,
    pub seen: Vec<Seen>,
    pub pins: foldhash::HashMap<String, Run>,
    pub locks: HashMap<Digest, Arc<Contents>>,
    /// What the package that was asked about is in each pin that holds it, by the pin's id.
    pub found: HashMap<String, String>,
}

/// What one device did with one server, or a part of that. Its lists may repeat.
#[derive(Default)]
pub struct Row<'a> {
    /// From the first use to the last.
    pub used: Option<Window>,
    pub runs: Vec<&'a Run>,
    pub other_versions: Vec<&'a str>,
    pub found: Vec<Arc<str>>,
    pub outside_shim: Vec<&'a str>,
    pub tools: Vec<&'a str>,
    pub launches: u64,
    pub calls: u64,
    pub refused: u64,
}

/// The wanted servers of one audience in order, each with what the wanted package is in it.
pub type Grants<'a> = Vec<(&'a str, Option<Arc<str>>)>;

impl Evidence {
    /// By audience.
    pub fn grants(&self) -> Vec<Grants<'_>> {
        let Self { filter, fleet, .. } = self;
        let mut found = foldhash::HashMap::default();
        let grants = fleet.audiences.iter().map(|audience| {
            let mut holdings = fleet.holdings(audience);
            holdings.retain(|name, holding| {
                filter.admits_server(name.as_str())
                    && filter.tool.iter().all(|tool| holding.is_granted(tool))
            });
            Vec::from_iter(holdings.into_iter().filter_map(|(name, holding)| {
                let Some(package) = &filter.package else {
                    return Some((name.as_str(), None));
                };
                let launch = &holding.server().launch;
                let find = || package.in_launch(launch, &self.locks).map(Arc::<str>::from);
                let found = found.entry((name, launch.version.clone()));
                Some((name.as_str(), Some(found.or_insert_with(find).clone()?)))
            }))
        });
        grants.collect()
    }

    /// Hands over what each ledger and each sighting says, with the member and the server that it is about.
    pub fn parts<'a>(&'a self, mut take: impl FnMut(usize, &'a str, &Row<'a>)) {
        self.read_ledgers(&self.sheets, &mut take);
        self.read_sightings(&mut take);
    }

    pub fn read_ledgers<'a>(
        &'a self,
        sheets: impl IntoIterator<Item = &'a Sheet>,
        take: &mut impl FnMut(usize, &'a str, &Row<'a>),
    ) {
        let (filter, mut part) = (&self.filter, Row::default());
        let is_wanted = |sheet: &&Sheet| match &filter.server {
            Some(_) => filter.admits_server(&sheet.server),
            None => !sheet.server.starts_with(GUARD_PREFIX),
        };
        // Its own copies, since threads would contend for the counts of shared ones.
        let found = self
            .found
            .iter()
            .map(|(id, found)| (id.as_str(), Arc::<str>::from(&**found)));
        let found = foldhash::HashMap::from_iter(found);
        for sheet in sheets.into_iter().filter(is_wanted) {
            for (device, lines) in sheet.ledgers() {
                if let Some(member) = self.fleet.place(device) {
                    part.clear();
                    self.read_ledger(lines, &found, &mut part);
                    if part.used.is_some() || part.refused > 0 {
                        take(member, &sheet.server, &part);
                    }
                }
            }
        }
    }

    fn read_ledger<'a>(
        &'a self,
        lines: impl Iterator<Item = Line<'a>>,
        found: &foldhash::HashMap<&str, Arc<str>>,
        row: &mut Row<'a>,
    ) {
        let (filter, window) = (&self.filter, self.window);
        let (mut lines, mut days, mut has_other_pins) = (lines.peekable(), 0, false);
        // The last pin from before the window, which made its calls if no other did.
        let mut earlier = None;
        while let Some(line) = lines.next_if(|line| line.kind <= Kind::Pin) {
            if line.kind != Kind::Pin {
                continue;
            }
            let found = found.get(line.name);
            if filter.package.is_some() && found.is_none() {
                has_other_pins = true;
            } else if let Some(ran) = line.within(window, u32::MAX) {
                days |= ran.days;
                row.launches += ran.count;
                row.ran(self.pins.get(line.name), found);
                row.use_within(filter.tool.is_none().then_some((ran.first, ran.last)));
            } else if let Some(ran) = line.within(Window { since: 0, ..window }, u32::MAX) {
                earlier = earlier.max(Some((ran.last, line.name)));
            }
        }
        if filter.package.is_none() || (!has_other_pins && (days != 0 || earlier.is_some())) {
            days = u32::MAX;
        }
        for line in lines.filter(|line| filter.admits_tool(line.name)) {
            match line.within(window, days) {
                Some(calls) if line.kind == Kind::Refused => row.refused += calls.count,
                Some(calls) => {
                    row.calls += calls.count;
                    row.tools.push(line.name);
                    row.use_within(Some((calls.first, calls.last)));
                }
                None => {}
            }
        }
        if let Some((_, id)) = earlier.filter(|_| row.calls > 0 && row.runs.is_empty()) {
            row.ran(self.pins.get(id), found.get(id));
        }
    }

    pub fn read_sightings<'a>(&'a self, take: &mut impl FnMut(usize, &'a str, &Row<'a>)) {
        let Self { filter, window, .. } = self;
        for seen in self
            .seen
            .iter()
            .filter(|seen| shadow::admits(filter, &seen.sighting))
        {
            let it = &seen.sighting;
            let server = it
                .server
                .as_ref()
                .map_or(shadow::label(it), |name| name.as_str());
            let find = |package: &super::Package| {
                package.in_report(&it.kind, it.identifier.as_deref(), it.version.as_deref())
            };
            let found = filter.package.as_ref().and_then(find).map(Arc::<str>::from);
            for place in seen.places() {
                let Some(member) = self.fleet.place(place.device) else {
                    continue;
                };
                let mut row = Row::default();
                row.outside_shim.push(&seen.how);
                row.other_versions.extend(it.version.as_deref());
                row.found.extend(found.clone());
                let last = place
                    .last_at
                    .filter(|_| ["running", "stopped"].contains(&&*seen.how));
                row.use_within(
                    last.map(|last| (place.began_at.max(window.since), last.min(window.at))),
                );
                take(member, server, &row);
            }
        }
    }
}

impl<'a> Row<'a> {
    fn ran(&mut self, run: Option<&'a Run>, found: Option<&Arc<str>>) {
        self.runs.extend(run);
        self.found.extend(found.cloned());
    }

    fn use_within(&mut self, times: Option<(u64, u64)>) {
        if let Some((since, at)) = times {
            let used = self.used.get_or_insert(Window { since, at });
            (used.since, used.at) = (used.since.min(since), used.at.max(at));
        }
    }

    pub fn add(&mut self, part: &Self) {
        self.use_within(part.used.map(|used| (used.since, used.at)));
        self.runs.extend(&part.runs);
        self.other_versions.extend(&part.other_versions);
        self.found.extend_from_slice(&part.found);
        self.outside_shim.extend(&part.outside_shim);
        self.tools.extend(&part.tools);
        self.launches += part.launches;
        self.calls += part.calls;
        self.refused += part.refused;
    }

    /// Forgets what a ledger said, and keeps the room for the next.
    fn clear(&mut self) {
        (self.used, self.launches, self.calls, self.refused) = (None, 0, 0, 0);
        self.runs.clear();
        self.found.clear();
        self.tools.clear();
    }
}
