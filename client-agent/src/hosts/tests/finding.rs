//! Where hosts' files are, on each system.

use std::{collections::BTreeMap, fs, path::Path};

use tempfile::TempDir;

use crate::hosts::{ConfigFile, Host, Machine};

/// A file's path below the scratch root, its host and its scope.
const EVERYWHERE: &str = "
    home/.claude.json claude-code user
    home/.claude/plugins/cache/market/tool/1.0.0/.mcp.json claude-code plugin
    home/.cursor/mcp.json cursor user
    home/.copilot/mcp-config.json copilot user
    home/.codex/config.toml codex user
    home/.gemini/settings.json gemini user
    home/.gemini/extensions/tool/gemini-extension.json gemini plugin
    home/.config/opencode/opencode.jsonc opencode user
    home/.codeium/windsurf/mcp_config.json windsurf user
    home/.cline/data/settings/cline_mcp_settings.json cline user
    home/.continue/config.yaml continue user
    home/.aws/amazonq/cli-agents/one.json amazon-q user
    home/.kiro/settings/mcp.json kiro user
    repo/.mcp.json claude-code project
    repo/.vscode/mcp.json vscode project
    repo/.devin/mcp_config.local.json windsurf local
    repo/app/.zed/settings.json zed project";
const LINUX: &str = "
    home/.config/Claude/claude_desktop_config.json claude-desktop user
    home/.config/Code/User/profiles/1/mcp.json vscode user
    home/.config/Cursor/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json cline user
    home/.config/zed/settings.json zed user
    etc/claude-code/managed-mcp.json claude-code managed";
const MACOS: &str = "
    home/Library/Application Support/Claude/claude_desktop_config.json claude-desktop user
    home/Library/Application Support/Code/User/mcp.json vscode user
    home/.config/zed/settings.json zed user
    Library/Application Support/GeminiCli/settings.json gemini managed";
const WINDOWS: &str = "
    home/AppData/Local/Packages/Claude_a1/LocalCache/Roaming/Claude/claude_desktop_config.json claude-desktop user
    home/AppData/Roaming/Code/User/mcp.json vscode user
    home/AppData/Roaming/devin/mcp_config.json windsurf user
    home/AppData/Roaming/Zed/settings.json zed user
    Program Files/ClaudeCode/managed-mcp.json claude-code managed";

fn machine(root: &Path, system: &'static str) -> Machine {
    fs::create_dir_all(root.join("repo/.git")).unwrap();
    let machine = Machine {
        system,
        home: root.join("home"),
        projects: Vec::new(),
        system_root: Some(root.to_owned()),
        variables: BTreeMap::new(),
    };
    machine.in_project(&root.join("repo/app"))
}

fn write(root: &Path, name: &str, content: &str) {
    fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
    fs::write(root.join(name), content).unwrap();
}

fn described(root: &Path, files: &[ConfigFile]) -> Vec<String> {
    let describe = |file: &ConfigFile| {
        let path = file.path.strip_prefix(root).unwrap().display();
        format!("{path} {} {}", file.host.id, file.scope.as_str()).replace('\\', "/")
    };
    let mut rows: Vec<_> = files.iter().map(describe).collect();
    rows.sort();
    rows
}

fn rows(tables: &[&'static str]) -> Vec<&'static str> {
    let mut rows: Vec<_> = tables
        .iter()
        .flat_map(|table| table.trim().lines())
        .map(str::trim)
        .collect();
    rows.sort_unstable();
    rows
}

#[test]
fn each_system_has_its_own_files_and_none_of_the_others() {
    let root = TempDir::new().unwrap();
    for row in rows(&[EVERYWHERE, LINUX, MACOS, WINDOWS]) {
        write(root.path(), row.rsplitn(3, ' ').last().unwrap(), "");
    }
    for (system, own) in [("linux", LINUX), ("macos", MACOS), ("windows", WINDOWS)] {
        let found = machine(root.path(), system).config_files();
        assert_eq!(
            described(root.path(), &found),
            rows(&[EVERYWHERE, own]),
            "{system}"
        );
    }
}

#[test]
fn a_named_file_from_any_system_is_known_by_its_path() {
    let (root, elsewhere) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let machine = machine(root.path(), "linux");
    for row in rows(&[EVERYWHERE, LINUX, MACOS, WINDOWS]) {
        let [_, host, path] = row.rsplitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{row}");
        };
        assert_eq!(
            ConfigFile::named(&elsewhere.path().join(path), &machine)
                .host
                .id,
            host,
            "{path}"
        );
    }
}

#[test]
fn new_entries_go_where_a_packaged_claude_desktop_reads_them() {
    let root = TempDir::new().unwrap();
    let machine = machine(root.path(), "windows");
    let file = || {
        machine
            .user_file(Host::by_id("claude-desktop").unwrap())
            .unwrap()
            .path
    };
    assert!(file().starts_with(root.path().join("home/AppData/Roaming/Claude")));
    let package = root.path().join("home/AppData/Local/Packages/Claude_a1");
    fs::create_dir_all(&package).unwrap();
    assert!(file().starts_with(package));
}

#[test]
fn a_variable_adds_a_place_and_hides_none() {
    let root = TempDir::new().unwrap();
    let mut machine = machine(root.path(), "linux");
    machine
        .variables
        .insert("CODEX_HOME".into(), root.path().join("moved"));
    write(root.path(), "moved/config.toml", "");
    write(root.path(), "home/.codex/config.toml", "");
    assert_eq!(
        described(root.path(), &machine.config_files()),
        [
            "home/.codex/config.toml codex user",
            "moved/config.toml codex user"
        ]
    );
}

#[test]
fn a_plugins_manifest_leads_to_the_file_that_it_names() {
    let root = TempDir::new().unwrap();
    write(
        root.path(),
        "tool/.claude-plugin/plugin.json",
        r#"{"name": "tool", "mcpServers": "./servers.json"}"#,
    );
    write(
        root.path(),
        "tool/servers.json",
        r#"{"a": {"command": "npx", "args": ["docs"]}}"#,
    );
    let files = machine(root.path(), "linux").named_files(&[root.path().join("tool")]);
    let entries: Vec<_> = files.iter().flat_map(|file| file.read().entries).collect();
    assert_eq!(entries.len(), 1);
    assert_eq!(
        (&*entries[0].key, entries[0].plugin.as_deref()),
        ("a", Some("tool"))
    );
}
