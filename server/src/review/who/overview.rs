//! `who`, when the question names nothing: how many may use each server, and how many did.

use std::collections::BTreeMap;

use mcp_roster_policy::review::Answer;
use serde_json::json;

use crate::{
    reports::{GUARD_PREFIX, ledger::Kind},
    review::{Filter, Fleet, Result, Reviewer, Table, Window, column, count, time},
    store::{Grain, Selection, Sheet},
    tasks::blocking,
};

/// Places in [`Fleet::members`], which may repeat.
#[derive(Default)]
struct Row {
    may: Vec<usize>,
    did: Vec<usize>,
    last_used: Option<u64>,
}

pub async fn answer(reviewer: &Reviewer, filter: Filter, window: Window) -> Result<Answer> {
    let sheets = reviewer
        .store
        .sheets(Selection::all(window, Grain::Presence));
    let (fleet, sheets) = tokio::join!(reviewer.fleet_since(&filter, window.since), sheets);
    let (fleet, sheets) = (fleet?, sheets?);
    Ok(blocking(move || table(&filter, &fleet, &sheets, window)).await)
}

fn table(filter: &Filter, fleet: &Fleet, sheets: &[Sheet], window: Window) -> Answer {
    let mut rows: BTreeMap<&str, Row> = BTreeMap::new();
    let mut cohorts = vec![Vec::new(); fleet.audiences.len()];
    for (place, member) in fleet
        .members
        .iter()
        .enumerate()
        .filter(|(_, it)| it.is_present)
    {
        cohorts[member.audience].push(place);
    }
    for (audience, members) in fleet
        .audiences
        .iter()
        .zip(&cohorts)
        .filter(|(_, it)| !it.is_empty())
    {
        for name in fleet.holdings(audience).into_keys() {
            rows.entry(name.as_str()).or_default().may.extend(members);
        }
    }
    for sheet in sheets
        .iter()
        .filter(|sheet| !sheet.server.starts_with(GUARD_PREFIX))
    {
        for (device, lines) in sheet.ledgers() {
            let Some(member) = fleet.place(device) else {
                continue;
            };
            let uses = lines.filter(|line| line.kind == Kind::Any);
            if let Some(last) = uses
                .filter_map(|line| Some(line.within(window, u32::MAX)?.last))
                .max()
            {
                let row = rows.entry(&sheet.server).or_default();
                row.did.push(member);
                row.last_used = row.last_used.max(Some(last));
            }
        }
    }
    let rows = Vec::from_iter(rows);
    let people =
        |places: &[usize]| Fleet::people(places.iter().map(|&place| &fleet.members[place]));
    let columns = [
        column::text("server"),
        column::number("people_who_may"),
        column::number("people_who_did"),
        column::time("last_used"),
    ];
    let table = Table::new(filter, fleet.revision(), columns, &rows, |(server, row)| {
        [
            json!(server),
            json!(people(&row.may)),
            json!(people(&row.did)),
            time(row.last_used),
        ]
    });
    let granted = rows.iter().filter(|(_, row)| !row.may.is_empty()).count();
    let used = rows.iter().filter(|(_, row)| !row.did.is_empty()).count();
    table
        .covering(filter, window)
        .total("granted_servers", granted)
        .total("used_servers", used)
        .note("For people's names, ask about a server, tool, package, user or device.".to_owned())
        .summary(format!(
            "People are granted {}, and have used {used}.",
            count(granted, "server")
        ))
}
