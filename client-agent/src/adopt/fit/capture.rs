//! Finds the values that would make a policy's template a given text.

use std::ops::Range;

use mcp_roster_policy::Template;

use crate::hosts::variables;

/// Splits tried for one text. Several variables in a row would otherwise take for ever on a long one.
const MOST_TRIES: usize = 10_000;

/// A variable's name and its value, which may hold the host's references.
pub type Captures = Vec<(String, String)>;

/// A template, as the variables in it and the literals around them.
#[derive(Clone, Debug)]
pub struct Pattern {
    start: String,
    slots: Vec<Slot>,
}

#[derive(Clone, Debug)]
struct Slot {
    name: String,
    /// An empty value would be replaced by the default.
    needs_value: bool,
    then: String,
}

struct Search<'a> {
    text: &'a str,
    /// The host's own references, which stay whole.
    references: Vec<Range<usize>>,
    tries: usize,
    captures: Captures,
}

impl Pattern {
    pub fn of(template: &Template) -> Self {
        let marked = template.expand(|_| Some("\0".to_owned()));
        let marked = marked.unwrap_or_default();
        let mut literals = marked.split('\0').map(str::to_owned);
        let start = literals.next().unwrap_or_default();
        let slots = template.variables().zip(literals);
        let slots = slots.map(|((name, default), then)| Slot {
            name: name.to_owned(),
            needs_value: default.is_some_and(|default| !default.is_empty()),
            then,
        });
        Self {
            start,
            slots: slots.collect(),
        }
    }

    /// The text before the first variable.
    pub fn start(&self) -> &str {
        &self.start
    }

    pub fn is_literal(&self) -> bool {
        self.slots.is_empty()
    }

    /// The same from byte `at` of its start on.
    pub fn from(&self, at: usize) -> Self {
        Self {
            start: self.start[at..].to_owned(),
            slots: self.slots.clone(),
        }
    }

    pub fn literal(text: &str) -> Self {
        Self {
            start: text.to_owned(),
            slots: Vec::new(),
        }
    }

    pub fn capture(&self, text: &str) -> Option<Captures> {
        text.starts_with(&self.start).then_some(())?;
        let references = variables::find(text).into_iter();
        let mut search = Search {
            text,
            references: references.map(|found| found.span).collect(),
            tries: 0,
            captures: Captures::new(),
        };
        let is_found = search.fills(&self.slots, self.start.len());
        is_found.then_some(search.captures)
    }
}

impl Search<'_> {
    fn fills(&mut self, slots: &[Slot], at: usize) -> bool {
        let text = self.text;
        let Some((slot, rest)) = slots.split_first() else {
            return at == text.len();
        };
        let ends: Vec<usize> = match rest {
            [] => Vec::from_iter(text[at..].strip_suffix(&slot.then).map(|it| at + it.len())),
            _ => (text[at..].match_indices(&slot.then).take(MOST_TRIES))
                .map(|(offset, _)| at + offset)
                .collect(),
        };
        // The longest first, so that a drive's colon stays in `${FOLDER}:${TARGET}`.
        for end in ends.into_iter().rev() {
            self.tries += 1;
            if self.tries > MOST_TRIES {
                return false;
            }
            let value = &text[at..end];
            let cuts =
                |span: &Range<usize>| [at, end].iter().any(|&it| span.start < it && it < span.end);
            let disagrees = |(name, other): &(String, String)| *name == slot.name && other != value;
            if (value.is_empty() && slot.needs_value)
                || self.references.iter().any(cuts)
                || self.captures.iter().any(disagrees)
            {
                continue;
            }
            self.captures.push((slot.name.clone(), value.to_owned()));
            if self.fills(rest, end + slot.then.len()) {
                return true;
            }
            self.captures.pop();
        }
        false
    }
}
