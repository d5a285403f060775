//! One rewrite of one file: making it, and what is kept in order to reverse it. No I/O.

use std::path::PathBuf;

use mcp_roster_policy::Digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Change,
    document::{Edit, Keys, Splice, Syntax, tree},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub syntax: Syntax,
    /// Of the text. None if there was no file.
    pub before: Option<Digest>,
    pub after: Digest,
    pub effects: Vec<Effect>,
    /// The folders that were made for the file, innermost first.
    pub folders: Vec<PathBuf>,
    splices: Vec<Splice>,
}

/// What one [`Change`] did. It is reversed whole or not at all, since half of an entry launches nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Effect {
    pub words: String,
    traces: Vec<Trace>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Trace {
    Added(Keys, Value),
    Removed(Keys, Value),
    Replaced(Keys, Value, Value),
    Appended(Keys, Value),
    Discarded(Keys, Value),
}

/// The outcome of [`Step::make`].
pub struct Made {
    pub text: String,
    pub step: Step,
    /// The words of the changes whose subject is no longer what they were planned for.
    pub stale: Vec<String>,
}

/// The outcome of [`Step::reverse`].
#[derive(Default)]
pub struct Reversed {
    /// None if the file is to go.
    pub text: Option<String>,
    pub undone: Vec<String>,
    /// What has been edited since, and so stays.
    pub kept: Vec<Effect>,
}

impl Step {
    pub fn make(syntax: Syntax, text: Option<&str>, changes: &[Change]) -> Result<Made, String> {
        let old = text.unwrap_or_default();
        let mut data = syntax.read(old)?;
        let (mut groups, mut effects, mut stale) = (Vec::new(), Vec::new(), Vec::new());
        for change in changes {
            if !change.fits(&data) {
                stale.push(change.words.clone());
                continue;
            }
            let (mut edits, mut traces) = (Vec::new(), Vec::new());
            for edit in &change.edits {
                // From the first key that is missing, so that the parents made for a value count as added too.
                let keys = edit.keys();
                let is_there = |depth: &usize| {
                    tree::get(&data, &keys[..*depth]).is_some_and(|it| !it.is_null())
                };
                let keys = &keys[..(0..keys.len())
                    .find(|depth| !is_there(depth))
                    .unwrap_or(keys.len())];
                let before = tree::get(&data, keys).cloned();
                tree::apply(&mut data, edit)?;
                for edit in tree::differences(keys, before.as_ref(), tree::get(&data, keys)) {
                    let was =
                        (before.as_ref()).and_then(|it| tree::get(it, &edit.keys()[keys.len()..]));
                    traces.push(Trace::of(&edit, was.cloned()));
                    edits.push(edit);
                }
            }
            if !edits.is_empty() {
                let words = change.words.clone();
                effects.push(Effect { words, traces });
                groups.push(edits);
            }
        }
        let (new, splices) = syntax.rewrite(old, groups, &data)?;
        let step = Self {
            syntax,
            before: text.map(digest),
            after: digest(&new),
            effects,
            folders: Vec::new(),
            splices,
        };
        Ok(Made {
            text: new,
            step,
            stale,
        })
    }

    pub fn reverse(&self, text: Option<&str>) -> Result<Reversed, String> {
        let mut reversed = Reversed::default();
        let Some(text) = text else {
            return Ok(reversed);
        };
        let mut new = text.to_owned();
        if digest(text) == self.after {
            self.splices
                .iter()
                .rev()
                .for_each(|splice| splice.reverse(&mut new));
            reversed.undone = self.effects.iter().map(|it| it.words.clone()).collect();
            reversed.text = self.before.map(|_| new);
            return Ok(reversed);
        }
        let (mut goal, mut is_undone) = (self.syntax.read(text)?, vec![false; self.effects.len()]);
        for (group, effect) in self.effects.iter().enumerate().rev() {
            match effect.reverse(&mut goal) {
                Some(true) => is_undone[group] = true,
                Some(false) => {}
                None => reversed.kept.push(effect.clone()),
            }
        }
        let undone = self.effects.iter().zip(&is_undone).filter(|(_, is)| **is);
        reversed.undone = undone.map(|(effect, _)| effect.words.clone()).collect();
        // The old text brings its layout and its comments back, where its place can still be found.
        let splices = self.splices.iter().rev().filter(|it| is_undone[it.group]);
        splices.for_each(|splice| splice.reverse(&mut new));
        let new = (self.converge(&new, &goal)).or_else(|_| self.converge(text, &goal))?;
        let is_bare = tree::is_hollow(&goal) && !new.contains(['/', '#']);
        reversed.text = Some(new).filter(|_| self.before.is_some() || !is_bare);
        Ok(reversed)
    }

    fn converge(&self, text: &str, goal: &Value) -> Result<String, String> {
        let edits = tree::differences(&[], Some(&self.syntax.read(text)?), Some(goal));
        Ok(self.syntax.rewrite(text, vec![edits], goal)?.0)
    }
}

impl Effect {
    /// Whether there was anything left to reverse. None, with `data` as it was, if someone has edited the same values.
    fn reverse(&self, data: &mut Value) -> Option<bool> {
        let is_deleted = |trace: &Trace| matches!(trace, Trace::Replaced(keys, ..) if tree::get(data, &keys[..keys.len().saturating_sub(1)]).is_none());
        if self.traces.iter().any(is_deleted) {
            return Some(false);
        }
        let mut new = data.clone();
        for trace in self.traces.iter().rev() {
            trace.reverse(&mut new)?;
        }
        Some(std::mem::replace(data, new) != *data)
    }
}

impl Trace {
    fn of(edit: &Edit, was: Option<Value>) -> Self {
        match (edit.clone(), was) {
            (Edit::Set(keys, new), Some(old)) => Self::Replaced(keys, old, new),
            (Edit::Set(keys, new), None) => Self::Added(keys, new),
            (Edit::Remove(keys), old) => Self::Removed(keys, old.unwrap_or_default()),
            (Edit::Append(keys, item), _) => Self::Appended(keys, item),
            (Edit::Discard(keys, item), _) => Self::Discarded(keys, item),
        }
    }

    fn reverse(&self, data: &mut Value) -> Option<()> {
        let edit = match self {
            Self::Added(keys, new) => return subtract(data, keys, new),
            Self::Appended(keys, item) => Edit::discard(keys, item.clone()),
            Self::Discarded(keys, item) => Edit::append(keys, item.clone()),
            Self::Removed(keys, old) if tree::get(data, keys).is_none_or(|now| now == old) => {
                Edit::set(keys, old.clone())
            }
            Self::Replaced(keys, old, new)
                if [Some(old), Some(new)].contains(&tree::get(data, keys)) =>
            {
                Edit::set(keys, old.clone())
            }
            Self::Removed(..) | Self::Replaced(..) => return None,
        };
        tree::apply(data, &edit).ok()
    }
}

/// Takes what was added at `keys` away, and leaves what others have put beside it.
fn subtract(data: &mut Value, keys: &[String], added: &Value) -> Option<()> {
    let Some(now) = tree::get(data, keys) else {
        return Some(());
    };
    if now != added {
        match added {
            // An entry that has been edited is its owner's now.
            Value::Object(map) if map.contains_key("command") => return None,
            Value::Object(map) => {
                for (key, value) in map {
                    subtract(data, &[keys, std::slice::from_ref(key)].concat(), value)?;
                }
            }
            Value::Array(items) => {
                for item in items {
                    tree::apply(data, &Edit::discard(keys, item.clone())).ok()?;
                }
            }
            _ => return None,
        }
        if !tree::get(data, keys).is_some_and(tree::is_hollow) {
            return Some(());
        }
    }
    tree::apply(data, &Edit::remove(keys)).ok()
}

pub fn digest(text: &str) -> Digest {
    Digest::of(text.as_bytes())
}
