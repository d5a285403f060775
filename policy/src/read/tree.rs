//! The tree that both syntaxes parse into.
//!
//! Unlike a serde value it keeps line numbers, repeated keys and the exact text of numbers, so
//! that `version: 1.10` is "1.10".

use std::rc::Rc;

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
