//! Takes the values of variables out of what a server says.

use std::{cmp::Reverse, collections::BTreeSet, path::Path};

use mcp_roster_platform::paths;
use serde_json::Value;

/// A shorter value, such as `eu` or `true`, is found in text that has nothing to do with it.
const SHORTEST: usize = 6;

/// Each value with its variable's name, longest first, since one may hold another.
#[derive(Default)]
pub struct Secrets(BTreeSet<(Reverse<usize>, String, String)>);

impl Secrets {
    pub fn add(&mut self, name: &str, value: &str) {
        if value.len() >= SHORTEST {
            let in_address = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
            for form in [value.to_owned(), in_address] {
                self.0
                    .insert((Reverse(form.len()), form, format!("${{{name}}}")));
            }
        }
    }

    /// A server may give a folder's path with its links resolved.
    pub fn add_folder(&mut self, name: &str, folder: &Path) {
        for path in paths::real(folder).into_iter().chain([folder.to_owned()]) {
            self.add(name, &path.display().to_string());
        }
    }

    /// `text` with `${NAME}` in place of each value.
    pub fn hide(&self, text: &str) -> String {
        let secrets = self.0.iter();
        secrets.fold(text.to_owned(), |text, (_, value, name)| {
            text.replace(value, name)
        })
    }

    /// Hides values in `value`, which lies at the JSON pointer `place`, and notes where they were.
    pub fn hide_in(&self, value: &mut Value, place: &str, places: &mut BTreeSet<String>) {
        match value {
            Value::String(text) => {
                let hidden = self.hide(text);
                if hidden != *text {
                    places.insert(place.to_owned());
                    *text = hidden;
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.hide_in(item, &format!("{place}/{index}"), places);
                }
            }
            Value::Object(members) => {
                for (key, mut member) in std::mem::take(members) {
                    let hidden = self.hide(&key);
                    places.extend((hidden != key).then(|| place.to_owned()));
                    let step = hidden.replace('~', "~0").replace('/', "~1");
                    self.hide_in(&mut member, &format!("{place}/{step}"), places);
                    members.insert(hidden, member);
                }
            }
            _ => {}
        }
    }
}
