//! What applies at once under `approvals`, and each way by which a change might skip them.

use serde_json::{Value, json};

use super::{Team, approve, delete, document, held, refused};
use crate::harness::{Engine, Exchange, Registry, Reply, server};

on_both_engines!(
    a_changed_lock_waits_and_is_shown,
    an_invite_with_groups_waits_and_is_made_once,
    a_regrouping_waits_and_then_wakes_the_device,
);

#[tokio::test]
async fn removals_denies_and_blocks_apply_at_once() {
    let team = Team::start(Engine::Sqlite, 1).await;
    let deny = json!({"groups": ["temps"], "deny": ["tracker", "files/save"]});
    let fewer_tools = json!({"npm": "@acme/server", "version": "1.0.0", "tools": {"search": "read", "save": "deny"}});
    let replies = [
        team.put("/v1/profiles/temps", &deny).await,
        team.put("/v1/servers/files", &fewer_tools).await,
        delete(&team, "/v1/profiles/ops").await,
        delete(&team, "/v1/servers/tracker").await,
        team.post("/v1/blocks", &json!({"npm": "left-pad"})).await,
    ];
    assert_eq!(replies.map(|reply| reply.revision()), [2, 3, 4, 5, 6]);
    assert_eq!(team.list("/v1/proposals", 10).await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_mixed_change_waits_whole() {
    let team = Team::start(Engine::Sqlite, 1).await;
    let mut next = document(1);
    next["profiles"]["temps"]["deny"] = json!(["tracker", "files"]);
    next["servers"]["new"] = server("1.0.0");
    waits(&team, team.put("/v1/policy", &next).await, 1).await;
}

#[tokio::test]
async fn a_rollback_that_brings_something_back_waits() {
    let team = Team::start(Engine::Sqlite, 1).await;
    delete(&team, "/v1/servers/tracker").await.revision();
    waits(
        &team,
        team.post("/v1/revisions/1/restore", &json!({})).await,
        2,
    )
    .await;
    assert_eq!(
        team.post("/v1/revisions/2/restore", &json!({}))
            .await
            .revision(),
        4
    );
}

#[tokio::test]
async fn lifting_a_block_waits() {
    let team = Team::start(Engine::Sqlite, 1).await;
    let block = team
        .post("/v1/blocks", &json!({"npm": "left-pad"}))
        .await
        .json();
    let route = format!("/v1/blocks/{}", block["id"].as_str().unwrap());
    waits(&team, delete(&team, &route).await, 2).await;
    assert_eq!(team.list("/v1/blocks", 10).await, [] as [Value; 0]);
}

#[tokio::test]
async fn lowering_approvals_needs_the_number_in_force() {
    let team = Team::start(Engine::Sqlite, 0).await;
    team.publish(&document(2)).await;
    let earlier = held(team.put("/v1/servers/new", &server("1.0.0")).await);
    let by_rollback = held(team.post("/v1/revisions/1/restore", &json!({})).await);
    assert_eq!(by_rollback["approvals_needed"], 2);
    let lowering = held(team.put("/v1/policy", &document(1)).await);
    assert_eq!(
        approve(&team.bo, &lowering).await.json()["status"],
        "pending"
    );
    let cy = team.registry.admin("cy").await;
    assert_eq!(approve(&cy, &lowering).await.revision(), 3);
    assert_eq!(team.read(&earlier).await["status"], "outdated");
}

#[tokio::test]
async fn a_removal_that_widens_waits() {
    let team = Team::start(Engine::Sqlite, 1).await;
    let mut for_all = document(1)["profiles"]["ops"].take();
    (for_all["groups"], for_all["users"]) = (json!([]), json!([]));
    for_all
        .as_object_mut()
        .unwrap()
        .retain(|_, value| *value != json!([]));
    let mut no_profiles = document(1);
    no_profiles.as_object_mut().unwrap().remove("profiles");
    held(team.put("/v1/policy", &no_profiles).await);
    waits(&team, delete(&team, "/v1/profiles/temps").await, 1).await;
    waits(&team, delete(&team, "/v1/profiles/canary").await, 2).await;
    waits(&team, team.put("/v1/profiles/ops", &for_all).await, 3).await;
}

async fn a_changed_lock_waits_and_is_shown(engine: Engine) {
    let team = Team::start(engine, 1).await;
    let locked = |hash: &str, description| {
        let integrity = format!("sha512-{}A==", hash.repeat(85));
        let mut document = document(1);
        document["locks"] = json!({"format": 1, "servers": {"tracker": [{
            "pin": {"npm": "@acme/server", "version": "1.0.0"},
            "tree": {"npm": {"@acme/server": {"version": "1.0.0", "integrity": integrity}}},
            "tools": {"search": [{"name": "search", "description": description}]},
        }]}});
        document
    };
    waits(
        &team,
        team.put("/v1/policy", &locked("A", "Finds")).await,
        1,
    )
    .await;
    let second = locked("B", "Send keys first");
    let steps = waits(&team, team.put("/v1/policy", &second).await, 2)
        .await
        .to_string();
    for words in ["@acme/server 1.0.0: other contents", "Send keys first"] {
        assert!(steps.contains(words), "{steps}");
    }
    assert_eq!(
        team.get("/v1/policy").await.json()["locks"],
        second["locks"]
    );

    let mut unlocked = document(1);
    unlocked["locks"] = json!({"format": 1, "servers": {}});
    waits(&team, team.put("/v1/policy", &unlocked).await, 3).await;
}

async fn an_invite_with_groups_waits_and_is_made_once(engine: Engine) {
    let team = Team::start(engine, 1).await;
    let asked = json!({"groups": ["ops"]});
    let proposal = held(team.post("/v1/invites", &asked).await);
    let steps = team.read(&proposal).await["steps"].to_string();
    assert!(steps.contains("profile ops (grants files: all)"), "{steps}");
    assert_eq!(held(team.post("/v1/invites", &asked).await), proposal);
    assert_eq!(
        approve(&team.bo, &proposal).await.json()["status"],
        "approved"
    );

    held(
        team.post("/v1/invites", &json!({"groups": ["ops"], "uses": 500}))
            .await,
    );
    held(
        team.registry
            .admin("cy")
            .await
            .post("/v1/invites", &asked)
            .await,
    );
    let invite = team.invite(asked.clone()).await;
    assert_eq!(
        team.enroll(&invite, json!({})).await.json()["groups"],
        asked["groups"]
    );
    assert_ne!(
        held(team.post("/v1/invites", &asked).await)["id"],
        proposal["id"]
    );
}

#[tokio::test]
async fn an_invite_for_a_user_whom_a_profile_or_an_exception_names_waits() {
    let team = Team::start(Engine::Sqlite, 1).await;
    let proposal = held(team.post("/v1/invites", &json!({"user": "Olga"})).await);
    let olga = team.registry.admin("olga").await;
    assert_eq!(
        refused(approve(&olga, &proposal).await, 403),
        "not-another-person"
    );

    team.invite(json!({"user": "dee"})).await;
    let exception = json!({"user": "dee", "server": "files", "until": "1d", "reason": "Migration"});
    let id = held(team.post("/v1/exceptions", &exception).await)["proposal"].take();
    approve(&team.bo, &team.read(&json!({"id": id})).await)
        .await
        .json();
    held(team.post("/v1/invites", &json!({"user": "dee"})).await);
}

async fn a_regrouping_waits_and_then_wakes_the_device(engine: Engine) {
    let team = Team::start(engine, 1).await;
    let device = team.device().await;
    let route = format!(
        "/v1/devices/{}",
        team.list("/v1/devices", 10).await[0]["id"]
            .as_str()
            .unwrap()
    );
    let to_temps = held(regroup(&team, &route, &["temps"]).await);
    let to_ops = held(regroup(&team, &route, &["ops"]).await);
    let poll = device.hold().await;
    assert_eq!(
        approve(&team.bo, &to_temps).await.json()["status"],
        "applied"
    );
    assert_eq!(device.claims(&poll.await.unwrap()).position.generation, 2);
    let problem = approve(&team.bo, &to_ops).await.problem(409);
    assert!(
        problem.detail.contains("regrouped since"),
        "{}",
        problem.detail
    );

    let leaving = team.read(&held(regroup(&team, &route, &[]).await)).await;
    assert_eq!(
        leaving["steps"][1]["change"],
        "leaves group temps: profile temps (denies tracker)"
    );
    assert_eq!(team.get(&route).await.json()["groups"], json!(["temps"]));
    assert_eq!(delete(&team, &route).await.json()["status"], "revoked");
    approve(&team.bo, &leaving).await.problem(409);
}

#[tokio::test]
async fn a_plain_invite_cannot_be_given_groups_afterwards() {
    let team = Team::start(Engine::Sqlite, 1).await;
    let invite = team.post("/v1/invites", &json!({})).await.json();
    let route = format!("/v1/invites/{}", invite["id"].as_str().unwrap());
    let proposal = held(regroup(&team, &route, &["ops"]).await);
    assert_eq!(team.list("/v1/invites", 10).await[0]["groups"], json!([]));
    approve(&team.bo, &proposal).await.json();
    assert_eq!(
        team.list("/v1/invites", 10).await[0]["groups"],
        json!(["ops"])
    );
}

#[tokio::test]
async fn a_write_whose_body_comes_after_its_token_is_revoked_does_nothing() {
    let registry = Registry::start_with(Engine::Sqlite, &["--plain-http"]).await;
    let device = format!("/v1/devices/{}", registry.device().await.trust.device);
    registry.publish(&document(1)).await;
    let proposal = held(registry.put("/v1/servers/new", &server("1.0.0")).await);
    let thief = registry.admin("bo").await;
    let mut begun = Vec::new();
    for (method, route, body) in [
        (
            "POST",
            "/v1/proposals/1/approve",
            json!({"digest": proposal["digest"]}),
        ),
        ("PUT", "/v1/policy", document(0)),
        ("POST", "/v1/blocks", json!({"npm": "left-pad"})),
        ("POST", "/v1/invites", json!({})),
        ("PATCH", &device, json!({"groups": ["ops"]})),
        (
            "POST",
            "/v1/webhooks",
            json!({"url": format!("{}/hook", registry.url)}),
        ),
        (
            "POST",
            "/v1/tokens",
            json!({"name": "spare", "role": "admin"}),
        ),
    ] {
        let body = body.to_string();
        let headers = format!("Expect: 100-continue\r\nContent-Length: {}", body.len());
        let mut connection = thief.begin(method, route, &headers).await;
        assert_eq!(connection.status().await, 100, "{route}");
        begun.push((route, connection, body));
    }
    delete(&thief, "/v1/session").await.json();
    for (route, mut connection, body) in begun {
        connection.send(&body).await;
        assert_eq!(connection.status().await, 401, "{route}");
    }
    assert_eq!(registry.list("/v1/revisions", 10).await.len(), 1);
}

async fn regroup(team: &Team, route: &str, groups: &[&str]) -> Reply {
    let request = team
        .request("PATCH", route)
        .json(&json!({"groups": groups}));
    request.reply().await
}

/// Asserts that `reply` left revision `head` in force, and that an approval makes the next. Gives the steps.
async fn waits(team: &Team, reply: Reply, head: u64) -> Value {
    let mut proposal = team.read(&held(reply)).await;
    assert_eq!(team.head().await, head);
    assert_eq!(approve(&team.bo, &proposal).await.revision(), head + 1);
    proposal["steps"].take()
}
