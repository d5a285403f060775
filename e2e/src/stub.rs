//! The scriptable MCP server in `fixtures/stub_server.py`, which lists its flags and tools.

use std::{fs, io::ErrorKind};

use serde_json::{Map, Value, json};

use crate::{Host, Laptop, tools};

/// The tools that [`entry`] grants, sorted. The stub also has `forbidden`.
pub const TOOLS: [&str; 3] = ["describe", "echo", "misbehave"];

/// A policy entry that runs the stub with `flags`.
pub fn entry(flags: &[&str]) -> Value {
    let script = tools::fixture("stub_server.py");
    let args = [&["-I", "-S", script.to_str().unwrap()], flags].concat();
    json!({"command": tools::python(), "version": "1.0.0", "args": args, "tools": grants()})
}

/// The `tools` of [`entry`].
pub fn grants() -> Value {
    let grants = TOOLS.map(|tool| (tool.to_owned(), json!("read")));
    Map::from_iter(grants).into()
}

/// The `pid`, `args` and `env` of the stub that serves `host`.
#[track_caller]
pub fn describe(host: &Host) -> Value {
    serde_json::from_str(&host.call("describe", json!({})).unwrap()).unwrap()
}

/// Asserts that a stub serves `host`.
#[track_caller]
pub fn assert_serves(host: &Host) {
    assert_eq!(host.call("echo", json!({"text": "hi"})).unwrap(), "hi");
}

/// Sends a call that the stub answers only on USR1, waits until it has it, and gives its id.
#[track_caller]
pub fn hold_a_call(host: &Host) -> u64 {
    let earlier = host.process.log().matches("stub: holding").count();
    let call = host.start_call("misbehave", json!({"how": "hold"}));
    host.process.wait_for_log("stub: holding", earlier);
    call
}

/// The ids of the stubs that have started on `laptop`, in order.
pub fn starts(laptop: &Laptop) -> Vec<u32> {
    let starts = records(laptop).filter(|record| record["started"] == true);
    starts
        .map(|record| record["pid"].as_u64().unwrap() as u32)
        .collect()
}

/// The messages that the stub `pid` has read, in order.
pub fn received(laptop: &Laptop, pid: u32) -> Vec<Value> {
    records(laptop)
        .filter(|record| record["pid"] == pid)
        .filter_map(|record| record.get("received").cloned())
        .collect()
}

/// The tools that have been called on any stub on `laptop`, in order.
pub fn calls(laptop: &Laptop) -> Vec<String> {
    records(laptop)
        .filter(|record| record["received"]["method"] == "tools/call")
        .map(|record| {
            record["received"]["params"]["name"]
                .as_str()
                .unwrap()
                .to_owned()
        })
        .collect()
}

fn records(laptop: &Laptop) -> impl Iterator<Item = Value> {
    let text = match fs::read_to_string(laptop.home().join("stub.jsonl")) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        text => text.unwrap(),
    };
    let whole_lines = text
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'));
    let records: Vec<Value> = whole_lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    records.into_iter()
}
