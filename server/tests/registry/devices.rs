//! Invites, enrolment and tokens.

use mcp_roster_policy::Digest;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::harness::{Engine, Exchange, Registry, Site, eventually};

on_both_engines!(
    an_invite_names_the_registry_and_fixes_the_user_and_groups,
    racing_machines_get_no_more_than_an_invites_uses,
    invites_and_tokens_lapse_and_say_so,
    unfit_text_is_refused_and_spends_nothing,
    admin_token_makes_no_registry_where_there_is_none,
);

async fn an_invite_names_the_registry_and_fixes_the_user_and_groups(engine: Engine) {
    let public_url = ["--public-url", "https://roster.example.com/mcp/"];
    let registry = Registry::start_with(engine, &public_url).await;
    let invite = registry
        .invite(json!({"user": "bo", "groups": ["web", "ops", "web"]}))
        .await;
    assert_eq!(invite.url, "https://roster.example.com/mcp");
    assert_eq!(
        registry.get("/").await.header("location"),
        "/mcp/console/sign-in"
    );
    assert!(invite.secret.starts_with("roster_invite_"));
    let keys = registry.anonymous().get("/v1/keys").await.json();
    assert_eq!(keys["ca"], registry.site.read("ca.pem"));
    assert_eq!(invite.ca, keys["ca"].as_str().map(Digest::of));

    let reply = registry
        .enroll(&invite, json!({"user": "ceo", "groups": ["admins"]}))
        .await;
    let device = reply.json();
    assert_eq!(
        (&device["user"], &device["groups"]),
        (&json!("bo"), &json!(["web", "ops"]))
    );
    assert!(
        device["token"]
            .as_str()
            .unwrap()
            .starts_with("roster_device_")
    );
    assert_eq!(reply.header("cache-control"), "no-store");
}

async fn racing_machines_get_no_more_than_an_invites_uses(engine: Engine) {
    let registry = Registry::start(engine).await;
    let replica = registry.site.start(&[]).await;
    let invite = registry.invite(json!({"uses": 3})).await;
    assert_eq!(invite.url, registry.url);
    let mut machines = JoinSet::new();
    for server in [&*registry, &*replica].into_iter().cycle().take(16) {
        machines.spawn(
            server
                .with_token(&invite.secret)
                .request("POST", "/v1/enroll")
                .reply(),
        );
    }
    let mut refused = machines.join_all().await;
    refused.retain(|reply| reply.status != 200);
    assert_eq!(refused.len(), 13);
    assert!(
        refused
            .iter()
            .all(|reply| reply.problem(401).detail.contains("used up"))
    );
    assert_eq!(registry.site.count("devices").await, 3);
}

async fn invites_and_tokens_lapse_and_say_so(engine: Engine) {
    let registry = Registry::start(engine).await;
    let invite = registry.invite(json!({"expires_in": 1})).await;
    let arguments = [
        "admin-token",
        "--for",
        "ada",
        "--expires-in",
        "1s",
        "--json",
    ];
    let made: Value = serde_json::from_str(&registry.site.run(&arguments).await.stdout).unwrap();
    let ada = registry.with_token(made["token"].as_str().unwrap());
    let refused = eventually("the token to lapse", async || {
        Some(ada.get("/v1/policy").await).filter(|reply| reply.status != 200)
    })
    .await;
    let expected = format!(
        "the token expired at {}",
        made["expires_at"].as_str().unwrap()
    );
    assert!(refused.problem(401).detail.starts_with(&expected));
    let refused = registry.enroll(&invite, json!({})).await.problem(401);
    assert!(
        refused.detail.starts_with("the invite expired"),
        "{}",
        refused.detail
    );
}

async fn unfit_text_is_refused_and_spends_nothing(engine: Engine) {
    let registry = Registry::start(engine).await;
    for request in [
        json!({"user": ""}),
        json!({"user": "a\u{0}b"}),
        json!({"user": "x".repeat(257)}),
        json!({"groups": ["ok", "\u{1b}[2J"]}),
        json!({"groups": vec!["g"; 101]}),
        json!({"uses": 0}),
        json!({"expires_in": "soon"}),
        json!({"usr": "bo"}),
    ] {
        registry.post("/v1/invites", &request).await.problem(422);
    }
    assert_eq!(registry.site.count("invites").await, 0);

    let made = registry.request("POST", "/v1/invites").reply().await.json();
    let invite = made["invite"].as_str().unwrap().parse().unwrap();
    for field in ["hostname", "local_user", "system", "agent_version"] {
        let refused = registry
            .enroll(&invite, json!({field: "a\u{202e}b"}))
            .await
            .problem(422);
        assert!(refused.detail.contains(field));
    }
    registry
        .enroll(&invite, json!({"hostname": "Zoë’s laptop"}))
        .await
        .json();
    registry.enroll(&invite, json!({})).await.problem(401);
}

async fn admin_token_makes_no_registry_where_there_is_none(engine: Engine) {
    let site = Site::new(engine).await;
    let refused = site.run(&["admin-token", "--for", "ada"]).await;
    assert_eq!((refused.code, &*refused.stdout), (Some(1), ""));
    assert!(
        refused.stderr.contains("there is no registry"),
        "{}",
        refused.stderr
    );
    assert!(!site.file("").exists());
}
