use mcp_roster_policy::{Policy, Syntax};
use serde_json::json;

use crate::{FILES, yaml};

const EVERY_KEY: &str = r#"
format: 1
settings:
  mode: enforce
  recheck: 90m
  push: false
  valid_for: 2d
  require_locks: false
  approvals: 0
  rewrite_project_files: false
  npm_registry: https://npm.example.com/
  pypi_index: http://127.0.0.1:8080/simple
servers:
  files:
    description: Project files
    owner: platform@example.com
    registry_name: com.example/files
    npm: "@example/files"
    version: 1.0.0+build.5
    bin: files
    install_scripts: true
    args: ["${PROJECT_DIR:-.}", --port, 8080]
    extra_args: true
    risk: [private_data]
    capabilities: [prompts, resources, sampling]
    tools: { look: read, save: { access: write }, wipe: deny, move: { access: write, decision: deny } }
  time:
    pypi: Example_Time
    version: 1.10
    extras: [cli]
    with: ["mcp<2", "httpx[socks] >=0.27, <1"]
    python: 3.10
    tools: { now: read }
  inhouse:
    command: { linux: /opt/acme/mcp, windows: 'C:\Program Files\Acme\mcp.exe' }
    sha256: E3B0C44298FC1C149AFBF4C8996FB92427AE41E4649B934CA495991B7852B855
    version: build-7
    env: { ACME_TOKEN: "${ACME_TOKEN}", MAX_TOKENS: 100000, KEY_FILE: /etc/acme/key }
    reaches: [API.acme.example]
    tools: { lookup: read }
"#;

#[test]
fn the_canonical_form_reads_back_as_the_same_policy() {
    let policy = yaml(EVERY_KEY);
    let canonical = serde_json::to_vec(&policy).unwrap();
    assert_eq!(Policy::read(&canonical, Syntax::Json).unwrap(), policy);
    assert_eq!(Policy::read(&canonical, Syntax::Yaml).unwrap(), policy);
    assert_eq!(
        serde_json::from_slice::<Policy>(&canonical).unwrap(),
        policy
    );
}

#[test]
fn numbers_keep_their_text_and_names_are_normalised() {
    assert_eq!(
        serde_json::to_value(yaml(EVERY_KEY)).unwrap()["servers"]["time"],
        json!({"pypi": "example-time", "version": "1.10", "python": "3.10", "extras": ["cli"],
               "with": ["httpx[socks] >=0.27, <1", "mcp<2"], "tools": {"now": "read"}})
    );
    let json = br#"{"servers": {"a": {"pypi": "a", "version": 1.10, "tools": {"t": "read"}}}}"#;
    let policy = Policy::read(json, Syntax::Json).unwrap();
    assert_eq!(
        policy.servers.values().next().unwrap().launch.version,
        "1.10"
    );
}

#[test]
fn only_listed_and_allowed_tools_are_allowed() {
    let policy = yaml(EVERY_KEY);
    let files = &policy.servers[&"files".parse().unwrap()];
    let allowed = ["look", "save", "wipe", "move", "Look", "other"].map(|tool| files.allows(tool));
    assert_eq!(allowed, [true, true, false, false, false, false]);
}

#[test]
fn a_file_as_people_save_it_gives_the_same_policy() {
    let utf16: Vec<u8> = format!("\u{feff}{FILES}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let forms = [
        format!("\u{feff}{FILES}").into_bytes(),
        FILES.replace('\n', "\r\n").into_bytes(),
        FILES.replace('\n', "  # note\n\n").into_bytes(),
        format!("---\n{FILES}...\n---\n").into_bytes(),
        FILES
            .replace("servers", "Servers")
            .replace("npm", "NPM")
            .replace(": read", ": Read")
            .into_bytes(),
        utf16,
    ];
    for form in forms {
        assert_eq!(
            Policy::read(&form, Syntax::Yaml),
            Ok(yaml(FILES)),
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
    let json = "\u{feff}// approved\r\n{\"servers\": {\"files\": {\"npm\": \"@modelcontextprotocol/server-filesystem\",
        /* pinned */ \"version\": \"2026.8.31\", \"tools\": {\"read_text_file\": \"READ\",},}}}";
    assert_eq!(Policy::read(json.as_bytes(), Syntax::Json), Ok(yaml(FILES)));
}

#[test]
fn anchors_and_merge_keys_are_expanded() {
    let policy = yaml(
        "servers:\n  a: &base {npm: a, version: 1.0.0, tools: {t: read}}\n  b: {<<: *base, version: 2.0.0}\n",
    );
    let pins: Vec<String> = policy
        .servers
        .values()
        .map(|server| server.launch.to_string())
        .collect();
    assert_eq!(pins, ["npm a 1.0.0", "npm a 2.0.0"]);
}

#[test]
fn ordinary_values_are_not_taken_for_secrets() {
    let policy = yaml(&format!(
        "{FILES}    args: [--token, '${{T}}', --key-file, /etc/key, --no-password, localhost, 'postgres://app:${{PW}}@db/x', sk-learn-model-server-tools]
    env: {{ PROJECT_KEY: ACME, USE_TOKEN: 'true', AUTH: 'Bearer ${{T}}', TOKEN_URL: 'https://id.example/token' }}
    description: Uses bearer authentication\n"
    ));
    assert_eq!(policy.servers.values().next().unwrap().launch.args.len(), 8);
}

#[test]
fn the_documented_example_is_valid_and_reads_back_from_its_canonical_form() {
    let page =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/policy.md")).unwrap();
    let policy = yaml(page.split("```").nth(1).unwrap().trim_start_matches("yaml"));
    assert_eq!(policy.servers.len(), 4);
    let canonical = serde_json::to_vec(&policy).unwrap();
    assert_eq!(Policy::read(&canonical, Syntax::Json).unwrap(), policy);
    assert_eq!(
        serde_json::from_slice::<Policy>(&canonical).unwrap(),
        policy
    );
}
