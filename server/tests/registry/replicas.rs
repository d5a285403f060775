//! Several processes on one PostgreSQL, as `docker-compose.yml` has them.

use std::{
    collections::BTreeSet,
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use rustix::process::Signal;
use serde_json::json;
use tokio::{task::JoinSet, time::sleep};

use crate::harness::{Caller, Engine, Process, Registry, Site, eventually, policy, server};

const WRITERS: usize = 50;

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn replicas_that_share_only_a_key_file_found_one_registry() {
    let site = Site::new(Engine::Postgres).await;
    let root = site.folder.path();
    fs::write(root.join("shared.key"), format!("{}\r\n", "ab".repeat(32))).unwrap();
    let folders = ["a", "b", "c"];
    let start = |folder| {
        let command = site.command(&["--key-file", "shared.key", "--data-dir", folder]);
        (folder, Process::spawn(command))
    };
    let mut keys = BTreeSet::new();
    for (folder, mut process) in folders.map(start) {
        let line = process.first_line().await;
        let url = line.strip_prefix("listening on ").unwrap();
        let ca = fs::read_to_string(root.join(folder).join("ca.pem")).unwrap();
        keys.insert(
            Caller::new(url, &ca)
                .get("/v1/keys")
                .await
                .json()
                .to_string(),
        );
        let address = url.strip_prefix("https://").unwrap();
        assert_eq!(
            site.run(&["--listen", address, "health"]).await.code,
            Some(0)
        );
        drop(process);
        assert_eq!(
            site.run(&["--listen", address, "health"]).await.code,
            Some(1)
        );
    }
    assert_eq!(keys.len(), 1);
    let founders = folders
        .iter()
        .filter(|folder| root.join(folder).join("admin.token").exists());
    assert_eq!(founders.count(), 1);
}

#[tokio::test]
async fn the_container_files_set_only_variables_that_the_registry_reads() {
    let help = Site::new(Engine::Sqlite)
        .await
        .run(&["--help"])
        .await
        .stdout;
    for file in ["Dockerfile", "docker-compose.yml"] {
        let text = fs::read_to_string(format!("{}/../{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let words = text.split(|c: char| !c.is_ascii_uppercase() && c != '_');
        let names = Vec::from_iter(words.filter(|word| word.starts_with("ROSTER_SERVER_")));
        let is_read = |name: &&str| help.contains(&format!("[env: {name}]"));
        assert!(!names.is_empty() && names.iter().all(is_read), "{names:?}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_replica_is_woken_by_notifications_and_does_without_them() {
    let registry = Registry::start(Engine::Postgres).await;
    let (site, replica) = (&registry.site, registry.site.start(&[]).await);
    let device = registry.device().await.via(&replica);
    for round in 1..=2 {
        replica.await_metric("roster_database_listening", 1.0).await;
        let (heard, held) = (
            replica.metric("roster_database_notifications_total").await,
            device.hold().await,
        );
        let revision = registry.publish(&policy(&[&format!("s{round}")])).await;
        assert_eq!(
            device.claims(&held.await.unwrap()).position.revision,
            revision
        );
        let has_heard = async || {
            (replica.metric("roster_database_notifications_total").await > heard).then_some(())
        };
        eventually("a notification", has_heard).await;

        if round == 1 {
            site.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'",
            )
            .await;
            replica.process.logs("lost notifications").await;
        }
    }
    // A commit that notifies nobody.
    let held = device.hold().await;
    site.execute("UPDATE registry SET revision = 3").await;
    assert_eq!(device.claims(&held.await.unwrap()).position.revision, 3);
    let (granted, held) = (device.lease().await.claims().policy, device.hold().await);
    site.execute(
        "UPDATE devices SET generation = 2, revoked_at = 1;
         INSERT INTO memberships (serial, device_id, generation, group_names, is_revoked, began_at)
         SELECT 2, id, 2, '[]', 1, 1 FROM devices",
    )
    .await;
    let revoked = device.claims(&held.await.unwrap());
    assert!(revoked.position.generation == 2 && revoked.policy != granted);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn no_acknowledged_write_is_lost_to_a_killed_replica_or_a_crashed_database() {
    let mut registry = Registry::start_with(Engine::Postgres, &["--plain-http"]).await;
    let mut doomed = registry.site.start(&["--plain-http"]).await;
    let device = registry.device().await;
    let progress = Arc::new(Progress::default());
    let mut writers = JoinSet::new();
    for writer in 0..WRITERS {
        let replicas = [Caller::clone(&registry), Caller::clone(&doomed)];
        writers.spawn(keep_writing(writer, replicas, progress.clone()));
    }

    progress.await_more(WRITERS).await;
    doomed.process.end_with(Signal::KILL);
    progress.await_more(WRITERS / 2).await;
    registry.site.take_database_down().await;
    registry.server.process.logs("database-unavailable").await;
    registry.site.bring_database_up().await;
    progress.await_more(WRITERS / 2).await;
    progress.is_over.store(true, SeqCst);
    let acknowledged: Vec<(String, u64)> = writers.join_all().await.into_iter().flatten().collect();

    // Every write added one server and was sent until it was acknowledged, so each is one revision.
    let witness = registry.site.start(&["--plain-http"]).await;
    let (servers, count) = (
        witness.list("/v1/servers", 1000).await,
        acknowledged.len() as u64,
    );
    let stored = servers.iter().map(|entry| entry["name"].as_str().unwrap());
    let written = acknowledged.iter().map(|(name, _)| name.as_str());
    assert_eq!(BTreeSet::from_iter(stored), BTreeSet::from_iter(written));
    let history = witness.list("/v1/revisions", 1000).await;
    let numbers = history
        .iter()
        .rev()
        .map(|revision| revision["revision"].as_u64().unwrap());
    assert_eq!(Vec::from_iter(numbers), Vec::from_iter(1..=count));
    for (name, revision) in &acknowledged {
        let added_in = witness.get(&format!("/v1/servers/{name}")).await;
        let added_in: u64 = added_in.header("etag").trim_matches('"').parse().unwrap();
        assert!(added_in <= *revision, "{name}");
    }
    assert_eq!(
        registry
            .site
            .count("audit WHERE revision IS NOT NULL")
            .await as u64,
        count
    );
    assert_eq!(device.lease().await.claims().position.revision, count);
    assert_eq!(
        registry.site.operate(&["recover"]).await,
        json!({"suspended": false})
    );
}

#[derive(Default)]
struct Progress {
    acknowledged: AtomicUsize,
    is_over: AtomicBool,
}

impl Progress {
    async fn await_more(&self, writes: usize) {
        let goal = self.acknowledged.load(SeqCst) + writes;
        eventually("writes", async || {
            (self.acknowledged.load(SeqCst) >= goal).then_some(())
        })
        .await;
    }
}

/// Adds servers, turning to the other replica after each failure. Answers what was acknowledged.
async fn keep_writing(
    writer: usize,
    replicas: [Caller; 2],
    progress: Arc<Progress>,
) -> Vec<(String, u64)> {
    let (mut acknowledged, mut turn) = (Vec::new(), writer);
    while !progress.is_over.load(SeqCst) {
        let name = format!("w{writer}-{}", acknowledged.len());
        let revision = loop {
            let request = replicas[turn % 2].request("PUT", &format!("/v1/servers/{name}"));
            if let Ok(answer) = request.json(&server("1.0.0")).send().await
                && answer.status() != 503
            {
                assert_eq!(answer.status(), 200);
                if let Ok(body) = answer.json::<serde_json::Value>().await {
                    break body["revision"].as_u64().unwrap();
                }
            }
            turn += 1;
            sleep(Duration::from_millis(100)).await;
        };
        acknowledged.push((name, revision));
        progress.acknowledged.fetch_add(1, SeqCst);
    }
    acknowledged
}
