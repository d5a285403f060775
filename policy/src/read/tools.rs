//! A server's `tools`.

use std::collections::BTreeMap;

use super::{
    arguments,
    cursor::{Cursor, all, is_invisible},
    secret,
};
use crate::{Access, Decision, ToolRule, limits};

pub const ADVICE: &str = "list each allowed tool with its access, such as `tools: { search: read }`, or have `roster policy lock --fill` list them";

const LONGEST_NAME: usize = 128;

const SHORT_FORMS: &[(&str, (Option<Access>, Decision))] = &[
    ("read", (Some(Access::Read), Decision::Allow)),
    ("write", (Some(Access::Write), Decision::Allow)),
    ("deny", (None, Decision::Deny)),
];

pub fn tools(cursor: &Cursor<'_>) -> Option<BTreeMap<String, ToolRule>> {
    if cursor.is_empty() {
        return cursor.refuse(format_args!(
            "no tools are listed, so nothing could be called; {ADVICE}"
        ));
    }
    if !cursor.is_map() {
        return cursor.refuse(format_args!(
            "tools are a map, and there are no wildcards; {ADVICE}"
        ));
    }
    let entries = cursor.entries("a map")?;
    if entries.len() > limits::TOOLS {
        return cursor.refuse(format_args!(
            "{} tools are more than the limit of {}",
            entries.len(),
            limits::TOOLS
        ));
    }
    all(entries.iter().map(|(name, entry)| {
        if name.contains(['*', '?']) {
            return entry.refuse("wildcards are not allowed, since a new version could add any tool; list each tool by name, or make this `fill` or `deny` and have `roster policy lock --fill` expand it");
        }
        if name.is_empty() || name.len() > LONGEST_NAME || name.contains(is_invisible) {
            return entry.refuse(format_args!("a tool's name is 1 to {LONGEST_NAME} visible characters"));
        }
        Some(((*name).to_owned(), rule(entry)?))
    }))
}

/// Whether [`tools`] would take `name` exactly as it is.
pub fn is_tool_name(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len())
        && name.trim() == name
        && !name.contains(|c| c == '*' || c == '?' || is_invisible(c))
        && !secret::has_credential(name)
}

fn rule(cursor: &Cursor<'_>) -> Option<ToolRule> {
    if cursor.is_null() {
        return cursor.refuse("say what the tool may do: `read`, `write` or `deny`");
    }
    if !cursor.is_map() {
        let (access, decision) = cursor.choice(SHORT_FORMS)?;
        return Some(ToolRule::plain(access, decision));
    }
    let fields = cursor.fields(&["access", "decision", "arguments", "varies"])?;
    let arguments = fields
        .written("arguments")
        .and_then(arguments::rules)
        .unwrap_or_default();
    let is_pointer = |text: &str| text.starts_with('/') && text != "/" && text != "/name";
    let pointer = |item: Cursor<'_>| {
        item.checked(
            is_pointer,
            "a JSON pointer to a field other than the name, such as `/description`",
        )
    };
    let varies = fields
        .optional("varies", |list| list.list(pointer))
        .unwrap_or_default();
    // An empty `decision:` is refused: read as absent, it would allow the tool.
    let decision = match fields.written("decision") {
        Some(decision) => decision.choice(Decision::WORDS),
        None if fields.is_misspelt("decision") => None,
        None => Some(Decision::Allow),
    };
    let access = fields.optional("access", |access| access.choice(Access::WORDS));
    if decision? != Decision::Deny {
        fields.require("access", "write `read` or `write`")?;
    }
    Some(ToolRule {
        access,
        decision: decision?,
        arguments,
        varies,
    })
}
