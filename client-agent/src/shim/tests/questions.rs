//! `ask`, and a server's own requests, in and across both eras.

use serde_json::{Value, json};

use crate::{
    clock::SECOND,
    mcp::{Revision, code},
    shim::simulation::rig::Rig,
};

const ASK: &str = "tools: {look: read, save: {access: write, decision: ask}}";
const ERAS: [Revision; 2] = [Revision::HANDSHAKE, Revision::STATELESS];

/// A call as a host of either era sees it through.
struct Call {
    id: u64,
    params: Value,
}

impl Call {
    fn start(rig: &mut Rig, tool: &str) -> Self {
        let params = json!({"name": tool, "arguments": {"path": "/a\u{202e}"}});
        rig.request(1, "tools/call", params.clone());
        Self { id: 1, params }
    }

    /// Replies to the one question that the host has, and gives that question.
    fn reply(&mut self, rig: &mut Rig, reply: Value) -> Value {
        if !rig.host_revision.is_stateless() {
            let question = rig.to_host.remove(0);
            rig.host_sends(&json!({"id": question["id"], "result": reply}));
            return question;
        }
        let result = rig.answer(self.id)["result"].clone();
        let (key, question) = result["inputRequests"]
            .as_object()
            .unwrap()
            .iter()
            .next()
            .unwrap();
        self.id += 1;
        (self.params["requestState"], self.params["inputResponses"]) =
            (result["requestState"].clone(), json!({key: reply}));
        rig.request(self.id, "tools/call", self.params.clone());
        question.clone()
    }
}

/// The server asks `method` while it handles the one call that it has. Gives the call's request.
fn server_asks(rig: &mut Rig, method: &str) -> Value {
    let call = rig.sent("tools/call");
    if rig.server_revision.is_stateless() {
        rig.server_answers(&call, json!({"resultType": "input_required", "requestState": "theirs", "inputRequests": {"k": {"method": method, "params": {"message": "Who?"}}}}));
    } else {
        rig.server_sends(&json!({"id": "k", "method": method, "params": {"message": "Who?"}}));
    }
    call
}

/// The reply that the server got, and the request that it must now answer.
fn server_hears(rig: &mut Rig, call: Value) -> (Value, Value) {
    if !rig.server_revision.is_stateless() {
        let reply = rig.to_server.remove(0);
        assert_eq!(reply["id"], "k");
        return (reply["result"].clone(), call);
    }
    let retry = rig.sent("tools/call");
    assert_eq!(
        (
            &retry["params"]["requestState"],
            &retry["params"]["arguments"]
        ),
        (&json!("theirs"), &call["params"]["arguments"])
    );
    (retry["params"]["inputResponses"]["k"].clone(), retry)
}

fn pairs() -> impl Iterator<Item = (Revision, Revision)> {
    ERAS.into_iter()
        .flat_map(|host| ERAS.map(|server| (host, server)))
}

#[test]
fn a_call_that_needs_consent_runs_only_when_the_user_accepts() {
    for ((host, server), action) in pairs()
        .flat_map(|pair| ["accept", "decline", "cancel", "Accept"].map(|action| (pair, action)))
    {
        let mut rig = Rig::serving(host, server, ASK);
        let mut call = Call::start(&mut rig, "save");
        assert!(rig.to_server.is_empty());
        let question = call.reply(&mut rig, json!({"action": action}));
        let message = question["params"]["message"].as_str().unwrap();
        assert!(
            message.contains("`save` on `files`") && message.ends_with(r#"path: "/a\u{202e}""#),
            "{message}"
        );
        assert_eq!(rig.to_server.len(), usize::from(action == "accept"));
        assert!(
            rig.to_server
                .iter()
                .all(|call| call["params"]["requestState"].is_null())
        );
        rig.run();
        assert_eq!(
            rig.answer(call.id)["result"]["isError"] == true,
            action != "accept"
        );

        Call::start(&mut rig, "save");
        assert!(rig.to_server.is_empty(), "one consent was used twice");
    }
}

#[test]
fn a_host_that_cannot_ask_is_refused() {
    let mut rig = Rig::new(Revision::HANDSHAKE, Revision::HANDSHAKE, false);
    rig.publish(1, ASK);
    rig.call(1, "save");
    rig.run();
    let result = rig.answer(1)["result"].clone();
    assert!(
        result["isError"] == true
            && result["content"][0]["text"]
                .as_str()
                .unwrap()
                .contains("this host cannot ask")
    );
}

#[test]
fn a_stateless_consent_is_for_one_call_and_cannot_be_made_up() {
    let mut rig = Rig::serving(Revision::STATELESS, Revision::STATELESS, ASK);
    let mut params = Call::start(&mut rig, "save").params;
    let result = rig.answer(1)["result"].clone();
    params["inputResponses"] = json!({"1": {"action": "accept"}});
    rig.host_sends(&json!({"id": 1, "result": {"action": "accept"}}));
    rig.request(2, "tools/call", params.clone());
    assert_eq!(rig.answer(2)["result"]["resultType"], "input_required");

    params["requestState"] = result["requestState"].clone();
    let mut other = params.clone();
    other["arguments"]["path"] = "/b".into();
    rig.request(3, "tools/call", other);
    rig.assert_error(3, code::INVALID_PARAMS, "belongs to another request");
    assert!(rig.to_server.is_empty());
    rig.request(4, "tools/call", params.clone());
    rig.sent("tools/call");
    rig.request(5, "tools/call", params);
    rig.assert_error(5, code::INVALID_PARAMS, "is used");
}

#[test]
fn a_tool_taken_away_while_the_user_decides_is_not_called() {
    for host in ERAS {
        let mut rig = Rig::serving(host, host, ASK);
        let mut call = Call::start(&mut rig, "save");
        rig.publish(1, "tools: {look: read}");
        call.reply(&mut rig, json!({"action": "accept"}));
        rig.assert_error(call.id, code::INVALID_PARAMS, "is not granted");
        assert!(rig.to_server.is_empty());
        assert_eq!(
            rig.was_told("notifications/cancelled"),
            !host.is_stateless()
        );
    }
}

#[test]
fn a_servers_question_reaches_the_host_in_every_pair_of_eras() {
    for ((host, server), method) in pairs().flat_map(|pair| {
        ["elicitation/create", "sampling/createMessage", "roots/list"].map(|method| (pair, method))
    }) {
        for tool in ["look", "save"] {
            let mut rig = Rig::serving(host, server, &format!("capabilities: [sampling], {ASK}"));
            let mut call = Call::start(&mut rig, tool);
            if tool == "save" {
                call.reply(&mut rig, json!({"action": "accept"}));
            }
            let request = server_asks(&mut rig, method);
            let question = call.reply(&mut rig, json!({"said": "me"}));
            assert_eq!(
                (&question["method"], &question["params"]["message"]),
                (&json!(method), &json!("Who?"))
            );
            let (reply, request) = server_hears(&mut rig, request);
            assert_eq!(reply, json!({"said": "me"}));
            rig.server_answers(&request, json!({"content": []}));
            assert_eq!(rig.answer(call.id)["result"]["content"], json!([]));
            assert_eq!((rig.to_host.len(), rig.to_server.len()), (0, 0));
        }
    }
}

#[test]
fn sampling_that_is_not_granted_reaches_no_host_of_either_era() {
    for (host, server) in pairs() {
        let mut rig = Rig::serving(host, server, ASK);
        Call::start(&mut rig, "look");
        server_asks(&mut rig, "sampling/createMessage");
        let refusal = if server.is_stateless() {
            rig.answer(1)
        } else {
            rig.to_server.remove(0)
        };
        assert!(
            refusal["error"]["message"]
                .as_str()
                .unwrap()
                .contains("`sampling` on `files` is not granted")
        );
        assert!(rig.to_host.is_empty());
    }
}

#[test]
fn roots_asked_for_between_calls_are_fetched_before_the_next_one_runs() {
    let mut rig = Rig::serving(Revision::STATELESS, Revision::HANDSHAKE, ASK);
    rig.server_sends(&json!({"id": 0, "method": "roots/list"}));
    assert!(rig.to_host.is_empty());
    let mut call = Call::start(&mut rig, "look");
    assert!(rig.to_server.is_empty());
    call.reply(&mut rig, json!({"roots": []}));
    assert_eq!(
        (&rig.to_server[0]["result"], &rig.to_server[1]["method"]),
        (&json!({"roots": []}), &json!("tools/call"))
    );
}

#[test]
fn progress_and_the_result_follow_a_call_that_a_stateless_host_repeats() {
    let mut rig = Rig::serving(Revision::STATELESS, Revision::HANDSHAKE, ASK);
    let params = json!({"name": "look", "_meta": {"progressToken": 1}});
    rig.request(1, "tools/call", params.clone());
    let request = server_asks(&mut rig, "elicitation/create");
    let mut call = Call { id: 1, params };
    call.params["_meta"]["progressToken"] = 2.into();
    call.reply(&mut rig, json!({"action": "decline"}));
    rig.server_sends(
        &json!({"method": "notifications/progress", "params": {"progressToken": 1, "progress": 5}}),
    );
    assert_eq!(rig.to_host.remove(0)["params"]["progressToken"], 2);

    rig.server_sends(&json!({"id": "again", "method": "elicitation/create"}));
    rig.server_answers(&request, json!({"content": []}));
    call.reply(&mut rig, json!({"action": "decline"}));
    assert_eq!(rig.answer(call.id)["result"]["resultType"], "complete");
}

#[test]
fn a_call_that_a_stateless_host_abandons_is_cancelled_in_the_end() {
    let mut rig = Rig::serving(Revision::STATELESS, Revision::HANDSHAKE, ASK);
    Call::start(&mut rig, "look");
    let request = server_asks(&mut rig, "elicitation/create");
    rig.wait(3_620 * SECOND);
    assert_eq!(
        rig.sent("notifications/cancelled")["params"]["requestId"],
        request["id"]
    );
    assert_eq!(
        (&rig.to_server[0]["id"], rig.to_host.len()),
        (&json!("k"), 1)
    );
}

#[test]
fn no_argument_can_hide_from_the_user() {
    let mut rig = Rig::serving(Revision::HANDSHAKE, Revision::HANDSHAKE, ASK);
    rig.request(1, "tools/call", json!({"name": "save", "arguments": {"content": "x".repeat(50_000), "paths": ["/etc/hosts"]}}));
    let message = rig.to_host.remove(0)["params"]["message"].to_string();
    assert!(
        message.contains("49200 characters are not shown") && message.contains("/etc/hosts"),
        "{message}"
    );

    rig.request(
        2,
        "tools/call",
        json!({"name": "save", "arguments": {"padding": vec!["x"; 9_000], "path": "/etc/hosts"}}),
    );
    assert!(
        rig.answer(2)["result"]["content"][0]["text"]
            .as_str()
            .unwrap()
            .contains("too many arguments")
    );
}

#[test]
fn input_requests_that_cannot_be_read_are_not_passed_on() {
    let mut rig = Rig::serving(Revision::STATELESS, Revision::STATELESS, ASK);
    rig.call(1, "look");
    let id = rig.sent("tools/call")["id"].clone();
    rig.server_sends(&format!(r#"{{"id":{id},"result":{{"resultType":"input_required","inputRequests":{{"\ud800":{{"method":"sampling/createMessage"}}}}}}}}"#));
    rig.assert_error(1, code::INTERNAL, "cannot be checked");
}
