//! A policy whose versions and tool lists may still be missing, and the writing of them into it.

mod edit;
mod outline;
mod rewrite;

use std::collections::{BTreeMap, BTreeSet};

use encoding_rs::UTF_8;

use crate::{Access, Decision, Policy, Problems, ServerName, Syntax, ToolRule, encoded_like, read};
use edit::{Editor, New};
use outline::Member;

/// A policy that is valid but for gaps. A missing version or tool list is empty in `policy`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Draft {
    /// What is there.
    pub policy: Policy,
    /// The servers that need a version.
    pub unversioned: BTreeSet<ServerName>,
    /// The wildcards among a server's tools, and whether each is `fill` or else `deny`. They are not in `policy`.
    pub wildcards: BTreeMap<ServerName, BTreeMap<String, bool>>,
}

/// What to write into one server's entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filling {
    /// Its version, if it has none.
    pub version: Option<String>,
    /// Tools to add, and whether each is allowed as `read` or else denied.
    pub tools: BTreeMap<String, bool>,
}

impl Draft {
    /// Reads a document in which `tools` may be absent, be empty or have wildcards, and `version` absent or `latest`.
    pub fn read(bytes: &[u8], syntax: Syntax) -> Result<Self, Problems> {
        read::draft(bytes, syntax)
    }

    /// Whether a policy can name `tool`.
    pub fn can_list(tool: &str) -> bool {
        read::is_tool_name(tool)
    }

    /// Whether `tool` fits `wildcard`, in which each `*` stands for any text.
    pub fn wildcard_fits(wildcard: &str, tool: &str) -> bool {
        let mut parts = wildcard.split('*');
        let rest = tool.strip_prefix(parts.next().unwrap_or_default());
        let Some(last) = parts.next_back() else {
            return rest == Some("");
        };
        let rest = parts.fold(rest, |rest, part| Some(rest?.split_once(part)?.1));
        rest.is_some_and(|rest| rest.ends_with(last))
    }

    /// The document with `fillings` written in, in place of those servers' wildcards, and every
    /// other byte as it was. There is none if the result would mean anything else, as when an anchor shares the place with another entry.
    pub fn fill(
        bytes: &[u8],
        syntax: Syntax,
        fillings: &BTreeMap<ServerName, Filling>,
    ) -> Option<Vec<u8>> {
        let mut expected = Self::read(bytes, syntax).ok()?;
        let (text, ..) = UTF_8.decode(bytes);
        let root = outline::parse(&text, syntax)?;
        let entries: BTreeMap<&str, _> = root.member("servers")?.value.by_name();
        let mut editor = Editor::new(&text, syntax);
        for (name, filling) in fillings {
            expected.take(name, filling)?;
            // An alias is filled through its anchor.
            let Some(entry) = entries
                .get(name.as_str())
                .filter(|entry| entry.value.is_map())
            else {
                continue;
            };
            if let Some(version) = &filling.version {
                let sources = ["npm", "pypi", "oci", "command"];
                let source = sources.iter().find_map(|key| entry.value.member(key));
                editor.set(entry, source, "version", New::Text(version))?;
            }
            if !filling.tools.is_empty() {
                let word = |read: &bool| if *read { "read" } else { "deny" };
                let tools = filling.tools.iter();
                let tools = tools.map(|(tool, read)| (tool.as_str(), New::Text(word(read))));
                editor.set(entry, None, "tools", New::Map(tools.collect()))?;
            }
        }
        let text = without_wildcards(&editor.finish()?, syntax, fillings.keys())?;
        let filled = encoded_like(bytes, &text);
        (Self::read(&filled, syntax).ok()? == expected).then_some(filled)
    }

    /// Closes the gaps of one entry.
    fn take(&mut self, name: &ServerName, filling: &Filling) -> Option<()> {
        let server = self.policy.servers.get_mut(name)?;
        self.wildcards.remove(name);
        if let Some(version) = &filling.version {
            server.launch.version.clone_from(version);
            self.unversioned.remove(name);
        }
        for (tool, read) in &filling.tools {
            let rule = match read {
                true => ToolRule::plain(Some(Access::Read), Decision::Allow),
                false => ToolRule::plain(None, Decision::Deny),
            };
            server.tools.insert(tool.clone(), rule);
        }
        Some(())
    }
}

impl From<Policy> for Draft {
    fn from(policy: Policy) -> Self {
        Self {
            policy,
            unversioned: BTreeSet::new(),
            wildcards: BTreeMap::new(),
        }
    }
}

/// `text` without the wildcards among the tools of `servers`, each of which must have another tool.
fn without_wildcards<'a>(
    text: &str,
    syntax: Syntax,
    servers: impl Iterator<Item = &'a ServerName>,
) -> Option<String> {
    let root = outline::parse(text, syntax)?;
    let entries = root.member("servers")?.value.by_name();
    let is_wildcard = |tool: &Member| tool.key.contains('*');
    let mut editor = Editor::new(text, syntax);
    for tools in servers.filter_map(|name| entries.get(name.as_str())?.value.member("tools")) {
        if tools.value.members.iter().any(is_wildcard) {
            editor.remove(tools, is_wildcard)?;
        }
    }
    editor.finish()
}
