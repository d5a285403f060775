//! A policy in the forms that other programs read. A format is one file, and one row of [`FORMATS`].

mod allowed_tools;
mod claude_code;
mod codex;
mod copilot;
mod copilot_hooks;
mod document;
mod gemini;
mod managed;
#[doc(hidden)]
pub mod naming;
#[doc(hidden)]
pub mod stanza;

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Policy, read::shown};

type Render = fn(&Policy, &Options) -> Result<Export, ExportError>;

/// Each format's name, the options that it heeds, and its function.
const FORMATS: &[Format] = &[
    Format("policy", &[], document::render),
    Format("claude-code", &["system"], claude_code::render),
    Format("copilot", &["system"], copilot::render),
    Format("copilot-hooks", &["system"], copilot_hooks::render),
    Format("codex", &["system"], codex::render),
    Format("gemini", &["system", "router"], gemini::render),
    Format("allowed-tools", &["host", "profile"], allowed_tools::render),
];

/// One of the forms, by its name.
#[derive(Clone, Copy)]
pub struct Format(&'static str, &'static [&'static str], Render);

/// What to export for. A format refuses an option that it would not heed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    /// `linux`, the default, `macos` or `windows`.
    pub system: Option<String>,
    /// Whose names `allowed-tools` gives. The default is `claude-code`.
    pub host: Option<String>,
    /// `all` or `discover`: for `gemini`, the router in place of a shim for each server.
    pub router: Option<String>,
    /// For `allowed-tools`, profiles separated by commas: only what someone in them is granted.
    pub profile: Option<String>,
}

/// A file, and what its installer should know.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Export {
    /// The file's text.
    pub content: String,
    /// Its media type.
    pub media_type: String,
    /// Where it goes on a machine, if it has a place.
    pub path: Option<String>,
    /// Who must own it there, and who may write it.
    pub ownership: Option<String>,
    /// What it cannot admit or express, and what else to know before deploying it.
    pub notes: Vec<String>,
}

/// A format or an option that does not exist, or that does not fit the policy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ExportError(String);

impl Policy {
    /// This policy in `format`. The same policy and options always give the same text.
    pub fn export(&self, format: Format, options: &Options) -> Result<Export, ExportError> {
        let Format(name, heeded, render) = format;
        let given = [
            ("system", &options.system),
            ("host", &options.host),
            ("router", &options.router),
            ("profile", &options.profile),
        ];
        match given
            .iter()
            .find(|(option, value)| value.is_some() && !heeded.contains(option))
        {
            Some((option, _)) => Err(ExportError(format!(
                "the format `{name}` does not depend on `{option}`; leave that option out"
            ))),
            None => render(self, options),
        }
    }
}

impl Format {
    /// Every format's name.
    pub fn names() -> impl Iterator<Item = &'static str> {
        FORMATS.iter().map(|format| format.0)
    }
}

impl FromStr for Format {
    type Err = ExportError;

    fn from_str(text: &str) -> Result<Self, ExportError> {
        let named = FORMATS.iter().map(|format| (format.0, *format));
        choose("format", text, &named.collect::<Vec<_>>())
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

fn choose<T: Copy>(what: &str, text: &str, choices: &[(&str, T)]) -> Result<T, ExportError> {
    let chosen = choices
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    chosen.map(|(_, value)| *value).ok_or_else(|| {
        ExportError(format!(
            "there is no {what} `{}`; choose one of {}",
            shown(text),
            listed(choices.iter().map(|(name, _)| name)).unwrap_or_default()
        ))
    })
}

/// The names for a note, cut short if there are many. None if there are none.
fn listed(names: impl IntoIterator<Item = impl fmt::Display>) -> Option<String> {
    const MOST: usize = 20;
    let mut names = names.into_iter();
    let first = names.by_ref().take(MOST).map(|name| format!("`{name}`"));
    let first = first.collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => Some(first).filter(|list| !list.is_empty()),
        rest => Some(format!("{first} and {rest} more")),
    }
}
