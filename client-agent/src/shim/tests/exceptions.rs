//! An exception takes effect in a running host, and lapses with no word from the registry.

use mcp_roster_policy::{Exception, Grantee, Overrides, Tools};

use crate::{
    clock::{Millis, SECOND},
    mcp::{Revision, code},
    shim::{event::Event, simulation::rig::Rig},
    sync::Standing,
};

const HOUR: Millis = 3_600 * SECOND;
const CHANGED: &str = "notifications/tools/list_changed";

/// A machine with `profiles`, and an exception for all of `files` that ends in an hour.
fn excepted(rig: &Rig, profiles: &str) -> Standing {
    let entry = "{command: /server, version: 1, tools: {look: read, save: write, wipe: deny}}";
    let exception = Exception::new(
        Grantee::Device("device".to_owned()),
        "files".parse().unwrap(),
        Tools::All,
        (rig.now.wall + HOUR) / SECOND,
    );
    let mut overrides = Overrides::default();
    overrides.exceptions.insert("7".to_owned(), exception);
    let document = format!("{{servers: {{files: {entry}}}, profiles: {profiles}}}");
    Standing::example_with(&document, &overrides, rig.now.wall)
}

fn announce(rig: &mut Rig, standing: &Standing) {
    let verdict = standing.grant(&"files".parse().unwrap(), rig.now.wall);
    rig.handle(Event::Policy(verdict));
}

fn with_an_excepted_tool() -> (Rig, Standing) {
    let mut rig = Rig::simple();
    let standing = excepted(&rig, "{all: {servers: {files: all}, deny: [files/save]}}");
    announce(&mut rig, &standing);
    assert!(rig.was_told(CHANGED));
    assert_eq!(rig.tools(), ["look", "save"]);
    (rig, standing)
}

#[test]
fn a_tool_goes_when_its_exception_lapses_and_the_server_stays() {
    let (mut rig, _) = with_an_excepted_tool();
    rig.wait(HOUR - 1);
    assert!(!rig.was_told(CHANGED));
    rig.wait(1);
    assert!(rig.was_told(CHANGED));
    assert_eq!((rig.tools(), rig.starts), (vec!["look".to_owned()], 1));
    rig.call(1, "save");
    rig.assert_error(
        1,
        code::INVALID_PARAMS,
        "profile `all` denies it, and your exception lapsed at",
    );
}

#[test]
fn setting_the_clock_back_neither_extends_nor_revives_an_exception() {
    let (mut rig, standing) = with_an_excepted_tool();
    for _ in 0..180 {
        rig.wait(20 * SECOND);
        rig.now.wall -= 20 * SECOND;
        announce(&mut rig, &standing);
    }
    assert_eq!(rig.tools(), ["look"]);
}

#[test]
fn a_server_that_only_an_exception_gave_is_stopped_when_that_lapses() {
    let mut rig = Rig::new(Revision::HANDSHAKE, Revision::HANDSHAKE, false);
    let standing = excepted(&rig, "{}");
    announce(&mut rig, &standing);
    rig.greet();
    rig.run();
    assert_eq!(rig.tools(), ["look", "save"]);
    rig.wait(HOUR);
    assert!(rig.process.as_ref().unwrap().stopped);
    rig.call(1, "look");
    rig.assert_error(1, code::INVALID_PARAMS, "roster request files --reason");
}
