//! `roster router` and `roster tools`.

mod gate;
mod hosts;
mod real_servers;
mod serving;
mod shell;

use mcp_roster_e2e::{HANDSHAKE, Host, Laptop, Org, RpcError, stub};
use serde_json::{Value, json};

/// The stub, with `echo` and `misbehave` granted.
fn entry(flags: &[&str]) -> Value {
    let mut entry = stub::entry(flags);
    entry["tools"] = json!({"echo": "read", "misbehave": "write"});
    entry
}

/// Two stubs, one of each era.
fn pair() -> Value {
    json!({"servers": {"new": entry(&["--stateless"]), "old": entry(&[])}})
}

const PAIRS_TOOLS: [&str; 4] = ["new__echo", "new__misbehave", "old__echo", "old__misbehave"];

#[track_caller]
fn unlocked(policy: Value) -> (Org, Laptop) {
    let org = Org::start();
    org.admin.publish(policy);
    let laptop = org.laptop();
    (org, laptop)
}

/// An organisation whose admin has locked `policy` with `flags`, and applied it.
#[track_caller]
fn locked(policy: Value, flags: &[&str]) -> (Org, Laptop) {
    let org = Org::start();
    let desk = org.admin_desk();
    desk.write("roster.json", policy.to_string());
    let lock = [&["policy", "lock", "roster.json", "--yes"], flags].concat();
    desk.roster(&lock).exits(0);
    desk.roster(&["policy", "apply", "roster.json", "--yes"])
        .exits(0);
    let laptop = org.laptop();
    (org, laptop)
}

#[track_caller]
fn router(laptop: &Laptop) -> Host {
    laptop.launch_router(&[], HANDSHAKE).greeted()
}

#[track_caller]
fn discoverer(laptop: &Laptop) -> Host {
    laptop.launch_router(&["--discover"], HANDSHAKE).greeted()
}

/// Lists until the tools are `expected`. A server that is slow to start comes with a later notice.
#[track_caller]
fn settle_on(host: &Host, expected: &[&str]) {
    if host.tools() != expected {
        host.wait_for_tools(expected);
    }
}

#[track_caller]
fn echo(host: &Host, tool: &str) -> Result<String, RpcError> {
    host.call(tool, json!({"text": "hi"}))
}
