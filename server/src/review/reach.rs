//! Which outside services agents can reach, through which server, and who.

use std::collections::{BTreeMap, BTreeSet};

use mcp_roster_policy::{
    Access, Mode, ProfileName, ServerName, analysis::outside_host, review::Answer,
};
use serde_json::json;

use super::{
    Filter, Fleet, Key, Query, Result, Reviewer, Table,
    census::Census,
    column, count,
    shadow::{self, Shadow},
};
use crate::tasks::blocking;

pub const QUERY: Query = Query {
    name: "reach",
    question: "Which outside services can agents reach, through which server, and who?",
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

/// Every verdict on a server that no shim stands in front of.
const UNGOVERNED: &[&str] = &[
    "approved",
    "drifted",
    "unapproved",
    "blocked",
    "development",
];
const UNKNOWN: &str = "unknown";

/// One way to one service. Rows are in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Route {
    is_observed: bool,
    is_unknown: bool,
    service: String,
    server: String,
    /// Nothing is known of what a server outside a shim may do.
    access: Option<Access>,
}

/// Who has a route: whole cohorts if it is approved, and single machines if it is observed.
#[derive(Default)]
struct Takers {
    cohorts: Vec<usize>,
    places: BTreeSet<usize>,
}

async fn answer(reviewer: &Reviewer, filter: Filter) -> Result<Answer> {
    let (fleet, seen) = shadow::read(reviewer, &filter, UNGOVERNED).await?;
    Ok(blocking(move || table(&filter, &fleet, &shadow::shadows(&filter, &fleet, &seen))).await)
}

fn table(filter: &Filter, fleet: &Fleet, shadows: &[Shadow<'_>]) -> Answer {
    let census = Census::new(fleet, filter);
    let mut routes = approved(filter, fleet, &census);
    add_observed(&mut routes, fleet, shadows);
    let routes = Vec::from_iter(routes);

    let distinct = |is_observed, is_unknown| {
        let routes = routes.iter().map(|(route, _)| route);
        let alike =
            routes.filter(|it| (it.is_observed, it.is_unknown) == (is_observed, is_unknown));
        BTreeSet::from_iter(alike.map(|it| if is_unknown { &it.server } else { &it.service }))
    };
    let (services, silent) = (distinct(false, false), distinct(false, true).len());
    let (observed, opaque) = (distinct(true, false), distinct(true, true).len());
    let writable = routes
        .iter()
        .filter(|(it, _)| it.access == Some(Access::Write) && !it.is_unknown);
    let writable = BTreeSet::from_iter(writable.map(|(route, _)| &route.service)).len();
    let unapproved = observed.difference(&services).count();
    let is_audited =
        |(audience, _): &(_, _)| fleet.snapshot.policy.mode_of(audience).0 == Mode::Audit;
    let advice = "List a server's services under `reaches` in its entry, or write `reaches: []` if it has none.";
    let audit = "In audit mode every tool goes through, so its servers count as `write`.";

    let columns = [
        column::text("status"),
        column::text("service"),
        column::text("server"),
        column::text("access"),
        column::number("people"),
        column::number("machines"),
        column::list("who"),
        column::list("profiles").detail(),
    ];
    let cells = |(route, takers): &(Route, Takers)| {
        let crowd = census.crowd(
            census
                .places(&takers.cohorts)
                .chain(takers.places.iter().copied()),
        );
        let profiles = fleet.snapshot.policy.profiles.as_ref();
        let name = route.server.parse::<ServerName>().ok();
        let mut granting = census.profiles(&takers.cohorts);
        granting.retain(|profile| {
            let profile = profile
                .parse::<ProfileName>()
                .ok()
                .and_then(|it| profiles?.get(&it));
            profile
                .zip(name.as_ref())
                .is_some_and(|(it, name)| it.servers.contains_key(name))
        });
        [
            json!(if route.is_observed {
                "observed"
            } else {
                "approved"
            }),
            json!(route.service),
            json!(route.server),
            route.access.map_or(json!(UNKNOWN), |access| json!(access)),
            json!(crowd.people),
            json!(crowd.machines),
            json!(crowd.who),
            json!(granting),
        ]
    };
    Table::new(filter, fleet.revision(), columns, &routes, cells)
        .covering(filter, shadow::window(filter))
        .total("approved_services", services.len())
        .total("writable_services", writable)
        .total("observed_services", unapproved)
        .total("unknown_servers", silent + opaque)
        .findings(unapproved + silent + opaque)
        .note((silent > 0).then(|| advice.to_owned()))
        .note(
            census
                .cohorts
                .iter()
                .any(is_audited)
                .then(|| audit.to_owned()),
        )
        .summary(summary(
            services.len(),
            writable,
            unapproved,
            [silent, opaque],
        ))
}

fn summary(approved: usize, writable: usize, observed: usize, unknown: [usize; 2]) -> String {
    let services = |number| count(number, "outside service");
    let mut words = match (approved, writable) {
        (0, _) => "No approved server is known to reach an outside service.".to_owned(),
        (_, 0) => format!(
            "Approved servers reach {}, only to read.",
            services(approved)
        ),
        _ => format!(
            "Approved servers reach {}, {writable} with write access.",
            services(approved)
        ),
    };
    if observed > 0 {
        words += &format!(
            " Servers seen outside a shim reach {} without approval.",
            services(observed)
        );
    }
    let unknown = unknown
        .into_iter()
        .zip(["approved server", "observed server"]);
    let unknown = unknown.filter(|(number, _)| *number > 0);
    let unknown = Vec::from_iter(unknown.map(|(number, noun)| count(number, noun)));
    if !unknown.is_empty() {
        words += &format!(" The reach of {} is unknown.", unknown.join(" and "));
    }
    words
}

fn approved(filter: &Filter, fleet: &Fleet, census: &Census<'_>) -> BTreeMap<Route, Takers> {
    let mut holders: BTreeMap<(&ServerName, Access), Vec<usize>> = BTreeMap::new();
    for (cohort, (audience, _)) in census.cohorts.iter().enumerate() {
        for (name, holding) in census.holdings(audience) {
            if filter.admits_server(name.as_str())
                && let Some(access) = holding.access()
            {
                holders.entry((name, access)).or_default().push(cohort);
            }
        }
    }
    let mut routes = BTreeMap::new();
    for ((name, access), cohorts) in holders {
        let server = &fleet.snapshot.policy.servers[name];
        if server.reaches_nothing() {
            continue;
        }
        for route in Route::each(server.services(), name.as_str(), Some(access)) {
            let (cohorts, places) = (cohorts.clone(), BTreeSet::new());
            routes.insert(route, Takers { cohorts, places });
        }
    }
    routes
}

fn add_observed(routes: &mut BTreeMap<Route, Takers>, fleet: &Fleet, shadows: &[Shadow<'_>]) {
    for alike in shadows.chunk_by(|a, b| std::ptr::eq(a.seen, b.seen)) {
        let sighting = &alike[0].seen.sighting;
        let label = shadow::label(sighting);
        let entry = sighting
            .server
            .as_ref()
            .and_then(|name| fleet.snapshot.policy.servers.get(name));
        let services = match sighting.kind.as_str() {
            "remote" => outside_host(label).into_iter().collect(),
            _ if entry.is_some_and(|entry| entry.reaches_nothing()) => continue,
            _ => entry.map(|entry| entry.services()).unwrap_or_default(),
        };
        for route in Route::each(services, label, None) {
            routes
                .entry(route)
                .or_default()
                .places
                .extend(alike.iter().map(|it| it.member));
        }
    }
}

impl Route {
    /// One for each service, or a single unknown one if there is none.
    fn each(
        services: BTreeSet<String>,
        server: &str,
        access: Option<Access>,
    ) -> impl Iterator<Item = Self> {
        let is_unknown = services.is_empty();
        let services = services
            .into_iter()
            .chain(is_unknown.then(|| UNKNOWN.to_owned()));
        services.map(move |service| Self {
            is_observed: access.is_none(),
            is_unknown,
            service,
            server: server.to_owned(),
            access,
        })
    }
}
