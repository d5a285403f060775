//! The time from an admin's DELETE over HTTPS to the death of the server's last process.

use std::time::Instant;

use mcp_roster_e2e::{Host, Org, real, stub};
use serde_json::Value;

use crate::quantile;

const ROUNDS: usize = 20;
const PROMISE_MS: f64 = 1_000.0;

pub fn run() {
    println!(
        "\n| Publish to dead process, {ROUNDS} rounds | Median, ms | Worst, ms | Worst / 1 s |\n|---|---|---|---|"
    );
    for (label, entry, shims) in [
        (
            "server-everything 2025.11.25",
            real::everything("2025.11.25"),
            1,
        ),
        (
            "A server that ignores TERM",
            stub::entry(&["--stubborn"]),
            1,
        ),
        (
            "The same under ten shims, to the last",
            stub::entry(&["--stubborn"]),
            10,
        ),
    ] {
        let samples = measure(&entry, shims);
        let worst = quantile(&samples, 1.0);
        println!(
            "| {label} | {:.0} | {worst:.0} | {:.2} |",
            quantile(&samples, 0.5),
            worst / PROMISE_MS
        );
    }
}

fn measure(entry: &Value, shims: usize) -> Vec<f64> {
    let org = Org::start();
    let laptop = org.laptop();
    let hosts: Vec<Host> = (0..shims).map(|_| laptop.connect("server")).collect();
    let round = |_| {
        org.admin.allow("server", entry.clone());
        hosts.iter().for_each(|host| {
            while host.tools().is_empty() {
                host.wait_for_tools_changed()
            }
        });
        let processes: Vec<_> = hosts
            .iter()
            .flat_map(|host| host.process.descendants())
            .collect();
        assert!(processes.len() > shims, "no server was running");
        let published = Instant::now();
        org.admin.remove("server");
        processes.iter().for_each(|process| process.wait_for_exit());
        published.elapsed().as_secs_f64() * 1e3
    };
    (0..ROUNDS).map(round).collect()
}
