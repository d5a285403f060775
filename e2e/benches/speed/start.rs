//! What the shim adds to a server's start, with and without the sync that a launch begins with.

use std::fs;

use mcp_roster_e2e::{Laptop, tools::CA_VARIABLES};

use crate::{
    catalogue::{self, SERVERS},
    client::Client,
    conditions::OneCore,
    table::{self, Target},
};

const ROUNDS: usize = 41;

pub fn run() {
    let _core = OneCore::pin();
    let org = catalogue::org_with([("echo", catalogue::echo_entry())]);
    let [alone, accompanied, in_office] = [(); 3].map(|()| org.laptop());
    // Enrolment saves the CA settings of the machine that measures, which must not count.
    for laptop in [&alone, &accompanied] {
        laptop.write(".roster/network.toml", "");
    }
    let private_ca = in_office.home().join("office.pem");
    fs::copy(org.admin.ca_file.as_ref().unwrap(), &private_ca).unwrap();
    in_office.write(".roster/network.toml", format!("ca = {private_ca:?}"));
    let _poller = Client::start(shim(&accompanied));

    let cases = [
        ("The only shim, which syncs first", &alone),
        (
            "The same, with a private CA to pass on to the server",
            &in_office,
        ),
        (
            "Beside another shim, whose long poll spares it the sync",
            &accompanied,
        ),
    ];
    let [shims @ .., [direct]]: [_; 4] = table::interleaved(ROUNDS, |contestant| {
        let client = Client::start(match cases.get(contestant) {
            Some((_, laptop)) => shim(laptop),
            None => catalogue::echo_command(&alone),
        });
        let millis = client.start_ms;
        client.leave();
        [millis]
    });
    table::heading(&format!(
        "Start to the first `tools/list`, with {SERVERS} servers | Direct, ms | Roster, ms | Added, ms | Target"
    ));
    for ((label, _), [roster]) in cases.into_iter().zip(shims) {
        let added = Target::AtMost(15.0).beside(roster - direct);
        println!("| {label} | {direct:.1} | {roster:.1} | {added} |");
    }
}

/// As hosts start it, with no CA variables.
fn shim(laptop: &Laptop) -> std::process::Command {
    let mut command = laptop.roster_command(&["run", "echo"]);
    for name in CA_VARIABLES {
        command.env_remove(name);
    }
    command
}
