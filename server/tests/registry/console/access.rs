//! Who may use which route: a table written by hand, held against the console's own.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::json;

use super::{Browser, between, document, inventory, laptop, report};
use crate::harness::{Engine, Registry, Reply, server};

type Roles = &'static [&'static str];

const ANYONE: Roles = &[];
const READERS: Roles = &["admin", "publisher", "approver", "auditor"];
const PUBLISHERS: Roles = &["admin", "publisher"];
const APPROVERS: Roles = &["admin", "approver"];
const ADMINS: Roles = &["admin"];

const TABLE: &[(&str, &str, Roles)] = &[
    ("GET", "/", READERS),
    ("GET", "/console", READERS),
    ("GET", "/console/approve", PUBLISHERS),
    ("POST", "/console/approve", PUBLISHERS),
    ("POST", "/console/approve/preview", PUBLISHERS),
    ("GET", "/console/report", READERS),
    ("GET", "/console/audit", READERS),
    ("GET", "/console/audit.csv", READERS),
    ("GET", "/console/audit/{id}", READERS),
    ("GET", "/console/block", PUBLISHERS),
    ("POST", "/console/block", PUBLISHERS),
    ("GET", "/console/block/preview", PUBLISHERS),
    ("GET", "/console/blocks", READERS),
    ("POST", "/console/blocks/{id}/lift", PUBLISHERS),
    ("GET", "/console/callback", ANYONE),
    ("GET", "/console/devices", READERS),
    ("GET", "/console/devices/{id}", READERS),
    ("POST", "/console/devices/{id}/readmit", ADMINS),
    ("POST", "/console/devices/{id}/regroup", ADMINS),
    ("POST", "/console/devices/{id}/revoke", ADMINS),
    ("GET", "/console/icon.svg", ANYONE),
    ("GET", "/console/inbox", READERS),
    ("GET", "/console/proposals/{id}", READERS),
    ("POST", "/console/proposals/{id}/approve", APPROVERS),
    ("POST", "/console/proposals/{id}/decline", APPROVERS),
    ("POST", "/console/proposals/{id}/withdraw", PUBLISHERS),
    ("GET", "/console/requests/{id}", READERS),
    ("POST", "/console/requests/{id}/decline", APPROVERS),
    ("POST", "/console/requests/{id}/grant", APPROVERS),
    ("POST", "/console/requests/{id}/revoke", APPROVERS),
    ("GET", "/console/review", READERS),
    ("GET", "/console/review/{id}", READERS),
    ("GET", "/console/review/{id}/csv", READERS),
    ("GET", "/console/rollout", READERS),
    ("GET", "/console/servers", READERS),
    ("GET", "/console/servers/{id}", READERS),
    ("GET", "/console/servers/{id}/changes", READERS),
    ("POST", "/console/servers/{id}/grant", PUBLISHERS),
    ("POST", "/console/servers/{id}/remove", PUBLISHERS),
    ("GET", "/console/shadow", READERS),
    ("GET", "/console/sign-in", ANYONE),
    ("POST", "/console/sign-in", ANYONE),
    ("GET", "/console/sso", ANYONE),
    ("GET", "/console/style.css", ANYONE),
    // Last, since it ends the sessions.
    ("POST", "/console/sign-out", READERS),
];

#[test]
fn the_table_has_every_route_of_the_console() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/console");
    let source = fs::read_to_string(folder.join("routes.rs")).unwrap();
    let rows = between(&source, "\nroutes! {", "\n}").flat_map(|table| table.split(';'));
    let declared = BTreeSet::from_iter(rows.filter_map(|row| {
        let mut words = row.split_whitespace();
        Some((words.next()?, words.next()?.trim_matches('"')))
    }));
    let listed = BTreeSet::from_iter(TABLE.iter().map(|(method, path, _)| (*method, *path)));
    let unmatched = Vec::from_iter(declared.symmetric_difference(&listed));
    assert!(unmatched.is_empty(), "only one of them has {unmatched:?}");

    let files = ["", "pages", "view"]
        .iter()
        .flat_map(|part| fs::read_dir(folder.join(part)).unwrap());
    let sources =
        String::from_iter(files.filter_map(|file| fs::read_to_string(file.unwrap().path()).ok()));
    let mounts =
        [".route(", ".nest(", ".merge(", ".fallback("].map(|call| sources.matches(call).count());
    assert_eq!(
        mounts,
        [1, 0, 0, 0],
        "add routes only to the table in routes.rs"
    );
}

#[tokio::test]
async fn a_stranger_too_low_a_role_and_a_foreign_form_are_refused_at_every_route() {
    let registry = Registry::start(Engine::Sqlite).await;
    let mut staff = Vec::new();
    for role in READERS {
        let mut browser = Browser::of(&registry.person(role, role).await).await;
        let token = browser.form("/", "/console/sign-out").await.hidden["csrf"].clone();
        staff.push((role, browser, token));
    }
    let other_token = Browser::of(&registry)
        .await
        .form("/", "/console/sign-out")
        .await
        .hidden["csrf"]
        .clone();
    for (method, pattern, roles) in TABLE {
        let (route, path) = (
            format!("{method} {pattern}"),
            pattern.replace("{id}", "999"),
        );
        let attempt = async |browser: &mut Browser, token: &str, site: &str| -> Reply {
            let request = browser
                .caller
                .request(method, &path)
                .header("sec-fetch-site", site);
            let reply = browser.send(request.form(&[("csrf", token)])).await;
            let policy = reply.header("content-security-policy");
            assert!(
                policy.starts_with("default-src 'none';") && !policy.contains("unsafe"),
                "{route}"
            );
            assert!(reply.status < 500, "{route}: {}", reply.text());
            reply
        };
        let mut stranger = Browser::stranger(&registry);
        let reply = attempt(&mut stranger, &other_token, "same-origin").await;
        if roles.is_empty() {
            continue;
        }
        // A bearer token is the API's. A page that took one could be posted to without a form.
        stranger.caller = (*registry).clone();
        for reply in [
            reply,
            attempt(&mut stranger, &other_token, "same-origin").await,
        ] {
            match *method {
                "GET" => assert!(
                    reply.header("location").starts_with("/console/sign-in"),
                    "{route}"
                ),
                _ => assert_eq!(reply.status, 401, "{route}"),
            }
        }
        for (role, browser, token) in &mut staff {
            if *method == "POST" && roles.contains(role) {
                for (token, site) in [
                    ("", "same-origin"),
                    (&other_token, "same-origin"),
                    (token, "same-site"),
                ] {
                    let reply = attempt(browser, token, site).await;
                    assert_eq!(reply.status, 403, "{route} as {role} from {site}");
                    assert!(
                        reply.text().contains("the form came from another site"),
                        "{route}"
                    );
                }
            }
            let reply = attempt(browser, token, "same-origin").await;
            let is_refused = [401, 403].contains(&reply.status);
            assert_eq!(
                is_refused,
                !roles.contains(role),
                "{route} as {role}: {}",
                reply.text()
            );
            assert_eq!(
                is_refused,
                reply.text().contains("This needs the role"),
                "{route} as {role}"
            );
        }
    }
}

#[tokio::test]
async fn each_role_is_shown_exactly_the_controls_that_it_may_use() {
    let registry = Registry::start(Engine::Sqlite).await;
    let mut policy = document(1);
    policy["profiles"]["ops"] = json!({"groups": ["ops"]});
    registry.publish(&policy).await;
    registry
        .post("/v1/blocks", &json!({"npm": "left-pad"}))
        .await
        .json();
    let author = registry.person("author", "publisher").await;
    assert_eq!(
        author
            .put("/v1/servers/maps", &server("1.0.0"))
            .await
            .status,
        202
    );
    let (id, device) = laptop(&registry, "ada", "desk").await;
    device
        .post(
            "/v1/requests",
            &json!({"server": "files", "reason": "Saving"}),
        )
        .await
        .json();
    report(&device, "1", json!([inventory("mail", "mail-mcp")])).await;

    let pages = [
        "servers",
        "servers/files",
        "shadow",
        "blocks",
        "requests/1",
        "proposals/1",
        &format!("devices/{id}"),
    ];
    let offered = async |role| {
        let (mut browser, mut controls) = (
            Browser::of(&registry.person(role, role).await).await,
            BTreeSet::new(),
        );
        for path in pages {
            let page = browser.page(&format!("/console/{path}")).await;
            let posts =
                between(&page, "method=\"post\" action=\"", "\"").map(|path| ("POST", path));
            let links = between(&page, "href=\"", "\"")
                .map(|link| ("GET", link.split('?').next().unwrap()));
            controls.extend(
                posts
                    .chain(links)
                    .filter_map(|(method, path)| row_of(method, path)),
            );
        }
        controls
    };
    let all = offered("admin").await;
    for needed in [PUBLISHERS, APPROVERS, ADMINS] {
        assert!(
            all.iter().any(|(.., roles)| *roles == needed),
            "the pages offer nothing to {needed:?}"
        );
    }
    for role in &READERS[1..] {
        let expected = all
            .iter()
            .copied()
            .filter(|(.., roles)| roles.is_empty() || roles.contains(role));
        assert_eq!(offered(role).await, BTreeSet::from_iter(expected), "{role}");
    }
}

fn row_of(method: &str, path: &str) -> Option<(&'static str, &'static str, Roles)> {
    let fits = |pattern: &str| {
        let [wanted, given] = [pattern, path].map(|text| Vec::from_iter(text.split('/')));
        wanted.len() == given.len()
            && wanted
                .iter()
                .zip(&given)
                .all(|(a, b)| a == b || *a == "{id}")
    };
    TABLE
        .iter()
        .copied()
        .find(|row| row.0 == method && fits(row.1))
}
