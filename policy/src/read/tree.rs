//! The tree that both syntaxes parse into.
//!
//! Unlike a serde value it keeps line numbers, repeated keys and the exact text of numbers, so
//! that `version: 1.10` is "1.10".

use std::rc::Rc;

use serde_json::{Map, Value as Json};

use super::Problem;
use crate::limits;

#[derive(Clone)]
pub struct Node {
    pub line: usize,
    pub value: Value,
}

/// Shared, so that a YAML alias costs no memory.
#[derive(Clone)]
pub enum Value {
    Null,
    /// The text, and whether it was written bare, in which case it may also be a number or a boolean.
    Text(Rc<str>, bool),
    List(Rc<[Node]>),
    Map(Rc<[Member]>),
}

#[derive(Clone)]
pub struct Member {
    pub key: Rc<str>,
    pub line: usize,
    pub node: Node,
}

impl Node {
    /// The same as a JSON value, in which the last of two equal keys counts.
    pub fn to_plain_json(&self) -> Json {
        match &self.value {
            Value::Null => Json::Null,
            Value::Text(text, true) => bare_scalar(text),
            Value::Text(text, false) => Json::from(&**text),
            Value::List(items) => items.iter().map(Self::to_plain_json).collect(),
            Value::Map(members) => members
                .iter()
                .map(|member| (&*member.key, member.node.to_plain_json()))
                .collect(),
        }
    }

    /// The same as a JSON value, of at most `nesting` levels.
    pub fn to_json(&self, nesting: usize) -> Result<Json, Problem> {
        let inner = |node: &Self| match nesting.checked_sub(1) {
            Some(nesting) => node.to_json(nesting),
            None => Err(too_deep(node.line)),
        };
        Ok(match &self.value {
            Value::Null => Json::Null,
            Value::Text(text, true) => bare_scalar(text),
            Value::Text(text, false) => Json::from(&**text),
            Value::List(items) => Json::Array(items.iter().map(inner).collect::<Result<_, _>>()?),
            Value::Map(members) => {
                let mut object = Map::new();
                for Member { key, line, node } in members.iter() {
                    if object.insert(key.to_string(), inner(node)?).is_some() {
                        let message = "duplicate name: this map already has that key; keep one";
                        return Err(Problem::at(Some(*line), message));
                    }
                }
                Json::Object(object)
            }
        })
    }
}

pub fn too_deep(line: usize) -> Problem {
    Problem::at(
        Some(line),
        format!(
            "nesting is deeper than the limit of {} levels",
            limits::NESTING
        ),
    )
}

pub fn too_large() -> Problem {
    let (values, size) = (limits::VALUES, limits::POLICY_BYTES >> 20);
    Problem::at(
        None,
        format!(
            "the document holds more than the limit of {values} values or {size} MiB, counting each use of an alias"
        ),
    )
}

fn bare_scalar(text: &str) -> Json {
    match text {
        "true" | "True" | "TRUE" => Json::Bool(true),
        "false" | "False" | "FALSE" => Json::Bool(false),
        _ => text.parse().map_or_else(|_| text.into(), Json::Number),
    }
}
