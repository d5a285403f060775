//! Who may use, and who did use, this server, tool or package, and when? Which variables did it get?

mod overview;
mod uses;

use std::collections::{BTreeSet, HashMap};

use mcp_roster_policy::{report::Run, review::Answer};
use serde_json::json;

use uses::{Evidence, Row};

use super::{Filter, Key, Package, Query, Result, Reviewer, Table, column, count, time};
use crate::{
    reports::ledger::BLOCK,
    review::Fleet,
    store::{Grain, Selection},
    tasks::blocking,
};

pub const QUERY: Query = Query {
    name: "who",
    question: "Who may use, and who did use, this server, tool or package?",
    takes: Key::ALL,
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
    let sheets = async |devices: Option<&[&str]>| {
        let mut sheets = Vec::new();
        for (servers, grain) in readings(&filter, &pins, &found) {
            let (servers, tool) = (servers.as_deref(), filter.tool.as_deref());
            sheets.extend(
                store
                    .sheets(Selection {
                        window,
                        servers,
                        devices,
                        tool,
                        grain,
                    })
                    .await?,
            );
        }
        Result::Ok(sheets)
    };
    let seen = async {
        match names_code && filter.tool.is_none() {
            true => store.seen(window, OUTSIDE_SHIMS).await,
            false => Ok(Vec::new()),
        }
    };
    let (fleet, sheets, seen) = if is_personal {
        let fleet = fleet.await?;
        let devices = Vec::from_iter(fleet.members.iter().map(|member| member.id.as_str()));
        let sheets = sheets(Some(&devices)).await;
        (Ok(fleet), sheets, seen.await)
    } else {
        tokio::join!(fleet, sheets(None), seen)
    };
    let (fleet, sheets, seen) = (fleet?, sheets?, seen?);
    let evidence = Evidence {
        filter,
        window,
        fleet,
        sheets,
        seen,
        pins,
        locks,
        found,
    };
    Ok(blocking(move || table(&evidence)).await)
}

/// Which servers' ledgers to read, and how finely. Calls count for a package only on the days when a
/// pin that holds it ran, so a server that also has other pins is read day by day.
fn readings<'a>(
    filter: &'a Filter,
    pins: &'a HashMap<String, Run>,
    found: &HashMap<String, String>,
) -> Vec<(Option<Vec<&'a str>>, Grain)> {
    if filter.package.is_none() {
        return vec![(
            filter.server.as_deref().map(|server| vec![server]),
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
    let (mixed, whole): (Vec<_>, Vec<_>) = holding.into_iter().partition(|it| others.contains(it));
    vec![(Some(whole), Grain::Counts), (Some(mixed), Grain::Days)]
}

fn table(evidence: &Evidence) -> Answer {
    let Evidence {
        filter,
        fleet,
        window,
        ..
    } = evidence;
    let rows = evidence.rows();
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
    let table = Table::new(filter, fleet.revision(), columns, &rows, |row| {
        let member = &fleet.members[row.member];
        let versions = row
            .runs
            .iter()
            .map(|run| &*run.version)
            .chain(row.other_versions.iter().copied());
        [
            json!(member.user),
            json!(member.hostname),
            json!(row.server),
            json!(row.may_use),
            json!(row.used.is_some()),
            json!(BTreeSet::from_iter(versions.filter(|it| !it.is_empty()))),
            json!(BTreeSet::from_iter(&row.found)),
            json!(BTreeSet::from_iter(&row.outside_shim)),
            json!(row.launches),
            json!(row.calls),
            json!(row.refused),
            time(row.used.map(|it| it.since)),
            time(row.used.map(|it| it.at)),
            json!(variables([row])),
            json!(BTreeSet::from_iter(&row.tools)),
            json!(*member.groups),
            json!(member.id),
        ]
    });
    let people =
        |rows: &[&Row<'_>]| Fleet::people(rows.iter().map(|row| &fleet.members[row.member]));
    let may = people(&Vec::from_iter(rows.iter().filter(|row| row.may_use)));
    let users = Vec::from_iter(rows.iter().filter(|row| row.used.is_some()));
    let machines = BTreeSet::from_iter(users.iter().map(|row| row.member)).len();
    let (did, variables) = (people(&users), variables(users.iter().copied()));
    let mut summary = format!("{} may use {}; ", count(may, "person"), subject(filter));
    summary += &match did {
        0 => "nobody did.".to_owned(),
        _ => format!("{did} did, on {}.", count(machines, "machine")),
    };
    if !variables.is_empty() {
        summary += &format!(
            " Variables given: {}.",
            Vec::from_iter(variables.iter().copied()).join(", ")
        );
    }
    table
        .covering(filter, *window)
        .total("may_use", may)
        .total("did_use", did)
        .total("machines", machines)
        .total(
            "calls",
            rows.iter()
                .fold(0, |sum, row| row.calls.saturating_add(sum)),
        )
        .total(
            "refused",
            rows.iter()
                .fold(0, |sum, row| row.refused.saturating_add(sum)),
        )
        .total("variables", json!(variables))
        .findings(users.len())
        .note(unlocked(evidence))
        .summary(summary)
}

fn variables<'a>(rows: impl IntoIterator<Item = &'a Row<'a>>) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::new();
    for run in rows.into_iter().flat_map(|row| &row.runs) {
        names.extend(run.variables.iter().map(String::as_str));
    }
    names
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
