//! Taking in reports, and answering the review's queries, with 10,000 devices and 5 million calls.

use std::{thread, time::Instant};

use mcp_roster_e2e::{Crowd, Org, Postgres};
use reqwest::Method;
use serde_json::json;

use crate::quantile;

const DEVICES: usize = 10_000;
const CALLS_EACH: usize = 500;
const ROUNDS: usize = 5;
const PROMISE_MS: f64 = 300.0;
const PROMISED_EVENTS: f64 = 20_000.0;

const ROUTES: &[&str] = &[
    "/v1/review/who",
    "/v1/review/who?server=server-0",
    "/v1/review/who?server=server-0&since=14d",
    "/v1/review/who?server=server-0&tool=handle_item_3",
    "/v1/review/who?user=user-77@example.com",
    "/v1/review/who?package=rare",
    "/v1/review/who?package=rare&at=tuesday",
    "/v1/review/who?package=common",
    "/v1/review/shadow",
    "/v1/review/drift",
    "/v1/review/drift?at=15d",
    "/v1/review/unused",
    "/v1/review/unused?at=15d&group=team-3",
    "/v1/review/reach",
    "/v1/review/reach?at=15d&group=team-3",
    "/v1/review/trifecta",
    "/v1/review/budget",
    "/v1/review/budget?by=tool&max_tokens=5000",
    "/v1/review/history",
    "/v1/review/history?server=server-0&at=15d",
    "/v1/review/history?user=user-77@example.com",
    "/v1/review/report",
];

/// The console's. `DEVICE` stands for one device's id.
const PAGES: &[&str] = &[
    "/",
    "/console/inbox",
    "/console/servers",
    "/console/servers/server-0",
    "/console/servers/server-0/changes",
    "/console/shadow",
    "/console/blocks",
    "/console/block/preview?kind=npm&target=rare",
    "/console/devices",
    "/console/devices?q=laptop-7777",
    "/console/devices/DEVICE",
    "/console/rollout",
    "/console/review/who?server=server-0",
    "/console/review/shadow",
    "/console/audit",
    "/console/audit?action=policy",
];

struct Figures {
    /// Each load's name, and its events a second.
    rates: Vec<(String, f64)>,
    /// Each request's name, and its times in milliseconds.
    times: Vec<(String, Vec<f64>)>,
}

pub fn run() {
    let sqlite = measure(&Crowd::enrol(Org::builder(), DEVICES));
    let postgres = Postgres::start();
    let postgres = measure(&Crowd::enrol(
        Org::builder().database(&postgres.url()),
        DEVICES,
    ));

    println!(
        "\n| Events taken in a second | SQLite | PostgreSQL | Slower / 20,000 |\n|---|---|---|---|"
    );
    for ((load, one), (_, other)) in sqlite.rates.iter().zip(&postgres.rates) {
        println!(
            "| {load} | {one:.0} | {other:.0} | {:.1} |",
            one.min(*other) / PROMISED_EVENTS
        );
    }
    println!(
        "\n| {DEVICES} devices, {} calls: median (worst) of {ROUNDS}, ms | SQLite | PostgreSQL | Slower median / 300 ms |\n|---|---|---|---|",
        DEVICES * CALLS_EACH
    );
    for ((request, one), (_, other)) in sqlite.times.iter().zip(&postgres.times) {
        let cell = |times| format!("{:.0} ({:.0})", quantile(times, 0.5), quantile(times, 1.0));
        let slower = quantile(one, 0.5).max(quantile(other, 0.5));
        println!(
            "| {request} | {} | {} | {:.2} |",
            cell(one),
            cell(other),
            slower / PROMISE_MS
        );
    }
}

fn measure(crowd: &Crowd) -> Figures {
    let rate = |load: &dyn Fn() -> u64| {
        let began = Instant::now();
        load() as f64 / began.elapsed().as_secs_f64()
    };
    let history = rate(&|| crowd.report_history(CALLS_EACH));
    let mut rates = vec![("Two months from each device".to_owned(), history)];
    crowd.block("stray-mcp-1");
    let mut times = Vec::from_iter(ROUTES.iter().map(|route| {
        let rounds = (0..ROUNDS).map(|_| milliseconds(|| drop(crowd.org.admin.fetch(route))));
        (format!("`{route}`"), rounds.collect())
    }));
    let (console, devices) = (
        crowd.org.admin.console(),
        crowd.org.admin.get("/v1/devices?limit=1"),
    );
    times.extend(PAGES.iter().map(|page| {
        let path = page.replace("DEVICE", devices["items"][0]["id"].as_str().unwrap());
        let rounds = (0..ROUNDS).map(|_| milliseconds(|| drop(console(&path))));
        (format!("`{page}`"), rounds.collect())
    }));
    let mut policy = crowd.org.admin.get("/v1/policy");
    policy["profiles"]["everyone"]["servers"]["server-0"] = json!("read");
    let plan = || {
        crowd
            .org
            .admin
            .request(Method::POST, "/v1/policy/plan", Some(policy.clone()))
    };
    let rounds = (0..ROUNDS).map(|_| milliseconds(|| drop(plan())));
    times.push((
        "A plan that takes tools from everyone".to_owned(),
        rounds.collect(),
    ));
    for calls in [100, 20] {
        let batches = rate(&|| crowd.report_calls(DEVICES / 2, calls));
        rates.push((format!("Batches of {calls} calls"), batches));
    }
    let publishes = thread::scope(|scope| {
        let load = scope.spawn(|| crowd.report_calls(DEVICES / 2, 100));
        let mut rounds = Vec::new();
        while rounds.len() < 50 && (rounds.is_empty() || !load.is_finished()) {
            rounds.push(milliseconds(|| {
                crowd.block(&format!("bad-{}", rounds.len()))
            }));
        }
        rounds
    });
    times.push(("A publish, while reports pour in".to_owned(), publishes));
    Figures { rates, times }
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}
