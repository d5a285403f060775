//! Plays a small organisation's first minutes, and packs all that it stored. Its keys and tokens guard nothing else.

use std::{path::Path, time::Duration};

use mcp_roster_e2e::{Admin, HANDSHAKE, NpmMirror, Process, stub};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::stage::Stage;

const POLICY: &str = r#"# Kept in git.
settings: {npm_registry: "MIRROR", recheck: 12h}
servers:
  files:
    description: Files, déjà vu
    npm: roster-test-stub
    version: 1.0.0
    env: {MODE: "${MODE:-quiet}"}
    risk: [private_data]
    tools:
      describe: read
      echo: {access: read, arguments: {text: {not_matches: secret}}}
      misbehave: {access: write, decision: ask}
  mail: {connector: Mail, tools: {search: read}}
profiles:
  everyone: {servers: {files: [echo]}}
  platform: {groups: [platform], servers: {files: read}, develop: {loopback: true}}
guards:
  - {name: no-secrets, actions: [read, write], paths: ["**/.env"], decision: deny}
"#;

const HOST_FILE: &str = r#"{"mcpServers": {
  "files": {"command": "npx", "args": ["-y", "roster-test-stub@1.0.0"]},
  "stray": {"command": "npx", "args": ["stray@2.0.0"]}
}}
"#;

const ROUTES: [&str; 11] = [
    "/v1/audit",
    "/v1/blocks",
    "/v1/devices",
    "/v1/exceptions",
    "/v1/invites",
    "/v1/policy",
    "/v1/review/shadow",
    "/v1/review/who?server=files",
    "/v1/revisions",
    "/v1/revisions/1",
    "/v1/tokens",
];

const PACK: &str = r#"
    cd "$2" && sha384sum -- *.sql >/srv/postgres.sha384
    cd /srv && rm -rf dev/.npm dev/stub.jsonl
    if grep -rlF -e "$HOME" -e "${2%/e2e/*}" -e /tmp/ -e /root/ -e /home/ data dev >&2; then exit 1; fi
    tar -czf "$1" --owner=0 --group=0 --numeric-owner answers.json backup data dev postgres.sha384
"#;

pub fn make(archive: &Path) {
    let (stage, mirror) = (
        Stage::new(Duration::ZERO),
        NpmMirror::with_versions(&["1.0.0"]),
    );
    let (registry, admin) = stage.registry(&[]);
    let post = |route, body| admin.request(Method::POST, route, Some(body));
    admin.publish(
        json!({"servers": {"gone": {"pypi": "gone", "version": "1.0", "tools": {"a": "read"}}}}),
    );
    post("/v1/tokens", json!({"name": "reviews", "role": "auditor"}));
    post(
        "/v1/blocks",
        json!({"npm": "left-pad", "versions": "<2", "reason": "An example"}),
    );
    let invite = post(
        "/v1/invites",
        json!({"user": "dev@example.com", "groups": ["platform"]}),
    );
    stage.roster(&format!("enroll {}", invite["invite"].as_str().unwrap()));
    stage.operate(&["rotate-key"]);

    let address = mirror.settings()["npm_registry"].take();
    stage.write(
        "dev/roster.yaml",
        &POLICY.replace("MIRROR", address.as_str().unwrap()),
    );
    stage.roster(&format!(
        "admin login {} --token-file /srv/data/admin.token",
        admin.url
    ));
    stage.roster("policy lock --yes roster.yaml");
    stage.roster("policy apply --yes roster.yaml");
    stage.roster("sync --install");
    stage.roster("request mail --reason Searching");
    stage.roster("admin exception grant 1 --until 7d");
    stage.roster("request files/misbehave --reason Testing");

    stage.write("dev/.claude.json", HOST_FILE);
    stage.roster("sync");
    stage.roster("adopt --yes");
    let shim = Process::spawn(stage.roster_command("run files"));
    let host = stage.laptop.host(shim, HANDSHAKE).greeted();
    stub::assert_serves(&host);
    host.leave().exits(0);
    stage.roster("sync");

    let status = stage.roster("status --json").json();
    let status = [
        "device",
        "user",
        "groups",
        "revision",
        "expires_at",
        "servers",
        "exceptions",
    ]
    .map(|key| (key, status[key].clone()));
    let answers = json!({
        "url": admin.url,
        "routes": Value::from_iter(ROUTES.map(|route| (route, answer(&admin, route)))),
        "status": Value::from_iter(status),
        "host_file": HOST_FILE,
    });
    stage.write("answers.json", &format!("{answers:#}\n"));
    registry.descendants()[0].signal(Signal::TERM);
    registry.handle().wait_for_exit();
    stage.operate(&["backup", "/srv/backup"]);
    let steps = Path::new(env!("CARGO_MANIFEST_DIR")).join("../migrations/postgres");
    stage.shell(PACK, &[archive, &steps]);
}

/// Of a review only the rows, since the rest says when it was asked.
pub fn answer(admin: &Admin, route: &str) -> Value {
    let mut answer = admin.get(route);
    match route.starts_with("/v1/review/") {
        true => answer["rows"].take(),
        false => answer,
    }
}
