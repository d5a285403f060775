//! What the router lists, and when it starts and stops servers.

use mcp_roster_e2e::{HANDSHAKE, Laptop, REVISIONS, assert_contains, stub, tools};
use mcp_roster_policy::Digest;
use serde_json::{Value, json};

use super::{PAIRS_TOOLS, discoverer, echo, entry, locked, pair, router, settle_on, unlocked};

/// A server that lists `names` from the file `catalogue` on `desk`, with all of them granted.
fn listing(desk: &Laptop, names: &[&str]) -> Value {
    let listed = Value::from_iter(names.iter().map(|name| json!({"name": name})));
    let file = desk.write("catalogue", json!({"tools": listed}).to_string());
    let mut server = entry(&[]);
    server["args"] = json!(["-I", "-S", tools::fixture("catalogue_server.py"), file]);
    server["tools"] = names.iter().map(|&name| (name, "read")).collect();
    server
}

#[test]
fn locked_servers_are_listed_without_starting_and_start_on_first_use_in_every_revision() {
    let (_org, laptop) = locked(pair(), &[]);
    for (earlier, revision) in REVISIONS.into_iter().enumerate() {
        let host = laptop.launch_router(&[], revision).greeted();
        settle_on(&host, &PAIRS_TOOLS);
        assert_eq!(stub::starts(&laptop).len(), 2 * earlier);
        assert_eq!(echo(&host, "old__echo").unwrap(), "hi");
        assert_eq!(stub::starts(&laptop).len(), 2 * earlier + 1);
        assert_eq!(echo(&host, "new__echo").unwrap(), "hi");
        let servers = [host.next_server(), host.next_server()];
        host.leave().exits(0);
        servers.iter().for_each(|server| server.wait_for_exit());
    }
}

#[test]
fn a_server_with_no_lock_is_started_to_list_its_tools_only_once_on_a_machine() {
    let (_org, laptop) = unlocked(json!({"servers": {"old": entry(&[])}}));
    let first = router(&laptop);
    settle_on(&first, &PAIRS_TOOLS[2..]);
    first.wait_for_log("has stopped");
    assert_eq!(echo(&first, "old__echo").unwrap(), "hi");
    first.leave().exits(0);
    assert_eq!(stub::starts(&laptop).len(), 2);

    settle_on(&router(&laptop), &PAIRS_TOOLS[2..]);
    assert_eq!(stub::starts(&laptop).len(), 2);
}

#[test]
fn a_revocation_kills_that_server_alone_and_a_grant_appears_by_itself() {
    let (org, laptop) = locked(pair(), &[]);
    let host = router(&laptop);
    settle_on(&host, &PAIRS_TOOLS);
    echo(&host, "new__echo").unwrap();
    let spared = host.next_server();
    let open = host.start_call("old__misbehave", json!({"how": "hold"}));
    host.wait_for_log("stub: holding");
    let revoked = host.next_server();

    org.admin.remove("old");
    revoked.wait_for_exit();
    assert_contains!(
        host.answer(open).unwrap_err().message,
        "`old` is not granted"
    );
    host.wait_for_tools(&PAIRS_TOOLS[..2]);
    assert_eq!(echo(&host, "old__echo").unwrap_err().code, -32602);
    assert_eq!(echo(&host, "new__echo").unwrap(), "hi");
    assert!(spared.is_running());
    assert_eq!(stub::starts(&laptop).len(), 2);

    org.admin.allow("old", entry(&[]));
    host.wait_for_tools(&PAIRS_TOOLS);
    assert_eq!(echo(&host, "old__echo").unwrap(), "hi");
}

#[test]
fn servers_that_fail_do_not_take_the_rest_down() {
    let mut policy = pair();
    policy["servers"]["broken"] = entry(&["--crash-at-start"]);
    policy["servers"]["needy"] = entry(&["${NEEDED}"]);
    policy["servers"]["mail"] = json!({"connector": "Mail", "tools": {"send": "write"}});
    let (_org, laptop) = unlocked(policy);
    let host = router(&laptop);
    settle_on(&host, &PAIRS_TOOLS);
    assert_contains!(echo(&host, "needy__echo").unwrap_err().message, "NEEDED");
    assert_contains!(echo(&host, "mail__send").unwrap_err().message, "connector");
    let crash = host.call("old__misbehave", json!({"how": "crash"}));
    assert_contains!(crash.unwrap_err().message, "ended unexpectedly");
    assert_eq!(echo(&host, "new__echo").unwrap(), "hi");
    assert_eq!(echo(&host, "old__echo").unwrap(), "hi");
}

#[test]
fn servers_that_never_answer_do_not_keep_the_rest_from_being_listed() {
    let mut servers = json!({"old": entry(&[])});
    for name in ["a", "b", "c", "d"] {
        servers[name] = entry(&["--never-read"]);
    }
    let (_org, laptop) = unlocked(json!({"servers": servers}));
    let host = router(&laptop);
    host.send("tools/list", json!({}));
    host.wait_for_log("roster[old]: has listed its tools");
    host.leave().exits(0);

    let found = laptop.roster(&["tools", "grep"]).exits(0);
    assert_eq!(found.stdout, "old/echo\nold/misbehave\n");
    assert_contains!(found.stderr, "not searched: `d` is still starting");
}

#[test]
fn a_server_that_once_listed_less_than_is_granted_is_asked_again() {
    let desk = Laptop::unenrolled();
    let (_org, laptop) = unlocked(json!({"servers": {"odd": listing(&desk, &["late"])}}));
    let whole = std::fs::read_to_string(desk.home().join("catalogue")).unwrap();
    desk.write("catalogue", r#"{"tools": []}"#);
    assert_eq!(laptop.roster(&["tools", "grep"]).exits(0).stdout, "");
    desk.write("catalogue", whole);
    laptop.roster(&["tools", "show", "odd/late"]).exits(0);
}

#[test]
fn no_two_tools_are_listed_under_one_name() {
    // The digests of the long names begin alike, and the last name is what `a.b` is mended to.
    let [first, second] = [4029, 7320].map(|number| format!("{}{number}", "x".repeat(60)));
    let taken = format!("a_b_{}", &Digest::of("a.b").to_string()[..6]);
    let desk = Laptop::unenrolled();
    let server = listing(&desk, &[&first, &second, "a.b", &taken]);
    let (_org, laptop) = unlocked(json!({"servers": {"odd": server}}));
    laptop.roster(&["tools", "show", "odd/a.b"]).exits(0);
    let host = router(&laptop);
    let mended = format!("odd__{}_79f49d", "x".repeat(39));
    settle_on(&host, &[&format!("odd__{taken}"), &mended]);
    host.wait_for_log("`odd/a.b`, since another tool has the name");
}

#[test]
fn a_name_that_hosts_would_refuse_is_mended_and_still_reaches_its_tool() {
    let names = [
        "a.b".to_owned(),
        "a_b".to_owned(),
        "x".repeat(100),
        "x".repeat(101),
    ];
    let desk = Laptop::unenrolled();
    let mut server = listing(&desk, &names.each_ref().map(String::as_str));
    let (org, laptop) = locked(json!({"servers": {"odd": server}}), &[]);
    let host = router(&laptop);
    let mut listed = host.tools();
    while listed.is_empty() {
        host.wait_for_tools_changed();
        listed = host.tools();
    }
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    for name in &listed {
        assert!(
            format!("mcp__roster__{name}").len() <= 64 && name.chars().all(is_plain),
            "{name}"
        );
    }
    let whole = host.request("tools/list", json!({})).unwrap();
    assert_eq!(whole["tools"][0]["inputSchema"]["type"], "object");

    // The stub answers a call with the name that it was given.
    server["args"] = entry(&[])["args"].take();
    server["version"] = json!("2");
    org.admin.allow("odd", server);
    host.wait_for_tools(&[]);
    let called = listed
        .iter()
        .map(|name| host.call(name, json!({})).unwrap());
    let mut called = Vec::from_iter(called);
    called.sort();
    assert_eq!(called, names);
}

#[test]
fn commands_are_prompts_that_follow_the_policy() {
    let policy = |prompt: &str| {
        let triage = json!({"description": "Triage", "arguments": ["issue"], "prompt": prompt});
        json!({"servers": {}, "commands": {"triage-bug": triage}})
    };
    let (org, laptop) = unlocked(policy("Triage {issue}."));
    let host = discoverer(&laptop);
    let listed = host.request("prompts/list", json!({})).unwrap();
    assert_eq!(
        listed["prompts"][0]["arguments"],
        json!([{"name": "issue", "required": true}])
    );
    let get = |name: &str, arguments| {
        let prompt = host.request("prompts/get", json!({"name": name, "arguments": arguments}));
        prompt.map(|mut prompt| prompt["messages"][0]["content"]["text"].take())
    };
    assert_eq!(
        get("triage-bug", json!({"issue": "7"})).unwrap(),
        "Triage 7."
    );
    assert_contains!(
        get("triage-bug", json!({})).unwrap_err().message,
        "needs `issue`"
    );
    assert_eq!(get("other", json!({})).unwrap_err().code, -32602);

    org.admin.publish(policy("Close {issue}."));
    host.wait_for("notifications/prompts/list_changed");
    assert_eq!(
        get("triage-bug", json!({"issue": "7"})).unwrap(),
        "Close 7."
    );
}

#[test]
fn with_no_enrolment_the_router_stays_connected_says_why_and_takes_no_invite() {
    let (org, _laptop) = unlocked(pair());
    let laptop = Laptop::unenrolled().with_variable("ROSTER_INVITE", org.admin.invite());
    let host = laptop.launch_router(&[], HANDSHAKE).greeted();
    assert_contains!(host.instructions(), "enrol");
    assert!(host.tools().is_empty());
    laptop.roster(&["enroll"]).exits(0);
    host.wait_for_tools(&PAIRS_TOOLS);
}
