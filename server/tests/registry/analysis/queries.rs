//! `reach`, `trifecta`, `budget` and `history`.

use serde_json::json;

use super::{Firm, document};
use crate::{
    harness::{Engine, Registry},
    reports::{backdate, now, report, rows},
};

on_both_engines!(history_names_each_change_its_approver_and_what_was_in_force);

#[tokio::test]
async fn reach_keeps_approved_observed_and_unknown_services_apart() {
    let firm = Firm::start(Engine::Sqlite).await;
    let entry = |kind, identifier| json!({"host": "cursor", "name": "own", "kind": kind, "identifier": identifier, "verdict": "unapproved"});
    let entries = [
        entry("remote", "https://paste.example.net/mcp"),
        entry("npm", "stray"),
    ];
    let now = now(&firm).await;
    report(
        &firm.bo,
        now,
        [json!({"at": now, "event": "inventory", "entries": entries, "left_out": 0})],
    )
    .await;

    assert_eq!(
        rows(
            &firm,
            "reach",
            "status service server access machines who profiles"
        )
        .await,
        json!([
            [
                "approved",
                "*.example.org",
                "web",
                "read",
                2,
                ["ada"],
                ["ops"]
            ],
            [
                "approved",
                "mail.example.com",
                "mail",
                "read",
                1,
                ["bo"],
                ["sales"]
            ],
            [
                "approved",
                "mail.example.com",
                "mail",
                "write",
                3,
                ["ada", "cy"],
                ["ops"]
            ],
            [
                "approved",
                "notes.example.com",
                "notes",
                "read",
                3,
                ["ada", "cy"],
                ["ops"]
            ],
            [
                "approved",
                "unknown",
                "files",
                "read",
                2,
                ["bo", "cy"],
                ["everyone", "ops"]
            ],
            [
                "approved",
                "unknown",
                "files",
                "write",
                2,
                ["ada"],
                ["everyone", "ops"]
            ],
            [
                "approved",
                "unknown",
                "plain",
                "read",
                4,
                ["ada", "bo", "cy"],
                ["everyone"]
            ],
            [
                "observed",
                "paste.example.net",
                "https://paste.example.net/mcp",
                "unknown",
                1,
                ["bo"],
                []
            ],
            ["observed", "unknown", "stray", "unknown", 1, ["bo"], []],
        ])
    );
    assert_eq!(
        firm.ask("reach").await["totals"],
        json!({"approved_services": 3, "writable_services": 1, "observed_services": 1, "unknown_servers": 3})
    );

    let mail = async || rows(&firm, "reach?user=bo&server=mail", "access").await;
    let mut audited = document();
    audited["profiles"]["sales"]["mode"] = json!("audit");
    firm.publish(&audited).await;
    assert_eq!(mail().await, json!([["write"]]));
    let block = json!({"url": "https://mail.example.com", "reason": "It was sold"});
    firm.post("/v1/blocks", &block).await.json();
    assert_eq!(mail().await, json!([]));
}

#[tokio::test]
async fn a_trifecta_follows_denies_and_exceptions_and_shows_before_anyone_enrols() {
    const COLUMNS: &str = "who machines private_data untrusted_content outbound remove";
    let empty = Registry::start(Engine::Sqlite).await;
    empty.publish(&document()).await;
    assert_eq!(
        rows(&empty, "trifecta", "profiles people").await,
        json!([[["everyone", "ops"], 0]])
    );

    let firm = Firm::start(Engine::Sqlite).await;
    let adas = json!([["ada"], 2, ["files", "notes"], ["web"], ["mail"], ["mail"]]);
    assert_eq!(rows(&firm, "trifecta", COLUMNS).await, json!([adas]));
    assert_eq!(
        firm.ask("trifecta").await["totals"]["unrated_servers"],
        json!(["plain"])
    );
    firm.except("bo", "web").await;
    let bos = json!([["bo"], 1, ["files"], ["web"], ["mail"], ["mail"]]);
    assert_eq!(rows(&firm, "trifecta", COLUMNS).await, json!([adas, bos]));
    assert_eq!(
        rows(&firm, "trifecta?profile=sales", COLUMNS).await,
        json!([bos])
    );
    assert_eq!(
        rows(&firm, "trifecta?group=temps", COLUMNS).await,
        json!([])
    );
}

#[tokio::test]
async fn budget_counts_the_granted_tools_of_each_lock_against_the_limit() {
    let firm = Firm::start(Engine::Sqlite).await;
    assert_eq!(
        rows(
            &firm,
            "budget?by=profile&max_tokens=37",
            "profile machines tokens over_limit unknown"
        )
        .await,
        json!([
            ["ops", 2, 133, true, ["mail", "notes", "plain", "web"]],
            ["everyone", 0, 37, false, ["plain"]],
            ["ops + temps", 1, 37, false, ["mail", "notes", "plain"]],
            ["sales", 1, 37, false, ["mail", "plain"]],
            ["temps", 0, 37, false, ["plain"]],
        ])
    );
    assert_eq!(
        rows(&firm, "budget?user=bo", "profile server tokens tools").await,
        json!([
            ["sales", "files", 37, ["search 37"]],
            ["sales", "mail", null, ["unknown: no lock"]],
            ["sales", "plain", null, ["unknown: no lock"]],
        ])
    );
    assert_eq!(firm.ask("budget?max_tokens=132").await["findings"], 1);
    assert_eq!(firm.ask("budget?max_tokens=133").await["findings"], 0);

    let mut audited = document();
    audited["settings"] = json!({"mode": "audit"});
    firm.publish(&audited).await;
    assert_eq!(
        rows(
            &firm,
            "budget?by=Tool&server=files&group=sales",
            "tool tokens"
        )
        .await,
        json!([["save", 96], ["search", 37], ["wipe", 18]])
    );
    for query in [
        "budget?max_tokens=20k",
        "budget?by=size",
        "budget?since=1d",
        "reach?max_tokens=1",
    ] {
        firm.get(&format!("/v1/review/{query}")).await.problem(400);
    }
}

#[tokio::test]
async fn another_process_takes_the_stored_token_counts_and_counts_nothing_again() {
    let firm = Firm::start(Engine::Postgres).await;
    assert_eq!(firm.ask("budget").await["totals"]["profiles"]["sales"], 37);
    let site = &firm.registry.site;
    site.execute("UPDATE token_counts SET body = replace(body, '37', '38')")
        .await;
    let answer = site.start(&[]).await.get("/v1/review/budget").await.json();
    assert_eq!(answer["totals"]["profiles"]["sales"], 38);
}

#[tokio::test]
async fn a_definition_with_a_million_spaces_is_counted() {
    let (registry, mut policy) = (Registry::start(Engine::Sqlite).await, document());
    let definition = &mut policy["locks"]["servers"]["files"][0]["tools"]["search"][0];
    definition["description"] = json!(" ".repeat(1_100_000));
    registry.publish(&policy).await;
    let tokens = rows(&registry, "budget?by=profile&profile=sales", "tokens").await;
    assert!(tokens[0][0].as_u64().unwrap() > 8_000, "{tokens}");
}

async fn history_names_each_change_its_approver_and_what_was_in_force(engine: Engine) {
    let firm = Firm::start(engine).await;
    backdate(&firm.registry, 10).await;
    let mut next = document();
    next["settings"] = json!({"approvals": 1});
    firm.publish(&next).await;
    next["servers"]["mail"]["tools"]["list"] = json!("write");
    next["profiles"]["sales"] = json!({"groups": ["sales", "support"], "servers": {"mail": "all"}});
    assert_eq!(
        firm.put("/v1/policy?commit=4f2a9c1", &next).await.status,
        202
    );
    firm.approve("eve", 1).await;
    let block = json!({"url": "https://mail.example.com", "reason": "It was sold"});
    firm.post("/v1/blocks", &block).await.json();
    let blocks = firm.list("/v1/blocks", 10).await;
    let blocked = format!(
        "block: it uses url https://mail.example.com, which is blocked by {}: It was sold",
        blocks[0]["id"].as_str().unwrap()
    );

    let launch = "url https://mail.example.com/mcp";
    assert_eq!(
        rows(
            &firm,
            "history?server=mail&since=1d",
            "revision for event what approved_by commit"
        )
        .await,
        json!([
            [4, "all", "in force", launch, [], null],
            [
                4,
                "all",
                "in force",
                "tools list (write), send (write)",
                [],
                null
            ],
            [4, "profile ops", "in force", "grant all", [], null],
            [4, "profile sales", "in force", "grant all", [], null],
            [4, "all", "in force", blocked, [], null],
            [4, "all", "added", blocked, [], null],
            [
                3,
                "all",
                "changed",
                "tool list read -> write",
                ["eve"],
                "4f2a9c1"
            ],
            [
                3,
                "profile sales",
                "changed",
                "grant read -> all",
                ["eve"],
                "4f2a9c1"
            ],
            [
                3,
                "profile sales",
                "added",
                "group support",
                ["eve"],
                "4f2a9c1"
            ],
        ])
    );
    assert_eq!(
        rows(
            &firm,
            "history?server=mail&at=5d&user=bo",
            "revision event what"
        )
        .await,
        json!([
            [1, "in force", launch],
            [1, "in force", "tools list (read), send (write)"],
            [1, "in force", "grant read"],
            [1, "added", launch],
            [1, "added", "tools list (read), send (write)"],
            [1, "added", "grant read"],
        ])
    );
    assert_eq!(
        rows(&firm, "history?server=mail&at=11d", "what").await,
        json!([])
    );
    assert_eq!(
        rows(&firm, "history?profile=temps&server=web", "event what").await[2],
        json!(["in force", "deny web"])
    );
}

#[tokio::test]
async fn an_empty_list_declares_that_a_server_reaches_and_risks_nothing() {
    let (firm, mut next) = (Firm::start(Engine::Sqlite).await, document());
    for server in ["files", "plain", "mail"] {
        next["servers"][server]["reaches"] = json!([]);
    }
    next["servers"]["plain"]["risk"] = json!([]);
    firm.publish(&next).await;
    let kept = firm.get("/v1/servers/plain").await.json();
    assert_eq!([&kept["reaches"], &kept["risk"]], [&json!([]); 2]);
    assert_eq!(
        rows(&firm, "reach?user=bo", "service server").await,
        json!([["mail.example.com", "mail"]])
    );
    let answer = firm.ask("reach").await;
    assert_eq!(answer["findings"], 0);
    assert_eq!(
        answer["summary"],
        "Approved servers reach 3 outside services, 1 with write access."
    );
    assert_eq!(firm.ask("trifecta").await["notes"], json!([]));
}
