//! JSON text to a tree.

use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged, errors::ParseErrorKind};

use super::{
    Problem,
    tree::{self, Member, Node, Value},
};
use crate::limits;

/// The document's root, or none if it is empty.
pub fn parse(text: &str) -> Result<Option<Node>, Problem> {
    let builder = Builder {
        newlines: memchr::memchr_iter(b'\n', text.as_bytes()).collect(),
    };
    if limits::Size::of_json(text.as_bytes()).values > limits::VALUES {
        return Err(tree::too_large());
    }
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &lenient()).map_err(
        |error| {
            let line = error.line_display();
            match error.kind() {
                ParseErrorKind::NestingDepthExceeded => tree::too_deep(line),
                kind => Problem::at(Some(line), format!("this is not valid JSON: {kind}")),
            }
        },
    )?;
    parsed.value.map(|value| builder.node(value, 1)).transpose()
}

/// Comments and trailing commas are forgiven. A missing comma may be a missing value, so it is not.
pub fn lenient() -> ParseOptions {
    ParseOptions {
        allow_missing_commas: false,
        ..ParseOptions::default()
    }
}

struct Builder {
    newlines: Vec<usize>,
}

impl Builder {
    fn node(&self, value: ast::Value<'_>, depth: usize) -> Result<Node, Problem> {
        let line = self.line(&value);
        let value = match value {
            ast::Value::NullKeyword(_) => Value::Null,
            ast::Value::StringLit(text) => Value::Text(text.value.into(), false),
            ast::Value::NumberLit(number) => Value::Text(number.value.into(), true),
            ast::Value::BooleanLit(flag) => Value::Text(flag.value.to_string().into(), true),
            _ if depth > limits::NESTING => return Err(tree::too_deep(line)),
            ast::Value::Array(array) => {
                let items = array
                    .elements
                    .into_iter()
                    .map(|item| self.node(item, depth + 1));
                Value::List(items.collect::<Result<_, _>>()?)
            }
            ast::Value::Object(object) => {
                let members = object.properties.into_iter().map(|property| {
                    let (key, line) = (property.name.as_str().into(), self.line(&property));
                    Ok(Member {
                        key,
                        line,
                        node: self.node(property.value, depth + 1)?,
                    })
                });
                Value::Map(members.collect::<Result<_, _>>()?)
            }
        };
        Ok(Node { line, value })
    }

    fn line(&self, item: &impl Ranged) -> usize {
        self.newlines
            .partition_point(|&offset| offset < item.start())
            + 1
    }
}
