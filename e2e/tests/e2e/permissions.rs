//! Argument rules, `ask` and a server's own requests, with the real filesystem server and the official clients.

use std::{fs, os::unix::fs::symlink, path::Path};

use mcp_roster_e2e::{Host, Org, Sdk, assert_contains, real};
use serde_json::{Value, json};

const SDKS: [Sdk; 4] = [
    Sdk::TypeScript,
    Sdk::TypeScriptStateless,
    Sdk::Python,
    Sdk::PythonStateless,
];

fn filesystem(tools: Value) -> Value {
    let mut entry = real::filesystem("2026.8.31");
    entry["tools"] = tools;
    entry
}

/// The text of a call's result, which must be marked as an error.
#[track_caller]
fn refusal(host: &Host, tool: &str, arguments: Value) -> String {
    let result = host.answer(host.start_call(tool, arguments)).unwrap();
    assert_eq!(result["isError"], true, "{result}");
    result["content"][0]["text"].as_str().unwrap().to_owned()
}

fn writing(path: &Path) -> Value {
    json!({"path": path, "content": "written"})
}

#[test]
fn a_denied_path_is_refused_through_dots_and_symlinks_and_an_ordinary_write_succeeds() {
    let rule = json!({"deny_paths": ["**/.env", "**/secrets/**"]});
    let org = Org::allowing(
        "files",
        filesystem(json!({
            "write_file": {"access": "write", "arguments": {"path": rule}},
            "read_multiple_files": {"access": "read", "arguments": {"paths": rule}},
        })),
    );
    let laptop = org.laptop();
    let (secret, notes) = (
        laptop.write("app/.env", "TOKEN=kept"),
        laptop.write("app/docs/notes.txt", "old"),
    );
    let app = secret.parent().unwrap();
    symlink(".env", app.join("settings")).unwrap();
    symlink("docs/.env", app.join("dangling")).unwrap();
    symlink(
        laptop.write("secrets/deep/key", "kept").parent().unwrap(),
        app.join("elsewhere"),
    )
    .unwrap();
    symlink("loop", app.join("loop")).unwrap();
    let host = laptop.connect_sdk(Sdk::TypeScript, "files");

    let paths = [
        "docs/../.env",
        "settings",
        "dangling",
        "elsewhere/key",
        "elsewhere/../new",
        "../.roster/device.json",
    ];
    for path in paths.map(|path| app.join(path)) {
        assert_contains!(
            refusal(&host, "write_file", writing(&path)),
            "`path` is, or leads to, a path that is denied"
        );
    }
    assert_contains!(
        refusal(&host, "write_file", writing(&app.join("loop"))),
        "loop of symlinks"
    );
    assert_contains!(
        refusal(&host, "write_file", writing(Path::new("app/.env"))),
        "must be an absolute path"
    );
    assert_contains!(
        refusal(
            &host,
            "read_multiple_files",
            json!({"paths": [notes, secret]})
        ),
        "a path that is denied"
    );
    assert_eq!(fs::read_to_string(&secret).unwrap(), "TOKEN=kept");
    assert!(!app.join("docs/.env").exists());

    host.call("write_file", writing(&notes)).unwrap();
    assert_contains!(
        host.call("read_multiple_files", json!({"paths": [notes]}))
            .unwrap(),
        "written"
    );
}

#[test]
fn each_official_client_sees_an_ask_accepted_and_declined() {
    let org = Org::allowing(
        "files",
        filesystem(json!({"write_file": {"access": "write", "decision": "ask"}})),
    );
    let laptop = org.laptop();
    for sdk in SDKS {
        let host = laptop
            .with_variable("SDK_ACCEPTS", "wanted-")
            .connect_sdk(sdk, "files");
        let [wanted, other] =
            ["wanted", "other"].map(|name| laptop.home().join(format!("{name}-{sdk:?}")));
        host.call("write_file", writing(&wanted)).unwrap();
        assert_contains!(
            host.wait_for("asked")["params"]["message"]
                .as_str()
                .unwrap(),
            "`write_file` on `files`"
        );
        assert_contains!(
            refusal(&host, "write_file", writing(&other)),
            "the user declined it"
        );
        assert_eq!((wanted.exists(), other.exists()), (true, false), "{sdk:?}");
    }

    let (host, path) = (
        laptop.connect_sdk(Sdk::TypeScript, "files"),
        laptop.home().join("unasked"),
    );
    assert_contains!(
        refusal(&host, "write_file", writing(&path)),
        "this host cannot ask"
    );
    assert!(!path.exists());
}

#[test]
fn a_real_servers_elicitation_reaches_a_client_of_the_other_era() {
    let mut entry = real::everything("2026.8.31");
    entry["tools"] = json!({"trigger-elicitation-request": "read"});
    let org = Org::allowing("everything", entry);
    let laptop = org.laptop().with_variable("SDK_ACCEPTS", "nothing");
    for sdk in [Sdk::TypeScriptStateless, Sdk::PythonStateless] {
        let host = laptop.connect_sdk(sdk, "everything");
        assert_eq!(host.tools(), ["trigger-elicitation-request"]);
        assert_contains!(
            host.call("trigger-elicitation-request", json!({})).unwrap(),
            "declined"
        );
        host.wait_for("asked");
    }
}

#[test]
fn audit_mode_lets_a_denied_call_through_and_reports_it() {
    let org = Org::builder()
        .settings(json!({"mode": "audit"}))
        .allowing("files", real::filesystem("2026.8.31"));
    let laptop = org.laptop();
    let (host, path) = (laptop.connect("files"), laptop.home().join("audited"));
    host.call("write_file", writing(&path)).unwrap();
    assert!(path.exists());
    assert!(
        !host
            .wait_for_log("audit mode let this through: `write_file`")
            .contains("audited")
    );
    assert_contains!(
        laptop
            .roster(&["explain", "files", "write_file"])
            .exits(0)
            .stdout,
        "audit mode lets it through"
    );

    org.admin
        .publish(json!({"servers": {"files": real::filesystem("2026.8.31")}}));
    host.wait_for_tools(&["list_directory", "read_text_file"]);
}
