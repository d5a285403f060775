//! A review as a diff for people. A line that starts with `!` deserves a second look.

use std::{collections::BTreeMap, fmt};

use serde_json::Value;

use super::{Change, Findings, Review, Status, hidden};

/// More removed packages than this are only counted, since code that is gone needs no review.
const MOST_NAMED: usize = 10;

impl fmt::Display for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, pin) = (&self.name, self.pin.as_deref().unwrap_or_default());
        let mut lines = vec![match (self.status, &self.earlier_version) {
            (Status::Removed, _) => format!("{name}: no longer in the policy"),
            (Status::Failed, _) => format!("{name}: {pin} (failed)"),
            (Status::New, _) => format!("{name}: {pin} (new)"),
            (Status::Unchanged, _) => format!("{name}: {pin} (unchanged)"),
            (Status::Changed, Some(version)) => format!("{name}: {pin} (was {version})"),
            (Status::Changed, None) => format!("{name}: {pin} (changed)"),
        }];
        let is_first = self.status == Status::New;
        self.findings.code(is_first, &mut lines);
        self.findings.definitions(is_first, &mut lines);
        self.findings.advice(&mut lines);
        // Each line is one line, whatever a server put in a name.
        let lines = lines
            .iter()
            .map(|line| hidden::reveal(line).replace('\n', "\\n"));
        f.write_str(&lines.collect::<Vec<_>>().join("\n  "))
    }
}

impl Findings {
    fn code(&self, is_first: bool, lines: &mut Vec<String>) {
        if is_first && self.package_count > 0 {
            lines.push(format!("+ packages: {}", self.package_count));
        }
        let (gone, arrived): (Vec<_>, Vec<_>) = self
            .packages
            .iter()
            .partition(|(_, change)| change.new.is_empty());
        if !self.packages.is_empty() {
            lines.push(format!(
                "~ packages: {}, of which {} new or changed",
                self.package_count,
                arrived.len()
            ));
        }
        for (name, Change { old, new }) in arrived {
            lines.push(match (old.join(", "), new.join(", ")) {
                (old, new) if old.is_empty() => format!("    + {name} {new}"),
                (old, new) => format!("    ~ {name} {old} -> {new}"),
            });
        }
        if gone.len() > MOST_NAMED {
            lines.push(format!("    - {} others", gone.len()));
        } else {
            lines.extend(
                gone.iter()
                    .map(|(name, change)| format!("    - {name} {}", change.old.join(", "))),
            );
        }
        let rehashed = self.rehashed.iter();
        lines.extend(rehashed.map(|package| format!("! new hash for the same version: {package}")));
        if let Some(Change { old, new }) = &self.digest {
            lines.push(format!("{} digest:", if is_first { '+' } else { '!' }));
            push_change(old, new, lines);
        }
    }

    fn definitions(&self, is_first: bool, lines: &mut Vec<String>) {
        for (kind, tools) in [
            ("! new write tool", &self.new_write_tools),
            ("+ new read-only tool", &self.new_read_tools),
        ] {
            for (tool, description) in tools {
                lines.push(format!("{kind}: {tool}"));
                if !is_first {
                    push_change(&Value::Null, description, lines);
                }
            }
        }
        lines.extend(
            self.removed_tools
                .iter()
                .map(|tool| format!("- removed tool: {tool}")),
        );
        lines.extend(
            self.no_longer_read_only
                .iter()
                .map(|tool| format!("! no longer read-only: {tool}")),
        );
        for changed in &self.changed_descriptions {
            lines.push(match changed.field.as_str() {
                "/description" => format!("! changed description: {}", changed.tool),
                field => format!("! changed description: {} at {field}", changed.tool),
            });
            push_change(&changed.change.old, &changed.change.new, lines);
        }
        // A new release of a library can make one change to every tool.
        let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for changed in &self.changed_fields {
            let key = (
                &changed.field,
                changed.change.old.to_string(),
                changed.change.new.to_string(),
            );
            alike.entry(key).or_default().push(changed);
        }
        for ((field, ..), all) in alike {
            let tools: Vec<&str> = all.iter().map(|changed| changed.tool.as_str()).collect();
            lines.push(format!("~ changed {field}: {}", tools.join(", ")));
            push_change(&all[0].change.old, &all[0].change.new, lines);
        }
        if let Some(Change { old, new }) = &self.instructions {
            lines.push(
                if is_first {
                    "+ instructions:"
                } else {
                    "! changed instructions:"
                }
                .to_owned(),
            );
            push_change(&old.join("\n").into(), &new.join("\n").into(), lines);
        }
        for found in &self.invisible_characters {
            let place = found
                .tool
                .as_ref()
                .map_or("the instructions".to_owned(), |tool| {
                    format!("{tool} at {}", found.field)
                });
            let characters: Vec<&str> = found.characters.iter().map(String::as_str).collect();
            lines.push(format!(
                "! invisible characters in {place}: {}",
                characters.join(" ")
            ));
        }
    }

    fn advice(&self, lines: &mut Vec<String>) {
        if !self.varies.is_empty() {
            lines.push("! these fields depend on the machine; a tool is withheld where they differ, unless its rule has:".to_owned());
        }
        for (tool, places) in &self.varies {
            let places: Vec<String> = places
                .iter()
                .map(|place| Value::from(place.as_str()).to_string())
                .collect();
            lines.push(format!("    {tool}: varies: [{}]", places.join(", ")));
        }
        lines.extend(
            self.filled_version
                .iter()
                .map(|version| format!("> into the policy: version {version}")),
        );
        for word in ["read", "deny"] {
            let tools = self.filled_tools.iter().filter(|(_, rule)| **rule == word);
            let tools: Vec<&str> = tools.map(|(tool, _)| tool.as_str()).collect();
            if !tools.is_empty() {
                lines.push(format!(
                    "> into the policy as `{word}`: {}",
                    tools.join(", ")
                ));
            }
        }
        lines.extend(self.warnings.iter().map(|warning| format!("! {warning}")));
    }
}

/// The lines that only one side has. If the same lines were merely moved, all of them.
fn push_change(old: &Value, new: &Value, lines: &mut Vec<String>) {
    let split = |value: &Value| match value {
        Value::Null => Vec::new(),
        Value::String(text) => text.lines().map(str::to_owned).collect(),
        other => vec![other.to_string()],
    };
    let (old, new) = (split(old), split(new));
    let is_moved =
        old.iter().all(|line| new.contains(line)) && new.iter().all(|line| old.contains(line));
    for (mark, side, other) in [('-', &old, &new), ('+', &new, &old)] {
        let own = side.iter().filter(|line| is_moved || !other.contains(line));
        lines.extend(own.map(|line| format!("    {mark} {line}")));
    }
}
