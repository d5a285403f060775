//! The cost of publishing one change, with 1,000 servers and with 10,000.

use std::time::Instant;

use mcp_roster_e2e::Org;

use crate::{
    line::{self, Exchange},
    quantile,
    rig::{self, Core},
};

const SIZES: [usize; 2] = [1_000, 10_000];
const ROUNDS: usize = 15;

pub fn run() {
    let orgs = SIZES.map(|servers| {
        eprintln!("publish: a policy of {servers} servers");
        let org = rig::on(Core::Server, Org::start);
        org.admin.publish(rig::policy(servers));
        let device = line::enrol(&org, 1, 1).remove(0);
        (org, device)
    });
    // For each size: until the answer, and until a device has the policy.
    let mut times = SIZES.map(|_| [Vec::new(), Vec::new()]);
    for round in 0..ROUNDS {
        for ((org, device), times) in orgs.iter().zip(&mut times) {
            let both = rig::on(Core::Client, || {
                line::runtime().block_on(change(org, device, round))
            });
            for (times, time) in times.iter_mut().zip(both) {
                times.push(time);
            }
        }
    }
    println!(
        "\n| One locked server's entry changes, median of {ROUNDS} rounds on one core, ms \
         | 1,000 servers | 10,000 servers | Ratio | Target |\n|---|---|---|---|---|"
    );
    let labels = [
        "The publish is answered",
        "A device that gets every server has the new policy",
    ];
    for (place, label) in labels.into_iter().enumerate() {
        let [small, large] = times.each_ref().map(|it| quantile(&it[place], 0.5));
        let ratio = large / small;
        println!("| {label} | {small:.1} | {large:.1} | {ratio:.1} | at most 12 |");
    }
}

async fn change(org: &Org, device: &str, round: usize) -> [f64; 2] {
    let exchange = Exchange::of(org);
    let (mut admin, mut device) = (
        exchange.open(&org.admin.token()).await,
        exchange.open(device).await,
    );
    let (held, _) = device.next_lease("").await;
    let mut entry = rig::entry(round);
    entry["tools"]["update"] = "write".into();
    let (request, body) = (format!("PUT /v1/servers/server-{round}"), entry.to_string());

    let began = Instant::now();
    let published = admin.json(&request, &body).await;
    let answered = began.elapsed();
    let (_, lease) = device.next_lease(&held).await;
    device.policy(&lease).await;
    assert_eq!(lease.position.revision, published["revision"]);
    [answered, began.elapsed()].map(|time| time.as_secs_f64() * 1e3)
}
