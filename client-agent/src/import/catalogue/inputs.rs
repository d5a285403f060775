//! Arguments, variables and headers as the policy's templates. What a client would ask its user for
//! becomes a variable of the machine.

use std::{collections::BTreeSet, sync::LazyLock};

use mcp_roster_policy::Template;
use regex::Regex;
use serde_json::Value;

use super::fields::Fields;
use crate::{
    hosts::variables,
    import::{Candidate, shown, values::Values},
};

/// `{name}`, which some publishers write as `${name}`.
pub static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$?\{([[:word:].-]+)\}").expect("it is valid"));

#[derive(Clone, Copy)]
pub struct Dialect {
    /// Amazon Q's, which does not say what is required.
    pub is_q: bool,
    /// It says that Roster wrote it, so its text goes to the policy's reader as it is.
    pub is_own: bool,
}

/// Whose arguments a list has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Of {
    Launcher,
    Server,
}

pub struct Inputs {
    pub dialect: Dialect,
    pub candidate: Candidate,
    values: Values,
}

impl Inputs {
    pub fn new(server: &str, dialect: Dialect) -> Self {
        Self {
            dialect,
            candidate: Candidate::default(),
            values: Values::new(server),
        }
    }

    /// The candidate, with a note of the variables that it takes from each machine.
    pub fn finish(mut self) -> Candidate {
        let texts = self
            .candidate
            .fields
            .iter()
            .flat_map(|(_, value)| match value {
                Value::Array(items) => Vec::from_iter(items),
                Value::Object(members) => members.values().collect(),
                text => vec![text],
            });
        let templates = texts.filter_map(|text| Template::try_from(text.as_str()?.to_owned()).ok());
        let (mut needed, mut optional) = (BTreeSet::new(), BTreeSet::new());
        for template in templates {
            for (name, default) in template.variables() {
                needed.extend(default.is_none().then(|| name.to_owned()));
                optional.extend((default == Some("")).then(|| name.to_owned()));
            }
        }
        for (words, names) in [
            ("to be set on each machine", needed),
            (
                "optional, and empty where a machine does not set them",
                optional,
            ),
        ] {
            if !names.is_empty() {
                let names = Vec::from_iter(names).join(", ");
                self.candidate.note(format!("{words}: {names}"));
            }
        }
        self.candidate
    }

    pub fn arguments(&mut self, arguments: &[Fields<'_>], of: Of) -> Result<Vec<String>, String> {
        let mut words = Vec::new();
        for argument in arguments {
            let flag = match argument.word("type")?.map(str::to_lowercase).as_deref() {
                Some("positional") => None,
                Some("named") => Some(
                    argument
                        .word("name")?
                        .ok_or("a named argument has no `name`")?,
                ),
                None => argument.word("name")?,
                Some(other) => {
                    return Err(format!(
                        "an argument has the unknown type `{}`",
                        shown(other)
                    ));
                }
            };
            words.extend(self.argument(*argument, flag, of)?);
        }
        Ok(match self.dialect.is_own {
            true => words,
            false => self.values.arguments(&words),
        })
    }

    /// The value of the variable `name`.
    pub fn variable(&mut self, name: &str, input: Fields<'_>) -> Result<String, String> {
        Ok(match self.fixed(input)? {
            Some(text) if self.dialect.is_own => text,
            Some(text) => self.values.variable(name, &text),
            None => {
                let text = self.reference(name, input, self.is_optional(input)?)?;
                self.screened(name, text)
            }
        })
    }

    pub fn header(&mut self, name: &str, input: Fields<'_>) -> Result<String, String> {
        let text = match self.fixed(input)? {
            Some(text) if self.dialect.is_own => text,
            // Many publishers write `Bearer {api_key}` and declare nothing.
            Some(text) => {
                let mut name_of = |found: &regex::Captures<'_>| match found[0].starts_with('$') {
                    true => found[0].to_owned(),
                    false => format!("${{{}}}", self.name_for(&found[1])),
                };
                PLACEHOLDER.replace_all(&text, &mut name_of).into_owned()
            }
            None => {
                let variable = self.name_for(name);
                if name.eq_ignore_ascii_case("authorization") {
                    self.candidate.note(format!(
                        "{variable} is the whole header, so it starts with a scheme such as `Bearer`"
                    ));
                }
                self.reference(&variable, input, self.is_optional(input)?)?
            }
        };
        Ok(self.screened(name, text))
    }

    /// `text` with each `{name}` that `owner` declares under `variables` replaced.
    pub fn expanded(&mut self, text: &str, owner: Fields<'_>) -> Result<String, String> {
        let (mut expanded, mut done) = (String::new(), 0);
        for found in PLACEHOLDER.captures_iter(text) {
            let (span, name) = (found.get_match().range(), &found[1]);
            let Some(input) = owner.get("variables").get(name).map(Fields) else {
                continue;
            };
            expanded += &text[done..span.start];
            done = span.end;
            expanded += &match self.fixed_text(input)? {
                Some(value) => value,
                None => {
                    // Publishers leave out `isRequired`, and half of a value is no value.
                    let is_required = input.flag("isRequired")?.or(owner.flag("isRequired")?);
                    let variable = self.name_for(name);
                    self.reference(&variable, input, is_required == Some(false))?
                }
            };
        }
        Ok(expanded + &text[done..])
    }

    /// `text` with a variable in the place of each literal secret.
    pub fn screened(&mut self, label: &str, text: String) -> String {
        match self.dialect.is_own {
            true => text,
            false => self.values.template(label, &text),
        }
    }

    fn argument(
        &mut self,
        argument: Fields<'_>,
        flag: Option<&str>,
        of: Of,
    ) -> Result<Vec<String>, String> {
        let with_flag = |value: Option<String>| {
            Vec::from_iter(flag.map(str::to_owned).into_iter().chain(value))
        };
        if let Some(value) = self.fixed(argument)? {
            return Ok(with_flag(Some(value)));
        }
        let has = |key| !argument.get(key).is_null();
        let required = argument.flag("isRequired")?;
        let is_required = required == Some(true);
        let is_declined = of == Of::Server && required == Some(false);
        let is_secret = argument.flag("isSecret")? == Some(true);
        let default = argument
            .text("default")?
            .filter(|text| !is_secret && !text.is_empty());
        let is_switch = flag.is_some() && argument.get("format") == "boolean";
        // The format has no word for a flag without a value, so that is told from what it lacks.
        let takes_a_value = flag.is_none()
            || is_secret
            || ["format", "valueHint", "placeholder", "choices"]
                .into_iter()
                .any(has)
            || (of == Of::Server && has("description"));
        let label = (flag.or(argument.word("valueHint")?))
            .ok_or("an argument has neither `value` nor `valueHint`");
        Ok(match default {
            Some(default) if is_switch && default == "true" => with_flag(None),
            Some(default) if !is_switch => with_flag(Some(default)),
            None if (!takes_a_value && !is_declined) || (is_switch && is_required) => {
                with_flag(None)
            }
            None if is_required => {
                let variable = self.name_for(label?);
                with_flag(Some(format!("${{{variable}}}")))
            }
            _ => {
                let note = format!("left out: the optional argument `{}`", shown(label?));
                self.candidate.note(note);
                Vec::new()
            }
        })
    }

    /// The input's own `value`, with its variables.
    fn fixed(&mut self, input: Fields<'_>) -> Result<Option<String>, String> {
        let text = self.fixed_text(input)?;
        text.map(|text| self.expanded(&text, input)).transpose()
    }

    /// A secret is never copied into a draft.
    fn fixed_text(&self, input: Fields<'_>) -> Result<Option<String>, String> {
        let is_secret = input.flag("isSecret")? == Some(true);
        let is_kept = |text: &String| match text.as_str() {
            "" => self.dialect.is_own,
            text => !is_secret || PLACEHOLDER.is_match(text),
        };
        Ok(input.text("value")?.filter(is_kept))
    }

    fn is_optional(&self, input: Fields<'_>) -> Result<bool, String> {
        Ok(!self.dialect.is_q && input.flag("isRequired")? != Some(true))
    }

    fn reference(
        &mut self,
        variable: &str,
        input: Fields<'_>,
        is_optional: bool,
    ) -> Result<String, String> {
        let is_secret = !self.dialect.is_own && input.flag("isSecret")? == Some(true);
        let default = input.text("default")?;
        let default = default.filter(|text| !is_secret && !text.is_empty());
        if default.as_ref().is_some_and(|text| text.contains('}')) {
            let variable = shown(variable);
            let note = format!("left out: the default of `{variable}`, since it has a `}}`");
            self.candidate.note(note);
        }
        let default = default.filter(|text| !text.contains('}'));
        Ok(match default.or(is_optional.then(String::new)) {
            Some(default) => format!("${{{variable}:-{default}}}"),
            None => format!("${{{variable}}}"),
        })
    }

    /// A label such as `token` gets the server's name before it, so that two servers do not share it.
    fn name_for(&mut self, label: &str) -> String {
        let is_full_name = label.contains('_') && !label.contains(char::is_lowercase);
        match variables::is_name(label) && (self.dialect.is_own || is_full_name) {
            true => label.to_owned(),
            false => self.values.variable_for(label, label),
        }
    }
}
