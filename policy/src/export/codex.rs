//! Codex's `requirements.toml`, in which both an entry's key and its command must match.

use serde_json::{Value, json};

use super::{
    Export, ExportError, Options,
    managed::{Fleet, ROUTERS},
};
use crate::Policy;

const PATHS: [&str; 3] = [
    "/etc/codex/requirements.toml",
    "/etc/codex/requirements.toml",
    r"C:\ProgramData\OpenAI\Codex\requirements.toml",
];

pub fn render(policy: &Policy, options: &Options) -> Result<Export, ExportError> {
    let fleet = Fleet::new(policy, options)?;
    let mut notes = fleet.unadmitted();
    let mut text =
        "# Written by `roster policy export codex`.\n\n[features]\nhooks = true\n".to_owned();
    for (name, _) in fleet.servers() {
        text += &identity(&fleet, name.as_str(), &["run", name.as_str()]);
    }
    for (key, args) in ROUTERS {
        if fleet.servers().any(|(name, _)| name.as_str() == key) {
            let command = args.join(" ");
            notes.push(format!(
                "`roster {command}` is not admitted, since a server has its key, `{key}`"
            ));
        } else {
            text += &identity(&fleet, key, args);
        }
    }
    text += "\n[hooks]\n";
    for (event, hooks) in fleet.hooks("codex").as_object().into_iter().flatten() {
        text += &format!("{event} = {}\n", inline(hooks));
    }
    notes.extend([
        "an entry is admitted only under its name in the policy, so `roster adopt` renames other keys, and their tools' names change. The router's keys are `roster` and `roster-discover`".to_owned(),
        fleet.bare_command_note(),
        "Codex does not hold the servers that plugins bring to this list; the hooks refuse their tools".to_owned(),
        "Codex reads one such file, and its cloud policy and device profiles rank above it: if you have any of these, merge this into it".to_owned(),
    ]);
    Ok(fleet.file(PATHS, "application/toml", text, notes))
}

fn identity(fleet: &Fleet<'_>, key: &str, args: &[&str]) -> String {
    let exact = |arg| json!({"match": "exact", "value": arg});
    let command =
        json!({"executable": fleet.agent, "args": Vec::from_iter(args.iter().map(exact))});
    format!(
        "\n[mcp_servers.{key}.identity]\ncommand = {}\n",
        inline(&command)
    )
}

/// `value` in TOML, which writes texts and numbers as JSON does. Its keys are our own, and need no quotes.
fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(inline)).join(", ")),
        Value::Object(members) => {
            let members = members
                .iter()
                .map(|(key, it)| format!("{key} = {}", inline(it)));
            format!("{{ {} }}", Vec::from_iter(members).join(", "))
        }
        scalar => scalar.to_string(),
    }
}
