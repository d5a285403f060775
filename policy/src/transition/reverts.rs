//! Finds the edits, made outside a policy file, that applying the file would undo.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::{
    Patch,
    steps::{show, visible},
};
use crate::{Overrides, Policy, wire::Revert};

impl Policy {
    /// What `file` would undo of the edits that have made this policy of `applied`, which is what
    /// was last published whole. All three name their locks by digest.
    pub fn reverted_by(&self, file: &Self, applied: &Self) -> Vec<Revert> {
        let none = Overrides::default();
        let outside = Patch::between((applied, &none), (self, &none));
        if outside.0.is_empty() {
            return Vec::new();
        }
        let by_file = Patch::between((self, &none), (file, &none));
        let by_file: HashMap<_, _> = by_file
            .0
            .iter()
            .map(|one| (one.path(), &one.after))
            .collect();
        let mut reverts = Vec::new();
        for edit in &outside.0 {
            let Some(in_file) = by_file.get(&edit.path()) else {
                continue;
            };
            compare(
                &edit.path(),
                [&edit.before, &edit.after, in_file],
                &mut |words| {
                    reverts.push(Revert {
                        section: edit.section.clone(),
                        name: edit.name.clone(),
                        edit: visible(&words),
                    });
                },
            );
        }
        reverts
    }

    /// This file's policy with each entry that `reverts` name as `current` has it, and the rest as
    /// it is. Both name their locks by digest. The result may be invalid.
    pub fn with_edits(&self, current: &Self, reverts: &[Revert]) -> Option<Self> {
        let none = Overrides::default();
        let mut patch = Patch::between((self, &none), (current, &none));
        patch.0.retain(|entry| {
            // Taking away a section takes its members.
            let is_named = |revert: &Revert| revert.name.is_none() || revert.name == entry.name;
            reverts
                .iter()
                .any(|revert| revert.section == entry.section && is_named(revert))
        });
        Some(patch.apply((self, &none))?.0)
    }
}

/// A file with a third value may not have seen the edit, so that counts too, as it would in a merge.
fn compare(path: &str, [applied, current, file]: [&Value; 3], found: &mut impl FnMut(String)) {
    if applied == current || current == file {
        return;
    }
    match (current, file) {
        (Value::Object(now), Value::Object(then)) => {
            for key in BTreeSet::from_iter(now.keys().chain(then.keys())) {
                let values = [applied, current, file].map(|value| &value[key]);
                // A pin that was moved outside has no lock, and locking it is no undoing.
                if key != "lock" || values[0] == values[2] {
                    compare(&format!("{path}.{key}"), values, found);
                }
            }
        }
        // The file takes away more than the edit changed.
        (_, Value::Null) if !applied.is_null() => {}
        (Value::Array(now), Value::Array(_))
            if applied != file && keeps_edits(applied, now, file) => {}
        (Value::Null, _) => found(format!("`{path}` was removed, and the file still has it")),
        (_, Value::Null) => found(format!("`{path}` was added, and the file lacks it")),
        _ => found(format!(
            "`{path}` was set to {}, and the file has {}",
            show(current),
            show(file)
        )),
    }
}

/// Whether the list in `file` has each item that was added, and none that was removed.
fn keeps_edits(applied: &Value, current: &[Value], file: &Value) -> bool {
    let [applied, file] =
        [applied, file].map(|list| list.as_array().map_or(&[][..], Vec::as_slice));
    let edited = applied.iter().chain(current);
    let mut edited = edited.filter(|item| applied.contains(item) != current.contains(item));
    edited.all(|item| file.contains(item) == current.contains(item))
}
