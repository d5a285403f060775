//! The managed settings that Copilot CLI and VS Code share.

use serde_json::json;

use super::{Export, ExportError, Options, managed::Fleet};
use crate::Policy;

const PATHS: [&str; 3] = [
    "/etc/github-copilot/managed-settings.json",
    "/Library/Application Support/GitHubCopilot/managed-settings.json",
    r"C:\Program Files\GitHubCopilot\managed-settings.json",
];

pub fn render(policy: &Policy, options: &Options) -> Result<Export, ExportError> {
    let fleet = Fleet::new(policy, options)?;
    let mut notes = fleet.unadmitted();
    notes.extend([
        fleet.bare_command_note(),
        "Copilot's built-in servers cannot be shut out by this file; only the hooks govern them".to_owned(),
        "Copilot keeps managed hooks in another file: also export `copilot-hooks`".to_owned(),
        "Copilot reads one such file, and no symbolic link, and device policy or settings from GitHub may outrank it: if you have any of these, merge this key into it".to_owned(),
    ]);
    let settings = json!({"allowedMcpServers": fleet.allowed_commands()});
    Ok(fleet.json_file(PATHS, &settings, notes))
}
