//! What the shim tells the registry.

use mcp_roster_policy::report::{CallDecision, Fact, StopCause};
use serde_json::json;

use crate::{
    clock::SECOND,
    mcp::Revision,
    shim::{event::Event, simulation::rig::Rig},
};

const RULES: &str = "tools: {look: {access: read, arguments: {mode: {one_of: [quick]}}}, save: {access: write, decision: ask}}";

fn decisions(rig: &Rig) -> Vec<(&str, CallDecision)> {
    let calls = rig.facts.iter().filter_map(|fact| match fact {
        Fact::Call { tool, decision, .. } => Some((tool.as_str(), *decision)),
        _ => None,
    });
    calls.collect()
}

#[test]
fn each_call_is_recorded_once_with_its_decision_and_never_its_arguments() {
    let mut rig = Rig::serving(Revision::HANDSHAKE, Revision::HANDSHAKE, RULES);
    for (id, mode) in [(1, "quick"), (2, "private-value")] {
        rig.request(
            id,
            "tools/call",
            json!({"name": "look", "arguments": {"mode": mode}}),
        );
    }
    rig.call(3, "wipe");
    for (id, action) in [(4, "accept"), (5, "decline")] {
        rig.to_host.clear();
        rig.call(id, "save");
        let question = rig.to_host.remove(0);
        rig.host_sends(&json!({"id": question["id"], "result": {"action": action}}));
    }
    rig.tools();
    use CallDecision::{Allowed, Asked, Declined, Denied, Refused};
    let expected = [
        ("look", Allowed),
        ("look", Refused),
        ("wipe", Denied),
        ("save", Asked),
        ("save", Declined),
    ];
    assert_eq!(decisions(&rig), expected);
    assert!(!json!(rig.facts).to_string().contains("private-value"));
}

#[test]
fn every_launch_and_end_is_recorded_with_its_cause() {
    let keys = "tools: {look: read}";
    let mut rig = Rig::serving(Revision::HANDSHAKE, Revision::HANDSHAKE, keys);
    rig.publish(2, keys);
    rig.run();
    rig.exit();
    rig.wait(SECOND);
    rig.run();
    rig.remove();
    rig.run();
    rig.publish(3, keys);
    rig.run();
    rig.handle(Event::HostLeft);
    rig.run();
    let (mut launches, mut ends) = (Vec::new(), Vec::new());
    for fact in &rig.facts {
        match fact {
            Fact::Launch { run, relaunch, .. } => launches.push((&run.version[..1], *relaunch)),
            Fact::Stop { cause, .. } => ends.push(*cause),
            _ => {}
        }
    }
    assert_eq!(
        launches,
        [("1", false), ("2", true), ("2", true), ("3", true)]
    );
    use StopCause::{Crashed, Finished, Replaced, Revoked};
    assert_eq!(ends, [Replaced, Crashed, Revoked, Finished]);
}
