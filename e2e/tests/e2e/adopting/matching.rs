//! What an entry becomes, and what stops that.

use mcp_roster_e2e::{Laptop, assert_contains};
use serde_json::{Value, json};

use super::{DOCS, data, docs, granted, npx, roster, servers, text};

/// Adopts one entry of Cursor's, twice. Gives what it became, or its leftovers.
#[track_caller]
fn adopted(laptop: &Laptop, entry: &Value) -> Result<Value, String> {
    let before = servers(json!({"mine": entry}));
    let file = laptop.write(".cursor/mcp.json", &before);
    let adopt = || laptop.roster(&["adopt", "--yes", "--json", file.to_str().unwrap()]);
    let first = adopt();
    if first.code == Some(3) {
        assert_eq!(text(&file), before);
        return Err(first.json()["entries"][0]["leftovers"].to_string());
    }
    first.exits(0);
    let second = adopt().exits(0).json();
    assert_eq!(
        (&second["files"], &second["entries"][0]["verdict"]),
        (&json!([]), &json!("governed"))
    );
    let entry = data(&file)["mcpServers"]["mine"].clone();
    assert_eq!(entry["command"], roster());
    Ok(entry)
}

#[track_caller]
fn assert_left(laptop: &Laptop, entry: &Value, leftover: &str) {
    assert_contains!(adopted(laptop, entry).unwrap_err(), leftover);
}

fn with(mut entry: Value, key: &str, value: Value) -> Value {
    entry[key] = value;
    entry
}

#[test]
fn arguments_move_into_variables_however_flags_are_ordered_or_joined() {
    let args = json!(["--db=${DB:-a.db}", "--port", "${PORT:-80}", "--safe"]);
    let (_org, laptop) = granted(json!({"docs": docs(json!({"args": args}))}));
    let env = |args: &[&str]| adopted(&laptop, &npx(args)).unwrap()["env"].clone();
    assert_eq!(
        env(&["--port=1", "--db", "${env:D}/x"]),
        json!({"PORT": "1", "DB": "${env:D}/x"})
    );
    assert_eq!(env(&["--safe", "--port", "2"]), json!({"PORT": "2"}));
    assert_eq!(env(&[]), Value::Null);
    assert_left(&laptop, &npx(&["/work"]), "`/work`");
    assert_left(&laptop, &npx(&["--safe=false"]), "`--safe`");
    assert_left(&laptop, &npx(&["--port", "1", "--port", "2"]), "`--port`");
    assert_left(
        &laptop,
        &with(npx(&["--port", "1"]), "env", json!({"PORT": "2"})),
        "`PORT`, since it has two",
    );
}

#[test]
fn another_subcommand_is_not_taken_for_a_value() {
    let (_org, laptop) = granted(json!({"docs": docs(json!({"args": ["serve", "${DIR:-.}"]}))}));
    assert_eq!(
        adopted(&laptop, &npx(&["serve", "/a"])).unwrap()["env"],
        json!({"DIR": "/a"})
    );
    assert_left(&laptop, &npx(&["browse"]), "`browse`");
}

#[test]
fn variables_are_kept_renamed_passed_on_or_named() {
    let env = json!({"TOKEN": "${DOCS_TOKEN}", "MODE": "strict"});
    let (_org, laptop) = granted(json!({"docs": docs(json!({"env": env}))}));
    let entry = |env| with(npx(&[]), "env", env);
    let env = |env| adopted(&laptop, &entry(env)).unwrap()["env"].clone();
    assert_eq!(
        env(json!({"TOKEN": "${input:t}", "MODE": "strict", "TZ": "UTC"})),
        json!({"DOCS_TOKEN": "${input:t}", "TZ": "UTC"})
    );
    assert_eq!(env(json!({})), json!({"DOCS_TOKEN": "${env:DOCS_TOKEN}"}));
    for name in ["READ_ONLY", "MODE", "NODE_OPTIONS", "PATH"] {
        assert_left(
            &laptop,
            &entry(json!({name: "1"})),
            &format!("the variable `{name}`"),
        );
    }
    assert_left(
        &laptop,
        &with(npx(&[]), "envFile", json!(".env")),
        "envFile",
    );
}

#[test]
fn what_only_a_shell_would_do_is_not_lost() {
    let (_org, laptop) = granted(json!({"docs": docs(json!({"args": ["${DIR}"]}))}));
    let shell = |rest: &str| json!({"command": "sh", "args": ["-c", format!("npx {DOCS} {rest}")]});
    assert_eq!(
        adopted(&laptop, &shell("$WORK/a")).unwrap()["env"],
        json!({"DIR": "${env:WORK}/a"})
    );
    assert_left(&laptop, &shell("~/a"), "only its shell");
    let by_env =
        json!({"command": "/usr/bin/env", "args": ["bash", "-c", format!("npx {DOCS} ~/a")]});
    assert_left(&laptop, &by_env, "only its shell");
    let windows = json!({"command": "cmd", "args": ["/c", "npx", "-y", DOCS, "C:\\My Files"]});
    assert_eq!(
        adopted(&laptop, &windows).unwrap()["env"],
        json!({"DIR": "C:\\My Files"})
    );
}

#[test]
fn extra_arguments_follow_the_shims_where_the_policy_allows_them() {
    let (_org, laptop) =
        granted(json!({"docs": docs(json!({"args": ["${DIR}"], "extra_args": true}))}));
    let entry = adopted(&laptop, &npx(&["/a", "--read-only"])).unwrap();
    assert_eq!(entry["args"], json!(["run", "docs", "--", "--read-only"]));
    assert_left(&laptop, &npx(&["--exclude", "/a"]), "`--exclude`");
}

#[test]
fn of_two_grants_of_one_package_the_one_that_fits_is_taken() {
    let (_org, laptop) =
        granted(json!({"all": docs(json!({})), "reader": docs(json!({"args": ["--read-only"]}))}));
    assert_eq!(
        adopted(&laptop, &npx(&["--read-only"])).unwrap()["args"],
        json!(["run", "reader"])
    );
    assert_eq!(
        adopted(&laptop, &npx(&[])).unwrap()["args"],
        json!(["run", "all"])
    );
}

#[test]
fn every_spelling_of_a_package_is_adopted_and_a_wider_install_is_not() {
    let (_org, laptop) = granted(json!({"ex": {"pypi": "example-mcp", "version": "1.2.0"}}));
    let uvx = |args: &[&str]| json!({"command": "uvx", "args": args});
    for args in [
        &["example_mcp==1.2.0"][..],
        &["--from", "Example.MCP==1.1.0", "example-mcp"],
    ] {
        assert_eq!(
            adopted(&laptop, &uvx(args)).unwrap()["args"],
            json!(["run", "ex"])
        );
    }
    assert_left(
        &laptop,
        &uvx(&["--with", "mcp~=1.28", "example-mcp"]),
        "`with`",
    );
}

#[test]
fn a_containers_mounts_and_variables_are_matched_too() {
    let server = json!({"oci": "ghcr.io/example/docs", "version": "1.0.0", "container": ["-v", "${DIR}:/data"], "env": {"TOKEN": "${TOKEN}"}});
    let (_org, laptop) = granted(json!({"docs": server}));
    let docker = |flags: &[&str]| json!({"command": "docker", "args": ([&["run", "-i", "--rm"], flags, &["ghcr.io/example/docs"]].concat())});
    let entry = with(
        docker(&["--volume=C:\\a:/data", "-e", "TOKEN"]),
        "env",
        json!({"TOKEN": "${input:t}"}),
    );
    assert_eq!(
        adopted(&laptop, &entry).unwrap()["env"],
        json!({"DIR": "C:\\a", "TOKEN": "${input:t}"})
    );
    assert_left(&laptop, &docker(&["-v", "/a:/data:ro"]), "`-v`");
    assert_left(&laptop, &docker(&["--network", "none"]), "`--network`");
    assert_left(&laptop, &docker(&["-e", "READ_ONLY=1"]), "`READ_ONLY`");
}

#[test]
fn a_remote_entry_becomes_a_shim_with_its_headers_as_variables() {
    let server = json!({"url": "https://mcp.example.com/${TEAM}/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}});
    let (_org, laptop) = granted(json!({"tracker": server}));
    let url = "https://mcp.example.com/blue/mcp";
    let entry = json!({"type": "http", "url": url, "headers": {"authorization": "Bearer ${env:MINE}"}, "timeout": 5});
    let env = json!({"TEAM": "blue", "TOKEN": "${env:MINE}"});
    let expected = json!({"type": "stdio", "command": roster(), "args": ["run", "tracker"], "env": env, "timeout": 5});
    assert_eq!(adopted(&laptop, &entry).unwrap(), expected);

    let bridge = json!({"command": "npx", "args": ["mcp-remote", url, "--header", "Authorization:${AUTH}"], "env": {"AUTH": "Bearer ${env:MINE}"}});
    assert_eq!(adopted(&laptop, &bridge).unwrap()["env"], env);
    assert_left(
        &laptop,
        &json!({"url": url, "headers": {"X-MCP-Readonly": "true"}}),
        "`X-MCP-Readonly`",
    );
    assert_left(
        &laptop,
        &json!({"url": format!("{url}?read_only=true")}),
        "`read_only`",
    );
    assert_left(
        &laptop,
        &json!({"url": url, "auth": {"scopes": ["read"]}}),
        "`auth`",
    );
}

#[test]
fn a_redirected_or_stranded_shim_is_repaired() {
    let (_org, laptop) = granted(json!({"docs": docs(json!({}))}));
    let redirected = json!({"command": roster(), "args": ["run", "docs"], "env": {"ROSTER_HOME": "/elsewhere", "TZ": "UTC"}});
    assert_eq!(
        adopted(&laptop, &redirected).unwrap()["env"],
        json!({"TZ": "UTC"})
    );
    let stranded = json!({"command": "/moved/away/roster", "args": ["run", "docs"]});
    assert_eq!(
        adopted(&laptop, &stranded).unwrap()["args"],
        json!(["run", "docs"])
    );
}

#[test]
fn what_is_around_a_shim_is_named_and_not_dropped() {
    let (_org, laptop) = granted(json!({"docs": docs(json!({}))}));
    let confined = json!({"command": "sudo", "args": ["-u", "reader", "roster", "run", "docs"]});
    assert_left(&laptop, &confined, "`sudo` around it");
    let both = json!({"command": "roster", "args": ["run", "docs"], "url": "https://a.test"});
    assert_left(&laptop, &both, "a second command, address");
}

#[test]
fn an_entry_that_only_narrows_another_stays_and_one_that_redirects_it_goes() {
    let (_org, laptop) = granted(json!({"docs": docs(json!({}))}));
    let narrowing = json!({"excludeTools": ["send"]});
    let entries = json!({"mail": narrowing, "docs": {"env": {"NODE_OPTIONS": "-r ./a.js"}}});
    let file = laptop.write(".gemini/settings.json", servers(entries));
    laptop
        .roster(&["adopt", "--yes", file.to_str().unwrap()])
        .exits(0);
    assert_eq!(data(&file)["mcpServers"], json!({"mail": narrowing}));
}
