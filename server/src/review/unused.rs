//! Which grants has nobody used, so that they can go?

use std::collections::{BTreeMap, HashMap};

use mcp_roster_policy::{Grantee, Server, ServerName, Tools, review::Answer};
use serde_json::json;

use super::{
    DAY, Filter, Fleet, Key, Query, Result, Reviewer, Table, ToolUses, Window, column, count, time,
};
use crate::{
    clock::rfc3339,
    store::{Grain, Selection},
    tasks::blocking,
};

pub const QUERY: Query = Query {
    name: "unused",
    question: "Which grants has nobody used, so that they can go?",
    takes: &[
        Key::Profile,
        Key::Group,
        Key::User,
        Key::Device,
        Key::Server,
        Key::Tool,
        Key::Since,
    ],
    answer: |reviewer, filter| Box::pin(answer(reviewer, filter)),
};

const DEFAULT_WINDOW: u64 = 30 * DAY;

type EntryTimes = HashMap<(String, String), u64>;

/// A profile, an exception, or a policy with no profiles.
struct Grantor<'a> {
    kind: &'static str,
    name: &'a str,
    /// An exception's user or device.
    grantee: Option<&'a str>,
    servers: Vec<(&'a ServerName, &'a Tools)>,
    /// For each of the fleet's audiences, whether this applies to it.
    applies: Vec<bool>,
}

struct Row<'a> {
    grantor: &'a Grantor<'a>,
    server: &'a ServerName,
    people: usize,
    granted: usize,
    unused: Vec<&'a str>,
    last_used: Option<u64>,
    changed_at: Option<u64>,
}

async fn answer(reviewer: &Reviewer, filter: Filter) -> Result<Answer> {
    let window = filter.window(filter.at.saturating_sub(DEFAULT_WINDOW));
    let server = filter.server.as_deref().map(|server| [server]);
    let selection = Selection {
        servers: server.as_ref().map(|server| &server[..]),
        ..Selection::all(window, Grain::Totals)
    };
    let (fleet, sheets) = tokio::join!(
        reviewer.fleet_since(&filter, window.since),
        reviewer.store.sheets(selection)
    );
    let (fleet, sheets) = (fleet?, sheets?);
    let times = reviewer.store.entry_times(fleet.revision()).await?;
    let answer = blocking(move || {
        let uses = ToolUses::new(&fleet, &sheets, window);
        table(&filter, &fleet, &uses, &times, window)
    });
    Ok(answer.await)
}

fn table(
    filter: &Filter,
    fleet: &Fleet,
    uses: &ToolUses<'_>,
    times: &EntryTimes,
    window: Window,
) -> Answer {
    let grantors = grantors(filter, fleet);
    let mut rows = Vec::new();
    for grantor in &grantors {
        let members = fleet
            .members
            .iter()
            .filter(|it| it.is_present && grantor.applies[it.audience]);
        let people = Fleet::people(members);
        for &(name, tools) in grantor
            .servers
            .iter()
            .filter(|(name, _)| filter.admits_server(name.as_str()))
        {
            let Some(server) = fleet.snapshot.policy.servers.get(name) else {
                continue;
            };
            let last_use = |tool: &str| {
                let uses = uses.of(name.as_str(), tool).iter();
                let theirs = uses.filter(|it| grantor.applies[it.audience]);
                theirs.map(|it| it.last_at).max()
            };
            let granted =
                BTreeMap::from_iter(granted(server, tools).map(|tool| (tool, last_use(tool))));
            let unused = granted
                .iter()
                .filter(|(tool, last)| last.is_none() && filter.admits_tool(tool));
            let entries = [(grantor.kind, grantor.name), ("server", name.as_str())];
            let changes =
                entries.map(|(kind, name)| times.get(&(kind.to_owned(), name.to_owned())));
            rows.push(Row {
                grantor,
                server: name,
                people,
                granted: granted.len(),
                unused: unused.map(|(tool, _)| *tool).collect(),
                last_used: granted.values().copied().max().flatten(),
                changed_at: changes.into_iter().flatten().copied().max(),
            });
        }
    }
    let grants = rows.len();
    rows.retain(|row| !row.unused.is_empty());
    rows.sort_by_key(|row| row.last_used.is_some());

    let whole = rows.iter().filter(|row| row.last_used.is_none()).count();
    let tools: usize = rows.iter().map(|row| row.unused.len()).sum();
    let young = rows
        .iter()
        .filter(|row| row.changed_at > Some(window.since))
        .count();
    let has_more = |row: &Row<'_>| {
        !fleet.snapshot.policy.servers[row.server]
            .capabilities
            .is_empty()
    };
    let columns = [
        column::text("granted_by"),
        column::text("grantee"),
        column::text("server"),
        column::flag("whole_grant"),
        column::list("unused_tools"),
        column::number("granted_tools").detail(),
        column::number("people"),
        column::time("last_used"),
        column::time("unchanged_since"),
    ];
    let table = Table::new(filter, fleet.revision(), columns, &rows, |row| {
        [
            json!(format!("{} {}", row.grantor.kind, row.grantor.name).trim_end()),
            json!(row.grantor.grantee),
            json!(row.server),
            json!(row.last_used.is_none()),
            json!(row.unused),
            json!(row.granted),
            json!(row.people),
            time(row.last_used),
            time(row.changed_at),
        ]
    });
    let since = rfc3339(window.since);
    let summary = match rows.len() {
        0 => format!("No granted tool has gone unused since {since:.10}."),
        _ => format!(
            "Nobody has called {} since {since:.10}. Of {}, {whole} can go and {} can be narrowed.",
            count(tools, "granted tool"),
            count(grants, "grant"),
            rows.len() - whole,
        ),
    };
    let young = (young > 0).then(|| {
        format!(
            "{} changed within that time, and may be too new to judge.",
            count(young, "grant")
        )
    });
    let unseen = "Only tool calls are reported, and some of these servers also offer resources, prompts or sampling.";
    table
        .covering(filter, window)
        .total("grants", grants)
        .total("unused_grants", whole)
        .total("unused_tools", tools)
        .findings(rows.len())
        .note(young)
        .note(rows.iter().any(has_more).then(|| unseen.to_owned()))
        .summary(summary)
}

fn granted<'a>(server: &'a Server, tools: &'a Tools) -> impl Iterator<Item = &'a str> {
    let listed = server.tools.iter();
    let granted =
        listed.filter(|(tool, rule)| server.allows(tool) && tools.cover(tool, Some(rule)));
    granted.map(|(tool, _)| tool.as_str())
}

/// Those that the filter asks about. One that applies to no device is unused too.
fn grantors<'a>(filter: &Filter, fleet: &'a Fleet) -> Vec<Grantor<'a>> {
    let (policy, audiences) = (&fleet.snapshot.policy, || fleet.audiences.iter());
    let mut all = Vec::new();
    if policy.profiles.is_none() {
        all.push(Grantor {
            kind: "everyone",
            name: "",
            grantee: None,
            servers: policy
                .servers
                .keys()
                .map(|name| (name, &Tools::All))
                .collect(),
            applies: vec![true; fleet.audiences.len()],
        });
    }
    for (name, profile) in policy.profiles.iter().flatten() {
        all.push(Grantor {
            kind: "profile",
            name: name.as_str(),
            grantee: None,
            servers: profile
                .servers
                .iter()
                .map(|(name, grant)| (name, &grant.tools))
                .collect(),
            applies: audiences().map(|it| it.profiles().contains(name)).collect(),
        });
    }
    let exceptions = fleet.snapshot.overrides.exceptions.iter();
    for (id, exception) in exceptions.filter(|(_, it)| it.expires_at > fleet.at) {
        all.push(Grantor {
            kind: "exception",
            name: id,
            grantee: match &exception.grantee {
                Grantee::User(name) | Grantee::Device(name) => Some(name),
                _ => None,
            },
            servers: vec![(&exception.server, &exception.tools)],
            applies: audiences().map(|it| it.exceptions().contains(id)).collect(),
        });
    }
    all.retain(|it| match &filter.profile {
        Some(name) => (it.kind, it.name) == ("profile", name.as_str()),
        None => !filter.narrows_fleet() || it.applies.contains(&true),
    });
    all
}
