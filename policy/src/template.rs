//! Text with `${VAR}` and `${VAR:-default}` in it, expanded on the machine.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An argument or a variable's value, before expansion. `$${` stands for a literal `${`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(String);

/// A variable that a template needs and the machine does not set.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the variable {0} is not set")]
pub struct UnsetVariable(String);

pub(crate) enum Part<'a> {
    Literal(&'a str),
    Variable {
        name: &'a str,
        default: Option<&'a str>,
    },
}

impl Template {
    /// Replaces each variable. As in a shell, a default also stands in for an empty value.
    pub fn expand(&self, lookup: impl Fn(&str) -> Option<String>) -> Result<String, UnsetVariable> {
        let mut text = String::new();
        for part in self.parts() {
            match part {
                Part::Literal(literal) => text.push_str(literal),
                Part::Variable { name, default } => match (lookup(name), default) {
                    (Some(value), _) if !value.is_empty() => text.push_str(&value),
                    (_, Some(default)) => text.push_str(default),
                    (Some(_), None) => {}
                    (None, None) => return Err(UnsetVariable(name.to_owned())),
                },
            }
        }
        Ok(text)
    }

    /// The name and the default of each variable.
    pub fn variables(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.parts().into_iter().filter_map(|part| match part {
            Part::Variable { name, default } => Some((name, default)),
            Part::Literal(_) => None,
        })
    }

    pub(crate) fn parts(&self) -> Vec<Part<'_>> {
        split(&self.0).expect("checked on construction")
    }
}

impl UnsetVariable {
    /// The variable's name.
    pub fn name(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Template {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        split(&text)?;
        Ok(Self(text))
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn split(mut text: &str) -> Result<Vec<Part<'_>>, &'static str> {
    let mut parts = Vec::new();
    while let Some((before, after)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            parts.extend([Part::Literal(before), Part::Literal("${")]);
            text = after;
            continue;
        }
        let (inner, rest) = after
            .split_once('}')
            .ok_or("a `${` is not closed; add `}`, or write `$${` for the text itself")?;
        let (name, default) = match inner.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inner, None),
        };
        if !is_variable_name(name) || default.is_some_and(|default| default.contains("${")) {
            return Err("write a variable as `${NAME}` or `${NAME:-default}`, \
                        with letters, digits and `_` in the name and no variable in the default");
        }
        parts.extend([Part::Literal(before), Part::Variable { name, default }]);
        text = rest;
    }
    parts.push(Part::Literal(text));
    Ok(parts)
}
