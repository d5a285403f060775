//! A place in the tree, with typed reads that record what is wrong and carry on.
//!
//! A read that gives `None` has recorded a problem, so callers add none of their own: one slip
//! gets one error.

use std::{cell::RefCell, collections::HashMap, fmt::Display, str::FromStr};

use super::{
    MOST_PROBLEMS, Problem, secret,
    tree::{Member, Node, Value},
};
use crate::limits;

#[derive(Clone)]
pub struct Cursor<'a> {
    node: &'a Node,
    path: String,
    line: usize,
    problems: &'a RefCell<Vec<Problem>>,
}

/// A map whose keys come from a fixed list.
pub struct Fields<'a> {
    pub whole: Cursor<'a>,
    present: Vec<(&'static str, Cursor<'a>)>,
    /// Keys that are there but misspelt, and already reported as such.
    misspelt: Vec<&'static str>,
}

impl<'a> Cursor<'a> {
    pub fn new(node: &'a Node, path: String, problems: &'a RefCell<Vec<Problem>>) -> Self {
        Self {
            node,
            path,
            line: node.line,
            problems,
        }
    }

    pub fn report(&self, message: impl Display) {
        let mut problems = self.problems.borrow_mut();
        if problems.len() <= MOST_PROBLEMS {
            problems.push(Problem {
                path: self.path.clone(),
                line: Some(self.line),
                message: message.to_string(),
            });
        }
    }

    pub fn refuse<T>(&self, message: impl Display) -> Option<T> {
        self.report(message);
        None
    }

    pub fn is_null(&self) -> bool {
        matches!(self.node.value, Value::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.node.value, Value::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.node.value, Value::List(_))
    }

    /// The place that `keys` lead to, or the last one on the way that is there.
    pub fn descend(&self, keys: &[&str]) -> Self {
        let (Value::Map(members), [key, rest @ ..]) = (&self.node.value, keys) else {
            return self.clone();
        };
        let find = |same: fn(&str, &str) -> bool| members.iter().find(|m| same(m.key.trim(), key));
        match find(|a, b| a == b).or_else(|| find(str::eq_ignore_ascii_case)) {
            Some(member) => self.member(member).descend(rest),
            None => self.clone(),
        }
    }

    /// Whether this is nothing, or a list or map with nothing in it.
    pub fn is_empty(&self) -> bool {
        match &self.node.value {
            Value::Null => true,
            Value::Text(..) => false,
            Value::List(items) => items.is_empty(),
            Value::Map(members) => members.is_empty(),
        }
    }

    /// The text as written. Every value of a policy passes through here, so none that looks like a secret can
    /// be stored, or be repeated in a message.
    pub fn text(&self) -> Option<&'a str> {
        match &self.node.value {
            Value::Text(text, _) if text.len() > limits::TEXT_BYTES => self.refuse(format_args!(
                "the text is longer than the limit of {} KiB",
                limits::TEXT_BYTES >> 10
            )),
            Value::Text(text, _) if secret::has_credential(text) => self.refuse(secret::REFUSAL),
            Value::Text(text, _) if text.contains('\0') => {
                self.refuse("the text holds a NUL character; remove it")
            }
            Value::Text(text, _) => Some(text),
            _ => self.mismatch("text"),
        }
    }

    /// The text of a name or a word, in which space at either end means nothing.
    pub fn word(&self) -> Option<&'a str> {
        let word = self.text()?.trim();
        match word.chars().find(|&c| is_invisible(c)) {
            _ if word.is_empty() => self.refuse("the value is empty; fill it in or remove the key"),
            Some(c) => self.refuse(format_args!(
                "the value holds the invisible character U+{:04X}; retype it",
                u32::from(c)
            )),
            None => Some(word),
        }
    }

    /// A word that passes `check`. `rule` says what would.
    pub fn checked(&self, check: impl Fn(&str) -> bool, rule: &str) -> Option<String> {
        let word = self.word()?;
        if check(word) {
            Some(word.to_owned())
        } else {
            self.refuse(format_args!("`{}` is not {rule}", shown(word)))
        }
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self) -> Option<T> {
        let word = self.word()?;
        word.parse().map_or_else(
            |error| self.refuse(format_args!("`{}` is not valid: {error}", shown(word))),
            Some,
        )
    }

    /// One of `choices`, in any letter case.
    pub fn choice<T: Copy>(&self, choices: &[(&'static str, T)]) -> Option<T> {
        let word = self.word()?;
        if let Some((_, value)) = choices
            .iter()
            .find(|(choice, _)| choice.eq_ignore_ascii_case(word))
        {
            return Some(*value);
        }
        let words: Vec<&str> = choices.iter().map(|(choice, _)| *choice).collect();
        self.refuse(format_args!(
            "`{}` is not valid here; write one of {}",
            shown(word),
            quoted(&words)
        ))
    }

    /// Whether this is the text `word`, in any letter case. It records nothing.
    pub fn is(&self, word: &str) -> bool {
        matches!(&self.node.value, Value::Text(text, _) if text.trim().eq_ignore_ascii_case(word))
    }

    pub fn flag(&self) -> Option<bool> {
        // YAML 1.1 spellings, which people still type.
        if self.is("yes") || self.is("on") {
            return Some(true);
        }
        if self.is("no") || self.is("off") {
            return Some(false);
        }
        self.choice(&[("true", true), ("false", false)])
    }

    /// A text, a number or a boolean, as JSON has them.
    pub fn scalar(&self) -> Option<serde_json::Value> {
        let text = self.text()?;
        let bare = matches!(self.node.value, Value::Text(_, true));
        let typed = serde_json::from_str::<serde_json::Value>(&text.to_lowercase()).ok();
        Some(
            typed
                .filter(|value| bare && (value.is_number() || value.is_boolean()))
                .unwrap_or_else(|| text.into()),
        )
    }

    /// Whatever is here, with the types that JSON gives it. It is a server's own words, so nothing
    /// is trimmed, and nothing is taken for a secret.
    pub fn data(&self, nesting: usize) -> Option<serde_json::Value> {
        self.node.to_json(nesting).map_or_else(
            |Problem { line, message, .. }| {
                let line = line.unwrap_or(self.line);
                Self {
                    line,
                    ..self.clone()
                }
                .refuse(message)
            },
            Some,
        )
    }

    /// Reads every item, so that each reports its own faults.
    pub fn list<T, C: FromIterator<T>>(
        &self,
        read: impl FnMut(Cursor<'a>) -> Option<T>,
    ) -> Option<C> {
        let Value::List(items) = &self.node.value else {
            return self.mismatch("a list, such as `[a, b]`");
        };
        let cursors = items.iter().enumerate();
        all(cursors
            .map(|(index, node)| Self::new(node, format!("{}[{index}]", self.path), self.problems))
            .map(read))
    }

    /// A map whose keys are names that the author chose. A repeated name is an error.
    pub fn entries(&self, what: &str) -> Option<Vec<(&'a str, Cursor<'a>)>> {
        let Value::Map(members) = &self.node.value else {
            return self.mismatch(what);
        };
        let mut first_lines = HashMap::new();
        let mut entries = Vec::new();
        for member in members.iter() {
            let (key, cursor) = (member.key.trim(), self.member(member));
            if secret::has_credential(key) {
                cursor.report(secret::REFUSAL);
            } else if let Some(first) = first_lines.get(key) {
                cursor.report(repeated(key, *first));
            } else {
                first_lines.insert(key, member.line);
                entries.push((key, cursor));
            }
        }
        Some(entries)
    }

    /// A map with the keys `known`, in any letter case.
    pub fn fields(&self, known: &[&'static str]) -> Option<Fields<'a>> {
        let mut fields = Fields {
            whole: self.clone(),
            present: Vec::new(),
            misspelt: Vec::new(),
        };
        for (written, cursor) in self.entries("a map of keys and values")? {
            match known.iter().find(|key| key.eq_ignore_ascii_case(written)) {
                Some(key) => match fields.written(key) {
                    Some(first) => cursor.report(repeated(key, first.line)),
                    None => fields.present.push((key, cursor)),
                },
                None => match nearest(written, known) {
                    Some(key) => {
                        cursor.report(format_args!(
                            "unknown key `{}`; did you mean `{key}`?",
                            shown(written)
                        ));
                        fields.misspelt.push(key);
                    }
                    None => cursor.report(format_args!(
                        "unknown key `{}`; the keys here are {}",
                        shown(written),
                        quoted(known)
                    )),
                },
            }
        }
        Some(fields)
    }

    fn member(&self, member: &'a Member) -> Self {
        let key = if secret::has_credential(&member.key) {
            "(hidden)".to_owned()
        } else {
            shown(&member.key)
        };
        let path = if self.path.is_empty() {
            key
        } else {
            format!("{}.{key}", self.path)
        };
        Self {
            node: &member.node,
            path,
            line: member.line,
            problems: self.problems,
        }
    }

    fn mismatch<T>(&self, expected: &str) -> Option<T> {
        let found = match self.node.value {
            Value::Null => "nothing",
            Value::Text(..) => "text",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
        };
        self.refuse(format_args!("expected {expected}, found {found}"))
    }
}

impl<'a> Fields<'a> {
    /// The key's value, even if nothing follows the key.
    pub fn written(&self, key: &str) -> Option<&Cursor<'a>> {
        self.present
            .iter()
            .find(|(name, _)| *name == key)
            .map(|(_, cursor)| cursor)
    }

    /// The key's value. A key with nothing after it counts as absent.
    pub fn get(&self, key: &str) -> Option<&Cursor<'a>> {
        self.written(key).filter(|cursor| !cursor.is_null())
    }

    /// The key's value, or `None` after reporting `advice`.
    pub fn require(&self, key: &str, advice: &str) -> Option<&Cursor<'a>> {
        if self.get(key).is_none() && !self.is_misspelt(key) {
            self.written(key)
                .unwrap_or(&self.whole)
                .report(format_args!("`{key}` is missing; {advice}"));
        }
        self.get(key)
    }

    /// The key's value if it is there and valid.
    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&Cursor<'a>) -> Option<T>) -> Option<T> {
        self.get(key).and_then(read)
    }

    pub fn is_misspelt(&self, key: &str) -> bool {
        self.misspelt.contains(&key)
    }
}

/// Collects every value, having visited all of them even if one is `None`.
pub fn all<T, C: FromIterator<T>>(values: impl Iterator<Item = Option<T>>) -> Option<C> {
    values.collect::<Vec<_>>().into_iter().collect()
}

/// The author's text, made safe and short enough to repeat in a message.
pub fn shown(text: &str) -> String {
    const LONGEST: usize = 80;
    let mut shown = String::new();
    for c in text.chars().take(LONGEST) {
        if is_invisible(c) {
            shown.extend(c.escape_unicode())
        } else {
            shown.push(c)
        }
    }
    if text.chars().nth(LONGEST).is_some() {
        shown.push_str("...");
    }
    shown
}

/// Whether `c` shows as nothing, or can hide or reorder the text around it.
pub fn is_invisible(c: char) -> bool {
    !matches!(c, '\\' | '"' | '\'') && c.escape_debug().len() > 1
}

pub fn quoted(words: &[&str]) -> String {
    words
        .iter()
        .map(|word| format!("`{word}`"))
        .collect::<Vec<_>>()
        .join(", ")
}

fn repeated(key: &str, first_line: usize) -> String {
    format!(
        "duplicate name `{}`: it is already on line {first_line}; keep one",
        shown(key)
    )
}

fn nearest(written: &str, known: &[&'static str]) -> Option<&'static str> {
    let written = written.chars().take(64).collect::<String>().to_lowercase();
    let distance = |key: &str| strsim::damerau_levenshtein(&written, key);
    let key = known.iter().copied().min_by_key(|key| distance(key))?;
    (distance(key) <= key.len().div_ceil(3)).then_some(key)
}
