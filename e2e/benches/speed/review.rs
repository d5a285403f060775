//! Taking in reports, and answering the review's queries, with 10,000 devices and 5 million calls.

use std::{env, thread, time::Instant};

use mcp_roster_e2e::{Crowd, Org, OrgBuilder, Postgres};
use reqwest::Method;
use serde_json::json;

use crate::{
    quantile,
    table::{Target, heading},
};

const DEVICES: usize = 10_000;
const SERVERS: usize = 100;
const MEAN_CALLS: usize = 500;
/// After the first.
const ROUNDS: usize = 5;
const PROMISE_MS: f64 = 300.0;
const PROMISED_EVENTS: f64 = 20_000.0;

const ROUTES: &[&str] = &[
    "/v1/review/who",
    "/v1/review/who?server=server-0",
    "/v1/review/who?server=server-0&since=14d",
    "/v1/review/who?server=server-0&tool=get_issue",
    "/v1/review/who?tool=create_issue",
    "/v1/review/who?user=user-77@example.com",
    "/v1/review/who?package=rare",
    "/v1/review/who?package=rare&at=tuesday",
    "/v1/review/who?package=common",
    "/v1/review/who?package=common&at=tuesday",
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
    "/console/review/who?package=common",
    "/console/review/shadow",
    "/console/review/unused",
    "/console/audit",
    "/console/audit?action=policy",
];

#[derive(Default)]
struct Figures {
    /// Each load's name, and its events a second.
    rates: Vec<(String, f64)>,
    /// Each request's name, and its times in milliseconds.
    times: Vec<(String, Vec<f64>)>,
}

/// `ROSTER_BENCH_DEVICES` gives it another size.
pub fn run() {
    let devices = env::var("ROSTER_BENCH_DEVICES").map_or(DEVICES, |it| it.parse().unwrap());
    let (began, postgres) = (Instant::now(), Postgres::start());
    let say = |step: &str| eprintln!("review, {:.0} s: {step}", began.elapsed().as_secs_f64());
    say("enrolling on both databases");
    let [sqlite, postgres] = thread::scope(|scope| {
        let enrol = |org: OrgBuilder| scope.spawn(move || Crowd::enrol(org, devices, SERVERS));
        let both = [Org::builder(), Org::builder().database(&postgres.url())].map(enrol);
        both.map(|crowd| crowd.join().unwrap())
    });
    let sqlite = measure(sqlite, devices, &|step| say(&format!("SQLite: {step}")));
    let postgres = measure(postgres, devices, &|step| {
        say(&format!("PostgreSQL: {step}"))
    });

    heading("Events taken in a second | SQLite | PostgreSQL | Slower / 20,000 | Target");
    for ((load, one), (_, other)) in sqlite.rates.iter().zip(&postgres.rates) {
        let ratio = Target::AtLeast(1.0).beside(one.min(*other) / PROMISED_EVENTS);
        println!("| {load} | {one:.0} | {other:.0} | {ratio} |");
    }
    heading(&format!(
        "{devices} devices, {} calls: the first request after a start, and the median of the next {ROUNDS}, ms \
         | SQLite | PostgreSQL | Slower median | Target",
        devices * MEAN_CALLS
    ));
    for ((request, one), (_, other)) in sqlite.times.iter().zip(&postgres.times) {
        let [[a, b], [c, d]] = [one, other].map(|times| [times[0], quantile(&times[1..], 0.5)]);
        let slowest = Target::AtMost(PROMISE_MS).beside(b.max(d));
        println!("| {request} | {a:.0}, {b:.0} | {c:.0}, {d:.0} | {slowest} |");
    }
}

fn measure(mut crowd: Crowd, devices: usize, say: &dyn Fn(&str)) -> Figures {
    let mut figures = Figures::default();
    let mut rate = |name: &str, load: &dyn Fn() -> u64| {
        let began = Instant::now();
        let rate = load() as f64 / began.elapsed().as_secs_f64();
        say(&format!("{name}: {rate:.0} events a second"));
        figures.rates.push((name.to_owned(), rate));
    };
    say("reporting two months");
    rate("Two months from each device", &|| {
        crowd.report_history(MEAN_CALLS)
    });
    rate("Batches of 100 calls", &|| {
        crowd.report_calls(devices / 4, 100)
    });
    rate("Batches of 20 calls", &|| {
        crowd.report_calls(devices / 2, 20)
    });

    let mut time = |name: &str, request: &mut dyn FnMut()| {
        let times = Vec::from_iter((0..=ROUNDS).map(|_| milliseconds(&mut *request)));
        say(&format!("{name}: {times:.0?} ms"));
        figures.times.push((name.to_owned(), times));
    };
    // Every device is then behind, which is the most that `drift` can have to say.
    crowd.block("stray-mcp-1");
    for route in ROUTES {
        crowd.restart();
        time(&format!("`{route}`"), &mut || {
            drop(crowd.org.admin.fetch(route))
        });
    }
    let newest = crowd.org.admin.get("/v1/devices?limit=1");
    for page in PAGES {
        crowd.restart();
        let path = page.replace("DEVICE", newest["items"][0]["id"].as_str().unwrap());
        let console = crowd.org.admin.console();
        time(&format!("`{page}`"), &mut || drop(console(&path)));
    }
    let mut policy = crowd.org.admin.get("/v1/policy");
    policy["profiles"]["everyone"]["servers"]["server-0"] = json!("read");
    policy.as_object_mut().unwrap().remove("locks");
    crowd.restart();
    time("A plan that takes tools from everyone", &mut || {
        let admin = &crowd.org.admin;
        admin.request(Method::POST, "/v1/policy/plan", Some(policy.clone()));
    });
    thread::scope(|scope| {
        scope.spawn(|| crowd.report_calls(devices / 4, 100));
        let mut blocks = 0;
        time("A publish, while reports pour in", &mut || {
            blocks += 1;
            crowd.block(&format!("bad-{blocks}"));
        });
    });
    figures
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}
