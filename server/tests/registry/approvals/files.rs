//! Planning a policy file, and applying one when others have edited the policy.

use serde_json::json;

use super::{Team, approve, delete, document, held};
use crate::harness::{Engine, server};

const APPLY: &str = "/v1/policy?file=true";

on_both_engines!(a_file_does_not_undo_an_outside_edit_unless_told_to);

#[tokio::test]
async fn a_plan_says_what_would_happen_and_changes_nothing() {
    let team = Team::start(Engine::Sqlite, 2).await;
    let auditor = team.registry.person("cy", "auditor").await;
    let audit = team.get("/v1/audit").await.json();
    let mut next = document(2);
    let plan = auditor.post("/v1/policy/plan", &next).await.json();
    assert_eq!(
        plan,
        json!({"revision": 1, "steps": [], "approvals_needed": 0, "reverts": [], "impact": null})
    );

    next["profiles"]["temps"]["deny"] = json!(["tracker", "files"]);
    assert_eq!(
        auditor.post("/v1/policy/plan", &next).await.json()["approvals_needed"],
        0
    );
    next["profiles"]["everyone"]["servers"]["files"] = json!("all");
    let plan = auditor.post("/v1/policy/plan", &next).await.json();
    let steps = json!([
        {"subject": "profile everyone", "change": "grant files: read -> all", "review": "read-to-write flip: save", "narrows": false},
        {"subject": "profile temps", "change": "deny files", "review": null, "narrows": true},
    ]);
    assert_eq!(
        (&plan["steps"], &plan["approvals_needed"]),
        (&steps, &json!(2))
    );

    next["settings"]["require_locks"] = json!(true);
    auditor.post("/v1/policy/plan", &next).await.problem(422);
    assert_eq!(team.get("/v1/audit").await.json(), audit);
}

async fn a_file_does_not_undo_an_outside_edit_unless_told_to(engine: Engine) {
    let team = Team::start(engine, 0).await;
    let mut file = document(0);
    assert_eq!(team.put(APPLY, &file).await.revision(), 1);
    team.put("/v1/servers/tracker", &server("1.0.1"))
        .await
        .revision();
    file["servers"]["new"] = server("1.0.0");
    let edit = "`servers.tracker.version` was set to 1.0.1, and the file has 1.0.0";
    assert_eq!(team.put(APPLY, &file).await.problem(409).changes, [edit]);
    assert_eq!(
        team.post("/v1/policy/plan", &file).await.json()["reverts"][0]["edit"],
        edit
    );
    team.put("/v1/policy?fiel=true", &file).await.problem(400);

    // Once a file with the edit has been applied, it is the file's own to change.
    let mut caught_up = document(0);
    caught_up["servers"]["tracker"] = server("1.0.1");
    assert_eq!(team.put(APPLY, &caught_up).await.revision(), 2);
    assert_eq!(team.put(APPLY, &file).await.revision(), 3);

    team.post("/v1/revisions/1/restore", &json!({}))
        .await
        .revision();
    team.put(APPLY, &file).await.problem(409);
    assert_eq!(
        team.put(&format!("{APPLY}&overwrite=true"), &file)
            .await
            .revision(),
        5
    );
}

#[tokio::test]
async fn a_removal_made_while_the_file_waited_is_an_outside_edit() {
    let team = Team::start(Engine::Sqlite, 1).await;
    let mut file = document(1);
    file["servers"]["new"] = server("1.0.0");
    let proposal = held(team.put(APPLY, &file).await);
    delete(&team, "/v1/profiles/ops").await.revision();
    approve(&team.bo, &proposal).await.json();
    let changes = team.put(APPLY, &file).await.problem(409).changes;
    assert_eq!(
        changes,
        ["`profiles.ops` was removed, and the file still has it"]
    );
}
