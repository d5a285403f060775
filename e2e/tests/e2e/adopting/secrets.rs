//! No secret or expanded variable is shown, or added to a file.

use mcp_roster_e2e::assert_contains;
use serde_json::json;

use super::{docs, granted, npx, servers, text};

const LITERALS: [&str; 10] = [
    "L0ne!",
    "moved-hunter",
    "kept-hunter",
    "flag-hunter",
    "left-hunter",
    "header-hunter",
    "query-hunter",
    "password-hunter",
    "comment-hunter",
    "bare-hunter2",
];
const EXPANDED: &str = "from-the-environment";

#[test]
fn no_output_has_a_secret_and_no_rewrite_adds_one() {
    let server =
        docs(json!({"args": ["--connect", "${DOCS_KEY}"], "env": {"DOCS_TOKEN": "${DOCS_TOKEN}"}}));
    let (_org, laptop) = granted(json!({"docs": server}));
    let laptop = laptop
        .with_variable("DOCS_TOKEN", EXPANDED)
        .with_variable("DOCS_KEY", EXPANDED);
    let mut moved = npx(&["--connect", "moved-hunter"]);
    moved["env"] = json!({"DOCS_TOKEN": "kept-hunter"});
    let mut left = npx(&["--api-key=flag-hunter", "bare-hunter2"]);
    left["env"] = json!({"OTHER": "left-hunter"});
    let entries = json!({
        "moved": moved,
        "passed": npx(&["--connect", "${env:DOCS_KEY}"]),
        "remote": {"url": "https://example.com/mcp?key=query-hunter", "headers": {"X-Own": "header-hunter"}},
        "database": {"command": "npx", "args": ["@modelcontextprotocol/db", "postgres://me:password-hunter@db.example.com/a", "L0ne!"]},
        "zleft": left,
    });
    let before = servers(entries).replace("\"moved\": {", "// token: comment-hunter\n\"moved\": {");
    let file = laptop.write(".cursor/mcp.json", &before);

    let diff = laptop.roster(&["adopt", "--dry-run"]).stdout;
    assert_contains!(diff, "\"@modelcontextprotocol/db\"");
    let steps: [&[&str]; 8] = [
        &["doctor"],
        &["adopt"],
        &["adopt", "--dry-run"],
        &["adopt", "--yes"],
        &["doctor"],
        &["adopt", "--undo", "--dry-run"],
        &["adopt", "--undo", "--yes"],
        &["adopt", "--yes", "--add", "docs"],
    ];
    for form in [&[][..], &["--json"]] {
        for step in steps {
            let told = laptop.roster(&[step, form].concat());
            let (told, now) = (told.stdout + &told.stderr, text(&file));
            assert!(told.contains("mcp.json"), "{step:?}: {told}");
            for secret in LITERALS.into_iter().chain([EXPANDED]) {
                assert!(!told.contains(secret), "{secret} in {step:?}: {told}");
                assert!(
                    now.matches(secret).count() <= before.matches(secret).count(),
                    "{secret} after {step:?}: {now}"
                );
            }
        }
        assert!(text(&file).contains(r#""DOCS_KEY": "moved-hunter""#));
        laptop.roster(&["adopt", "--undo", "--yes"]).exits(0);
        assert_eq!(text(&file), before);
    }
}
