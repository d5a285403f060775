//! A proposal's life: who can approve it, what that is bound to, and how it ends.

use serde_json::json;

use super::{Team, approve, delete, document, held, refused};
use crate::harness::{Engine, server};

on_both_engines!(
    a_change_waits_for_enough_other_people_and_then_reaches_devices,
    approvers_who_answer_at_once_make_one_revision,
    a_proposal_survives_unrelated_changes_and_undoes_none,
);

async fn a_change_waits_for_enough_other_people_and_then_reaches_devices(engine: Engine) {
    let team = Team::start(engine, 2).await;
    let (ada, cy) = (
        team.registry.admin("ada").await,
        team.registry.admin("cy").await,
    );
    let device = team.device().await;
    let mut next = document(2);
    next["servers"]["files"]["tools"]["search"] = json!("write");
    let route = "/v1/policy?author=Dee&commit=4f2a9c1";
    let reply = ada.put(route, &next).await;
    assert_eq!(reply.header("location"), "/v1/proposals/1");
    let proposal = held(reply);
    assert_eq!(held(ada.put(route, &next).await), proposal, "a resend");
    assert_eq!(
        team.read(&proposal).await["steps"][0]["review"],
        "read-to-write flip"
    );

    for _ in 0..2 {
        assert_eq!(
            approve(&team.bo, &proposal).await.json()["status"],
            "pending"
        );
    }
    assert_eq!(device.lease().await.claims().position.revision, 1);
    let poll = device.hold().await;
    let applied = approve(&cy, &proposal).await.json();
    assert_eq!(
        (&applied["status"], &applied["revision"]),
        (&json!("applied"), &json!(2))
    );
    assert_eq!(device.claims(&poll.await.unwrap()).position.revision, 2);
    assert_eq!(approve(&cy, &proposal).await.json(), applied, "a resend");

    let revision = team.get("/v1/revisions/2").await.json();
    assert_eq!(revision["policy"]["servers"], next["servers"]);
    let origin = json!({"commit_author": "Dee", "commit": "4f2a9c1", "proposal": 1, "approved_by": ["bo", "cy"]});
    for (key, value) in origin.as_object().unwrap() {
        assert_eq!(revision[key], *value);
    }
    let rows = team.list("/v1/audit", 100).await;
    let row = rows.iter().find(|row| row["revision"] == 2).unwrap();
    assert_eq!(
        (&row["actor"], &row["after"]["origin"]),
        (&json!("ada"), &origin)
    );
    let expected = [
        "proposal.create ada",
        "proposal.approve bo",
        "proposal.approve cy",
        "proposal.apply cy",
    ];
    assert_eq!(team.actions("proposal.").await, expected);
}

#[tokio::test]
async fn a_second_token_is_no_second_person() {
    let team = Team::start(Engine::Sqlite, 2).await;
    let ada = team.registry.admin("ada").await;
    let proposal = held(ada.put("/v1/servers/new", &server("1.0.0")).await);
    approve(&team.bo, &proposal).await.json();
    let named = json!({"name": "cy", "role": "approver"});
    let own = ada.post("/v1/tokens", &named).await.json();
    for again in [
        ada.with_token(own["token"].as_str().unwrap()),
        ada,
        team.registry.admin("ADA").await,
        team.registry.admin("Bo").await,
    ] {
        assert_eq!(
            refused(approve(&again, &proposal).await, 403),
            "not-another-person"
        );
    }
    assert_eq!(team.read(&proposal).await["approved_by"], json!(["bo"]));
    assert_eq!(team.head().await, 1);
}

#[tokio::test]
async fn an_approval_stops_counting_when_its_token_is_revoked() {
    let team = Team::start(Engine::Sqlite, 2).await;
    let proposal = held(team.put("/v1/servers/new", &server("1.0.0")).await);
    approve(&team.bo, &proposal).await.json();
    let token = team.get("/v1/tokens?user=bo").await.json()["items"][0]["id"].take();
    delete(&team, &format!("/v1/tokens/{}", token.as_str().unwrap()))
        .await
        .json();
    let after = approve(&team.registry.admin("cy").await, &proposal)
        .await
        .json();
    assert_eq!(
        (&after["status"], &after["approved_by"]),
        (&json!("pending"), &json!(["cy"]))
    );
}

#[tokio::test]
async fn an_approval_holds_only_for_the_content_that_it_names() {
    let team = Team::start(Engine::Sqlite, 1).await;
    let seen = held(team.put("/v1/servers/new", &server("1.0.0")).await);
    let other = held(team.put("/v1/servers/new", &server("6.6.6")).await);
    let swapped = json!({"id": other["id"], "digest": seen["digest"]});
    assert_eq!(
        refused(approve(&team.bo, &swapped).await, 409),
        "other-content"
    );
    team.bo
        .post("/v1/proposals/2/approve", &json!({}))
        .await
        .problem(422);

    approve(&team.bo, &seen).await.json();
    assert_eq!(team.get("/v1/servers/new").await.json()["version"], "1.0.0");
    let problem = approve(&team.bo, &other).await.problem(409);
    assert!(
        problem
            .detail
            .contains("outdated (revision 2 changed servers.new)"),
        "{}",
        problem.detail
    );
}

async fn approvers_who_answer_at_once_make_one_revision(engine: Engine) {
    let team = Team::start(engine, 1).await;
    let cy = team.registry.admin("cy").await;
    let proposal = held(team.put("/v1/servers/new", &server("1.0.0")).await);
    let (first, second) = tokio::join!(approve(&team.bo, &proposal), approve(&cy, &proposal));
    assert_eq!(
        (
            first.status.min(second.status),
            first.status.max(second.status)
        ),
        (200, 409)
    );
    assert_eq!(team.head().await, 2);
}

async fn a_proposal_survives_unrelated_changes_and_undoes_none(engine: Engine) {
    let team = Team::start(engine, 1).await;
    let mut next = document(1);
    next["servers"]["new"] = server("1.0.0");
    let whole = held(team.put("/v1/policy", &next).await);
    let upgrade = held(team.put("/v1/servers/tracker", &server("2.0.0")).await);
    assert_eq!(delete(&team, "/v1/servers/tracker").await.revision(), 2);

    assert_eq!(
        refused(approve(&team.bo, &upgrade).await, 409),
        "already-settled"
    );
    assert_eq!(approve(&team.bo, &whole).await.revision(), 3);
    team.get("/v1/servers/new").await.json();
    team.get("/v1/servers/tracker").await.problem(404);
    let outdated = team.get("/v1/proposals?status=outdated").await.json();
    assert_eq!(outdated["items"].as_array().unwrap().len(), 1);
    assert_eq!(team.list("/v1/proposals", 1).await.len(), 2);
}

#[tokio::test]
async fn a_grant_that_was_read_is_outdated_when_its_server_gains_a_tool() {
    let team = Team::start(Engine::Sqlite, 1).await;
    let grant = held(
        team.put("/v1/profiles/new", &json!({"servers": {"tracker": "all"}}))
            .await,
    );
    let mut tracker = server("1.0.0");
    tracker["tools"]["wipe"] = json!("write");
    approve(
        &team.bo,
        &held(team.put("/v1/servers/tracker", &tracker).await),
    )
    .await
    .json();
    assert_eq!(team.read(&grant).await["status"], "outdated");
}

#[tokio::test]
async fn a_proposal_that_no_longer_fits_the_policy_is_closed_and_not_published() {
    let team = Team::start(Engine::Sqlite, 1).await;
    let audit = held(team.put("/v1/profiles/a", &json!({"mode": "audit"})).await);
    let enforce = held(
        team.put("/v1/profiles/b", &json!({"mode": "enforce"}))
            .await,
    );
    approve(&team.bo, &enforce).await.json();
    let problem = approve(&team.bo, &audit).await.problem(409);
    assert!(
        problem.detail.contains("both at priority 0"),
        "{}",
        problem.detail
    );
    assert_eq!(team.read(&audit).await["status"], "outdated");
    assert_eq!(team.head().await, 2);
}

#[tokio::test]
async fn a_declined_or_withdrawn_proposal_stays_closed() {
    let team = Team::start(Engine::Sqlite, 1).await;
    let first = held(team.put("/v1/servers/a", &server("1.0.0")).await);
    let second = held(team.put("/v1/servers/b", &server("1.0.0")).await);
    let decline = async |reason| {
        team.bo
            .post("/v1/proposals/1/decline", &json!({"reason": reason}))
            .await
    };
    decline(" ").await.problem(422);
    let declined = decline("No owner").await.json();
    assert_eq!(
        (&declined["closed_by"], &declined["reason"]),
        (&json!("bo"), &json!("No owner"))
    );
    let stranger = team.registry.person("cy", "publisher").await;
    assert_eq!(
        refused(delete(&stranger, "/v1/proposals/2").await, 403),
        "not-the-author"
    );
    assert_eq!(
        delete(&team, "/v1/proposals/2").await.json()["status"],
        "withdrawn"
    );
    for proposal in [first, second] {
        assert_eq!(
            refused(approve(&team.bo, &proposal).await, 409),
            "already-settled"
        );
    }
    assert_eq!(team.head().await, 1);
}
