//! Whose servers together combine private data, untrusted content and outbound reach.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use mcp_roster_policy::{Access, Risk, analysis::Trifecta, review::Answer};
use serde_json::json;

use super::{
    Filter, Fleet, Key, Query, Result, Reviewer, Table,
    census::{Census, some_of},
    column, count,
};
use crate::tasks::blocking;

pub const QUERY: Query = Query {
    name: "trifecta",
    question: "Whose servers combine private data, untrusted content and outbound reach?",
    takes: &[Key::Profile, Key::Group, Key::User, Key::Device],
    answer: |reviewer, filter| Box::pin(answer(reviewer, filter)),
};

async fn answer(reviewer: &Reviewer, filter: Filter) -> Result<Answer> {
    let fleet = reviewer.fleet(&filter).await?;
    Ok(blocking(move || table(&filter, &fleet)).await)
}

fn table(filter: &Filter, fleet: &Fleet) -> Answer {
    let census = Census::new(fleet, filter);
    let mut found: BTreeMap<Trifecta, Vec<usize>> = BTreeMap::new();
    let (mut unrated, mut writing) = (BTreeSet::new(), BTreeSet::new());
    for (cohort, (audience, _)) in census.cohorts.iter().enumerate() {
        let holdings = census.holdings(audience);
        if let Some(trifecta) = Trifecta::of(&holdings) {
            found.entry(trifecta).or_default().push(cohort);
        }
        for (name, holding) in holdings {
            let Some(risk) = &holding.server().risk else {
                unrated.insert(name);
                continue;
            };
            if !risk.contains(&Risk::Outbound) && holding.access() == Some(Access::Write) {
                writing.insert(name);
            }
        }
    }
    writing.retain(|name| !fleet.snapshot.policy.servers[*name].services().is_empty());
    let mut found = Vec::from_iter(found);
    found.sort_by_cached_key(|(_, cohorts)| Reverse(census.places(cohorts).count()));
    let exposed = census.crowd(found.iter().flat_map(|(_, cohorts)| census.places(cohorts)));

    let columns = [
        column::list("profiles"),
        column::number("people"),
        column::number("machines"),
        column::list("who"),
        column::list("private_data"),
        column::list("untrusted_content"),
        column::list("outbound"),
        column::list("remove"),
        column::text("breaks").detail(),
    ];
    let cells = |(trifecta, cohorts): &(Trifecta, Vec<usize>)| {
        let (crowd, (risk, removal)) = (
            census.crowd(census.places(cohorts)),
            trifecta.smallest_removal(),
        );
        [
            json!(census.profiles(cohorts)),
            json!(crowd.people),
            json!(crowd.machines),
            json!(crowd.who),
            json!(trifecta.private_data),
            json!(trifecta.untrusted_content),
            json!(trifecta.outbound),
            json!(removal),
            json!(risk),
        ]
    };
    const ALL_THREE: &str = "private data, untrusted content and outbound reach";
    let sets = count(found.len(), "set");
    let summary = match (found.len(), exposed.people as usize) {
        (0, _) => format!("Nobody's servers combine {ALL_THREE}."),
        (_, 0) => format!(
            "The policy combines {ALL_THREE} in {sets} of servers, for nobody who has enrolled."
        ),
        (_, people) => format!(
            "The policy combines {ALL_THREE} in {sets} of servers, for {} on {}.",
            count(people, "person"),
            count(exposed.machines as usize, "machine"),
        ),
    };
    let note = |words: &str, names: &BTreeSet<_>| {
        (!names.is_empty()).then(|| format!("{words}: {}.", some_of(names)))
    };
    Table::new(filter, fleet.revision(), columns, &found, cells)
        .total("people", exposed.people)
        .total("machines", exposed.machines)
        .total("unrated_servers", json!(unrated))
        .findings(found.len())
        .note(note(
            "These declare no `risk`, and count as having none",
            &unrated,
        ))
        .note(note(
            "These write to an outside service, and do not declare `outbound`",
            &writing,
        ))
        .summary(summary)
}
