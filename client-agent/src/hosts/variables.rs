//! References to variables, which each host writes in its own way.

use std::ops::Range;

use super::Host;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    /// `${NAME}`, and `${NAME:-default}`.
    Braced,
    /// `$NAME`.
    Bare,
    /// `${env:NAME}`.
    Env,
    /// `{env:NAME}`.
    Curly,
    /// `${{ secrets.NAME }}`.
    Secret,
}

/// A reference in a text, in any host's syntax.
#[derive(Debug, PartialEq, Eq)]
pub struct Found<'a> {
    pub span: Range<usize>,
    pub name: &'a str,
    pub default: Option<&'a str>,
    /// None for a value that only the host knows, such as `${input:key}` or `{file:path}`.
    pub syntax: Option<Reference>,
}

impl Reference {
    pub fn to(self, name: &str) -> String {
        match self {
            Self::Braced => format!("${{{name}}}"),
            Self::Bare => format!("${name}"),
            Self::Env => format!("${{env:{name}}}"),
            Self::Curly => format!("{{env:{name}}}"),
            Self::Secret => format!("${{{{ secrets.{name} }}}}"),
        }
    }
}

impl Found<'_> {
    /// Whether hosts put the open project's folder in its place.
    pub fn is_project(&self) -> bool {
        let names = [
            "workspaceFolder",
            "workspaceRoot",
            "workspacePath",
            "CLAUDE_PROJECT_DIR",
        ];
        names.contains(&self.name) || self.name.starts_with("workspaceFolder:")
    }

    pub fn is_home(&self) -> bool {
        ["userHome", "HOME"].contains(&self.name)
    }
}

impl Host {
    /// The text that this host replaces with the variable's value, if it has any.
    pub fn reference(&self, name: &str) -> Option<String> {
        Some(self.references.first()?.to(name))
    }
}

/// Every reference in `text`. People copy entries between hosts, so all syntaxes count.
pub fn find(text: &str) -> Vec<Found<'_>> {
    let mut found: Vec<Found<'_>> = Vec::new();
    // Bounds the search for a closing brace, which would otherwise take quadratic time.
    let last_brace = text.rfind('}').unwrap_or(0);
    for (start, _) in text.match_indices(['$', '{']) {
        if found.last().is_none_or(|last| last.span.end <= start) {
            found.extend(braced(text, start, last_brace).or_else(|| bare(text, start)));
        }
    }
    found
}

/// Whether `value` only hands on the host's own variable `name`.
pub fn passes_on(name: &str, value: &str) -> bool {
    matches!(&find(value)[..], [only] if only.span.len() == value.len() && only.name == name && only.syntax.is_some() && only.default.is_none_or(str::is_empty))
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn braced(text: &str, start: usize, last_brace: usize) -> Option<Found<'_>> {
    const FORMS: &[(&str, &str, Option<Reference>)] = &[
        ("${{", "}}", Some(Reference::Secret)),
        ("${env:", "}", Some(Reference::Env)),
        ("${localEnv:", "}", Some(Reference::Env)),
        ("${input:", "}", None),
        ("${", "}", Some(Reference::Braced)),
        ("{env:", "}", Some(Reference::Curly)),
        ("{file:", "}", None),
    ];
    let rest = text.get(start..=last_brace)?;
    let (open, close, syntax) = FORMS.iter().find(|(open, ..)| rest.starts_with(open))?;
    let inner = &rest[open.len()..];
    let length = inner.find('}')?;
    inner[length..].starts_with(close).then_some(())?;
    let inner = inner[..length].trim();
    let (name, default) = inner
        .split_once(":-")
        .map_or((inner, None), |(name, default)| (name, Some(default)));
    let name = name.strip_prefix("secrets.").unwrap_or(name);
    Some(Found {
        span: start..start + open.len() + length + close.len(),
        name,
        default,
        syntax: syntax.filter(|_| is_name(name)),
    })
}

/// Only in capitals and at the start of a word, since a password may hold a `$`.
fn bare(text: &str, start: usize) -> Option<Found<'_>> {
    let rest = text[start..].strip_prefix('$')?;
    let name = rest
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .next()?;
    let is_apart = !text[..start].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '$');
    (is_apart && is_name(name) && !name.contains(char::is_lowercase)).then_some(Found {
        span: start..start + 1 + name.len(),
        name,
        default: None,
        syntax: Some(Reference::Bare),
    })
}
