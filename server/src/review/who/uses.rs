//! Brings grants, ledgers and sightings together into a row for each device and server.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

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
    pub fleet: Fleet,
    pub sheets: Vec<Sheet>,
    pub seen: Vec<Seen>,
    pub pins: HashMap<String, Run>,
    pub locks: HashMap<Digest, Arc<Contents>>,
    /// What the package that was asked about is in each pin that holds it, by the pin's id.
    pub found: HashMap<String, String>,
}

/// Its lists may repeat.
#[derive(Default)]
pub struct Row<'a> {
    pub member: usize,
    pub server: &'a str,
    pub may_use: bool,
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

/// Each member's rows.
struct Rows<'a>(Vec<BTreeMap<&'a str, Box<Row<'a>>>>);

impl Evidence {
    /// Those who did use it first, then by person.
    pub fn rows(&self) -> Vec<Row<'_>> {
        let mut rows = Rows(self.fleet.members.iter().map(|_| BTreeMap::new()).collect());
        self.add_grants(&mut rows);
        self.add_ledgers(&mut rows);
        self.add_sightings(&mut rows);
        let mut rows = Vec::from_iter(rows.0.into_iter().flat_map(BTreeMap::into_values));
        rows.sort_by_key(|row| row.used.is_none());
        rows.into_iter().map(|row| *row).collect()
    }

    fn add_grants<'a>(&'a self, rows: &mut Rows<'a>) {
        let Self { filter, fleet, .. } = self;
        let servers = &fleet.snapshot.policy.servers;
        let mut found = HashMap::new();
        let granted = Vec::from_iter(fleet.audiences.iter().map(|audience| {
            let granted = fleet.granted(audience, |name| {
                filter.admits_server(name.as_str())
                    && filter.tool.iter().all(|tool| servers[name].allows(tool))
            });
            let granted = granted
                .into_iter()
                .filter(|(_, it)| filter.tool.iter().all(|tool| it.allows(tool)));
            Vec::from_iter(granted.filter_map(|(name, server)| {
                let Some(package) = &filter.package else {
                    return Some((name.as_str(), None));
                };
                let find = || {
                    package
                        .in_launch(&server.launch, &self.locks)
                        .map(Arc::<str>::from)
                };
                let found = found
                    .entry((name, server.launch.version.clone()))
                    .or_insert_with(find);
                Some((name.as_str(), Some(found.clone()?)))
            }))
        }));
        for (place, member) in fleet
            .members
            .iter()
            .enumerate()
            .filter(|(_, it)| it.is_present)
        {
            for (server, found) in &granted[member.audience] {
                let row = rows.of(place, server);
                row.may_use = true;
                row.found.extend(found.clone());
            }
        }
    }

    fn add_ledgers<'a>(&'a self, rows: &mut Rows<'a>) {
        let filter = &self.filter;
        let is_wanted = |sheet: &&Sheet| match &filter.server {
            Some(_) => filter.admits_server(&sheet.server),
            None => !sheet.server.starts_with(GUARD_PREFIX),
        };
        let found = self
            .found
            .iter()
            .map(|(id, found)| (id.as_str(), Arc::<str>::from(&**found)));
        let found = HashMap::from_iter(found);
        for sheet in self.sheets.iter().filter(is_wanted) {
            for (device, lines) in sheet.ledgers() {
                if let Some(member) = self.fleet.place(device) {
                    let mut part = Row::default();
                    self.read_ledger(lines, &found, &mut part);
                    if part.used.is_some() || part.refused > 0 {
                        rows.of(member, &sheet.server).take(&mut part);
                    }
                }
            }
        }
    }

    fn read_ledger<'a>(
        &'a self,
        lines: impl Iterator<Item = Line<'a>>,
        found: &HashMap<&str, Arc<str>>,
        row: &mut Row<'a>,
    ) {
        let (filter, window) = (&self.filter, self.window);
        let (mut lines, mut days, mut has_other_pins) = (lines.peekable(), 0, false);
        // The last pin from before the window, which made its calls if no other did.
        let mut earlier = None;
        while let Some(line) = lines.next_if(|line| line.kind <= Kind::Pin) {
            let found = found.get(line.name);
            if line.kind != Kind::Pin {
                continue;
            } else if filter.package.is_some() && found.is_none() {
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

    fn add_sightings<'a>(&'a self, rows: &mut Rows<'a>) {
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
                let row = rows.of(member, server);
                row.outside_shim.push(&seen.how);
                row.other_versions.extend(it.version.as_deref());
                row.found.extend(found.clone());
                let last = place
                    .last_at
                    .filter(|_| ["running", "stopped"].contains(&&*seen.how));
                row.use_within(
                    last.map(|last| (place.began_at.max(window.since), last.min(window.at))),
                );
            }
        }
    }
}

impl<'a> Rows<'a> {
    fn of(&mut self, member: usize, server: &'a str) -> &mut Row<'a> {
        let new = || {
            Box::new(Row {
                member,
                server,
                ..Row::default()
            })
        };
        self.0[member].entry(server).or_insert_with(new)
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

    /// Adds what one ledger says.
    fn take(&mut self, part: &mut Self) {
        self.use_within(part.used.map(|used| (used.since, used.at)));
        self.runs.append(&mut part.runs);
        self.found.append(&mut part.found);
        self.tools.append(&mut part.tools);
        self.launches += part.launches;
        self.calls += part.calls;
        self.refused += part.refused;
    }
}
