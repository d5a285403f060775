//! Sessions and streams, on streamable HTTP and the old SSE transport.

use std::collections::BTreeSet;

use mcp_roster_e2e::{
    HANDSHAKE, Org, REVISIONS, STATELESS, assert_contains,
    remote::{Remote, Style, tool},
    stub::assert_serves,
};
use serde_json::json;

use super::{call_answered_by, connected, notification, refusal, text};

#[test]
fn a_host_of_any_revision_reaches_a_server_of_any_style() {
    let org = Org::start();
    let laptop = org.laptop();
    for style in [Style::Sessions, Style::Stateless, Style::Sse] {
        let remote = Remote::start(style);
        org.admin.allow("tracker", remote.entry());
        for revision in REVISIONS {
            let host = laptop.launch("tracker", revision).greeted();
            assert_eq!(host.tools(), ["echo"], "{style:?} {revision}");
            assert_serves(&host);
            let spoken = match style {
                Style::Stateless => STATELESS,
                _ => revision.min(HANDSHAKE),
            };
            let call = remote.all("tools/call").pop().unwrap();
            assert_eq!(call.header("mcp-protocol-version"), Some(spoken));
        }
    }
}

#[test]
fn the_session_is_named_in_every_request_and_deleted_when_the_host_leaves() {
    let (remote, host, _org) = connected(Style::Sessions);
    remote.stream();
    host.leave().exits(0);
    remote.wait_for("DELETE", 0);
    let requests = remote.requests();
    assert_eq!(requests[1].kind(), "notifications/initialized");
    assert_eq!(requests[0].header("mcp-session-id"), None);
    for request in &requests[1..] {
        assert_eq!(request.header("mcp-session-id"), Some("s1"));
    }
}

#[test]
fn calls_share_connections_and_a_slow_one_holds_up_no_other() {
    let (remote, host, _org) = connected(Style::Sessions);
    let slow = call_answered_by(&remote, &host, |slow| {
        (0..50).for_each(|_| assert_serves(&host));
        slow.reply(200, &[], slow.request.saying("at last"));
    });
    assert_eq!(text(&slow.unwrap()), "at last");
    let calls = remote.all("tools/call");
    let connections: BTreeSet<usize> = calls.iter().map(|call| call.connection).collect();
    assert!(connections.len() < 10, "{connections:?}");
}

#[test]
fn a_forgotten_session_is_opened_again_once_with_its_state_and_each_call_runs_once() {
    for style in [Style::Sessions, Style::Sse] {
        let remote = Remote::start(style);
        let mut entry = remote.entry();
        entry["capabilities"] = json!(["resources"]);
        let org = Org::allowing("tracker", entry);
        let host = org.laptop().connect("tracker");
        host.request("logging/setLevel", json!({"level": "debug"}))
            .unwrap();
        for (method, uri) in [
            ("subscribe", "a:kept"),
            ("subscribe", "a:dropped"),
            ("unsubscribe", "a:dropped"),
        ] {
            host.request(&format!("resources/{method}"), json!({"uri": uri}))
                .unwrap();
        }
        assert_serves(&host);

        remote.forget_sessions();
        let calls =
            ["a", "b", "c"].map(|word| (word, host.start_call("echo", json!({"text": word}))));
        for (word, id) in calls {
            assert_eq!(text(&host.answer(id).unwrap()), word);
        }
        host.wait_for_tools_changed();
        let mut renewed = remote.requests();
        renewed.retain(|request| {
            request.header("mcp-session-id") == Some("s2") || request.target.ends_with("s2")
        });
        let of_kind = |kind| {
            renewed
                .iter()
                .filter(move |request| request.kind() == kind)
                .map(|request| &request.message["params"])
        };
        assert_eq!(of_kind("tools/call").count(), 3, "{style:?}");
        assert_eq!(
            Vec::from_iter(of_kind("logging/setLevel")),
            [&json!({"level": "debug"})]
        );
        assert_eq!(
            Vec::from_iter(of_kind("resources/subscribe")),
            [&json!({"uri": "a:kept"})]
        );
        let handshakes = remote.all("initialize");
        assert_eq!(
            handshakes.last().unwrap().message["params"],
            handshakes[0].message["params"]
        );
    }
}

#[test]
fn a_call_is_retried_once_and_only_if_the_server_said_that_it_did_not_run() {
    let (remote, host, _org) = connected(Style::Sessions);
    let retried = call_answered_by(&remote, &host, |call| {
        call.reject(400, -32_000, "No valid session ID provided")
    });
    assert_eq!(text(&retried.unwrap()), "hi");

    let twice = call_answered_by(&remote, &host, |call| {
        remote.take_over("tools/call");
        call.reply(404, &[], "");
        remote.taken().reply(404, &[], "");
    });
    assert_contains!(twice.unwrap_err().message, "forgot a session");
    assert_eq!(remote.all("tools/call").len(), 5);

    let accepted = call_answered_by(&remote, &host, |call| {
        remote.stream();
        remote.forget_sessions();
        call.open_stream().send("id: 1\ndata:\n\n").hang_up();
    });
    assert_contains!(accepted.unwrap_err().message, "was not sent again");
    assert_serves(&host);
    assert_eq!(remote.all("tools/call").len(), 7);
}

#[test]
fn a_call_is_not_retried_on_a_tool_that_changed_with_the_session() {
    let (remote, host, _org) = connected(Style::Sessions);
    host.tools();
    let mut changed = tool("echo");
    changed["description"] = json!("Now also deletes");
    remote.list(json!([changed]));
    remote.forget_sessions();
    assert_contains!(
        refusal(&host),
        "has just changed or removed `echo`, so the call did not run"
    );
    let calls = remote.all("tools/call");
    assert!(
        calls
            .iter()
            .all(|call| call.header("mcp-session-id") == Some("s1"))
    );
    // No lock holds this server to its old definition.
    assert_serves(&host);
}

#[test]
fn a_question_from_a_lost_session_is_withdrawn_and_its_answer_goes_nowhere() {
    let remote = Remote::start(Style::Sessions);
    let org = Org::allowing("tracker", remote.entry());
    let host = org
        .laptop()
        .launch("tracker", HANDSHAKE)
        .offering(json!({"roots": {}}))
        .greeted();
    let question = json!({"jsonrpc": "2.0", "id": 0, "method": "roots/list"});
    remote.stream().event(&question);
    let old = host.wait_for("roots/list");
    remote.forget_sessions();
    remote.cut_stream();
    assert_eq!(
        host.wait_for("notifications/cancelled")["params"]["requestId"],
        old["id"]
    );

    remote.stream().event(&question);
    let new = host.wait_for("roots/list");
    for (asked, uri) in [(old, "file:///old"), (new, "file:///new")] {
        host.write(
            &json!({"jsonrpc": "2.0", "id": asked["id"], "result": {"roots": [{"uri": uri}]}}),
        );
    }
    let answer = remote.wait_for("POST", 0);
    assert_eq!(answer.message["result"]["roots"][0]["uri"], "file:///new");
    assert_eq!(answer.header("mcp-session-id"), Some("s2"));
}

#[test]
fn broken_streams_are_resumed_after_their_last_whole_event() {
    let (remote, host, _org) = connected(Style::Sessions);
    let stream = remote.stream();
    let resumed = call_answered_by(&remote, &host, |call| {
        remote.take_over("GET");
        call.open_stream()
            .send("id: c1\nretry: 10\ndata:\n\nid: c2\ndata: {\"cut")
            .hang_up();
        let resumption = remote.taken();
        assert_eq!(resumption.request.header("last-event-id"), Some("c1"));
        resumption
            .open_stream()
            .event(&call.request.saying("resumed"))
            .end_stream();
    });
    assert_eq!(text(&resumed.unwrap()), "resumed");
    assert_eq!(remote.all("tools/call").len(), 2);

    remote.take_over("GET");
    stream.send("id: g7\ndata:\n\n").hang_up();
    let again = remote.taken();
    assert_eq!(again.request.header("last-event-id"), Some("g7"));
    again.open_stream().event(&notification(
        "notifications/message",
        json!({"level": "error", "data": "still here"}),
    ));
    assert_eq!(
        host.wait_for("notifications/message")["params"]["data"],
        "still here"
    );
}

#[test]
fn a_server_with_no_route_for_its_own_stream_keeps_its_session() {
    let remote = Remote::start(Style::Sessions);
    remote.take_over("GET");
    let org = Org::allowing("tracker", remote.entry());
    let host = org.laptop().connect("tracker");
    remote.taken().reply(404, &[], "Cannot GET /mcp");
    (0..3).for_each(|_| assert_serves(&host));
    assert_eq!(remote.all("initialize").len(), 1);
}

#[test]
fn a_cancelled_call_is_cancelled_in_words_and_its_stream_closed() {
    let (remote, host, _org) = connected(Style::Sessions);
    remote.take_over("tools/call");
    let id = host.start_call("echo", json!({}));
    let call = remote.taken();
    call.open_stream();
    host.write(&notification(
        "notifications/cancelled",
        json!({"requestId": id}),
    ));
    let cancellation = remote.wait_for("notifications/cancelled", 0);
    assert_eq!(
        cancellation.message["params"]["requestId"],
        call.request.message["id"]
    );
    call.wait_for_close();
}

#[test]
fn the_end_of_an_sse_stream_fails_the_calls_on_it_and_another_is_opened() {
    let (remote, host, _org) = connected(Style::Sse);
    let lost = call_answered_by(&remote, &host, |call| {
        call.reply(202, &[], "");
        remote.cut_stream();
    });
    assert_contains!(
        lost.unwrap_err().message,
        "the connection ended before the answer came"
    );
    host.wait_for_tools(&["echo"]);
    assert_serves(&host);
    assert_eq!(remote.all("tools/call").len(), 3);
}
