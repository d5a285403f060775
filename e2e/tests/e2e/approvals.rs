//! `roster request`, `admin exception`, `admin proposal`, and a policy file beside other edits.

use std::fs;

use mcp_roster_e2e::{DAY, Finished, Laptop, Org, assert_contains, stub, tools};
use serde_json::json;

const FILE: &str = "\
# Ask #platform before editing.\r
servers:\r
  files:\r
    npm: some-server\r
    version: 1.2.3 # the last good one\r
    tools: {read_file: read}\r
  chat: {npm: chat-server, version: 1.0.0, tools: {post: write}}\r
";

#[test]
fn a_refused_tool_is_requested_approved_used_on_the_same_connection_and_lapses() {
    let org = Org::builder().with_clock().start();
    org.admin.publish(json!({
        "settings": {"approvals": 1},
        "servers": {"files": stub::entry(&[])},
        "profiles": {"everyone": {"servers": {"files": ["describe"]}}},
    }));
    let (laptop, bo, cy) = (org.laptop(), desk_of(&org, "bo"), desk_of(&org, "cy"));
    let (host, bystander) = (laptop.connect("files"), org.laptop());
    let echo = || host.call("echo", json!({"text": "hi"}));
    let refusal = echo().unwrap_err().message;
    assert_contains!(refusal, "roster request files/echo --reason");
    let server = stub::describe(&host)["pid"].take();

    let asked = laptop.roster(&["request", "files/echo", "--reason", "To fix\nthe build"]);
    assert_contains!(asked.exits(0).stdout, "Request 1 (files: [echo]) waits");
    assert_contains!(
        bo.roster(&["admin", "exception", "list"]).exits(0).stdout,
        "To fix the build"
    );
    let granted = bo.roster(&["admin", "exception", "grant", "1", "--until", "24h"]);
    assert_contains!(granted.exits(0).stderr, "roster admin proposal approve 1");
    let approve = ["admin", "proposal", "approve", "1", "--yes"];
    assert_contains!(bo.roster(&approve).exits(3).stderr, "you proposed it");
    echo().unwrap_err();

    assert_contains!(
        cy.roster(&approve).exits(0).stderr,
        "gets files: [echo] until"
    );
    host.wait_for_tools(&["describe", "echo"]);
    assert_eq!(echo().unwrap(), "hi");
    assert_contains!(
        laptop.roster(&["request"]).exits(0).stdout,
        "is granted by bo until"
    );
    bystander.roster(&["explain", "files", "echo"]).exits(3);

    org.clock().advance(DAY);
    assert_contains!(echo().unwrap_err().message, "is not granted");
    host.wait_for_tools(&["describe"]);
    assert_contains!(laptop.roster(&["request"]).exits(0).stdout, "lapsed at");
    assert_eq!(stub::describe(&host)["pid"], server);
    assert_eq!(
        stub::calls(&laptop)
            .iter()
            .filter(|tool| *tool == "echo")
            .count(),
        1
    );
}

#[test]
fn a_new_server_is_requested_without_its_secrets_and_the_answer_is_seen() {
    let org = Org::start();
    let (laptop, desk) = (org.laptop(), org.admin_desk());
    let entries = json!({"mcpServers": {
        "maps": {"command": "npx", "args": ["-y", "maps-mcp@1.2.3", "hunter2"], "env": {"PLACE": "hunter2"}},
        "team:wiki": {"url": "https://me:hunter2@wiki.example.com/mcp?t=hunter2", "headers": {"X": "hunter2"}},
        "own": {"command": "/opt/own", "args": ["hunter2"]},
    }});
    laptop.write(".mcp.json", format!("\u{feff}{entries}"));
    for (key, words) in [
        ("maps", "npm maps-mcp 1.2.3"),
        ("team:wiki", "remote https://wiki.example.com/mcp)"),
        ("own", "`own`: local)"),
    ] {
        let asked = laptop.roster(&["request", "--entry", &format!(".mcp.json:{key}")]);
        assert_contains!(asked.exits(0).stdout, words);
    }
    for route in ["/v1/exceptions", "/v1/audit"] {
        assert!(!org.admin.get(route).to_string().contains("hunter2"));
    }
    for (args, cause) in [
        (
            &["request", "--entry", ".mcp.json:absent"][..],
            "has no entry `absent`",
        ),
        (
            &["request", "--entry", ".mcp.json"],
            "names no file and key",
        ),
        (&["request", "maps"], "--reason"),
        (&["request", "maps", "--reason", "..."], "is no reason"),
        (
            &[
                "request",
                "maps",
                "--reason",
                "Bearer Zq81xW73kLm29Pd04Rt56Yv18Bn37Hc5",
            ],
            "nothing was sent",
        ),
    ] {
        assert_contains!(laptop.roster(args).exits(2).stderr, cause);
    }

    desk.roster(&[
        "admin",
        "exception",
        "decline",
        "2",
        "--reason",
        "Use the intranet",
    ])
    .exits(0);
    org.admin.allow("maps", stub::entry(&[]));
    let grant = [
        "admin",
        "exception",
        "grant",
        "1",
        "--server",
        "maps",
        "--until",
        "7d",
        "--tools",
        "read",
    ];
    desk.roster(&grant).exits(0);
    let answers = laptop.roster(&["request"]).exits(0).stdout;
    assert_contains!(answers, ": Use the intranet");
    assert_contains!(answers, "Request 1 (maps: read) is granted");
    desk.roster(&["admin", "exception", "revoke", "1"]).exits(0);
    let add = [
        "admin",
        "exception",
        "add",
        "maps/echo",
        "--user",
        "dee",
        "--until",
        "1d",
        "--reason",
        "Demo",
        "--json",
    ];
    assert_eq!(desk.roster(&add).exits(0).json()["tools"], json!(["echo"]));
}

#[test]
fn a_planned_file_is_proposed_with_its_commit_and_approved_as_it_was_read() {
    let org = Org::start();
    let (desk, bo) = (org.admin_desk(), desk_of(&org, "bo"));
    let file = format!("{FILE}settings: {{approvals: 1}}\r\n");
    apply(&desk, &file, &[]).exits(0);
    let flipped = file.replace("read_file: read", "read_file: write");
    desk.write("roster.yaml", &flipped);
    let plan = desk
        .roster(&["policy", "plan", "roster.yaml"])
        .exits(0)
        .stdout;
    let flip = "! tool read_file: read -> write  [security review: read-to-write flip]";
    assert_contains!(plan, flip);
    assert_contains!(plan, "It would wait for 1 approval");

    let applied = apply(
        &desk,
        &flipped,
        &[
            "--author",
            "Dee <dee@example.com>",
            "--commit",
            "4f2a9c1",
            "--json",
        ],
    );
    let applied = applied.exits(0).json();
    assert_eq!(
        (&applied["changed"], &applied["proposal"]["id"]),
        (&json!(false), &json!(1))
    );
    assert_contains!(
        bo.roster(&["admin", "proposal", "list"]).exits(0).stdout,
        "pending    0/1"
    );
    let shown = bo
        .roster(&["admin", "proposal", "show", "1"])
        .exits(0)
        .stdout;
    let digest = applied["proposal"]["digest"].as_str().unwrap();
    for words in [flip, digest, "4f2a9c1"] {
        assert_contains!(shown, words);
    }
    let approve =
        |flags: &[&str]| bo.roster(&[&["admin", "proposal", "approve", "1"], flags].concat());
    assert_contains!(approve(&[]).exits(2).stderr, "--yes");
    assert_contains!(
        approve(&["--digest", "0123456789ab"]).exits(3).stderr,
        "not what you read"
    );
    assert_contains!(
        approve(&["--digest", &digest[..12]]).exits(0).stdout,
        "as revision 2"
    );
    assert_eq!(
        org.admin.get("/v1/revisions/2")["commit_author"],
        "Dee <dee@example.com>"
    );

    assert_contains!(
        desk.roster(&["admin", "rollback"]).exits(0).stdout,
        "Proposal 2 waits"
    );
    assert_contains!(
        desk.roster(&["admin", "proposal", "withdraw", "2"])
            .exits(0)
            .stdout,
        "withdrawn"
    );
    let invite = ["admin", "invite", "--group", "ops"];
    assert_eq!(desk.roster(&invite).exits(3).stdout, "");
    bo.roster(&["admin", "proposal", "approve", "3", "--yes"])
        .exits(0);
    Laptop::unenrolled()
        .roster(&["enroll", &desk.roster(&invite).exits(0).stdout])
        .exits(0);
}

#[test]
fn apply_keeps_an_outside_edit_and_export_brings_it_into_the_file() {
    let org = Org::start();
    let desk = org.admin_desk();
    apply(&desk, FILE, &[]).exits(0);
    org.admin.pin("files", "1.2.4");
    let own = FILE.replace("1.0.0", "1.1.0");
    let refusal = apply(&desk, &own, &[]).exits(3).stderr;
    assert_contains!(
        refusal,
        "`servers.files.version` was set to 1.2.4, and the file has 1.2.3"
    );
    assert_contains!(refusal, "roster policy export policy roster.yaml --write");
    assert_contains!(
        desk.roster(&["policy", "plan", "roster.yaml"])
            .exits(3)
            .stdout,
        "was set to 1.2.4"
    );

    let export = |flags: &[&str]| {
        desk.roster(&[&["policy", "export", "policy"], flags].concat())
            .exits(0)
            .stdout
    };
    let merged = own.replace("1.2.3", "1.2.4");
    assert_eq!(export(&["roster.yaml"]), merged);
    assert_contains!(export(&["roster.yaml", "--write"]), "Brought 1 edit into");
    assert_eq!(
        fs::read_to_string(desk.home().join("roster.yaml")).unwrap(),
        merged
    );
    assert_contains!(
        apply(&desk, &merged, &[]).exits(0).stdout,
        "Published revision 3"
    );

    org.admin.remove("chat");
    assert_contains!(
        apply(&desk, &export(&[]), &[]).exits(0).stdout,
        "Nothing changed"
    );
    org.admin.pin("files", "1.2.5");
    apply(&desk, &merged, &["--overwrite"]).exits(0);
    assert_eq!(org.admin.get("/v1/servers/files")["version"], "1.2.4");
}

#[test]
fn a_rollback_is_brought_into_the_lock_file_too() {
    let org = Org::start();
    let desk = org.admin_desk();
    let lock = |version: &str| {
        let package =
            json!({"version": version, "integrity": format!("sha512-{}==", "A".repeat(86))});
        json!({"format": 1, "servers": {"files": [{
            "pin": {"npm": "some-server", "version": version},
            "tree": {"npm": {"some-server": package}},
            "tools": {"read_file": [{"name": "read_file"}]},
        }]}})
    };
    for version in ["1.2.3", "2.0.0"] {
        desk.write("roster.lock", lock(version).to_string());
        apply(&desk, &FILE.replace("1.2.3", version), &[]).exits(0);
    }
    desk.roster(&["admin", "rollback"]).exits(0);
    desk.roster(&["policy", "export", "policy", "roster.yaml", "--write"])
        .exits(0);
    let plan = desk.roster(&["policy", "plan", "roster.yaml"]).exits(0);
    assert_contains!(plan.stdout, "Nothing would change");
}

#[track_caller]
fn apply(desk: &Laptop, text: &str, flags: &[&str]) -> Finished {
    desk.write("roster.yaml", text);
    desk.roster(&[&["policy", "apply", "roster.yaml"], flags].concat())
}

/// The machine of an approver whom the registry's operator has named.
fn desk_of(org: &Org, person: &str) -> Laptop {
    let desk = org.admin_desk();
    let mut command = desk.command(tools::roster_server());
    command.args([
        "admin-token",
        "--for",
        person,
        "--role",
        "approver",
        "--data-dir",
    ]);
    command.arg(org.admin.token_file.parent().unwrap());
    // Not as a `Process`, which takes any printed token for a leak.
    let token = String::from_utf8(command.output().unwrap().stdout).unwrap();
    desk.with_variable("ROSTER_TOKEN", token)
}
