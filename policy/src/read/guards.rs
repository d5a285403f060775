//! A document's `guards`.
//!
//! An empty condition is refused everywhere: read as absent, it would make the guard cover everything.

use std::collections::HashSet;

use super::{
    arguments::{expression, filled, glob},
    cursor::{Cursor, Fields, shown},
    server,
    source::{is_plain_name, is_program},
};
use crate::{Guard, GuardAction, GuardDecision, limits};

const KEYS: &[&str] = &[
    "name",
    "actions",
    "paths",
    "matches",
    "decision",
    "message",
    "after",
    "hosts",
    "tools",
    "when_exists",
];
const LONGEST_NAME: usize = 64;

pub fn guards(cursor: &Cursor<'_>) -> Option<Vec<Guard>> {
    let mut names = HashSet::new();
    let guards: Vec<Guard> = cursor.list(|item| {
        let guard = guard(&item)?;
        if names.insert(guard.name.to_lowercase()) {
            Some(guard)
        } else {
            item.refuse(format_args!(
                "duplicate name `{}`: another guard has it; rename one",
                shown(&guard.name)
            ))
        }
    })?;
    if guards.len() > limits::GUARDS {
        return cursor.refuse(format_args!(
            "{} guards are more than the limit of {}",
            guards.len(),
            limits::GUARDS
        ));
    }
    Some(guards)
}

fn guard(cursor: &Cursor<'_>) -> Option<Guard> {
    let fields = cursor.fields(KEYS)?;
    let name = fields
        .require("name", "refusals quote it, as in `name: no-secrets`")
        .and_then(|name| {
            name.checked(
                |text| text.len() <= LONGEST_NAME && is_plain_name(text),
                "a guard's name, which is up to 64 letters, digits, `-`, `_` and `.`",
            )
        });
    let hosts: Vec<_> = Guard::HOSTS.iter().map(|host| (*host, *host)).collect();
    let guard = Guard {
        name: String::new(),
        actions: list(&fields, "actions", |item| item.choice(GuardAction::WORDS)),
        paths: list(&fields, "paths", |item| glob(&item)),
        matches: fields.written("matches").and_then(expression),
        decision: fields.optional("decision", |word| word.choice(GuardDecision::WORDS)),
        message: fields.optional("message", server::prose),
        after: fields.optional("after", check).unwrap_or_default(),
        hosts: list(&fields, "hosts", |item| {
            item.choice(&hosts).map(str::to_owned)
        }),
        tools: list(&fields, "tools", |item| item.word().map(str::to_owned)),
        when_exists: fields.written("when_exists").and_then(|path| {
            path.checked(
                is_in_project,
                "a plain path within the project, such as `package.json`",
            )
        }),
    };
    check_whole(&guard, &fields);
    Some(Guard {
        name: name?,
        ..guard
    })
}

/// Reports keys that are missing, or that could have no effect beside the others.
fn check_whole(guard: &Guard, fields: &Fields<'_>) {
    let has = |key| fields.written(key).is_some() || fields.is_misspelt(key);
    if !has("actions") && !has("tools") {
        fields.require(
            "actions",
            "list some of `read`, `write`, `shell`, `fetch` and `mcp`, or name `tools`",
        );
    }
    match (fields.get("decision"), fields.get("after")) {
        (Some(_), Some(after)) => after.report(
            "`decision` acts before a call and `after` once it has run; make them two guards",
        ),
        (None, None) if !fields.is_misspelt("after") => drop(fields.require(
            "decision",
            "write `deny`, `ask`, `warn` or `context`, or give a check to run under `after`",
        )),
        _ => {}
    }
    if guard.decision == Some(GuardDecision::Context) {
        fields.require("message", "it is the context that the model is given");
    }
    let fetches = guard.actions.contains(&GuardAction::Fetch);
    if let Some(paths) = fields.get("paths").filter(|_| fetches) {
        paths.report("a `fetch` has an address and no path; give it a guard with `matches`");
    }
}

fn list<'a, T, C: FromIterator<T>>(
    fields: &Fields<'a>,
    key: &str,
    read: impl FnMut(Cursor<'a>) -> Option<T>,
) -> C {
    let items = fields.written(key).and_then(|list| filled(list, read));
    items.into_iter().flatten().collect()
}

fn check(cursor: &Cursor<'_>) -> Option<Vec<String>> {
    let words = filled(cursor, |item| item.text().map(str::to_owned))?;
    // For its refusal of literal secrets.
    server::arguments(cursor)?;
    if words.iter().any(|word| word.contains("${")) {
        return cursor.refuse(
            "variables are not expanded in `after`; the check inherits the host's, so use a script or `[sh, -c, ...]` with `$NAME`",
        );
    }
    let program = &words[0];
    if !is_program(program) && (program.contains(' ') || !is_in_project(program)) {
        return cursor.refuse(
            "no shell reads this, so give the program and each argument apart, as in `[npm, run, lint]`",
        );
    }
    Some(words)
}

fn is_in_project(path: &str) -> bool {
    !path.starts_with(['/', '~'])
        && !path.contains(['\\', ':', '*', '?', '$'])
        && path.split('/').all(|step| step != "..")
}
