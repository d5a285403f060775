//! OCI servers, against a recording stand-in for the engine. No real engine is ever on `PATH`.

use std::{fs, os::unix::fs::symlink};

use mcp_roster_e2e::{Handle, Host, Laptop, Org, Process, assert_contains, stub, tools};
use serde_json::{Value, json};

const IMAGE: &str = "ghcr.io/example/docs";

#[test]
fn tag_is_pulled_once_and_run_by_the_digest_that_it_then_named() {
    for name in ["docker", "podman"] {
        let mut entry = entry("1.0.0");
        entry["oci"] = json!(format!("https://{IMAGE}"));
        entry["container"] = json!(["--volume", "${HOME}:/work", "--network=none"]);
        entry["args"] = json!(["--from-policy"]);
        let org = Org::allowing("docs", entry);
        let engine = Engine::start(&org, name);
        let host = engine.laptop.connect("docs");
        assert_eq!(stub::describe(&host)["args"][1], "--from-policy");
        let run = engine.calls("run").remove(0);
        let mount = format!("{}:/work", engine.laptop.home().display());
        assert_eq!(run[2..5], ["--volume", &mount, "--network=none"]);

        engine.laptop.write("engine.tag", digest('b'));
        org.admin.change("docs", "container", json!([]));
        host.process.wait_for_log(" as process ", 1);
        stub::assert_serves(&host);
        assert_eq!(engine.calls("pull"), [[format!("{IMAGE}:1.0.0")]]);
        assert_eq!(engine.images_run(), [reference('a'), reference('a')]);
    }
}

#[test]
fn blocked_digest_stops_the_container_of_a_tag_that_named_it() {
    let org = Org::allowing("docs", entry("1.0.0"));
    let engine = Engine::start(&org, "docker");
    let host = engine.laptop.connect("docs");
    let block = |digest: &str| {
        let args = ["admin", "block", "--oci", IMAGE, "--versions", digest];
        org.admin_desk().roster(&args).exits(0);
    };
    block(&digest('b'));
    engine.laptop.roster(&["explain", "docs"]).exits(0);
    stub::assert_serves(&host);

    block(&digest('a'));
    host.wait_for_log(" has stopped");
    assert_contains!(
        host.call("echo", json!({})).unwrap_err().message,
        digest('a')
    );
    assert_eq!(engine.images_run(), [reference('a')]);
}

#[test]
fn lock_or_digest_version_decides_what_is_pulled_whatever_the_tag_names() {
    let org = Org::start();
    let lock = json!({"pin": {"oci": IMAGE, "version": "1.0.0"}, "tree": {"oci": "c".repeat(64)}, "tools": {}});
    let mut locked = entry("1.0.0");
    locked["on_change"] = json!("report");
    org.admin.publish(json!({
        "servers": {"locked": locked, "exact": entry(&digest('d'))},
        "locks": {"format": 1, "servers": {"locked": [lock]}},
    }));
    let engine = Engine::start(&org, "docker");
    for name in ["locked", "exact"] {
        stub::assert_serves(&engine.laptop.connect(name));
    }
    let references = [reference('c'), reference('d')];
    assert_eq!(engine.calls("pull").concat(), references);
    assert_eq!(engine.images_run(), references);
}

#[test]
fn locking_records_the_digest_that_covers_every_platform() {
    let engine = Engine::start(&Org::start(), "podman");
    let policy = json!({"servers": {"docs": entry("1.0.0")}});
    engine.laptop.write("roster.json", policy.to_string());
    engine
        .laptop
        .roster(&["policy", "lock", "roster.json", "--yes"])
        .exits(0);
    let lock = fs::read_to_string(engine.laptop.home().join("roster.lock")).unwrap();
    assert_contains!(lock, "a".repeat(64));

    let (mut names, removed) = (engine.values_of("--name"), engine.calls("rm").concat());
    assert!(names.len() > 1 && names.iter().all(|name| removed.contains(name)));
    let count = names.len();
    names.dedup();
    assert_eq!(
        names.len(),
        count,
        "an engine refuses a name that is in use"
    );
}

#[test]
fn container_gets_what_is_declared_and_no_secret_is_on_a_command_line() {
    let mut entry = entry("1.0.0");
    entry["env"] = json!({"API_TOKEN": "${DOCS_TOKEN}", "DOCKER_HOST": "tcp://inner:2375"});
    let org = Org::allowing("docs", entry);
    let engine = Engine::start(&org, "docker");
    let laptop = engine.laptop.with_variable("DOCS_TOKEN", "made-up-secret");
    let host = laptop.with_variable("UNDECLARED", "1").connect("docs");
    assert_eq!(
        stub::describe(&host)["env"],
        json!({"API_TOKEN": "made-up-secret", "DOCKER_HOST": "tcp://inner:2375", "HOME": laptop.home()})
    );
    for call in engine.records() {
        assert!(!call["args"].to_string().contains("made-up-secret"));
        assert!(call["args"][0] != "run" || call["env"]["UNDECLARED"].is_null());
    }

    org.admin
        .change("docs", "env", json!({"DOCKER_HOST": "${DOCS_TOKEN}"}));
    let refusal = host.wait_for_log("cannot start");
    assert_contains!(refusal, "DOCKER_HOST cannot be given to the container");
}

#[test]
fn container_is_removed_through_the_engine_however_its_server_ends() {
    let org = Org::allowing("docs", entry("1.0.0"));
    let engine = Engine::start(&org, "docker");
    let host = engine.laptop.connect("docs");

    let swapped = engine.container_of(&host);
    org.admin.pin("docs", "2.0.0");
    swapped.wait_for_exit();

    let crashed = engine.container_of(&host);
    host.call("misbehave", json!({"how": "crash"})).unwrap_err();
    crashed.wait_for_exit();

    let unkept = engine.container_of(&host);
    // The shim's only child is the keeper.
    host.process.descendants()[0].kill();
    unkept.wait_for_exit();
    host.process.wait_for_log(" as process ", 3);

    let revoked = engine.container_of(&host);
    org.admin.remove("docs");
    revoked.wait_for_exit();

    org.admin.allow("docs", entry("1.0.0"));
    host.wait_for_tools(&stub::TOOLS);
    let left = engine.container_of(&host);
    host.leave().exits(0);
    assert!(!left.is_running());

    let host = engine.laptop.connect("docs");
    let orphaned = engine.container_of(&host);
    host.process.handle().kill();
    orphaned.wait_for_exit();

    let removed = engine.calls("rm").into_iter().map(|args| args[1].clone());
    assert_eq!(Vec::from_iter(removed), engine.values_of("--name"));
}

#[test]
fn only_this_folders_leftovers_are_swept_at_the_next_start() {
    let org = Org::allowing("docs", entry("1.0.0"));
    let engine = Engine::start(&org, "docker");
    let living = engine.laptop.connect("docs");
    stub::assert_serves(&living);
    let [name, label] = ["--name", "--label"].map(|flag| engine.values_of(flag).remove(0));
    let leftover = name.replace('.', "0.");
    for (name, label) in [
        (leftover.as_str(), label.as_str()),
        ("roster-000000000000-0", "mcp-roster.owner=000000000000"),
        // An image that was committed from one of ours passes the label on.
        ("borrowed", &label),
    ] {
        engine.ask(&["create", "--name", name, "--label", label]);
    }

    let next = engine.laptop.connect("docs");
    stub::assert_serves(&next);
    assert_eq!(engine.calls("rm"), [["--force", &leftover]]);
    stub::assert_serves(&living);
}

#[test]
fn missing_engine_or_image_is_named() {
    let org = Org::allowing("docs", entry("absent"));
    let refusal = |laptop: &Laptop| {
        let host = laptop.connect("docs");
        host.call("echo", json!({})).unwrap_err().message
    };
    assert_contains!(
        refusal(&org.laptop().with_only_programs(&[])),
        "`docker` or `podman` was not found on the PATH"
    );
    let engine = Engine::start(&org, "podman");
    assert_contains!(refusal(&engine.laptop), "manifest unknown");
    assert!(engine.calls("run").is_empty());
}

/// A laptop whose only engine is the stand-in.
struct Engine {
    daemon: Process,
    laptop: Laptop,
    name: &'static str,
}

impl Engine {
    fn start(org: &Org, name: &'static str) -> Self {
        let laptop = org.laptop();
        let (script, folder) = (
            tools::fixture("stand_in_engine.py"),
            laptop.home().join("engine"),
        );
        fs::create_dir(&folder).unwrap();
        symlink(&script, folder.join(name)).unwrap();
        symlink(tools::python(), folder.join("python3")).unwrap();
        laptop.write("engine.tag", digest('a'));
        let socket = format!("unix://{}/engine.sock", laptop.home().display());
        let laptop = laptop
            .with_variable("PATH", folder)
            .with_variable("DOCKER_HOST", socket);
        let mut serve = laptop.command(script);
        serve.arg("serve");
        let daemon = Process::spawn(serve);
        daemon.wait_for_log("listening", 0);
        Self {
            daemon,
            laptop,
            name,
        }
    }

    fn ask(&self, args: &[&str]) {
        let mut client = self
            .laptop
            .command(self.laptop.home().join("engine").join(self.name));
        client.args(args);
        Process::spawn(client).finish().exits(0);
    }

    fn container_of(&self, host: &Host) -> Handle {
        let pid = stub::describe(host)["pid"].as_u64().unwrap();
        self.daemon.descendant(pid as u32)
    }

    fn records(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.laptop.home().join("engine.jsonl")).unwrap();
        log.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The arguments of each call of `command`.
    fn calls(&self, command: &str) -> Vec<Vec<String>> {
        let records = self.records().into_iter();
        records
            .map(|mut call| serde_json::from_value::<Vec<String>>(call["args"].take()).unwrap())
            .filter_map(|mut args| (args.remove(0) == command).then_some(args))
            .collect()
    }

    /// What each `run` gave for `flag`.
    fn values_of(&self, flag: &str) -> Vec<String> {
        let words = self.calls("run").concat();
        let pairs = words.windows(2).filter(|pair| pair[0] == flag);
        pairs.map(|pair| pair[1].clone()).collect()
    }

    fn images_run(&self) -> Vec<String> {
        let words = self.calls("run").concat().into_iter();
        words.filter(|word| word.contains(IMAGE)).collect()
    }
}

fn entry(version: &str) -> Value {
    json!({"oci": IMAGE, "version": version, "tools": stub::grants()})
}

fn digest(digit: char) -> String {
    format!("sha256:{}", digit.to_string().repeat(64))
}

fn reference(digit: char) -> String {
    format!("{IMAGE}@{}", digest(digit))
}
