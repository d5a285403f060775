//! Where an edit falls in JSON text, and how to write it in the file's own style.

use std::ops::Range;

use jsonc_parser::{
    CollectOptions, CommentCollectionStrategy, ParseOptions, ast, common::Ranged, parse_to_ast,
    tokens::Token,
};
use serde_json::Value;

use super::{
    Edit, Keys, Patch, Scalar, in_order, indent, newline, starts_line, tree, with_its_space,
};

pub struct Document<'a> {
    text: &'a str,
    /// None in a file that is blank, or all comments.
    root: Option<ast::Value<'a>>,
    newline: &'static str,
    /// One level of indentation.
    step: &'a str,
    /// What follows a colon or a comma.
    gap: &'static str,
}

/// A map or a list, by where it and its members are.
struct Container {
    range: Range<usize>,
    members: Vec<Range<usize>>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let options = ParseOptions {
            allow_missing_commas: false,
            ..ParseOptions::default()
        };
        let root = parse_to_ast(text, &CollectOptions::default(), &options)
            .map_err(|error| format!("it is not valid JSON at line {}", error.line_display()))?
            .value;
        let first = match &root {
            Some(ast::Value::Object(object)) => object.properties.first(),
            Some(_) => return Err("it does not hold a JSON object".into()),
            None => None,
        };
        let step = first.map(|first| indent(text, first.start()));
        let is_tight = first.is_some_and(|first| first.name.end() + 1 == first.value.start());
        Ok(Self {
            text,
            newline: newline(text),
            step: step.filter(|step| !step.is_empty()).unwrap_or("  "),
            gap: if is_tight { "" } else { " " },
            root,
        })
    }

    pub fn data(&self) -> Value {
        self.root
            .as_ref()
            .map_or_else(|| serde_json::json!({}), data)
    }

    pub fn scalars(&self) -> Vec<Scalar> {
        let mut scalars = Vec::new();
        if let Some(root) = &self.root {
            self.collect(root, &mut Keys::new(), &mut scalars);
        }
        scalars
    }

    pub fn patch(&self, edit: &Edit) -> Option<Patch> {
        let Some(root) = &self.root else {
            return self.first_value(edit);
        };
        let (mut parent, mut found, mut rest) = (None, root, edit.keys());
        while let Some((key, below)) = rest.split_first()
            && let Some(object) = found.as_object()
            // Of a key that repeats, every host takes the last.
            && let Some(index) = (object.properties.iter()).rposition(|it| it.name.as_str() == key)
        {
            (parent, found, rest) = (Some((found, index)), &object.properties[index].value, below);
        }
        match (edit, rest) {
            (Edit::Set(_, value), []) => Some(self.replace(found, value)),
            (Edit::Set(_, value), [key, below @ ..]) => {
                let value = tree::nest(below, value.clone());
                Some(self.insert(&Container::of(found)?, Some(key), &value))
            }
            (Edit::Append(_, item), []) => Some(self.insert(&Container::of(found)?, None, item)),
            (Edit::Remove(_), []) => {
                let (parent, index) = parent?;
                Some(self.remove(&Container::of(parent)?, index))
            }
            (Edit::Discard(_, item), []) => {
                let items = &found.as_array()?.elements;
                let index = items.iter().position(|other| data(other) == *item)?;
                Some(self.remove(&Container::of(found)?, index))
            }
            _ => None,
        }
    }

    fn first_value(&self, edit: &Edit) -> Option<Patch> {
        let Edit::Set(keys, value) = edit else {
            return None;
        };
        let (end, newline) = (self.text.len(), self.newline);
        let lead = if starts_line(self.text, end) {
            ""
        } else {
            newline
        };
        let root = self.write(&tree::nest(keys, value.clone()), Some(""));
        Some(Patch::replacing(end..end, format!("{lead}{root}{newline}")))
    }

    fn replace(&self, old: &ast::Value<'_>, value: &Value) -> Patch {
        let (range, margin) = (span(old), indent(self.text, old.start()));
        let written = &self.text[range.clone()];
        let new = match value {
            Value::Array(items) if written.contains('\n') || !comments(written).is_empty() => {
                let inner = format!("{margin}{}", self.step);
                let items = items.iter().map(|item| self.write(item, Some(&inner)));
                self.block(['[', ']'], &comments(written), items.collect(), margin)
            }
            _ => self.write(value, written.contains('\n').then_some(margin)),
        };
        Patch::replacing(range, new)
    }

    fn insert(&self, container: &Container, key: Option<&String>, value: &Value) -> Patch {
        let (text, newline) = (self.text, self.newline);
        let (open, close) = (container.range.start + 1, container.range.end - 1);
        let member = |margin: Option<&str>| match key {
            Some(key) => self.member(key, value, margin),
            None => self.write(value, margin),
        };
        // After any comments, which belong to what is above them.
        let tail = text[..close].trim_end().len();
        let Some(last) = container.members.last() else {
            let is_root = self
                .root
                .as_ref()
                .is_some_and(|root| root.start() + 1 == open);
            if !is_root && !text.trim().contains('\n') {
                return Patch::replacing(open..open, member(None));
            }
            let outer = indent(text, open);
            let inner = format!("{outer}{}", self.step);
            let new = format!("{newline}{inner}{}{newline}{outer}", member(Some(&inner)));
            let mut patch = Patch::replacing(tail..close, new);
            patch.claim = open..close;
            return patch;
        };
        let end = last.end..last.end;
        let pieces = if starts_line(text, last.start) {
            let margin = indent(text, last.start);
            let line = format!("{newline}{margin}{}", member(Some(margin)));
            match self.comma_after(last.end) {
                Some(_) => vec![(tail..tail, line + ",")],
                None if tail == last.end => vec![(end, format!(",{line}"))],
                None => vec![(end, ",".into()), (tail..tail, line)],
            }
        } else {
            vec![(end, format!(",{}{}", self.gap, member(None)))]
        };
        let claim = last.end..close;
        Patch { pieces, claim }
    }

    fn remove(&self, container: &Container, index: usize) -> Patch {
        let (text, member) = (self.text, container.members[index].clone());
        let previous = index.checked_sub(1).map(|index| &container.members[index]);
        let next = container.members.get(index + 1);
        let claim = previous.map_or(container.range.start, |previous| previous.end)
            ..next.map_or(container.range.end, |next| next.start);
        let is_blank = |range: Range<usize>| text[range].trim().is_empty();
        let before = previous.and_then(|previous| self.comma_after(previous.end));
        let ranges = match (before, self.comma_after(member.end)) {
            (_, Some(comma)) if is_blank(member.end..comma) => {
                vec![with_its_space(text, member.start..comma + 1)]
            }
            (Some(comma), None) if is_blank(comma + 1..member.start) => {
                Vec::from_iter(Some(comma..member.end))
            }
            (_, Some(comma)) | (Some(comma), None) => {
                vec![comma..comma + 1, with_its_space(text, member)]
            }
            (None, None) => vec![with_its_space(text, member)],
        };
        let pieces = ranges.into_iter().map(|range| (range, String::new()));
        Patch {
            pieces: pieces.collect(),
            claim,
        }
    }

    fn comma_after(&self, at: usize) -> Option<usize> {
        let mut scanner = jsonc_parser::Scanner::new(&self.text[at..], &Default::default());
        loop {
            match scanner.scan().ok()?? {
                Token::Comma => return Some(at + scanner.token_start()),
                Token::CommentLine(_) | Token::CommentBlock(_) => {}
                _ => return None,
            }
        }
    }

    /// On one line, or over several that start with `margin`.
    fn write(&self, value: &Value, margin: Option<&str>) -> String {
        let inner = margin.map(|margin| format!("{margin}{}", self.step));
        let inner = inner.as_deref();
        let (brackets, members, is_flat): (_, Vec<String>, _) = match value {
            Value::Object(map) => {
                let members = in_order(map).into_iter();
                let members = members.map(|(key, value)| self.member(key, value, inner));
                (['{', '}'], members.collect(), map.is_empty())
            }
            Value::Array(items) => {
                let members = items.iter().map(|item| self.write(item, inner));
                (
                    ['[', ']'],
                    members.collect(),
                    !items.iter().any(Value::is_object),
                )
            }
            scalar => return scalar.to_string(),
        };
        match margin {
            Some(margin) if !is_flat => self.block(brackets, &[], members, margin),
            _ => {
                let members = members.join(&format!(",{}", self.gap));
                format!("{}{members}{}", brackets[0], brackets[1])
            }
        }
    }

    fn member(&self, key: &str, value: &Value, margin: Option<&str>) -> String {
        format!(
            "{}:{}{}",
            Value::from(key),
            self.gap,
            self.write(value, margin)
        )
    }

    fn block(
        &self,
        [open, close]: [char; 2],
        comments: &[&str],
        members: Vec<String>,
        margin: &str,
    ) -> String {
        let line = format!("{}{margin}{}", self.newline, self.step);
        let comments: String = comments
            .iter()
            .flat_map(|comment| [&line, *comment])
            .collect();
        let members = members.join(&format!(",{line}"));
        format!(
            "{open}{comments}{line}{members}{}{margin}{close}",
            self.newline
        )
    }

    fn collect(&self, value: &ast::Value<'_>, keys: &mut Keys, scalars: &mut Vec<Scalar>) {
        match value {
            ast::Value::Object(object) => {
                for property in &object.properties {
                    keys.push(property.name.as_str().to_owned());
                    self.collect(&property.value, keys, scalars);
                    keys.pop();
                }
            }
            ast::Value::Array(array) => {
                (array.elements.iter()).for_each(|item| self.collect(item, keys, scalars));
            }
            scalar => scalars.push(Scalar {
                range: span(scalar),
                keys: keys.clone(),
                text: match scalar {
                    ast::Value::StringLit(string) => string.value.to_string(),
                    _ => self.text[span(scalar)].to_owned(),
                },
            }),
        }
    }
}

impl Container {
    fn of(value: &ast::Value<'_>) -> Option<Self> {
        let members = match value {
            ast::Value::Object(object) => object.properties.iter().map(span).collect(),
            ast::Value::Array(array) => array.elements.iter().map(span).collect(),
            _ => return None,
        };
        let range = span(value);
        Some(Self { range, members })
    }
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

fn data(value: &ast::Value<'_>) -> Value {
    match value {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(flag) => flag.value.into(),
        ast::Value::StringLit(string) => string.value.as_ref().into(),
        ast::Value::NumberLit(number) => {
            (number.value.parse()).map_or_else(|_| number.value.into(), Value::Number)
        }
        ast::Value::Array(array) => array.elements.iter().map(data).collect(),
        ast::Value::Object(object) => (object.properties.iter())
            .map(|property| (property.name.as_str(), data(&property.value)))
            .collect(),
    }
}

/// The comments inside the text of one value.
fn comments(value: &str) -> Vec<&str> {
    let collect = CollectOptions {
        comments: CommentCollectionStrategy::AsTokens,
        tokens: true,
    };
    let parsed = parse_to_ast(value, &collect, &ParseOptions::default());
    let tokens = parsed.ok().and_then(|parsed| parsed.tokens);
    (tokens.into_iter().flatten())
        .filter(|it| matches!(it.token, Token::CommentLine(_) | Token::CommentBlock(_)))
        .map(|it| value[it.range.start..it.range.end].trim_end())
        .collect()
}
