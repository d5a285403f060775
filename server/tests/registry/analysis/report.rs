//! The HTML report.

use serde_json::json;

use super::Firm;
use crate::{
    harness::Engine,
    reports::{now, report},
};

#[tokio::test]
async fn the_report_holds_every_answer_and_its_place_in_the_audit_chain_and_no_markup_of_others() {
    let firm = Firm::start(Engine::Sqlite).await;
    let now = now(&firm).await;
    let entry = json!({"host": "cursor", "name": "\"><script>go()</script>\u{202e}", "kind": "local", "verdict": "unapproved"});
    report(
        &firm.bo,
        now,
        [json!({"at": now, "event": "inventory", "entries": [entry], "left_out": 0})],
    )
    .await;
    let auditor = firm.registry.person("eve", "auditor").await;
    let page = async |query: &str| auditor.get(&format!("/v1/review/report?{query}")).await;

    let whole = page("").await;
    assert_eq!(whole.header("content-type"), "text/html; charset=utf-8");
    let whole = whole.text();
    for query in [
        "reach", "who", "shadow", "drift", "unused", "trifecta", "budget", "history",
    ] {
        let (_, section) = whole
            .split_once(&format!("<section id=\"{query}\">"))
            .unwrap();
        let (section, _) = section.split_once("</section>").unwrap();
        let rows = firm.ask(query).await["total_rows"].as_u64().unwrap();
        assert_eq!(section.matches("<tr><td").count() as u64, rows, "{query}");
    }
    let last = &firm.get("/v1/audit").await.json()["items"][0];
    assert!(whole.contains(&format!(
        "<code>{}:{}</code>",
        last["id"],
        last["hash"].as_str().unwrap()
    )));
    assert!(whole.contains("<dd>Revision 1</dd>"));
    assert!(whole.contains(&format!(">{}<", firm.bo.trust.device)));
    assert_eq!(whole.matches(">For information<").count(), 3);
    assert!(whole.contains(r"&quot;&gt;&lt;script&gt;go()&lt;/script&gt;\u{202e}"));
    for loaded in ["<script", "<link", "<img", "url(", "\u{202e}"] {
        assert!(!whole.contains(loaded), "{loaded}");
    }

    assert!(
        page("user=%3Cb%3E")
            .await
            .text()
            .contains("<dd>user &lt;b&gt;</dd>")
    );
    assert!(
        page("limit=2")
            .await
            .text()
            .contains("These are the first 2 of 8 rows.")
    );
    assert!(
        page("since=1d&max_tokens=100")
            .await
            .text()
            .contains("Over the limit of 100: ops.")
    );
    page("server=files").await.problem(400);
    page("format=csv").await.problem(400);
}
