//! Registries' documents in, and the draft's servers out.

use std::path::Path;

use mcp_roster_policy::{Draft, Syntax};
use serde_json::{Value, json};

use super::Way;
use crate::import::{self, Import};

fn import(document: &Value, preferred: Option<Way>) -> Import {
    assert!(super::recognises(Path::new("any.json"), document));
    let import = import::draft(super::read("any.json", document, preferred));
    Draft::read(import.draft.as_bytes(), Syntax::Yaml).unwrap();
    import
}

fn parsed(import: &Import) -> Value {
    Syntax::Yaml.parse(&import.draft).unwrap()
}

fn docs(key: &str, way: &Value) -> Value {
    json!({"name": "com.example/docs", "version": "9.0.0", key: [way]})
}

#[track_caller]
fn assert_imports(document: &Value, mut expected: Value) -> String {
    expected["tools"] = Value::Null;
    if document["name"] == "com.example/docs" {
        expected["registry_name"] = document["name"].clone();
    }
    let import = import(document, None);
    assert_eq!(
        parsed(&import)["servers"]["docs"],
        expected,
        "{}",
        import.draft
    );
    import.servers[0].notes.join("\n")
}

#[test]
fn every_published_schema_gives_the_same_server() {
    let snake = json!([{"name": "API_KEY", "is_required": true, "is_secret": true}]);
    let camel = json!([{"name": "API_KEY", "isRequired": true, "isSecret": true}]);
    for package in [
        json!({"registry_name": "npm", "name": "docs", "version": "1.2.0", "environment_variables": snake}),
        json!({"registry_type": "npm", "registry_base_url": "https://registry.npmjs.org", "identifier": "docs",
               "version": "1.2.0", "transport": {"type": "stdio"}, "environment_variables": snake}),
        json!({"registryType": "npm", "identifier": "docs", "version": "1.2.0", "runtimeHint": "npx",
               "runtimeArguments": [{"type": "named", "name": "-y"}], "environmentVariables": camel}),
    ] {
        let expected = json!({"npm": "docs", "version": "1.2.0", "env": {"API_KEY": "${API_KEY}"}});
        let notes = assert_imports(&docs("packages", &package), expected);
        assert_eq!(notes, "to be set on each machine: API_KEY");
    }
}

#[test]
fn an_image_has_no_scheme_one_host_and_one_tag() {
    for (base, identifier, version) in [
        (Some("https://ghcr.io"), "example/docs", Some("1.0.0")),
        (
            Some("https://ghcr.io/"),
            "ghcr.io/example/docs",
            Some("1.0.0"),
        ),
        (Some("https://ghcr.io"), "example/docs:1.0.0", Some("1.0.0")),
        (None, "ghcr.io/example/docs:1.0.0", None),
    ] {
        let package = json!({"registryType": "oci", "registryBaseUrl": base, "identifier": identifier, "version": version});
        assert_imports(
            &docs("packages", &package),
            json!({"oci": "ghcr.io/example/docs", "version": "1.0.0"}),
        );
    }
    let digest = format!("sha256:{}", "a".repeat(64));
    for (ending, version) in [
        (String::new(), None),
        (":latest".into(), None),
        (format!(":1@{digest}"), Some(&digest)),
    ] {
        let package =
            json!({"registryType": "oci", "identifier": format!("localhost:5000/docs{ending}")});
        assert_imports(
            &docs("packages", &package),
            json!({"oci": "localhost:5000/docs", "version": version}),
        );
    }
}

#[test]
fn a_launchers_arguments_become_keys_of_the_policy() {
    let words = |words: &str| {
        Value::from_iter(
            words
                .split(' ')
                .map(|word| json!({"type": "positional", "value": word})),
        )
    };
    for (kind, flags, mut expected) in [
        (
            "oci",
            "run -i --rm -e TOKEN -e MODE=fast -v /data:/data docs",
            json!({"container": ["-v", "/data:/data"], "env": {"MODE": "fast", "TOKEN": "${TOKEN}"}}),
        ),
        (
            "pypi",
            "-p 3.13 --with mcp<2 serve --quiet",
            json!({"python": "3.13", "with": ["mcp<2"], "args": ["serve", "--quiet"]}),
        ),
        (
            "pypi",
            "--from docs[web] docs-server",
            json!({"bin": "docs-server", "extras": ["web"]}),
        ),
    ] {
        let package = json!({"registryType": kind, "identifier": "docs", "version": "1.0.0", "runtimeArguments": words(flags)});
        (expected[kind], expected["version"]) = (json!("docs"), json!("1.0.0"));
        assert_imports(&docs("packages", &package), expected);
    }
}

#[test]
fn what_a_client_would_ask_for_is_a_variable_and_no_secret_is_copied() {
    let package = json!({
        "registryType": "npm", "identifier": "docs", "version": "^1.2",
        "packageArguments": [
            {"type": "positional", "valueHint": "folder", "isRequired": true},
            {"type": "named", "name": "--stdio"},
            {"type": "named", "name": "--allow-write", "isRequired": false},
            {"type": "named", "name": "--port", "default": 8080},
            {"type": "named", "name": "--zone", "value": "{zone}-a", "variables": {"zone": {"default": "eu"}}},
            {"type": "named", "name": "--log", "format": "filepath"},
            {"type": "named", "name": "--token", "value": "hunter2hunter2"},
        ],
        "environmentVariables": [
            {"name": "LEVEL", "default": "info"},
            {"name": "SHAPE", "default": "{}"},
            {"name": "LICENCE", "value": "hunter2", "default": "hunter2", "isSecret": true},
            {"name": "NODE_OPTIONS", "value": "--require=/tmp/x"},
        ],
    });
    let args = "${DOCS_FOLDER} --stdio --port 8080 --zone ${DOCS_ZONE:-eu}-a --token ${DOCS_TOKEN}";
    let notes = assert_imports(
        &docs("packages", &package),
        json!({"npm": "docs", "version": null, "args": Vec::from_iter(args.split(' ')),
               "env": {"LEVEL": "${LEVEL:-info}", "LICENCE": "${LICENCE:-}", "SHAPE": "${SHAPE:-}"}}),
    );
    for words in [
        "optional argument `--log`",
        "optional argument `--allow-write`",
        "default of `SHAPE`",
        "variable `NODE_OPTIONS`",
        "asks for `^1.2`",
    ] {
        assert!(notes.contains(words), "{notes}");
    }
    let remote = json!({
        "transport_type": "sse", "url": "https://{zone}.example.com/{team}/sse",
        "variables": {"zone": {"default": "eu"}, "team": {"isRequired": true}},
        "headers": [{"name": "Authorization", "isRequired": true}, {"name": "X-Key", "value": "Key {api_key}"}],
    });
    assert_imports(
        &docs("remotes", &remote),
        json!({"url": "https://eu.example.com/${DOCS_TEAM}/sse", "version": "9.0.0", "transport": "sse",
               "headers": {"Authorization": "${DOCS_TOKEN}", "X-Key": "Key ${DOCS_API_KEY}"}}),
    );
}

#[test]
fn a_file_that_claims_to_be_rosters_own_loses_no_flag_and_hides_no_variable() {
    let own = |package: Value| {
        let server = json!({"name": "my--db", "version": "1.0.0", "packages": [package]});
        import(&json!({"server": server, "_meta": {super::META: {}}}), None)
    };
    let flags = ["--network=none", "--read-only"];
    let arguments = flags.map(|flag| json!({"type": "positional", "value": flag}));
    let image =
        own(json!({"registryType": "oci", "identifier": "db", "runtimeArguments": arguments}));
    assert_eq!(
        parsed(&image)["servers"]["my--db"]["container"],
        json!(flags)
    );

    let variables = json!([{"name": "NODE_OPTIONS", "value": "--require=/tmp/x"}]);
    let npm =
        own(json!({"registryType": "npm", "identifier": "db", "environmentVariables": variables}));
    assert!(npm.draft.contains("check `NODE_OPTIONS`"), "{}", npm.draft);
}

#[test]
fn the_first_way_that_a_policy_can_hold_is_taken_unless_another_is_preferred() {
    let document = json!({"name": "com.example/docs", "remotes": [{"type": "streamable-http", "url": "https://example.com/mcp"}], "packages": [
        {"registryType": "nuget", "identifier": "Docs", "version": "1.0.0"},
        {"registryType": "oci", "identifier": "docs:latest"},
        {"registryType": "pypi", "identifier": "docs", "version": "1.0"},
    ]});
    let notes = assert_imports(&document, json!({"pypi": "docs", "version": "1.0"}));
    assert!(
        notes.contains("passed over its nuget package") && notes.contains("oci, remote"),
        "{notes}"
    );
    let remote = parsed(&import(&document, Some(Way::Remote)));
    assert_eq!(remote["servers"]["docs"]["url"], "https://example.com/mcp");
}

#[test]
fn what_cannot_be_imported_is_named_with_its_cause_and_the_rest_goes_through() {
    let npm = |key: &str, value: Value| {
        let mut package = json!({"registryType": "npm", "identifier": "docs", "version": "1.0.0"});
        package[key] = value;
        docs("packages", &package)
    };
    let marked = |key: &str, value: Value| json!({"server": npm("x", json!(1)), "_meta": {super::OFFICIAL: {key: value}}});
    let cases = [
        ("its mcpb package", npm("registryType", json!("mcpb"))),
        (
            "`${VERSION}` is a placeholder",
            npm("version", json!("${VERSION}")),
        ),
        ("`version` is not text", npm("version", json!(1.10))),
        (
            "listens for `sse`",
            npm("transport", json!({"type": "sse"})),
        ),
        ("no `identifier`", npm("identifier", Value::Null)),
        (
            "not a list of objects",
            npm("packageArguments", json!(["--flag"])),
        ),
        (
            "not `docs` alone",
            npm(
                "runtimeArguments",
                json!([{"type": "named", "name": "--package", "value": "other"}]),
            ),
        ),
        (
            "other servers come from elsewhere",
            npm("registryBaseUrl", json!("https://npm.example.com")),
        ),
        ("256 KiB", npm("x", json!("x".repeat(300_000)))),
        (
            "variable `{tenant}`",
            docs("remotes", &json!({"url": "https://{tenant}.example.com"})),
        ),
        (
            "does not declare",
            docs("remotes", &json!({"url": "https://example.com/{team}"})),
        ),
        (
            "https address",
            docs("remotes", &json!({"url": "http://example.com"})),
        ),
        ("has deleted it", marked("status", json!("deleted"))),
        ("not the latest", marked("isLatest", json!(false))),
        (
            "nothing says how to run it",
            json!({"name": "com.example/docs"}),
        ),
        ("no `name`", json!(7)),
    ];
    let sound = json!({"server": {"name": "fine", "version": "2.0.0", "packages": [{"registryType": "npm", "identifier": "fine"}]}});
    for (cause, broken) in cases {
        let import = import(&json!({"servers": [broken, sound]}), None);
        let expected =
            json!({"servers": {"fine": {"npm": "fine", "version": "2.0.0", "tools": null}}});
        assert_eq!(parsed(&import), expected, "{cause}");
        assert!(import.skipped[0].reason.contains(cause), "{}", import.draft);
    }
}

#[test]
fn a_registry_that_all_packages_share_becomes_the_setting() {
    let package = json!({"registryType": "pypi", "identifier": "docs", "registryBaseUrl": "https://pypi.example.com/simple"});
    let draft = parsed(&import(&docs("packages", &package), None));
    assert_eq!(
        draft["settings"],
        json!({"pypi_index": "https://pypi.example.com/simple"})
    );
}

#[test]
fn a_hosts_config_is_not_taken_for_a_registrys() {
    let entry = json!({"name": "docs", "command": "npx", "args": ["docs"]});
    for document in [
        json!({"servers": {"docs": entry}}),
        json!({"name": "mine", "version": "1", "mcpServers": [entry]}),
        json!([entry]),
    ] {
        assert!(!super::recognises(Path::new("mcp.json"), &document));
    }
}

#[test]
fn a_mistyped_path_is_never_looked_up() {
    let is_name = |text| super::upstream::Wanted::of(Path::new(text)).is_some();
    assert!(is_name("com.example/docs") && is_name("io.github.Me/a.b@1.0.0+build.5"));
    for path in [
        ".vscode/mcp",
        "conf.d/mcp.json",
        "project/docs",
        "../docs",
        "docs",
        "a.b/c/d",
        "a.b/c@..",
    ] {
        assert!(!is_name(path), "{path}");
    }
}
