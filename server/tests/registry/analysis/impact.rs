//! The blast radius of plans and proposals.

use serde_json::{Value, json};

use super::{Firm, document};
use crate::{
    harness::{Engine, Exchange},
    reports::{DAY, backdate, call, report},
};

on_both_engines!(a_plan_says_whom_it_touches_what_they_lose_and_what_it_completes);

async fn a_plan_says_whom_it_touches_what_they_lose_and_what_it_completes(engine: Engine) {
    let firm = Firm::start(engine).await;
    let now = backdate(&firm.registry, 50).await;
    let calls = [
        call("mail", "send", now - 3 * DAY),
        call("mail", "send", now),
        call("mail", "list", now - 40 * DAY),
        call("notes", "search", now),
    ];
    report(&firm.ada, now, calls).await;
    report(&firm.bo, now, [call("mail", "list", now)]).await;
    report(&firm.cy, now, [call("mail", "send", now)]).await;
    let impact = async |pointer: &str, value: Value| {
        let mut next = document();
        *next.pointer_mut(pointer).unwrap() = value;
        firm.post("/v1/policy/plan", &next).await.json()["impact"].take()
    };

    let mut narrowed = impact(
        "/profiles/ops/servers",
        json!({"files": "all", "notes": "all", "web": "all"}),
    )
    .await;
    assert!(narrowed["lost_tools"][0]["last_used"].take().is_string());
    let both = json!({"people": 2, "machines": 3, "who": ["ada", "cy"]});
    let lost = json!({"server": "mail", "tool": "send", "users": {"people": 2, "machines": 2, "who": ["ada", "cy"]}, "calls": 3, "last_used": null});
    assert_eq!(
        narrowed,
        json!({"touched": both, "fleet": 4, "days": 30, "lost_tools": [lost], "trifectas": []})
    );

    let widened = impact("/profiles/temps/deny", json!(["files/save"])).await;
    let cy = json!({"people": 1, "machines": 1, "who": ["cy"]});
    assert_eq!(
        (&widened["touched"], &widened["lost_tools"]),
        (&cy, &json!([]))
    );
    assert_eq!(
        widened["trifectas"],
        json!([{
            "profiles": ["everyone", "ops", "temps"], "holders": cy, "remove": ["mail"],
            "servers": {"private_data": ["files", "notes"], "untrusted_content": ["web"], "outbound": ["mail"]},
        }])
    );

    let foreseen = impact("/profiles/ops/groups", json!(["ops", "interns"])).await;
    assert_eq!(foreseen["touched"]["machines"], 0);
    assert_eq!(foreseen["trifectas"][0]["holders"]["machines"], 0);
    for (pointer, value, machines) in [
        ("/servers/notes/risk", json!([]), 0),
        ("/servers/plain/version", json!("2.0.0"), 4),
        (
            "/servers/files/tools/save",
            json!({"access": "write", "decision": "ask"}),
            2,
        ),
    ] {
        assert_eq!(
            impact(pointer, value).await["touched"]["machines"],
            machines,
            "{pointer}"
        );
    }
}

#[tokio::test]
async fn a_pending_proposal_shows_its_blast_radius_as_things_stand_when_it_is_read() {
    let (firm, mut next) = (Firm::start(Engine::Sqlite).await, document());
    next["settings"] = json!({"approvals": 1});
    firm.publish(&next).await;
    next["profiles"]["sales"]["servers"]["web"] = json!("all");
    assert_eq!(firm.put("/v1/policy", &next).await.status, 202);
    let impact =
        async |id: u64| firm.get(&format!("/v1/proposals/{id}")).await.json()["impact"].clone();
    assert_eq!(
        impact(1).await["trifectas"][0]["holders"]["who"],
        json!(["bo"])
    );

    let regroup = firm.request("PATCH", &format!("/v1/devices/{}", firm.ada.trust.device));
    assert_eq!(
        regroup
            .json(&json!({"groups": ["sales"]}))
            .reply()
            .await
            .status,
        202
    );
    assert_eq!(
        impact(2).await["touched"],
        json!({"people": 1, "machines": 1, "who": ["ada"]})
    );
    firm.approve("eve", 2).await;
    assert_eq!(impact(2).await, Value::Null);
    assert_eq!(impact(1).await["touched"]["who"], json!(["ada", "bo"]));
}
