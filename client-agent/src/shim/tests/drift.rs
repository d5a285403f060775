//! Each row of the drift table.

use serde_json::json;

use crate::shim::simulation::rig::{DAY, Rig};
use crate::{
    clock::SECOND,
    error::Error,
    mcp::{Revision, code},
    shim::event::Event,
};

const LOOK: &str = "tools: {look: read}";
const CHANGED: &str = "notifications/tools/list_changed";

fn unstarted() -> Rig {
    Rig::new(Revision::HANDSHAKE, Revision::HANDSHAKE, false)
}

#[test]
fn a_server_that_is_not_granted_starts_once_it_is() {
    let mut rig = unstarted();
    rig.greet();
    rig.wait(SECOND);
    assert!(
        rig.to_host.is_empty(),
        "an unknown policy was taken for a refusal"
    );
    rig.remove();
    let greeting = rig.answer("hello");
    assert_eq!(
        greeting["result"]["instructions"],
        "Roster: `files` is not granted"
    );
    assert_eq!(
        greeting["result"]["capabilities"]["tools"]["listChanged"],
        true
    );
    assert_eq!((rig.tools().len(), rig.starts), (0, 0));
    rig.call(1, "look");
    rig.assert_error(1, code::INVALID_PARAMS, "is not granted");
    assert_eq!(rig.logs[0], "`files` is not granted");

    rig.publish(1, LOOK);
    rig.run();
    assert!(rig.was_told(CHANGED));
    assert_eq!(rig.tools(), ["look"]);
}

#[test]
fn removal_stops_the_server_at_once_and_fails_its_calls() {
    let mut rig = Rig::simple();
    rig.call(1, "look");
    let call = rig.sent("tools/call");
    rig.remove();
    assert!(rig.is_stopped() && rig.was_told(CHANGED));
    rig.server_answers(&call, json!({"content": []}));
    rig.assert_error(1, code::INTERNAL, "is not granted");
    rig.call(2, "look");
    rig.assert_error(2, code::INVALID_PARAMS, "is not granted");
    assert!(rig.to_server.is_empty());
}

#[test]
fn a_server_revoked_while_it_installs_never_starts() {
    let mut rig = unstarted();
    rig.publish(1, LOOK);
    let install = rig.installing.clone();
    rig.remove();
    assert!(rig.installing.is_none());
    rig.installing = install;
    rig.run();
    assert_eq!(rig.starts, 0);
}

#[test]
fn an_expired_lease_stops_the_server_even_if_the_clock_is_set_back() {
    let mut rig = Rig::simple();
    rig.wait(6 * DAY);
    rig.now.wall -= 5 * DAY;
    rig.handle(Event::Tick);
    rig.wait(DAY - SECOND);
    assert!(!rig.is_stopped());
    rig.wait(SECOND);
    assert!(rig.is_stopped());
    rig.call(1, "look");
    rig.assert_error(1, code::INVALID_PARAMS, "the lease expired");
}

#[test]
fn after_a_sleep_a_call_waits_for_the_fresh_policy() {
    let mut rig = Rig::simple();
    rig.sleep(8 * DAY);
    rig.call(1, "look");
    assert_eq!(
        (rig.refreshes, rig.to_server.len(), rig.to_host.len()),
        (1, 0, 0)
    );
    rig.handle(Event::Policy(Err(Error::failure("the lease expired"))));
    rig.publish(1, LOOK);
    assert!(
        rig.to_server.is_empty(),
        "a standing from before the sync ended the wait"
    );
    rig.handle(Event::Refreshed(Ok(rig.grant(1, LOOK))));
    rig.run();
    assert!(rig.answer(1)["result"].is_object());
    assert_eq!(rig.starts, 1, "a lease renewed on waking cost a restart");

    rig.sleep(8 * DAY);
    rig.call(2, "look");
    rig.wait(3 * SECOND);
    rig.assert_error(2, code::INVALID_PARAMS, "the lease expired");
    assert!(rig.is_stopped() && rig.to_server.is_empty());
}

#[test]
fn the_old_pin_serves_during_the_install_and_its_calls_may_finish() {
    let mut rig = Rig::simple();
    rig.publish(2, LOOK);
    rig.call("old", "look");
    let in_flight = rig.sent("tools/call");
    rig.finish_install(true);
    rig.call("new", "look");
    rig.wait(9 * SECOND);
    assert!(rig.to_server.is_empty() && !rig.is_stopped());
    rig.server_answers(&in_flight, json!({"content": []}));
    rig.run();
    assert!(rig.answer("old")["result"].is_object());
    assert_eq!(rig.answer("new")["result"]["content"][0]["text"], "2");
    assert!(rig.was_told(CHANGED));
}

#[test]
fn a_call_that_outlasts_the_swap_gets_an_error_and_is_not_resent() {
    let mut rig = Rig::simple();
    rig.call(1, "look");
    rig.sent("tools/call");
    rig.publish(2, LOOK);
    rig.finish_install(true);
    rig.wait(10 * SECOND);
    rig.assert_error(1, code::INTERNAL, "was replaced");
    rig.wait(SECOND);
    assert!(
        rig.is_stopped(),
        "a server that ignores the end of its input was left running"
    );
    rig.exit();
    rig.server_handles(0);
    assert!(
        rig.to_server
            .iter()
            .all(|message| message["method"] != "tools/call")
    );
}

#[test]
fn the_old_pin_serves_for_ten_minutes_at_most() {
    let mut rig = Rig::simple();
    rig.publish(2, LOOK);
    rig.wait(300 * SECOND);
    rig.publish(3, LOOK);
    rig.wait(299 * SECOND);
    assert!(!rig.is_stopped());
    rig.wait(2 * SECOND);
    assert!(rig.is_stopped());
    assert_eq!(rig.served_by(), "3");
}

#[test]
fn a_pin_moved_back_during_the_install_costs_no_restart() {
    let mut rig = Rig::simple();
    rig.publish(2, LOOK);
    rig.publish(1, LOOK);
    rig.wait(DAY);
    assert_eq!((rig.served_by(), rig.starts), (json!("1"), 1));
}

#[test]
fn after_a_failed_install_the_old_pin_never_resumes() {
    let mut rig = Rig::simple();
    rig.publish(2, LOOK);
    rig.finish_install(false);
    rig.run();
    assert!(rig.process.is_none() && rig.was_told(CHANGED));
    rig.call(1, "look");
    rig.assert_error(
        1,
        code::INTERNAL,
        "`files` cannot start: the install failed",
    );
    rig.wait(30 * SECOND);
    rig.run();
    assert!(rig.was_told(CHANGED));
    assert_eq!(rig.served_by(), "2");
}

#[test]
fn arguments_and_variables_replace_the_server_and_permissions_do_not() {
    let mut rig = Rig::simple();
    rig.publish(1, "description: New words, tools: {look: write}");
    assert!(!rig.was_told(CHANGED));
    rig.publish(1, "tools: {look: read, save: write, wipe: deny}");
    assert!(rig.was_told(CHANGED));
    assert_eq!(
        (rig.tools(), rig.starts),
        (vec!["look".to_owned(), "save".to_owned()], 1)
    );
    for (keys, starts) in [("args: [a]", 2), ("args: [a], env: {A: b}", 3)] {
        rig.publish(1, &format!("{keys}, {LOOK}"));
        rig.run();
        assert_eq!(rig.starts, starts);
    }
}

#[test]
fn a_crash_fails_calls_in_flight_and_a_crash_loop_is_given_up_visibly() {
    let mut rig = Rig::simple();
    rig.call(1, "look");
    rig.exit();
    rig.assert_error(1, code::INTERNAL, "exit status 3");
    rig.call(2, "look");
    rig.wait(100);
    rig.run();
    assert!(rig.answer(2)["result"].is_object());

    for pause in [200, 400, 800] {
        rig.exit();
        rig.wait(pause - 1);
        assert!(rig.installing.is_none());
        rig.wait(1);
        rig.finish_install(true);
    }
    rig.exit();
    rig.call(3, "look");
    rig.assert_error(3, code::INTERNAL, "given up after 5 tries");
    rig.wait(DAY);
    assert_eq!((rig.starts, rig.installing.is_some()), (5, false));
    assert_eq!(rig.served_by(), "1");
}

#[test]
fn a_slow_first_install_does_not_fail_the_handshake() {
    let mut rig = unstarted();
    rig.publish(1, LOOK);
    rig.greet();
    rig.wait(8 * SECOND);
    assert_eq!(
        rig.answer("hello")["result"]["serverInfo"]["name"],
        "roster"
    );
    assert_eq!(rig.tools(), ["look"]);
}

#[test]
fn when_the_host_leaves_open_requests_get_a_moment_and_the_server_goes() {
    let mut rig = Rig::simple();
    rig.call(1, "look");
    rig.call(2, "look");
    rig.handle(Event::HostLeft);
    rig.server_handles(0);
    assert!(rig.answer(1)["result"].is_object());
    rig.wait(1_200);
    rig.assert_error(2, code::INTERNAL, "closed the connection");
    assert!(rig.is_stopped() && !rig.exited);
    rig.exit();
    assert!(rig.exited);
}
