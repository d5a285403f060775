//! Compares tool definitions with those in a lock.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Lock;

impl Lock {
    /// Checks a live definition of `tool`, leaving out the fields that `varies` points to. The
    /// error has pointers to where it differs from the nearest accepted definition, and is empty
    /// if the lock has no such tool.
    pub fn accepts(
        &self,
        tool: &str,
        live: &Value,
        varies: &BTreeSet<String>,
    ) -> Result<(), Vec<String>> {
        let is_exempt = |place: &String| {
            varies.iter().any(|pointer| {
                place
                    .strip_prefix(pointer.as_str())
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            })
        };
        let differences = self.tools.get(tool).into_iter().flatten().map(|locked| {
            definition_differences(locked, live)
                .into_iter()
                .filter(|place| !is_exempt(place))
                .collect::<Vec<_>>()
        });
        match differences.min_by_key(Vec::len) {
            Some(none) if none.is_empty() => Ok(()),
            nearest => Err(nearest.unwrap_or_default()),
        }
    }
}

/// JSON pointers to the deepest places where two definitions differ. The order of keys and the
/// spelling of strings make no difference.
pub fn definition_differences(old: &Value, new: &Value) -> Vec<String> {
    let mut places = Vec::new();
    compare(Some(old), Some(new), "", &mut places);
    places
}

fn compare(old: Option<&Value>, new: Option<&Value>, place: &str, places: &mut Vec<String>) {
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let step = key.replace('~', "~0").replace('/', "~1");
                compare(
                    old.get(key),
                    new.get(key),
                    &format!("{place}/{step}"),
                    places,
                );
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(Some(old), Some(new), &format!("{place}/{index}"), places);
            }
        }
        // A lock that passed through another JSON tool may have `1` for `1.0`.
        (Some(Value::Number(old)), Some(Value::Number(new)))
            if (old.is_f64() || new.is_f64()) && old.as_f64() == new.as_f64() => {}
        _ => places.push(place.to_owned()),
    }
}
