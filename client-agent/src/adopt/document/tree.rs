//! Edits on a file's data, apart from its text.

use serde_json::{Map, Value};

use super::{Edit, Keys};

pub fn get<'a>(data: &'a Value, keys: &[String]) -> Option<&'a Value> {
    keys.iter().try_fold(data, |value, key| value.get(key))
}

/// `value` inside a map for each of `keys`.
pub fn nest(keys: &[String], value: Value) -> Value {
    let wrap = |value, key: &String| Value::Object(Map::from_iter([(key.clone(), value)]));
    keys.iter().rev().fold(value, wrap)
}

/// Makes an edit, unless something of another type is in its way.
pub fn apply(data: &mut Value, edit: &Edit) -> Result<(), String> {
    match edit {
        Edit::Set(keys, value) => *reach(data, keys)? = value.clone(),
        Edit::Append(keys, item) => match reach(data, keys)? {
            Value::Array(items) if items.contains(item) => {}
            Value::Array(items) => items.push(item.clone()),
            place @ Value::Null => *place = Value::Array(vec![item.clone()]),
            _ => return Err(format!("`{}` is not a list", keys.join("."))),
        },
        Edit::Remove(keys) => {
            if let Some((key, parents)) = keys.split_last()
                && let Some(Value::Object(map)) = get_mut(data, parents)
            {
                map.remove(key);
            }
        }
        Edit::Discard(keys, item) => {
            if let Some(Value::Array(items)) = get_mut(data, keys) {
                items.retain(|other| other != item);
            }
        }
    }
    Ok(())
}

/// The smallest edits that turn `old` into `new`, both of which are at `keys`.
pub fn differences(keys: &[String], old: Option<&Value>, new: Option<&Value>) -> Vec<Edit> {
    let below = |key: &String| -> Keys { keys.iter().chain([key]).cloned().collect() };
    match (old, new) {
        _ if old == new => Vec::new(),
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let kept = super::in_order(new).into_iter().map(|(key, _)| key);
            let gone = old.keys().filter(|key| !new.contains_key(*key));
            // Adding first keeps a map from being empty on the way, which would lose its layout.
            kept.chain(gone)
                .flat_map(|key| differences(&below(key), old.get(key), new.get(key)))
                .collect()
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if is_by_item(old, new) => {
            let added = new.iter().filter(|item| !old.contains(item));
            let gone = old.iter().filter(|item| !new.contains(item));
            let added = added.map(|item| Edit::append(keys, item.clone()));
            added
                .chain(gone.map(|item| Edit::discard(keys, item.clone())))
                .collect()
        }
        (Some(old), Some(new)) if old.is_object() => {
            vec![Edit::remove(keys), Edit::set(keys, new.clone())]
        }
        (_, Some(new)) => vec![Edit::set(keys, new.clone())],
        (_, None) => vec![Edit::remove(keys)],
    }
}

/// Equal but for what is empty: TOML has no trace of a table whose last member has gone.
pub fn is_same(a: &Value, b: &Value) -> bool {
    let (Value::Object(a), Value::Object(b)) = (a, b) else {
        return a == b;
    };
    a.iter().all(|(key, value)| match b.get(key) {
        Some(other) => is_same(value, other),
        None => is_hollow(value),
    }) && (b.iter()).all(|(key, value)| a.contains_key(key) || is_hollow(value))
}

/// Whether there is nothing in it but empty maps and lists.
pub fn is_hollow(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().all(is_hollow),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

/// Whether adding at the end and taking out gives `new`. A list of words is otherwise written afresh.
fn is_by_item(old: &[Value], new: &[Value]) -> bool {
    let kept = old.iter().filter(|item| new.contains(item));
    let added = new.iter().filter(|item| !old.contains(item));
    let is_replaced = kept.clone().count() < old.len() && added.clone().count() > 0;
    kept.chain(added).eq(new) && (!is_replaced || old.iter().all(Value::is_object))
}

fn get_mut<'a>(data: &'a mut Value, keys: &[String]) -> Option<&'a mut Value> {
    keys.iter().try_fold(data, |value, key| value.get_mut(key))
}

/// The place at `keys`, which is null if it had to be made.
fn reach<'a>(mut data: &'a mut Value, keys: &[String]) -> Result<&'a mut Value, String> {
    for (depth, key) in keys.iter().enumerate() {
        if data.is_null() {
            *data = Value::Object(Map::new());
        }
        data = match data {
            Value::Object(map) => map.entry(key).or_insert(Value::Null),
            _ => return Err(format!("`{}` is not a map", keys[..depth].join("."))),
        };
    }
    Ok(data)
}
