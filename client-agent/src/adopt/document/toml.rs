//! Where an edit falls in TOML text.
//!
//! toml_edit only finds the places. Its own writer would change line ends and the spelling of repeated keys.

use std::ops::Range;

use serde_json::{Map, Value};
use toml_edit::{Item, Key, Table};

use super::{
    Edit, Keys, Patch, Scalar, in_order, indent, line_start, newline, starts_line, tree,
    with_its_space,
};

pub struct Document<'a> {
    text: &'a str,
    parsed: toml_edit::Document<&'a str>,
    newline: &'static str,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let parsed = toml_edit::Document::parse(text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = before.filter(|byte| *byte == b'\n').count() + 1;
            format!("it is not valid TOML at line {line}")
        })?;
        Ok(Self {
            text,
            parsed,
            newline: newline(text),
        })
    }

    pub fn data(&self) -> Value {
        data(self.parsed.as_item())
    }

    pub fn scalars(&self) -> Vec<Scalar> {
        let mut scalars = Vec::new();
        self.collect_table(self.parsed.as_table(), &[], &mut scalars);
        scalars
    }

    pub fn patch(&self, edit: &Edit) -> Option<Patch> {
        let keys = edit.keys();
        // The root, and then each item on the way that exists.
        let mut trail = vec![self.parsed.as_item()];
        while let Some(key) = keys.get(trail.len() - 1)
            && let Some(item) = trail.last()?.as_table_like().and_then(|it| it.get(key))
        {
            trail.push(item);
        }
        let (found, (reached, rest)) = (*trail.last()?, keys.split_at(trail.len() - 1));
        match (edit, rest, found) {
            (Edit::Set(_, value), [], Item::Value(old)) => self.replace(old, value),
            (Edit::Set(_, value), [key, below @ ..], _) => {
                self.insert(&trail, reached, key, &tree::nest(below, value.clone()))
            }
            (Edit::Append(_, item), [], Item::Value(toml_edit::Value::Array(array))) => {
                let last = array.iter().last().and_then(toml_edit::Value::span);
                let (at, lead) =
                    last.map_or((array.span()?.start + 1, ""), |last| (last.end, ", "));
                Some(Patch::replacing(at..at, format!("{lead}{}", write(item))))
            }
            (Edit::Append(_, Value::Object(item)), [], Item::ArrayOfTables(_)) => {
                Some(self.section(&format!("[[{}]]", dotted(keys)), item))
            }
            (Edit::Discard(_, item), [], Item::ArrayOfTables(tables)) => {
                let table = tables.iter().find(|table| table_data(table) == *item)?;
                self.erase(self.lines_of_table(table))
            }
            (Edit::Remove(_), [], _) if trail[trail.len().checked_sub(2)?].is_table() => {
                self.erase(self.lines_of(found))
            }
            (Edit::Remove(_) | Edit::Discard(..), [], _) => self.shrink(&trail, edit),
            _ => None,
        }
    }

    fn replace(&self, old: &toml_edit::Value, value: &Value) -> Option<Patch> {
        let range = old.span()?;
        let mut new = write(value);
        if let (Some(array), Value::Array(items)) = (old.as_array(), value)
            && self.text[range.clone()].contains('\n')
        {
            let (newline, margin) = (self.newline, indent(self.text, range.start));
            let mut between = self.text[range.clone()].to_owned();
            for item in array.iter().collect::<Vec<_>>().iter().rev() {
                let span = item.span()?;
                between.replace_range(span.start - range.start..span.end - range.start, "");
            }
            let comments = between
                .lines()
                .filter_map(|line| Some(line[line.find('#')?..].into()));
            let lines = comments.chain(items.iter().map(|item| write(item) + ","));
            let lines: Vec<String> = lines
                .map(|line| format!("{newline}{margin}  {line}"))
                .collect();
            new = format!("[{}{newline}{margin}]", lines.concat());
        }
        Some(Patch::replacing(range, new))
    }

    fn insert(
        &self,
        trail: &[&Item],
        reached: &[String],
        key: &str,
        value: &Value,
    ) -> Option<Patch> {
        // A dotted table has no place of its own: its members are written in the table above it.
        let depth = trail.iter().rposition(|item| !is_dotted(item))?;
        let mut keys: Keys = reached.to_vec();
        keys.push(key.to_owned());
        let member = format!("{} = {}", dotted(&keys[depth..]), write(value));
        let end = last_value(trail[depth]);
        let Item::Table(table) = trail[depth] else {
            let range = trail[depth].span()?;
            return Some(match end {
                Some(last) => Patch::replacing(last.end..last.end, format!(", {member}")),
                None => Patch::replacing(range, format!("{{ {member} }}")),
            });
        };
        let has_header = depth > 0 && !table.is_implicit();
        if let Value::Object(map) = value
            && depth == reached.len()
            && (keys.len() <= 2 || !has_header)
        {
            let mut map = map;
            while let (1, Some((key, Value::Object(inner)))) = (map.len(), map.iter().next()) {
                keys.push(key.clone());
                map = inner;
            }
            return Some(self.section(&format!("[{}]", dotted(&keys)), map));
        }
        let newline = self.newline;
        Some(match end.or_else(|| table.span().filter(|_| has_header)) {
            Some(last) => {
                let rest = &self.text[last.end..];
                let at = last.end + rest.find(['\r', '\n']).unwrap_or(rest.len());
                let margin = indent(self.text, last.start);
                Patch::replacing(at..at, format!("{newline}{margin}{member}"))
            }
            None if depth == 0 => Patch::replacing(0..0, member + newline),
            None => {
                let map = Map::from_iter([(key.to_owned(), value.clone())]);
                self.section(&format!("[{}]", dotted(reached)), &map)
            }
        })
    }

    fn section(&self, header: &str, members: &Map<String, Value>) -> Patch {
        let (end, newline) = (self.text.len(), self.newline);
        let blank = usize::from(end > 0) + usize::from(!starts_line(self.text, end));
        let mut new = format!("{}{header}{newline}", newline.repeat(blank));
        for (key, value) in in_order(members) {
            new.extend([&member(key, value), newline]);
        }
        Patch::replacing(end..end, new)
    }

    /// Takes something out of an inline table or list, by writing that one afresh.
    fn shrink(&self, trail: &[&Item], edit: &Edit) -> Option<Patch> {
        let holders = &trail[..trail.len() - usize::from(matches!(edit, Edit::Remove(_)))];
        let depth = holders.iter().rposition(|item| !is_dotted(item))?;
        let (above, old) = (&edit.keys()[..depth], data(trail[depth]));
        let mut new = tree::nest(above, old.clone());
        tree::apply(&mut new, edit).ok()?;
        let new = tree::get(&new, above).filter(|new| **new != old)?;
        self.replace(trail[depth].as_value()?, new)
    }

    fn erase(&self, lines: Vec<Range<usize>>) -> Option<Patch> {
        let ranges: Vec<_> = (lines.into_iter())
            .map(|line| with_its_space(self.text, line))
            .collect();
        let start = ranges.iter().map(|range| range.start).min()?;
        let claim = start..ranges.iter().map(|range| range.end).max()?;
        let pieces = ranges.into_iter().map(|range| (range, String::new()));
        Some(Patch {
            pieces: pieces.collect(),
            claim,
        })
    }

    /// Each header and each `key = value` that makes up `item`.
    fn lines_of(&self, item: &Item) -> Vec<Range<usize>> {
        match item {
            Item::Table(table) => self.lines_of_table(table),
            Item::ArrayOfTables(tables) => tables
                .iter()
                .flat_map(|table| self.lines_of_table(table))
                .collect(),
            _ => Vec::from_iter(item.span().map(|span| {
                line_start(self.text, span.start) + indent(self.text, span.start).len()..span.end
            })),
        }
    }

    fn lines_of_table(&self, table: &Table) -> Vec<Range<usize>> {
        let header = table
            .span()
            .filter(|_| !table.is_implicit() && !table.is_dotted());
        let members = table.iter().flat_map(|(_, item)| self.lines_of(item));
        header.into_iter().chain(members).collect()
    }

    fn collect_table(&self, table: &Table, keys: &[String], scalars: &mut Vec<Scalar>) {
        for (key, item) in table {
            let keys = [keys, &[key.to_owned()]].concat();
            match item {
                Item::Table(table) => self.collect_table(table, &keys, scalars),
                Item::ArrayOfTables(tables) => {
                    (tables.iter()).for_each(|table| self.collect_table(table, &keys, scalars));
                }
                Item::Value(value) => self.collect(value, &keys, scalars),
                Item::None => {}
            }
        }
    }

    fn collect(&self, value: &toml_edit::Value, keys: &[String], scalars: &mut Vec<Scalar>) {
        match value {
            toml_edit::Value::InlineTable(table) => {
                for (key, value) in table {
                    self.collect(value, &[keys, &[key.to_owned()]].concat(), scalars);
                }
            }
            toml_edit::Value::Array(items) => {
                items
                    .iter()
                    .for_each(|item| self.collect(item, keys, scalars));
            }
            scalar => scalars.extend(scalar.span().map(|range| {
                Scalar {
                    text: scalar
                        .as_str()
                        .unwrap_or(&self.text[range.clone()])
                        .to_owned(),
                    keys: keys.to_vec(),
                    range,
                }
            })),
        }
    }
}

fn is_dotted(item: &Item) -> bool {
    item.as_table_like().is_some_and(|table| table.is_dotted())
}

/// The value that is written last in a table itself, and not under another header.
fn last_value(table: &Item) -> Option<Range<usize>> {
    let ends = table
        .as_table_like()?
        .iter()
        .filter_map(|(_, item)| match item {
            _ if is_dotted(item) => last_value(item),
            Item::Value(value) => value.span(),
            _ => None,
        });
    ends.max_by_key(|span| span.end)
}

fn data(item: &Item) -> Value {
    match item {
        Item::None => Value::Null,
        Item::Value(value) => value_data(value),
        Item::Table(table) => table_data(table),
        Item::ArrayOfTables(tables) => tables.iter().map(table_data).collect(),
    }
}

fn table_data(table: &Table) -> Value {
    table.iter().map(|(key, item)| (key, data(item))).collect()
}

fn value_data(value: &toml_edit::Value) -> Value {
    use toml_edit::Value as Toml;

    match value {
        Toml::String(text) => text.value().as_str().into(),
        Toml::Integer(number) => (*number.value()).into(),
        Toml::Float(number) => (*number.value()).into(),
        Toml::Boolean(flag) => (*flag.value()).into(),
        Toml::Datetime(time) => time.value().to_string().into(),
        Toml::Array(items) => items.iter().map(value_data).collect(),
        Toml::InlineTable(table) => (table.iter())
            .map(|(key, value)| (key, value_data(value)))
            .collect(),
    }
}

fn write(value: &Value) -> String {
    match value {
        Value::Object(map) if map.is_empty() => "{}".into(),
        Value::Object(map) => {
            let members = in_order(map)
                .into_iter()
                .map(|(key, value)| member(key, value));
            format!("{{ {} }}", members.collect::<Vec<_>>().join(", "))
        }
        Value::Array(items) => {
            format!(
                "[{}]",
                items.iter().map(write).collect::<Vec<_>>().join(", ")
            )
        }
        // JSON's strings, numbers and switches are TOML's too.
        scalar => scalar.to_string(),
    }
}

fn member(key: &str, value: &Value) -> String {
    format!("{} = {}", Key::new(key), write(value))
}

fn dotted(keys: &[String]) -> String {
    let keys: Vec<String> = keys.iter().map(|key| Key::new(key).to_string()).collect();
    keys.join(".")
}
