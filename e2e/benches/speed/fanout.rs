//! A revocation's way to 10,000 devices that hold long polls over TLS, and the registry's memory.

use std::{
    env, fs, process,
    time::{Duration, Instant},
};

use mcp_roster_e2e::Org;
use rustix::process::{Resource, getrlimit, setrlimit};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc::{UnboundedSender, unbounded_channel},
    time::sleep,
};

use crate::{
    line::{self, Exchange, Line},
    quantile,
    rig::{self, cpu_seconds},
    table::{Target, heading},
};

const DEVICES: usize = 10_000;
const TEAMS: usize = 40;
const SERVERS: usize = 100;
const ROUNDS: usize = 5;

/// A revision, and when a device had its lease and then its policy.
type Arrival = (u64, [Instant; 2]);

/// `ROSTER_BENCH_DEVICES` gives it another size.
pub fn run() {
    let devices = env::var("ROSTER_BENCH_DEVICES").map_or(DEVICES, |it| it.parse().unwrap());
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    setrlimit(Resource::Nofile, files).unwrap();
    let mut org = Org::start();
    org.admin.publish(policy());
    eprintln!("fanout: enrolling {devices} devices");
    let tokens = line::enrol(&org, devices, TEAMS);
    org.restart_logging_to("log");

    let (exchange, mut rounds) = (Exchange::of(&org), [Vec::new(), Vec::new()]);
    let spent = || [org.registry.handle().pid, process::id()].map(cpu_seconds);
    let [started, connected, ended] = line::runtime().block_on(async {
        eprintln!("fanout: connecting");
        let started = spent();
        let (sender, mut arrivals) = unbounded_channel();
        for token in &tokens {
            tokio::spawn(follow(exchange.open(token).await, sender.clone()));
            arrivals.recv().await.unwrap().unwrap();
        }
        let connected = spent();
        for round in 0..ROUNDS {
            let mut admin = exchange.open(&org.admin.token()).await;
            let waiting = format!("\nroster_long_polls {}\n", tokens.len());
            while !metrics(&mut admin).await.contains(&waiting) {
                sleep(Duration::from_millis(100)).await;
            }
            let began = Instant::now();
            let published = admin
                .json(&format!("DELETE /v1/servers/server-{round}"), "")
                .await;
            let mut times = [Vec::new(), Vec::new()];
            for _ in &tokens {
                let (revision, moments) = arrivals.recv().await.unwrap().expect("a device failed");
                assert_eq!(revision, published["revision"]);
                for (times, moment) in times.iter_mut().zip(moments) {
                    times.push((moment - began).as_secs_f64() * 1e3);
                }
            }
            for (rounds, times) in rounds.iter_mut().zip(times) {
                rounds.push(quantile(&times, 0.99));
            }
        }
        [started, connected, spent()]
    });

    heading(&format!(
        "A revocation, with {devices} devices long-polling over TLS from the same cores | Median of {ROUNDS} rounds | Worst | Target"
    ));
    let [leases, policies] = rounds.map(|times| [0.5, 1.0].map(|share| quantile(&times, share)));
    let worst = Target::AtMost(1_000.0).beside(leases[1]);
    println!(
        "| 99% hold the new lease, ms | {:.1} | {worst} |",
        leases[0]
    );
    println!(
        "| 99% have downloaded its policy too, ms | {:.1} | {:.1} | |",
        policies[0], policies[1]
    );
    let status = fs::read_to_string(format!("/proc/{}/status", org.registry.handle().pid)).unwrap();
    let peak = status
        .split_once("VmHWM:")
        .unwrap()
        .1
        .split_whitespace()
        .next();
    let peak = Target::AtMost(600.0).beside(peak.unwrap().parse::<f64>().unwrap() / 1_024.0);
    println!("| The registry's peak resident memory, MiB | | {peak} |");

    heading("CPU for each device, µs | The registry | The load generator");
    for (work, from, to, times) in [
        (
            "Connecting, with a full handshake, a first lease and a policy",
            started,
            connected,
            1,
        ),
        (
            "A revocation, with its lease, its policy and the next long poll",
            connected,
            ended,
            ROUNDS,
        ),
    ] {
        let [ours, theirs] =
            [0, 1].map(|it| (to[it] - from[it]) * 1e6 / (times * tokens.len()) as f64);
        println!("| {work} | {ours:.0} | {theirs:.0} |");
    }
}

/// Does as an agent does: takes each new lease, downloads its policy, and waits for the next.
async fn follow(mut line: Line, arrivals: UnboundedSender<Option<Arrival>>) {
    /// Says so when the task ends, which only a failure or the end of the run makes it do.
    struct Sender(UnboundedSender<Option<Arrival>>);
    impl Drop for Sender {
        fn drop(&mut self) {
            let _ = self.0.send(None);
        }
    }
    let (arrivals, mut held) = (Sender(arrivals), String::new());
    loop {
        let (lease, claims) = line.next_lease(&held).await;
        let leased = Instant::now();
        line.policy(&claims).await;
        let arrival = (claims.position.revision, [leased, Instant::now()]);
        arrivals.0.send(Some(arrival)).unwrap();
        held = lease;
    }
}

async fn metrics(line: &mut Line) -> String {
    String::from_utf8(line.ask("GET /metrics", "").await.unwrap()).unwrap()
}

/// Each team gets twenty servers, among them those that are revoked.
fn policy() -> Value {
    let profile = |team: usize| {
        let servers = (0..ROUNDS).chain((ROUNDS..20).map(|it| it + team * 2));
        let servers = Value::from_iter(servers.map(|it| (format!("server-{it}"), "all")));
        let name = format!("team-{team}");
        (name.clone(), json!({"groups": [name], "servers": servers}))
    };
    let mut policy = rig::policy(SERVERS);
    policy["profiles"] = (0..TEAMS).map(profile).collect();
    policy
}
