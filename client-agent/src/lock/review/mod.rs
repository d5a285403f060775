//! What a reviewer needs to know of one server's new lock.

pub mod hidden;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use mcp_roster_policy::{
    Draft, Filling, Launch, Lock, Server, ServerName, Tree, definition_differences,
};
use serde::Serialize;
use serde_json::Value;

use super::{Made, inspect::Varies};
use crate::{error::Error, text::excerpt};

#[derive(Serialize)]
pub struct Review {
    pub name: ServerName,
    pub status: Status,
    pin: Option<String>,
    earlier_version: Option<String>,
    error: Option<String>,
    hint: Option<String>,
    #[serde(flatten)]
    findings: Findings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    New,
    Changed,
    Unchanged,
    Removed,
    Failed,
}

#[derive(Default, Serialize)]
struct Findings {
    package_count: usize,
    /// Each package whose versions changed. Empty for a first lock.
    packages: BTreeMap<String, Change<Vec<String>>>,
    /// Packages that kept their version, and have a file with a new hash.
    rehashed: BTreeSet<String>,
    /// An image's or a command's.
    digest: Option<Change<Value>>,
    new_write_tools: BTreeMap<String, Value>,
    new_read_tools: BTreeMap<String, Value>,
    removed_tools: Vec<String>,
    no_longer_read_only: Vec<String>,
    changed_descriptions: Vec<ChangedField>,
    changed_fields: Vec<ChangedField>,
    instructions: Option<Change<Vec<String>>>,
    invisible_characters: Vec<Invisible>,
    /// What the policy does not exempt yet.
    varies: Varies,
    filled_version: Option<String>,
    filled_tools: BTreeMap<String, &'static str>,
    warnings: Vec<String>,
}

#[derive(Default, PartialEq, Serialize)]
struct Change<T> {
    old: T,
    new: T,
}

#[derive(PartialEq, Serialize)]
struct ChangedField {
    tool: String,
    field: String,
    #[serde(flatten)]
    change: Change<Value>,
}

#[derive(PartialEq, Serialize)]
struct Invisible {
    /// None for the instructions.
    tool: Option<String>,
    field: String,
    characters: BTreeSet<String>,
}

impl Review {
    pub(super) fn of(
        name: &ServerName,
        earlier: Option<&Lock>,
        made: &Made,
        filling: Filling,
    ) -> Self {
        let Made { server, lock, .. } = made;
        let status = match earlier {
            None => Status::New,
            Some(earlier) if earlier == lock => Status::Unchanged,
            Some(_) => Status::Changed,
        };
        let word = |(tool, read)| (tool, if read { "read" } else { "deny" });
        let mut findings = Findings {
            varies: unexempt(&made.varies, server),
            filled_version: filling.version,
            filled_tools: filling.tools.into_iter().map(word).collect(),
            warnings: made.warnings.clone(),
            ..Findings::default()
        };
        findings.compare_code(
            earlier.and_then(|old| old.tree.as_ref()),
            lock.tree.as_ref(),
        );
        findings.compare_definitions(earlier, lock);
        if status != Status::Unchanged {
            findings.find_invisible(lock);
        }
        let version = earlier.map(|old| old.pin.version.clone());
        Self {
            pin: Some(server.launch.to_string()),
            earlier_version: version.filter(|old| !old.is_empty() && *old != lock.pin.version),
            findings,
            ..Self::bare(name, status)
        }
    }

    pub fn failed(name: &ServerName, launch: &Launch, error: Error) -> Self {
        Self {
            pin: Some(launch.to_string()),
            error: Some(error.message),
            hint: error.hint,
            ..Self::bare(name, Status::Failed)
        }
    }

    pub fn removed(name: &ServerName) -> Self {
        Self::bare(name, Status::Removed)
    }

    /// Why the server could not be locked.
    pub fn failure(&self) -> Option<Error> {
        let message = format!("`{}` was not locked: {}", self.name, self.error.as_ref()?);
        Some(Error {
            hint: self.hint.clone(),
            ..Error::failure(message)
        })
    }

    fn bare(name: &ServerName, status: Status) -> Self {
        Self {
            name: name.clone(),
            status,
            pin: None,
            earlier_version: None,
            error: None,
            hint: None,
            findings: Findings::default(),
        }
    }
}

/// Whether every definition of a tool says that it changes nothing.
pub fn is_read_only(definitions: &[Value]) -> bool {
    let mut definitions = definitions.iter();
    definitions.all(|definition| definition["annotations"]["readOnlyHint"] == true)
}

/// Where the entry and its lock do not meet.
pub fn warnings(server: &Server, lock: &Lock) -> Vec<String> {
    let unoffered = server
        .tools
        .keys()
        .filter(|tool| server.allows(tool) && !lock.tools.contains_key(*tool));
    let unoffered = unoffered.map(|tool| {
        format!("the policy allows `{tool}`, which is not in the lock; check the name, or lock the server again with `--only`")
    });
    let unlistable = lock.tools.keys().filter(|tool| !Draft::can_list(tool));
    let unlistable = unlistable.map(|tool| {
        format!(
            "no policy can name its tool `{}`, which stays denied",
            excerpt(tool)
        )
    });
    unoffered.chain(unlistable).collect()
}

impl Findings {
    fn compare_code(&mut self, old: Option<&Tree>, new: Option<&Tree>) {
        let after = new.map(Tree::packages).unwrap_or_default();
        self.package_count = after.len();
        if old != new && after.is_empty() {
            let digest = |tree| match tree {
                Some(&Tree::Oci(digest)) => format!("sha256:{digest}").into(),
                Some(Tree::Command(digests)) => serde_json::json!(digests),
                _ => Value::Null,
            };
            self.digest = Some(Change {
                old: digest(old),
                new: digest(new),
            })
            .filter(|change| change.old != change.new);
        }
        let Some((old, new)) = old.zip(new) else {
            return;
        };
        let before = old.packages();
        for &(name, version) in before.symmetric_difference(&after) {
            let change = self.packages.entry(name.to_owned()).or_default();
            let side = if before.contains(&(name, version)) {
                &mut change.old
            } else {
                &mut change.new
            };
            side.push(version.to_owned());
        }
        let known = hashes(old);
        self.rehashed = hashes(new)
            .difference(&known)
            .filter(|(name, version, _)| before.contains(&(*name, *version)))
            .map(|(name, version, _)| format!("{name} {version}"))
            .collect();
    }

    fn compare_definitions(&mut self, old: Option<&Lock>, new: &Lock) {
        let instructions = Change {
            old: old.map(|old| old.instructions.clone()).unwrap_or_default(),
            new: new.instructions.clone(),
        };
        self.instructions = Some(instructions).filter(|change| change.old != change.new);
        let known = old.iter().flat_map(|old| old.tools.keys());
        self.removed_tools = known
            .filter(|tool| !new.tools.contains_key(*tool))
            .cloned()
            .collect();
        for (tool, definitions) in &new.tools {
            let Some(earlier) = old.and_then(|old| old.tools.get(tool)) else {
                let kind = if is_read_only(definitions) {
                    &mut self.new_read_tools
                } else {
                    &mut self.new_write_tools
                };
                let description = definitions
                    .first()
                    .map(|first| first["description"].clone());
                kind.insert(tool.clone(), description.unwrap_or_default());
                continue;
            };
            if is_read_only(earlier) && !is_read_only(definitions) {
                self.no_longer_read_only.push(tool.clone());
            }
            for definition in definitions {
                let nearest = earlier
                    .iter()
                    .min_by_key(|old| definition_differences(old, definition).len());
                self.compare_fields(tool, nearest.unwrap_or(&Value::Null), definition);
            }
        }
    }

    fn compare_fields(&mut self, tool: &str, old: &Value, new: &Value) {
        for field in definition_differences(old, new) {
            let at = |definition: &Value| definition.pointer(&field).cloned().unwrap_or_default();
            let change = Change {
                old: at(old),
                new: at(new),
            };
            // A parameter may be named `description` too.
            let is_prose = field.ends_with("/description")
                && (change.old.is_string() || change.new.is_string());
            let kind = if is_prose {
                &mut self.changed_descriptions
            } else {
                &mut self.changed_fields
            };
            let changed = ChangedField {
                tool: tool.to_owned(),
                field,
                change,
            };
            if !kind.contains(&changed) {
                kind.push(changed);
            }
        }
    }

    fn find_invisible(&mut self, lock: &Lock) {
        let instructions: Vec<Value> = lock
            .instructions
            .iter()
            .map(|text| text.as_str().into())
            .collect();
        let tools = lock
            .tools
            .iter()
            .map(|(tool, definitions)| (Some(tool), definitions));
        for (tool, values) in tools.chain([(None, &instructions)]) {
            for value in values {
                hidden::search(value, "", &mut |field, characters| {
                    let found = Invisible {
                        tool: tool.cloned(),
                        field: field.to_owned(),
                        characters,
                    };
                    if !self.invisible_characters.contains(&found) {
                        self.invisible_characters.push(found);
                    }
                });
            }
        }
    }
}

/// For each tool that needs more exemptions, all that it needs.
fn unexempt(varies: &Varies, server: &Server) -> Varies {
    let mut needed = Varies::new();
    for (tool, places) in varies {
        let exempt = server
            .tools
            .get(tool)
            .map(|rule| rule.varies.clone())
            .unwrap_or_default();
        let is_exempt = |place: &&String| {
            exempt
                .iter()
                .any(|pointer| format!("{place}/").starts_with(&format!("{pointer}/")))
        };
        let missing: BTreeSet<String> = places
            .iter()
            .filter(|place| !is_exempt(place))
            .cloned()
            .collect();
        if !missing.is_empty() {
            needed.insert(tool.clone(), &missing | &exempt);
        }
    }
    needed
}

fn hashes(tree: &Tree) -> BTreeSet<(&str, &str, String)> {
    match tree {
        Tree::Npm(packages) => packages
            .iter()
            .map(|(place, one)| {
                (
                    one.name.as_deref().unwrap_or(place.name()),
                    &*one.version,
                    one.integrity.to_string(),
                )
            })
            .collect(),
        Tree::Pypi(tree) => tree
            .packages
            .iter()
            .flat_map(|one| {
                one.sha256
                    .iter()
                    .map(|hash| (&*one.name, &*one.version, hash.to_string()))
            })
            .collect(),
        _ => BTreeSet::new(),
    }
}
