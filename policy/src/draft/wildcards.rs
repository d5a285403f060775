//! Takes the wildcards out of a draft whose tools have been filled in.

use std::ops::Range;

use super::outline::{self, Outline, Shape};
use crate::{ServerName, Syntax};

/// `text` without the wildcards among the tools of `servers`, each of which must have another tool.
pub fn remove<'a>(
    mut text: String,
    syntax: Syntax,
    servers: impl Iterator<Item = &'a ServerName>,
) -> Option<String> {
    let root = outline::parse(&text, syntax)?;
    let entries = root.member("servers")?.value.by_name();
    let tools = servers.filter_map(|name| entries.get(name.as_str())?.value.member("tools"));
    let mut gone: Vec<_> = tools.flat_map(|tools| spans(&text, &tools.value)).collect();
    gone.sort_by_key(|span| span.start);
    for span in gone.into_iter().rev() {
        text.replace_range(span, "");
    }
    Some(text)
}

/// In a block, each wildcard's line. In braces, each with one of the commas beside it.
fn spans(text: &str, tools: &Outline) -> Vec<Range<usize>> {
    let members = &tools.members;
    let Some(last_kept) = members.iter().rposition(|tool| !tool.key.contains('*')) else {
        return Vec::new();
    };
    let wildcards = members
        .iter()
        .enumerate()
        .filter(|(_, tool)| tool.key.contains('*'));
    let span = |(index, tool): (usize, &outline::Member)| {
        let (start, end) = (tool.key_bytes.start, tool.value.bytes.end);
        if tools.shape == Shape::Block {
            let rest = text[end..].find(['\r', '\n']).unwrap_or(text.len() - end);
            let before = text[..start].trim_end_matches(' ');
            before.trim_end_matches(['\r', '\n']).len()..end + rest
        } else if index < last_kept {
            start..members[index + 1].key_bytes.start
        } else {
            members[index - 1].value.bytes.end..end
        }
    };
    wildcards.map(span).collect()
}
