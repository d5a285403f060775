//! Adds, replaces and removes keys of a document, in the style of the text around them.

use std::ops::Range;

use super::outline::{Member, Shape};
use crate::Syntax;

/// A list that is longer gets a line for each item.
const LONGEST_LIST: usize = 80;

#[derive(Clone, PartialEq)]
pub enum New<'a> {
    Text(&'a str),
    /// A number or a flag, as JSON spells it.
    Bare(&'a str),
    List(Vec<New<'a>>),
    Map(Vec<(&'a str, New<'a>)>),
}

pub struct Editor<'a> {
    text: &'a str,
    /// Whether every text must be quoted. JSON may also be read as YAML, and must stay JSON.
    is_json: bool,
    newline: &'static str,
    edits: Vec<(Range<usize>, String)>,
}

/// How the members of one map are laid out.
struct Layout<'a> {
    braces: bool,
    /// What precedes a key, if each has its own line.
    indent: Option<String>,
    /// What one more level adds to that.
    step: &'a str,
}

impl<'a> Editor<'a> {
    pub fn new(text: &'a str, syntax: Syntax) -> Self {
        let newline = ["\r\n", "\r"].into_iter().find(|one| text.contains(one));
        Self {
            text,
            is_json: syntax == Syntax::Json || text.trim_start().starts_with('{'),
            newline: newline.unwrap_or("\n"),
            edits: Vec::new(),
        }
    }

    /// Gives the map of `owner` a `key`, after the member `after` or else last. If the key is
    /// there, its value is replaced, unless it is a map with members, which is added to.
    pub fn set(
        &mut self,
        owner: &Member,
        after: Option<&Member>,
        key: &str,
        new: New<'_>,
    ) -> Option<()> {
        let Some(member) = owner.value.member(key) else {
            return self.add(owner, after, &[(key, new)]);
        };
        match new {
            _ if member.value.shape == Shape::Alias => Some(()),
            New::Map(members) if !member.value.members.is_empty() => {
                self.add(member, None, &members)
            }
            _ => self.replace(owner, member, &new),
        }
    }

    /// Gives `member` of `owner` another value, whatever it has now.
    pub fn overwrite(&mut self, owner: &Member, member: &Member, new: &New<'_>) -> Option<()> {
        let (key_end, old) = (member.key_bytes.end, &member.value.bytes);
        if !self.text.get(key_end..old.start)?.contains(['\r', '\n']) {
            return self.replace(owner, member, new);
        }
        let value = self.value(new, &self.layout(owner)?);
        self.edits.push((key_end..old.end, format!(":{value}")));
        Some(())
    }

    /// Takes members out of the map of `owner`, which must keep one.
    pub fn remove(&mut self, owner: &Member, is_gone: impl Fn(&Member) -> bool) -> Option<()> {
        let members = &owner.value.members;
        let last_kept = members.iter().rposition(|member| !is_gone(member))?;
        for (index, member) in members.iter().enumerate() {
            let end = member.value.bytes.end;
            let comma = self.text[end..].trim_start().strip_prefix(',');
            let comma = comma.map(|rest| self.text.len() - rest.len());
            if is_gone(member) {
                let before = &self.text[..member.key_bytes.start];
                let (mut start, mut end) = (
                    before.trim_end_matches([' ', '\t']).len(),
                    comma.unwrap_or(end),
                );
                if self.indent(member).is_some() && is_done(&self.text[end..self.line_end(end)]) {
                    end = self.line_end(end);
                    // The first line has no break before it to take along.
                    start = start.saturating_sub(self.newline.len());
                }
                self.edits.push((start..end, String::new()));
            } else if let Some(comma) =
                comma.filter(|_| index == last_kept && index + 1 < members.len())
            {
                self.edits.push((comma - 1..comma, String::new()));
            }
        }
        Some(())
    }

    /// A whole document with these members.
    pub fn document(members: &[(&str, New<'_>)], syntax: Syntax) -> String {
        let editor = Editor::new("", syntax);
        let layout = Layout {
            braces: editor.is_json,
            indent: Some(String::new()),
            step: "  ",
        };
        let text = match editor.is_json {
            true => editor.value(&New::Map(members.to_vec()), &layout),
            false => editor.members(members, &layout),
        };
        format!("{}\n", text.trim_start())
    }

    /// The edited text. Additions at one place keep the order in which they were made.
    pub fn finish(mut self) -> Option<String> {
        self.edits.sort_by_key(|(bytes, _)| bytes.start);
        let (mut edited, mut copied) = (String::new(), 0);
        for (bytes, new) in &self.edits {
            edited.extend([self.text.get(copied..bytes.start)?, new]);
            copied = bytes.end;
        }
        Some(edited + self.text.get(copied..)?)
    }

    fn replace(&mut self, owner: &Member, member: &Member, new: &New<'_>) -> Option<()> {
        let layout = self.layout(owner)?;
        let (old, value) = (&member.value.bytes, self.value(new, &layout));
        let start = self.text[..old.start].trim_end_matches([' ', '\t']).len();
        if value.starts_with(self.newline) {
            // A comment after the key stays on the key's line.
            self.edits.push((start..old.end, String::new()));
            self.insert(self.line_end(old.end), value);
        } else if old.is_empty() {
            self.insert(old.end, value);
        } else {
            self.edits
                .push((old.clone(), value.trim_start().to_owned()));
        }
        Some(())
    }

    /// Gives the map of `owner` members that it lacks, after the member `after` or else last.
    pub fn add(
        &mut self,
        owner: &Member,
        after: Option<&Member>,
        new: &[(&str, New<'_>)],
    ) -> Option<()> {
        let layout = self.layout(owner)?;
        let end = after.or(owner.value.members.last())?.value.bytes.end;
        let (line_end, members) = (self.line_end(end), self.members(new, &layout));
        let rest = self.text[end..line_end].trim_start();
        match rest.strip_prefix(',') {
            _ if !layout.braces => self.insert(line_end, members),
            Some(rest) if layout.indent.is_some() && is_done(rest) => {
                self.insert(line_end, members + ",");
            }
            None if layout.indent.is_some() && is_done(rest) && !rest.is_empty() => {
                let is_first = !self.edits.iter().any(|(bytes, _)| bytes.start == end);
                self.insert(if is_first { end } else { line_end }, ",".to_owned());
                self.insert(line_end, members);
            }
            _ => self.insert(end, format!(",{members}")),
        }
        Some(())
    }

    fn insert(&mut self, at: usize, new: String) {
        self.edits.push((at..at, new));
    }

    /// Each member, with the line break or the space before it.
    fn members(&self, members: &[(&str, New<'_>)], layout: &Layout<'_>) -> String {
        let lead = self.lead(layout);
        let members = members
            .iter()
            .map(|(key, new)| format!("{lead}{}:{}", self.scalar(key), self.value(new, layout)));
        let separator = if layout.braces { "," } else { "" };
        members.collect::<Vec<_>>().join(separator)
    }

    /// What follows a key's colon.
    fn value(&self, new: &New<'_>, layout: &Layout<'_>) -> String {
        match new {
            New::List(items) if !layout.braces && self.inline(new).len() > LONGEST_LIST => {
                let lead = self.lead(layout) + layout.step;
                let item = |item| format!("{lead}- {}", self.inline(item));
                items.iter().map(item).collect()
            }
            New::Map(members) if !members.is_empty() => {
                let inner = Layout {
                    indent: layout.indent.clone().map(|indent| indent + layout.step),
                    ..*layout
                };
                let members = self.members(members, &inner);
                match layout.braces {
                    true => format!(" {{{members}{}}}", self.lead(layout)),
                    false => members,
                }
            }
            _ => format!(" {}", self.inline(new)),
        }
    }

    fn inline(&self, new: &New<'_>) -> String {
        match new {
            New::Text(text) => self.scalar(text),
            New::Bare(text) => (*text).to_owned(),
            New::List(items) => {
                let items: Vec<_> = items.iter().map(|item| self.inline(item)).collect();
                format!("[{}]", items.join(", "))
            }
            New::Map(members) if members.is_empty() => "{}".to_owned(),
            New::Map(members) => {
                let member = |(key, new): &(&str, New<'_>)| {
                    format!("{}: {}", self.scalar(key), self.inline(new))
                };
                format!(
                    "{{ {} }}",
                    Vec::from_iter(members.iter().map(member)).join(", ")
                )
            }
        }
    }

    fn lead(&self, layout: &Layout<'_>) -> String {
        let indent = layout.indent.as_ref();
        indent.map_or(" ".to_owned(), |indent| format!("{}{indent}", self.newline))
    }

    /// Quoted unless every YAML reader takes it for text, which `1.10` and `no` are not.
    fn scalar(&self, text: &str) -> String {
        const KEYWORDS: &[&str] = &["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
        let is_part = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
            && !KEYWORDS.contains(&text.to_lowercase().as_str());
        let is_version =
            text.starts_with(|c: char| c.is_ascii_digit()) && text.matches('.').count() > 1;
        if !self.is_json && text.chars().all(is_part) && (is_word || is_version) {
            text.to_owned()
        } else {
            serde_json::Value::from(text).to_string()
        }
    }

    fn layout(&self, owner: &Member) -> Option<Layout<'a>> {
        let indent = self.indent(owner.value.members.last()?);
        let step = indent.zip(self.indent(owner));
        let step = step.and_then(|(inner, outer)| inner.strip_prefix(outer));
        Some(Layout {
            braces: owner.value.shape == Shape::Braces,
            indent: indent.map(str::to_owned),
            step: step.filter(|step| !step.is_empty()).unwrap_or("  "),
        })
    }

    /// The space before a key that starts its line.
    fn indent(&self, member: &Member) -> Option<&'a str> {
        let before = self.text[..member.key_bytes.start]
            .rsplit(['\r', '\n'])
            .next();
        before.filter(|before| before.trim().is_empty())
    }

    fn line_end(&self, from: usize) -> usize {
        let rest = &self.text[from..];
        from + rest.find(['\r', '\n']).unwrap_or(rest.len())
    }
}

/// Whether the rest of a line is blank or a comment.
fn is_done(rest: &str) -> bool {
    let rest = rest.trim_start();
    rest.is_empty() || rest.starts_with('#') || rest.starts_with("//")
}
