//! Every revision on either side.

use serde_json::json;

use crate::shim::simulation::rig::Rig;
use crate::{
    clock::SECOND,
    mcp::{Revision, code, meta},
};

const LOOK: &str = "tools: {look: read}";
const OLD: Revision = Revision::HANDSHAKE;
const NEW: Revision = Revision::STATELESS;

#[test]
fn any_host_works_with_any_server_and_survives_a_swap_to_any_other() {
    for (host, first, second) in Revision::ALL.into_iter().flat_map(|a| {
        Revision::ALL
            .into_iter()
            .flat_map(move |b| Revision::ALL.map(|c| (a, b, c)))
    }) {
        let mut rig = Rig::new(host, first, false);
        rig.publish(1, LOOK);
        rig.greet();
        rig.run();
        let greeting = rig.answer("hello")["result"].clone();
        assert_eq!(greeting["instructions"], "Look first.");
        assert_eq!(
            greeting["capabilities"],
            json!({"tools": {"listChanged": true}, "logging": {}})
        );
        let spoken = if host.is_stateless() {
            &greeting["supportedVersions"][0]
        } else {
            &greeting["protocolVersion"]
        };
        assert_eq!(spoken, host.name());
        assert_eq!(
            (rig.tools(), rig.served_by()),
            (vec!["look".to_owned()], json!("1"))
        );

        rig.server_revision = second;
        rig.publish(2, LOOK);
        rig.run();
        assert!(
            rig.was_told("notifications/tools/list_changed"),
            "{host:?} {first:?} {second:?}"
        );
        rig.call(1, "look");
        rig.run();
        let result = rig.answer(1)["result"].clone();
        assert_eq!(result["content"][0]["text"], "2");
        assert_eq!(result["resultType"] == "complete", host.is_stateless());
    }
}

#[test]
fn a_host_may_open_with_a_bare_list_or_shake_hands_after_discovery() {
    for server in [OLD, NEW] {
        let mut rig = Rig::new(OLD, server, false);
        rig.publish(1, LOOK);
        assert_eq!(rig.tools(), ["look"]);

        let mut rig = Rig::serving(NEW, server, LOOK);
        rig.host_revision = OLD;
        rig.greet();
        assert_eq!(rig.answer("hello")["result"]["protocolVersion"], OLD.name());
        assert_eq!(rig.served_by(), "1");
    }
}

#[test]
fn a_stateless_host_may_not_cache_a_list_or_get_news_that_it_did_not_ask_for() {
    let mut rig = Rig::serving(NEW, NEW, "capabilities: [prompts], tools: {look: read}");
    for method in ["tools/list", "prompts/list"] {
        rig.request(1, method, json!({}));
        rig.run();
        let result = rig.answer(1)["result"].clone();
        assert_eq!(
            (&result["ttlMs"], &result["cacheScope"]),
            (&json!(0), &json!("private"))
        );
    }
    for method in ["prompts/list_changed", "message", "tools/list_changed"] {
        rig.server_sends(&json!({"method": format!("notifications/{method}"), "params": {"_meta": {meta::SUBSCRIPTION: 2}}}));
    }
    assert_eq!(
        rig.to_host,
        [
            json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed", "params": {"_meta": {meta::SUBSCRIPTION: "listen"}}})
        ]
    );
    rig.cancel("listen");
    rig.remove();
    assert_eq!(rig.to_host.len(), 1);
}

#[test]
fn a_server_that_ignores_or_dies_of_discovery_gets_a_handshake() {
    for dies in [false, true] {
        let mut rig = Rig::new(NEW, OLD, false);
        rig.publish(1, LOOK);
        rig.finish_install(true);
        rig.call(1, "look");
        rig.sent("server/discover");
        if dies {
            rig.exit();
        }
        rig.wait(5 * SECOND);
        rig.finish_install(true);
        assert_eq!(rig.to_server[0]["method"], "initialize");
        rig.run();
        assert!(rig.answer(1)["result"].is_object());
    }
}

#[test]
fn a_stateless_server_that_starts_slowly_is_still_used() {
    let mut rig = Rig::new(NEW, NEW, false);
    rig.publish(1, LOOK);
    rig.finish_install(true);
    rig.call(1, "look");
    rig.wait(20 * SECOND);
    rig.run();
    assert!(rig.answer(1)["result"].is_object());
}

#[test]
fn the_sessions_state_is_replayed_to_a_new_server_in_its_own_era() {
    let keys = "capabilities: [resources], tools: {look: read}";
    for server in [OLD, NEW] {
        let mut rig = Rig::serving(Revision::V2025_06_18, OLD, keys);
        rig.request(1, "logging/setLevel", json!({"level": "debug"}));
        rig.request(2, "resources/subscribe", json!({"uri": "a:kept"}));
        rig.request(3, "resources/subscribe", json!({"uri": "a:dropped"}));
        rig.request(4, "resources/unsubscribe", json!({"uri": "a:dropped"}));
        rig.run();
        rig.server_revision = server;
        rig.publish(2, keys);
        rig.finish_install(true);
        rig.exit();
        rig.call(5, "look");
        let handshake = rig.to_server[0]["params"].clone();
        assert_eq!(
            (
                &handshake["protocolVersion"],
                &handshake["clientInfo"]["name"]
            ),
            (&json!("2025-06-18"), &json!("host"))
        );
        rig.server_handles(0);
        if server.is_stateless() {
            rig.server_handles(0);
            assert_eq!(
                rig.sent("subscriptions/listen")["params"]["notifications"],
                json!({"toolsListChanged": true, "resourceSubscriptions": ["a:kept"]})
            );
            assert_eq!(
                rig.sent("tools/call")["params"]["_meta"][meta::LOG_LEVEL],
                "debug"
            );
        } else {
            let methods: Vec<_> = rig
                .to_server
                .iter()
                .map(|message| message["method"].clone())
                .collect();
            assert_eq!(
                methods,
                [
                    "notifications/initialized",
                    "logging/setLevel",
                    "resources/subscribe",
                    "tools/call"
                ]
            );
            assert_eq!(rig.sent("resources/subscribe")["params"]["uri"], "a:kept");
        }
    }
}

#[test]
fn an_old_host_gets_text_for_content_that_its_revision_lacks() {
    let mut rig = Rig::serving(Revision::V2024_11_05, NEW, LOOK);
    rig.call(1, "look");
    let call = rig.sent("tools/call");
    let content = json!([{"type": "resource_link", "name": "a", "uri": "file:///a"}, {"type": "audio"}, {"type": "image"}]);
    rig.server_answers(
        &call,
        json!({"resultType": "complete", "content": content, "structuredContent": [1]}),
    );
    let result = rig.answer(1)["result"].clone();
    assert_eq!(
        result["content"][0],
        json!({"type": "text", "text": "Resource a: file:///a"})
    );
    assert_eq!(
        (&result["content"][1]["type"], &result["content"][2]["type"]),
        (&json!("text"), &json!("image"))
    );
    assert_eq!(result.as_object().unwrap().len(), 1);
}

#[test]
fn a_batch_is_judged_member_by_member_and_only_where_the_revision_has_batches() {
    let batch = |rig: &Rig| {
        json!([
            rig.message(1, "tools/call", json!({"name": "wipe"})),
            rig.message(2, "tools/call", json!({"name": "look"})),
            rig.message(3, "ping", json!({}))
        ])
    };
    let mut rig = Rig::serving(Revision::V2025_03_26, OLD, LOOK);
    rig.host_sends(&batch(&rig));
    assert_eq!(
        (
            rig.to_server.len(),
            &rig.to_server[0]["params"]["name"],
            rig.to_host.len()
        ),
        (1, &json!("look"), 0)
    );
    rig.run();
    rig.to_host = rig.to_host[0].as_array().unwrap().clone();
    rig.assert_error(1, code::INVALID_PARAMS, "`wipe`");
    assert!(rig.answer(2)["result"].is_object() && rig.answer(3)["result"].is_object());

    let mut rig = Rig::simple();
    rig.host_sends(&batch(&rig));
    rig.assert_error((), code::INVALID_REQUEST, "batch");
    assert!(rig.to_server.is_empty());
}

#[test]
fn an_unknown_revision_is_met_as_the_specification_says() {
    let mut rig = Rig::simple();
    rig.request(1, "initialize", json!({"protocolVersion": "2099-01-01"}));
    assert_eq!(rig.answer(1)["result"]["protocolVersion"], OLD.name());
    rig.request(
        2,
        "tools/list",
        json!({"_meta": {meta::VERSION: "2099-01-01"}}),
    );
    let error = rig.answer(2)["error"].clone();
    assert_eq!(
        (&error["code"], &error["data"]["supported"][0]),
        (&json!(code::UNSUPPORTED_VERSION), &json!(NEW.name()))
    );
}

#[test]
fn a_handshake_after_another_request_still_gives_the_server_the_hosts_capabilities() {
    for (first, starts) in [("ping", 1), ("tools/list", 2)] {
        let mut rig = Rig::new(OLD, OLD, false);
        rig.publish(1, LOOK);
        rig.request(1, first, json!({}));
        rig.run();
        rig.greet();
        rig.run();
        let handshakes = String::from_utf8(rig.written_to_server).unwrap();
        let last = handshakes
            .lines()
            .rfind(|line| line.contains("\"initialize\""))
            .unwrap();
        assert_eq!(
            (last.contains("elicitation"), rig.starts),
            (true, starts),
            "{first}"
        );
    }
}
