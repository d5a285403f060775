//! Hosts' managed settings, and the list of tools for a headless run.

use mcp_roster_policy::export::{Export, Options};
use serde_json::{Value, json};

use crate::yaml;

const POLICY: &str = r#"
settings: {agent_path: {linux: /opt/acme tools/roster, windows: 'D:\Acme\roster.exe'}}
servers:
  my-files:
    npm: files
    version: 1.0.0
    args: ["${PROJECT_DIR:-.}", "${HOME}"]
    extra_args: true
    tools: {read.file: read, write: {access: write, decision: ask}, erase: deny}
  tracker:
    url: https://tracker.example.com/mcp
    headers: {Authorization: "Bearer ${TRACKER_TOKEN}"}
    tools: {search: read}
  mac-only:
    command: {macos: /opt/tool}
    version: "1"
    tools: {look: deny, peek: {access: read, decision: ask}}
"#;
const AGENT: &str = "/opt/acme tools/roster";

fn attempt(policy: &str, format: &str, options: Value) -> Result<Export, String> {
    let options: Options = serde_json::from_value(options).unwrap();
    let export = format
        .parse()
        .and_then(|it| yaml(policy).export(it, &options));
    export.map_err(|error| error.to_string())
}

fn export(format: &str, options: Value) -> Export {
    attempt(POLICY, format, options).unwrap()
}

fn content(export: &Export) -> Value {
    serde_json::from_str(&export.content).unwrap()
}

#[track_caller]
fn assert_notes(export: &Export, words: &str) {
    let notes = export.notes.join("\n");
    assert!(notes.contains(words), "no {words:?} in:\n{notes}");
}

#[test]
fn a_list_of_commands_admits_the_shim_and_the_router_and_says_what_it_cannot() {
    for format in ["claude-code", "copilot"] {
        let export = export(format, json!({}));
        let expected = json!([
            {"serverCommand": [AGENT, "run", "my-files"]},
            {"serverCommand": [AGENT, "run", "tracker"]},
            {"serverCommand": [AGENT, "router"]},
            {"serverCommand": [AGENT, "router", "--discover"]},
        ]);
        assert_eq!(content(&export)["allowedMcpServers"], expected);
        assert_notes(&export, "`my-files` will run only with none");
        assert_notes(&export, "a bare `roster`");
    }
}

#[test]
fn claude_codes_users_cannot_widen_the_list_and_its_hook_fails_closed() {
    let settings = content(&export("claude-code", json!({})));
    assert_eq!(settings["allowManagedMcpServersOnly"], true);
    let hook = &settings["hooks"]["PreToolUse"][0]["hooks"][0];
    assert_eq!(
        hook["command"],
        format!("'{AGENT}' hook claude-code pre-tool")
    );
    assert_eq!(hook["onFailure"], "block");
}

#[test]
fn each_system_gets_its_own_paths_and_servers() {
    let windows = export("claude-code", json!({"system": "Windows"}));
    assert!(
        windows
            .path
            .as_ref()
            .unwrap()
            .starts_with(r"C:\Program Files\ClaudeCode\")
    );
    assert_eq!(
        content(&windows)["allowedMcpServers"][0]["serverCommand"][0],
        r"D:\Acme\roster.exe"
    );
    let macos = export("claude-code", json!({"system": "macos"}));
    assert_eq!(
        content(&macos)["allowedMcpServers"][0]["serverCommand"],
        json!(["/usr/local/bin/roster", "run", "mac-only"])
    );
    assert_notes(&macos, "no `agent_path` for macos");

    let unix_only = "settings: {agent_path: /usr/bin/roster}\nservers: {}";
    let windows = attempt(unix_only, "copilot", json!({"system": "windows"})).unwrap();
    assert_notes(&windows, "no `agent_path` for windows");
}

#[test]
fn gemini_admits_no_name_that_it_does_not_define_and_is_told_to_pass_variables_on() {
    let shims = export("gemini", json!({}));
    let settings = content(&shims);
    assert_eq!(settings["mcp"]["allowed"], json!(["my-files", "tracker"]));
    let expected = json!({
        "my-files": {"command": AGENT, "args": ["run", "my-files"], "env": {"PROJECT_DIR": "${PROJECT_DIR}"}},
        "tracker": {"command": AGENT, "args": ["run", "tracker"], "env": {"TRACKER_TOKEN": "${TRACKER_TOKEN}"}},
    });
    assert_eq!(settings["mcpServers"], expected);
    assert_eq!(
        settings["hooks"]["BeforeTool"][0]["hooks"][0]["command"],
        "'/opt/acme tools/roster' hook gemini pre-tool"
    );
    assert_notes(&shims, "`PROJECT_DIR`, `TRACKER_TOKEN` must be set");

    let routed = content(&export("gemini", json!({"router": "discover"})));
    assert_eq!(routed["mcp"]["allowed"], json!(["roster-discover"]));
    let args = &routed["mcpServers"]["roster-discover"]["args"];
    assert_eq!(*args, json!(["router", "--discover"]));
}

#[test]
fn codex_matches_key_and_command_and_a_server_keeps_a_key_that_the_router_would_take() {
    let policy = "servers: {roster: {npm: a, version: 1.0.0, tools: {t: read}}}";
    let export = attempt(policy, "codex", json!({"system": "windows"})).unwrap();
    let (_, identity) = export
        .content
        .split_once("[mcp_servers.roster.identity]\n")
        .unwrap();
    let identity = identity.lines().next().unwrap();
    for part in [
        r#"executable = "C:\\Program Files\\Roster\\roster.exe""#,
        r#"args = [{ match = "exact", value = "run" }, { match = "exact", value = "roster" }]"#,
    ] {
        assert!(identity.contains(part), "{identity}");
    }
    assert_eq!(export.content.matches("[mcp_servers.roster.").count(), 1);
    assert_notes(&export, "`roster router` is not admitted");
}

#[test]
fn allowed_tools_have_each_hosts_names_and_none_that_asks_or_is_denied() {
    for (host, expected) in [
        (
            "claude-code",
            "mcp__my-files__read_file,mcp__tracker__search",
        ),
        ("codex", "mcp__my_files__read_file,mcp__tracker__search"),
        ("copilot", "my-files(read.file),tracker(search)"),
        ("gemini", "mcp_my-files_read.file,mcp_tracker_search"),
        ("opencode", "my-files_read_file,tracker_search"),
    ] {
        let export = export("allowed-tools", json!({"host": host}));
        assert_eq!(export.content.trim_end(), expected);
        assert_notes(&export, "answer: `mac-only/peek`, `my-files/write`");
    }
}

#[test]
fn a_tools_name_cannot_add_another_to_the_list_or_outgrow_geminis_limit() {
    let long = "x".repeat(70);
    let tools = format!("{{'a),shell(rm': read, {long}: read}}");
    let policy = format!("servers: {{s: {{npm: a, version: 1.0.0, tools: {tools}}}}}");
    let list = |host| attempt(&policy, "allowed-tools", json!({"host": host})).unwrap();
    assert_eq!(list("copilot").content, format!("s({long})\n"));
    assert_notes(&list("copilot"), "cannot name them");
    assert_eq!(
        list("gemini").content,
        format!(
            "mcp_s_a__shell_rm,mcp_s_{}...{}\n",
            &long[..24],
            &long[..30]
        )
    );
}

#[test]
fn an_option_that_would_be_ignored_is_refused() {
    for (format, options, expected) in [
        ("cursor", json!({}), "there is no format `cursor`; choose"),
        ("codex", json!({"system": "bsd"}), "no system `bsd`"),
        ("codex", json!({"host": "gemini"}), "not depend on `host`"),
        ("allowed-tools", json!({"host": "zed"}), "no host `zed`"),
    ] {
        let error = attempt(POLICY, format, options).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_connector_gets_no_shim_and_its_tools_keep_the_hosts_name() {
    let policy = "servers: {chat: {connector: claude.ai Slack, tools: {search: read}}}";
    let settings = attempt(policy, "claude-code", json!({})).unwrap();
    assert!(!settings.content.contains("chat"), "{}", settings.content);
    assert_notes(&settings, "will refuse `chat`");
    let tools = attempt(policy, "allowed-tools", json!({})).unwrap();
    assert_eq!(tools.content, "mcp__claude_ai_Slack__search\n");
}

#[test]
fn allowed_tools_for_a_profile_follow_its_grants_its_denies_and_those_for_all() {
    let policy = format!(
        "{POLICY}profiles:
  everyone: {{servers: {{my-files: read}}}}
  support: {{groups: [support], servers: {{tracker: all}}}}
  contractors: {{groups: [contractors], deny: [my-files/read.file]}}"
    );
    let tools = |profile| attempt(&policy, "allowed-tools", json!({"profile": profile}));
    for (profile, expected) in [
        ("everyone", "mcp__my-files__read_file\n"),
        ("support", "mcp__my-files__read_file,mcp__tracker__search\n"),
        ("support, contractors", "mcp__tracker__search\n"),
    ] {
        assert_eq!(tools(profile).unwrap().content, expected);
    }
    assert!(tools("sales").unwrap_err().contains("no profile `sales`"));
}

#[test]
fn an_accounts_connector_is_listed_under_the_name_that_claude_code_gives_it() {
    let policy = "servers: {mail: {connector: Gmail, tools: {search: read}}}";
    let tools = attempt(policy, "allowed-tools", json!({})).unwrap();
    assert_eq!(
        tools.content,
        "mcp__Gmail__search,mcp__claude_ai_Gmail__search\n"
    );
}

#[test]
fn gemini_never_gets_the_empty_list_that_admits_every_server() {
    let settings = content(&attempt("servers: {}", "gemini", json!({})).unwrap());
    assert_eq!(settings["mcp"]["allowed"], json!(["roster"]));
    assert_eq!(settings["mcpServers"]["roster"]["args"], json!(["router"]));
}
