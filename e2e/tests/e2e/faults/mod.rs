//! Whatever breaks, no acknowledged write is lost, no file is torn, nothing is left behind and no denied call passes.

mod clocks;
mod full_disk;
mod kills;
mod limits;
mod network;
mod tripwire;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use mcp_roster_e2e::{Admin, Laptop, stub};
use serde_json::{Value, json};

/// Each file's content, by its path within a folder.
type Files = BTreeMap<PathBuf, Vec<u8>>;

/// What is published as `revision`: two servers that both name it. Only an odd one grants `echo`.
fn numbered(revision: u64) -> Value {
    let mut entry = stub::entry(&[]);
    entry["description"] = json!(format!("Revision {revision}"));
    if revision.is_multiple_of(2) {
        entry["tools"].as_object_mut().unwrap().remove("echo");
    }
    json!({"servers": {"files": entry, "twin": entry}})
}

#[track_caller]
fn assert_holds(admin: &Admin, revision: u64) {
    let servers = &admin.get("/v1/policy")["servers"];
    for name in ["files", "twin"] {
        assert_eq!(servers[name]["description"], format!("Revision {revision}"));
    }
}

/// A new shim passes a call to `echo` if `revision` grants it, and only then.
#[track_caller]
fn assert_enforces(laptop: &Laptop, revision: u64) {
    let (before, is_granted) = (stub::calls(laptop).len(), revision % 2 == 1);
    let host = laptop.connect("files");
    let answer = host.call("echo", json!({"text": "hi"}));
    assert_eq!(answer.is_ok(), is_granted, "{revision}: {answer:?}");
    host.leave().exits(0);
    assert_eq!(stub::calls(laptop).len() - before, usize::from(is_granted));
}

/// The revision in the cache, which must pass every check.
#[track_caller]
fn cached_revision(laptop: &Laptop) -> u64 {
    let status = laptop.roster(&["status", "--json"]).exits(0).json();
    status["revision"].as_u64().unwrap()
}

/// Roster's own records all parse.
#[track_caller]
fn assert_whole(state: &Path) {
    for (path, content) in files_in(state, &["store"]) {
        if path.extension().is_some_and(|ending| ending == "json") {
            let parsed = serde_json::from_slice::<Value>(&content);
            assert!(parsed.is_ok(), "{} is torn", path.display());
        }
    }
}

/// The versions of the copies of the mirror's package that are in the store, whole or not.
fn installs(state: &Path) -> Vec<String> {
    let within = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let attempts = within(state.join("store")).flat_map(within);
    let version = |attempt: PathBuf| {
        let manifest = fs::read(attempt.join("node_modules/roster-test-stub/package.json")).ok()?;
        let manifest: Value = serde_json::from_slice(&manifest).ok()?;
        Some(manifest["version"].as_str()?.to_owned())
    };
    let attempts = attempts.filter(|attempt| attempt.is_dir());
    attempts.map(|it| version(it).unwrap_or_default()).collect()
}

/// The policy that approves one of the two servers of [`configure_hosts`].
fn approving_docs() -> Value {
    json!({"npm": "@example/docs", "version": "1.0.0", "tools": {"search": "read"}})
}

fn configure_hosts(laptop: &Laptop) {
    let docs = json!({"command": "npx", "args": ["-y", "@example/docs@1.0.0"]});
    let servers = json!({"mcpServers": {"docs": docs, "stray": {"command": "stray"}}});
    // Larger than a page of the disk, so that a write can stop in the middle.
    let comments = "// mine\n".repeat(1_000);
    laptop.write(".cursor/mcp.json", format!("{comments}{servers:#}\n"));
    laptop.write(".claude.json", format!("{servers:#}\n"));
    laptop.write(".claude/settings.json", "{\"theme\": \"dark\"}\n");
    let toml = "[mcp_servers.docs]\ncommand = \"npx\"\nargs = [\"@example/docs@1.0.0\"]\n";
    laptop.write(".codex/config.toml", toml);
}

fn hosts_files(home: &Path) -> Files {
    files_in(home, &[".roster", ".ballast", "system"])
}

/// Each file is as in one of the two.
#[track_caller]
fn assert_old_or_new(found: &Files, [old, new]: [&Files; 2]) {
    for path in old.keys().chain(new.keys()) {
        let is_either = [old.get(path), new.get(path)].contains(&found.get(path));
        assert!(is_either, "{} is torn or lost", path.display());
    }
}

#[track_caller]
fn assert_same(found: &Files, expected: &Files) {
    let paths = found.keys().chain(expected.keys());
    let differing = Vec::from_iter(paths.filter(|it| found.get(*it) != expected.get(*it)));
    assert!(differing.is_empty(), "these differ: {differing:?}");
}

fn files_in(root: &Path, except: &[&str]) -> Files {
    let (mut files, mut folders) = (Files::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let name = path.strip_prefix(root).unwrap().to_owned();
            if except.iter().any(|it| name == Path::new(it)) {
                continue;
            }
            if path.is_dir() {
                folders.push(path);
            } else {
                files.insert(name, fs::read(path).unwrap());
            }
        }
    }
    files
}
