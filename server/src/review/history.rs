//! How servers' permissions changed, who approved that, and what was in force on a date.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use mcp_roster_policy::{
    ChangeKind, Contents, Digest, Grantee, Policy, ServerName,
    analysis::{Amendment, Chronicle, Party, Revised},
    review::Answer,
};
use serde_json::json;

use super::{
    Filter, Fleet, Key, Query, Result, Reviewer, Table, census::Census, column, count, time,
};
use crate::{
    clock::rfc3339,
    distribution::Snapshot,
    store::{Origin, RevisionRecord, patiently},
    tasks::blocking,
};

pub const QUERY: Query = Query {
    name: "history",
    question: "How did permissions change, who approved it, and what was in force?",
    takes: &[
        Key::Profile,
        Key::Group,
        Key::User,
        Key::Device,
        Key::Server,
        Key::Since,
    ],
    answer: |reviewer, filter| Box::pin(answer(reviewer, filter)),
};

/// All that the answer is made from.
struct Sources {
    snapshot: Arc<Snapshot>,
    /// Only if the filter leaves some devices out.
    fleet: Option<Arc<Fleet>>,
    /// Oldest first.
    revisions: Vec<(RevisionRecord, Revised)>,
    origins: HashMap<u64, Origin>,
    contents: HashMap<Digest, Arc<Contents>>,
}

/// With no revision, it says what was in force.
type Row<'a> = (Option<&'a RevisionRecord>, Amendment);

async fn answer(reviewer: &Reviewer, filter: Filter) -> Result<Answer> {
    let (snapshot, fleet) = match filter.narrows_fleet() {
        true => reviewer
            .fleet(&filter)
            .await
            .map(|it| (it.snapshot.clone(), Some(it)))?,
        false => (reviewer.snapshot(&filter).await?, None),
    };
    let (store, revision) = (&reviewer.store, snapshot.head.revision);
    let revised = patiently(store.revised(revision, filter.server.as_deref()));
    let (revisions, origins) = tokio::try_join!(revised, store.origins(0..=revision))?;
    let is_blocking = !snapshot.overrides.blocks.is_empty();
    let (revisions, locks) = blocking(move || {
        let locks = locks_under_blocks(&revisions, is_blocking);
        (revisions, locks)
    })
    .await;
    let contents = reviewer.contents(locks).await?;
    let sources = Sources {
        snapshot,
        fleet,
        revisions,
        origins,
        contents,
    };
    Ok(blocking(move || table(&filter, &sources)).await)
}

/// The locks that were in force when a block came or went, or that are now if one stands.
fn locks_under_blocks(revisions: &[(RevisionRecord, Revised)], is_blocking: bool) -> Vec<Digest> {
    let (mut chronicle, mut locks) = (Chronicle::default(), HashSet::new());
    if revisions.iter().any(|(_, revised)| revised.has_blocks()) {
        for (_, revised) in revisions {
            chronicle.follow(revised);
            if revised.has_blocks() {
                locks.extend(chronicle.locks());
            }
        }
        locks.extend(chronicle.locks().filter(|_| is_blocking));
    }
    locks.into_iter().collect()
}

fn table(filter: &Filter, sources: &Sources) -> Answer {
    let Sources {
        snapshot, origins, ..
    } = sources;
    let mut rows = rows(filter, sources);
    if let Some(fleet) = &sources.fleet {
        keep_those_of(&mut rows, filter, fleet);
    }
    let changes = rows
        .iter()
        .filter_map(|(record, _)| Some(record.as_ref()?.revision));
    let revisions = BTreeSet::from_iter(changes.clone());
    let approved = revisions
        .iter()
        .filter_map(|revision| origins.get(revision));
    let approved = approved
        .filter(|origin| !origin.approved_by.is_empty())
        .count();
    let (changes, revision) = (changes.count(), snapshot.head.revision);

    let columns = [
        column::time("time"),
        column::number("revision"),
        column::text("server"),
        column::text("for"),
        column::text("event"),
        column::text("what"),
        column::text("author"),
        column::list("approved_by"),
        column::number("proposal").detail(),
        column::text("commit").detail(),
        column::text("commit_author").detail(),
    ];
    let cells = |(record, amendment): &Row<'_>| {
        let origin = record.and_then(|record| origins.get(&record.revision));
        let event = match (record, amendment.kind) {
            (None, _) => "in force",
            (_, ChangeKind::Added) => "added",
            (_, ChangeKind::Removed) => "removed",
            _ => "changed",
        };
        [
            time(record.map_or(filter.at, |record| record.created_at)),
            json!(record.map_or(revision, |record| record.revision)),
            json!(amendment.server.as_ref().map_or("*", ServerName::as_str)),
            json!(amendment.party.to_string()),
            json!(event),
            json!(amendment.detail),
            json!(record.map(|record| &record.author)),
            json!(origin.map_or(&[][..], |origin| &origin.approved_by[..])),
            json!(origin.and_then(|origin| origin.proposal)),
            json!(origin.and_then(|origin| origin.provenance.commit.as_ref())),
            json!(origin.and_then(|origin| origin.provenance.commit_author.as_ref())),
        ]
    };
    let entry = filter.server.as_ref().and_then(|name| {
        snapshot
            .policy
            .servers
            .get(&name.parse::<ServerName>().ok()?)
    });
    let standing = match (&filter.server, entry) {
        (Some(name), Some(entry)) => format!(", in which {name} was {}", entry.launch),
        (Some(name), None) => format!(", which had no server `{name}`"),
        (None, _) => String::new(),
    };
    let mut answer = Table::new(filter, revision, columns, &rows, cells)
        .total("changes", changes)
        .total("revisions", revisions.len())
        .total("approved_revisions", approved)
        .total("entry", json!(entry))
        .summary(format!(
            "On {:.10}, revision {revision} was in force{standing}. {} came in {}, {approved} of those with a second person's approval.",
            rfc3339(filter.at),
            count(changes, "change"),
            count(revisions.len(), "revision"),
        ));
    answer.since = filter.since.map(rfc3339);
    answer
}

/// What was in force, if the question is about one server or the past; then the changes, newest first.
fn rows<'a>(filter: &Filter, sources: &'a Sources) -> Vec<Row<'a>> {
    let contents = |digest| sources.contents.get(&digest).map(Arc::as_ref);
    let (mut chronicle, mut parts) = (Chronicle::default(), Vec::new());
    for (record, revised) in &sources.revisions {
        chronicle.follow(revised);
        if filter.since.is_none_or(|since| record.created_at >= since) {
            let mut amendments = chronicle.amendments(revised, contents);
            // Before the first revision there was no server for everyone to get.
            let is_void = |it: &Amendment| record.revision == 1 && it.kind == ChangeKind::Removed;
            amendments.retain(|it| !is_void(it));
            parts.push((Some(record), amendments));
        }
    }
    if filter.server.is_some() || filter.day.is_some() || filter.at < filter.now {
        let Snapshot {
            policy, overrides, ..
        } = &*sources.snapshot;
        let mut wanted = Policy::default();
        let servers = policy
            .servers
            .iter()
            .filter(|(name, _)| filter.admits_server(name.as_str()));
        wanted.servers = servers
            .map(|(name, it)| (name.clone(), it.clone()))
            .collect();
        (wanted.settings, wanted.profiles) = (policy.settings.clone(), policy.profiles.clone());
        if !wanted.servers.is_empty() {
            let whole = Revised::whole(wanted, overrides.clone(), filter.at);
            parts.push((None, chronicle.amendments(&whole, contents)));
        }
    }
    let rows = parts.into_iter().rev();
    let rows = rows.flat_map(|(record, all)| all.into_iter().map(move |it| (record, it)));
    let mut rows = Vec::from_iter(rows.filter(|(_, it)| {
        it.server
            .iter()
            .all(|name| filter.admits_server(name.as_str()))
    }));
    if rows.iter().all(|(_, it)| it.server.is_none())
        && filter.server.is_some()
        && filter.since.is_none()
    {
        rows.clear();
    }
    rows
}

/// Keeps what was done to the profiles and exceptions that these devices have, and to the servers that those name.
fn keep_those_of(rows: &mut Vec<Row<'_>>, filter: &Filter, fleet: &Fleet) {
    let census = Census::new(fleet, filter);
    let audiences = || census.cohorts.iter().map(|(audience, _)| audience);
    let profiles = match &filter.profile {
        Some(name) => BTreeSet::from([name]),
        None => audiences().flat_map(|it| it.profiles()).collect(),
    };
    let users = fleet
        .members
        .iter()
        .filter_map(|it| Some(it.user.as_ref()?.to_lowercase()));
    let users =
        HashSet::<String>::from_iter(users.chain(filter.user.as_deref().map(str::to_lowercase)));
    rows.retain(|(_, it)| match &it.party {
        Party::All => true,
        Party::Profile(name) => profiles.contains(name),
        Party::Exception(Grantee::User(user)) => users.contains(&user.to_lowercase()),
        Party::Exception(Grantee::Device(id)) => fleet.place(id).is_some(),
        Party::Exception(_) => false,
    });
    if fleet.snapshot.policy.profiles.is_some() {
        let own = rows.iter().filter(|(_, it)| it.party != Party::All);
        let mut named = BTreeSet::from_iter(own.filter_map(|(_, it)| it.server.clone()));
        let granting = profiles
            .iter()
            .filter_map(|name| fleet.snapshot.policy.profiles.as_ref()?.get(*name));
        named.extend(granting.flat_map(|profile| profile.servers.keys().cloned()));
        rows.retain(|(_, it)| it.server.iter().all(|name| named.contains(name)));
    }
}
