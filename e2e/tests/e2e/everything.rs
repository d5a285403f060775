//! The real `server-everything` through the shim, on each transport and for a host of each era.

use mcp_roster_e2e::{HANDSHAKE, Host, Laptop, Org, STATELESS, assert_contains, real};
use serde_json::{Value, json};

const SLOW: &str = "trigger-long-running-operation";
const SAMPLE: &str = "trigger-sampling-request";
const ELICIT: &str = "trigger-elicitation-request";
const ROOTS: &str = "get-roots-list";
const HEADERS: &str = "get-header-params";

#[test]
fn works_over_stdio() {
    exercise(real::everything("2.4.1"));
}

#[test]
fn works_over_streamable_http() {
    let machine = Laptop::unenrolled();
    let (_server, origin) = real::everything_over_http(&machine, "streamableHttp");
    exercise(json!({"url": format!("{origin}/mcp")}));
}

#[test]
fn works_over_sse() {
    let machine = Laptop::unenrolled();
    let (_server, origin) = real::everything_over_http(&machine, "sse");
    exercise(json!({"url": format!("{origin}/sse"), "transport": "sse"}));
}

fn exercise(mut entry: Value) {
    let is_streamable = entry["url"].is_string() && entry["transport"].is_null();
    entry["tools"] =
        Value::from_iter([SLOW, SAMPLE, ELICIT, ROOTS, HEADERS].map(|tool| (tool, "read")));
    entry["capabilities"] = json!(["sampling"]);
    let org = Org::allowing("everything", entry);
    let laptop = org.laptop();
    laptop.roster(&["sync", "--install"]).exits(0);
    for revision in [HANDSHAKE, STATELESS] {
        let capabilities = json!({"roots": {}, "sampling": {}, "elicitation": {}});
        let host = laptop
            .launch("everything", revision)
            .offering(capabilities)
            .greeted();
        assert_contains!(
            converse(&host, SAMPLE, json!({"prompt": "Say it"})),
            "a sampled reply"
        );
        assert_contains!(converse(&host, ELICIT, json!({})), "Ada Lovelace");
        assert_contains!(converse(&host, ROOTS, json!({})), "file:///a-root");
        let mirrored =
            converse(&host, HEADERS, json!({"region": "eu"})).contains(r#""regionHeader":"eu""#);
        assert_eq!(mirrored, is_streamable && revision == STATELESS);
        // This host offers no roots, which the server would ask for at a moment of its own choosing.
        reports_progress_until_cancelled(&laptop.launch("everything", revision).greeted());
    }
}

/// The second call takes as long as the first would have, so the first's last step would have come.
fn reports_progress_until_cancelled(host: &Host) {
    let start = |token| {
        let arguments = json!({"duration": 2, "steps": 20});
        host.send(
            "tools/call",
            json!({"name": SLOW, "arguments": arguments, "_meta": {"progressToken": token}}),
        )
    };
    let cancelled = start("cancelled");
    assert_eq!(
        host.wait_for("notifications/progress")["params"]["progressToken"],
        "cancelled"
    );
    host.write(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": cancelled}}));
    assert_contains!(
        host.answer(start("whole")).unwrap().to_string(),
        "completed"
    );

    let unread = host.unread();
    let steps = |token| {
        unread
            .iter()
            .filter(|message| message["params"]["progressToken"] == token)
            .count()
    };
    assert_eq!(steps("whole"), 20);
    assert!(steps("cancelled") < 19);
    assert!(
        !unread
            .iter()
            .any(|message| message["id"] == cancelled && message["method"].is_null())
    );
}

/// Calls a tool, answers what it asks in the way of either era, and gives its text.
fn converse(host: &Host, tool: &str, arguments: Value) -> String {
    let mut params = json!({"name": tool, "arguments": arguments});
    loop {
        let result = host
            .answer_while_replying(host.send("tools/call", params.clone()), reply)
            .unwrap();
        let Some(questions) = result["inputRequests"].as_object() else {
            let parts = result["content"].as_array().unwrap().iter();
            return parts.filter_map(|part| part["text"].as_str()).collect();
        };
        params["inputResponses"] = questions
            .iter()
            .map(|(key, question)| (key, reply(question)))
            .collect();
        if let Some(state) = result.get("requestState") {
            params["requestState"] = state.clone();
        }
    }
}

fn reply(question: &Value) -> Value {
    match question["method"].as_str().unwrap() {
        "sampling/createMessage" => {
            json!({"role": "assistant", "model": "test", "content": {"type": "text", "text": "a sampled reply"}})
        }
        "elicitation/create" => json!({"action": "accept", "content": {"name": "Ada Lovelace"}}),
        "roots/list" => json!({"roots": [{"uri": "file:///a-root"}]}),
        other => panic!("the server asked {other}"),
    }
}
