//! What the stateless revision asks of an HTTP client.

use mcp_roster_e2e::{
    Org, assert_contains,
    remote::{Remote, Style},
    stub::assert_serves,
};
use serde_json::{Value, json};

use super::{call_answered_by, connected, notification, refusal};

#[test]
fn a_call_is_mirrored_in_headers_even_if_the_host_never_listed_the_tools() {
    let remote = Remote::start(Style::Stateless);
    remote.list(json!([
        mirroring("echo", "Text"),
        mirroring("broken", "Two Words")
    ]));
    let mut entry = remote.entry();
    entry["tools"]["broken"] = json!("read");
    let org = Org::allowing("tracker", entry);
    let host = org.laptop().connect("tracker");
    assert_eq!(
        host.call("echo", json!({"text": "a\r\nb"})).unwrap(),
        "a\r\nb"
    );
    let call = remote.wait_for("tools/call", 0);
    assert_eq!(call.header("mcp-method"), Some("tools/call"));
    assert_eq!(call.header("mcp-name"), Some("echo"));
    assert_eq!(call.header("mcp-param-text"), Some("=?base64?YQ0KYg==?="));

    assert_eq!(host.tools(), ["echo"]);
    host.wait_for_log("left out the tool `broken`");
    host.call("broken", json!({})).unwrap_err();
    assert_eq!(remote.all("tools/call").len(), 1);
}

#[test]
fn a_header_mismatch_makes_the_next_call_use_the_new_definition() {
    let (remote, host, _org) = connected(Style::Stateless);
    remote.list(json!([mirroring("echo", "Text")]));
    let stale = call_answered_by(&remote, &host, |call| {
        call.reject(400, -32_020, "Mcp-Param-Text is missing")
    });
    assert_contains!(stale.unwrap_err().message, "the call did not run");
    host.wait_for_tools_changed();
    assert_serves(&host);
    assert_eq!(
        remote.wait_for("tools/call", 2).header("mcp-param-text"),
        Some("hi")
    );
}

#[test]
fn a_call_is_cancelled_by_closing_its_stream_and_nothing_else() {
    let (remote, host, _org) = connected(Style::Stateless);
    remote.take_over("tools/call");
    let id = host.start_call("echo", json!({}));
    let call = remote.taken();
    host.write(&notification(
        "notifications/cancelled",
        json!({"requestId": id}),
    ));
    call.wait_for_close();
    assert_serves(&host);
    host.leave().exits(0);
    assert!(remote.all("notifications/cancelled").is_empty());
    assert!(remote.all("DELETE").is_empty());
}

#[test]
fn a_broken_subscription_is_made_again_and_the_lists_rechecked() {
    let (remote, host, _org) = connected(Style::Stateless);
    remote.cut_stream();
    host.wait_for_tools_changed();
    remote.list(json!([]));
    remote
        .stream()
        .event(&notification("notifications/tools/list_changed", json!({})));
    host.wait_for_tools(&[]);
}

#[test]
fn a_server_that_changes_era_is_probed_again() {
    let (remote, host, _org) = connected(Style::Sessions);
    for style in [Style::Stateless, Style::Sessions] {
        let bridge = host.next_server();
        remote.stream();
        remote.become_one_of(style);
        if style == Style::Stateless {
            call_answered_by(&remote, &host, |call| call.reply(404, &[], "")).unwrap_err();
        } else {
            refusal(&host);
        }
        bridge.wait_for_exit();
        host.wait_for_tools(&["echo"]);
        assert_serves(&host);
    }
}

fn mirroring(name: &str, header: &str) -> Value {
    let text = json!({"type": "string", "x-mcp-header": header});
    json!({"name": name, "inputSchema": {"type": "object", "properties": {"text": text}}})
}
