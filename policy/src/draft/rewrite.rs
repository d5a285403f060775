//! Writes a policy as people write one: afresh, or into a document that keeps its comments.

use std::collections::{BTreeMap, HashSet};

use encoding_rs::UTF_8;
use jsonc_parser::ast;

use super::{
    edit::{Editor, New},
    encoded_like,
    outline::{self, Member},
};
use crate::{Policy, Settings, Syntax};

/// How deep an edit may reach. Where a merge key supplies what must go, only replacing the whole
/// entry, two levels down, can take it away.
const DEPTHS: [usize; 4] = [usize::MAX, usize::MAX, 2, 2];

type Members<'a> = [(&'a str, New<'a>)];

impl Policy {
    /// A document that reads as this policy, without its defaults and without `locks`.
    pub fn to_text(&self, syntax: Syntax) -> String {
        with_members(self, |members| Editor::document(members, syntax))
    }

    /// The document in `bytes`, changed only where this policy differs from it. It leaves `locks`
    /// alone. There is none if it is invalid, or cannot be edited, as when an anchor would go.
    pub fn write_into(&self, bytes: &[u8], syntax: Syntax) -> Option<Vec<u8>> {
        let read = |text: &str| Self::read(text.as_bytes(), syntax).ok();
        let wanted = canonical(self);
        let mut text = UTF_8.decode(bytes).0.into_owned();
        // An edit to an anchor also changes its aliases, which the next round sets right.
        for depth in DEPTHS {
            let held = read(&text)?;
            if canonical(&held) == wanted {
                break;
            }
            text = with_members(&held, |old| {
                with_members(self, |new| {
                    // Apart, since an addition can lie inside the bytes that a removal takes.
                    let added = pass(&text, syntax, Pass::Write, old, new, depth)?;
                    pass(&added, syntax, Pass::Remove, old, new, depth)
                })
            })?;
        }
        (canonical(&read(&text)?) == wanted).then(|| encoded_like(bytes, &text))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Write,
    Remove,
}

struct Walk<'a> {
    editor: Editor<'a>,
    pass: Pass,
}

fn pass(
    text: &str,
    syntax: Syntax,
    pass: Pass,
    old: &Members<'_>,
    new: &Members<'_>,
    depth: usize,
) -> Option<String> {
    let root = Member {
        key: String::new(),
        key_bytes: 0..0,
        value: outline::parse(text, syntax)?,
    };
    let editor = Editor::new(text, syntax);
    let mut walk = Walk { editor, pass };
    walk.map(&root, old, new, depth)?;
    walk.editor.finish()
}

impl Walk<'_> {
    /// Brings the map of `owner`, which means `old`, to mean `new`.
    fn map(
        &mut self,
        owner: &Member,
        old: &Members<'_>,
        new: &Members<'_>,
        depth: usize,
    ) -> Option<()> {
        let written = owner.value.by_name();
        let old: BTreeMap<&str, &New<'_>> = old.iter().map(|(key, value)| (*key, value)).collect();
        // The policy's own keys may be in any letter case, but names are exact.
        let find = |key: &str| {
            let loose = || {
                owner
                    .value
                    .member(key)
                    .filter(|member| !old.contains_key(&*member.key))
            };
            written.get(key).copied().or_else(loose)
        };
        let mut missing = Vec::new();
        for (key, value) in new {
            let before = old.get(key).copied();
            if before == Some(value) {
                continue;
            }
            let Some(member) = find(key) else {
                missing.push((*key, value.clone()));
                continue;
            };
            match (before, value) {
                (before, New::Map(after))
                    if depth > 1 && !after.is_empty() && !member.value.members.is_empty() =>
                {
                    match before {
                        Some(New::Map(before)) => self.map(member, before, after, depth - 1)?,
                        None => self.map(member, &[], after, depth - 1)?,
                        // A long form that is written out, but means no more than a short one.
                        Some(_) => self.overwrite(owner, member, value)?,
                    }
                }
                _ => self.overwrite(owner, member, value)?,
            }
        }
        if self.pass == Pass::Write {
            return match missing.is_empty() {
                true => Some(()),
                false => self.editor.add(owner, None, &missing),
            };
        }
        let kept: HashSet<&str> = new.iter().map(|(key, _)| *key).collect();
        let gone = old.keys().filter(|key| !kept.contains(*key));
        let gone: HashSet<&str> = gone.filter_map(|key| Some(&*find(key)?.key)).collect();
        self.editor
            .remove(owner, |member| gone.contains(&*member.key))
    }

    fn overwrite(&mut self, owner: &Member, member: &Member, value: &New<'_>) -> Option<()> {
        match self.pass {
            Pass::Write => self.editor.overwrite(owner, member, value),
            Pass::Remove => Some(()),
        }
    }
}

/// The canonical form without locks. As text, since that keeps the model's order of keys.
fn canonical(policy: &Policy) -> String {
    let mut policy = policy.clone();
    policy.locks = None;
    policy.name_locks(&Policy::default());
    serde_json::to_string(&policy).expect("the model has only text keys")
}

/// Calls `work` with the members of a document that says `policy` in the fewest words.
fn with_members<T>(policy: &Policy, work: impl FnOnce(&Members<'_>) -> T) -> T {
    let text = canonical(policy);
    let defaults = serde_json::to_string(&Settings::default()).expect("it has only text keys");
    let (document, defaults) = (parse(&text), parse(&defaults));
    let (mut members, defaults) = (members_of(&document), members_of(&defaults));
    members.retain_mut(|(key, value)| match value {
        New::Map(settings) if *key == "settings" => {
            settings.retain(|setting| !defaults.contains(setting));
            !settings.is_empty()
        }
        servers if *key == "servers" => {
            within(servers, |_| true)
                .flat_map(|server| within(server, |key| key == "tools"))
                .flat_map(|tools| within(tools, |_| true))
                .for_each(shorten_tool);
            true
        }
        _ => true,
    });
    work(&members)
}

fn parse(json: &str) -> ast::Object<'_> {
    let parsed = jsonc_parser::parse_to_ast(json, &Default::default(), &Default::default());
    match parsed.ok().and_then(|parsed| parsed.value) {
        Some(ast::Value::Object(object)) => object,
        _ => unreachable!("the model serialises to objects"),
    }
}

fn members_of<'a>(object: &'a ast::Object<'_>) -> Vec<(&'a str, New<'a>)> {
    let properties = object.properties.iter();
    properties
        .map(|property| (property.name.as_str(), value_of(&property.value)))
        .collect()
}

fn value_of<'a>(value: &'a ast::Value<'_>) -> New<'a> {
    match value {
        ast::Value::StringLit(text) => New::Text(&text.value),
        ast::Value::NumberLit(number) => New::Bare(number.value),
        ast::Value::BooleanLit(flag) => New::Bare(if flag.value { "true" } else { "false" }),
        ast::Value::NullKeyword(_) => New::Bare("null"),
        ast::Value::Array(list) => New::List(list.elements.iter().map(value_of).collect()),
        ast::Value::Object(object) => New::Map(members_of(object)),
    }
}

/// The values of those members of a map whose keys are wanted.
fn within<'m, 'a>(
    map: &'m mut New<'a>,
    is_wanted: fn(&str) -> bool,
) -> impl Iterator<Item = &'m mut New<'a>> {
    let members = match map {
        New::Map(members) => &mut members[..],
        _ => &mut [],
    };
    let wanted = members.iter_mut().filter(move |(key, _)| is_wanted(key));
    wanted.map(|(_, value)| value)
}

fn shorten_tool(rule: &mut New<'_>) {
    if let New::Map(keys) = rule {
        keys.retain(|key| *key != ("decision", New::Text("allow")));
        if keys[..] == [("decision", New::Text("deny"))] {
            *rule = New::Text("deny");
        }
    }
}
