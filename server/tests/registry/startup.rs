//! First starts, later starts, and refusals to start.

use std::{fs, os::unix::fs::PermissionsExt};

use rustix::process::Signal;

use crate::{
    harness::{Engine, Finished, Process, Registry, Site, policy},
    policy::elaborate_policy,
};

on_both_engines!(
    a_killed_registry_comes_back_with_all_that_it_acknowledged,
    first_starts_at_the_same_time_found_one_registry,
    a_first_start_that_failed_midway_is_redone,
    a_missing_or_wrong_key_file_is_refused_and_left_alone,
    an_upgrade_that_stops_midway_leaves_the_old_schema,
    a_newer_schema_is_refused,
);

async fn a_killed_registry_comes_back_with_all_that_it_acknowledged(engine: Engine) {
    let mut registry = Registry::start(engine).await;
    let files = |site: &Site| ["ca.pem", "admin.token", "secret.key"].map(|name| site.read(name));
    let before = files(&registry.site);
    let device = registry.device().await;
    registry.publish(&elaborate_policy()).await;
    let lease = device.lease().await;
    registry.server.process.end_with(Signal::KILL);
    fs::remove_file(registry.site.file("ca.pem")).unwrap();

    let server = registry.site.start(&[]).await;
    assert_eq!(files(&registry.site), before);
    assert_eq!(server.get("/v1/policy").await.json(), elaborate_policy());
    let device = device.via(&server);
    assert_eq!(device.sync(lease.token(), 0).await.status, 304);
    assert_eq!(server.publish(&policy(&[])).await, 2);
    assert_eq!(device.lease().await.claims().position.revision, 2);
}

async fn first_starts_at_the_same_time_found_one_registry(engine: Engine) {
    let site = Site::new(engine).await;
    let mut keys = Vec::new();
    for process in [(); 4].map(|()| Process::spawn(site.command(&[]))) {
        let server = site.await_ready(process).await;
        assert_eq!(server.list("/v1/audit", 10).await.len(), 1);
        keys.push(server.get("/v1/keys").await.json());
    }
    assert!(keys.iter().all(|each| *each == keys[0]));
    for file in fs::read_dir(site.file("")).unwrap().map(Result::unwrap) {
        assert_eq!(
            file.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{file:?}"
        );
    }
}

async fn a_first_start_that_failed_midway_is_redone(engine: Engine) {
    let site = Site::new(engine).await;
    // The last step before the commit cannot succeed.
    fs::create_dir_all(site.file("admin.token")).unwrap();
    assert_refused(&site.run(&[]).await, "admin.token");
    fs::remove_dir(site.file("admin.token")).unwrap();
    fs::write(site.file("admin.token"), "one that was never committed").unwrap();
    assert_eq!(site.start(&[]).await.publish(&policy(&["files"])).await, 1);
}

async fn a_missing_or_wrong_key_file_is_refused_and_left_alone(engine: Engine) {
    let site = Site::new(engine).await;
    site.start(&[]).await;
    let (path, key) = (site.file("secret.key"), site.read("secret.key"));
    fs::remove_file(&path).unwrap();
    assert_refused(&site.run(&[]).await, "secret.key is missing");
    assert!(!path.exists());
    for (content, says) in [
        (&"ab".repeat(32)[..], "is not the one"),
        (&key[..32], "is damaged"),
    ] {
        fs::write(&path, content).unwrap();
        assert_refused(&site.run(&[]).await, says);
    }
    fs::write(&path, key).unwrap();
    site.start(&[]).await.device().await.lease().await;
}

async fn an_upgrade_that_stops_midway_leaves_the_old_schema(engine: Engine) {
    let site = Site::new(engine).await;
    fs::create_dir(site.file("")).unwrap();
    fs::write(site.file("roster.db"), "").unwrap();
    let steps = match engine {
        Engine::Sqlite => mcp_roster_migrations::sqlite(),
        Engine::Postgres => mcp_roster_migrations::postgres(),
    };
    steps.run_to(1, &mut site.database().await).await.unwrap();
    // In the way of the fifth step.
    site.execute("CREATE TABLE webhooks (id TEXT)").await;
    assert_refused(&site.run(&[]).await, "webhooks");
    assert_eq!(site.count("_sqlx_migrations").await, 1);

    site.execute("DROP TABLE webhooks").await;
    assert_eq!(site.start(&[]).await.publish(&policy(&["files"])).await, 1);
}

async fn a_newer_schema_is_refused(engine: Engine) {
    let site = Site::new(engine).await;
    site.start(&[]).await;
    site.execute(
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
         SELECT 999, description, success, checksum, 0 FROM _sqlx_migrations WHERE version = 1",
    )
    .await;
    assert_refused(
        &site.run(&[]).await,
        "a newer roster-server has upgraded it to schema version 999",
    );
}

#[tokio::test]
async fn a_port_in_use_is_a_failure() {
    let registry = Registry::start(Engine::Sqlite).await;
    assert_refused(
        &registry.site.run(&["--listen", registry.address()]).await,
        "cannot listen",
    );
}

#[tokio::test]
async fn bad_usage_exits_with_2_and_repeats_no_password() {
    let site = Site::new(Engine::Sqlite).await;
    for arguments in [
        &["--listen", "8443"][..],
        &["--tls-cert", "a"],
        &["--tls-ca", "a"],
        &["--tls-cert", "a", "--tls-key", "b", "--plain-http"],
        &["--public-url", "https://me:hunter2@localhost"],
        &["--database-url", "mysql://me:hunter2@localhost/db"],
        &[
            "--database-url",
            "postgres://localhost:1/hunter2@localhost/db",
        ],
        &["--database-url", "sqlite::memory:"],
        &["admin-token"],
        &["admin-token", "--for", ""],
        &["admin-token", "--for", "ada", "--expires-in", "never"],
    ] {
        let refused = site.run(arguments).await;
        assert_eq!(refused.code, Some(2), "{arguments:?}");
        assert!(!refused.stderr.contains("hunter2"));
    }
    assert!(!site.file("").exists());
}

#[tokio::test]
async fn neither_help_nor_a_failed_connection_shows_the_database_password() {
    let site = Site::new(Engine::Sqlite).await;
    let socket = site.folder.path().display();
    let url = format!("postgres://me:hunter2@localhost/db?host={socket}&sslpassword=hunter2");
    for (arguments, says) in [
        (&["--help"][..], "ROSTER_SERVER_DATABASE_URL"),
        (&[], "cannot open"),
    ] {
        let mut command = site.command(arguments);
        command.env("ROSTER_SERVER_DATABASE_URL", &url);
        let finished = Process::spawn(command).finish().await;
        let output = finished.stdout + &finished.stderr;
        assert!(
            output.contains(says) && !output.contains("hunter2"),
            "{output}"
        );
    }
}

#[track_caller]
pub fn assert_refused(finished: &Finished, says: &str) {
    assert_eq!(
        (finished.code, &*finished.stdout),
        (Some(1), ""),
        "{}",
        finished.stderr
    );
    assert!(finished.stderr.contains(says), "{}", finished.stderr);
}
