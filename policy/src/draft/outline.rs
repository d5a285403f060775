//! Where each key and value of a valid document lies in its text.

use std::{collections::BTreeMap, ops::Range};

use granit_parser::{Event, Parser, Span, StrInput, StructureStyle};
use jsonc_parser::{ast, common::Ranged};

use crate::Syntax;

pub struct Outline {
    /// Without the space and comments after it. Empty for a value that was left out.
    pub bytes: Range<usize>,
    pub shape: Shape,
    pub members: Vec<Member>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A map that is laid out by indentation.
    Block,
    /// A map in braces.
    Braces,
    Alias,
    Other,
}

pub struct Member {
    pub key: String,
    pub key_bytes: Range<usize>,
    pub value: Outline,
}

pub fn parse(text: &str, syntax: Syntax) -> Option<Outline> {
    match syntax {
        Syntax::Json => {
            let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
            Some(of_json(&parsed.ok()?.value?))
        }
        Syntax::Yaml => {
            let mut reader = YamlReader(text, Parser::new_from_str(text));
            loop {
                if let (event @ Event::MappingStart { .. }, span) = reader.next()? {
                    return reader.outline(&event, span);
                }
            }
        }
    }
}

impl Outline {
    pub fn is_map(&self) -> bool {
        matches!(self.shape, Shape::Block | Shape::Braces)
    }

    /// The member with one of the policy's own keys, which may be in any letter case.
    pub fn member(&self, key: &str) -> Option<&Member> {
        let mut members = self.members.iter();
        members.find(|member| member.key.eq_ignore_ascii_case(key))
    }

    pub fn by_name(&self) -> BTreeMap<&str, &Member> {
        let members = self.members.iter();
        members
            .map(|member| (member.key.as_str(), member))
            .collect()
    }
}

fn of_json(value: &ast::Value<'_>) -> Outline {
    let object = value.as_object();
    let properties = object.iter().flat_map(|object| &object.properties);
    Outline {
        bytes: value.start()..value.end(),
        shape: object.map_or(Shape::Other, |_| Shape::Braces),
        members: properties
            .map(|property| Member {
                key: property.name.as_str().trim().to_owned(),
                key_bytes: property.name.start()..property.name.end(),
                value: of_json(&property.value),
            })
            .collect(),
    }
}

struct YamlReader<'a>(&'a str, Parser<'a, StrInput<'a>>);

impl<'a> YamlReader<'a> {
    fn next(&mut self) -> Option<(Event<'a>, Span)> {
        loop {
            let (event, span) = self.1.next_event()?.ok()?;
            if !matches!(event, Event::Comment { .. } | Event::Anchor { .. }) {
                return Some((event, span));
            }
        }
    }

    fn outline(&mut self, event: &Event<'a>, span: Span) -> Option<Outline> {
        let Range { start, end } = span.byte_range()?;
        let mut outline = Outline {
            bytes: start..start + self.0.get(start..end)?.trim_end().len(),
            shape: Shape::Other,
            members: Vec::new(),
        };
        let (is_map, bracketed) = match event {
            Event::MappingStart { style, .. } => (true, matches!(style, StructureStyle::Flow)),
            Event::SequenceStart { style, .. } => (false, matches!(style, StructureStyle::Flow)),
            Event::Alias { .. } => {
                outline.shape = Shape::Alias;
                return Some(outline);
            }
            _ => return Some(outline),
        };
        if is_map {
            outline.shape = if bracketed {
                Shape::Braces
            } else {
                Shape::Block
            };
        }
        loop {
            let (event, span) = self.next()?;
            if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
                if bracketed {
                    outline.bytes.end = span.byte_range()?.start + 1;
                }
                return Some(outline);
            }
            let item = self.outline(&event, span)?;
            outline.bytes.end = item.bytes.end;
            if is_map {
                let key = match &event {
                    Event::Scalar { value, .. } => value.trim().to_owned(),
                    _ => String::new(),
                };
                let (event, span) = self.next()?;
                let mut value = self.outline(&event, span)?;
                if matches!(self.0.get(value.bytes.clone())?, "" | ":" | "," | "}") {
                    // The parser places a value that was left out at a neighbouring token.
                    let rest = &self.0[item.bytes.end..];
                    let colon = rest.trim_start_matches([' ', '\t']).strip_prefix(':');
                    let after = self.0.len() - colon.unwrap_or(rest).len();
                    value.bytes = after..after;
                }
                outline.bytes.end = value.bytes.end;
                outline.members.push(Member {
                    key,
                    key_bytes: item.bytes,
                    value,
                });
            }
        }
    }
}
