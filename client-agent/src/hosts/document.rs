//! A config file's bytes as one kind of tree, whatever its format.

use std::path::Path;

use mcp_roster_policy::{Problem, Syntax, limits};
use serde_json::Value;
use toml_edit::{Item, TableLike};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// With comments and trailing commas allowed.
    Json,
    Toml,
    Yaml,
}

/// Why a document cannot be read. It quotes none of the text, which may be a secret.
#[derive(Debug)]
pub struct Fault {
    pub line: Option<usize>,
    pub message: String,
}

impl Format {
    /// By the extension, looking past an ending such as `.example` or `.bak`.
    pub fn of(path: &Path) -> Self {
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let known = name.rsplit('.').find_map(|ending| match ending {
            "json" | "jsonc" => Some(Self::Json),
            "toml" => Some(Self::Toml),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        });
        known.unwrap_or(Self::Json)
    }

    /// The document, which is null if there is nothing in it.
    pub fn parse(self, bytes: &[u8]) -> Result<Value, Fault> {
        if bytes.len() > limits::CONFIG_BYTES {
            let limit = limits::CONFIG_BYTES >> 20;
            return Err(Fault {
                line: None,
                message: format!("the file is larger than the limit of {limit} MiB"),
            });
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        if let Some(offset) =
            text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER))
        {
            return Err(Fault {
                line: Some(line_at(&text, offset)),
                message: "this is not UTF-8 text; save the file in the UTF-8 encoding".to_owned(),
            });
        }
        let syntax = match self {
            Self::Json => Syntax::Json,
            Self::Yaml => Syntax::Yaml,
            Self::Toml => {
                return toml(&text)
                    .map_err(|fault| Problem::from_pasting(&text).map_or(fault, Fault::from));
            }
        };
        Ok(syntax.parse(&text)?)
    }
}

impl From<Problem> for Fault {
    fn from(Problem { line, message, .. }: Problem) -> Self {
        Self { line, message }
    }
}

fn toml(text: &str) -> Result<Value, Fault> {
    let document = toml_edit::Document::parse(text).map_err(|error| Fault {
        line: error.span().map(|span| line_at(text, span.start)),
        // The error's `Display` would quote the line.
        message: format!(
            "this is not valid TOML: {}",
            super::secrets::mask(error.message())
        ),
    })?;
    table(document.as_table(), 1)
}

fn table(table: &dyn TableLike, depth: usize) -> Result<Value, Fault> {
    let depth = deeper(depth)?;
    let members = table.iter().map(|(key, item)| {
        let member = match item {
            Item::None => Value::Null,
            Item::Value(inner) => value(inner, depth)?,
            Item::Table(inner) => self::table(inner, depth)?,
            Item::ArrayOfTables(tables) => tables
                .iter()
                .map(|inner| self::table(inner, depth + 1))
                .collect::<Result<_, _>>()?,
        };
        Ok((key, member))
    });
    members.collect()
}

fn value(value: &toml_edit::Value, depth: usize) -> Result<Value, Fault> {
    use toml_edit::Value as Toml;
    Ok(match value {
        Toml::String(text) => text.value().as_str().into(),
        Toml::Integer(number) => (*number.value()).into(),
        Toml::Float(number) => (*number.value()).into(),
        Toml::Boolean(flag) => (*flag.value()).into(),
        Toml::Datetime(time) => time.value().to_string().into(),
        Toml::Array(items) => items
            .iter()
            .map(|item| self::value(item, deeper(depth)?))
            .collect::<Result<_, _>>()?,
        Toml::InlineTable(inner) => table(inner, depth)?,
    })
}

fn deeper(depth: usize) -> Result<usize, Fault> {
    if depth > limits::NESTING {
        return Err(Fault {
            line: None,
            message: format!(
                "nesting is deeper than the limit of {} levels",
                limits::NESTING
            ),
        });
    }
    Ok(depth + 1)
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
        + 1
}
