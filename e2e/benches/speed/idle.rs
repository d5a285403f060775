//! What a shim and its helpers cost while nothing happens: their memory, and how often they wake.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use mcp_roster_e2e::{Laptop, tools};

use crate::{
    catalogue::{self, SERVERS},
    client::{Client, proc_figure},
    table::{self, Target},
};

/// Time for the launch's reports to be sent, and for its deadlines to pass.
const SETTLING: Duration = Duration::from_secs(10);
/// Two long polls end in it.
const WATCHED: Duration = Duration::from_secs(60);
const GLANCE: Duration = Duration::from_millis(100);
/// Threads that run within this of a wake-up's start are part of it.
const ONE_WAKE_UP: Duration = Duration::from_secs(1);

pub fn run() {
    let (_server, remote) = catalogue::remote_echo();
    let org = catalogue::org_with([("local", catalogue::echo_entry()), ("remote", remote)]);
    let [first, second, shared] = [(); 3].map(|()| org.laptop());
    let _poller = shim(&shared, "local");
    let mut cases = [
        ("A shim and its keeper", shim(&first, "local")),
        ("The same with a bridge", shim(&second, "remote")),
        (
            "A second shim, which follows the first",
            shim(&shared, "local"),
        ),
    ]
    .map(|(label, client)| (label, client.family(), client, Vec::new(), 0.0));

    thread::sleep(SETTLING);
    for (_, family, _, _, seen) in &mut cases {
        *seen = switches(family);
    }
    let started = Instant::now();
    while started.elapsed() < WATCHED {
        thread::sleep(GLANCE);
        for (_, family, _, wake_ups, seen) in &mut cases {
            let (now, before) = (started.elapsed(), std::mem::replace(seen, switches(family)));
            if *seen != before && wake_ups.last().is_none_or(|&last| now > last + ONE_WAKE_UP) {
                wake_ups.push(now);
            }
        }
    }

    let seconds = WATCHED.as_secs();
    table::heading(&format!(
        "Idle, with {SERVERS} servers | Proportional set size, MiB | Target | Of that, heap and stacks | Wake-ups in {seconds} s | Shortest rest, s | Target"
    ));
    for (label, family, _client, wake_ups, _) in &cases {
        let mebibytes = |field| {
            let sizes = family
                .iter()
                .map(|pid| proc_figure(&format!("{pid}/smaps_rollup"), field));
            sizes.sum::<f64>() / 1024.0
        };
        let (size, heap) = (
            Target::AtMost(12.0).beside(mebibytes("Pss:")),
            mebibytes("Pss_Anon:"),
        );
        let rests = wake_ups.windows(2).map(|pair| pair[1] - pair[0]);
        let rest = Target::AtLeast(10.0).beside(rests.min().unwrap_or(WATCHED).as_secs_f64());
        println!(
            "| {label} | {size} | {heap:.1} | {} | {rest} |",
            wake_ups.len()
        );
    }
}

/// Each laptop runs its own copy of the program, or they would share its pages and each seem smaller.
fn shim(laptop: &Laptop, name: &str) -> Client {
    let program = laptop.home().join("roster");
    if !program.exists() {
        fs::copy(tools::roster(), &program).unwrap();
    }
    let mut command = laptop.command(program);
    command.args(["run", name]);
    Client::start(command)
}

/// How often the threads of these processes have gone to sleep.
fn switches(family: &[u32]) -> f64 {
    let threads = family
        .iter()
        .flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).unwrap());
    let status = threads.map(|thread| format!("{}/status", thread.unwrap().file_name().display()));
    status
        .map(|file| proc_figure(&file, "voluntary_ctxt_switches:"))
        .sum()
}
