//! Remote servers, through the shim and the bridge.

mod bodies;
mod origins;
mod outages;
mod policy;
mod sessions;
mod stateless;

use mcp_roster_e2e::{
    Host, Org, RpcError,
    remote::{Exchange, Remote, Style},
    stub::assert_serves,
};
use serde_json::{Value, json};

/// A host that has been served once by a remote server named `tracker`.
#[track_caller]
fn connected(style: Style) -> (Remote, Host, Org) {
    let remote = Remote::start(style);
    let org = Org::allowing("tracker", remote.entry());
    let host = org.laptop().connect("tracker");
    assert_serves(&host);
    (remote, host, org)
}

/// Makes a call that `server` answers in its own way.
#[track_caller]
fn call_answered_by(
    remote: &Remote,
    host: &Host,
    server: impl FnOnce(&Exchange),
) -> Result<Value, RpcError> {
    remote.take_over("tools/call");
    let id = host.start_call("echo", json!({"text": "hi"}));
    server(&remote.taken());
    host.answer(id)
}

#[track_caller]
fn refusal(host: &Host) -> String {
    host.call("echo", json!({})).unwrap_err().message
}

fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}
