//! The time from an admin's DELETE on one replica to a host's loss of its tools through another.

use std::time::Instant;

use mcp_roster_e2e::{Org, Postgres, stub};

use crate::quantile;

const ROUNDS: usize = 20;
const PROMISE_MS: f64 = 1_000.0;

pub fn run() {
    let postgres = Postgres::start();
    let org = Org::builder().database(&postgres.url()).start();
    let (_replica, elsewhere) = org.replica();
    let host = org.laptop().connect("server");

    println!(
        "\n| Publish to a host's tool list on PostgreSQL, {ROUNDS} rounds | Median, ms | Worst, ms | Worst / 1 s |\n|---|---|---|---|"
    );
    for (label, admin) in [
        ("On the machine's replica", &org.admin),
        ("On another replica", &elsewhere),
    ] {
        let round = |_| {
            admin.allow("server", stub::entry(&[]));
            host.wait_for_tools(&stub::TOOLS);
            let published = Instant::now();
            admin.remove("server");
            host.wait_for_tools(&[]);
            published.elapsed().as_secs_f64() * 1e3
        };
        let samples: Vec<f64> = (0..ROUNDS).map(round).collect();
        let (median, worst) = (quantile(&samples, 0.5), quantile(&samples, 1.0));
        println!(
            "| {label} | {median:.0} | {worst:.0} | {:.2} |",
            worst / PROMISE_MS
        );
    }
}
