//! Puts stand-ins where a draft has no version or tools, so that the rest is judged as usual.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::{Member, Node, Value};

/// Valid for every source that has numbered versions or labels.
const ANY_VERSION: &str = "0.0.0";

/// The servers that were given a stand-in, by name.
#[derive(Default)]
pub struct Gaps {
    pub versions: BTreeSet<String>,
    pub tools: BTreeSet<String>,
    /// Those that were taken out of `tools`, and whether each is `fill` or else `deny`.
    pub wildcards: BTreeMap<String, BTreeMap<String, bool>>,
}

pub fn bridge(root: &mut Node) -> Gaps {
    let mut gaps = Gaps::default();
    edit(root, |top| {
        for servers in top.iter_mut().filter(|member| is(member, "servers")) {
            edit(&mut servers.node, |entries| {
                for entry in entries {
                    let (name, line) = (entry.key.trim().to_owned(), entry.line);
                    edit(&mut entry.node, |keys| {
                        bridge_entry(keys, &name, line, &mut gaps)
                    });
                }
            });
        }
    });
    gaps
}

fn bridge_entry(keys: &mut Vec<Member>, name: &str, line: usize, gaps: &mut Gaps) {
    let member = |key: &str, value| Member {
        key: key.into(),
        line,
        node: Node { line, value },
    };
    let given = |keys: &[Member], key: &str| {
        keys.iter().any(|member| {
            is(member, key)
                && match &member.node.value {
                    Value::Null => false,
                    Value::Text(text, _) => !["", "latest"].contains(&text.trim()),
                    Value::List(items) => !items.is_empty(),
                    Value::Map(members) => !members.is_empty(),
                }
        })
    };
    // Nothing can ask a connector for either.
    if given(keys, "connector") {
        return;
    }
    if !given(keys, "version") && !given(keys, "url") {
        let version = match given(keys, "git") {
            true => "0".repeat(40),
            false => ANY_VERSION.to_owned(),
        };
        keys.retain(|member| !is(member, "version"));
        keys.push(member("version", Value::Text(version.into(), false)));
        gaps.versions.insert(name.to_owned());
    }
    for tools in keys.iter_mut().filter(|member| is(member, "tools")) {
        edit(&mut tools.node, |tools| {
            tools.retain(|tool| {
                let Some(fills) = wildcard(tool) else {
                    return true;
                };
                let known = gaps.wildcards.entry(name.to_owned()).or_default();
                *known.entry(tool.key.to_string()).or_insert(true) &= fills;
                false
            });
        });
    }
    if !given(keys, "tools") {
        let tool = member("none", Value::Text("deny".into(), false));
        keys.retain(|member| !is(member, "tools"));
        keys.push(member("tools", Value::Map([tool].into())));
        gaps.tools.insert(name.to_owned());
    }
}

/// For a wildcard that a draft may have, whether it is `fill` or else `deny`.
fn wildcard(tool: &Member) -> Option<bool> {
    let Value::Text(word, _) = &tool.node.value else {
        return None;
    };
    let word = word.trim().to_lowercase();
    (tool.key.contains('*') && (word == "fill" || word == "deny")).then_some(word == "fill")
}

fn edit(node: &mut Node, change: impl FnOnce(&mut Vec<Member>)) {
    if let Value::Map(shared) = &mut node.value {
        let mut members = shared.to_vec();
        change(&mut members);
        *shared = members.into();
    }
}

fn is(member: &Member, key: &str) -> bool {
    member.key.trim().eq_ignore_ascii_case(key)
}
