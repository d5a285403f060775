//! The OpenAPI description, and what is proved from it.

use std::{collections::BTreeSet, env, fs, path::Path};

use serde_json::{Value, json};

use crate::{
    harness::{Engine, Registry},
    policy::elaborate_policy,
};

#[tokio::test]
async fn the_checked_in_spec_is_the_one_served() {
    let registry = Registry::start(Engine::Sqlite).await;
    let served = registry.get("/openapi.json").await;
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../openapi/openapi.json");
    if env::var_os("ROSTER_UPDATE_OPENAPI").is_some() {
        fs::write(&file, &served.body).unwrap();
    }
    let checked_in = serde_json::from_slice::<Value>(&fs::read(file).unwrap()).ok();
    assert!(
        checked_in == Some(served.json()),
        "openapi/openapi.json is out of date; run \
         `ROSTER_UPDATE_OPENAPI=1 cargo test -p mcp-roster-server checked_in_spec`"
    );
}

#[tokio::test]
async fn the_spec_describes_the_keys_that_a_policy_can_have() {
    let registry = Registry::start(Engine::Sqlite).await;
    let spec = registry.get("/openapi.json").await.json();
    let schemas = &spec["components"]["schemas"];
    registry.publish(&schemas["Policy"]["examples"][0]).await;

    let mut document = elaborate_policy();
    document["format"] = json!(1);
    let lock = json!({
        "pin": {"oci": "ghcr.io/example/docs", "version": "1.0"}, "before": "2026-01-01",
        "tree": {"oci": "1".repeat(64)}, "instructions": ["Search first."], "tools": {},
    });
    document["locks"] = json!({"format": 1, "servers": {"image": [lock]}});
    document["settings"]["require_locks"] = json!(false);
    document["settings"]["rewrite_project_files"] = json!(true);
    document["settings"]["agent_path"] = json!({"linux": "/usr/bin/roster"});
    document["settings"]["public_catalog"] = json!("team");
    document["settings"]["approvals"] = json!(0);
    document["profiles"] = json!({"team": {
        "description": "A team", "groups": ["team"], "users": ["ada"], "priority": 1, "mode": "audit",
        "servers": {"image": "all"}, "deny": ["remote"], "develop": {"loopback": true},
    }});
    document["commands"] = json!({"triage": {"description": "Triages", "arguments": ["bug"], "prompt": "Read {bug}."}});
    registry.publish(&document).await;
    let described = |name: &str| keys(&schemas[name]["properties"]);
    assert_eq!(described("Policy"), keys(&document));
    assert_eq!(described("Settings"), keys(&document["settings"]));
    let remote = &document["servers"]["remote"];
    let rule = &remote["tools"]["write"];
    for (schema, example) in [
        ("LockFile", &document["locks"]),
        ("Lock", &lock),
        ("Profile", &document["profiles"]["team"]),
        ("Oauth", &remote["oauth"]),
        ("LongToolRule", rule),
        ("ArgumentRule", &rule["arguments"]["path"]),
    ] {
        assert_eq!(described(schema), keys(example), "{schema}");
    }
    let guards = document["guards"].as_array().unwrap().iter();
    assert_eq!(described("Guard"), guards.flat_map(keys).collect());
    let entries = document["servers"].as_object().unwrap().values();
    assert_eq!(described("Server"), entries.flat_map(keys).collect());
}

#[tokio::test]
async fn the_docs_show_every_route_and_schema_and_load_nothing() {
    let registry = Registry::start(Engine::Sqlite).await;
    let (spec, docs) = (
        registry.get("/openapi.json").await,
        registry.get("/docs").await,
    );
    assert!(
        docs.header("content-security-policy")
            .starts_with("default-src 'none'")
    );
    assert!(!docs.text().contains("src=") && !docs.text().contains("href=\"http"));

    let references = spec.text().split("#/components/schemas/").skip(1);
    let schemas = references.map(|rest| rest.split('"').next().unwrap());
    let spec = spec.json();
    let routes =
        operations(&spec).map(|(.., operation)| operation["operationId"].as_str().unwrap());
    for id in schemas.chain(routes) {
        assert!(
            docs.text().contains(&format!("<section id=\"{id}\">")),
            "{id}"
        );
    }
}

pub fn operations(spec: &Value) -> impl Iterator<Item = (String, &str, &Value)> {
    spec["paths"]
        .as_object()
        .unwrap()
        .iter()
        .flat_map(|(path, item)| {
            let methods = item.as_object().unwrap().iter();
            methods
                .map(move |(method, operation)| (method.to_uppercase(), path.as_str(), operation))
        })
}

fn keys(object: &Value) -> BTreeSet<&String> {
    object.as_object().unwrap().keys().collect()
}
