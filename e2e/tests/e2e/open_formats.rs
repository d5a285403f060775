//! The registries' formats through the command line: out, in, and out again.

use mcp_roster_e2e::{Laptop, Org, assert_contains};
use serde_json::{Value, json};

fn policy() -> Value {
    let rule = json!({"access": "write", "decision": "ask", "arguments": {"path": {"deny_paths": ["**/.env"]}}});
    json!({
        "settings": {"public_catalog": "everyone", "npm_registry": "https://npm.example.com/"},
        "servers": {
            "docs": {
                "npm": "@example/docs", "version": "1.0.0+build.5", "registry_name": "com.example/docs",
                "description": "Reads \"the\" docs: # all of them", "args": ["${PROJECT_DIR:-.}", "$HOME", "{x}"],
                "env": {"API_TOKEN": "${API_TOKEN}", "DB": "db://${USER}@host", "LEVEL": "${LEVEL:-1.10}"},
                "tools": {"read": "read", "write": rule},
            },
            "db": {
                "oci": "localhost:5000/db", "version": "stable-slim", "container": ["--network=none"],
                "tools": {"query": "read"},
            },
            "git": {
                "pypi": "example-git", "version": "1.0", "extras": ["ssh"], "with": ["mcp>=1,<2"], "python": "3.10",
                "tools": {"log": "read"},
            },
            "web": {
                "url": "https://web.example/sse", "transport": "sse", "headers": {"Authorization": "Bearer ${WEB_TOKEN}"},
                "tools": {"search": "read"},
            },
        },
        "profiles": {"everyone": {"servers": {"docs": "all", "db": "all", "git": "all", "web": "all"}}},
    })
}

fn servers_of(laptop: &Laptop, draft: &str) -> Value {
    laptop.write("draft.yaml", draft);
    let checked = laptop.roster(&["policy", "check", "draft.yaml", "--json"]);
    checked.exits(0).json()["policy"]["servers"].take()
}

#[test]
fn export_import_and_export_again_gives_the_same_q_file() {
    let org = Org::start();
    org.admin.publish(policy());
    let desk = org.admin_desk();
    let first = desk.roster(&["policy", "export", "q-registry"]).exits(0);
    assert_eq!(first.json()["servers"].as_array().unwrap().len(), 4);
    assert_contains!(first.stderr, "cannot enforce tool permissions");

    desk.write("q.json", &first.stdout);
    let draft = desk.roster(&["policy", "import", "q.json"]).exits(0);
    desk.write("draft.yaml", &draft.stdout);
    let second = desk
        .roster(&["policy", "export", "q-registry", "draft.yaml"])
        .exits(0);
    assert_eq!(second.stdout, first.stdout);
    assert_contains!(second.stderr, "a policy file holds no blocks");
}

#[test]
fn the_catalogue_imports_as_the_servers_that_it_was_made_from() {
    let org = Org::start();
    org.admin.publish(policy());
    let desk = org.admin_desk();
    desk.write("page.json", org.admin.fetch("/v0.1/servers"));
    let draft = desk.roster(&["policy", "import", "page.json"]).exits(0);
    let mut servers = servers_of(&desk, &draft.stdout);
    for name in ["db", "git", "web"] {
        servers[name].as_object_mut().unwrap().remove("description");
    }
    assert_eq!(servers, policy()["servers"]);
}

#[test]
fn a_name_is_looked_up_with_the_prefix_kept_and_the_version_added_once() {
    let org = Org::start();
    org.admin.publish(policy());
    let (desk, url) = (org.admin_desk(), &org.admin.url);
    let import = |registry: &str, names: &[&str]| {
        desk.roster(&[&["policy", "import", "--registry", registry], names].concat())
    };
    for ending in ["", "/", "/v0.1/"] {
        let names = [
            "com.example/docs@1.0.0+build.5",
            "com.example/absent",
            "local.roster/git",
        ];
        let found = import(&format!("{url}{ending}"), &names).exits(0);
        let servers = servers_of(&desk, &found.stdout);
        assert_eq!(servers["docs"], policy()["servers"]["docs"]);
        assert_eq!(servers["git"]["version"], "1.0");
        assert_contains!(found.stderr, "`com.example/absent` in ");

        let missed = import(&format!("{url}/org/a{ending}"), &["com.example/docs"]).exits(2);
        let asked =
            format!("{url}/org/a/v0.1/servers/com.example%2Fdocs/versions/latest answered 404");
        assert_contains!(missed.stderr, asked);
    }
    // The desk has an admin's token, which a look-up never sends.
    org.admin.publish(json!({"servers": policy()["servers"]}));
    assert_contains!(import(url, &["com.example/docs"]).exits(1).stderr, "401");
    let saved =
        "\u{feff}{\r\n\"name\": \"a.b/c\",\r\n\"remotes\": [{\"url\": \"https://c.example\"}]}\r\n";
    desk.write("server.json", saved);
    let partial = import(url, &["com.example/docs", "."]).exits(0);
    assert_contains!(partial.stderr, "401");
    assert_contains!(partial.stdout, "https://c.example");
}
