//! An answer that is empty for a slip in the question says so.

use serde_json::json;

use super::Firm;
use crate::{
    harness::Engine,
    reports::{inventory, now, report, rows},
};

on_both_engines!(a_name_that_nothing_has_ever_had_is_pointed_out);

async fn a_name_that_nothing_has_ever_had_is_pointed_out(engine: Engine) {
    let firm = Firm::start(engine).await;
    firm.device_of(
        &firm.invite(json!({"user": "eve@example.com"})).await,
        json!({"hostname": "eve-mbp"}),
    )
    .await;
    for (query, note) in [
        (
            "who?user=eve",
            "No machine has ever had the user `eve`. Did you mean `eve@example.com`?",
        ),
        (
            "drift?group=slaes",
            "No machine has ever been in a group `slaes`. Did you mean `sales`?",
        ),
        (
            "history?device=zz%1B",
            r"No machine has ever had the id or host name `zz\u{1b}`.",
        ),
        (
            "who?server=fiels",
            "The policy has never had a server `fiels`. Did you mean `files`?",
        ),
        (
            "unused?tool=mail/Send",
            "Today's policy lists no such tool as `Send`. Did you mean `send`?",
        ),
        (
            "who?at=2099-01-01",
            "`at` is in the future, so this is about the present.",
        ),
        ("reach?at=3d", "No policy had been published by then."),
    ] {
        assert_eq!(firm.ask(query).await["notes"][0], note, "{query}");
    }
    for query in ["user=DI", "group=Temps", "device=EVE-mbp", "server=mail"] {
        let answer = firm.ask(&format!("shadow?{query}")).await;
        assert_eq!(
            [&answer["rows"], &answer["notes"]],
            [&json!([]); 2],
            "{query}"
        );
    }
    assert_eq!(
        rows(&firm, "who?tool=mail/send&group=temps", "user server").await,
        json!([["cy", "mail"]])
    );
    firm.get("/v1/review/who?max_tokens=1").await.problem(400);
}

#[tokio::test]
async fn a_package_that_is_configured_outside_a_shim_gets_no_all_clear() {
    let firm = Firm::start(Engine::Sqlite).await;
    let now = now(&firm).await;
    report(&firm.bo, now, [inventory(now, &["stray"])]).await;
    let answer = firm.ask("who?package=stray").await;
    assert_eq!(
        answer["summary"],
        "Nobody may use stray; no use was seen. 1 machine had it configured outside a shim, and may have run it unseen."
    );
    assert_eq!(answer["findings"], 1);
}
