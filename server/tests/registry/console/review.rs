//! The review's pages, the report, and what a change would do.

use serde_json::json;

use super::{Browser, assert_says, between, document, laptop, locked, report, unescaped, words};
use crate::harness::{Engine, Registry};

#[tokio::test]
async fn an_auditor_downloads_the_report_and_the_log() {
    let registry = Registry::start(Engine::Sqlite).await;
    registry.publish(&document(0)).await;
    let mut eve = Browser::of(&registry.person("eve", "auditor").await).await;
    let page = eve.page("/console/review").await;
    assert!(page.contains("action=\"/console/report\""));
    let file = eve
        .get("/console/report?profile=everyone&group=&since=&at=")
        .await;
    assert!(file.header("content-disposition").starts_with("attachment"));
    assert!(file.text().contains("<dd>profile everyone</dd>") && file.text().contains("for eve"));
    let refused = eve.get("/console/report?at=soon").await;
    assert_says(refused.text(), "is a date such as");
    assert!(refused.text().contains("value=\"soon\""));
    let sheet = eve.page("/console/audit.csv?action=policy").await;
    assert_eq!(sheet.lines().count(), 2, "{sheet}");
}

#[tokio::test]
async fn a_question_keeps_its_filters_from_query_to_query() {
    let registry = Registry::start(Engine::Sqlite).await;
    registry.publish(&locked("Finds files.")).await;
    for user in ["ada", "bo", "cy", "di", "eve"] {
        laptop(&registry, user, "desk").await;
    }
    let mut browser = Browser::of(&registry).await;
    let page = browser
        .page("/console/review/reach?device=desk&server=files&since=3d")
        .await;
    assert_says(&page, "unknown files read 5 5 ada bo 3 more cy di eve");
    let links = Vec::from_iter(between(&page, "href=\"/console/", "\"").map(unescaped));
    for link in [
        "review/history?device=desk&server=files",
        "review/drift?device=desk",
        "servers/files",
    ] {
        assert!(links.contains(&link.to_owned()), "{link}: {links:?}");
    }
    let budget = browser.page("/console/review/budget?max_tokens=1").await;
    assert_says(&budget, "1 finding");
    assert_says(&budget, "Red is over the limit of 1. everyone");
    assert_says(
        &browser.page("/console/review/shadow?user=ada").await,
        "No findings",
    );
    let misspelt = words(&browser.page("/console/review/shadow?user=adam").await);
    assert!(
        misspelt.contains("Did you mean ada") && !misspelt.contains("No findings"),
        "{misspelt}"
    );
}

#[tokio::test]
async fn a_proposal_shows_its_new_words_its_lost_tools_and_its_trifecta() {
    let registry = Registry::start(Engine::Sqlite).await;
    let policy = |description| {
        let mut policy = locked(description);
        policy["settings"]["approvals"] = json!(1);
        policy
    };
    registry.publish(&policy("Finds files.")).await;
    let (_, ada) = laptop(&registry, "ada", "desk").await;
    let call = json!({"event": "call", "server": "files", "tool": "search", "decision": "allowed", "count": 1_200});
    report(&ada, "1", json!([call])).await;
    let mut next = policy("Finds secret files.");
    next["servers"]["files"]["risk"] = json!(["private_data", "untrusted_content", "outbound"]);
    next["profiles"]["everyone"]["servers"]["files"] = json!(["save"]);
    assert_eq!(registry.put("/v1/policy", &next).await.status, 202);

    let page = Browser::of(&registry)
        .await
        .page("/console/proposals/1")
        .await;
    assert!(page.contains("<b>secret</b>"), "{page}");
    for words in [
        "People 1 Machines 1 of 1 Tools in use that go 1 New trifectas 1",
        "It completes a trifecta for 1 person",
        "To break it, remove files",
        "files/search 1 1,200",
    ] {
        assert_says(&page, words);
    }
}
