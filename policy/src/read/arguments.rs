//! A tool's `arguments`.
//!
//! An empty rule or list is refused everywhere: read as absent, it would allow everything.

use std::collections::BTreeMap;

use super::{
    cursor::{Cursor, all, is_invisible},
    server::template,
};
use crate::{ArgumentRule, Template, limits};

const KEYS: &[&str] = &[
    "allow_paths",
    "deny_paths",
    "matches",
    "not_matches",
    "one_of",
];

pub fn rules(cursor: &Cursor<'_>) -> Option<BTreeMap<String, ArgumentRule>> {
    let mut rules = BTreeMap::new();
    let entries = cursor.entries("a map from each argument's name to its rule")?;
    all::<(), ()>(entries.iter().map(|(written, entry)| {
        // A rule holds for every item of a list anyway, so the usual marks for that say nothing more.
        let name = written.replace("[*]", "").replace("[]", "").replace(".*", "");
        let parts = name.split('.');
        if parts.clone().count() > limits::NESTING || parts.clone().any(|part| part.is_empty() || part.contains(['*', '[', '/']) || part.contains(is_invisible)) {
            return entry.refuse("name an argument, or a field in one with dots, such as `edits.path`; a rule holds for each item of a list");
        }
        match rules.insert(name, rule(entry)?) {
            Some(_) => entry.refuse("duplicate name: another key names the same argument; keep one"),
            None => Some(()),
        }
    }))?;
    Some(rules)
}

fn rule(cursor: &Cursor<'_>) -> Option<ArgumentRule> {
    if cursor.is_empty() {
        return cursor.refuse("the rule is empty; give `allow_paths`, `deny_paths`, `matches`, `not_matches` or `one_of`");
    }
    let fields = cursor.fields(KEYS)?;
    let globs = |key| {
        fields
            .written(key)
            .and_then(|list| filled(list, |item| glob(&item)))
            .unwrap_or_default()
    };
    Some(ArgumentRule {
        allow_paths: globs("allow_paths"),
        deny_paths: globs("deny_paths"),
        matches: fields.written("matches").and_then(expression),
        not_matches: fields.written("not_matches").and_then(expression),
        one_of: fields
            .written("one_of")
            .and_then(|list| filled(list, |item| item.scalar()))
            .unwrap_or_default(),
    })
}

pub fn filled<'a, T>(
    cursor: &Cursor<'a>,
    read: impl FnMut(Cursor<'a>) -> Option<T>,
) -> Option<Vec<T>> {
    if cursor.is_empty() {
        cursor.refuse("the list is empty; fill it in or remove the key")
    } else {
        cursor.list(read)
    }
}

pub fn glob(cursor: &Cursor<'_>) -> Option<Template> {
    let pattern = template(cursor)?;
    let sample = pattern
        .expand(|_| Some("/variable".to_owned()))
        .ok()?
        .replace('\\', "/");
    if !(sample.starts_with(['/'])
        || sample.starts_with("**/")
        || sample.starts_with("~/")
        || sample == "**"
        || sample.get(1..3) == Some(":/"))
    {
        return cursor.refuse("paths are absolute, so this could never match; start it with `/`, `~/`, `**/` or a variable");
    }
    match globset::Glob::new(&sample) {
        Ok(_) => Some(pattern),
        Err(error) => cursor.refuse(format_args!("this is not a valid glob: {}", error.kind())),
    }
}

pub fn expression(cursor: &Cursor<'_>) -> Option<String> {
    let text = cursor.text()?;
    match regex::Regex::new(text) {
        Ok(_) if !text.is_empty() => Some(text.to_owned()),
        Ok(_) => cursor.refuse("the regular expression is empty; fill it in or remove the key"),
        Err(error) => {
            let error = error.to_string();
            let cause = error
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            cursor.refuse(format_args!(
                "this is not a valid regular expression: {cause}"
            ))
        }
    }
}
