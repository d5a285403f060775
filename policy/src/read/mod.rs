//! Reads a policy as people write it, and reports every fault at once.

mod arguments;
mod commands;
mod cursor;
mod document;
mod gaps;
mod guards;
mod json;
mod locks;
mod profiles;
mod remote;
mod secret;
mod server;
mod source;
mod tools;
mod tree;
mod yaml;

use std::{cell::RefCell, fmt};

use serde::{Deserialize, Serialize};

use crate::{Draft, Policy, Profile, ProfileName, Server, ServerName, limits};
use cursor::Cursor;
pub use cursor::is_invisible;
pub use secret::{has_credential, is_literal_for};
pub use server::is_registry_name;
pub(crate) use {
    cursor::shown,
    json::lenient as lenient_json,
    source::{canary_fault, is_image_name, is_npm_name, is_plain_name, is_python_name},
    tools::is_tool_name,
};

/// More faults than this help nobody, and would make the answer as large as the input.
const MOST_PROBLEMS: usize = 200;

/// How a document is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// YAML 1.2, with anchors and merge keys. Plain JSON is YAML too.
    Yaml,
    /// JSON, with comments and trailing commas allowed.
    Json,
}

/// One fault in a document. It never repeats a value that looks like a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Problem {
    /// Where it is, such as `servers.files.version`. Empty for the document as a whole.
    pub path: String,
    /// The line, counted from 1.
    pub line: Option<usize>,
    /// What is wrong, and what to write instead.
    pub message: String,
}

/// Every fault in a document, in the order of its lines. There is at least one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems(Vec<Problem>);

impl Policy {
    /// Reads and validates a whole document.
    pub fn read(bytes: &[u8], syntax: Syntax) -> Result<Self, Problems> {
        read(bytes, syntax, String::new(), |root| {
            document::policy(root, &gaps::Gaps::default())
        })
    }
}

impl Server {
    /// Reads and validates the entry for `name`.
    pub fn read(name: &ServerName, bytes: &[u8], syntax: Syntax) -> Result<Self, Problems> {
        read(bytes, syntax, format!("servers.{name}"), server::server)
    }
}

impl Profile {
    /// Reads the entry for `name`. [`Policy::check_profiles`] checks it against the servers.
    pub fn read(name: &ProfileName, bytes: &[u8], syntax: Syntax) -> Result<Self, Problems> {
        read(bytes, syntax, format!("profiles.{name}"), profiles::profile)
    }
}

impl Syntax {
    /// Parses another program's document, within Roster's limits. An empty one is null, and of
    /// two equal keys the last counts, as it does for those programs.
    pub fn parse(self, text: &str) -> Result<serde_json::Value, Problem> {
        Ok(self
            .tree(text)?
            .map(|root| root.to_plain_json())
            .unwrap_or_default())
    }

    fn tree(self, text: &str) -> Result<Option<tree::Node>, Problem> {
        let root = match self {
            Self::Yaml => yaml::parse(text),
            Self::Json => json::parse(text),
        };
        root.map_err(|problem| pasted(text, self).unwrap_or(problem))
    }
}

impl Problem {
    /// What pasting has put into `text`, which may be why it does not parse in whatever format.
    pub fn from_pasting(text: &str) -> Option<Self> {
        pasted(text, Syntax::Json)
    }

    fn at(line: Option<usize>, message: impl Into<String>) -> Self {
        Self {
            path: String::new(),
            line,
            message: message.into(),
        }
    }
}

impl Problems {
    /// Fails if there is any problem.
    pub(crate) fn check(problems: impl Iterator<Item = Problem>) -> Result<(), Self> {
        let problems: Vec<_> = problems.take(MOST_PROBLEMS + 1).collect();
        if problems.is_empty() {
            Ok(())
        } else {
            Err(Self::cut_short(problems))
        }
    }

    fn cut_short(mut problems: Vec<Problem>) -> Self {
        if problems.len() > MOST_PROBLEMS {
            problems.truncate(MOST_PROBLEMS);
            problems.push(Problem::at(
                None,
                "there are more faults; mend these and check again",
            ));
        }
        Self(problems)
    }
}

impl From<Problems> for Vec<Problem> {
    fn from(problems: Problems) -> Self {
        problems.0
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self.0.iter().map(Problem::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Problems {}

pub(crate) fn draft(bytes: &[u8], syntax: Syntax) -> Result<Draft, Problems> {
    let mut root = parse(bytes, syntax).map_err(|problem| Problems(vec![problem]))?;
    let gaps = gaps::bridge(&mut root);
    let mut draft = Draft::from(judge(&root, String::new(), |root| {
        document::policy(root, &gaps)
    })?);
    for (name, server) in &mut draft.policy.servers {
        if gaps.versions.contains(name.as_str()) {
            server.launch.version.clear();
            draft.unversioned.insert(name.clone());
        }
        if gaps.tools.contains(name.as_str()) {
            server.tools.clear();
        }
        if let Some(wildcards) = gaps.wildcards.get(name.as_str()) {
            draft.wildcards.insert(name.clone(), wildcards.clone());
        }
    }
    Ok(draft)
}

fn read<T>(
    bytes: &[u8],
    syntax: Syntax,
    path: String,
    interpret: impl FnOnce(&Cursor<'_>) -> Option<T>,
) -> Result<T, Problems> {
    let root = parse(bytes, syntax).map_err(|problem| Problems(vec![problem]))?;
    judge(&root, path, interpret)
}

fn judge<T>(
    root: &tree::Node,
    path: String,
    interpret: impl FnOnce(&Cursor<'_>) -> Option<T>,
) -> Result<T, Problems> {
    let found = RefCell::new(Vec::new());
    let value = interpret(&Cursor::new(root, path, &found));
    let mut problems = found.into_inner();
    match value {
        Some(value) if problems.is_empty() => Ok(value),
        _ => {
            problems.sort_by_key(|problem| problem.line);
            Err(Problems::cut_short(problems))
        }
    }
}

fn parse(bytes: &[u8], syntax: Syntax) -> Result<tree::Node, Problem> {
    if bytes.len() > limits::POLICY_BYTES {
        let limit = limits::POLICY_BYTES >> 20;
        return Err(Problem::at(
            None,
            format!("the policy is larger than the limit of {limit} MiB"),
        ));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if let Some(offset) =
        text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER))
    {
        let line = text[..offset].matches('\n').count() + 1;
        return Err(Problem::at(
            Some(line),
            "this is not UTF-8 text; save the file in the UTF-8 encoding",
        ));
    }
    syntax.tree(&text)?.ok_or_else(|| {
        Problem::at(
            None,
            "the document is empty; to allow no server at all, write `servers: {}`",
        )
    })
}

/// A cause of a syntax error that comes with pasting, is hard to see, and that parsers do not name.
fn pasted(text: &str, syntax: Syntax) -> Option<Problem> {
    text.lines().zip(1..).find_map(|(line, number)| {
        let indent = &line[..line.len() - line.trim_start().len()];
        let cause = if line.starts_with("```") {
            "this is a Markdown code fence; remove it and the one that closes it"
        } else if indent.contains('\u{a0}') || [":\u{a0}", "=\u{a0}", "\u{a0}="].iter().any(|part| line.contains(part)) {
            "there is a no-break space here, as in text copied from a web page; retype it as a space"
        } else if syntax == Syntax::Yaml && line.starts_with('\t') && !text.trim_start().starts_with('{') {
            "this line is indented with a tab, which YAML does not allow; use spaces"
        } else {
            return None;
        };
        Some(Problem::at(Some(number), cause))
    })
}
