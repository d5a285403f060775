//! An MCP client with a stopwatch, and as little else as can be between a write and its answer.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{ChildStdin, ChildStdout, Command},
    time::{Duration, Instant},
};

use mcp_roster_e2e::Process;
use serde_json::{Value, json};

use crate::quantile;

pub const LARGE_MIB: usize = 16;
const MOST_CALLS: usize = 3_000;
/// A slow peer makes fewer calls, but enough for its compiler to warm up.
const LONGEST_CALLING: Duration = Duration::from_secs(1);

pub struct Client {
    pub process: Process,
    /// From the spawn to the answer to the first `tools/list`.
    pub start_ms: f64,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    last_id: u64,
}

impl Client {
    pub fn start(command: Command) -> Self {
        let started = Instant::now();
        let mut process = Process::spawn(command);
        let mut client = Self {
            input: process.take_stdin(),
            output: BufReader::with_capacity(1 << 16, process.take_stdout()),
            process,
            start_ms: 0.0,
            last_id: 0,
        };
        let info = json!({"name": "speed", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info});
        client.request("initialize", &hello);
        let ready = b"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n";
        client.input.write_all(ready).unwrap();
        let (list, _) = client.request("tools/list", &json!({}));
        client.start_ms = started.elapsed().as_secs_f64() * 1e3;
        assert!(list["tools"][0].is_object(), "no tool is listed: {list}");
        client
    }

    /// The median of many.
    pub fn small_call_micros(&mut self) -> f64 {
        let started = Instant::now();
        let calls = (0..MOST_CALLS).take_while(|_| started.elapsed() < LONGEST_CALLING);
        quantile(&Vec::from_iter(calls.map(|_| self.echo("hello", 1))), 0.5) * 1e6
    }

    /// The median of `calls` results of [`LARGE_MIB`] on the wire, with escapes as often as source code has them.
    pub fn large_call_millis(&mut self, calls: usize) -> f64 {
        let line = format!("{:x<60}\n", "let name = \"some source text, with quotes\";");
        let repeat = (LARGE_MIB << 20) / (json!(line).to_string().len() - 2);
        let seconds = Vec::from_iter((0..calls).map(|_| self.echo(&line, repeat)));
        quantile(&seconds, 0.5) * 1e3
    }

    /// The ids of the process and of its helpers, which are all its descendants but the echo server.
    pub fn family(&self) -> Vec<u32> {
        let mut family = self.process.descendants();
        family.retain(|it| {
            !it.arguments()
                .iter()
                .any(|it| it.ends_with("echo_server.py"))
        });
        family.push(self.process.handle().clone());
        Vec::from_iter(family.iter().map(|process| process.pid))
    }

    /// Leaves as a host does, and waits for the end.
    pub fn leave(self) {
        drop(self.input);
        self.process.handle().wait_for_exit();
    }

    fn echo(&mut self, text: &str, repeat: usize) -> f64 {
        let call = json!({"name": "echo", "arguments": {"text": text, "repeat": repeat}});
        let (result, seconds) = self.request("tools/call", &call);
        let is_echo = result["content"][0]["text"] == text.repeat(repeat);
        assert!(is_echo, "the answer was not the echo");
        seconds
    }

    /// The result, and the seconds from the write to the end of its line.
    fn request(&mut self, method: &str, params: &Value) -> (Value, f64) {
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        let request = format!("{request}\n");
        let sent = Instant::now();
        self.input.write_all(request.as_bytes()).unwrap();
        loop {
            let mut line = Vec::new();
            self.output.read_until(b'\n', &mut line).unwrap();
            let seconds = sent.elapsed().as_secs_f64();
            let mut message: Value = serde_json::from_slice(&line).expect("no answer came");
            if message["id"] == self.last_id && message.get("method").is_none() {
                assert!(message.get("error").is_none(), "{message}");
                return (message["result"].take(), seconds);
            }
        }
    }
}

/// The number after `field` in a file under `/proc`, or 0 once its process has gone.
pub fn proc_figure(file: &str, field: &str) -> f64 {
    let Ok(text) = fs::read_to_string(format!("/proc/{file}")) else {
        return 0.0;
    };
    let rest = text.lines().find_map(|line| line.strip_prefix(field));
    let number = rest.and_then(|rest| rest.split_whitespace().next()?.parse().ok());
    number.unwrap_or_else(|| panic!("/proc/{file} has no {field}"))
}
