//! Credentials go to the approved origin, and nowhere else.

use mcp_roster_e2e::{
    Host, Org, assert_contains,
    remote::{Remote, Style},
    stub::assert_serves,
};
use serde_json::json;

use super::{call_answered_by, refusal, text};

const KEY: &str = "made-up-key-in-the-url";
const TOKEN: &str = "made-up-token-in-a-header";

#[test]
fn headers_go_with_every_request_and_into_no_message_or_command_line() {
    let remote = Remote::start(Style::Sessions);
    let (host, _org) = with_credentials(&remote, "streamable-http", TOKEN);
    assert_serves(&host);
    remote.stream();
    let mut shown: Vec<String> = host
        .process
        .descendants()
        .iter()
        .map(|process| process.arguments().join(" "))
        .collect();
    assert!(
        shown.iter().any(|line| line.ends_with("roster bridge")),
        "{shown:?}"
    );

    let quoted = format!("{KEY} and Bearer {TOKEN} are wrong");
    let errors = [
        call_answered_by(&remote, &host, |call| call.hang_up()),
        call_answered_by(&remote, &host, |call| call.reply(500, &[], &quoted)),
        call_answered_by(&remote, &host, |call| call.reject(403, -32_000, &quoted)),
        call_answered_by(&remote, &host, |call| call.reject(401, -32_000, &quoted)),
    ]
    .map(|outcome| outcome.unwrap_err().message);
    assert_eq!(errors[2], "[hidden] and Bearer [hidden] are wrong");
    assert_contains!(
        errors[3],
        "does not accept the policy's Authorization header"
    );
    shown.extend(errors);
    shown.push(host.leave().stderr);
    assert!(!shown.concat().contains("made-up"), "{shown:#?}");

    remote.wait_for("DELETE", 0);
    for request in remote.requests() {
        assert_eq!(request.target, format!("/mcp?key={KEY}"));
        assert_eq!(
            request.header("authorization"),
            Some(&*format!("Bearer {TOKEN}"))
        );
        assert_eq!(request.header("x-team"), None);
    }
}

#[test]
fn a_redirect_is_followed_within_the_origin_only() {
    let (remote, elsewhere) = (
        Remote::start(Style::Sessions),
        Remote::start(Style::Sessions),
    );
    let (host, _org) = with_credentials(&remote, "streamable-http", TOKEN);
    let moved = call_answered_by(&remote, &host, |call| {
        call.reply(307, &[("location", "/mcp/")], "")
    });
    assert_eq!(text(&moved.unwrap()), "hi");
    let followed = remote.wait_for("tools/call", 1);
    assert_eq!(followed.target, "/mcp/");
    assert!(followed.header("authorization").is_some());

    let away = format!("{}/mcp?key={KEY}", elsewhere.origin);
    for status in [301, 302, 307, 308] {
        let refused = call_answered_by(&remote, &host, |call| {
            call.reply(status, &[("location", &away)], "")
        });
        assert_contains!(
            refused.unwrap_err().message,
            format!(
                "redirects to {}, which the policy has not approved",
                elsewhere.origin
            )
        );
    }
    assert!(elsewhere.requests().is_empty());

    let endless = call_answered_by(&remote, &host, |first| {
        (0..5).for_each(|_| remote.take_over("tools/call"));
        first.reply(308, &[("location", "/mcp")], "");
        (0..5).for_each(|_| remote.taken().reply(308, &[("location", "/mcp")], ""));
    });
    assert_contains!(endless.unwrap_err().message, "HTTP 308");
}

#[test]
fn an_sse_endpoint_on_another_origin_is_refused() {
    let (remote, elsewhere) = (Remote::start(Style::Sse), Remote::start(Style::Sse));
    remote.take_over("GET");
    let host = std::thread::scope(|scope| {
        let endpoint = format!("event: endpoint\ndata: {}/messages\n\n", elsewhere.origin);
        let remote = &remote;
        scope.spawn(move || {
            remote.taken().open_stream().send(&endpoint);
        });
        with_credentials(remote, "sse", TOKEN)
    });
    host.0.wait_for_log(&format!(
        "sends messages to {}, which the policy has not approved",
        elsewhere.origin
    ));
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_variable_cannot_add_a_header() {
    let remote = Remote::start(Style::Sessions);
    let (host, _org) = with_credentials(&remote, "streamable-http", "made-up\r\nX-Admin: yes");
    let refusal = refusal(&host);
    assert_contains!(
        refusal,
        "the header `Authorization` is not one line of text"
    );
    assert!(!refusal.contains("made-up") && remote.requests().is_empty());
}

fn with_credentials(remote: &Remote, transport: &str, token: &str) -> (Host, Org) {
    let mut entry = remote.entry();
    entry["url"] = json!(format!("{}/mcp?key=${{KEY}}", remote.origin));
    entry["headers"] = json!({"Authorization": "Bearer ${TOKEN}", "X-Team": "${TEAM:-}"});
    entry["transport"] = json!(transport);
    let org = Org::allowing("tracker", entry);
    let laptop = org
        .laptop()
        .with_variable("KEY", KEY)
        .with_variable("TOKEN", token);
    (laptop.connect("tracker"), org)
}
