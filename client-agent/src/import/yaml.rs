//! Writes a draft, with comments where a person or `lock --fill` has work left.

use std::{collections::BTreeSet, fmt::Write};

use serde_json::Value;

use super::{Candidate, Imported, Origin, Skipped, tools::Listing};
use crate::text::visible;

const HEADING: &str = "\
# A draft. Review it, then run `roster policy lock FILE --fill`, which starts each server to write what is marked.
";
const OF_HOSTS_TOOLS: &str = "\
# Hosts do not say what a tool does, so each one that they allow is `write`. Make it `read` where that is true.
";

pub fn document(servers: &[(Imported, Candidate)], skipped: &[Skipped]) -> String {
    let candidates = || servers.iter().map(|(_, candidate)| candidate);
    let has_guesses = candidates().any(|candidate| !candidate.tools.listed().is_empty());
    let mut text = format!(
        "{HEADING}{}{}servers:{}\n",
        if has_guesses { OF_HOSTS_TOOLS } else { "" },
        settings(candidates()),
        if servers.is_empty() { " {}" } else { "" }
    );
    for (index, (imported, candidate)) in servers.iter().enumerate() {
        text += if index > 0 { "\n" } else { "" };
        for origin in &imported.from {
            let _ = writeln!(text, "  # From {}", place(origin));
        }
        for note in &imported.notes {
            let _ = writeln!(text, "  # Check: {}", visible(note));
        }
        let _ = write!(text, "  {}:\n{}", scalar(&imported.name), entry(candidate));
    }
    text += if skipped.is_empty() {
        ""
    } else {
        "\n# Not imported:\n"
    };
    for Skipped { origin, reason } in skipped {
        let _ = writeln!(text, "#   {}: {}", place(origin), visible(reason));
    }
    text
}

/// The mirrors that `candidates` come from, if any does.
pub fn settings<'a>(candidates: impl IntoIterator<Item = &'a Candidate>) -> String {
    let mirrors = candidates.into_iter().flat_map(|it| &it.mirror);
    let lines = mirrors.map(|(setting, address)| format!("  {setting}: {}\n", scalar(address)));
    match BTreeSet::from_iter(lines) {
        lines if lines.is_empty() => String::new(),
        lines => format!("settings:\n{}", String::from_iter(lines)),
    }
}

/// The keys of one server.
pub fn entry(candidate: &Candidate) -> String {
    let mut text = String::new();
    for (index, (key, value)) in candidate.fields.iter().enumerate() {
        match value.as_object() {
            Some(members) => {
                let _ = writeln!(text, "    {key}:");
                for (name, value) in members {
                    let _ = writeln!(text, "      {}: {}", scalar(name), inline(value));
                }
            }
            None => drop(writeln!(text, "    {key}: {}", inline(value))),
        }
        match &candidate.version {
            _ if index > 0 => {}
            Some(version) => drop(writeln!(text, "    version: {}", scalar(version))),
            None if candidate.lacks_version() => text += "    version:  # pinned by lock --fill\n",
            None => {}
        }
    }
    if let Some(rules) = &candidate.rules {
        text += "    tools:\n";
        for (tool, rule) in rules {
            let _ = writeln!(text, "      {}: {}", scalar(tool), inline(rule));
        }
        return text;
    }
    let tools = candidate.tools.listed();
    text += if tools.is_empty() {
        "    tools:  # listed by lock --fill\n"
    } else {
        "    tools:\n"
    };
    for (tool, listing) in tools {
        let rule = match listing {
            Listing::Allow => "write",
            Listing::Ask => "{ access: write, decision: ask }",
            Listing::Deny => "deny",
            Listing::Fill => "fill",
        };
        let _ = writeln!(text, "      {}: {rule}", scalar(tool));
    }
    text
}

fn place(origin: &Origin) -> String {
    visible(&format!("`{}` in {}", origin.name, origin.file))
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(inline)).join(", ")),
        Value::Object(members) => {
            let members = members
                .iter()
                .map(|(key, value)| format!("{}: {}", scalar(key), inline(value)));
            format!("{{ {} }}", Vec::from_iter(members).join(", "))
        }
        other => other.to_string(),
    }
}

/// Quoted unless every YAML reader takes it for text.
fn scalar(text: &str) -> String {
    const KEYWORDS: &[&str] = &["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !KEYWORDS.contains(&text.to_lowercase().as_str());
    let is_version =
        text.starts_with(|c: char| c.is_ascii_digit()) && text.matches('.').count() > 1;
    if (is_word || is_version)
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
    {
        return text.to_owned();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c == '\'' || c.escape_debug().len() == 1 => c.to_string(),
        _ => format!("\\U{:08X}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
