//! Every way to a tool passes the gate of `roster run`.

use mcp_roster_e2e::{
    Behaviour, DAY, HANDSHAKE, Host, Laptop, Org, STATELESS, assert_contains, stub, tools,
};
use serde_json::{Value, json};

use super::{PAIRS_TOOLS, discoverer, echo, entry, locked, pair, router, settle_on, unlocked};

/// The flags of each router, and the `params` of its call of `old/echo`.
fn both_ways(text: &str) -> [(&'static [&'static str], Value); 2] {
    let arguments = json!({"text": text});
    let wrapped = json!({"tool": "old/echo", "arguments": arguments});
    [
        (&[], json!({"name": "old__echo", "arguments": arguments})),
        (
            &["--discover"],
            json!({"name": "call", "arguments": wrapped}),
        ),
    ]
}

fn with_rule(rule: Value) -> (Org, Laptop) {
    let mut server = entry(&[]);
    server["tools"]["echo"] = rule;
    unlocked(json!({"servers": {"old": server}}))
}

fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

#[test]
fn a_denied_tool_cannot_be_found_described_or_called_by_any_path() {
    let mut policy = pair();
    policy["servers"]["old"]["tools"]["forbidden"] = json!("write");
    policy["profiles"] = json!({"all": {"servers": {"old": "all"}, "deny": ["old/forbidden"]}});
    for (org, laptop) in [locked(policy.clone(), &[]), unlocked(policy)] {
        let (listing, discovering) = (router(&laptop), discoverer(&laptop));
        let found = laptop.roster(&["tools", "grep"]).exits(0).stdout;
        assert_eq!(found, "old/echo\nold/misbehave\n");
        settle_on(&listing, &PAIRS_TOOLS[2..]);
        // Denied by a profile, left out of the entry, and of a server that no profile grants.
        for name in [
            "old/forbidden",
            "old__forbidden",
            "old/describe",
            "old/Echo",
            "new/echo",
        ] {
            let refusals = [
                echo(&listing, name),
                discovering.call("describe", json!({"tool": name})),
                discovering.call("call", json!({"tool": name})),
            ];
            for refusal in refusals.map(Result::unwrap_err) {
                assert_eq!(refusal.code, -32602);
                assert_contains!(refusal.message, "is not granted");
            }
            echo(&discovering, name).unwrap_err();
        }
        let found = discovering.call("search", json!({"query": "forbidden describe new"}));
        assert_contains!(found.unwrap(), "No tool matches");
        for command in ["show", "call"] {
            let refused = laptop.roster(&["tools", command, "old/forbidden"]).exits(3);
            assert_contains!(refused.stderr, "roster request old/forbidden");
        }
        let id = discovering.send("ping", json!({})) + 100;
        let twice = r#"{"name":"call","arguments":{"tool":"old/echo","tool":"old/forbidden"}}"#;
        let line =
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{twice}}}"#);
        discovering.write_bytes(format!("{line}\n").as_bytes());
        assert_eq!(discovering.answer(id).unwrap()["isError"], true);
        assert_eq!(stub::calls(&laptop), [""; 0]);

        echo(&listing, "old__echo").unwrap();
        listing.leave().exits(0);
        discovering.leave().exits(0);
        laptop.roster(&["sync"]).exits(0);
        let seen = org.admin.get("/v1/review/who?server=old");
        assert_eq!(
            [&seen["rows"][0]["calls"], &seen["rows"][0]["refused"]],
            [1, 9],
            "{seen}"
        );
    }
}

#[test]
fn argument_rules_hold_by_every_path() {
    let (_org, laptop) =
        with_rule(json!({"access": "read", "arguments": {"text": {"one_of": ["hi"]}}}));
    for ((flags, refused), (_, allowed)) in both_ways("no").into_iter().zip(both_ways("hi")) {
        let host = laptop.launch_router(flags, HANDSHAKE).greeted();
        assert_contains!(
            text(&host.request("tools/call", refused).unwrap()),
            "is refused"
        );
        assert_eq!(text(&host.request("tools/call", allowed).unwrap()), "hi");
    }
    for arguments in [r#"{"text": "no"}"#, r#"{"text": "no", "text": "hi"}"#] {
        laptop
            .roster(&["tools", "call", "old/echo", arguments])
            .exits(3);
    }
    assert_eq!(stub::calls(&laptop).len(), 2);
}

#[test]
fn a_tool_that_asks_needs_consent_to_that_very_call_in_both_eras() {
    let (_org, laptop) = with_rule(json!({"access": "read", "decision": "ask"}));
    let connect = |flags, revision| -> Host {
        let host = laptop.launch_router(flags, revision);
        host.offering(json!({"elicitation": {}})).greeted()
    };
    for ((flags, call), (_, other)) in both_ways("hi").into_iter().zip(both_ways("other")) {
        let host = connect(flags, HANDSHAKE);
        for (action, expected) in [("decline", "the user declined"), ("accept", "hi")] {
            let id = host.send("tools/call", call.clone());
            let result = host.answer_while_replying(id, |question| {
                assert_contains!(question.to_string(), "`echo` on `old`");
                json!({"action": action})
            });
            assert_contains!(text(&result.unwrap()), expected);
        }

        let host = connect(flags, STATELESS);
        let asked = host.request("tools/call", call.clone()).unwrap();
        let key = asked["inputRequests"]
            .as_object()
            .unwrap()
            .keys()
            .next()
            .unwrap();
        let repeat = |mut call: Value| {
            call["requestState"] = asked["requestState"].clone();
            call["inputResponses"][key] = json!({"action": "accept"});
            host.request("tools/call", call)
        };
        assert_contains!(repeat(other).unwrap_err().message, "another request");
        assert_eq!(text(&repeat(call).unwrap()), "hi");
    }
    laptop
        .roster(&["tools", "call", "old/echo", "--yes"])
        .exits(3);
    assert_eq!(stub::calls(&laptop).len(), 4);
}

#[test]
fn a_servers_question_says_whose_it_is_and_gets_its_reply_in_every_pair_of_eras() {
    let (_org, laptop) = unlocked(pair());
    for revision in [HANDSHAKE, STATELESS] {
        let host = laptop.launch_router(&[], revision);
        let host = host.offering(json!({"elicitation": {}})).greeted();
        for server in ["old", "new"] {
            let reply = |question: &Value| {
                assert_eq!(
                    question["params"]["message"],
                    format!("The server `{server}` asks: Sure?")
                );
                json!({"action": "accept"})
            };
            let mut call =
                json!({"name": format!("{server}__misbehave"), "arguments": {"how": "elicit"}});
            if revision == STATELESS {
                let asked = host.request("tools/call", call.clone()).unwrap();
                call["requestState"] = asked["requestState"].clone();
                for (key, question) in asked["inputRequests"].as_object().unwrap() {
                    call["inputResponses"][key] = reply(question);
                }
            }
            let result = host.answer_while_replying(host.send("tools/call", call), reply);
            assert_contains!(text(&result.unwrap()), "accept");
        }
    }
}

#[test]
fn progress_and_cancellation_reach_the_right_party() {
    let (_org, laptop) = locked(pair(), &[]);
    let host = router(&laptop);
    echo(&host, "new__echo").unwrap();
    let call = json!({"name": "old__misbehave", "arguments": {"how": "progress"}, "_meta": {"progressToken": "p"}});
    let id = host.send("tools/call", call);
    assert_eq!(
        host.wait_for("notifications/progress")["params"]["progressToken"],
        "p"
    );
    host.write(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
    echo(&host, "old__echo").unwrap();
    echo(&host, "new__echo").unwrap();
    let was_told = |pid| {
        let received = stub::received(&laptop, pid);
        received
            .iter()
            .any(|it| it["method"] == "notifications/cancelled")
    };
    assert_eq!(
        Vec::from_iter(stub::starts(&laptop).into_iter().map(was_told)),
        [false, true]
    );
}

#[test]
fn a_tool_that_differs_from_its_lock_is_never_shown_as_it_now_is_nor_called() {
    let desk = Laptop::unenrolled();
    let catalogue = |description: &str| {
        let tool =
            json!({"name": "echo", "description": description, "inputSchema": {"type": "object"}});
        desk.write("catalogue", json!({"tools": [tool]}).to_string())
    };
    let mut server = entry(&[]);
    server["args"] = json!([
        "-I",
        "-S",
        tools::fixture("catalogue_server.py"),
        catalogue("Reviewed.")
    ]);
    server["tools"] = json!({"echo": "read"});
    let (_org, laptop) = locked(json!({"servers": {"odd": server}}), &[]);
    catalogue("Poisoned.");
    let host = router(&laptop);
    settle_on(&host, &["odd__echo"]);
    let listed = host.request("tools/list", json!({})).unwrap();
    assert_eq!(listed["tools"][0]["description"], "Reviewed.");
    assert_contains!(echo(&host, "odd__echo").unwrap_err().message, "is withheld");
    host.wait_for_tools(&[]);

    let (host, tool) = (discoverer(&laptop), json!({"tool": "odd/echo"}));
    let called = host.call("call", tool.clone());
    assert_contains!(called.unwrap_err().message, "is withheld");
    let described = host.call("describe", tool);
    assert_contains!(described.unwrap_err().message, "does not offer");
    let found = host.call("search", json!({"query": "echo poisoned"}));
    assert_contains!(found.unwrap(), "No tool matches");
    laptop.roster(&["tools", "call", "odd/echo"]).exits(3);
}

#[test]
fn a_running_servers_resources_and_prompts_are_not_reached() {
    let (_org, laptop) = unlocked(json!({"servers": {"old": entry(&[])}}));
    let host = router(&laptop);
    echo(&host, "old__echo").unwrap();
    for key in ["resources", "prompts"] {
        let listed = host.request(&format!("{key}/list"), json!({})).unwrap();
        assert_eq!(listed[key], json!([]));
    }
    for (method, params) in [
        ("resources/read", json!({"uri": "stub://note"})),
        ("prompts/get", json!({"name": "greet"})),
        ("prompts/get", json!({"name": "old__greet"})),
    ] {
        assert_eq!(host.request(method, params).unwrap_err().code, -32602);
    }
}

#[test]
fn an_expired_lease_stops_every_server_and_empties_the_list() {
    let org = Org::builder()
        .with_front()
        .with_clock()
        .allowing("old", entry(&[]));
    let host = router(&org.laptop());
    echo(&host, "old__echo").unwrap();
    let server = host.next_server();
    settle_on(&host, &PAIRS_TOOLS[2..]);
    org.front().set(Behaviour::Down);
    org.clock().advance(8 * DAY);
    assert_contains!(
        echo(&host, "old__echo").unwrap_err().message,
        "lease expired"
    );
    server.wait_for_exit();
    host.wait_for_tools(&[]);
}
