//! A remote server that is away, and comes back.

use mcp_roster_e2e::{
    HANDSHAKE, Org, STATELESS, assert_contains,
    remote::{Remote, Style},
    stub::assert_serves,
};

use super::{connected, refusal};

#[test]
fn a_server_that_is_down_at_launch_is_reported_and_used_once_it_is_up() {
    let mut remote = Remote::down(Style::Sessions);
    let org = Org::allowing("tracker", remote.entry());
    let laptop = org.laptop();
    let hosts = [HANDSHAKE, STATELESS].map(|revision| laptop.launch("tracker", revision).greeted());
    let cause = format!(
        "`tracker` is not available: cannot reach {}: Connection refused",
        remote.origin
    );
    for host in &hosts {
        assert_contains!(host.instructions(), cause);
        assert_contains!(refusal(host), cause);
        assert!(host.tools().is_empty());
    }
    remote.come_up();
    for host in &hosts {
        host.wait_for_tools(&["echo"]);
        assert_serves(host);
    }
}

#[test]
fn a_session_that_cannot_be_opened_again_fails_the_call_and_is_tried_later() {
    let (remote, host, _org) = connected(Style::Sessions);
    remote.stream();
    remote.forget_sessions();
    remote.take_over("initialize");
    let id = host.start_call("echo", serde_json::json!({}));
    remote.taken().reply(503, &[], "");
    assert_contains!(host.answer(id).unwrap_err().message, "HTTP 503");
    host.wait_for_tools(&["echo"]);
    assert_serves(&host);
}
