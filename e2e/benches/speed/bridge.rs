//! A call to a remote server through the shim and its bridge, beside the other bridges from stdio to HTTP.

use std::path::Path;

use crate::{
    catalogue,
    client::{Client, LARGE_MIB},
    conditions::{self, OneCore, peer},
    table::{self, Target},
};

const ROUNDS: usize = 5;

pub fn run() {
    conditions::with_loopback_only("bridge", measure);
}

fn measure() {
    let _core = OneCore::pin();
    let (_server, entry) = catalogue::remote_echo();
    let org = catalogue::org_with([("echo", entry.clone())]);
    let (laptop, url) = (org.laptop(), entry["url"].as_str().unwrap());
    let from_npm = |name| Path::new(&peer("ROSTER_BENCH_BRIDGES")).join(name);
    let peers = [
        (
            from_npm("mcp-remote"),
            &[url, "--transport", "http-only", "--silent"][..],
        ),
        (
            peer("ROSTER_BENCH_MCP_PROXY").into(),
            &["--transport", "streamablehttp", url],
        ),
        (
            from_npm("supergateway"),
            &["--logLevel", "none", "--streamableHttp", url],
        ),
    ];
    let medians: [_; 4] = table::interleaved(ROUNDS, |contestant| {
        let mut client = Client::start(match peers.get(contestant) {
            Some((program, arguments)) => {
                let mut command = laptop.command(program);
                command.args(*arguments);
                command
            }
            None => laptop.roster_command(&["run", "echo"]),
        });
        [
            client.small_call_micros(),
            client.large_call_millis(1),
            client.start_ms,
        ]
    });

    table::heading(
        "Through a bridge | mcp-remote | mcp-proxy | supergateway | Roster | Quickest other to Roster | Target",
    );
    let rows = [
        ("A small call, µs", Some(Target::AtLeast(4.0))),
        (&format!("A {LARGE_MIB} MiB result, ms"), None),
        ("Start to the first `tools/list`, ms", None),
    ];
    for (figure, (label, target)) in rows.into_iter().enumerate() {
        let [remote, proxy, gateway, roster] = medians.map(|all| all[figure]);
        let ratio = remote.min(proxy).min(gateway) / roster;
        let ratio = target.map_or(format!("{ratio:.1} |"), |target| target.beside(ratio));
        println!("| {label} | {remote:.0} | {proxy:.0} | {gateway:.0} | {roster:.0} | {ratio} |");
    }
}
