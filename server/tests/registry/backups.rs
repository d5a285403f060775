//! `backup` and `restore`.

use std::{
    collections::BTreeSet,
    fs,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use mcp_roster_policy::Digest;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, SqliteConnection, query_scalar};

use crate::{
    harness::{Engine, Registry, Site, policy, server},
    policy::elaborate_policy,
};

on_both_engines!(
    a_backup_taken_amid_writes_is_of_one_moment,
    a_restore_that_is_refused_or_fails_loses_nothing,
    a_backup_of_an_older_schema_is_upgraded_as_it_is_restored,
);

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn every_row_of_every_table_goes_from_sqlite_to_postgres_and_back() {
    let registry = Registry::start(Engine::Sqlite).await;
    registry.publish(&policy(&["files"])).await;
    registry.publish(&elaborate_policy()).await;
    let (device, site) = (registry.device().await, &registry.site);
    let mut file = site.back_up("first").await;
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0);
    let original = lines(&file);
    let tables: Vec<String> = query_scalar(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name != '_sqlx_migrations'",
    )
    .fetch_all(&mut site.database().await)
    .await
    .unwrap();
    let saved = original
        .iter()
        .filter_map(|line| Some(line["table"].as_str()?.to_owned()));
    assert_eq!(BTreeSet::from_iter(saved), BTreeSet::from_iter(tables));
    assert!(
        !json!(original)
            .to_string()
            .contains(site.read("secret.key").trim())
    );

    for engine in [Engine::Postgres, Engine::Sqlite] {
        let target = site.successor(engine).await;
        target.operate(&["restore", &file]).await;
        target.operate(&["recover", "--yes"]).await;
        let erased = target.database().await.execute("DELETE FROM audit").await;
        assert!(erased.unwrap_err().to_string().contains("append-only"));
        let copy = target.back_up("copy").await;
        // Only the header, the epoch and the checksum differ, and the log has grown.
        let copied = lines(&copy);
        let changed = original.iter().filter(|line| !copied.contains(line));
        assert_eq!(changed.count(), 3);
        file = site.file("next").display().to_string();
        fs::copy(copy, &file).unwrap();

        let server = target.start(&[]).await;
        assert_eq!(server.get("/v1/policy").await.json(), elaborate_policy());
        assert_eq!(
            device.via(&server).lease().await.claims().position.revision,
            2
        );
        assert_eq!(server.publish(&policy(&[])).await, 3);
    }
}

async fn a_backup_taken_amid_writes_is_of_one_moment(engine: Engine) {
    let registry = Registry::start(engine).await;
    let writing = async {
        for patch in 0.. {
            let entry = server(&format!("1.0.{patch}"));
            registry.put("/v1/servers/files", &entry).await.revision();
        }
    };
    let backing_up = async {
        let mut revisions = BTreeSet::new();
        while revisions.len() < 3 {
            let all = lines(&registry.site.back_up("busy").await);
            let revision = all[0]["revision"].as_u64().unwrap();
            assert_eq!(rows(&all, "revisions") as u64, revision + 1);
            assert_eq!(rows(&all, "entries") as u64, revision);
            assert_eq!(json!(rows(&all, "audit")), all[0]["audit"]);
            revisions.insert(revision);
        }
    };
    tokio::select! {
        () = writing => {}
        () = backing_up => {}
    }
}

async fn a_restore_that_is_refused_or_fails_loses_nothing(engine: Engine) {
    let registry = Registry::start(engine).await;
    let (site, device) = (&registry.site, registry.device().await);
    registry.publish(&policy(&["files"])).await;
    let good = site.back_up("good").await;
    registry.publish(&policy(&["later"])).await;
    site.execute("CREATE TABLE neighbours (id TEXT)").await;
    let before = lines(&site.back_up("before").await);

    let (bytes, text) = (fs::read(&good).unwrap(), unpacked(&good));
    let body = &text[..text.rfind("{\"sha256\"").unwrap()];
    let summed =
        |body: String| packed(&format!("{body}{}\n", json!({"sha256": Digest::of(&body)})));
    let schema = format!("\"schema\":{}", before[0]["schema"]);
    let dangling = body.replacen("[\"server\",\"files\",1,", "[\"server\",\"files\",9,", 1);
    for (content, code, says) in [
        (Vec::new(), 2, "is not a file as"),
        (b"servers: {}\n".to_vec(), 2, "is not a file as"),
        (bytes[..bytes.len() / 2].to_vec(), 2, "cut short"),
        (bytes[..bytes.len() - 1].to_vec(), 2, "cut short"),
        (packed(body), 2, "cut short"),
        (packed(&text.replace("1.0.0", "6.6.6")), 2, "checksum"),
        (
            summed(body.replace(&schema, "\"schema\":999")),
            1,
            "newer roster-server",
        ),
        (
            summed(body.replace("\"table\":\"locks\"", "\"table\":\"x\"")),
            1,
            "not its schema's",
        ),
        (summed(dangling), 1, "nothing was changed"),
    ] {
        fs::write(site.file("bad"), content).unwrap();
        let refused = site.run(&["restore", "data/bad", "--yes"]).await;
        assert_eq!(refused.code, Some(code), "{says}: {}", refused.stderr);
        assert!(refused.stderr.contains(says), "{}", refused.stderr);
    }
    fs::write(site.file("other.key"), "ab".repeat(32)).unwrap();
    for (arguments, code, says) in [
        (&["restore", &good][..], 2, "add --yes"),
        (
            &["restore", &good, "--yes", "--key-file", "data/other.key"],
            1,
            "is not the one",
        ),
        (
            &["restore", &good, "--yes", "--key-file", "data/no.key"],
            1,
            "is missing",
        ),
        (&["backup", "data/secret.key"], 2, "is not a backup"),
        (&["backup", "data/no/such"], 1, "cannot back up"),
    ] {
        let refused = site.run(arguments).await;
        assert_eq!(refused.code, Some(code), "{says}: {}", refused.stderr);
        assert!(refused.stderr.contains(says), "{}", refused.stderr);
    }
    let after = lines(&site.back_up("after").await);
    assert_eq!(after[1..after.len() - 1], before[1..before.len() - 1]);
    assert_eq!(device.lease().await.claims().position.revision, 2);

    site.operate(&["restore", &good, "--yes"]).await;
    assert_eq!(site.count("revisions").await, 2);
    assert_eq!(
        site.count("neighbours").await,
        0,
        "another program's table stays"
    );
}

async fn a_backup_of_an_older_schema_is_upgraded_as_it_is_restored(engine: Engine) {
    let registry = Registry::start(Engine::Sqlite).await;
    registry.publish(&policy(&["files"])).await;
    let device = registry.device().await;
    let old = registry.site.successor(Engine::Sqlite).await;
    copy_into_first_schema(&registry.site, &old).await;
    let file = old.back_up("old").await;
    assert_eq!(
        old.count("_sqlx_migrations").await,
        1,
        "a backup upgrades nothing"
    );

    let target = registry.site.successor(engine).await;
    target.operate(&["restore", &file]).await;
    target.operate(&["recover", "--yes"]).await;
    let server = target.start(&[]).await;
    assert_eq!(server.publish(&policy(&[])).await, 2);
    assert_eq!(
        device.via(&server).lease().await.claims().position.revision,
        2
    );
}

async fn copy_into_first_schema(from: &Site, to: &Site) {
    let url = format!("sqlite:{}?mode=rwc", to.file("roster.db").display());
    let mut database = SqliteConnection::connect(&url).await.unwrap();
    mcp_roster_migrations::sqlite()
        .run_to(1, &mut database)
        .await
        .unwrap();
    let attach = format!("ATTACH '{}' AS new", from.file("roster.db").display());
    database.execute(AssertSqlSafe(attach)).await.unwrap();
    let copies: Vec<String> = query_scalar(
        "SELECT format('INSERT INTO main.%s SELECT %s FROM new.%s', name,
                       (SELECT group_concat(name) FROM pragma_table_info(tables.name, 'main')), name)
         FROM main.sqlite_schema AS tables WHERE type = 'table' AND name != '_sqlx_migrations' ORDER BY rowid",
    )
    .fetch_all(&mut database)
    .await
    .unwrap();
    database
        .execute(AssertSqlSafe(copies.join(";")))
        .await
        .unwrap();
    database.close().await.unwrap();
}

fn unpacked(file: impl AsRef<Path>) -> String {
    let mut text = String::new();
    let mut reader = GzDecoder::new(fs::File::open(file).unwrap());
    reader.read_to_string(&mut text).unwrap();
    text
}

fn packed(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn lines(file: &str) -> Vec<Value> {
    let parse = |line: &str| serde_json::from_str(line).unwrap();
    unpacked(file).lines().map(parse).collect()
}

fn rows(lines: &[Value], table: &str) -> usize {
    let rest = lines.iter().skip_while(|line| line["table"] != table);
    rest.skip(1).take_while(|line| line.is_array()).count()
}
