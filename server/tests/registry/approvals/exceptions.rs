//! Requests for exceptions, and their answers.

use serde_json::{Value, json};

use super::{Team, approve, delete, held, refused};
use crate::harness::{Caller, Engine, Reply, eventually, server};

on_both_engines!(
    a_request_is_granted_seen_by_its_user_alone_and_revoked,
    under_approvals_a_grant_waits_for_people_other_than_its_giver_and_its_user,
);

async fn a_request_is_granted_seen_by_its_user_alone_and_revoked(engine: Engine) {
    let team = Team::start(engine, 0).await;
    let (laptop, desktop) = (team.laptop("dee").await, team.laptop("Dee").await);
    let asked = ask(&laptop, "save").await.json();
    assert_eq!(ask(&desktop, "save").await.json(), asked, "a resend");
    assert_eq!(
        team.get("/v1/exceptions?status=pending").await.json()["items"],
        json!([asked])
    );
    assert!(!may_save(&team, "dee").await);

    let granted = grant(&team.bo, json!({"until": "7d"})).await.json();
    assert_eq!(
        (&granted["status"], &granted["tools"]),
        (&json!("granted"), &json!(["save"]))
    );
    assert!(may_save(&team, "dee").await && !may_save(&team, "eve").await);
    assert_eq!(desktop.list("/v1/requests", 10).await, [granted]);
    assert_eq!(
        team.laptop("eve").await.list("/v1/requests", 10).await,
        [] as [Value; 0]
    );
    assert_eq!(
        refused(grant(&team.bo, json!({"until": "9d"})).await, 409),
        "already-settled"
    );

    for _ in 0..2 {
        assert_eq!(
            delete(&team.bo, "/v1/exceptions/1").await.json()["status"],
            "revoked"
        );
    }
    assert!(!may_save(&team, "dee").await);
    let expected = [
        "request.create dee",
        "request.grant bo",
        "request.revoke bo",
    ];
    assert_eq!(team.actions("request.").await, expected);
}

async fn under_approvals_a_grant_waits_for_people_other_than_its_giver_and_its_user(
    engine: Engine,
) {
    let team = Team::start(engine, 1).await;
    let laptop = team.laptop("dee").await;
    ask(&laptop, "save").await.json();
    let record = held(grant(&team.bo, json!({"until": "7d", "tools": "all"})).await);
    let proposal = team.read(&json!({"id": record["proposal"]})).await;
    for party in [&team.bo, &team.registry.admin("Dee").await] {
        assert_eq!(
            refused(approve(party, &proposal).await, 403),
            "not-another-person"
        );
    }
    assert!(!may_save(&team, "dee").await);

    approve(&team, &proposal).await.json();
    assert!(may_save(&team, "dee").await);
    let record = &laptop.list("/v1/requests", 10).await[0];
    assert_eq!(
        (&record["status"], &record["tools"]),
        (&json!("granted"), &json!("all"))
    );
    delete(&team.bo, "/v1/exceptions/1").await.json();
    assert!(!may_save(&team, "dee").await);
}

#[tokio::test]
async fn a_request_follows_the_proposal_to_grant_it() {
    let team = Team::start(Engine::Sqlite, 1).await;
    let laptop = team.laptop("dee").await;
    let asked = ask(&laptop, "save").await.json();
    held(grant(&team.bo, json!({"until": "7d", "tools": "all"})).await);
    team.bo
        .post("/v1/proposals/1/decline", &json!({"reason": "Too wide"}))
        .await
        .json();
    assert_eq!(
        laptop.list("/v1/requests", 10).await,
        [asked],
        "its giver took it back"
    );

    held(grant(&team.bo, json!({"until": "7d"})).await);
    let declined = team
        .post(
            "/v1/exceptions/1/decline",
            &json!({"reason": "Use a branch"}),
        )
        .await
        .json();
    assert_eq!(
        (&declined["status"], &declined["answer"]),
        (&json!("declined"), &json!("Use a branch"))
    );
    assert_eq!(team.read(&json!({"id": 2})).await["status"], "declined");
    assert_eq!(team.head().await, 1);
}

#[tokio::test]
async fn an_exception_is_listed_as_lapsed_once_its_time_is_up() {
    let team = Team::start(Engine::Sqlite, 0).await;
    ask(&team.laptop("dee").await, "save").await.json();
    grant(&team.bo, json!({"until": "1s"})).await.json();
    let lapsed = async || {
        team.get("/v1/exceptions?status=lapsed").await.json()["items"]
            .get(0)
            .cloned()
    };
    assert_eq!(eventually("the lapse", lapsed).await["status"], "lapsed");
    assert!(!may_save(&team, "dee").await);
}

#[tokio::test]
async fn a_request_for_a_new_server_is_granted_once_the_policy_has_it() {
    let team = Team::start(Engine::Sqlite, 0).await;
    let entry =
        json!({"name": "maps", "kind": "npm", "identifier": "@acme/server", "version": null});
    let laptop = team.laptop("dee").await;
    assert_eq!(
        laptop
            .post("/v1/requests", &json!({"entry": entry}))
            .await
            .json()["entry"],
        entry
    );
    let terms = json!({"until": "7d", "server": "maps"});
    grant(&team.bo, json!({"until": "7d"})).await.problem(422);
    grant(&team.bo, terms.clone()).await.problem(422);
    team.put("/v1/servers/maps", &server("1.0.0"))
        .await
        .revision();
    assert_eq!(grant(&team.bo, terms).await.json()["server"], "maps");
}

#[tokio::test]
async fn bad_requests_and_grants_are_refused_and_leave_nothing() {
    let team = Team::start(Engine::Sqlite, 0).await;
    let laptop = team.laptop("dee").await;
    for body in [
        json!({"server": "files"}),
        json!({"server": "files", "tool": "*", "reason": "x"}),
        json!({"server": "files", "reason": "x\u{1b}[2J"}),
        json!({"server": "files", "reason": "x".repeat(501)}),
        json!({"server": "files", "reason": "see https://me:Zq81xW73kLm29Pd0@example.com"}),
        json!({"server": "files", "reason": "x", "user": "olga"}),
        json!({"entry": {"name": "x", "kind": "npm", "args": ["--key"]}}),
    ] {
        laptop.post("/v1/requests", &body).await.problem(422);
    }
    for (key, value) in [
        ("until", json!("2020-01-01")),
        ("tools", json!([])),
        ("tools", json!(["unlisted"])),
        ("server", json!("absent")),
        ("device", json!("dev_1")),
        ("user", json!("a\0")),
    ] {
        let mut body = json!({"user": "dee", "server": "files", "until": "1d", "reason": "x"});
        body[key] = value;
        team.bo.post("/v1/exceptions", &body).await.problem(422);
    }
    assert_eq!(team.list("/v1/exceptions", 10).await, [] as [Value; 0]);

    for tool in 0..20 {
        ask(&laptop, &format!("tool{tool}")).await.json();
    }
    assert_eq!(refused(ask(&laptop, "save").await, 422), "too-many-waiting");
    assert_eq!(team.list("/v1/exceptions", 7).await.len(), 20);
}

async fn ask(laptop: &Caller, tool: &str) -> Reply {
    let body = json!({"server": "files", "tool": tool, "reason": "To fix the build"});
    laptop.post("/v1/requests", &body).await
}

async fn grant(approver: &Caller, terms: Value) -> Reply {
    approver.post("/v1/exceptions/1/grant", &terms).await
}

async fn may_save(team: &Team, user: &str) -> bool {
    let explained = team
        .get(&format!("/v1/explain?server=files&tool=save&user={user}"))
        .await;
    explained.json()["granted"].as_bool().unwrap()
}

#[tokio::test]
async fn a_grant_clears_exceptions_that_lapsed_long_ago_out_of_the_revision() {
    let team = Team::start(Engine::Sqlite, 0).await;
    let site = &team.registry.site;
    let grant = async |user: &str| {
        let exception =
            json!({"user": user, "server": "files", "until": "1d", "reason": "Migration"});
        team.post("/v1/exceptions", &exception).await.json()
    };
    grant("dee").await;
    grant("eve").await;
    // The new epoch makes the registry read the entries again.
    site.execute(
        "UPDATE entries SET body = json_set(body, '$.expires_at', 1) WHERE kind = 'exception' AND name = '1';
         UPDATE registry SET epoch = 2",
    )
    .await;
    grant("fay").await;
    let in_force = "entries WHERE kind = 'exception' AND removed_in IS NULL";
    assert_eq!(site.count(in_force).await, 2);
    assert_eq!(site.count(&format!("{in_force} AND name = '1'")).await, 0);
    assert_eq!(team.list("/v1/exceptions", 10).await.len(), 3);
}
