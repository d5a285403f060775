//! `roster scan` and `roster policy import`.

use std::fs;

use mcp_roster_e2e::{Laptop, Org, assert_contains, tools};
use reqwest::Method;
use serde_json::{Map, Value, json};

fn npx(package: &str) -> Value {
    json!({"command": "npx", "args": ["-y", package]})
}

fn docs(version: &str) -> Value {
    json!({"npm": "@example/docs", "version": version, "tools": {"search": "read"}})
}

fn configure(laptop: &Laptop, servers: Value) {
    laptop.write(
        ".cursor/mcp.json",
        json!({"mcpServers": servers}).to_string(),
    );
}

/// Each entry's verdict by its key, from a scan that exits with `status`.
#[track_caller]
fn verdicts(laptop: &Laptop, status: i32) -> Value {
    let scanned = laptop.roster(&["scan", "--json"]).exits(status).json();
    let entries = scanned["entries"].as_array().unwrap().iter();
    entries
        .map(|entry| (entry["name"].as_str().unwrap(), entry["verdict"].clone()))
        .collect()
}

#[test]
fn scan_is_useful_with_no_registry_and_leaves_nothing_behind() {
    let laptop = Laptop::unenrolled();
    let token = json!({"command": "uvx", "args": ["notes"], "env": {"NOTES_TOKEN": "hunter2x"}});
    configure(
        &laptop,
        json!({"docs": npx("@example/docs@1.0.0"), "no\u{1b}[2Jtes": token}),
    );
    laptop.write(
        ".codex/config.toml",
        "[mcp_servers.tracker]\nurl = 'https://example.com/mcp'\nenabled = false",
    );
    assert_eq!(
        laptop.roster(&["scan"]).exits(0).stdout,
        r"Cursor (user): ~/.cursor/mcp.json
  docs            npm @example/docs 1.0.0
  no\u{1b}[2Jtes  pypi notes (not pinned)
                  ! literal secret in env.NOTES_TOKEN

Codex (user): ~/.codex/config.toml
  tracker         remote https://example.com/mcp (off)

3 servers in 2 config files: 1 not pinned, 1 with a literal secret.
This machine is not enrolled, so there are no verdicts. `roster policy import FILE…` drafts a policy from these files.
"
    );
    let scanned = laptop
        .roster(&["scan", ".cursor/mcp.json", "--json"])
        .exits(0)
        .json();
    let fields = [
        "host",
        "file",
        "name",
        "kind",
        "identifier",
        "version",
        "verdict",
    ];
    assert_eq!(
        json!(fields.map(|field| scanned["entries"][0].get(field).unwrap())),
        json!([
            "cursor",
            ".cursor/mcp.json",
            "docs",
            "npm",
            "@example/docs",
            "1.0.0",
            null
        ])
    );
    assert!(!laptop.state("").exists());
}

#[test]
fn entries_are_judged_by_what_they_launch_and_never_by_their_key() {
    let org = Org::start();
    let other =
        |number| json!({"npm": format!("p{number}"), "version": "1.0.0", "tools": {"a": "read"}});
    let mut servers: Map<_, _> = (1..120)
        .map(|number| (format!("a{number}"), other(number)))
        .collect();
    servers.insert("docs".into(), docs("1.0.0"));
    org.admin.publish(json!({"servers": servers}));
    let laptop = org.laptop();
    let shim = json!({"command": tools::roster(), "args": ["run", "docs"]});
    configure(
        &laptop,
        json!({"any": npx("@example/docs@1.0.0"), "shim": shim}),
    );
    assert_eq!(
        verdicts(&laptop, 0),
        json!({"any": "approved", "shim": "governed"})
    );

    configure(
        &laptop,
        json!({"docs": npx("other-pkg"), "old": npx("@example/docs@0.9.0")}),
    );
    let by_hand = json!({"servers": {"x": {"type": "http", "url": "http://127.0.0.1:9001/mcp"}}});
    laptop.write(".vscode/mcp.json", by_hand.to_string());
    assert_eq!(
        verdicts(&laptop, 3),
        json!({"docs": "unapproved", "old": "drifted", "x": "unapproved"})
    );
    assert_contains!(
        laptop.roster(&["scan"]).stdout,
        "version: expected 1.0.0, found 0.9.0"
    );

    org.admin.pin("docs", "0.9.0");
    assert_eq!(verdicts(&laptop, 3)["old"], "approved");
    org.registry.handle().kill();
    org.registry.handle().wait_for_exit();
    assert_eq!(verdicts(&laptop, 3)["old"], "approved");
}

#[test]
fn a_block_catches_whatever_a_command_line_names() {
    let org = Org::allowing("docs", docs("1.0.0"));
    for block in [
        json!({"npm": "@example/docs", "versions": "<1.0.0", "reason": "Leaks tokens"}),
        json!({"pypi": "bad-helper", "reason": "Malware"}),
        json!({"npm": "mcp-remote", "versions": "0.1.0", "reason": "Runs commands"}),
        json!({"url": "https://example.com/old", "reason": "Retired"}),
    ] {
        org.admin.request(Method::POST, "/v1/blocks", Some(block));
    }
    let laptop = org.laptop();
    configure(
        &laptop,
        json!({
            "pinned": npx("@example/docs@1.0.0"),
            "old": npx("@example/docs@0.9.0"),
            "beside": {"command": "uvx", "args": ["--with", "Bad_Helper", "notes"]},
            "bridge": {"command": "npx", "args": ["mcp-remote@0.1.0", "https://example.com/new"]},
            "remote": {"url": "https://example.com/old/mcp?key=hunter2x"},
        }),
    );
    assert_eq!(
        verdicts(&laptop, 3),
        json!({"pinned": "approved", "old": "blocked", "beside": "blocked", "bridge": "blocked", "remote": "blocked"})
    );
    let table = laptop.roster(&["scan"]).stdout;
    assert_contains!(table, "Leaks tokens");
    assert!(!table.contains("hunter2x"), "{table}");
}

#[test]
fn develop_covers_the_users_own_code_and_loopback_only() {
    let org = Org::start();
    let develop = json!({"paths": ["~/src/**"], "loopback": true});
    org.admin
        .publish(json!({"servers": {}, "profiles": {"everyone": {"develop": develop}}}));
    let laptop = org.laptop();
    let (own, other) = (
        laptop.write("src/a/index.js", ""),
        laptop.write("other.js", ""),
    );
    std::os::unix::fs::symlink(&other, own.with_file_name("link.js")).unwrap();
    let node = |args: Value| json!({"command": "node", "args": args});
    let mut servers = json!({
        "script": node(json!([own])),
        "project": {"command": "uv", "args": ["--directory", "${userHome}/src/a", "run", "serve"]},
        "folder": {"command": "pnpm", "args": ["dev"], "cwd": "~/src/a"},
        "loopback": {"url": "http://localhost:3000/mcp"},
    });
    configure(&laptop, servers.clone());
    let mut expected = json!({"script": "development", "project": "development", "folder": "development", "loopback": "development"});
    assert_eq!(verdicts(&laptop, 0), expected);

    for (key, entry) in [
        ("argument", node(json!([other, own]))),
        ("climbing", node(json!(["~/src/../other.js"]))),
        ("link", node(json!(["~/src/a/link.js"]))),
        (
            "installed",
            node(json!(["~/src/a/node_modules/other/index.js"])),
        ),
        (
            "package",
            json!({"command": "npx", "args": ["other"], "cwd": "~/src/a"}),
        ),
        ("remote", json!({"url": "https://example.com/mcp"})),
    ] {
        (servers[key], expected[key]) = (entry, "unapproved".into());
    }
    configure(&laptop, servers);
    assert_eq!(verdicts(&laptop, 3), expected);
}

#[test]
fn a_file_that_does_not_parse_is_reported_and_hides_no_other() {
    let laptop = Laptop::unenrolled();
    configure(&laptop, json!({"docs": npx("docs")}));
    let cut = "\u{feff}{\"mcpServers\":\r\n{\"a\":{\"command\":\"node\",";
    let file = laptop.write(".claude.json", cut);
    let scanned = laptop.roster(&["scan", "--json"]).exits(3).json();
    assert_eq!(scanned["entries"][0]["name"], "docs");
    assert_eq!(scanned["problems"][0]["file"], json!(file));
    for command in [&["scan"][..], &["policy", "import", ".cursor/mcp.json"]] {
        for (name, cause) in [
            (".claude.json", "not valid JSON"),
            ("none.json", "cannot read"),
        ] {
            let refused = laptop.roster(&[command, &[name]].concat()).exits(2);
            assert_contains!(refused.stderr, cause);
            assert!(!refused.stdout.contains("servers:"));
        }
    }
    assert_eq!(fs::read_to_string(file).unwrap(), cut);
}

#[test]
fn no_secret_and_no_variables_value_is_printed() {
    let org = Org::allowing(
        "tracker",
        json!({"url": "https://example.com/mcp", "tools": {"a": "read"}}),
    );
    let laptop = org.laptop().with_variable("TEAM", "hunter2z");
    configure(
        &laptop,
        json!({
            "a": {"url": "https://example.com/mcp?api_key=hunter2a&team=${env:TEAM}", "headers": {"X-Api-Key": "hunter2b"}},
            "b": {"url": "https://me:hunter2c@example.com/other"},
            "c": {"command": "sh", "args": ["-c", "DB_PASSWORD=hunter2d npx docs --token hunter2e"]},
            "d": {"command": "/opt/docs --password hunter2f"},
            "e": {"command": "docker", "args": ["run", "-e", "API_KEY=hunter2g", "docs", "mysql://me:hunter2h@db"]},
            "f": {"command": "npx", "args": ["mcp-remote", "https://example.com/a", "--header", "Authorization: Bearer hunter2i"]},
            "g": {"command": "uvx", "args": ["--index", "https://me:hunter2j@example.com/simple", "docs"]},
            "h": {"command": "npx", "args": ["git+https://me:hunter2k@example.com/docs.git"]},
            "i": {"command": "docs", "args": ["--config", r#"{"apiKey":"hunter2l"}"#], "env": {"TOKEN": "${TOKEN:-hunter2m}"}},
        }),
    );
    for command in [&["scan"][..], &["policy", "import"]] {
        for flags in [&[".cursor/mcp.json"][..], &[".cursor/mcp.json", "--json"]] {
            let finished = laptop.roster(&[command, flags].concat());
            let printed = finished.stdout + &finished.stderr;
            assert_contains!(printed, "example.com/mcp");
            assert!(!printed.contains("hunter2"), "{printed}");
        }
    }
    let scanned = laptop.roster(&["scan", "--json"]).json();
    for entry in scanned["entries"].as_array().unwrap() {
        assert_ne!(entry["secrets"], json!([]), "{entry}");
    }
}

#[test]
fn a_draft_points_out_paths_in_one_persons_home_folder() {
    let laptop = Laptop::unenrolled();
    for (folder, is_personal) in [
        ("/home/ada/notes", true),
        ("/Users/ada/notes", true),
        (r"C:\Users\ada\notes", true),
        ("/srv/notes", false),
    ] {
        let entry = json!({"command": "npx", "args": ["docs", folder], "env": {"NOTES": folder}});
        configure(&laptop, json!({"docs": entry}));
        let draft = laptop.roster(&["policy", "import", ".cursor/mcp.json"]);
        let draft = draft.exits(0).stdout;
        for key in ["args", "env"] {
            let note = format!("Check: `{key}` has a path in one person's home folder");
            assert_eq!(draft.contains(&note), is_personal, "{draft}");
        }
    }
}

#[test]
fn imported_draft_is_filled_checked_and_applied_and_then_approves_its_entries() {
    let org = Org::start();
    let desk = org.admin_desk();
    let tool = |name, read_only| json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": read_only}});
    let offered = [
        ("get_issue", true),
        ("get_secret", true),
        ("list", true),
        ("put", false),
    ];
    let catalogue = json!({"tools": offered.map(|(name, read_only)| tool(name, read_only))});
    let catalogue = desk.write("catalogue.json", catalogue.to_string());
    let config = json!({"mcpServers": {
        "My Tracker": {
            "command": tools::python(),
            "args": ["-I", "-S", tools::fixture("catalogue_server.py"), catalogue],
            "env": {"TOKEN": "hunter2x"},
        },
        "time": {"command": "uvx", "args": ["mcp-server-time"]},
    }});
    desk.write("app/.mcp.json", config.to_string());
    let permissions = json!({"allow": ["mcp__My_Tracker__get_*", "mcp__My_Tracker__put", "mcp__gone"], "deny": ["mcp__My_Tracker__*secret"]});
    desk.write(
        "app/.claude/settings.json",
        json!({"permissions": permissions}).to_string(),
    );

    let imported = desk.roster(&["policy", "import", "app/.mcp.json"]).exits(0);
    assert_contains!(imported.stderr, "do not have: mcp__gone");
    desk.write("roster.yaml", imported.stdout);
    assert_contains!(
        desk.roster(&["policy", "check", "roster.yaml"])
            .exits(2)
            .stderr,
        "lock --fill"
    );
    desk.roster(&["policy", "lock", "roster.yaml", "--fill"])
        .exits(0);
    let checked = desk
        .roster(&["policy", "check", "roster.yaml", "--json"])
        .exits(0)
        .json();
    let servers = &checked["policy"]["servers"];
    assert_eq!(
        servers["my-tracker"]["tools"],
        json!({"get_issue": "read", "get_secret": {"decision": "deny"}, "put": "write"})
    );
    assert_eq!(servers["my-tracker"]["env"], json!({"TOKEN": "${TOKEN}"}));
    assert_eq!(servers["time"]["tools"]["get_current_time"], "read");
    desk.roster(&["policy", "apply", "roster.yaml"]).exits(0);

    let laptop = org.laptop().with_variable("TOKEN", "a");
    assert_eq!(laptop.connect("my-tracker").tools(), ["get_issue", "put"]);
    configure(&laptop, config["mcpServers"].clone());
    assert_eq!(
        verdicts(&laptop, 3),
        json!({"My Tracker": "approved", "time": "drifted"})
    );
}
