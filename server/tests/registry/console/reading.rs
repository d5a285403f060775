//! What the pages say: exact figures, whole lists, and other people's text as text.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{
    Browser, assert_says, between, document, inventory, laptop, locked, report, unescaped, words,
};
use crate::harness::{Engine, Registry, server};

/// As much of it as a name or a reason may hold.
const MARKUP: &str = "=cmd()\"><script>alert(1)</script><img src=x>\u{200d}\u{e0041}";
const UNSEEN: [char; 5] = ['\u{1b}', '\u{202e}', '\u{200b}', '\u{200d}', '\u{e0041}'];

on_both_engines!(
    markup_escapes_and_invisible_characters_stay_text_on_every_page,
    long_lists_come_in_pages_and_can_be_searched,
);

async fn markup_escapes_and_invisible_characters_stay_text_on_every_page(engine: Engine) {
    let registry = Registry::start(engine).await;
    let worst = format!("{MARKUP}\u{1b}[2J\u{202e}\u{200b}");
    registry.publish(&locked("Searches.")).await;
    let mut policy = locked(&worst);
    policy["settings"]["approvals"] = json!(1);
    registry.publish(&policy).await;
    let (id, device) = laptop(&registry, MARKUP, MARKUP).await;
    device
        .post(
            "/v1/requests",
            &json!({"server": "files", "reason": MARKUP}),
        )
        .await
        .json();
    let standing = json!({"event": "standing", "position": null, "refusal": worst, "running": [], "agent": worst});
    report(&device, "1", json!([inventory(&worst, &worst), standing])).await;
    registry
        .post(
            "/v1/blocks",
            &json!({"npm": "left-pad", "reason": "<script>alert(1)</script>"}),
        )
        .await
        .json();
    policy["locks"] = locked(&format!("{worst} again"))["locks"].take();
    assert_eq!(registry.put("/v1/policy", &policy).await.status, 202);

    let pages = crawl(&mut Browser::of(&registry.admin(MARKUP).await).await).await;
    for (path, page) in &pages {
        if path.contains("/csv") || path.contains(".csv") {
            let mut cells = page.split([',', '\n']);
            assert!(
                !cells.any(|cell| cell.trim_start_matches('"').starts_with('=')),
                "{path}"
            );
            assert!(!page.contains(UNSEEN), "{path}");
            continue;
        }
        assert!(
            !page.contains("<script") && !page.contains("<img src=x"),
            "{path}"
        );
        assert!(
            !page.contains(" style=") && !page.contains("<style"),
            "{path}"
        );
        // Fields keep their values, so that they send back what they were given.
        let text = String::from_iter(
            page.split('<')
                .filter_map(|piece| Some(piece.split_once('>')?.1)),
        );
        assert!(!text.contains(UNSEEN), "{path}");
    }
    for path in [
        "servers/files",
        "servers/files/changes",
        "devices",
        &format!("devices/{id}"),
        "shadow",
        "blocks",
        "inbox",
        "requests/1",
        "proposals/1",
        "rollout",
        "review/shadow",
        "audit",
    ] {
        assert_says(
            &pages[&format!("/console/{path}")],
            "<script>alert(1)</script>",
        );
    }
    assert_says(
        &pages["/console/servers/files"],
        r"\u{200d} \u{e0041} \u{1b} [2J \u{202e} \u{200b}",
    );
    assert!(pages["/console/review/shadow/csv"].contains("'=cmd()"));
}

async fn long_lists_come_in_pages_and_can_be_searched(engine: Engine) {
    let registry = Registry::start(engine).await;
    let servers =
        BTreeMap::from_iter((0..60).map(|number| (format!("s{number}"), server("1.0.0"))));
    registry.publish(&json!({"servers": servers})).await;
    let invite = registry
        .invite(json!({"uses": 60, "groups": ["Web"]}))
        .await;
    for number in 0..60 {
        let hostname = if number == 7 {
            "Desk_100%".to_owned()
        } else {
            format!("desk-{number}")
        };
        registry
            .enroll(&invite, json!({"hostname": hostname}))
            .await
            .json();
    }
    let mut browser = Browser::of(&registry).await;
    let log = registry.list("/v1/audit", 100).await.len();
    for (first, start, expected) in [
        ("servers", "servers/s", 60),
        ("servers?q=S5", "servers/s", 11),
        ("devices", "devices/dev_", 60),
        ("devices?q=web", "devices/dev_", 60),
        ("devices?q=desk_", "devices/dev_", 1),
        ("devices?q=%25", "devices/dev_", 1),
        ("devices?status=revoked", "devices/dev_", 0),
        ("rollout", "devices/dev_", 60),
        ("review/drift?group=web", "devices/dev_", 60),
        ("audit", "audit/", log),
        ("audit?action=DEVICE.", "audit/", 60),
    ] {
        let (mut next, mut items) = (Some(format!("/console/{first}")), Vec::new());
        while let Some(path) = next {
            let page = browser.page(&path).await;
            let start = format!("href=\"/console/{start}");
            let found = Vec::from_iter(between(&page, &start, "\"").map(str::to_owned));
            assert!(found.len() <= 50, "{path}");
            items.extend(found);
            next = between(&page, "rel=\"next\" href=\"", "\"")
                .next()
                .map(unescaped);
        }
        assert_eq!(
            (items.len(), BTreeSet::from_iter(&items).len()),
            (expected, expected),
            "{first}"
        );
    }
    for bad in [
        "devices?q=%00",
        "devices?cursor=x",
        "audit?cursor=-1",
        "review/who?usr=ada",
        "review/drift?at=never",
    ] {
        assert_eq!(
            browser.get(&format!("/console/{bad}")).await.status,
            400,
            "{bad}"
        );
    }
}

#[tokio::test]
async fn a_new_registry_says_what_to_do_next() {
    let registry = Registry::start(Engine::Sqlite).await;
    let pages = crawl(&mut Browser::of(&registry).await).await;
    for (path, advice) in [
        ("/", "roster policy apply"),
        ("/console/servers", "roster policy import"),
        ("/console/devices", "roster admin invite"),
        ("/console/inbox", "roster request"),
        ("/console/shadow", "roster watch"),
    ] {
        assert_says(&pages[path], advice);
    }
}

#[tokio::test]
async fn the_overview_counts_what_machines_reported() {
    let registry = Registry::start(Engine::Sqlite).await;
    registry.publish(&document(0)).await;
    let (_, ada) = laptop(&registry, "ada", "desk").await;
    let (_, bo) = laptop(&registry, "bo", "lab").await;
    let call = |decision, count| json!({"event": "call", "server": "files", "tool": "search", "decision": decision, "count": count});
    let position = json!({"epoch": 1, "revision": 1, "generation": 1});
    let standing = json!({"event": "standing", "position": position, "refusal": null, "running": [], "agent": "1"});
    let events = json!([
        standing,
        call("allowed", 1_200),
        call("asked", 30),
        call("denied", 4),
        inventory("mail", "mail-mcp")
    ]);
    report(&ada, "1", events).await;
    report(
        &bo,
        "1",
        json!([call("refused", 3), inventory("post", "mail-mcp")]),
    )
    .await;

    let mut browser = Browser::of(&registry).await;
    let overview = browser.page("/").await;
    for figure in [
        "Shadow servers 1 On 2 machines",
        "50% 1 of 2 machines at revision 1",
        "1,230 in 30 days",
        "7 in 30 days",
    ] {
        assert_says(&overview, figure);
    }
    assert_eq!(browser.get("/console/rollout").await.header("refresh"), "3");
    report(&bo, "2", json!([standing])).await;
    let rollout = browser.get("/console/rollout").await;
    assert_says(rollout.text(), "Rollout complete 2 of 2 machines");
    assert!(!rollout.headers.contains_key("refresh"));
    let sheet = browser
        .page("/console/review/shadow/csv?user=bo&columns=all")
        .await;
    assert_eq!(
        sheet,
        registry
            .get("/v1/review/shadow?user=bo&format=csv")
            .await
            .text()
    );
}

#[tokio::test]
async fn a_changed_definition_is_shown_word_by_word_between_any_two_revisions() {
    let registry = Registry::start(Engine::Sqlite).await;
    for description in [
        "Searches the files.",
        "Searches the secrets.",
        "Searches the files.",
    ] {
        registry.publish(&locked(description)).await;
    }
    let mut browser = Browser::of(&registry).await;
    let page = browser.page("/console/servers/files/changes?to=2").await;
    let definition = page.split("Definition of").nth(1).unwrap();
    let marked = |side: &str| {
        String::from_iter(between(
            between(definition, side, "</pre>").next().unwrap(),
            "<b>",
            "</b>",
        ))
    };
    assert_eq!(
        [marked("<del>"), marked("<ins>")].map(|text| unescaped(&text)),
        ["files.\",", "secrets.\","]
    );
    assert!(!words(&page).contains("Definition of save"));
    assert_says(
        &browser
            .page("/console/servers/files/changes?from=1&to=3")
            .await,
        "No difference",
    );
    assert_eq!(
        browser
            .get("/console/servers/files/changes?to=4")
            .await
            .status,
        400
    );
}

/// Every page that links lead to from the overview, by its address.
async fn crawl(browser: &mut Browser) -> BTreeMap<String, String> {
    let (mut pages, mut waiting) = (BTreeMap::new(), vec!["/".to_owned()]);
    while let Some(path) = waiting.pop() {
        if pages.contains_key(&path) {
            continue;
        }
        let reply = browser.get(&path).await;
        // A machine can report a package by a name that no block can have.
        let is_expected = reply.status == 200
            || (reply.status == 422 && path.starts_with("/console/block/preview"));
        assert!(is_expected, "{path}: {} {}", reply.status, reply.text());
        let links = between(reply.text(), "href=\"", "\"").filter(|link| link.starts_with('/'));
        waiting.extend(links.map(unescaped));
        pages.insert(path, reply.text().to_owned());
    }
    pages
}
