//! What a restore does to proposals, exceptions, blocks, webhooks and sign-ins.

use serde_json::json;

use super::{Team, approve, delete, held, refused};
use crate::harness::{Engine, server};

on_both_engines!(
    a_later_block_and_a_revoked_exception_outlast_a_restore,
    no_approval_from_before_a_restore_is_used_after_it,
    a_removed_webhook_and_a_spent_refresh_token_do_not_come_back,
);

async fn a_later_block_and_a_revoked_exception_outlast_a_restore(engine: Engine) {
    let team = Team::start(engine, 0).await;
    let site = &team.registry.site;
    for user in ["dee", "eve"] {
        let exception =
            json!({"user": user, "server": "files", "until": "1d", "reason": "Migration"});
        team.post("/v1/exceptions", &exception).await.json();
    }
    let file = site.back_up("old").await;
    delete(&team, "/v1/exceptions/2").await.json();
    team.post("/v1/blocks", &json!({"npm": "evil"}))
        .await
        .json();

    // The second time, the database that it replaces is itself a restored one.
    for _ in 0..2 {
        site.operate(&["restore", &file, "--yes"]).await;
        let review = site.operate(&["recover", "--yes"]).await;
        assert_eq!(review["blocks"], json!(["npm evil"]));
        assert_eq!(team.head().await, 4);
        assert_eq!(
            team.get("/v1/exceptions/2").await.json()["status"],
            "revoked"
        );
        for (user, is_granted) in [("dee", true), ("eve", false)] {
            let route = format!("/v1/explain?server=files&tool=save&user={user}");
            assert_eq!(team.get(&route).await.json()["granted"], is_granted);
        }
        assert_eq!(team.actions("restore.keep").await.len(), 1);
    }
}

async fn no_approval_from_before_a_restore_is_used_after_it(engine: Engine) {
    let team = Team::start(engine, 1).await;
    let asked = json!({"groups": ["ops"]});
    approve(&team.bo, &held(team.post("/v1/invites", &asked).await))
        .await
        .json();
    let pending = held(team.put("/v1/servers/new", &server("1.0.0")).await);
    let exception = json!({"user": "dee", "server": "files", "until": "1d", "reason": "Migration"});
    held(team.post("/v1/exceptions", &exception).await);
    let file = team.registry.site.back_up("old").await;
    team.invite(asked.clone()).await;

    let site = team.registry.site.successor(engine).await;
    site.operate(&["restore", &file]).await;
    site.operate(&["recover", "--yes"]).await;
    let admin = site.start(&[]).await;
    assert_eq!(held(admin.post("/v1/invites", &asked).await)["id"], 4);
    let bo = admin.with_token(team.bo.token.as_deref().unwrap());
    assert_eq!(
        refused(approve(&bo, &pending).await, 409),
        "already-settled"
    );
    assert_eq!(
        admin.get("/v1/exceptions/1").await.json()["status"],
        "pending"
    );
}

async fn a_removed_webhook_and_a_spent_refresh_token_do_not_come_back(engine: Engine) {
    let team = Team::start(engine, 0).await;
    let site = &team.registry.site;
    let webhook = json!({"url": format!("{}/hook", team.url)});
    let mut ids = Vec::new();
    for _ in 0..2 {
        let made = team.post("/v1/webhooks", &webhook).await.json();
        ids.push(made["id"].as_str().unwrap().to_owned());
    }
    site.execute("INSERT INTO people VALUES ('ada', 'ada', '[]', '[\"admin\"]', 'spent', 10, 10)")
        .await;
    let old = site.back_up("old").await;
    delete(&team, &format!("/v1/webhooks/{}", ids[0]))
        .await
        .json();
    site.execute("UPDATE people SET roles = '[]', sealed = 'fresh', vouched_until = 20")
        .await;
    let newer = site.back_up("newer").await;

    site.operate(&["restore", &old, "--yes"]).await;
    let review = site.operate(&["recover", "--dry-run"]).await;
    let shown = review["webhooks"].to_string();
    assert!(
        !shown.contains(&ids[0]) && shown.contains(&ids[1]),
        "{shown}"
    );
    let up_to_date = "people WHERE sealed = 'fresh' AND roles = '[]'";
    assert_eq!(site.count(up_to_date).await, 1);

    site.execute("UPDATE people SET sealed = 'spent', vouched_until = 10")
        .await;
    site.operate(&["restore", &newer, "--yes"]).await;
    assert_eq!(
        site.count(up_to_date).await,
        1,
        "a newer backup has the newer word"
    );
}
