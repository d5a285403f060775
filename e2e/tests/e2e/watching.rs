//! `roster watch`. Every laptop here is enclosed: it has a process table of its own.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use mcp_roster_e2e::{
    HANDSHAKE, Handle, Host, Laptop, NpmMirror, Org, Process, assert_contains, real, stub, tools,
};
use reqwest::Method;
use serde_json::{Value, json};

const PACKAGE: &str = "roster-test-stub";
const CURSOR: &str = ".cursor/mcp.json";
const WAIT: &str = "echo waiting >&2; read -r _";

#[test]
fn an_unapproved_server_is_stopped_with_its_children_and_bystanders_are_left_alone() {
    let (org, _mirror, laptop) = with_mirror(json!({}));
    org.admin.allow("granted", stub::entry(&[]));
    let stray = json!({"command": "npx", "args": ["-y", PACKAGE, "--stubborn", "--key=${KEY}"]});
    let waiter = json!({"command": "sh", "args": ["-c", WAIT]});
    configure(&laptop, CURSOR, json!({"stray": stray, "waiter": waiter}));
    let stray = ["npx", "-y", PACKAGE, "--stubborn", "--key=hunter2"];
    let early = serve(&laptop, &stray);
    early
        .call("misbehave", json!({"how": "fork", "leaves": "session"}))
        .unwrap();
    let early_tree = early.process.descendants();
    assert!(early_tree.len() >= 3, "{early_tree:?}");

    // The governed server's own command line is that of an entry outside the shim.
    let direct = stub::entry(&[]);
    let direct =
        json!({"command": direct["command"], "args": direct["args"], "env": {"LD_PRELOAD": ""}});
    configure(&laptop, "project/.mcp.json", json!({"direct": direct}));
    let roster = tools::roster();
    let governed = serve(
        &laptop,
        &["env", "-C", "project", text(&roster), "run", "granted"],
    );
    let editor = executable(&laptop, "bin/editor", &format!("#!/bin/sh\n{WAIT}"));
    let editor = waiting(&laptop, &[&[editor.as_str()], &stray[..]].concat());
    // Only root could signal another user's process, and only root can start one.
    let as_nobody = [
        "setpriv",
        "--reuid=65534",
        "--regid=65534",
        "--clear-groups",
        "sh",
        "-c",
        WAIT,
    ];
    let foreign = tools::is_root().then(|| waiting(&laptop, &as_nobody));
    let on_terminal = "import os, sys; os.dup2(os.openpty()[1], 0); os.set_inheritable(3, True); os.execvp('sh', sys.argv[1:])";
    let typed = waiting(&laptop, &["python3", "-c", on_terminal, "sh", "-c", WAIT]);
    let own = waiting(&laptop, &["sh", "-c", WAIT]);

    let watcher = laptop.watch();
    early_tree.iter().for_each(Handle::wait_for_exit);
    own.handle().wait_for_exit();
    let stopped = event(&watcher, "stopped", "stray");
    assert_eq!(
        [&stopped["verdict"], &stopped["identifier"]],
        ["unapproved", PACKAGE]
    );
    assert!(active(&laptop, CURSOR).is_empty());

    // A host that is still open launches the entry that it read earlier.
    start(&laptop, &stray).handle().wait_for_exit();
    stub::assert_serves(&governed);
    for bystander in [editor, typed].iter().chain(&foreign) {
        assert!(bystander.handle().is_running());
    }
    assert!(!watcher.log().contains("hunter2"), "{}", watcher.log());
}

#[test]
fn a_server_at_the_wrong_version_is_stopped_and_comes_back_pinned() {
    let (org, _mirror, laptop) = with_mirror(json!({}));
    org.admin.allow("stub", NpmMirror::entry("2.0.0"));
    let old = format!("{PACKAGE}@1.0.0");
    let before = configure(
        &laptop,
        CURSOR,
        json!({"mine": {"command": "npx", "args": ["-y", old]}}),
    );
    let host = serve(&laptop, &["npx", "-y", &old]);

    let events = laptop
        .roster(&["watch", "--once", "--json"])
        .exits(3)
        .json();
    host.process.handle().wait_for_exit();
    let stopped = events["events"].as_array().unwrap().last().unwrap();
    assert_eq!(
        [&stopped["action"], &stopped["verdict"]],
        ["stopped", "drifted"]
    );
    assert_contains!(
        stopped["reason"].as_str().unwrap(),
        "expected 2.0.0, found 1.0.0"
    );

    let entry = &active(&laptop, CURSOR)[0];
    assert_eq!(entry["args"], json!(["run", "stub"]));
    let host = serve(
        &laptop,
        &[entry["command"].as_str().unwrap(), "run", "stub"],
    );
    assert_eq!(host.tools(), stub::TOOLS);
    let again = laptop.roster(&["watch", "--once", "--json"]).exits(0);
    assert_eq!(again.json()["events"], json!([]));
    stub::assert_serves(&host);

    laptop.roster(&["adopt", "--undo", "--yes"]).exits(0);
    assert_eq!(read(&laptop, CURSOR), before);
}

#[test]
fn a_real_server_under_uv_is_stopped_once_its_grant_is_removed() {
    let org = Org::allowing("time", real::time("2026.8.18"));
    let laptop = org.laptop().enclosed();
    let line = ["uv", "tool", "run", "mcp-server-time==2026.8.18"];
    let entry = json!({"command": "uvx", "args": line[3..]});
    configure(&laptop, CURSOR, json!({"time": entry}));
    let host = serve(&laptop, &line);
    let (tree, watcher) = (host.process.descendants(), laptop.watch());
    event(&watcher, "rewrote", "time");
    assert_eq!(event(&watcher, "reported", "time")["verdict"], "approved");
    assert!(host.process.handle().is_running());

    org.admin.remove("time");
    tree.iter().for_each(Handle::wait_for_exit);
    assert_eq!(event(&watcher, "stopped", "time")["kind"], "pypi");
}

#[test]
fn audit_mode_only_reports_until_the_policy_enforces() {
    let org = Org::builder().settings(json!({"mode": "audit"})).start();
    let laptop = org.laptop().enclosed();
    let before = configure(
        &laptop,
        CURSOR,
        json!({"waiter": {"command": "sh", "args": ["-c", WAIT]}}),
    );
    let server = waiting(&laptop, &["sh", "-c", WAIT]);
    let once = laptop.roster(&["watch", "--once"]).exits(3);
    assert_contains!(once.stdout, "would stop process");
    let watcher = laptop.watch();
    event(&watcher, "would-stop", "waiter");
    assert_contains!(laptop.roster(&["watch"]).exits(1).stderr, "already running");
    assert!(server.handle().is_running());
    assert_eq!(read(&laptop, CURSOR), before);

    org.admin.publish(json!({"servers": {}}));
    server.handle().wait_for_exit();
    assert!(active(&laptop, CURSOR).is_empty());
}

#[test]
fn a_projects_file_is_rewritten_only_if_the_policy_says_so_and_its_approved_server_runs_on() {
    let granted = stub::entry(&[]);
    let org = Org::allowing("granted", granted.clone());
    let laptop = org.laptop().enclosed();
    let entry = json!({"command": granted["command"], "args": granted["args"]});
    let before = configure(&laptop, "project/.mcp.json", json!({"granted": entry}));
    let mut line = vec!["env", "-C", "project", granted["command"].as_str().unwrap()];
    line.extend(
        granted["args"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Value::as_str),
    );
    let host = serve(&laptop, &line);

    let watcher = laptop.watch();
    let reported = event(&watcher, "reported", "granted");
    assert_eq!(reported["verdict"], "approved");
    assert_eq!(read(&laptop, "project/.mcp.json"), before);

    org.admin.publish(
        json!({"settings": {"rewrite_project_files": true}, "servers": {"granted": granted}}),
    );
    event(&watcher, "rewrote", "granted");
    assert_eq!(active(&laptop, "project/.mcp.json")[0]["command"], "roster");
    stub::assert_serves(&host);
}

#[test]
fn a_blocked_package_is_stopped_with_no_entry_and_only_at_a_blocked_version() {
    let org = Org::allowing("granted", stub::entry(&[]));
    let laptop = org.laptop().enclosed();
    let script = "#!/usr/bin/env python3\nimport os\nos.write(2, b'waiting\\n')\ninput()";
    let [bad, good] = ["1.0.0", "2.0.0"].map(|version| {
        let folder = format!("{version}/node_modules/@acme/alias");
        let manifest = json!({"name": "@acme/tool", "version": version});
        laptop.write(&format!("{folder}/package.json"), manifest.to_string());
        waiting(
            &laptop,
            &[&executable(
                &laptop,
                &format!("{folder}/bin/run.py"),
                script,
            )],
        )
    });
    let record = "venv/lib/python3.11/site-packages/acme_tool-0.3.dist-info/entry_points.txt";
    laptop.write(record, "[console_scripts]\nacme = acme_tool:main\n");
    let python = waiting(&laptop, &[&executable(&laptop, "venv/bin/acme", script)]);
    let watcher = laptop.watch();

    for block in [
        json!({"npm": "@acme/tool", "versions": "<2", "reason": "It leaks"}),
        json!({"pypi": "Acme.Tool"}),
    ] {
        org.admin.request(Method::POST, "/v1/blocks", Some(block));
    }
    bad.handle().wait_for_exit();
    python.handle().wait_for_exit();
    let stopped = event(&watcher, "stopped", "It leaks");
    assert_eq!(
        [&stopped["verdict"], &stopped["version"]],
        ["blocked", "1.0.0"]
    );
    assert!(good.handle().is_running());
}

#[test]
fn nothing_is_stopped_or_rewritten_without_a_policy() {
    let org = Org::allowing("granted", stub::entry(&[]));
    let laptop = org.laptop().enclosed();
    let before = configure(
        &laptop,
        CURSOR,
        json!({"waiter": {"command": "sh", "args": ["-c", WAIT]}}),
    );
    let server = waiting(&laptop, &["sh", "-c", WAIT]);
    drop(org);
    fs::remove_file(laptop.state("policy.cache")).unwrap();
    assert_contains!(
        laptop.roster(&["watch", "--once"]).exits(1).stderr,
        "unreachable"
    );
    fs::remove_file(laptop.state("device.json")).unwrap();
    assert_contains!(laptop.roster(&["watch"]).exits(1).stderr, "not enrolled");
    assert!(server.handle().is_running());
    assert_eq!(read(&laptop, CURSOR), before);
}

#[test]
fn install_hands_a_unit_to_systemd_and_uninstall_takes_it_back() {
    let laptop = Laptop::unenrolled().enclosed();
    let unit = ".config/systemd/user/roster-watch.service";
    executable(
        &laptop,
        "bin/systemctl",
        "#!/bin/sh\necho no bus >&2; exit 1",
    );
    assert_contains!(
        laptop.roster(&["watch", "--install"]).exits(1).stderr,
        "no bus"
    );
    assert!(!laptop.home().join(unit).exists());

    executable(
        &laptop,
        "bin/systemctl",
        "#!/bin/sh\necho \"$*\" >> \"$HOME/calls\"",
    );
    let moved = laptop
        .with_variable("CODEX_HOME", "/moved")
        .with_variable("TOKEN", "hunter2");
    moved.roster(&["watch", "--install"]).exits(0);
    let (roster, text) = (tools::roster(), read(&laptop, unit));
    assert_contains!(
        text,
        format!("ExecStart=\"{}\" \"watch\"\n", roster.display())
    );
    assert_contains!(text, "Environment=\"CODEX_HOME=/moved\"");
    assert!(!text.contains("hunter2"), "{text}");
    assert_contains!(
        read(&laptop, "calls"),
        "--user enable --now roster-watch.service"
    );

    laptop.roster(&["watch", "--uninstall"]).exits(0);
    assert!(!laptop.home().join(unit).exists());
    assert_contains!(
        read(&laptop, "calls"),
        "--user disable roster-watch.service"
    );
    assert_contains!(
        laptop.roster(&["watch", "--uninstall"]).exits(0).stdout,
        "not installed"
    );
}

#[test]
#[should_panic = "only on an enclosed laptop"]
fn the_harness_starts_no_watcher_outside_an_enclosure() {
    Laptop::unenrolled().roster_command(&["--json", "watch", "--once"]);
}

/// A laptop whose `npx` installs from the mirror.
fn with_mirror(servers: Value) -> (Org, NpmMirror, Laptop) {
    let (org, mirror) = (Org::start(), NpmMirror::with_versions(&["1.0.0", "2.0.0"]));
    org.admin
        .publish(json!({"settings": mirror.settings(), "servers": servers}));
    let laptop = org.laptop().enclosed();
    let url = &mirror.settings()["npm_registry"];
    laptop.write(
        ".npmrc",
        format!("registry={url}\naudit=false\nupdate-notifier=false\n"),
    );
    (org, mirror, laptop)
}

fn configure(laptop: &Laptop, file: &str, servers: Value) -> String {
    let content = format!("{:#}\n", json!({"mcpServers": servers}));
    laptop.write(file, &content);
    content
}

fn read(laptop: &Laptop, file: &str) -> String {
    fs::read_to_string(laptop.home().join(file)).unwrap()
}

/// The entries that a host would start.
fn active(laptop: &Laptop, file: &str) -> Vec<Value> {
    let config: Value = serde_json::from_str(&read(laptop, file)).unwrap();
    let entries = config["mcpServers"].as_object().into_iter().flatten();
    entries.map(|(_, entry)| entry.clone()).collect()
}

fn executable(laptop: &Laptop, name: &str, script: &str) -> String {
    let path = laptop.write(name, script);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
    text(&path).to_owned()
}

fn start(laptop: &Laptop, line: &[&str]) -> Process {
    let mut command = laptop.command(line[0]);
    command.args(&line[1..]);
    Process::spawn(command)
}

fn waiting(laptop: &Laptop, line: &[&str]) -> Process {
    let process = start(laptop, line);
    process.wait_for_log("waiting", 0);
    process
}

fn serve(laptop: &Laptop, line: &[&str]) -> Host {
    laptop.host(start(laptop, line), HANDSHAKE).greeted()
}

/// The first event with that action that holds `text`.
fn event(watcher: &Process, action: &str, text: &str) -> Value {
    let action = format!(r#""action":"{action}""#);
    let mut lines = (0..).map(|nth| watcher.wait_for_log(&action, nth));
    serde_json::from_str(&lines.find(|line| line.contains(text)).unwrap()).unwrap()
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}
