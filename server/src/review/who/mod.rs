//! Who may use, and who did use, this server, tool or package, and when? Which variables did it get?

mod overview;
mod tally;
mod uses;

use std::collections::{BTreeSet, HashMap};

use mcp_roster_policy::{report::Run, review::Answer};
use serde_json::json;

use tally::Tally;
use uses::{Evidence, Row};

use super::{Filter, Key, Package, Query, Result, Reviewer, Table, Window, column, count, time};
use crate::{
    reports::ledger::BLOCK,
    store::{Grain, Selection, Sheet},
    tasks::blocking,
};

pub const QUERY: Query = Query {
    name: "who",
    question: "Who may use, and who did use, this server, tool or package?",
    takes: &[
        Key::Profile,
        Key::Group,
        Key::User,
        Key::Device,
        Key::Server,
        Key::Tool,
        Key::Package,
        Key::Since,
    ],
    answer: |reviewer, filter| Box::pin(answer(reviewer, filter)),
};

/// Every verdict but that of an entry which starts a shim.
const OUTSIDE_SHIMS: &[&str] = &[
    "approved",
    "blocked",
    "unapproved",
    "drifted",
    "suspected",
    "development",
];

async fn answer(reviewer: &Reviewer, filter: Filter) -> Result<Answer> {
    let (store, window) = (&reviewer.store, filter.window(filter.day.unwrap_or(0)));
    let is_personal = filter.user.is_some() || filter.device.is_some();
    let names_code = filter.server.is_some() || filter.package.is_some();
    if !is_personal && !names_code && filter.tool.is_none() {
        return overview::answer(reviewer, filter, window).await;
    }

    let (snapshot, pins) = (
        reviewer.snapshot(&filter).await?,
        store.pins(window.since / BLOCK * BLOCK).await?,
    );
    let (mut locks, mut found) = (HashMap::new(), HashMap::new());
    if let Some(package) = &filter.package {
        let named = pins
            .values()
            .filter_map(|run| run.lock)
            .chain(snapshot.policy.named_locks());
        locks = reviewer.contents(named.collect()).await?;
        let find = |run: &Run| {
            let version = Some(run.version.as_str());
            let itself = package.in_report(&run.kind, run.identifier.as_deref(), version);
            itself.or_else(|| package.in_lock(run.lock, &locks))
        };
        found.extend(
            pins.iter()
                .filter_map(|(id, run)| Some((id.clone(), find(run)?))),
        );
    }

    let fleet = reviewer.fleet_since(&filter, window.since);
    // Only the page's rows name tools, so its devices' ledgers are the only ones to read whole.
    let is_brief = !is_personal && filter.tool.is_none() && filter.limit < usize::MAX;
    let readings = readings(&filter, &pins, &found);
    let read = |devices, is_brief| sheets(reviewer, &filter, window, &readings, devices, is_brief);
    let seen = async {
        match names_code && filter.tool.is_none() {
            true => store.seen(window, OUTSIDE_SHIMS).await,
            false => Ok(Vec::new()),
        }
    };
    let (fleet, sheets_read, seen) = if is_personal {
        let fleet = fleet.await?;
        let devices = fleet.members.iter().map(|member| member.id.clone());
        let sheets = read(Some(devices.collect()), false).await;
        (Ok(fleet), sheets, seen.await)
    } else {
        tokio::join!(fleet, read(None, is_brief), seen)
    };
    let evidence = Evidence {
        filter: filter.clone(),
        window,
        fleet: fleet?,
        sheets: sheets_read?,
        seen: seen?,
        pins: pins.into_iter().collect(),
        locks,
        found,
    };
    let (tally, mut evidence) = blocking(move || (Tally::of(&evidence), evidence)).await;
    if is_brief {
        let members = BTreeSet::from_iter(tally.page.iter().map(|line| line.member));
        let devices = members
            .iter()
            .map(|&it| evidence.fleet.members[it].id.clone());
        evidence.sheets = read(Some(Vec::from_iter(devices)), false).await?;
    }
    Ok(blocking(move || table(&evidence, &tally)).await)
}

async fn sheets(
    reviewer: &Reviewer,
    filter: &Filter,
    window: Window,
    readings: &[(Option<Vec<String>>, Grain)],
    devices: Option<Vec<String>>,
    is_brief: bool,
) -> Result<Vec<Sheet>> {
    fn borrowed(names: &Option<Vec<String>>) -> Option<Vec<&str>> {
        Some(names.as_ref()?.iter().map(String::as_str).collect())
    }
    let devices = borrowed(&devices);
    let mut readings = Vec::from_iter(readings.iter().map(|(it, grain)| (borrowed(it), *grain)));
    if is_brief {
        let servers = readings.into_iter().map(|(servers, _)| servers);
        let servers: Option<Vec<_>> = servers.collect();
        readings = vec![(servers.map(|all| all.concat()), Grain::Brief)];
    }
    let mut sheets = Vec::new();
    for (servers, grain) in readings {
        let selection = Selection {
            window,
            servers: servers.as_deref(),
            devices: devices.as_deref(),
            tool: filter.tool.as_deref(),
            grain,
        };
        sheets.extend(reviewer.store.sheets(selection).await?);
    }
    Ok(sheets)
}

/// Which servers' ledgers to read, and how finely. Calls count for a package only on the days when a
/// pin that holds it ran, so a server that also has other pins is read day by day.
fn readings(
    filter: &Filter,
    pins: &HashMap<String, Run>,
    found: &HashMap<String, String>,
) -> Vec<(Option<Vec<String>>, Grain)> {
    if filter.package.is_none() {
        return vec![(
            filter.server.clone().map(|server| vec![server]),
            Grain::Counts,
        )];
    }
    let servers = |holds: bool| {
        let pins = pins
            .iter()
            .filter(|(id, _)| found.contains_key(*id) == holds);
        let servers = pins.map(|(_, run)| run.server.as_str());
        BTreeSet::from_iter(servers.filter(|server| filter.admits_server(server)))
    };
    let (holding, others) = (servers(true), servers(false));
    let (mixed, whole): (Vec<_>, Vec<_>) = holding
        .into_iter()
        .map(str::to_owned)
        .partition(|it| others.contains(it.as_str()));
    vec![(Some(whole), Grain::Counts), (Some(mixed), Grain::Days)]
}

fn table(evidence: &Evidence, tally: &Tally) -> Answer {
    let Evidence {
        filter,
        fleet,
        window,
        ..
    } = evidence;
    let keys = tally.page.iter().map(|it| (it.member, it.server.as_str()));
    let mut rows = HashMap::<_, _>::from_iter(keys.map(|key| (key, Row::default())));
    evidence.parts(|member, server, part| {
        rows.entry((member, server)).and_modify(|row| row.add(part));
    });
    let columns = [
        column::text("user"),
        column::text("hostname"),
        column::text("server"),
        column::flag("may_use"),
        column::flag("did_use"),
        column::list("versions"),
        column::list("found"),
        column::list("outside_shim"),
        column::number("launches").detail(),
        column::number("calls"),
        column::number("refused"),
        column::time("first_used"),
        column::time("last_used"),
        column::list("variables"),
        column::list("tools").detail(),
        column::list("groups").detail(),
        column::text("device").detail(),
    ];
    let page = tally.page.iter().map(|line| {
        let (member, row) = (
            &fleet.members[line.member],
            &rows[&(line.member, line.server.as_str())],
        );
        let found = row
            .found
            .iter()
            .map(|it| &**it)
            .chain(line.found.as_deref());
        let versions = row
            .runs
            .iter()
            .map(|run| &*run.version)
            .chain(row.other_versions.iter().copied());
        [
            json!(member.user),
            json!(member.hostname),
            json!(line.server),
            json!(line.may_use),
            json!(row.used.is_some()),
            json!(BTreeSet::from_iter(versions.filter(|it| !it.is_empty()))),
            json!(BTreeSet::from_iter(found)),
            json!(BTreeSet::from_iter(&row.outside_shim)),
            json!(row.launches),
            json!(row.calls),
            json!(row.refused),
            time(row.used.map(|it| it.since)),
            time(row.used.map(|it| it.at)),
            json!(BTreeSet::from_iter(
                row.runs.iter().flat_map(|run| &run.variables)
            )),
            json!(BTreeSet::from_iter(&row.tools)),
            json!(*member.groups),
            json!(member.id),
        ]
    });
    let Tally {
        people_who_may: may,
        people_who_did: did,
        machines,
        unseen,
        ref variables,
        ..
    } = *tally;
    let mut summary = match may {
        0 => format!("Nobody may use {}; ", subject(filter)),
        _ => format!("{} may use {}; ", count(may, "person"), subject(filter)),
    };
    summary += &match did {
        0 if unseen > 0 => "no use was seen.".to_owned(),
        0 => "nobody did.".to_owned(),
        _ => format!("{did} did, on {}.", count(machines, "machine")),
    };
    if unseen > 0 {
        let machines = count(unseen, "machine");
        summary +=
            &format!(" {machines} had it configured outside a shim, and may have run it unseen.");
    }
    if !variables.is_empty() {
        summary += &format!(
            " Variables given: {}.",
            Vec::from_iter(variables.iter().cloned()).join(", ")
        );
    }
    Table::of_page(filter, fleet.revision(), columns, tally.rows, page)
        .covering(filter, *window)
        .total("may_use", may)
        .total("did_use", did)
        .total("machines", machines)
        .total("calls", tally.calls)
        .total("refused", tally.refused)
        .total("variables", json!(variables))
        .findings(tally.used_rows + unseen)
        .note(unlocked(evidence))
        .summary(summary)
}

fn subject(filter: &Filter) -> String {
    let named = [filter.server.as_deref(), filter.tool.as_deref()];
    let named = Vec::from_iter(named.into_iter().flatten()).join("/");
    match &filter.package {
        Some(Package { text, .. }) if named.is_empty() => text.clone(),
        Some(Package { text, .. }) => format!("{named} with {text}"),
        None if named.is_empty() => "a server".to_owned(),
        None => named,
    }
}

/// The servers in which a package could be without anyone knowing.
fn unlocked(evidence: &Evidence) -> Option<String> {
    let Evidence { filter, fleet, .. } = evidence;
    filter.package.as_ref()?;
    let granted = fleet
        .snapshot
        .policy
        .servers
        .iter()
        .map(|(name, server)| Run::of(name, &server.launch));
    let granted = Vec::from_iter(granted);
    let is_opaque = |run: &&Run| run.lock.is_none() && matches!(&*run.kind, "npm" | "pypi");
    let servers = granted
        .iter()
        .chain(evidence.pins.values())
        .filter(is_opaque);
    let servers = servers
        .map(|run| run.server.as_str())
        .filter(|name| filter.admits_server(name));
    let servers = BTreeSet::from_iter(servers);
    let some = Vec::from_iter(servers.iter().copied().take(10)).join(", ");
    let more = if servers.len() > 10 { ", ..." } else { "" };
    let number = count(servers.len(), "server");
    (!servers.is_empty())
        .then(|| format!("Dependencies are unknown for {number} with no lock: {some}{more}."))
}
