//! Adopted entries, launched as a host launches them.

use std::path::Path;

use mcp_roster_e2e::{HANDSHAKE, Host, Laptop, NpmMirror, Org, Process, assert_contains, stub};
use serde_json::{Value, json};

use super::{data, roster, servers, text};

fn adopt_in(laptop: &Laptop, project: &Path) -> mcp_roster_e2e::Finished {
    let mut command = laptop.roster_command(&["adopt", "--yes"]);
    command.current_dir(project);
    Process::spawn(command).finish()
}

fn launch(laptop: &Laptop, entry: &Value) -> Host {
    assert_eq!(entry["command"], "roster");
    let args = entry["args"].as_array().unwrap().iter();
    let mut command = laptop.command(roster());
    command.args(args.map(|arg| arg.as_str().unwrap()));
    let env = entry["env"].as_object().unwrap().iter();
    command.envs(env.map(|(name, value)| (name, value.as_str().unwrap())));
    laptop.host(Process::spawn(command), HANDSHAKE).greeted()
}

#[test]
fn two_projects_use_one_server_with_different_arguments_at_once() {
    let mirror = NpmMirror::with_versions(&["1.0.0"]);
    let mut entry = NpmMirror::entry("1.0.0");
    entry["args"] = json!(["--root", "${PROJECT_DIR}"]);
    let org = Org::builder()
        .settings(mirror.settings())
        .allowing("files", entry);
    let laptop = org.laptop();
    let projects = [
        ("a", "roster-test-stub@1.0.0", "/work/a"),
        ("b", "roster-test-stub@latest", "/work/b c"),
    ];
    let hosts = projects.map(|(project, package, root)| {
        let entry = json!({"command": "npx", "args": ["-y", package, "--root", root]});
        let file = laptop.write(
            &format!("{project}/.mcp.json"),
            servers(json!({"my-files": entry})),
        );
        adopt_in(&laptop, file.parent().unwrap()).exits(0);
        launch(&laptop, &data(&file)["mcpServers"]["my-files"])
    });
    for (host, (.., root)) in hosts.iter().zip(projects) {
        assert_eq!(stub::describe(host)["args"], json!(["--root", root]));
    }
    hosts.iter().for_each(stub::assert_serves);
}

#[test]
fn an_entry_with_a_leftover_read_only_is_named_and_not_rewritten() {
    let (_org, laptop) =
        super::granted(json!({"docs": super::docs(json!({"args": ["${PROJECT_DIR:-.}"]}))}));
    for args in [
        &["/work", "--read-only"][..],
        &["--read-only", "/work"],
        &["--read-only"],
    ] {
        let before = servers(json!({"careful": super::npx(args)}));
        let file = laptop.write("project/.mcp.json", &before);
        let told = adopt_in(&laptop, file.parent().unwrap()).exits(3).stdout;
        assert_contains!(
            told,
            "`careful`: the policy's `docs` has no place for the argument `--read-only`"
        );
        assert_eq!(text(&file), before);
    }
}
