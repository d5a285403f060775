//! What the registry's tables share: cores to pin to, CPU time, and made-up policies.

use std::{fs, thread};

use fastrand::Rng;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde_json::{Value, json};

/// What `/proc` counts CPU time in, on every Linux.
const TICKS: f64 = 100.0;
const TOOLS: [&str; 5] = ["create", "get", "list", "search", "update"];

/// Which of the cores that the benchmark may use.
#[derive(Clone, Copy)]
pub enum Core {
    Client,
    Server,
}

/// Runs `work` on one core, where the processes that it starts stay too.
pub fn on<T: Send>(core: Core, work: impl FnOnce() -> T + Send) -> T {
    let allowed = sched_getaffinity(None).unwrap();
    let mut cores = (0..CpuSet::MAX_CPU).filter(|&it| allowed.is_set(it));
    let mut one = CpuSet::new();
    one.set(match core {
        Core::Client => cores.next().unwrap(),
        Core::Server => cores.next_back().unwrap(),
    });
    thread::scope(|scope| {
        let pinned = scope.spawn(|| {
            sched_setaffinity(None, &one).unwrap();
            work()
        });
        pinned.join().unwrap()
    })
}

/// What it has used so far, with the kernel's part.
pub fn cpu_seconds(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
    let ticks = fields.skip(11).take(2).map(|it| it.parse::<f64>().unwrap());
    ticks.sum::<f64>() / TICKS
}

/// So many locked servers, from `server-0` on, which everyone gets.
pub fn policy(servers: usize) -> Value {
    let each = |part: fn(usize) -> Value| {
        Value::from_iter((0..servers).map(|it| (format!("server-{it}"), part(it))))
    };
    json!({"servers": each(entry), "locks": {"format": 1, "servers": each(locks)}})
}

/// Its description is random, so that a policy compresses about as a real one does.
pub fn entry(server: usize) -> Value {
    let mut dice = Rng::with_seed(server as u64);
    let words = (0..12).map(|_| String::from_iter((0..6).map(|_| dice.lowercase())));
    json!({
        "npm": format!("@acme/server-{server}"), "version": "1.0.0", "description": Vec::from_iter(words).join(" "),
        "env": {"TOKEN": format!("${{TOKEN_{server}}}")}, "tools": Value::from_iter(TOOLS.map(|it| (it, "read"))),
    })
}

fn locks(server: usize) -> Value {
    let package = format!("@acme/server-{server}");
    let locked = json!({"version": "1.0.0", "integrity": format!("sha512-{}==", "A".repeat(86))});
    let definition = |name| {
        (
            name,
            json!([{"name": name, "inputSchema": {"type": "object"}}]),
        )
    };
    json!([{
        "pin": {"npm": package, "version": "1.0.0"}, "tree": {"npm": {&package: locked}},
        "tools": Value::from_iter(TOOLS.map(definition)),
    }])
}
