//! Argument rules. An argument that is missing, of the wrong type or open to two readings fails.
//!
//! A refusal names the argument and the rule, never the value.

use mcp_roster_policy::{ArgumentRule, ToolRule};
use regex::Regex;
use serde_json::Value;

use super::paths::{PathRule, Surroundings};
use crate::mcp::{Object, quote};

/// Lists within lists, beyond which a value is taken for mistyped.
const DEEPEST_LIST: usize = 8;

/// One tool's rules, compiled.
pub struct Rules(Vec<Rule>);

struct Rule {
    name: String,
    paths: Option<PathRule>,
    matches: Option<Regex>,
    not_matches: Option<Regex>,
    one_of: Vec<Value>,
}

impl Rules {
    pub fn new(tool: &ToolRule, local: bool, machine: &dyn Surroundings) -> Result<Self, String> {
        let rules = tool.arguments.iter().map(|(name, rule)| {
            Rule::new(name, rule, local, machine).map_err(|why| {
                format!("the rule for the argument `{name}` cannot be applied: {why}")
            })
        });
        rules.collect::<Result<_, _>>().map(Self)
    }

    /// `arguments` is JSON text.
    pub fn check(&self, arguments: &str, machine: &dyn Surroundings) -> Result<(), String> {
        self.0.iter().try_for_each(|rule| {
            let outcome = match Object::parse(arguments) {
                Some(arguments) => rule.check_field(&arguments, &rule.name, machine),
                None => Err("is missing".to_owned()),
            };
            outcome.map_err(|why| format!("the argument `{}` {why}", rule.name))
        })
    }
}

impl Rule {
    fn new(
        name: &str,
        rule: &ArgumentRule,
        local: bool,
        machine: &dyn Surroundings,
    ) -> Result<Self, String> {
        let expression = |text: &Option<String>| {
            text.as_deref()
                .map(Regex::new)
                .transpose()
                .map_err(|error| error.to_string())
        };
        let has_paths = !rule.allow_paths.is_empty() || !rule.deny_paths.is_empty();
        Ok(Self {
            name: name.to_owned(),
            paths: has_paths
                .then(|| PathRule::new(&rule.allow_paths, &rule.deny_paths, local, machine))
                .transpose()?,
            matches: expression(&rule.matches)?,
            not_matches: expression(&rule.not_matches)?,
            one_of: rule.one_of.clone(),
        })
    }

    /// Follows `route` into `object`. A key may itself hold dots, so every way that fits is checked.
    fn check_field(
        &self,
        object: &Object<'_>,
        route: &str,
        machine: &dyn Surroundings,
    ) -> Result<(), String> {
        let splits = route
            .match_indices('.')
            .map(|(dot, _)| (&route[..dot], Some(&route[dot + 1..])));
        let mut found = false;
        for (key, rest) in splits.chain([(route, None)]) {
            if object.ambiguous_key(&[key]).is_some() {
                return Err(
                    "is beside a key that repeats or differs only in letter case".to_owned(),
                );
            }
            if let Some(value) = object.get(key) {
                found = true;
                self.check_value(value, rest, 0, machine)?;
            }
        }
        if found {
            Ok(())
        } else {
            Err("is missing".to_owned())
        }
    }

    fn check_value(
        &self,
        json: &str,
        rest: Option<&str>,
        depth: usize,
        machine: &dyn Surroundings,
    ) -> Result<(), String> {
        if json.starts_with('[') && depth < DEEPEST_LIST {
            // To many tools, an empty list means everything.
            let items = Object::items(json)
                .filter(|items| !items.is_empty())
                .ok_or("is an empty list, or far too long")?;
            return items
                .into_iter()
                .try_for_each(|item| self.check_value(item, rest, depth + 1, machine));
        }
        if let Some(route) = rest {
            return self.check_field(&Object::parse(json).ok_or("is missing")?, route, machine);
        }
        let value: Value = serde_json::from_str(json).map_err(|_| "is not readable")?;
        if !self.one_of.is_empty() && !self.one_of.contains(&value) {
            return Err(format!("must be one of {}", quote(&self.one_of)));
        }
        if self.paths.is_none() && self.matches.is_none() && self.not_matches.is_none() {
            return Ok(());
        }
        let text = value.as_str().ok_or("must be a string")?;
        if let Some(expression) = self
            .matches
            .as_ref()
            .filter(|expression| !expression.is_match(text))
        {
            return Err(format!("must match `{expression}`"));
        }
        if let Some(expression) = self
            .not_matches
            .as_ref()
            .filter(|expression| expression.is_match(text))
        {
            return Err(format!("must not match `{expression}`"));
        }
        Ok(self
            .paths
            .as_ref()
            .map_or(Ok(()), |paths| paths.check(text, machine))?)
    }
}
