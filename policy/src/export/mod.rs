//! A policy in the forms that other programs read. A format is one file, and one row of [`FORMATS`].

mod allowed_tools;
#[doc(hidden)]
pub mod catalogue;
mod claude_code;
mod codex;
mod copilot;
mod copilot_hooks;
mod document;
mod egress;
mod gemini;
mod managed;
#[doc(hidden)]
pub mod naming;
mod q_registry;
mod recipe;
#[doc(hidden)]
pub mod server_json;
#[doc(hidden)]
pub mod stanza;

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Directory, Overrides, Policy, read::shown};
use Render::{Offered, Whole};

#[derive(Clone, Copy)]
enum Render {
    /// From the document alone.
    Whole(fn(&Policy, &Options) -> Result<Export, ExportError>),
    /// For programs that no shim stands behind, so that blocks must be applied here.
    Offered(fn(&Policy, &Directory, &Options) -> Result<Export, ExportError>),
}

/// Each format's name, the options that it heeds, and its function.
const FORMATS: &[Format] = &[
    Format("policy", &[], Whole(document::render)),
    Format("claude-code", &["system"], Whole(claude_code::render)),
    Format("copilot", &["system"], Whole(copilot::render)),
    Format("copilot-hooks", &["system"], Whole(copilot_hooks::render)),
    Format("codex", &["system"], Whole(codex::render)),
    Format("gemini", &["system", "router"], Whole(gemini::render)),
    Format(
        "allowed-tools",
        &["host", "profile"],
        Whole(allowed_tools::render),
    ),
    Format("q-registry", &["profile"], Offered(q_registry::render)),
    Format("egress", &["profile"], Offered(egress::list)),
    Format("egress-squid", &["profile"], Offered(egress::squid)),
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
    /// For `allowed-tools`, `q-registry` and `egress`, profiles separated by commas: only what someone in them is granted.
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
        let directory = Directory::new(self, &Overrides::default(), |_| None);
        let mut export = self.export_under(&directory, format, options)?;
        if format.heeds_blocks() {
            let note = "a policy file holds no blocks, so blocked servers are not left out; export from the registry for that";
            export.notes.push(note.to_owned());
        }
        Ok(export)
    }

    /// The same for a revision, whose `directory` knows what is blocked.
    pub fn export_under(
        &self,
        directory: &Directory,
        format: Format,
        options: &Options,
    ) -> Result<Export, ExportError> {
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
            None => match render {
                Whole(render) => render(self, options),
                Offered(render) => render(self, directory, options),
            },
        }
    }
}

impl Format {
    /// Whether it leaves out what is blocked, since no shim stands behind it.
    pub fn heeds_blocks(self) -> bool {
        matches!(self.2, Offered(_))
    }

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
