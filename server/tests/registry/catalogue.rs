//! `/v0.1`, and what `public_catalog` opens.

use serde_json::{Value, json};

use crate::harness::{Caller, Engine, Exchange, Registry, policy, server};

const DOCS: &str = "/v0.1/servers/com.example%2Fdocs/versions";
const OFFICIAL: &str = "io.modelcontextprotocol.registry/official";

fn docs(version: &str) -> Value {
    json!({
        "npm": "@example/docs", "version": version, "registry_name": "com.example/docs",
        "tools": {"search": "read", "edit": "write", "erase": "deny"},
    })
}

/// `docs` is public, and `payroll` is not, though everyone is granted it.
fn open(version: &str) -> Value {
    json!({
        "settings": {"public_catalog": "public"},
        "servers": {"docs": docs(version), "payroll": server("1.0.0")},
        "profiles": {
            "public": {"servers": {"docs": "read"}},
            "staff": {"servers": {"docs": "all", "payroll": "all"}},
        },
    })
}

fn column(page: &Value, key: &str) -> Vec<String> {
    let rows = page["servers"].as_array().unwrap().iter();
    rows.map(|row| row["server"][key].as_str().unwrap().to_owned())
        .collect()
}

async fn names(caller: &Caller, route: &str) -> Vec<String> {
    column(&caller.get(route).await.json(), "name")
}

#[tokio::test]
async fn public_catalog_opens_one_profiles_servers_and_nothing_else() {
    let registry = Registry::start(Engine::Sqlite).await;
    let anyone = registry.anonymous();
    let q = "/v1/export/q-registry";
    registry.publish(&policy(&["docs"])).await;
    for route in ["/v0.1/servers", DOCS, q] {
        let detail = anyone.get(route).await.problem(401).detail;
        assert!(detail.contains("public_catalog"), "{detail}");
    }

    registry.publish(&open("1.0.0")).await;
    let foreign = registry.with_token("gho_of_another_service");
    for caller in [&anyone, &foreign] {
        assert_eq!(names(caller, "/v0.1/servers").await, ["com.example/docs"]);
        assert_eq!(names(caller, q).await, ["docs"]);
    }
    assert_eq!(registry.get(q).await.body, anyone.get(q).await.body);
    let row = anyone.get(&format!("{DOCS}/latest")).await.json();
    let permissions = json!({"name": "docs", "tools": {"search": "read"}});
    assert_eq!(row["_meta"]["local.roster/policy"], permissions);
    let payroll = "/v0.1/servers/local.roster%2Fpayroll/versions/latest";
    anyone.get(payroll).await.problem(404);
    assert_eq!(registry.get(payroll).await.status, 200);
    let forged = registry.with_token(&format!("roster_admin_{}", "0".repeat(64)));
    forged.get("/v0.1/servers").await.problem(401);
    for route in [
        "/v1/export/q-registry?profile=staff",
        "/v1/export/q-registry?details=true",
        "/v1/export/egress",
        "/v1/export/policy",
        "/v1/policy",
        "/v1/servers",
    ] {
        anyone.get(route).await.problem(401);
        foreign.get(route).await.problem(401);
    }
    anyone.post("/v0.1/publish", &json!({})).await.problem(404);

    let deletion = registry.request("DELETE", "/v1/profiles/public");
    deletion.reply().await.revision();
    anyone.get("/v0.1/servers").await.problem(401);
    let stored = registry.get("/v1/policy").await.json();
    assert_eq!(stored["settings"].get("public_catalog"), None);
}

#[tokio::test]
async fn a_removed_or_blocked_server_is_offered_nowhere() {
    let registry = Registry::start(Engine::Sqlite).await;
    let mut document = open("1.0.0");
    document["servers"]["docs"]["reaches"] = json!(["docs.example.com"]);
    registry.publish(&document).await;
    let offers = async || {
        let mut found = Vec::new();
        for caller in [&registry.anonymous(), &*registry] {
            for route in ["/v0.1/servers", "/v1/export/q-registry"] {
                found.push(caller.get(route).await.text().contains("@example/docs"));
            }
            for route in ["", "/latest", "/1.0.0"] {
                found.push(caller.get(&format!("{DOCS}{route}")).await.status != 404);
            }
        }
        let egress = registry.get("/v1/export/egress").await;
        found.push(egress.text().contains("docs.example.com"));
        found
    };
    assert_eq!(offers().await, [true; 11]);
    let block = json!({"npm": "@example/docs", "versions": "<2"});
    assert!(registry.post("/v1/blocks", &block).await.status < 300);
    assert_eq!(offers().await, [false; 11]);

    let id = registry.list("/v1/blocks", 10).await[0]["id"].take();
    let lift = format!("/v1/blocks/{}", id.as_str().unwrap());
    registry.request("DELETE", &lift).reply().await.revision();
    assert_eq!(offers().await, [true; 11]);
    let removal = registry.request("DELETE", "/v1/servers/docs");
    removal.reply().await.revision();
    assert_eq!(offers().await, [false; 11]);
}

#[tokio::test]
async fn a_restored_registry_offers_nothing_until_it_is_recovered() {
    let registry = Registry::start(Engine::Sqlite).await;
    registry.publish(&open("1.0.0")).await;
    let anyone = registry.anonymous();
    assert_eq!(anyone.get("/v0.1/servers").await.status, 200);
    for arguments in [&["backup", "copy"][..], &["restore", "copy", "--yes"]] {
        let done = registry.site.run(arguments).await;
        assert_eq!(done.code, Some(0), "{}", done.stderr);
    }
    for route in ["/v0.1/servers", "/v1/export/q-registry"] {
        anyone.get(route).await.problem(503);
        registry.get(route).await.problem(503);
    }
    registry.get("/v1/export/egress").await.problem(503);
    assert_eq!(registry.get("/v1/export/policy").await.status, 200);
    let done = registry.site.run(&["recover", "--yes"]).await;
    assert_eq!(done.code, Some(0), "{}", done.stderr);
    assert_eq!(names(&anyone, "/v0.1/servers").await, ["com.example/docs"]);
}

#[tokio::test]
async fn latest_is_the_approved_pin_whatever_its_order() {
    let registry = Registry::start(Engine::Sqlite).await;
    let canary = json!({"groups": ["early"], "servers": {"docs": {"tools": "all", "version": "1.11.0-rc.1"}}});
    for (pin, has_canary) in [("1.10.0", false), ("1.10.0", true), ("1.9.0", true)] {
        let mut document = open(pin);
        if has_canary {
            document["profiles"]["early"] = canary.clone();
        }
        registry.publish(&document).await;
        for (caller, sees_canary) in [(&registry.anonymous(), false), (&*registry, has_canary)] {
            let latest = caller.get(&format!("{DOCS}/latest")).await.json();
            assert_eq!(latest["server"]["version"], pin);
            assert_eq!(latest["server"]["packages"][0]["version"], pin);
            let listed = caller.get("/v0.1/servers?version=latest&search=docs").await;
            assert_eq!(listed.json()["servers"], json!([latest]));

            let all = caller.get(DOCS).await.json();
            let rows = all["servers"].as_array().unwrap().iter();
            let marks = Vec::from_iter(rows.map(|row| row["_meta"][OFFICIAL]["isLatest"] == true));
            let count = 1 + usize::from(sees_canary);
            assert_eq!(marks, [true, false][..count]);
            assert_eq!(column(&all, "version"), [pin, "1.11.0-rc.1"][..count]);
        }
    }
    registry.get(&format!("{DOCS}/1.10.0")).await.problem(404);
}

#[tokio::test]
async fn names_and_versions_are_decoded_once() {
    let registry = Registry::start(Engine::Sqlite).await;
    registry.publish(&open("1.0.0+build.5")).await;
    for (route, status) in [
        ("/com.example%2Fdocs/versions/1.0.0%2Bbuild.5", 200),
        ("/com.example%2fdocs/versions/1.0.0+build.5", 200),
        ("/com.example/docs/versions/latest", 200),
        ("/com.example/docs/versions", 200),
        ("?version=1.0.0%2Bbuild.5", 200),
        ("?version=1.0.0+build.5", 200),
        ("/com.example%252Fdocs/versions/latest", 404),
        ("/com.example%2Fdocs/versions/1.0.0%252Bbuild.5", 404),
        ("/com.example%2Fdocs/versions/1.0.0", 404),
        ("/%FF/versions", 400),
    ] {
        let reply = registry.get(&format!("/v0.1/servers{route}")).await;
        assert_eq!(reply.status, status, "{route}");
        assert_eq!(
            reply.text().contains("1.0.0+build.5"),
            status == 200,
            "{route}"
        );
    }
    let doubled = registry.get("/v0.1/v0.1/servers").await.problem(404);
    assert!(doubled.detail.contains("without `/v0.1`"));
}

#[tokio::test]
async fn only_the_catalogue_is_open_to_other_origins_and_its_errors_are_too() {
    let registry = Registry::start(Engine::Sqlite).await;
    let ask = async |method: &str, route: &str| {
        let request = registry.anonymous().request(method, route);
        let request = request.header("origin", "vscode-file://vscode-app");
        let request = request.header("access-control-request-headers", "authorization");
        request.reply().await
    };
    let mut replies = vec![
        (ask("OPTIONS", "/v0.1/servers").await, 204),
        (ask("GET", "/v0.1/servers").await, 401),
    ];
    registry.publish(&open("1.0.0")).await;
    for (method, route, status) in [
        ("OPTIONS", "/v0.1/servers/a%2Fb/versions/latest", 204),
        ("GET", "/v0.1/servers", 200),
        ("GET", "/v0.1/servers?limit=0", 400),
        ("GET", "/v0.1/servers/a%2Fb/versions/latest", 404),
        ("GET", "/v0.1/servers/a%2Fb", 404),
        ("DELETE", "/v0.1/servers/a%2Fb/versions/1", 405),
    ] {
        replies.push((ask(method, route).await, status));
    }
    for (reply, status) in replies {
        assert_eq!(reply.status, status);
        assert_eq!(reply.header("access-control-allow-origin"), "*");
        assert_eq!(reply.header("access-control-allow-methods"), "GET, OPTIONS");
        let allowed = reply.header("access-control-allow-headers");
        assert_eq!(allowed, "Authorization, Content-Type");
        if status >= 400 {
            let body: Value = serde_json::from_slice(&reply.body).unwrap();
            assert_eq!(body["error"], reply.problem(status).detail);
        }
    }
    for method in ["OPTIONS", "GET"] {
        let reply = ask(method, "/v1/policy").await;
        assert!(reply.status >= 400 && !reply.headers.contains_key("access-control-allow-origin"));
    }
}

#[tokio::test]
async fn pages_hold_each_server_once_and_remember_the_search() {
    let registry = Registry::start(Engine::Sqlite).await;
    let kind = |number| if number % 2 == 0 { "even" } else { "odd" };
    let all = Vec::from_iter((1..=120).map(|number| format!("s{number:03}-{}", kind(number))));
    let all = Vec::from_iter(all.iter().map(String::as_str));
    registry.publish(&policy(&all)).await;
    for (filter, sizes) in [("", &[50, 50, 20][..]), ("&search=EVEN", &[50, 10])] {
        let (mut query, mut pages) = (filter.to_owned(), Vec::new());
        loop {
            let route = format!("/v0.1/servers?limit=50&version=latest{query}");
            let page = registry.get(&route).await.json();
            pages.push(column(&page, "name"));
            assert_eq!(page["metadata"]["count"], pages[pages.len() - 1].len());
            // As VS Code does it: unescaped, and without the search.
            match page["metadata"]["nextCursor"].as_str() {
                Some(cursor) => query = format!("&cursor={cursor}"),
                None => break,
            }
        }
        assert_eq!(Vec::from_iter(pages.iter().map(Vec::len)), sizes);
        let wanted = all
            .iter()
            .filter(|name| filter.is_empty() || name.ends_with("even"));
        let wanted = Vec::from_iter(wanted.map(|name| format!("local.roster/{name}")));
        assert_eq!(pages.concat(), wanted);
    }
    let last = "/v0.1/servers/local.roster%2Fs120-even/versions/latest";
    assert_eq!(registry.get(last).await.status, 200);
    assert_eq!(names(&registry, "/v0.1/servers").await.len(), 30);
    assert_eq!(names(&registry, "/v0.1/servers?limit=999").await.len(), 100);
    for query in ["cursor=nonsense", "updated_since=soon", "limit=-1"] {
        let reply = registry.get(&format!("/v0.1/servers?{query}")).await;
        reply.problem(400);
    }
}

on_both_engines!(updated_since_has_what_changed_or_was_newly_granted);

async fn updated_since_has_what_changed_or_was_newly_granted(engine: Engine) {
    let registry = Registry::start(engine).await;
    let mut document = policy(&["granted", "moved", "same"]);
    document["settings"] = json!({"public_catalog": "public"});
    document["profiles"] = json!({"public": {"servers": {"moved": "all", "same": "all"}}});
    registry.publish(&document).await;
    let backdate = "UPDATE revisions SET created_at = 1000000000";
    registry.site.execute(backdate).await;
    let route = "/v0.1/servers?updated_since=2002-01-01T02:00:00.5%2B02:00";
    assert_eq!(names(&registry.anonymous(), route).await, [""; 0]);

    document["servers"]["moved"] = server("0.9.0");
    registry.publish(&document).await;
    document["profiles"]["public"]["servers"]["granted"] = json!("read");
    registry.publish(&document).await;
    let changed = names(&registry.anonymous(), route).await;
    assert_eq!(changed, ["local.roster/granted", "local.roster/moved"]);

    let all = registry.anonymous().get("/v0.1/servers").await.json();
    let same = &all["servers"][2]["_meta"][OFFICIAL];
    assert_eq!(same["updatedAt"], "2001-09-09T01:46:40Z");
    let replica = registry.site.start(&[]).await;
    assert_eq!(replica.anonymous().get("/v0.1/servers").await.json(), all);

    // It might have taken that name from any other.
    document["servers"]["moved"]["registry_name"] = json!("com.example/moved");
    registry.publish(&document).await;
    assert_eq!(names(&registry.anonymous(), route).await.len(), 3);
}
