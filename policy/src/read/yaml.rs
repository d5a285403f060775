//! YAML text to a tree.

use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput};

use super::{
    Problem,
    tree::{self, Member, Node, Value},
};
use crate::limits;

/// The document's root, or none if it is empty.
pub fn parse(text: &str) -> Result<Option<Node>, Problem> {
    let mut builder = Builder {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        spent: Cost::default(),
    };
    let mut root = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(root),
            (
                Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. },
                _,
            ) => {}
            (event, line) => {
                let node = builder.node(event, line, 1)?;
                if !matches!(node.value, Value::Null) && root.replace(node).is_some() {
                    return Err(Problem::at(
                        Some(line),
                        "a second YAML document starts here; a policy is one document",
                    ));
                }
            }
        }
    }
}

/// The size of a subtree once its aliases are expanded.
#[derive(Clone, Copy, Default)]
struct Cost {
    values: usize,
    bytes: usize,
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, (Node, Cost)>,
    spent: Cost,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, usize), Problem> {
        loop {
            let next = self
                .parser
                .next_event()
                .ok_or_else(|| Problem::at(None, "the YAML ends too soon"))?;
            let (event, span) = next.map_err(|error| syntax_error(&error))?;
            if !matches!(event, Event::Comment { .. } | Event::Anchor { .. }) {
                return Ok((event, span.start.line()));
            }
        }
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Node, Problem> {
        let before = self.spent;
        self.spend(Cost {
            values: 1,
            bytes: 0,
        })?;
        let (value, anchor) = match event {
            Event::Scalar { tag: Some(tag), .. } if !tag.is_yaml_core_schema() => {
                return Err(Problem::at(
                    Some(line),
                    "YAML tags such as `!env` are not supported; write `${NAME}` for a variable",
                ));
            }
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => {
                self.spend(Cost {
                    values: 0,
                    bytes: value.len(),
                })?;
                let bare = matches!(style, ScalarStyle::Plain { .. });
                let null = bare && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                (
                    if null {
                        Value::Null
                    } else {
                        Value::Text(value.into(), bare)
                    },
                    anchor_id,
                )
            }
            Event::Alias { anchor_id, .. } => {
                let (node, cost) = self.anchors.get(&anchor_id).cloned().ok_or_else(|| {
                    Problem::at(
                        Some(line),
                        "an alias refers to the value that it is part of",
                    )
                })?;
                self.spend(cost)?;
                return Ok(node);
            }
            _ if depth > limits::NESTING => return Err(tree::too_deep(line)),
            Event::SequenceStart { anchor_id, .. } => (self.list(depth)?, anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.map(depth)?, anchor_id),
            _ => {
                return Err(Problem::at(
                    Some(line),
                    "this is not valid YAML: expected a value",
                ));
            }
        };
        let node = Node { line, value };
        if anchor != 0 {
            let cost = Cost {
                values: self.spent.values - before.values,
                bytes: self.spent.bytes - before.bytes,
            };
            self.anchors.insert(anchor, (node.clone(), cost));
        }
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Value, Problem> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Value::List(items.into())),
                (event, line) => items.push(self.node(event, line, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, Problem> {
        let (mut members, mut merged) = (Vec::new(), Vec::new());
        loop {
            let (event, line) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                break;
            }
            let Value::Text(key, bare) = self.node(event, line, depth + 1)?.value else {
                return Err(Problem::at(
                    Some(line),
                    "a key must be text; put it in quotes",
                ));
            };
            // Keys do not count in JSON, and a policy must fit the limit in both syntaxes or in neither.
            self.spent.values -= 1;
            let (event, value_line) = self.next()?;
            let node = self.node(event, value_line, depth + 1)?;
            match (&*key, &node.value) {
                ("<<", Value::List(sources)) if bare => merged.extend_from_slice(sources),
                ("<<", _) if bare => merged.push(node),
                _ => members.push(Member { key, line, node }),
            }
        }
        for source in merged {
            let Value::Map(inherited) = source.value else {
                return Err(Problem::at(Some(source.line), "`<<` merges maps only"));
            };
            let present: HashSet<_> = members.iter().map(|member| member.key.clone()).collect();
            self.spend(Cost {
                values: present.len(),
                bytes: 0,
            })?;
            members.extend(
                inherited
                    .iter()
                    .filter(|member| !present.contains(&member.key))
                    .cloned(),
            );
        }
        Ok(Value::Map(members.into()))
    }

    fn spend(&mut self, cost: Cost) -> Result<(), Problem> {
        self.spent.values += cost.values;
        self.spent.bytes += cost.bytes;
        if self.spent.values > limits::VALUES || self.spent.bytes > limits::POLICY_BYTES {
            return Err(tree::too_large());
        }
        Ok(())
    }
}

fn syntax_error(error: &ScanError) -> Problem {
    let (line, complaint) = (error.marker().line(), error.info());
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return tree::too_deep(line);
    }
    // The two slips that a policy invites: an unquoted scoped package, and an unquoted wildcard.
    let advice = if complaint.contains('@') {
        "; put a value that starts with `@` in quotes"
    } else if complaint.contains("alias") || complaint.contains("anchor") {
        "; `*` starts an alias in YAML, and Roster has no wildcards: name each tool and an exact version"
    } else {
        ""
    };
    Problem::at(
        Some(line),
        format!("this is not valid YAML: {complaint}{advice}"),
    )
}
