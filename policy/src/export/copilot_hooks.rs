//! Copilot CLI's policy hooks, which it keeps apart from its managed settings.

use serde_json::json;

use super::{Export, ExportError, Options, managed::Fleet};
use crate::Policy;

const PATHS: [&str; 3] = [
    "/etc/github-copilot/policy.d/50-roster.json",
    "/etc/github-copilot/policy.d/50-roster.json",
    r"C:\ProgramData\GitHub\Copilot\policy.d\50-roster.json",
];

pub fn render(policy: &Policy, options: &Options) -> Result<Export, ExportError> {
    let fleet = Fleet::new(policy, options)?;
    let file = json!({"version": 1, "hooks": fleet.hooks("copilot")});
    let notes = vec![
        "these hooks do not reach VS Code's local sessions; `roster adopt` installs those"
            .to_owned(),
    ];
    Ok(fleet.json_file(PATHS, &file, notes))
}
