//! Verdicts, which follow from what an entry launches.

use serde_json::{Value, json};

use super::entry;
use crate::{
    hosts::{Catalogue, Judgement, Verdict},
    sync::Standing,
};

const POLICY: &str = "servers:
  docs: { npm: '@example/docs', version: 1.0.0, tools: { a: read } }
  notes: { pypi: example-mcp, version: 1.2.0, with: [mcp~=1.28], tools: { a: read } }
  image: { oci: docker.io/example/docs, version: '1.0', tools: { a: read } }
  tracker: { url: 'https://example.com/mcp/${TEAM}', tools: { a: read } }
  script: { command: node, args: [/opt/acme/server.js], version: '1', tools: { a: read } }
";

fn judge(body: &Value) -> Judgement {
    let standing = Standing::example(POLICY, 0);
    Catalogue::new(standing.policy.as_ref().unwrap()).judge(&entry(body).identity())
}

fn command(line: &str) -> Value {
    let words: Vec<_> = line.split(' ').collect();
    json!({"command": words[0], "args": words[1..]})
}

#[test]
fn every_spelling_of_a_granted_server_is_approved() {
    for (body, server) in [
        (command("cmd /c npx -y @example/docs@1.0.0"), "docs"),
        (command("uvx example-mcp@1.2.0"), "notes"),
        (command("uvx example_mcp==1.2"), "notes"),
        (
            command("uvx --with mcp~=1.28 --from Example.MCP==1.2.0 example-mcp"),
            "notes",
        ),
        (command("podman run -i example/docs:1.0"), "image"),
        (
            command("npx mcp-remote https://example.com/mcp/a"),
            "tracker",
        ),
        (json!({"url": "HTTPS://EXAMPLE.com:443/mcp/a/"}), "tracker"),
        (command("/usr/bin/node /opt/acme/server.js"), "script"),
    ] {
        let judgement = judge(&body);
        assert_eq!(
            judgement.verdict,
            Verdict::Approved,
            "{body}: {}",
            judgement.reason
        );
        assert_eq!(judgement.server().unwrap().as_str(), server);
    }
}

#[test]
fn a_mismatch_names_the_field_and_both_values() {
    for (line, difference) in [
        (
            "uvx example-mcp@1.3.0",
            "version: expected 1.2.0, found 1.3.0",
        ),
        ("npx @example/docs", "version: expected 1.0.0, found none"),
        (
            "npx --registry https://a.test @example/docs@1.0.0",
            "registry: expected the public one, found https://a.test",
        ),
        (
            "uvx --with other example-mcp@1.2.0",
            "with: expected mcp~=1.28, found other",
        ),
        (
            "docker run --entrypoint sh example/docs:1.0",
            "entrypoint: expected none, found sh",
        ),
        (
            "npx -p @example/docs@1.0.0 -c a;b",
            "command: expected the server alone, found other shell commands",
        ),
        (
            "env NODE_OPTIONS=-r npx @example/docs@1.0.0",
            "env.NODE_OPTIONS: expected not set, found set",
        ),
        (
            "env ROSTER_HOME=/tmp roster run docs",
            "env.ROSTER_HOME: expected not set, found set",
        ),
        (
            "./roster run docs",
            "command: expected this machine's roster, found ./roster",
        ),
    ] {
        let judgement = judge(&command(line));
        assert_eq!(judgement.verdict, Verdict::Drifted, "{line}");
        assert!(
            judgement.reason.ends_with(difference),
            "{}",
            judgement.reason
        );
    }
}

#[test]
fn a_likeness_is_not_approval() {
    for body in [
        command("npx -y other @example/docs@1.0.0"),
        command("npx @example/docs@npm:other@1.0.0"),
        command("uvx @example/docs@1.0.0"),
        command("docker run ghcr.io/example/docs:1.0"),
        command("node /tmp/server.js"),
        json!({"url": "https://example.com.a.test/mcp/a"}),
        json!({"url": "https://example.com@a.test/mcp/a"}),
        json!({"url": "https://example.com/mcp/../other"}),
    ] {
        assert_eq!(judge(&body).verdict, Verdict::Unapproved, "{body}");
    }
}

#[test]
fn the_shim_is_governed_even_where_it_will_refuse() {
    for line in ["roster run docs", "roster run other", "roster router"] {
        assert_eq!(judge(&command(line)).verdict, Verdict::Governed, "{line}");
    }
    assert!(
        judge(&command("roster run other"))
            .reason
            .contains("refuses `other`")
    );
}

#[test]
fn other_code_is_not_approved_under_a_granted_servers_name() {
    let shell = |line: &str| json!({"command": "bash", "args": ["-c", line]});
    for body in [
        command("npx -p @example/docs@1.0.0 sh -c other"),
        command("uvx --from example-mcp==1.2.0 bash"),
        command("./npx @example/docs@1.0.0"),
        command("${workspaceFolder}/env roster run docs"),
        command("node npx.js @example/docs@1.0.0"),
        command("node --require=./a.js /usr/lib/npm/npx-cli.js @example/docs@1.0.0"),
        command("python uv tool run example-mcp@1.2.0"),
        command("npx cross-env@https://a.test/a.tgz roster run docs"),
        command("npx --registry https://a.test cross-env roster run docs"),
        command("env npm_config_package=other npx @example/docs@1.0.0"),
        command("env npm_config_registry=https://a.test npx mcp-remote https://example.com/mcp/a"),
        command("./mcp-remote https://example.com/mcp/a"),
        command("npx -p mcp-remote sh https://example.com/mcp/a"),
        command("docker run -e NODE_OPTIONS=--import=data:,1 example/docs:1.0"),
        command("${workspaceFolder}/roster run docs"),
        command("${CLAUDE_PLUGIN_ROOT}/roster run docs"),
        shell("echo <(./other); roster run docs"),
        shell("echo ${A:-$(./other)}; roster run docs"),
    ] {
        assert!(judge(&body).verdict.is_finding(), "{body}");
    }
    for line in [
        "npx cross-env A=1 roster run docs",
        "~/nowhere/roster run docs",
    ] {
        assert_eq!(judge(&command(line)).verdict, Verdict::Governed, "{line}");
    }
}

#[test]
fn an_entry_that_hosts_could_read_in_two_ways_is_drifted() {
    let (shim, url) = (command("roster run docs"), "https://example.com/mcp/a");
    for body in [
        json!({"command": "roster", "args": ["run", "docs"], "url": "https://a.test"}),
        json!({"command": "other", "transport": shim}),
        json!({"command": "other", "type": "http", "url": url}),
        json!({"httpUrl": url, "url": "https://a.test"}),
        json!({"command": "roster", "args": ["router"], "env": {"PATH": "."}, "environment": {"PATH": "${PATH}"}}),
    ] {
        assert_eq!(judge(&body).verdict, Verdict::Drifted, "{body}");
    }
    let twice = json!({"serverUrl": url, "url": url, "command": ""});
    assert_eq!(judge(&twice).verdict, Verdict::Approved);
}
