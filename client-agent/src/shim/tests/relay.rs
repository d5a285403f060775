//! Ids, cancellation and stray output.

use serde_json::json;

use crate::mcp::code;
use crate::shim::simulation::rig::Rig;

#[test]
fn ids_come_back_as_they_were_sent_and_may_repeat() {
    let mut rig = Rig::simple();
    let ids = [
        json!(9_007_199_254_740_993_u64),
        json!("1"),
        json!(1),
        json!(1),
        json!(-0.5),
        json!("é\n"),
    ];
    ids.iter().for_each(|id| rig.call(id.clone(), "look"));
    rig.run();
    assert_eq!(
        rig.to_host
            .iter()
            .map(|answer| answer["id"].clone())
            .collect::<Vec<_>>(),
        ids
    );
}

#[test]
fn a_large_payload_passes_unchanged_both_ways() {
    let text = "é\"漢\n🙂".repeat(20_000);
    let mut rig = Rig::simple();
    let params = json!({"name": "look", "arguments": {"text": text}, "_meta": {"progressToken": 1}, "other": text});
    rig.request(1, "tools/call", params.clone());
    let call = rig.sent("tools/call");
    assert_eq!(call["params"], params);
    let result = json!({"content": [{"type": "text", "text": text}], "structuredContent": {"text": text}, "isError": false});
    rig.server_answers(&call, result.clone());
    assert_eq!(rig.answer(1)["result"], result);
}

#[test]
fn the_servers_requests_have_ids_of_their_own_and_die_with_it() {
    let mut rig = Rig::simple();
    rig.request(2, "tools/list", json!({}));
    let id = rig.to_server[0]["id"].clone();
    rig.server_sends(&json!({"id": id, "method": "roots/list"}));
    let asked = rig.to_host.remove(0);
    rig.host_sends(&json!({"id": asked["id"], "result": {"roots": []}}));
    assert_eq!(
        rig.to_server.pop().unwrap(),
        json!({"jsonrpc": "2.0", "id": id, "result": {"roots": []}})
    );
    rig.run();
    assert_eq!(
        rig.answer(2)["result"]["tools"].as_array().unwrap().len(),
        1
    );

    rig.server_sends(&json!({"id": 0, "method": "roots/list"}));
    let asked = rig.to_host.remove(0);
    rig.publish(2, "tools: {look: read}");
    rig.run();
    assert_eq!(
        (
            &rig.to_host[0]["method"],
            &rig.to_host[0]["params"]["requestId"]
        ),
        (&json!("notifications/cancelled"), &asked["id"])
    );
    rig.host_sends(&json!({"id": asked["id"], "result": {"roots": []}}));
    assert!(rig.to_server.is_empty());
}

#[test]
fn a_cancelled_call_is_cancelled_at_the_server_and_never_answered() {
    let mut rig = Rig::simple();
    rig.call("a", "look");
    let call = rig.sent("tools/call");
    rig.cancel("a");
    assert_eq!(
        rig.sent("notifications/cancelled")["params"]["requestId"],
        call["id"]
    );
    rig.server_answers(&call, json!({"content": []}));
    assert!(rig.to_host.is_empty());
}

#[test]
fn stray_output_goes_to_the_log_and_fails_no_call() {
    let mut rig = Rig::simple();
    rig.call(1, "look");
    for line in [
        "Starting...",
        "{not json",
        "42",
        r#"{"level":"info","id":2}"#,
        r#"{"id":null,"error":{"code":-32700}}"#,
    ] {
        rig.server_sends(&line);
    }
    assert!(
        rig.to_host.is_empty()
            && rig
                .logs
                .iter()
                .any(|line| line.ends_with("not JSON-RPC: Starting..."))
    );
    rig.run();
    assert!(rig.answer(1)["result"].is_object());
}

#[test]
fn an_unreadable_answer_fails_its_call_instead_of_leaving_it_waiting() {
    let mut rig = Rig::simple();
    rig.call(1, "look");
    rig.call(2, "look");
    let first = rig.sent("tools/call");
    rig.server_sends(&format!(
        r#"{{"id":{},"result":{{"value":NaN}}}}"#,
        first["id"]
    ));
    rig.assert_error(1, code::INTERNAL, "not valid JSON");
    assert!(rig.to_host.is_empty());
    rig.server_sends(&r#"{"result":{"value":NaN},"id":3}"#);
    rig.assert_error(2, code::INTERNAL, "not valid JSON");
}

#[test]
fn a_line_of_countless_members_is_one_refusal() {
    let mut rig = Rig::simple();
    for members in [500, 5_000, 500_000] {
        let (line, logged) = (json!(vec![1; members]), rig.logs.len());
        rig.server_sends(&line);
        assert_eq!(rig.logs.len(), logged + 1);
        rig.host_sends(&line);
        rig.assert_error((), code::INVALID_REQUEST, "");
    }
}
