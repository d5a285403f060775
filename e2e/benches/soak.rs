//! A steady trickle of publishes and calls, after which memory, descriptors and disk must not have grown.
//!
//! `scripts/soak` runs it. The first two fifths of the time are for caches to fill; the last is compared with the third.

use std::{
    env, fs,
    path::Path,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use mcp_roster_e2e::{Host, Laptop, Org, tools};
use serde_json::{Value, json};

const BEAT: Duration = Duration::from_secs(1);
const CALLS_IN_A_BEAT: u64 = 40;
const KIB: u64 = 1024;

/// What is measured, and how far it may rise.
struct Gauge {
    name: String,
    read: Box<dyn Fn() -> u64>,
    /// For what is in flight, and for allocators that grow in steps.
    slack: u64,
    /// For what has to be stored.
    per_beat: u64,
    readings: Vec<u64>,
}

fn main() -> ExitCode {
    let beats = env::args().nth(1).and_then(|word| word.parse().ok());
    let beats: u64 = beats.unwrap_or(600);
    let org = Org::start();
    org.admin.publish(policy(0));
    let laptop = org.laptop();
    // The first holds the long poll, and its server is replaced now and then. The second follows the files.
    let hosts = ["moving", "steady"].map(|name| laptop.connect(name));
    let mut gauges = gauges(&org, &laptop, &hosts);

    for beat in 1..=beats {
        let began = Instant::now();
        assert_eq!(org.admin.publish(policy(beat)), beat + 1);
        for host in &hosts {
            host.wait_for_tools_changed();
            (1..CALLS_IN_A_BEAT / 2).for_each(|_| echo(host));
            host.call("forbidden", json!({})).unwrap_err();
        }
        if beat % 10 == 5 {
            let visitor = laptop.connect("steady");
            echo(&visitor);
            visitor.leave().exits(0);
            org.admin.get("/v1/review/drift");
        }
        thread::sleep(BEAT.saturating_sub(began.elapsed()));
        for gauge in &mut gauges {
            gauge.readings.push((gauge.read)());
        }
    }

    println!("{beats} publishes, {} calls\n", beats * CALLS_IN_A_BEAT);
    println!("| Gauge | Median in each fifth | May rise by | |\n|---|---|---|---|");
    match gauges.iter().filter(|gauge| !gauge.report()).count() {
        0 => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

/// Every beat changes the tools of both servers, and every tenth the environment of one.
fn policy(beat: u64) -> Value {
    let server = |generation: u64| {
        json!({
            "command": tools::python(),
            "version": "1.0.0",
            "args": ["-I", "-S", tools::fixture("echo_server.py")],
            "env": {"GENERATION": generation.to_string()},
            "tools": {"echo": "read", format!("other{beat}"): "read"},
        })
    };
    json!({"servers": {"moving": server(beat / 10), "steady": server(0)}})
}

fn echo(host: &Host) {
    let answer = host.call("echo", json!({"text": "ab", "repeat": 512}));
    assert_eq!(answer.unwrap().len(), 1024);
}

fn gauges(org: &Org, laptop: &Laptop, [first, second]: &[Host; 2]) -> Vec<Gauge> {
    let mut gauges = Vec::new();
    let mut add = |name, slack, per_beat, read| {
        let readings = Vec::new();
        gauges.push(Gauge {
            name,
            read,
            slack,
            per_beat,
            readings,
        });
    };
    for (name, process, slack) in [
        ("Registry", &org.registry, 2048),
        ("First shim", &first.process, 256),
        ("Second shim", &second.process, 256),
    ] {
        let pid = process.handle().pid;
        add(
            format!("{name}: memory, KiB"),
            slack,
            0,
            Box::new(move || memory(pid)),
        );
        for (what, folder) in [("descriptors", "fd"), ("threads", "task")] {
            let count = move || {
                fs::read_dir(format!("/proc/{pid}/{folder}"))
                    .unwrap()
                    .count() as u64
            };
            add(format!("{name}: {what}"), 3, 0, Box::new(count));
        }
    }
    let machine = laptop.clone();
    add(
        "Laptop: processes".into(),
        0,
        0,
        Box::new(move || machine.processes().len() as u64),
    );
    let (data, state) = (org.folder().join("data"), laptop.state(""));
    let reports = laptop.state("reports");
    // A revision with its audit row, and the reports of a beat.
    add(
        "Registry: disk, KiB".into(),
        64,
        4,
        Box::new(move || size(&data, "") / KIB),
    );
    add(
        "Laptop: reports, KiB".into(),
        4,
        1,
        Box::new(move || size(&reports, "") / KIB),
    );
    add(
        "Laptop: other files, KiB".into(),
        1,
        0,
        Box::new(move || size(&state, "reports") / KIB),
    );
    gauges
}

impl Gauge {
    /// Prints its row, and answers whether it stayed flat.
    fn report(&self) -> bool {
        let fifth = self.readings.len() / 5;
        let medians = Vec::from_iter(self.readings.chunks(fifth).take(5).map(|readings| {
            let mut sorted = readings.to_vec();
            sorted.sort_unstable();
            sorted[fifth / 2]
        }));
        let allowed = self.slack + self.per_beat * 2 * fifth as u64;
        let is_flat = medians[4] <= medians[2] + allowed;
        let verdict = if is_flat { "ok" } else { "GREW" };
        println!("| {} | {medians:?} | {allowed} | {verdict} |", self.name);
        is_flat
    }
}

/// Without the program's own pages, which come and go with the machine's other work.
fn memory(pid: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let (_, rest) = status.split_once("RssAnon:").unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

/// The bytes in `path`, but for anything named `except`.
fn size(path: &Path, except: &str) -> u64 {
    let Ok(entries) = fs::read_dir(path) else {
        return fs::metadata(path).map_or(0, |file| file.len());
    };
    let counted = entries.flatten().filter(|it| it.file_name() != except);
    counted.map(|entry| size(&entry.path(), except)).sum()
}
