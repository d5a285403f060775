//! What never gets through.

use serde_json::{Value, json};

use crate::mcp::{Revision, code, meta};
use crate::shim::simulation::rig::{Rig, definition};

#[test]
fn a_denied_tool_is_refused_in_every_revision_with_no_handshake_or_list() {
    for revision in Revision::ALL {
        let mut rig = Rig::new(revision, revision, false);
        rig.publish(1, "owner: platform, tools: {look: read, save: deny}");
        rig.call(1, "save");
        rig.call(2, "wipe");
        rig.call(3, "LOOK");
        rig.assert_error(
            1,
            code::INVALID_PARAMS,
            "`save` on `files` is not granted: your organisation's policy denies it",
        );
        rig.assert_error(2, code::INVALID_PARAMS, "ask platform to allow");
        rig.assert_error(3, code::INVALID_PARAMS, "does not list it");
    }
}

#[test]
fn a_message_that_parsers_could_read_differently_is_refused() {
    for (message, words) in [
        (
            r#"{"id":1,"method":"tools/call","params":{"name":"look","name":"wipe"}}"#,
            "`name` repeats",
        ),
        (
            r#"{"id":1,"method":"tools/call","params":{"name":"look","n\u0061me":"wipe"}}"#,
            "`name` repeats",
        ),
        (
            r#"{"id":1,"method":"tools/call","params":{"name":"look","Name":"wipe"}}"#,
            "`Name` repeats",
        ),
        (
            r#"{"id":1,"method":"tools/call","params":{"name":"look","argumentſ":{}}}"#,
            "letter case",
        ),
        (
            r#"{"id":1,"method":"ping","METHOD":"tools/call","params":{"name":"wipe"}}"#,
            "`METHOD` repeats",
        ),
        (
            r#"{"id":1,"method":"tools/call","params":{"name":"wipe"},"params":{"name":"look"}}"#,
            "`params` repeats",
        ),
        (
            "{\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"look\",\"arguments\":\r{\"id\":2,\"method\":\"tools/call\",\"params\":{\"name\":\"wipe\"}}\r}}",
            "carriage return",
        ),
        (
            r#"{"id":1,"method":"tools/call","params":["wipe"]}"#,
            "not shaped like",
        ),
        (
            r#"{"id":1,"method":"tools/call","params":{"name":"look"},"result":{}}"#,
            "exactly one of",
        ),
    ] {
        let mut rig = Rig::simple();
        rig.host_sends(&message);
        rig.assert_error(1, code::INVALID_REQUEST, words);
        assert!(rig.to_server.is_empty(), "{message}");
    }
}

#[test]
fn nothing_unknown_or_unasked_reaches_the_server() {
    let mut rig = Rig::simple();
    rig.request(1, "tools/Call", json!({"name": "look"}));
    rig.assert_error(1, code::UNKNOWN_METHOD, "is refused");
    rig.request(2, "tools/call", json!({"name": ["look"]}));
    rig.assert_error(2, code::INVALID_PARAMS, "names no tool");
    rig.host_sends(&json!({"method": "tools/call", "params": {"name": "look"}}));
    rig.host_sends(&json!({"id": 9, "result": {}}));
    rig.host_sends(&"not json");
    rig.assert_error((), code::PARSE, "not valid JSON");
    assert_eq!((rig.to_server.len(), rig.to_host.len()), (0, 0));
}

#[test]
fn every_page_of_a_list_is_filtered_by_the_policy_of_the_moment() {
    let mut rig = Rig::serving(
        Revision::HANDSHAKE,
        Revision::HANDSHAKE,
        "tools: {look: read, save: write}",
    );
    rig.request(1, "tools/list", json!({}));
    let first = rig.sent("tools/list");
    rig.server_answers(
        &first,
        json!({"tools": [definition("wipe"), definition("save")], "nextCursor": "p2"}),
    );
    let second = rig.sent("tools/list");
    assert_eq!(second["params"]["cursor"], "p2");
    rig.publish(1, "tools: {look: read}");
    let two_faced = r#"{"name":"look","Name":"wipe"}"#;
    rig.server_sends(&format!(
        r#"{{"id":{},"result":{{"tools":[{two_faced},7,{}]}}}}"#,
        second["id"],
        definition("look")
    ));
    assert_eq!(
        rig.answer(1)["result"],
        json!({"tools": [definition("look")]})
    );
}

#[test]
fn a_list_that_never_ends_is_an_error() {
    let mut rig = Rig::simple();
    rig.request(1, "tools/list", json!({}));
    while let Some(page) = rig.to_server.pop() {
        rig.server_answers(&page, json!({"tools": [], "nextCursor": "again"}));
    }
    rig.assert_error(1, code::INTERNAL, "runs past");
}

#[test]
fn resources_and_prompts_are_off_unless_listed() {
    let requests = [
        ("prompts", "prompts/get", json!({"name": "greet"})),
        (
            "prompts",
            "completion/complete",
            json!({"ref": {"type": "ref/prompt"}}),
        ),
        ("resources", "resources/read", json!({"uri": "a:b"})),
        ("resources", "resources/subscribe", json!({"uri": "a:b"})),
        (
            "resources",
            "completion/complete",
            json!({"ref": {"type": "ref/resource"}}),
        ),
    ];
    for (capability, method, params) in requests {
        let other = if capability == "prompts" {
            "resources"
        } else {
            "prompts"
        };
        let mut rig = Rig::serving(
            Revision::HANDSHAKE,
            Revision::HANDSHAKE,
            &format!("capabilities: [{other}], tools: {{look: read}}"),
        );
        rig.request(1, method, params.clone());
        rig.assert_error(
            1,
            code::INVALID_PARAMS,
            &format!("`{capability}` on `files` is not granted"),
        );
        rig.request(2, &format!("{capability}/list"), json!({}));
        assert_eq!(rig.answer(2)["result"], json!({capability: []}));
        rig.server_sends(&json!({"method": format!("notifications/{capability}/list_changed")}));
        assert_eq!((rig.to_server.len(), rig.to_host.len()), (0, 0));

        rig.publish(
            1,
            &format!("capabilities: [{capability}], tools: {{look: read}}"),
        );
        assert!(rig.was_told(&format!("notifications/{capability}/list_changed")));
        rig.request(3, method, params);
        rig.sent(method);
    }
}

#[test]
fn sampling_is_neither_offered_nor_relayed_unless_listed() {
    for (keys, allowed) in [
        ("tools: {look: read}", false),
        ("capabilities: [sampling], tools: {look: read}", true),
    ] {
        let mut rig = Rig::new(Revision::HANDSHAKE, Revision::HANDSHAKE, false);
        rig.publish(1, keys);
        rig.finish_install(true);
        rig.greet();
        let offered = rig.to_server[0]["params"]["capabilities"].clone();
        assert_eq!(
            (
                offered["sampling"].is_object(),
                offered["roots"].is_object(),
                &offered["tasks"]
            ),
            (allowed, true, &Value::Null)
        );
        rig.run();
        rig.server_sends(&json!({"id": 0, "method": "sampling/createMessage", "params": {}}));
        assert_eq!(
            (
                rig.was_told("sampling/createMessage"),
                rig.to_server.is_empty()
            ),
            (allowed, allowed)
        );

        let mut rig = Rig::serving(Revision::STATELESS, Revision::STATELESS, keys);
        rig.call(1, "look");
        let call = rig.sent("tools/call");
        assert_eq!(
            call["params"]["_meta"][meta::CAPABILITIES]["sampling"].is_object(),
            allowed
        );
        rig.server_answers(&call, json!({"resultType": "input_required", "inputRequests": {"a": {"method": "sampling/createMessage"}}}));
        assert_eq!(
            rig.answer(1)["result"]["resultType"] == "input_required",
            allowed
        );
    }
}

#[test]
fn extra_arguments_need_the_policys_leave() {
    let mut rig = Rig::new(Revision::HANDSHAKE, Revision::HANDSHAKE, true);
    rig.publish(1, "tools: {look: read}");
    rig.call(1, "look");
    rig.assert_error(1, code::INVALID_PARAMS, "extra arguments");
    assert!(rig.installing.is_none());
    rig.publish(1, "extra_args: true, tools: {look: read}");
    assert_eq!(rig.served_by(), "1");
    rig.publish(1, "tools: {look: read}");
    assert!(rig.is_stopped());
}
