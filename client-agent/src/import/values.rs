//! An input's values as the policy's templates: its references are translated, and secrets become variables.

use std::{collections::BTreeMap, ops::Range};

use mcp_roster_policy::is_literal_for;

use crate::hosts::{
    secrets,
    variables::{self, Found},
};

pub struct Values {
    /// What the names of new variables start with.
    stem: String,
    /// Each variable that stands for a secret, with that secret.
    made: BTreeMap<String, String>,
    /// Whether a value is a path in a plugin's own folder.
    pub is_in_plugin: bool,
}

impl Values {
    pub fn new(server: &str) -> Self {
        Self {
            stem: variable_name(server),
            made: BTreeMap::new(),
            is_in_plugin: false,
        }
    }

    /// The variables that took the place of literals.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.made.keys().map(String::as_str)
    }

    pub fn arguments(&mut self, args: &[String]) -> Vec<String> {
        secrets::labelled(args)
            .map(|(label, arg)| self.template(label, arg))
            .collect()
    }

    /// The value of the variable `name`. One with a secret in it is passed on whole, under its own name.
    pub fn variable(&mut self, name: &str, value: &str) -> String {
        let references = variables::find(value);
        let is_secret =
            !secrets::find(name, value).is_empty() || is_literal_for(name, value) || value == "...";
        match &references[..] {
            [] if is_secret => {
                self.made.insert(name.to_owned(), value.to_owned());
                format!("${{{name}}}")
            }
            [only]
                if only.span.len() == value.len()
                    && only.syntax.is_none()
                    && !only.is_project() =>
            {
                format!("${{{name}}}")
            }
            _ => self.template(name, value),
        }
    }

    /// `text`, which is given for the flag, variable or header `label`.
    pub fn template(&mut self, label: &str, text: &str) -> String {
        let (references, mut secrets) = (variables::find(text), secrets::find(label, text));
        let mut pieces: Vec<(Range<usize>, String)> = Vec::new();
        for reference in &references {
            let Range { start, mut end } = reference.span;
            let before = secrets.len();
            secrets.retain(|secret| secret.span.start < start || secret.span.end > end);
            // A policy's default is a plain text, and never a secret.
            let nested = reference
                .default
                .map_or(0, |default| default.matches("${").count());
            end += text[end..]
                .bytes()
                .take(nested)
                .take_while(|byte| *byte == b'}')
                .count();
            let default = reference
                .default
                .filter(|_| secrets.len() == before && nested == 0);
            pieces.push((start..end, self.reference(reference, default, label)));
        }
        for secret in secrets {
            let label = if secret.label.is_empty() {
                label
            } else {
                &secret.label
            };
            let name = self.variable_for(label, &text[secret.span.clone()]);
            pieces.push((secret.span, format!("${{{name}}}")));
        }
        pieces.sort_by_key(|(span, _)| (span.start, usize::MAX - span.end));
        let (mut template, mut done) = (String::new(), 0);
        for (span, piece) in pieces {
            if let Some(literal) = text.get(done..span.start) {
                template.extend([literal.replace("${", "$${"), piece]);
            }
            done = done.max(span.end);
        }
        template + &text[done..].replace("${", "$${")
    }

    fn reference(&mut self, found: &Found<'_>, default: Option<&str>, label: &str) -> String {
        self.is_in_plugin |= found.name.contains("PLUGIN_ROOT") || found.name == "extensionPath";
        let name = match (found.name, found.syntax) {
            _ if found.is_project() => return "${PROJECT_DIR:-.}".to_owned(),
            _ if found.is_home() => "HOME".to_owned(),
            ("/" | "pathSeparator", _) => return "/".to_owned(),
            (name, None) if name.contains(['/', '\\']) => self.variable_for(label, name),
            (name, Some(_)) => name.to_owned(),
            (name, None) => variable_name(
                name.trim_start_matches("user_config.")
                    .trim_start_matches("inputs."),
            ),
        };
        match default {
            Some(default) => format!("${{{name}:-{default}}}"),
            None => format!("${{{name}}}"),
        }
    }

    /// Two different secrets never share a variable.
    pub fn variable_for(&mut self, label: &str, secret: &str) -> String {
        let label = variable_name(label);
        let label = match label.trim_start_matches("X_") {
            "_" | "AUTHORIZATION" | "BEARER" | "HEADER" => "TOKEN",
            label => label,
        };
        let plain = match label.starts_with(&format!("{}_", self.stem)) {
            true => label.to_owned(),
            false => format!("{}_{label}", self.stem),
        };
        let (mut name, mut number) = (plain.clone(), 1);
        while self
            .made
            .entry(name.clone())
            .or_insert_with(|| secret.to_owned())
            != secret
        {
            number += 1;
            name = format!("{plain}_{number}");
        }
        name
    }
}

/// `--apiKey` as `API_KEY`.
fn variable_name(text: &str) -> String {
    let text = secrets::separated(text).to_uppercase();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
    if variables::is_name(&name) {
        name
    } else {
        format!("_{name}")
    }
}
