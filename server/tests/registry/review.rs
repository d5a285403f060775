//! The queries over reports, on made-up ones. The end-to-end tests ask them about real shims.

use mcp_roster_policy::Lock;
use serde_json::{Value, json};

use crate::{
    harness::{Engine, Exchange, Registry, policy, server},
    reports::{DAY, backdate, call, enrol, inventory, now, report, rows, run, standing},
};

on_both_engines!(
    who_finds_a_dependency_in_a_past_lock_and_outside_shims,
    drift_names_each_problem_and_follows_each_kind_of_revocation,
    shadow_knows_when_an_entry_came_and_went_and_pages,
);

async fn who_finds_a_dependency_in_a_past_lock_and_outside_shims(engine: Engine) {
    let registry = Registry::start(engine).await;
    let (ada, bo, cy) = (
        enrol(&registry, "ada").await,
        enrol(&registry, "bo").await,
        enrol(&registry, "cy").await,
    );
    let bad = publish_locked(&registry, "6.6.6").await;
    let now = backdate(&registry, 50).await;
    let good = publish_locked(&registry, "7.0.0").await;
    let launch = |at, lock: &String| json!({"at": at, "event": "launch", "run": run("files", "1.0.0", Some(lock.clone())), "relaunch": false});
    let (early, late) = (now - 3 * DAY, now);
    let events = [
        launch(now - 40 * DAY, &bad),
        standing(early, 1, json!([run("files", "1.0.0", Some(bad))])),
        call("files", "search", early),
        launch(late, &good),
        call("files", "search", late),
    ];
    report(&ada, now, events).await;
    report(&bo, now, [launch(late, &good)]).await;
    report(&cy, now, [inventory(early, &["left-pad"])]).await;

    assert_eq!(
        rows(
            &registry,
            "who?package=Left-Pad@6.6.6",
            "user may_use did_use found outside_shim calls variables"
        )
        .await,
        json!([
            ["ada", false, true, ["npm left-pad 6.6.6"], [], 1, ["KEY"]],
            ["cy", false, false, ["npm left-pad"], ["configured"], 0, []],
        ])
    );
    assert_eq!(
        rows(
            &registry,
            "who?package=npm:left-pad&since=4d&at=2d&server=files",
            "user may_use did_use launches"
        )
        .await,
        json!([
            ["ada", true, true, 0],
            ["bo", true, false, 0],
            ["cy", true, false, 0]
        ])
    );
    assert_eq!(
        rows(&registry, "who?package=pypi:left-pad", "user").await,
        json!([])
    );
    assert_eq!(
        rows(&registry, "who?tool=search&device=ADA-laptop", "calls").await,
        json!([[2]])
    );
    assert_eq!(
        rows(&registry, "unused?user=bo", "granted_by unused_tools").await,
        json!([["everyone", ["search"]]])
    );
    assert_eq!(
        rows(&registry, "unused?at=2d&since=4d", "server").await,
        json!([])
    );
    assert_eq!(
        rows(&registry, "unused?at=1d&since=2d", "server").await,
        json!([["files"]])
    );
}

async fn drift_names_each_problem_and_follows_each_kind_of_revocation(engine: Engine) {
    let registry = Registry::start(engine).await;
    registry.publish(&policy(&["files", "tracker"])).await;
    let (ada, bo, cy) = (
        enrol(&registry, "ada").await,
        enrol(&registry, "bo").await,
        enrol(&registry, "cy").await,
    );
    let (_di, now) = (enrol(&registry, "di").await, backdate(&registry, 10).await);
    let mut refusing = standing(now, 1, json!([]));
    refusing["refusal"] = json!("the signature is wrong");
    let withheld = json!({"at": now, "event": "drift", "server": "tracker", "tool": "search", "withheld": true});
    report(
        &ada,
        now,
        [
            standing(now, 1, json!([run("files", "0.9.0", None)])),
            withheld,
        ],
    )
    .await;
    report(&bo, now, [refusing]).await;
    report(
        &cy,
        now,
        [standing(now, 1, json!([run("files", "1.0.0", None)]))],
    )
    .await;
    assert_eq!(
        rows(&registry, "drift", "user problems").await,
        json!([
            ["bo", ["refusing"]],
            ["ada", ["off_pin"]],
            ["di", ["behind", "silent"]]
        ])
    );
    assert_eq!(
        rows(&registry, "drift?user=ada", "details").await,
        json!([[[
            "runs files 0.9.0, not 1.0.0",
            "tracker/search differs from the lock"
        ]]])
    );

    let summary = async || {
        registry.get("/v1/review/drift?user=cy").await.json()["summary"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let mut next = policy(&["files", "tracker", "more"]);
    registry.publish(&next).await;
    assert!(!summary().await.contains("revocation"));
    for (profiles, words) in [
        (
            json!({"all": {"servers": {"files": "all"}}}),
            "revision 3, which limited everyone",
        ),
        (
            json!({"all": {"servers": {"files": "all", "more": "all"}}}),
            "revision 3, which",
        ),
        (
            json!({"all": {"servers": {"files": "all"}}}),
            "revision 5, which narrowed profile all",
        ),
    ] {
        next["profiles"] = profiles;
        registry.publish(&next).await;
        assert!(summary().await.contains(words), "{}", summary().await);
    }
    registry
        .post("/v1/blocks", &json!({"npm": "left-pad"}))
        .await
        .json();
    assert!(
        summary()
            .await
            .contains("which blocked npm left-pad) has not reached 1 machine")
    );

    let revoked = registry
        .request("DELETE", &format!("/v1/devices/{}", cy.trust.device))
        .reply()
        .await;
    assert!(revoked.status < 300, "{}", revoked.text());
    assert!(
        summary()
            .await
            .ends_with("1 revoked machine may not have stopped yet.")
    );
    let mut confirmed = standing(now, 6, json!([]));
    confirmed["position"]["generation"] = json!(2);
    report(&cy, now, [confirmed]).await;
    assert_eq!(rows(&registry, "drift?user=cy", "user").await, json!([]));
}

async fn shadow_knows_when_an_entry_came_and_went_and_pages(engine: Engine) {
    let registry = Registry::start(engine).await;
    let ada = enrol(&registry, "ada").await;
    let now = backdate(&registry, 30).await;
    report(&ada, now, [inventory(now - 20 * DAY, &["a", "b"])]).await;
    report(&ada, now, [inventory(now - 5 * DAY, &["b", "c", "d"])]).await;
    for (query, names) in [
        ("", "bcd"),
        ("at=10d", "ab"),
        ("since=6d", "abcd"),
        ("at=25d", ""),
        ("package=c", "c"),
    ] {
        let expected = Value::from_iter(names.chars().map(|name| json!([name])));
        assert_eq!(
            rows(&registry, &format!("shadow?{query}"), "name").await,
            expected,
            "{query}"
        );
    }
    let since = rows(&registry, "shadow", "since").await;
    assert!(since[0][0].as_str() < since[1][0].as_str(), "{since}");

    let first = registry.get("/v1/review/shadow?limit=2").await.json();
    assert_eq!(
        (
            first["rows"].as_array().unwrap().len(),
            &first["total_rows"]
        ),
        (2, &json!(3))
    );
    let rest = format!(
        "shadow?limit=2&cursor={}",
        first["next_cursor"].as_str().unwrap()
    );
    assert_eq!(rows(&registry, &rest, "name").await, json!([["d"]]));
}

#[tokio::test]
async fn a_sheet_holds_no_formula_and_a_bad_question_is_refused() {
    let registry = Registry::start(Engine::Sqlite).await;
    let invite = registry.invite(json!({})).await;
    let device = registry
        .device_of(&invite, json!({"hostname": "=cmd()", "local_user": "ada"}))
        .await;
    let now = now(&registry).await;
    report(
        &device,
        now,
        [inventory(now, &[" @SUM(1);-2,\"\r\u{202e}"])],
    )
    .await;
    let sheet = registry.get("/v1/review/shadow?format=CSV&user=").await;
    assert_eq!(sheet.header("content-type"), "text/csv; charset=utf-8");
    for cell in [
        r#","' @SUM(1);'-2,""\r\u{202e}","#,
        ",ada (unverified),'=cmd(),",
    ] {
        assert!(sheet.text().contains(cell), "{}", sheet.text());
    }

    for (query, words) in [
        ("drift?package=x", "`drift` has no filter `package`"),
        ("who?sever=x", "unknown field `sever`"),
        ("who?at=soon", "`at` is a date"),
        ("who?since=1d&at=2d", "later than `at`"),
        ("who?profile=nobody", "has no profile `nobody`"),
        ("who?package=a%20b", "not a package"),
        ("who?server=%00", "NUL"),
        ("who?format=xml", "`json` or `csv`"),
        ("who?cursor=x", "next_cursor"),
        ("who?limit=0", "1 or more"),
    ] {
        let problem = registry
            .get(&format!("/v1/review/{query}"))
            .await
            .problem(400);
        assert!(problem.detail.contains(words), "{}", problem.detail);
    }
}

/// Publishes `files` with that version of `left-pad` deep in its tree, and answers the lock's digest.
async fn publish_locked(registry: &Registry, version: &str) -> String {
    let package =
        |version| json!({"version": version, "integrity": format!("sha512-{}==", "A".repeat(86))});
    let lock = json!({
        "pin": {"npm": "@acme/server", "version": "1.0.0"},
        "tree": {"npm": {"@acme/server": package("1.0.0"), "@acme/server > left-pad": package(version)}},
        "tools": {"search": [{"name": "search", "inputSchema": {"type": "object"}}]},
    });
    let locks = json!({"format": 1, "servers": {"files": [lock]}});
    registry
        .publish(&json!({"servers": {"files": server("1.0.0")}, "locks": locks}))
        .await;
    serde_json::from_value::<Lock>(lock)
        .unwrap()
        .digest()
        .to_string()
}
