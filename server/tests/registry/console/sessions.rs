//! Signing in and out.

use serde_json::json;

use super::{Browser, Form, assert_says, between};
use crate::harness::{Engine, Exchange, Registry};

on_both_engines!(
    a_session_holds_on_every_replica_until_its_person_signs_out,
    signing_in_deletes_the_sessions_that_have_ended,
);

async fn a_session_holds_on_every_replica_until_its_person_signs_out(engine: Engine) {
    let registry = Registry::start(engine).await;
    let replica = registry.site.start(&[]).await;
    let ada = registry.person("ada", "auditor").await;
    let (token, mut browser) = (ada.token.clone().unwrap(), Browser::stranger(&registry));
    let form = browser.form("/console/sign-in", "/console/sign-in").await;
    browser.caller = replica.anonymous();
    let reply = browser
        .submit(&form, &[("token", &format!(" {token}\r\n"))])
        .await;
    let cookie = reply.header("set-cookie");
    assert!(
        cookie.starts_with("__Host-") && !cookie.contains(&token[13..]),
        "{cookie}"
    );
    assert!(
        cookie.ends_with("; Path=/; Secure; HttpOnly; SameSite=Lax"),
        "{cookie}"
    );

    let mut copy = browser.clone();
    copy.caller = registry.anonymous();
    assert_eq!(copy.get("/").await.header("cache-control"), "no-store");
    assert_says(
        &browser.act("/", "/console/sign-out", &[]).await,
        "You are signed out.",
    );
    assert_eq!(copy.get("/").await.header("location"), "/console/sign-in");
    ada.get("/v1/session").await.json();
    let log = registry.list("/v1/audit", 10).await;
    for (row, action) in log.iter().zip(["console.sign_out", "console.sign_in"]) {
        assert_eq!(
            (&row["action"], &row["actor"]),
            (&json!(action), &json!("ada"))
        );
    }
}

#[tokio::test]
async fn a_session_ends_with_its_token_or_its_time() {
    let registry = Registry::start(Engine::Sqlite).await;
    let ada = registry.person("ada", "admin").await;
    let (mut revoked, mut lapsed) = (Browser::of(&ada).await, Browser::of(&registry).await);
    ada.request("DELETE", "/v1/session").reply().await.json();
    assert_eq!(revoked.get("/").await.status, 303);
    assert_eq!(lapsed.get("/").await.status, 200);
    registry
        .site
        .execute("UPDATE tokens SET expires_at = 1 WHERE kind = 'console'")
        .await;
    assert_eq!(lapsed.get("/").await.status, 303);
}

#[tokio::test]
async fn only_a_persons_token_from_the_consoles_own_form_signs_in() {
    let registry = Registry::start(Engine::Sqlite).await;
    let (device, mut browser) = (registry.device().await, Browser::stranger(&registry));
    let unknown = format!("roster_admin_{}", "0".repeat(64));
    for (token, status, why) in [
        (&unknown, 401, "does not know that token"),
        (&device.caller.token.unwrap(), 403, "wrong kind"),
    ] {
        let reply = browser.sign_in(token, "").await;
        assert_eq!(reply.status, status);
        assert_says(reply.text(), why);
        assert!(!reply.text().contains(token));
    }
    let theirs = Browser::stranger(&registry)
        .form("/console/sign-in", "/console/sign-in")
        .await;
    let typed = [("token", registry.token.as_deref().unwrap())];
    assert_eq!(browser.submit(&theirs, &typed).await.status, 403);
    assert_eq!(
        Browser::stranger(&registry)
            .submit(&theirs, &typed)
            .await
            .status,
        403
    );
    assert_eq!(
        browser.get("/console/callback?code=1&state=").await.status,
        403
    );
    assert_eq!(browser.get("/").await.status, 303);
}

#[tokio::test]
async fn signing_in_leads_to_the_page_that_was_wanted_and_never_off_the_site() {
    let flags = ["--public-url", "https://roster.example.com/mcp"];
    let registry = Registry::start_with(Engine::Sqlite, &flags).await;
    let (token, mut browser) = (
        registry.token.as_deref().unwrap(),
        Browser::stranger(&registry),
    );
    let sent = browser.get("/console/audit?action=token").await;
    let page = browser
        .page(sent.header("location").strip_prefix("/mcp").unwrap())
        .await;
    let mut form = Form::find(&page, "/mcp/console/sign-in");
    form.action = "/console/sign-in".to_owned();
    let reply = browser.submit(&form, &[("token", token)]).await;
    assert_eq!(reply.header("location"), "/mcp/console/audit?action=token");
    for next in [
        "https://example.com/",
        "//example.com",
        "/\\example.com",
        "/console/\r\nx: y",
    ] {
        let reply = browser
            .submit(&form, &[("token", token), ("next", next)])
            .await;
        assert_eq!(reply.header("location"), "/mcp/", "{next}");
    }
    let page = browser.page("/").await;
    for link in ["href=\"", "src=\"", "action=\""]
        .iter()
        .flat_map(|start| between(&page, start, "\""))
    {
        assert!(link.starts_with("/mcp/") || link == "#main", "{link}");
    }
}

async fn signing_in_deletes_the_sessions_that_have_ended(engine: Engine) {
    let registry = Registry::start(engine).await;
    Browser::of(&registry).await;
    let lapse = "UPDATE tokens SET expires_at = 1 WHERE kind = 'console'";
    registry.site.execute(lapse).await;
    let (mut stays, mut leaves) = (Browser::of(&registry).await, Browser::of(&registry).await);
    leaves.act("/", "/console/sign-out", &[]).await;
    Browser::of(&registry).await;
    let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM tokens WHERE kind = 'console'");
    let mut database = registry.site.database().await;
    assert_eq!(count.fetch_one(&mut database).await.unwrap(), 2);
    assert_eq!(stays.get("/").await.status, 200);
}
