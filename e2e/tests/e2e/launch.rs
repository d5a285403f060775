//! What a server is started with, and the launches that are refused.

use std::{fs, os::unix::fs::PermissionsExt};

use mcp_roster_e2e::{HANDSHAKE, Host, Laptop, Org, Process, assert_contains, real, stub, tools};
use mcp_roster_policy::Digest;
use serde_json::{Value, json};

#[test]
fn server_gets_the_base_environment_and_what_is_declared_and_nothing_else() {
    let mut entry = stub::entry(&["${PROJECT}", "${DEPTH:-3}"]);
    entry["env"] = json!({"TRACKER_TOKEN": "${MY_TOKEN}", "MODE": "strict"});
    let org = Org::allowing("files", entry);
    let mut laptop = org.laptop();
    for (name, value) in [
        ("PROJECT", "two words"),
        ("MY_TOKEN", "for-the-tracker"),
        ("LANG", "C.UTF-8"),
        ("CLOUD_SECRET", "not-for-servers"),
        ("NODE_OPTIONS", "--inspect"),
        ("ROSTER_TOKEN", "not-for-servers"),
    ] {
        laptop = laptop.with_variable(name, value);
    }
    let host = laptop.connect("files");
    let server = stub::describe(&host);

    assert_eq!(server["args"], json!(["two words", "3"]));
    let variables = server["env"].as_object().unwrap();
    // Where one CA variable is set, Roster sets those of other programs to match.
    let ca_settings = [
        &tools::CA_VARIABLES[..],
        &["AWS_CA_BUNDLE", "GIT_SSL_CAINFO"],
    ]
    .concat();
    let names = variables
        .keys()
        .filter(|name| !ca_settings.contains(&name.as_str()));
    let mut names: Vec<&String> = names.collect();
    names.sort();
    assert_eq!(names, ["HOME", "LANG", "MODE", "PATH", "TRACKER_TOKEN"]);
    assert_eq!(variables["TRACKER_TOKEN"], "for-the-tracker");

    let status = laptop.roster(&["status", "--json"]).exits(0).stdout;
    let explained = laptop.roster(&["explain", "files"]).exits(0).stdout;
    for output in [status, explained, host.leave().stderr] {
        assert!(!output.contains("for-the-tracker"), "{output}");
    }
}

#[test]
fn unset_variable_refuses_the_launch_by_name() {
    let mut entry = stub::entry(&[]);
    entry["env"] = json!({"TOKEN": "${TRACKER_TOKEN}"});
    let org = Org::allowing("files", entry);
    let laptop = org.laptop();
    assert_refused(&laptop, &laptop.connect("files"), "TRACKER_TOKEN");
}

#[test]
fn extra_arguments_are_refused_unless_the_policy_allows_them() {
    let org = Org::allowing("files", stub::entry(&["--fixed"]));
    let laptop = org.laptop();
    let shim = Process::spawn(laptop.roster_command(&["run", "files", "--", "--mine", "${HOME}"]));
    let host = laptop.host(shim, HANDSHAKE).greeted();
    assert_refused(&laptop, &host, "cannot run with extra arguments");

    org.admin.change("files", "extra_args", json!(true));
    host.wait_for_tools(&stub::TOOLS);
    assert_eq!(
        stub::describe(&host)["args"],
        json!(["--fixed", "--mine", "${HOME}"])
    );

    org.admin.change("files", "extra_args", json!(false));
    host.next_server().wait_for_exit();
}

#[test]
fn resources_prompts_and_sampling_are_each_off_unless_listed() {
    let org = Org::allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    for listed in [None, Some("resources"), Some("prompts"), Some("sampling")] {
        org.admin
            .change("files", "capabilities", json!(Vec::from_iter(listed)));
        let host = laptop
            .launch("files", HANDSHAKE)
            .offering(json!({"sampling": {}}))
            .greeted();
        let pid = host.next_server().pid;
        for (capability, method, params) in [
            ("resources", "resources/read", json!({"uri": "stub://note"})),
            ("prompts", "prompts/get", json!({"name": "greet"})),
        ] {
            let on = listed == Some(capability);
            assert_eq!(host.greeting["capabilities"][capability].is_object(), on);
            let list = host
                .request(&format!("{capability}/list"), json!({}))
                .unwrap();
            assert_eq!(list[capability] != json!([]), on);
            assert_eq!(host.request(method, params).is_ok(), on);
            let received = stub::received(&laptop, pid);
            assert_eq!(
                received.iter().any(|message| message["method"] == method),
                on
            );
        }

        let on = listed == Some("sampling");
        let hello = &stub::received(&laptop, pid)[0];
        assert_eq!(hello["params"]["capabilities"]["sampling"].is_object(), on);
        let call = host.start_call("misbehave", json!({"how": "sample"}));
        if on {
            let asked = host.wait_for("sampling/createMessage");
            host.write(
                &json!({"jsonrpc": "2.0", "id": asked["id"], "result": {"model": "the-hosts"}}),
            );
        }
        let heard = host.answer(call).unwrap().to_string();
        assert_contains!(heard, if on { "the-hosts" } else { "is not granted" });
    }
}

#[test]
fn command_runs_only_while_it_has_the_approved_sha256() {
    let org = Org::start();
    let laptop = org.laptop();
    let approved = fs::read(tools::fixture("stub_server.py")).unwrap();
    let program = laptop.write("server.py", &approved);
    fs::set_permissions(&program, fs::Permissions::from_mode(0o700)).unwrap();
    let entry = json!({"command": program, "version": "1", "sha256": Digest::of(&approved), "tools": stub::grants()});
    org.admin.allow("files", entry);

    fs::write(&program, [&approved[..], b"# changed\n"].concat()).unwrap();
    assert_refused(
        &laptop,
        &laptop.connect("files"),
        "is not the approved program",
    );

    fs::write(&program, &approved).unwrap();
    stub::assert_serves(&laptop.connect("files"));
}

#[test]
fn missing_launcher_or_program_is_named() {
    let org = Org::start();
    let laptop = org.laptop().with_only_programs(&[]);
    let command =
        |program| -> Value { json!({"command": program, "version": "1", "tools": stub::grants()}) };
    for (mut entry, reason) in [
        (
            real::filesystem("2026.8.31"),
            "`node` was not found on the PATH",
        ),
        (real::time("2026.8.18"), "`uv` or `python3`"),
        (command("acme-mcp"), "`acme-mcp` was not found on the PATH"),
        (
            command("/nowhere/acme-mcp"),
            "/nowhere/acme-mcp is not a program",
        ),
    ] {
        entry["tools"] = stub::grants();
        org.admin.allow("files", entry);
        assert_refused(&laptop, &laptop.connect("files"), reason);
    }
}

#[track_caller]
fn assert_refused(laptop: &Laptop, host: &Host, reason: &str) {
    assert_contains!(host.instructions(), reason);
    assert_contains!(host.call("echo", json!({})).unwrap_err().message, reason);
    host.wait_for_log(reason);
    assert!(host.tools().is_empty());
    assert!(stub::starts(laptop).is_empty());
}
