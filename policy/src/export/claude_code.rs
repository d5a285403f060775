//! Claude Code's managed settings, as a drop-in file that leaves the organisation's other settings alone.

use serde_json::json;

use super::{Export, ExportError, Options, managed::Fleet};
use crate::Policy;

const PATHS: [&str; 3] = [
    "/etc/claude-code/managed-settings.d/50-roster.json",
    "/Library/Application Support/ClaudeCode/managed-settings.d/50-roster.json",
    r"C:\Program Files\ClaudeCode\managed-settings.d\50-roster.json",
];

pub fn render(policy: &Policy, options: &Options) -> Result<Export, ExportError> {
    let fleet = Fleet::new(policy, options)?;
    let settings = json!({
        "allowManagedMcpServersOnly": true,
        "allowedMcpServers": fleet.allowed_commands(),
        "hooks": fleet.hooks("claude-code"),
    });
    let mut notes = fleet.unadmitted();
    notes.extend([
        fleet.bare_command_note(),
        "servers that plugins bring are not admitted unless their command is the shim".to_owned(),
        "Claude Code ignores managed files where it has settings from its admin console or from a device profile; put these keys there instead".to_owned(),
    ]);
    Ok(fleet.json_file(PATHS, &settings, notes))
}
