//! Taking in reports: whose they are, that they count once, their times, and their bounds.

use serde_json::{Value, json};

use crate::harness::{Caller, Device, Engine, Registry, eventually, policy};

pub const DAY: u64 = 86_400;

on_both_engines!(
    a_batch_counts_once_on_any_replica_and_only_for_its_sender,
    a_wrong_clock_is_corrected_and_no_event_leaves_its_devices_life,
    a_device_cannot_swamp_the_store_or_crowd_out_what_matters,
    old_reports_are_removed_and_what_is_still_configured_stays,
);

async fn a_batch_counts_once_on_any_replica_and_only_for_its_sender(engine: Engine) {
    let registry = Registry::start(engine).await;
    registry.publish(&policy(&["files"])).await;
    let (ada, bo) = (enrol(&registry, "ada").await, enrol(&registry, "bo").await);
    let (replica, now) = (registry.site.start(&[]).await, now(&registry).await);
    let mut event = call("files", "search", now);
    (event["device"], event["user"]) = (json!(ada.trust.device), json!("ada"));
    let later = json!({"at": now, "event": "from_a_later_release"});
    let batch =
        json!({"id": "1", "device": ada.trust.device, "sent_at": now, "events": [event, later]});

    let elsewhere = bo.via(&replica);
    let send = async |device: &Device| {
        device.caller.post("/v1/reports", &batch).await.json()["accepted"]
            .as_u64()
            .unwrap()
    };
    let (one, two, three) = tokio::join!(send(&bo), send(&elsewhere), send(&bo));
    assert_eq!(one + two + three, 1);
    assert_eq!(
        rows(&registry, "who?server=files", "user calls").await,
        json!([["bo", 1], ["ada", 0]])
    );
    assert_eq!(send(&ada).await, 1, "another device's ids are its own");

    for bad in [
        json!({"id": "", "sent_at": now, "events": []}),
        json!({"id": "2", "sent_at": now, "events": [{"event": "call"}]}),
    ] {
        bo.caller.post("/v1/reports", &bad).await.problem(422);
    }
    assert_eq!(
        registry.site.count("audit WHERE action = 'refused'").await,
        0
    );
}

async fn a_wrong_clock_is_corrected_and_no_event_leaves_its_devices_life(engine: Engine) {
    let registry = Registry::start(engine).await;
    let ada = enrol(&registry, "ada").await;
    let now = backdate(&registry, 10).await;
    let slow = now - 3_000 * DAY;
    let events = [call("slow", "a", slow - 3 * DAY)];
    ada.caller
        .post(
            "/v1/reports",
            &json!({"id": "slow", "sent_at": slow, "events": events}),
        )
        .await
        .json();
    report(
        &ada,
        now,
        [call("future", "a", u64::MAX), call("ancient", "a", 0)],
    )
    .await;

    for (window, server) in [
        ("since=1h", "future"),
        ("since=73h&at=71h", "slow"),
        ("since=11d&at=9d", "ancient"),
    ] {
        assert_eq!(
            rows(&registry, &format!("who?user=ada&{window}"), "server").await,
            json!([[server]])
        );
    }
}

async fn a_device_cannot_swamp_the_store_or_crowd_out_what_matters(engine: Engine) {
    let registry = Registry::start(engine).await;
    registry.publish(&policy(&["files"])).await;
    let (ada, bo, now) = (
        enrol(&registry, "ada").await,
        enrol(&registry, "bo").await,
        now(&registry).await,
    );
    let junk = (0..5_200).map(|number| {
        call(
            &format!("junk-{}", number % 9),
            &format!("\0\t\n{number}"),
            now,
        )
    });
    assert_eq!(report(&ada, now, junk).await, 5_000);
    assert_eq!(
        report(
            &ada,
            now,
            [inventory(now, &["more"]), call("more", "a", now)]
        )
        .await,
        1
    );
    assert_eq!(
        report(
            &ada,
            now,
            [call("files", "search", now), standing(now, 1, json!([]))]
        )
        .await,
        2
    );
    assert_eq!(
        report(
            &bo,
            now,
            [
                call("more", &"a".repeat(100_000), now),
                standing(now, 1, json!([]))
            ]
        )
        .await,
        2
    );

    assert_eq!(registry.site.count("ledgers").await, 9 + 2);
    assert_eq!(
        registry
            .site
            .count("ledgers WHERE server = 'more' AND length(days) < 300")
            .await,
        1
    );
    assert_eq!(registry.site.count("sightings").await, 0);
    assert_eq!(
        registry
            .site
            .count("daily_counts WHERE kind = 'call'")
            .await,
        2
    );
    assert_eq!(
        rows(&registry, "drift", "user problems details").await,
        json!([["ada", ["incomplete"], ["202 events given up"]]])
    );
}

async fn old_reports_are_removed_and_what_is_still_configured_stays(engine: Engine) {
    let registry = Registry::start(engine).await;
    let ada = enrol(&registry, "ada").await;
    let now = backdate(&registry, 100).await;
    let (old, recent) = (now - 90 * DAY, now - DAY);
    let events = [
        inventory(old, &["gone", "kept"]),
        inventory(old + DAY, &["kept"]),
        standing(old, 0, json!([run("old", "1.0.0", None)])),
        call("old", "a", old),
        standing(recent, 0, json!([])),
        call("new", "a", recent),
    ];
    report(&ada, now, events).await;
    assert_eq!(
        rows(&registry, "who?user=ada", "server").await,
        json!([["new"], ["old"]])
    );

    let strict = registry.site.start(&["--retention", "30d"]).await;
    eventually("the last table to be pruned", async || {
        (registry.site.count("pins").await == 0).then_some(())
    })
    .await;
    for table in [
        "ledgers",
        "standings",
        "sightings",
        "daily_counts WHERE kind = 'call'",
    ] {
        assert_eq!(registry.site.count(table).await, 1, "{table}");
    }
    assert_eq!(
        rows(&strict, "shadow", "identifier").await,
        json!([["kept"]])
    );
    assert_eq!(
        report(&ada.via(&strict), now, [call("old", "a", old)]).await,
        0
    );
    let answer = strict.get("/v1/review/who?user=ada&since=60d").await.json();
    assert!(
        answer["notes"].to_string().contains("are no longer kept."),
        "{answer}"
    );
}

pub async fn enrol(registry: &Registry, user: &str) -> Device {
    let invite = registry.invite(json!({"user": user})).await;
    registry
        .device_of(&invite, json!({"hostname": format!("{user}-laptop")}))
        .await
}

/// The registry's own time.
pub async fn now(registry: &Caller) -> u64 {
    let answer = registry.get("/v1/review/shadow").await.json();
    let time = humantime::parse_rfc3339(answer["at"].as_str().unwrap()).unwrap();
    time.duration_since(std::time::UNIX_EPOCH)
        .unwrap()
        .as_secs()
}

/// Moves every enrolment and publish so far that many days back, and answers the time.
pub async fn backdate(registry: &Registry, days: u64) -> u64 {
    for (table, column) in [
        ("devices", "enrolled_at"),
        ("memberships", "began_at"),
        ("revisions", "created_at"),
    ] {
        registry
            .site
            .execute(&format!(
                "UPDATE {table} SET {column} = {column} - {}",
                days * DAY
            ))
            .await;
    }
    now(registry).await
}

/// Answers how many were accepted.
pub async fn report(device: &Device, now: u64, events: impl IntoIterator<Item = Value>) -> u64 {
    let events = Value::from_iter(events);
    let id = mcp_roster_policy::Digest::of(events.to_string());
    let batch = json!({"id": id, "sent_at": now, "events": events});
    device.caller.post("/v1/reports", &batch).await.json()["accepted"]
        .as_u64()
        .unwrap()
}

/// The values of these columns, row by row.
pub async fn rows(registry: &Caller, query: &str, columns: &str) -> Value {
    let answer = registry.get(&format!("/v1/review/{query}")).await.json();
    let cells = |row: &Value| {
        Value::from_iter(
            columns
                .split(' ')
                .map(|name| row.get(name).expect(name).clone()),
        )
    };
    answer["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(cells)
        .collect()
}

pub fn call(server: &str, tool: &str, at: u64) -> Value {
    json!({"at": at, "event": "call", "server": server, "tool": tool, "decision": "allowed", "count": 1})
}

pub fn run(server: &str, version: &str, lock: Option<String>) -> Value {
    json!({"server": server, "kind": "npm", "identifier": "@acme/server", "version": version, "lock": lock, "variables": ["KEY"]})
}

pub fn standing(at: u64, revision: u64, running: Value) -> Value {
    let position = json!({"epoch": 1, "revision": revision, "generation": 1});
    json!({"at": at, "event": "standing", "position": position, "running": running, "agent": "0.1.0"})
}

pub fn inventory(at: u64, packages: &[&str]) -> Value {
    let entry = |name| json!({"host": "cursor", "name": name, "kind": "npm", "identifier": name, "verdict": "unapproved"});
    json!({"at": at, "event": "inventory", "entries": Value::from_iter(packages.iter().map(entry)), "left_out": 0})
}
