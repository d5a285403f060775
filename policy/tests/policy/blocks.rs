//! What a block catches.

use mcp_roster_policy::{Artifact, Block, Blocks, wire::BlockRequest};
use serde_json::{Value, json};

use crate::yaml;

pub fn block(request: Value) -> Result<Block, String> {
    Block::try_from(&serde_json::from_value::<BlockRequest>(request).unwrap())
}

fn blocks(request: Value) -> Blocks {
    Blocks::from_iter([block(request).unwrap()])
}

#[test]
fn a_bare_version_is_exact_and_a_range_includes_prereleases() {
    let cases: [(&str, &str, &[&str], &[&str]); 11] = [
        (
            "npm",
            "1.2.3",
            &["1.2.3", "1.2.3+build"],
            &["1.2.4", "1.9.0", "1.2.3-rc.1"],
        ),
        (
            "npm",
            ">=1.2.0 <1.4.1",
            &["1.2.0", "1.3.0-beta.1", "1.4.1-rc.1"],
            &["1.1.9", "1.4.1"],
        ),
        ("npm", ">= 1.2.0, < 1.10.0", &["1.9.0"], &["1.10.0"]),
        ("npm", "^0.2.1", &["0.2.9-rc.1"], &["0.3.0", "0.2.0"]),
        ("npm", "1.x || v3.0.0", &["1.7.0", "3.0.0"], &["2.0.0"]),
        ("npm", "1.0.1, 1.0.3", &["1.0.1", "1.0.3"], &["1.0.2"]),
        ("npm", "1.0.0 - 1.2.0", &["1.2.0", "latest"], &["1.2.1"]),
        ("pypi", "1.2", &["1.2", "1.2.0"], &["1.2.1"]),
        (
            "pypi",
            ">=1.2,<1.4.1",
            &["1.3a1", "1.4.1rc1"],
            &["1.4.1", "1.1"],
        ),
        ("oci", "stable", &["stable"], &["edge"]),
        ("oci", "<1.4.1", &["1.4.0", "v1.0.0", "latest"], &["1.4.1"]),
    ];
    for (kind, range, caught, spared) in cases {
        let blocks = blocks(json!({kind: "name", "versions": range}));
        let catches = |version| {
            let artifact = match kind {
                "npm" => Artifact::Npm("name", version),
                "pypi" => Artifact::Pypi("name", version),
                _ => Artifact::Oci("name", version),
            };
            blocks.find(artifact).is_some()
        };
        assert!(catches(None), "{range} spares an unknown version");
        for version in caught.iter().chain(spared) {
            assert_eq!(
                catches(Some(version)),
                caught.contains(version),
                "{kind} {range}: {version}"
            );
        }
    }
}

#[test]
fn a_block_catches_an_entry_however_it_is_spelt() {
    let (npm, pypi) = (
        json!({"npm": "@Acme/Mail", "versions": "<2"}),
        json!({"pypi": "Acme_Mail"}),
    );
    let (oci, url) = (
        json!({"oci": "redis"}),
        json!({"url": "https://MCP.example.com:443/v1/"}),
    );
    for (request, entry, is_caught) in [
        (&npm, "npm: '@acme/mail', version: 1.0.0", true),
        (&npm, "npm: '@acme/mail', version: 2.0.0", false),
        (&npm, "npm: '@acme/mail-extra', version: 1.0.0", false),
        (
            &npm,
            "command: npx, version: 1, args: [-y, '@acme/mail@1.0.0']",
            true,
        ),
        (
            &npm,
            "command: /usr/bin/npx, version: 1, args: ['--package=@acme/mail', mail]",
            true,
        ),
        (
            &npm,
            "command: npx, version: 1, args: [-y, '@acme/mail@2.0.0']",
            false,
        ),
        (
            &npm,
            "command: /opt/search, version: 1, args: ['@acme/mail']",
            false,
        ),
        (&pypi, "pypi: acme.mail, version: '1.0'", true),
        (&pypi, "npm: acme-mail, version: 1.0.0", false),
        (
            &pypi,
            "command: uvx, version: 1, args: ['acme-mail[smtp]==1.0']",
            true,
        ),
        (&oci, "oci: docker.io/library/redis, version: '7'", true),
        (&oci, "oci: ghcr.io/library/redis, version: '7'", false),
        (
            &oci,
            "command: docker, version: 1, args: [run, -i, 'redis:7']",
            true,
        ),
        (&url, "url: 'https://mcp.example.com/v1'", true),
        (&url, "url: 'https://mcp.example.com./V1//sse?a=b'", true),
        (&url, "url: 'https://mcp.example.com/%76%31/mcp'", true),
        (&url, "url: 'https://mcp.example.com/${API}/mcp'", true),
        (&url, "url: 'https://mcp.example.com/v10'", false),
        (
            &url,
            "url: 'https://mcp.example.com.other.example/v1'",
            false,
        ),
        (
            &url,
            "npm: mcp-remote, version: 1.0.0, args: ['https://mcp.example.com/v1/sse']",
            true,
        ),
        (
            &url,
            "npm: bridge, version: 1.0.0, env: {TO: '${TO:-https://mcp.example.com/v1}'}",
            true,
        ),
        (
            &url,
            "npm: mcp-remote, version: 1.0.0, args: ['https://mcp.example.com/v2']",
            false,
        ),
    ] {
        let policy = yaml(&format!(
            "servers: {{any: {{{entry}, tools: {{a: read}}}}}}"
        ));
        let hits = policy.hits(&blocks(request.clone()), |_| None);
        assert_eq!(!hits.is_empty(), is_caught, "{request}: {entry}");
    }
}

#[test]
fn a_block_that_might_catch_nothing_by_mistake_is_refused() {
    for (request, cause) in [
        (json!({}), "exactly one"),
        (json!({"npm": "a", "pypi": "a"}), "exactly one"),
        (json!({"npm": "left-pad@1.3.0"}), "goes under `versions`"),
        (json!({"oci": "redis:7"}), "goes under `versions`"),
        (
            json!({"npm": "a", "versions": "latest"}),
            "not a version or a range",
        ),
        (
            json!({"npm": "a", "versions": ""}),
            "not a version or a range",
        ),
        (json!({"npm": "left\u{200b}-pad"}), "invisible"),
        (json!({"url": "mcp.example.com"}), "an origin"),
        (json!({"url": "https://*.example.com"}), "an origin"),
        (
            json!({"url": "https://example.com", "versions": "1"}),
            "no `versions`",
        ),
        (
            json!({"npm": "a", "reason": "x".repeat(501)}),
            "limit of 500",
        ),
    ] {
        let fault = block(request.clone()).unwrap_err();
        assert!(fault.contains(cause), "{request}: {fault}");
    }
}
