//! What each release stored, in `e2e/stored`, opens whole: the database, a backup, a policy, its lock and an agent's folder.

mod making;
mod stage;

use std::{env, fs, path::Path};

use mcp_roster_e2e::{HANDSHAKE, HOUR, Postgres, Process, assert_contains, stub};
use serde_json::{Value, json};

use stage::Stage;

#[test]
fn what_every_release_stored_opens_whole() {
    let archives = Vec::from_iter(fs::read_dir(folder()).unwrap().flatten());
    assert!(!archives.is_empty());
    for archive in archives {
        assert_opens(&archive.path());
    }
}

/// `scripts/keep-stored` keeps the archive.
#[test]
fn what_this_version_stores_opens_whole() {
    let archive = tempfile::NamedTempFile::new().unwrap();
    making::make(archive.path());
    assert_opens(archive.path());
    if env::var_os("ROSTER_KEEP_STORED").is_some() {
        let name = concat!(env!("CARGO_PKG_VERSION"), ".tar.gz");
        fs::write(folder().join(name), fs::read(archive).unwrap()).unwrap();
    }
}

fn folder() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/stored"))
}

fn assert_opens(archive: &Path) {
    let stage = Stage::new(HOUR);
    stage.shell(r#"tar -xzf "$1" -C /srv --no-same-owner"#, &[archive]);
    let answers: Value = serde_json::from_str(&stage.read("answers.json")).unwrap();
    assert_database_opens(&stage, &answers);
    assert_backup_opens(&stage, &answers);
}

fn assert_database_opens(stage: &Stage, answers: &Value) {
    let (_registry, admin) = stage.registry(&[]);
    for (route, old) in answers["routes"].as_object().unwrap() {
        assert_within(old, &making::answer(&admin, route), route);
    }
    for name in ["dev/.roster/device.json", "dev/.roster/admin.json"] {
        let moved = (stage.read(name)).replace(answers["url"].as_str().unwrap(), &admin.url);
        stage.write(name, &moved);
    }
    stage.roster("review audit --verify");

    // Before any sync, so from the cache.
    let status = stage.roster("status --json").json();
    assert_within(&answers["status"], &status, "status");
    assert_eq!(status["warnings"], json!([]));
    assert_contains!(stage.roster("log").stdout, "echo");

    stage.roster("policy lock --check roster.yaml");
    let before = admin.get("/v1/revisions");
    stage.roster("policy apply --yes roster.yaml");
    assert_eq!(
        admin.get("/v1/revisions"),
        before,
        "the files still mean the same"
    );

    // The mirror is gone, so it starts from the store.
    let shim = Process::spawn(stage.roster_command("run files"));
    let host = stage.laptop.host(shim, HANDSHAKE).greeted();
    stub::assert_serves(&host);
    admin.remove("files");
    host.wait_for_tools(&[]);
    host.leave().exits(0);

    stage.roster("adopt --undo --yes");
    assert_eq!(stage.read("dev/.claude.json"), answers["host_file"]);
}

/// On the other engine, whose databases hold the checksums of its own steps.
fn assert_backup_opens(stage: &Stage, answers: &Value) {
    let steps = Path::new(env!("CARGO_MANIFEST_DIR")).join("../migrations/postgres");
    stage.shell(
        r#"cd "$1" && sha384sum --check /srv/postgres.sha384"#,
        &[&steps],
    );
    let postgres = Postgres::start();
    let database = ["--database-url", &postgres.url()];
    stage.operate(&[&["restore", "/srv/backup"], &database[..]].concat());
    stage.operate(&[&["recover", "--yes"], &database[..]].concat());
    let (_registry, admin) = stage.registry(&database);
    for route in ["/v1/policy", "/v1/revisions/1", "/v1/blocks"] {
        assert_within(&answers["routes"][route], &admin.get(route), route);
    }
}

/// A later release may add members, and may change nothing else.
#[track_caller]
fn assert_within(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(_)) => {
            for (key, old) in old {
                assert_within(old, &new[key], &format!("{place}.{key}"));
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (old, new) in old.iter().zip(new) {
                assert_within(old, new, &format!("{place}[]"));
            }
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}
