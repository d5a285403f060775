//! A JSON object whose keys are read and whose values are left as they were written.

use std::{borrow::Cow, collections::HashSet, fmt};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

/// The most members or items that are read from one object or array. Messages are judged under the
/// shim's lock, and millions of them would hold up a revocation.
const MOST_MEMBERS: usize = 100_000;

/// Keys are decoded; each value is JSON text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Object<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

/// A JSON string, borrowed if it has no escapes.
#[derive(Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// `value` as JSON text.
pub fn quote<T: Serialize + ?Sized>(value: &T) -> String {
    serde_json::to_string(value).expect("only text-keyed values are written")
}

impl<'a> Object<'a> {
    /// None if `json` is anything but an object.
    pub fn parse(json: &'a str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    /// The text of each item of the array `json`. None for anything else, or for too many.
    pub fn items(json: &str) -> Option<Vec<&str>> {
        let mut input = serde_json::Deserializer::from_str(json);
        input
            .deserialize_seq(Items)
            .ok()
            .filter(|_| input.end().is_ok())
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, &Cow<'a, str>)> {
        self.0.iter().map(|(key, value)| (key.as_ref(), value))
    }

    /// A member's JSON text. `null` counts as absent.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.members()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value.as_ref())
            .filter(|value| *value != "null")
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        serde_json::from_str::<Text<'_>>(self.get(key)?)
            .ok()
            .map(|text| text.0)
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key) == Some("true")
    }

    pub fn object(&self, key: &str) -> Option<Object<'_>> {
        Object::parse(self.get(key)?)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Bytes in the values.
    pub fn size(&self) -> usize {
        self.0.iter().map(|(_, value)| value.len()).sum()
    }

    pub fn set(&mut self, key: impl Into<Cow<'a, str>>, json: impl Into<Cow<'a, str>>) {
        let key = key.into();
        self.remove(&key);
        self.0.push((key, json.into()));
    }

    pub fn with(mut self, key: impl Into<Cow<'a, str>>, json: impl Into<Cow<'a, str>>) -> Self {
        self.set(key, json);
        self
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|(name, _)| name != key);
    }

    /// Changes the object under `key`, which is made if it is missing and dropped if it ends up empty.
    pub fn edit(&mut self, key: &'static str, change: impl FnOnce(&mut Object<'_>)) {
        let mut inner = self.object(key).unwrap_or_default();
        change(&mut inner);
        match (!inner.is_empty()).then(|| inner.to_string()) {
            Some(json) => self.set(key, json),
            None => self.remove(key),
        }
    }

    pub fn into_owned(self) -> Object<'static> {
        Object(
            self.0
                .into_iter()
                .map(|(key, value)| (key.into_owned().into(), value.into_owned().into()))
                .collect(),
        )
    }

    /// A key that another parser could take for a different one: it repeats, or differs only in
    /// letter case from another key or from one of `meaningful`.
    pub fn ambiguous_key(&self, meaningful: &[&str]) -> Option<&str> {
        ambiguous_key(self.0.iter().map(|(key, _)| key.as_ref()), meaningful)
    }
}

pub(super) fn ambiguous_key<'k>(
    keys: impl Iterator<Item = &'k str> + Clone,
    meaningful: &[&str],
) -> Option<&'k str> {
    // Nearly every message has only meaningful keys, each once, and needs no allocation to show it.
    let mut seen = 0_u64;
    let plain = keys.clone().all(|key| {
        let bit = meaningful
            .iter()
            .position(|known| *known == key)
            .map_or(0, |index| 1 << index);
        let fresh = bit != 0 && seen & bit == 0;
        seen |= bit;
        fresh
    });
    if plain {
        return None;
    }
    let mut folded = HashSet::new();
    keys.into_iter().find(|key| {
        // Go's parser also takes the Kelvin sign for `k` and the long s for `s`.
        let fold = key.to_uppercase().to_lowercase();
        meaningful
            .iter()
            .any(|known| known != key && known.eq_ignore_ascii_case(&fold))
            || !folded.insert(fold)
    })
}

impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{")?;
        for (index, (key, value)) in self.0.iter().enumerate() {
            write!(
                f,
                "{}{}:{value}",
                if index == 0 { "" } else { "," },
                quote(key)
            )?;
        }
        f.write_str("}")
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Members)
    }
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Object<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry::<Text<'de>, &RawValue>()? {
            members.push((key.0, value.get().into()));
            within_limit(members.len())?;
        }
        Ok(Object(members))
    }
}

struct Items;

impl<'de> Visitor<'de> for Items {
    type Value = Vec<&'de str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = array.next_element::<&RawValue>()? {
            items.push(item.get());
            within_limit(items.len())?;
        }
        Ok(items)
    }
}

pub(super) fn within_limit<E: Error>(count: usize) -> Result<(), E> {
    if count > MOST_MEMBERS {
        Err(E::custom("too many members"))
    } else {
        Ok(())
    }
}
