//! The servers that machines have outside the policy, each with the way to approve or block it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use maud::{Markup, html};
use mcp_roster_policy::{Artifact, Blocks, ServerName, report::Sighting};

use super::{approving, server};
use crate::{
    api::Result,
    auth::Role,
    clock,
    console::{
        session::Session,
        view::{
            Page, Section,
            forms::{field, filters},
            widgets::{ROWS, ago, badge, brief, chips, counted, empty, page_of, table},
        },
        visit::Reply,
    },
    review::{
        Filter,
        shadow::{self, Shadow, VERDICTS, label},
    },
    tasks::blocking,
};

const PATH: &str = "/console/shadow";

/// What the whole fleet has outside shims.
pub struct Survey {
    /// Gravest first, and then those on most machines.
    servers: Vec<Found>,
    /// Those that have a finding.
    pub machines: u64,
}

/// One server, wherever it is and at whatever version.
struct Found {
    /// One of its sightings, with the gravest verdict that any has.
    sighting: Sighting,
    versions: BTreeSet<String>,
    hosts: BTreeSet<String>,
    machines: u64,
    since: u64,
}

pub async fn list(session: &Session) -> Result<Reply> {
    let Survey { mut servers, .. } = survey(session).await?;
    let current = session.registry.distributor.latest().await?;
    let blocks = Blocks::from_iter(current.overrides.blocks.values().cloned());
    let (is_clean, words) = (servers.is_empty(), session.field("q").to_lowercase());
    servers.retain(|found| {
        [label(&found.sighting), &found.sighting.name]
            .iter()
            .any(|text| text.to_lowercase().contains(&words))
    });
    let (shown, pages) = page_of(session, PATH, &servers, ROWS)?;
    let rows = shown.iter().map(|found| {
        let it = &found.sighting;
        // Machines say so only once they have the block and have looked again.
        let is_blocked = found.is_blocked_by(&blocks);
        [
            html! {
                code.name { (brief(label(it))) }
                small { (it.kind) @if !it.name.is_empty() { ", as " (brief(&it.name)) } @if !found.hosts.is_empty() { ", in " (brief(&Vec::from_iter(found.hosts.iter().cloned()).join(", "))) } }
            },
            badge(if is_blocked { "blocked" } else { &it.verdict }),
            chips(&found.versions),
            html! { a.unbroken href=(session.link_with("/console/review/shadow", &[("server", label(it))])) { (counted(found.machines, "machine")) } },
            ago(&clock::rfc3339(found.since)),
            if is_blocked { html! {} } else { found.actions(session, it.server.as_ref()) },
        ]
    });
    Page::of(Section::Shadow)
        .lead("Servers that machines have configured or run, and that the policy does not approve.")
        .actions(html! { a.button href=(session.link("/console/review/shadow")) { "By machine" } })
        .body(html! {
            @if !is_clean { (filters(session, PATH, "Search", field("q", "Package, address or name").line(session))) }
            div.card {
                @if is_clean {
                    (empty("No machine reports a shadow server", "Enrolled machines report what their hosts have configured when they sync. To see stray processes too, run the watcher on them:", Some("roster watch")))
                } @else if servers.is_empty() {
                    (empty("No shadow server matches", "Try a part of its package's name.", None))
                } @else {
                    (table(&["Server", "Verdict", "Versions", "Where", "First seen", ""], rows)) (pages)
                }
            }
        })
}

pub async fn survey(session: &Session) -> Result<Survey> {
    let filter = Filter::everything(clock::now());
    let (fleet, seen) = shadow::read(&session.registry.reviewer, &filter, VERDICTS).await?;
    Ok(blocking(move || Survey::of(&shadow::shadows(&filter, &fleet, &seen))).await)
}

impl Survey {
    /// How many servers call for action.
    pub fn unapproved(&self) -> u64 {
        self.servers
            .iter()
            .filter(|found| is_finding(&found.sighting))
            .count() as u64
    }

    /// `shadows` are gravest first.
    fn of(shadows: &[Shadow<'_>]) -> Self {
        let mut alike: BTreeMap<_, Vec<&Shadow<'_>>> = BTreeMap::new();
        for shadow in shadows {
            let it = &shadow.seen.sighting;
            alike.entry((&it.kind, label(it))).or_default().push(shadow);
        }
        let mut servers = Vec::from_iter(alike.values().map(|shadows| {
            let sightings = || shadows.iter().map(|shadow| &shadow.seen.sighting);
            let distinct = |texts: BTreeSet<&String>| {
                texts
                    .into_iter()
                    .filter(|text| !text.is_empty())
                    .cloned()
                    .collect()
            };
            Found {
                sighting: shadows[0].seen.sighting.clone(),
                versions: distinct(sightings().filter_map(|it| it.version.as_ref()).collect()),
                hosts: distinct(sightings().map(|it| &it.host).collect()),
                machines: machines(shadows.iter().copied()),
                since: shadows
                    .iter()
                    .map(|shadow| shadow.began_at)
                    .min()
                    .unwrap_or_default(),
            }
        }));
        servers.sort_by_key(|found| (gravity(&found.sighting), u64::MAX - found.machines));
        let machines = machines(
            shadows
                .iter()
                .filter(|shadow| is_finding(&shadow.seen.sighting)),
        );
        Self { servers, machines }
    }
}

impl Found {
    /// Whether every version that was seen is blocked.
    fn is_blocked_by(&self, blocks: &Blocks) -> bool {
        let Some(name) = self.sighting.identifier.as_deref() else {
            return false;
        };
        let covers = |version: Option<&str>| {
            let artifact = match self.sighting.kind.as_str() {
                "npm" => Artifact::Npm(name, version),
                "pypi" => Artifact::Pypi(name, version),
                "oci" => Artifact::Oci(name, version),
                _ => Artifact::Url(name),
            };
            blocks.find(artifact).is_some()
        };
        covers(None) && self.versions.iter().all(|version| covers(Some(version)))
    }

    fn actions(&self, session: &Session, known: Option<&ServerName>) -> Markup {
        let it = &self.sighting;
        let target = approving::source_key(&it.kind).zip(it.identifier.as_deref());
        let approval = approving::link(
            session,
            &it.name,
            &it.kind,
            it.identifier.as_deref(),
            it.version.as_deref(),
        );
        // Blocking every version of an approved server would stop its pin too.
        let versions = known.and(it.version.as_deref()).unwrap_or_default();
        html! { div.actions {
            @match (known, approval) {
                (Some(name), _) => { a.button.small href=(session.link(&server::path(name))) { "See " (name.as_str()) } }
                (None, Some(link)) => { a.button.small href=(link) { "Approve…" } }
                (None, None) => {}
            }
            @if let Some((kind, target)) = target.filter(|_| session.may(Role::Publisher)) {
                a.button.small href=(session.link_with("/console/block/preview", &[("kind", kind), ("target", target), ("versions", versions)])) { "Block…" }
            }
        } }
    }
}

fn gravity(sighting: &Sighting) -> Option<usize> {
    VERDICTS
        .iter()
        .position(|verdict| *verdict == sighting.verdict)
}

fn is_finding(sighting: &Sighting) -> bool {
    VERDICTS[..3].contains(&sighting.verdict.as_str())
}

fn machines<'a, 'b: 'a>(shadows: impl Iterator<Item = &'a Shadow<'b>>) -> u64 {
    HashSet::<usize>::from_iter(shadows.map(|shadow| shadow.member)).len() as u64
}
