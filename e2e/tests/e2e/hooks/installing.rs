use std::{fs, os::unix::fs::symlink};

use mcp_roster_e2e::{Laptop, Org, Process, assert_contains, tools};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::guarded;

const CLAUDE: &str = ".claude/settings.json";

fn laptop_with(files: &[&str]) -> (Org, Laptop) {
    let (org, laptop) = guarded(json!([
        {"name": "no-shell", "actions": ["shell"], "decision": "deny"},
    ]));
    for file in files {
        laptop.write(file, if file.ends_with(".toml") { "" } else { "{}" });
    }
    (org, laptop)
}

/// All that it printed.
#[track_caller]
fn adopt(laptop: &Laptop) -> String {
    let finished = laptop.roster(&["adopt", "--yes"]).exits(0);
    finished.stdout + &finished.stderr
}

fn doctor(laptop: &Laptop) -> String {
    laptop.roster(&["doctor"]).stdout
}

#[track_caller]
fn text(laptop: &Laptop, file: &str) -> String {
    fs::read_to_string(laptop.home().join(file)).unwrap()
}

#[track_caller]
fn data(laptop: &Laptop, file: &str) -> Value {
    serde_json::from_str(&text(laptop, file)).unwrap()
}

#[test]
fn each_host_gets_a_line_that_judges_its_calls_until_it_is_undone() {
    // A file that shows the host to be there, the file that gets its hooks, and where the line is.
    let hosts = [
        (
            ".claude.json",
            CLAUDE,
            "/hooks/PreToolUse/0/hooks/0/command",
        ),
        (
            ".codex/config.toml",
            ".codex/hooks.json",
            "/hooks/PreToolUse/0/hooks/0/command",
        ),
        (
            ".gemini/settings.json",
            ".gemini/settings.json",
            "/hooks/BeforeTool/0/hooks/0/command",
        ),
        (
            ".cursor/mcp.json",
            ".cursor/hooks.json",
            "/hooks/preToolUse/0/command",
        ),
        (
            ".config/Code/User/mcp.json",
            ".copilot/hooks/roster.json",
            "/hooks/preToolUse/0/bash",
        ),
        (
            ".codeium/windsurf/mcp_config.json",
            ".codeium/windsurf/hooks.json",
            "/hooks/pre_run_command/0/command",
        ),
        (
            ".codeium/mcp_config.json",
            ".codeium/hooks.json",
            "/hooks/pre_run_command/0/command",
        ),
        (
            ".config/devin/config.json",
            ".config/devin/config.json",
            "/hooks/PreToolUse/0/hooks/0/command",
        ),
        (
            ".aws/amazonq/cli-agents/a.json",
            ".aws/amazonq/cli-agents/a.json",
            "/hooks/preToolUse/0/command",
        ),
        (
            ".kiro/settings/mcp.json",
            ".kiro/hooks/roster.json",
            "/hooks/1/action/command",
        ),
        (
            ".cline/data/settings/cline_mcp_settings.json",
            "Documents/Cline/Hooks/PreToolUse",
            "",
        ),
    ];
    let (_org, laptop) = laptop_with(&hosts.map(|(sign, ..)| sign));
    let folder = TempDir::with_suffix("Jo's tools").unwrap();
    symlink(tools::roster(), folder.path().join("roster")).unwrap();
    let path = format!("{}:/usr/bin:/bin", folder.path().display());
    let laptop = laptop.with_variable("PATH", path);
    adopt(&laptop);
    let call = json!({"tool_name": "shell", "agent_action_name": "pre_run_command"});
    let call = laptop.write("call.json", call.to_string());
    for (_, file, pointer) in hosts {
        let line = match pointer {
            "" => format!("~/{file}"),
            _ => data(&laptop, file)
                .pointer(pointer)
                .unwrap()
                .as_str()
                .unwrap()
                .into(),
        };
        let mut command = laptop.command("sh");
        command.args(["-c", &format!("{line} < \"$0\"")]).arg(&call);
        let answer = Process::spawn(command).finish();
        assert_contains!(answer.stdout + &answer.stderr, "`no-shell` refuses");
    }
    let before_a_call = &data(&laptop, CLAUDE)["hooks"]["PreToolUse"][0];
    assert_eq!(before_a_call["matcher"], ".*");
    assert_contains!(before_a_call.to_string(), " tools/roster");
    assert_eq!(before_a_call["hooks"][0]["onFailure"], "block");
    let cursor = data(&laptop, ".cursor/hooks.json");
    assert_eq!(cursor["version"], 1);
    assert_eq!(cursor["hooks"]["beforeMCPExecution"][0]["failClosed"], true);

    let texts = || hosts.map(|(_, file, _)| text(&laptop, file));
    let first = texts();
    adopt(&laptop);
    assert_eq!(texts(), first);
    laptop.roster(&["adopt", "--undo", "--yes"]).exits(0);
    for (sign, file, _) in hosts {
        let left = fs::read_to_string(laptop.home().join(file)).ok();
        assert_eq!(left.as_deref(), (sign == file).then_some("{}"), "{file}");
    }
}

#[test]
fn the_users_hooks_stay_and_a_stale_one_of_ours_is_replaced() {
    let (_org, laptop) = laptop_with(&[".cline/data/settings/cline_mcp_settings.json"]);
    let group = |command: &str| json!({"matcher": "Bash", "hooks": [{"type": "command", "command": command}]});
    let groups = [
        group("./mine"),
        group("/old/roster hook claude-code pre-tool"),
    ];
    laptop.write(CLAUDE, json!({"hooks": {"PreToolUse": groups}}).to_string());
    let script = "Documents/Cline/Hooks/PreToolUse";
    laptop.write(script, "#!/bin/sh\n");

    assert_contains!(adopt(&laptop), "PreToolUse is not Roster's");
    assert_eq!(text(&laptop, script), "#!/bin/sh\n");
    let after = &data(&laptop, CLAUDE)["hooks"]["PreToolUse"];
    assert_eq!(after[0], groups[0]);
    assert_eq!(after[1]["matcher"], ".*");
    assert_eq!(after[2], Value::Null);
}

#[test]
fn a_host_in_which_no_hook_will_run_gets_a_warning() {
    let files = [
        ".config/zed/settings.json",
        ".aws/amazonq/mcp.json",
        ".codex/config.toml",
    ];
    let (_org, laptop) = laptop_with(&files);
    let told = adopt(&laptop);
    for warning in [
        "Zed has no hooks",
        "only in an agent's file",
        "until you trust them",
    ] {
        assert_contains!(told, warning);
    }
}

#[test]
fn doctor_finds_hooks_that_are_missing_off_or_can_never_match() {
    let (_org, laptop) = laptop_with(&[CLAUDE]);
    assert_contains!(doctor(&laptop), "lacks Roster's hooks");
    adopt(&laptop);
    assert!(!doctor(&laptop).contains(CLAUDE));

    let sound = data(&laptop, CLAUDE);
    let theirs =
        |matcher: &str| json!([sound["hooks"]["PreToolUse"][0], {"matcher": matcher, "hooks": []}]);
    let gone = json!("/gone/roster hook claude-code pre-tool");
    for (pointer, value, finding) in [
        (
            "/hooks/PostToolUse",
            json!([]),
            "lacks Roster's `PostToolUse` hook",
        ),
        (
            "/hooks/PreToolUse/0/matcher",
            json!("Bash"),
            "can never match any other tool",
        ),
        (
            "/hooks/PreToolUse/0/hooks/0/command",
            gone,
            "/gone/roster, which is gone",
        ),
        (
            "/hooks/PreToolUse",
            theirs("Edit|mcp__files"),
            "write `mcp__files__.*`",
        ),
        ("/hooks/PreToolUse", theirs("bash"), "write `Bash`"),
    ] {
        let mut settings = sound.clone();
        *settings.pointer_mut(pointer).unwrap() = value;
        laptop.write(CLAUDE, settings.to_string());
        assert_contains!(doctor(&laptop), finding);
    }
    laptop.write(CLAUDE, r#"{"disableAllHooks": true}"#);
    assert_contains!(doctor(&laptop), "switches Roster's hooks off");
}
