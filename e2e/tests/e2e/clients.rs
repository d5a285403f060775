//! The whole loop, with the official clients and real servers, each on one unbroken connection.

use std::{
    fs,
    path::{Path, PathBuf},
};

use mcp_roster_e2e::{Handle, Host, Laptop, Org, Sdk, assert_contains, real};
use serde_json::{Value, json};

const READ_TOOLS: [&str; 2] = ["list_directory", "read_text_file"];

#[test]
fn typescript_client_keeps_its_connection_while_the_pin_moves() {
    filesystem_loop(Sdk::TypeScript);
}

#[test]
fn python_client_keeps_its_connection_while_the_pin_moves() {
    filesystem_loop(Sdk::Python);
}

#[test]
fn stateless_typescript_client_survives_a_rollback_to_a_handshake_server() {
    filesystem_rollback(Sdk::TypeScriptStateless);
}

#[test]
fn stateless_python_client_survives_a_rollback_to_a_handshake_server() {
    filesystem_rollback(Sdk::PythonStateless);
}

#[test]
fn pypi_server_installed_by_uv_is_swapped_under_the_typescript_client() {
    time_loop(Sdk::TypeScript);
}

#[test]
fn pypi_server_installed_by_uv_is_swapped_under_the_stateless_python_client() {
    time_loop(Sdk::PythonStateless);
}

#[test]
fn pypi_server_is_installed_by_pip_where_there_is_no_uv() {
    let org = Org::allowing("time", real::time("2026.8.18"));
    let laptop = org.laptop().with_only_programs(&["python3"]);
    let host = laptop.connect_sdk(Sdk::Python, "time");
    assert_time_serves(&host, "2026.8.18", "pip");
}

fn filesystem_loop(sdk: Sdk) {
    let org = Org::allowing("files", real::filesystem("2026.8.31"));
    let laptop = org.laptop();
    let host = laptop.connect_sdk(sdk, "files");
    let old = assert_filesystem_serves(&laptop, &host, "2026.8.31");

    org.admin.pin("files", "2.3.0");
    old.wait_for_exit();
    host.wait_for_tools_changed();
    let new = assert_filesystem_serves(&laptop, &host, "2.3.0");
    assert_ne!(new.pid, old.pid);

    // The control: it was the policy that hid them, and the calls were well formed.
    let tools = json!({"append_file": "write", "copy_file": "write", "write_file": "write"});
    org.admin.change("files", "tools", tools);
    host.wait_for_tools(&["append_file", "copy_file", "write_file"]);
    for (tool, arguments) in writes(&laptop) {
        host.call(tool, arguments).unwrap();
    }
    assert!(laptop.home().join("written.txt").exists());

    org.admin.remove("files");
    host.wait_for_tools(&[]);
    new.wait_for_exit();
}

fn filesystem_rollback(sdk: Sdk) {
    let org = Org::allowing("files", real::filesystem("2026.8.31"));
    org.admin.pin("files", "2.3.0");
    let laptop = org.laptop();
    let host = laptop.connect_sdk(sdk, "files");
    let newer = assert_filesystem_serves(&laptop, &host, "2.3.0");

    org.admin.restore(1);
    newer.wait_for_exit();
    host.wait_for_tools_changed();
    assert_filesystem_serves(&laptop, &host, "2026.8.31");
}

fn time_loop(sdk: Sdk) {
    let org = Org::allowing("time", real::time("2026.8.18"));
    let host = org.laptop().connect_sdk(sdk, "time");
    let old = assert_time_serves(&host, "2026.8.18", "uv");

    org.admin.pin("time", "2026.10.19");
    old.wait_for_exit();
    host.wait_for_tools_changed();
    let new = assert_time_serves(&host, "2026.10.19", "uv");

    org.admin.remove("time");
    host.wait_for_tools(&[]);
    new.wait_for_exit();
}

fn assert_filesystem_serves(laptop: &Laptop, host: &Host, version: &str) -> Handle {
    let note = laptop.write("note.txt", format!("read by {version}"));
    assert_eq!(host.tools(), READ_TOOLS);
    let read = host.call("read_text_file", json!({"path": note}));
    assert_eq!(read.unwrap(), format!("read by {version}"));

    for (tool, arguments) in writes(laptop) {
        let refusal = host.call(tool, arguments).unwrap_err();
        assert_eq!(refusal.code, -32602);
        assert_contains!(
            refusal.message,
            format!("`{tool}` on `files` is not granted")
        );
    }
    assert!(!laptop.home().join("written.txt").exists());
    assert!(!laptop.home().join("copied.txt").exists());
    assert_eq!(
        fs::read_to_string(note).unwrap(),
        format!("read by {version}")
    );

    let (server, script) = running(host, "dist/index.js");
    let manifest = fs::read(script.ancestors().nth(2).unwrap().join("package.json")).unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&manifest).unwrap()["version"],
        version
    );
    server
}

fn assert_time_serves(host: &Host, version: &str, installer: &str) -> Handle {
    assert_eq!(host.tools(), ["get_current_time"]);
    let time = host.call("get_current_time", json!({"timezone": "UTC"}));
    assert_contains!(time.unwrap(), "+00:00");
    let refusal = host.call("convert_time", json!({})).unwrap_err();
    assert_contains!(refusal.message, "`convert_time` on `time` is not granted");

    let (server, script) = running(host, "bin/mcp-server-time");
    let mut libraries = fs::read_dir(script.ancestors().nth(2).unwrap().join("lib")).unwrap();
    let record = format!("site-packages/mcp_server_time-{version}.dist-info/INSTALLER");
    let record = libraries.next().unwrap().unwrap().path().join(record);
    assert_eq!(fs::read_to_string(record).unwrap().trim(), installer);
    server
}

fn writes(laptop: &Laptop) -> [(&'static str, Value); 3] {
    let [note, written, copied] =
        ["note.txt", "written.txt", "copied.txt"].map(|name| laptop.home().join(name));
    [
        ("write_file", json!({"path": written, "content": "x"})),
        ("append_file", json!({"path": note, "content": "x"})),
        ("copy_file", json!({"source": note, "destination": copied})),
    ]
}

/// The one process below `host` that runs a script whose path ends in `suffix`, and that path. No
/// launcher such as `npx` may stand between.
fn running(host: &Host, suffix: &str) -> (Handle, PathBuf) {
    let family = host.process.descendants();
    assert_eq!(family.len(), 3, "a shim, its keeper and the server");
    let mut servers = family.into_iter().filter_map(|process| {
        let script = process.arguments().into_iter().nth(1)?;
        Path::new(&script)
            .ends_with(suffix)
            .then(|| (process, script.into()))
    });
    servers.next().expect("no server is running")
}
