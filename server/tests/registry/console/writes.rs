//! The console's forms do what the API does, on the same terms.

use serde_json::{Value, json};

use super::{Browser, Form, assert_says, between, document, inventory, laptop, report, unescaped};
use crate::harness::{Engine, Registry, server};

#[tokio::test]
async fn a_device_is_changed_only_as_the_page_showed_it() {
    let registry = Registry::start(Engine::Sqlite).await;
    let mut ada = Browser::of(&registry.admin("ada").await).await;
    let machine = json!({"machine": "ab".repeat(32)});
    let device = registry
        .device_of(&registry.invite(json!({})).await, machine)
        .await;
    let [path, route] =
        ["console", "v1"].map(|root| format!("/{root}/devices/{}", device.trust.device));
    let [regroup, revoke, readmit] =
        ["regroup", "revoke", "readmit"].map(|action| format!("{path}/{action}"));
    let (mut stale, stale_revoke) = (
        ada.form(&path, &regroup).await,
        ada.form(&path, &revoke).await,
    );

    ada.act(&path, &regroup, &[("groups", "CN=ops,OU=eu\r\n\r\n web ")])
        .await;
    let reply = ada.submit(&stale, &[("groups", "typed-with-care")]).await;
    assert_eq!(reply.status, 412);
    assert!(reply.text().contains(">typed-with-care</textarea>"));
    assert_eq!(ada.submit(&stale_revoke, &[]).await.status, 412);
    stale.hidden.remove("version");
    assert_eq!(ada.submit(&stale, &[("groups", "all")]).await.status, 400);
    assert_eq!(
        registry.get(&route).await.json()["groups"],
        json!(["CN=ops,OU=eu", "web"])
    );

    assert_says(&ada.act(&path, &revoke, &[]).await, "barred");
    ada.act(&path, &readmit, &[]).await;
    let now = registry.get(&route).await.json();
    assert_eq!(
        (&now["status"], &now["barred"]),
        (&json!("revoked"), &json!(false))
    );
    let expected = [
        "device.readmit",
        "device.revoke",
        "refused",
        "refused",
        "refused",
        "device.regroup",
        "console.sign_in",
    ];
    assert_eq!(actions(&registry, "ada").await, expected);
}

#[tokio::test]
async fn a_request_is_granted_declined_or_revoked() {
    let registry = Registry::start(Engine::Sqlite).await;
    registry.publish(&document(0)).await;
    let (_, device) = laptop(&registry, "ada", "desk").await;
    for tool in ["save", "erase"] {
        device
            .post(
                "/v1/requests",
                &json!({"server": "files", "tool": tool, "reason": "For the release"}),
            )
            .await
            .json();
    }
    let mut bo = Browser::of(&registry.person("bo", "approver").await).await;
    assert_says(
        &bo.page("/console/inbox").await,
        "files/save For the release ada pending",
    );
    assert_says(
        &bo.page("/console/requests/2").await,
        "The catalogue does not allow this",
    );

    let form = bo
        .form("/console/requests/1", "/console/requests/1/grant")
        .await;
    let reply = bo.submit(&form, &[("until", "soon")]).await;
    assert_eq!(reply.status, 422);
    assert!(
        reply.text().contains("value=\"soon\"") && reply.text().contains("write a date such as")
    );
    bo.act("/console/requests/1", &form.action, &[("until", "7d")])
        .await;
    let granted = registry.get("/v1/exceptions/1").await.json();
    assert_eq!(
        values(&granted, ["status", "tools", "decided_by"]),
        json!(["granted", ["save"], "bo"])
    );

    let inbox = bo
        .act(
            "/console/requests/2",
            "/console/requests/2/decline",
            &[("reason", "Too risky")],
        )
        .await;
    assert_says(&inbox, "Nothing waits");
    assert_says(
        &bo.page("/console/inbox?show=exceptions").await,
        "files/save",
    );
    bo.act("/console/requests/1", "/console/requests/1/revoke", &[])
        .await;
    let answers = device.list("/v1/requests", 10).await;
    let answers = Value::from_iter(answers.iter().map(|it| values(it, ["status", "answer"])));
    assert_eq!(
        answers,
        json!([["declined", "Too risky"], ["revoked", null]])
    );
}

#[tokio::test]
async fn an_approval_names_the_digest_that_was_shown_and_outlasts_signing_out() {
    let registry = Registry::start(Engine::Sqlite).await;
    registry.publish(&document(2)).await;
    for name in ["maps", "wiki", "mail"] {
        assert_eq!(
            registry
                .put(&format!("/v1/servers/{name}"), &server("1.0.0"))
                .await
                .status,
            202
        );
    }
    let (path, approve) = ("/console/proposals/1", "/console/proposals/1/approve");
    let mut author = Browser::of(&registry).await;
    let own = author.page(path).await;
    assert_says(&own, "because you proposed it");
    assert!(!own.contains(approve));

    let mut bo = Browser::of(&registry.person("bo", "approver").await).await;
    let mut other = bo
        .form("/console/proposals/2", "/console/proposals/2/approve")
        .await;
    other.action = approve.to_owned();
    assert_eq!(bo.submit(&other, &[]).await.status, 409);
    assert_says(
        &bo.act(path, approve, &[]).await,
        "It waits for more approvals",
    );
    bo.act(
        "/console/proposals/2",
        "/console/proposals/2/decline",
        &[("reason", "No owner")],
    )
    .await;
    bo.act("/", "/console/sign-out", &[]).await;
    registry.get("/v1/servers/maps").await.problem(404);

    let mut cy = Browser::of(&registry.person("cy", "approver").await).await;
    assert_says(&cy.act(path, approve, &[]).await, "published as revision 2");
    registry.get("/v1/servers/maps").await.json();
    author
        .act("/console/proposals/3", "/console/proposals/3/withdraw", &[])
        .await;
    let proposals = registry.list("/v1/proposals", 10).await;
    assert_eq!(
        Value::from_iter(proposals.iter().map(|it| it["status"].clone())),
        json!(["withdrawn", "declined", "applied"])
    );
}

#[tokio::test]
async fn a_shadow_server_is_approved_after_its_plan_then_granted_and_removed() {
    let (registry, mut ada) = with_shadow_server(0).await;
    let path = link(&ada.page("/console/shadow").await, "/console/approve?");
    let form = ada.page(&path).await;
    for filled in ["mail-helper", "mail-mcp", "2.0.0"] {
        assert!(form.contains(&format!("value=\"{filled}\"")), "{filled}");
    }
    let form = Form::find(&form, "/console/approve/preview");
    let mut typed = vec![
        ("name", "mail"),
        ("kind", "npm"),
        ("target", "mail-mcp"),
        ("read", "list\r\nget"),
        ("write", "send"),
        ("variables", "MAIL_KEY"),
        ("outbound", "on"),
        ("version", "latest"),
    ];
    let refused = ada.submit(&form, &typed).await;
    assert_eq!(refused.status, 422);
    assert!(refused.text().contains(">send</textarea>"));
    typed.push(("version", "2.0.0"));
    let plan = ada.submit(&form, &typed).await;
    assert_says(plan.text(), "Nobody gets it until");
    registry.get("/v1/servers/mail").await.problem(404);

    let confirm = Form::find(plan.text(), "/console/approve");
    assert_eq!(
        ada.submit(&confirm, &[]).await.header("location"),
        "/console/servers/mail"
    );
    let expected = json!({
        "npm": "mail-mcp", "version": "2.0.0", "env": {"MAIL_KEY": "${MAIL_KEY}"}, "risk": ["outbound"],
        "tools": {"get": "read", "list": "read", "send": "write"},
    });
    assert_eq!(registry.get("/v1/servers/mail").await.json(), expected);
    assert_eq!(
        ada.submit(&confirm, &[("name", "files")]).await.status,
        412,
        "it replaces no server"
    );

    let (path, remove) = ("/console/servers/mail", "/console/servers/mail/remove");
    ada.act(
        path,
        "/console/servers/mail/grant",
        &[("profile", "everyone"), ("tools", "read")],
    )
    .await;
    assert_eq!(
        registry.get("/v1/profiles/everyone").await.json()["servers"],
        json!({"files": "read", "mail": "read"})
    );
    let stale = ada.form(path, remove).await;
    registry
        .put("/v1/servers/mail", &server("3.0.0"))
        .await
        .json();
    assert_eq!(ada.submit(&stale, &[]).await.status, 412);
    ada.act(path, remove, &[]).await;
    assert_says(&ada.page(path).await, "has been removed");
}

#[tokio::test]
async fn a_block_shows_its_dry_run_first_and_lifting_it_waits_for_approval() {
    let (registry, mut ada) = with_shadow_server(1).await;
    let blocks = async || registry.list("/v1/blocks", 10).await;
    let approved = ada
        .page("/console/block/preview?kind=npm&target=@acme/server&versions=1.0.0")
        .await;
    assert_says(&approved, "1 pin would stop");
    assert_eq!(
        ada.get("/console/block/preview?kind=npm&target=no+such+name")
            .await
            .status,
        422
    );
    let preview = link(
        &ada.page("/console/shadow").await,
        "/console/block/preview?",
    );
    assert_says(&ada.page(&preview).await, "On 1 machine");
    assert_eq!(blocks().await, [] as [Value; 0]);

    assert_says(
        &ada.act(&preview, "/console/block", &[("reason", "It copies mail")])
            .await,
        "Blocked npm mail-mcp",
    );
    let block = blocks().await.remove(0);
    assert_eq!(
        values(&block, ["npm", "reason", "author"]),
        json!(["mail-mcp", "It copies mail", "ada"])
    );
    assert_says(&ada.page("/console/shadow").await, "blocked");
    let lift = format!("/console/blocks/{}/lift", block["id"].as_str().unwrap());
    assert_says(
        &ada.act("/console/blocks", &lift, &[]).await,
        "Nothing has changed yet",
    );
    assert_eq!(blocks().await.len(), 1);
    assert_eq!(
        registry.get("/v1/proposals/1").await.json()["author"],
        "ada"
    );
}

/// With a publisher who is signed in.
async fn with_shadow_server(approvals: u32) -> (Registry, Browser) {
    let registry = Registry::start(Engine::Sqlite).await;
    registry.publish(&document(approvals)).await;
    let (_, device) = laptop(&registry, "bo", "desk").await;
    report(&device, "1", json!([inventory("Mail Helper", "mail-mcp")])).await;
    let browser = Browser::of(&registry.person("ada", "publisher").await).await;
    (registry, browser)
}

#[track_caller]
fn link(page: &str, start: &str) -> String {
    unescaped(
        between(page, "href=\"", "\"")
            .find(|link| link.starts_with(start))
            .unwrap(),
    )
}

fn values<const N: usize>(object: &Value, keys: [&str; N]) -> Value {
    Value::from_iter(keys.map(|key| object[key].clone()))
}

/// Newest first.
async fn actions(registry: &Registry, person: &str) -> Vec<Value> {
    let rows = registry.list("/v1/audit", 100).await.into_iter();
    rows.filter(|row| row["actor"] == person)
        .map(|row| row["action"].clone())
        .collect()
}
