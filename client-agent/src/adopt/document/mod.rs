//! Edits the text of a JSON, JSONC or TOML file, and changes no byte that the edit does not concern.
//!
//! An edit is made twice: on the file's data, where it is easy to get right, and on its text. The text is used only if it
//! reads back as that data.

mod json;
mod toml;
pub mod tree;

use std::{collections::VecDeque, ops::Range, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::hosts::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Syntax {
    /// With or without comments.
    Json,
    Toml,
    /// A file that is written whole. Its data is its text.
    Text,
}

/// The keys that lead from the root to a value.
pub type Keys = Vec<String>;

/// One edit. Each does nothing to a file that already has it.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// Missing parents are created. Where a map replaces a map, only what differs is touched.
    Set(Keys, Value),
    Remove(Keys),
    /// Adds an item to a list, which is created if it is missing.
    Append(Keys, Value),
    /// Takes every equal item out of a list.
    Discard(Keys, Value),
}

/// A piece of text that was replaced, with enough around it to find the place again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Splice {
    /// Which list of edits it came from.
    pub group: usize,
    at: usize,
    old: String,
    new: String,
    left: String,
    right: String,
}

/// A string, a number or a switch, and where it is written.
pub struct Scalar {
    pub range: Range<usize>,
    pub keys: Keys,
    pub text: String,
}

/// What one edit does to the text.
struct Patch {
    pieces: Vec<(Range<usize>, String)>,
    /// The text that the pieces rely on, which no other patch of the round may touch.
    claim: Range<usize>,
}

enum Parsed<'a> {
    Json(json::Document<'a>),
    Toml(toml::Document<'a>),
    Text(&'a str),
}

impl Syntax {
    pub fn of(file: &Path) -> Self {
        match Format::of(file) {
            Format::Toml => Self::Toml,
            _ => Self::Json,
        }
    }

    /// The data in `text`. An error gives the line, and quotes nothing.
    pub fn read(self, text: &str) -> Result<Value, String> {
        Ok(match self.parse(text)? {
            Parsed::Json(document) => document.data(),
            Parsed::Toml(document) => document.data(),
            Parsed::Text(text) => text.into(),
        })
    }

    /// Every scalar in `text`, in order.
    pub fn scalars(self, text: &str) -> Result<Vec<Scalar>, String> {
        let mut scalars = match self.parse(text)? {
            Parsed::Json(document) => document.scalars(),
            Parsed::Toml(document) => document.scalars(),
            Parsed::Text(_) => Vec::new(),
        };
        scalars.sort_by_key(|scalar| scalar.range.start);
        Ok(scalars)
    }

    /// Makes the edits, which [`tree::differences`] gave and which lead to `goal`. Groups do not depend on each other.
    pub fn rewrite(
        self,
        text: &str,
        groups: Vec<Vec<Edit>>,
        goal: &Value,
    ) -> Result<(String, Vec<Splice>), String> {
        let mut groups: Vec<VecDeque<Edit>> = groups.into_iter().map(Into::into).collect();
        let (mut text, mut splices) = (text.to_owned(), Vec::new());
        // A round parses once and takes an edit from every group, so a file of many entries is not parsed for each.
        while groups.iter().any(|edits| !edits.is_empty()) {
            let mut pieces = self.round(&text, &mut groups)?;
            pieces.sort_by_key(|(_, range, _)| range.start);
            for (group, range, new) in pieces.into_iter().rev() {
                splices.push(Splice::make(&mut text, group, range, new));
            }
        }
        match self.read(&text) {
            Ok(data) if tree::is_same(&data, goal) => Ok((text, splices)),
            _ => Err("it is laid out in a way that Roster cannot edit safely".into()),
        }
    }

    fn round(
        self,
        text: &str,
        groups: &mut [VecDeque<Edit>],
    ) -> Result<Vec<(usize, Range<usize>, String)>, String> {
        let parsed = self.parse(text)?;
        let (mut claims, mut pieces) = (Vec::<Range<usize>>::new(), Vec::new());
        for (group, edits) in groups.iter_mut().enumerate() {
            let Some(edit) = edits.front() else { continue };
            let Some(patch) = parsed.patch(edit) else {
                edits.pop_front();
                continue;
            };
            let touches = |claim: &Range<usize>| {
                claim.start <= patch.claim.end && patch.claim.start <= claim.end
            };
            if claims.iter().any(touches) {
                continue;
            }
            // A key or an item may be there twice, so a removal stays until it finds nothing.
            if matches!(edit, Edit::Set(..) | Edit::Append(..)) {
                edits.pop_front();
            }
            claims.push(patch.claim);
            pieces.extend((patch.pieces.into_iter()).map(|(range, new)| (group, range, new)));
        }
        Ok(pieces)
    }

    fn parse(self, text: &str) -> Result<Parsed<'_>, String> {
        match self {
            Self::Json => json::Document::parse(text).map(Parsed::Json),
            Self::Toml => toml::Document::parse(text).map(Parsed::Toml),
            Self::Text => Ok(Parsed::Text(text)),
        }
    }
}

impl Parsed<'_> {
    fn patch(&self, edit: &Edit) -> Option<Patch> {
        match (self, edit) {
            (Self::Json(document), _) => document.patch(edit),
            (Self::Toml(document), _) => document.patch(edit),
            (Self::Text(text), Edit::Set(_, Value::String(new))) => {
                Some(Patch::replacing(0..text.len(), new.clone()))
            }
            (Self::Text(_), _) => None,
        }
    }
}

impl Edit {
    pub fn set(keys: &[impl AsRef<str>], value: impl Into<Value>) -> Self {
        Self::Set(owned(keys), value.into())
    }

    pub fn remove(keys: &[impl AsRef<str>]) -> Self {
        Self::Remove(owned(keys))
    }

    pub fn append(keys: &[impl AsRef<str>], item: impl Into<Value>) -> Self {
        Self::Append(owned(keys), item.into())
    }

    pub fn discard(keys: &[impl AsRef<str>], item: impl Into<Value>) -> Self {
        Self::Discard(owned(keys), item.into())
    }

    pub fn keys(&self) -> &[String] {
        let (Self::Set(keys, _)
        | Self::Remove(keys)
        | Self::Append(keys, _)
        | Self::Discard(keys, _)) = self;
        keys
    }
}

impl Splice {
    const CONTEXT: usize = 32;

    fn make(text: &mut String, group: usize, range: Range<usize>, new: String) -> Self {
        let from = text.floor_char_boundary(range.start.saturating_sub(Self::CONTEXT));
        let to = text.ceil_char_boundary(range.end + Self::CONTEXT);
        let splice = Self {
            group,
            at: range.start,
            old: text[range.clone()].to_owned(),
            new,
            left: text[from..range.start].to_owned(),
            right: text[range.end..to].to_owned(),
        };
        text.replace_range(range, &splice.new);
        splice
    }

    /// Puts the old text back, if the place can be found. In a text that has changed since, it may be the wrong place.
    pub fn reverse(&self, text: &mut String) {
        let (left, right) = (self.left.as_str(), self.right.as_str());
        let find = |(left, right): (&str, &str)| {
            let piece = format!("{left}{}{right}", self.new);
            let unmoved = text.get(self.at.saturating_sub(left.len())..);
            if unmoved.is_some_and(|rest| rest.starts_with(&piece)) {
                return Some(self.at);
            }
            let places = text.match_indices(&piece).map(|(at, _)| at + left.len());
            places.min_by_key(|at| at.abs_diff(self.at))
        };
        let one_sided = [(left, ""), ("", right)];
        let one_sided = one_sided.into_iter().filter(|sides| *sides != ("", ""));
        if let Some(at) = [(left, right)].into_iter().chain(one_sided).find_map(find)
            && text.is_char_boundary(at)
        {
            text.replace_range(at..at + self.new.len(), &self.old);
        }
    }
}

impl Patch {
    fn replacing(range: Range<usize>, new: String) -> Self {
        Self {
            claim: range.clone(),
            pieces: vec![(range, new)],
        }
    }
}

fn owned(keys: &[impl AsRef<str>]) -> Keys {
    keys.iter().map(|key| key.as_ref().to_owned()).collect()
}

fn newline(text: &str) -> &'static str {
    match text.find('\n') {
        Some(at) if text[..at].ends_with('\r') => "\r\n",
        _ => "\n",
    }
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |newline| newline + 1)
}

/// The space at the start of the line that holds `at`.
fn indent(text: &str, at: usize) -> &str {
    let line = &text[line_start(text, at)..at];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn starts_line(text: &str, at: usize) -> bool {
    let before = text[..at].trim_end_matches([' ', '\t']);
    before.is_empty() || before.ends_with('\n')
}

/// `range` with the space after it or, if nothing else is on its lines, with those lines.
fn with_its_space(text: &str, range: Range<usize>) -> Range<usize> {
    let rest = text[range.end..].trim_start_matches([' ', '\t']);
    let next_line = rest.strip_prefix("\r\n").or(rest.strip_prefix('\n'));
    match next_line {
        Some(next) if starts_line(text, range.start) => {
            line_start(text, range.start)..text.len() - next.len()
        }
        _ => range.start..text.len() - rest.len(),
    }
}

/// A map's members in the order that people write them.
fn in_order(map: &serde_json::Map<String, Value>) -> Vec<(&String, &Value)> {
    const FIRST: &[&str] = &["version", "name", "type", "matcher", "command", "args"];
    let mut members: Vec<_> = map.iter().collect();
    members.sort_by_key(|(key, _)| {
        let place = FIRST.iter().position(|first| first == key);
        place.unwrap_or(FIRST.len())
    });
    members
}
