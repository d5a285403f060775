//! What the shim adds to a call, beside `socat`, which parses nothing.

use std::{
    env,
    io::{BufRead, BufReader, Write},
    process::{ChildStdin, ChildStdout, Command},
    time::Instant,
};

use mcp_roster_e2e::{Org, Process, tools};
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
use serde_json::{Value, json};

use crate::quantile;

const ROUNDS: usize = 9;
const CALLS: usize = 2_000;
const ROWS: [&str; 3] = [
    "Start to the first `tools/list`, ms",
    "Small call, µs",
    "16 MiB result, ms",
];

pub fn run() {
    // Across cores, the cost of waking a peer swamps what is measured. Children inherit this.
    let mut core = CpuSet::new();
    core.set(sched_getcpu());
    sched_setaffinity(None, &core).unwrap();

    let (python, script) = (tools::python(), tools::fixture("echo_server.py"));
    let entry = json!({"command": python, "version": "1", "args": ["-S", script], "tools": {"echo": "read"}});
    let org = Org::allowing("echo", entry);
    let laptop = org.laptop();
    let socat = env::var("ROSTER_BENCH_SOCAT").expect("run the benchmark with scripts/bench");
    let command = |target| {
        let mut command =
            laptop.command([python.as_path(), socat.as_ref(), &tools::roster()][target]);
        match target {
            0 => command.arg("-S").arg(&script),
            1 => command.args([
                "-",
                &format!("EXEC:'{}' -S '{}'", python.display(), script.display()),
            ]),
            _ => command.args(["run", "echo"]),
        };
        command
    };

    let mut samples: [[Vec<f64>; 3]; 3] = Default::default();
    for (round, turn) in (0..ROUNDS).flat_map(|round| (0..3).map(move |turn| (round, turn))) {
        let target = (round + turn) % 3;
        samples
            .iter_mut()
            .zip(measure(command(target)))
            .for_each(|(row, sample)| row[target].push(sample));
    }
    println!(
        "\n| Median of {ROUNDS} interleaved rounds, on one core | Direct | socat | Roster | Roster / socat |\n|---|---|---|---|---|"
    );
    for (label, row) in ROWS.iter().zip(&samples) {
        let [direct, socat, roster] = [0, 1, 2].map(|target| quantile(&row[target], 0.5));
        println!(
            "| {label} | {direct:.1} | {socat:.1} | {roster:.1} | {:.2} |",
            roster / socat
        );
    }
}

/// One value for each of [`ROWS`], from fresh processes.
fn measure(command: Command) -> [f64; 3] {
    let started = Instant::now();
    let mut process = Process::spawn(command);
    let mut client = Client {
        input: process.take_stdin(),
        output: BufReader::with_capacity(1 << 16, process.take_stdout()),
        last_id: 0,
    };
    client.request(
        "initialize",
        &json!({"protocolVersion": "2025-11-25", "capabilities": {}}),
    );
    client
        .input
        .write_all(b"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n")
        .unwrap();
    assert_eq!(
        client.request("tools/list", &json!({})).0["tools"][0]["name"],
        "echo"
    );
    let start = started.elapsed().as_secs_f64();

    let small: Vec<f64> = (0..CALLS).map(|_| client.echo("hello", 1)).collect();
    let source_line = format!("{:x<63}\n", "let name = \"some source text, with quotes\";");
    let large: Vec<f64> = (0..3)
        .map(|_| client.echo(&source_line, (16 << 20) / source_line.len()))
        .collect();
    [
        start * 1e3,
        quantile(&small, 0.5) * 1e6,
        quantile(&large, 0.5) * 1e3,
    ]
}

struct Client {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    last_id: u64,
}

impl Client {
    fn echo(&mut self, text: &str, repeat: usize) -> f64 {
        let (result, seconds) = self.request(
            "tools/call",
            &json!({"name": "echo", "arguments": {"text": text, "repeat": repeat}}),
        );
        assert!(
            result["content"][0]["text"] == text.repeat(repeat),
            "the answer was not the echo"
        );
        seconds
    }

    /// The result, and the seconds from the write to the end of its line.
    fn request(&mut self, method: &str, params: &Value) -> (Value, f64) {
        self.last_id += 1;
        let request = format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
        );
        let mut line = Vec::new();
        let sent = Instant::now();
        self.input.write_all(request.as_bytes()).unwrap();
        self.output.read_until(b'\n', &mut line).unwrap();
        let seconds = sent.elapsed().as_secs_f64();
        (
            serde_json::from_slice::<Value>(&line).unwrap()["result"].take(),
            seconds,
        )
    }
}
