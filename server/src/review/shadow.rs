//! Which unapproved servers are configured or running, where, and since when?

use std::{collections::HashSet, sync::Arc};

use mcp_roster_policy::{report::Sighting, review::Answer};
use serde_json::json;

use super::{Filter, Fleet, Key, Query, Result, Reviewer, Table, Window, column, count, time};
use crate::{reports::books::STILL_THERE, store::Seen, tasks::blocking};

pub const QUERY: Query = Query {
    name: "shadow",
    question: "Which unapproved servers are configured or running, where, and since when?",
    takes: &[
        Key::Profile,
        Key::Group,
        Key::User,
        Key::Device,
        Key::Server,
        Key::Package,
        Key::Since,
    ],
    answer: |reviewer, filter| Box::pin(answer(reviewer, filter)),
};

/// Gravest first. The first three are findings.
pub const VERDICTS: &[&str] = &[
    "blocked",
    "unapproved",
    "drifted",
    "suspected",
    "development",
];

/// One entry or process on one device.
pub struct Shadow<'a> {
    pub seen: &'a Seen,
    /// Its place in [`Fleet::members`].
    pub member: usize,
    pub began_at: u64,
    /// None for an entry that was still configured at the moment asked about.
    pub last_at: Option<u64>,
}

/// The fleet, and what reports say that it has outside shims. [`shadows`] puts the two together.
pub async fn read(
    reviewer: &Reviewer,
    filter: &Filter,
    verdicts: &'static [&'static str],
) -> Result<(Arc<Fleet>, Vec<Seen>)> {
    let fleet = reviewer.fleet_since(filter, filter.since.unwrap_or(filter.at));
    let (fleet, seen) = tokio::join!(fleet, reviewer.store.seen(window(filter), verdicts));
    Ok((fleet?, seen?))
}

/// The entries of that moment and the processes of the week before it; with `since`, all from then on.
/// They are by verdict, then by what they launch, then by person.
pub fn shadows<'a>(filter: &Filter, fleet: &Fleet, seen: &'a [Seen]) -> Vec<Shadow<'a>> {
    let mut wanted = Vec::from_iter(seen.iter().filter(|it| admits(filter, &it.sighting)));
    let order = |it: &'a Seen| {
        let verdict = VERDICTS
            .iter()
            .position(|verdict| *verdict == it.sighting.verdict);
        (verdict, label(&it.sighting))
    };
    wanted.sort_by_key(|it| (order(it), &it.sighting, &it.how));
    let mut shadows = Vec::new();
    for alike in wanted.chunk_by(|a, b| order(a) == order(b)) {
        let start = shadows.len();
        for (seen, place) in alike
            .iter()
            .flat_map(|&seen| seen.places().map(move |place| (seen, place)))
        {
            let is_entry = seen.how == "configured";
            let last_at = place.last_at.filter(|&last| !is_entry || last <= filter.at);
            let is_past =
                |member: usize| (is_entry && last_at.is_some()) || fleet.members[member].revoked;
            let member = fleet
                .place(place.device)
                .filter(|&it| filter.since.is_some() || !is_past(it));
            let (began_at, last_at) = (place.began_at, last_at.map(|last| last.min(filter.at)));
            shadows.extend(member.map(|member| Shadow {
                seen,
                member,
                began_at,
                last_at,
            }));
        }
        shadows[start..].sort_by_key(|it| (it.member, it.began_at));
    }
    shadows
}

/// What it launches, or else its key.
pub fn label(sighting: &Sighting) -> &str {
    sighting.identifier.as_deref().unwrap_or(&sighting.name)
}

/// Whether it is the server and the package that the filter names.
pub fn admits(filter: &Filter, sighting: &Sighting) -> bool {
    let Sighting {
        kind,
        identifier,
        version,
        ..
    } = sighting;
    let names = [
        Some(&*sighting.name),
        identifier.as_deref(),
        sighting.server.as_ref().map(|it| it.as_str()),
    ];
    let mut package = filter.package.iter();
    names
        .into_iter()
        .flatten()
        .any(|name| filter.admits_server(name))
        && package.all(|it| {
            it.in_report(kind, identifier.as_deref(), version.as_deref())
                .is_some()
        })
}

pub fn window(filter: &Filter) -> Window {
    filter.window(filter.at.saturating_sub(STILL_THERE))
}

async fn answer(reviewer: &Reviewer, filter: Filter) -> Result<Answer> {
    let (fleet, seen) = read(reviewer, &filter, VERDICTS).await?;
    Ok(blocking(move || table(&filter, &fleet, &shadows(&filter, &fleet, &seen))).await)
}

fn table(filter: &Filter, fleet: &Fleet, rows: &[Shadow<'_>]) -> Answer {
    let columns = [
        column::text("verdict"),
        column::text("kind"),
        column::text("identifier"),
        column::text("version"),
        column::text("name"),
        column::text("server").detail(),
        column::text("how"),
        column::text("user"),
        column::text("hostname"),
        column::text("host"),
        column::text("file").detail(),
        column::time("since"),
        column::time("until"),
        column::text("device").detail(),
    ];
    let table = Table::new(filter, fleet.revision(), columns, rows, |row| {
        let (it, member) = (&row.seen.sighting, &fleet.members[row.member]);
        [
            json!(it.verdict),
            json!(it.kind),
            json!(it.identifier),
            json!(it.version),
            json!(it.name),
            json!(it.server),
            json!(row.seen.how),
            json!(member.user),
            json!(member.hostname),
            json!(it.host),
            json!(it.file),
            time(row.began_at),
            time(row.last_at),
            json!(member.id),
        ]
    });
    let findings = Vec::from_iter(
        rows.iter()
            .filter(|row| VERDICTS[..3].contains(&&*row.seen.sighting.verdict)),
    );
    let servers =
        HashSet::<&str>::from_iter(findings.iter().map(|row| label(&row.seen.sighting))).len();
    let machines = HashSet::<usize>::from_iter(findings.iter().map(|row| row.member)).len();
    let people = Fleet::people(findings.iter().map(|row| &fleet.members[row.member]));
    let summary = match servers {
        0 => "No machine reports an unapproved server.".to_owned(),
        _ => format!(
            "{}, on {} used by {}.",
            count(servers, "unapproved server"),
            count(machines, "machine"),
            count(people, "person")
        ),
    };
    let developing = "Those in development, which a profile allows, and those only suspected by their name are not counted.";
    table
        .covering(filter, window(filter))
        .total("servers", servers)
        .total("machines", machines)
        .total("people", people)
        .findings(findings.len())
        .note((findings.len() < rows.len()).then(|| developing.to_owned()))
        .summary(summary)
}
