//! The cost of publishing one change, with 1,000 servers and with 10,000.

use std::time::Instant;

use mcp_roster_e2e::Org;

use crate::{
    line::{self, Exchange},
    rig::{self, Core},
    table::{Target, heading, interleaved},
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
    let mut changes = 0;
    let [small, large] = interleaved(ROUNDS, |size| {
        let (org, device) = &orgs[size];
        changes += 1;
        rig::on(Core::Client, || {
            line::runtime().block_on(change(org, device, changes))
        })
    });
    heading(
        "One locked server's entry changes, on one core | 1,000 servers, ms | 10,000 servers, ms | Ratio | Target",
    );
    let labels = [
        "The publish is answered",
        "A device that gets every server has the new policy",
    ];
    for ((label, small), large) in labels.into_iter().zip(small).zip(large) {
        let ratio = Target::AtMost(12.0).beside(large / small);
        println!("| {label} | {small:.1} | {large:.1} | {ratio} |");
    }
}

/// Milliseconds until the answer, and until `device` has the policy.
async fn change(org: &Org, device: &str, server: usize) -> [f64; 2] {
    let exchange = Exchange::of(org);
    let (mut admin, mut device) = (
        exchange.open(&org.admin.token()).await,
        exchange.open(device).await,
    );
    let (held, _) = device.next_lease("").await;
    let mut entry = rig::entry(server);
    entry["tools"]["update"] = "write".into();
    let (request, body) = (
        format!("PUT /v1/servers/server-{server}"),
        entry.to_string(),
    );

    let began = Instant::now();
    let published = admin.json(&request, &body).await;
    let answered = began.elapsed();
    let (_, lease) = device.next_lease(&held).await;
    device.policy(&lease).await;
    assert_eq!(lease.position.revision, published["revision"]);
    [answered, began.elapsed()].map(|time| time.as_secs_f64() * 1e3)
}
