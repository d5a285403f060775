//! The watcher's decisions, on snapshots that are written by hand.

use std::path::Path;

use serde_json::{Value, json};

use super::{
    configs::Known,
    decision::{Action, decide},
    running::{CommandLine, Id, Running},
};
use crate::{
    clock,
    hosts::{Catalogue, ConfigFile, Host, Identity, Kind, Scope},
    sync::Standing,
};

use Action::{Report, Stop};

const POLICY: &str = "
servers:
  files: {npm: files, version: 2.0.0, extra_args: true, tools: {read: read}}
profiles:
  all: {servers: {files: all}, develop: {paths: ['/project/mine/**']}}
";

#[test]
fn a_process_is_stopped_in_each_form_that_its_launcher_gives_it() {
    for (entry, line) in [
        (
            "npx -y evil@1.0.0 --port 1",
            "node|/usr/lib/node_modules/npm/bin/npx-cli.js|-y|evil@1.0.0|--port|1",
        ),
        ("npx -y evil --key=${KEY}", "npm exec evil --key=it's|||"),
        ("npx -y evil", "/bin/sh|/opt/bin/npx|-y|evil"),
        ("cmd /c npx -y evil", "npx|-y|evil"),
        ("npx -y files@1.0.0", "npm exec files@1.0.0"),
        (
            "npx mcp-remote https://evil.example/${ID}",
            "npm exec mcp-remote https://evil.example/7",
        ),
        ("npx -y tsx server.ts", "npm exec tsx server.ts||"),
        ("uvx Evil_Server", "/usr/bin/uv|tool|uvx|Evil_Server"),
        (
            "docker run -i --rm evil/image:1",
            "docker|run|-i|--rm|evil/image:1",
        ),
        (
            "evil-server ${workspaceFolder}",
            "node|/usr/bin/evil-server|/project",
        ),
        (
            "env A=b python ~/server.py ${DIR}",
            "/usr/bin/python3.12|/home/me/server.py|/a b",
        ),
        ("./bin/server", "./bin/server"),
    ] {
        assert_eq!(
            decisions(&[entry], &[process(1, line)]),
            [(1, Stop)],
            "{entry}"
        );
    }
}

#[test]
fn a_process_that_no_entry_starts_is_never_stopped() {
    for (entry, line, expected) in [
        ("npx -y evil", "vim|evil|npx|-y|evil", None),
        ("npx -y evil", "npm install evil", None),
        ("npx -y evil", "bash|-c|make; npx -y evil", None),
        ("npx nx mcp", "npm exec nx build", Some(Report)),
        ("npx -y evil", "npm exec other-mcp", Some(Report)),
        ("npx -y evil", "python3|/srv/mcp_server.py", Some(Report)),
        ("npx -y evil", "npm exec files@1.0.0", Some(Report)),
        ("bash", "bash", None),
        ("node ${ROOT}/index.js", "node|/app/index.js", None),
        ("python -m ${MODULE}", "python|-m|http.server", None),
        ("${BIN}/server", "/usr/bin/server", None),
        ("/opt/a/server", "/opt/b/server", None),
        ("roster run files", "roster|run|files", None),
    ] {
        let expected = Vec::from_iter(expected.map(|action| (1, action)));
        assert_eq!(decisions(&[entry], &[process(1, line)]), expected, "{line}");
    }
}

#[test]
fn a_plain_command_counts_only_in_its_project_and_off_a_terminal() {
    let server = || process(1, "node|index.js");
    assert_eq!(decisions(&["node index.js"], &[server()]), [(1, Stop)]);
    for other in [
        Running {
            folder: Some("/another".into()),
            ..server()
        },
        Running {
            reads_terminal: true,
            ..server()
        },
        Running {
            is_out_of_reach: true,
            ..server()
        },
    ] {
        assert_eq!(decisions(&["node index.js"], &[other]), []);
    }
}

#[test]
fn another_use_of_an_entrys_package_or_image_is_not_stopped() {
    let at_a_terminal = Running {
        reads_terminal: true,
        ..process(1, "docker|run|-it|ubuntu")
    };
    let entry = "docker run -i --entrypoint /server ubuntu";
    assert_eq!(decisions(&[entry], &[at_a_terminal]), [(1, Report)]);

    let entry = "uvx --from notebook notebook-server";
    for (line, action) in [
        ("uvx|notebook", Report),
        ("uv|tool|uvx|--from|notebook|notebook-server", Stop),
    ] {
        assert_eq!(decisions(&[entry], &[process(1, line)]), [(1, action)]);
    }
}

#[test]
fn what_is_below_a_shim_is_the_shims() {
    let shim = Running {
        is_roster: true,
        ..process(1, "roster|run|files")
    };
    let snapshot = [shim, child(&[1], "sh"), child(&[2, 1], "npm exec evil")];
    assert_eq!(decisions(&["npx evil"], &snapshot), []);
}

#[test]
fn an_approved_or_developed_server_is_reported_once_beside_an_unpinned_entry() {
    let entries = ["npx files /a", "npx files@2.0.0 /a", "node mine/server.js"];
    let installed = Some(Identity {
        args: vec!["/a".to_owned()],
        ..Identity::of_package(Kind::Npm, "files", "2.0.0")
    });
    let server = Running {
        installed,
        ..child(&[1], "node|/cache/.bin/files|/a")
    };
    let mine = process(3, "node|mine/server.js");
    let snapshot = [process(1, "npm exec files@2.0.0 /a"), server.clone(), mine];
    assert_eq!(decisions(&entries, &snapshot), [(1, Report), (3, Report)]);
    let snapshot = [process(1, "npm exec files /a"), server];
    assert_eq!(decisions(&entries, &snapshot), [(1, Stop)]);
}

/// `entries` are those of `/project/.mcp.json`, with spaces between their words.
fn decisions(entries: &[&str], snapshot: &[Running]) -> Vec<(u32, Action)> {
    let file = ConfigFile {
        host: Host::by_id("claude-code").unwrap(),
        scope: Scope::Project,
        path: "/project/.mcp.json".into(),
        project: Some("/project".into()),
    };
    let entries = entries.iter().map(|line| {
        let words: Vec<_> = line.split(' ').collect();
        (*line, json!({"command": words[0], "args": words[1..]}))
    });
    let entries = file
        .entries_in(&json!({"mcpServers": Value::from_iter(entries)}))
        .entries;
    let known = entries.into_iter();
    let known: Vec<_> = known
        .filter_map(|it| Known::new(it, Path::new("/home/me")))
        .collect();
    let policy = Standing::example(POLICY, clock::now().wall).policy.unwrap();
    let decisions = decide(
        snapshot,
        &Vec::from_iter(&known),
        &policy,
        &Catalogue::new(&policy),
    );
    decisions
        .iter()
        .map(|it| (it.process.0, it.action))
        .collect()
}

/// `line` has a bar between its words.
fn process(id: u32, line: &str) -> Running {
    Running {
        id: Id(id, 0),
        folder: Some("/project".into()),
        command: CommandLine::new(line.split('|').map(str::to_owned).collect()),
        ..Running::default()
    }
}

fn child(ancestors: &[u32], line: &str) -> Running {
    Running {
        ancestors: ancestors.iter().map(|id| Id(*id, 0)).collect(),
        ..process(ancestors[0] + 1, line)
    }
}
