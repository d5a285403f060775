//! A server as a draft would have it, whichever format it came from.

use serde_json::{Map, Value};

use super::tools::Tools;

/// Nothing in it is a secret.
#[derive(Clone, Debug, Default)]
pub struct Candidate {
    /// What the input calls it, from which its name is made.
    pub key: String,
    /// The policy's keys other than `version` and `tools`, in the order to write them. The source is first.
    pub fields: Vec<(&'static str, Value)>,
    pub version: Option<String>,
    pub tools: Tools,
    /// In place of `tools`, where the input has a policy's own rules.
    pub rules: Option<Map<String, Value>>,
    /// The setting and the address of the registry that its package is from, if not the public one.
    pub mirror: Option<(&'static str, String)>,
    pub notes: Vec<String>,
    /// Equal for candidates that launch the same thing, at whatever version.
    pub likeness: String,
}

impl Candidate {
    /// Adds a key, unless its value is null or empty.
    pub fn set(&mut self, key: &'static str, value: impl Into<Value>) {
        let value = value.into();
        let is_empty = value.is_null()
            || value.as_array().is_some_and(Vec::is_empty)
            || value.as_object().is_some_and(Map::is_empty);
        self.fields.extend((!is_empty).then_some((key, value)));
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub(super) fn lacks_version(&self) -> bool {
        self.version.is_none() && self.fields.iter().all(|(key, _)| *key != "url")
    }

    pub(super) fn needs(&self) -> Vec<&'static str> {
        let gaps = [
            ("version", self.lacks_version()),
            ("tools", self.rules.is_none() && self.tools.has_gaps()),
        ];
        gaps.into_iter()
            .filter_map(|(key, lacks)| lacks.then_some(key))
            .collect()
    }

    /// An entry with no pin takes another's.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let is_unpinned = self.version.is_none() || other.version.is_none();
        self.rules == other.rules && (is_unpinned || self.version == other.version)
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.version = self.version.take().or(other.version);
        self.tools.absorb(other.tools);
        other.notes.into_iter().for_each(|note| self.note(note));
    }
}
