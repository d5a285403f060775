//! Characters that a model reads and a reviewer does not see.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::{Captures, Regex};
use serde_json::Value;

/// Group 1 is a hidden character. The selector that colours an emoji is matched first, and spared.
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    let hidden =
        r"[\p{Default_Ignorable_Code_Point}\p{Cc}\p{Cf}\p{Co}\p{Zl}\p{Zp}\x{2800}--\t\n\r]";
    Regex::new(&format!(
        r"\p{{Extended_Pictographic}}\x{{FE0F}}|({hidden})"
    ))
    .expect("a fixed pattern")
});

pub fn replace(text: &str, spell: impl Fn(char) -> String) -> String {
    let replaced = HIDDEN.replace_all(text, |found: &Captures<'_>| match found.get(1) {
        Some(hidden) => hidden.as_str().chars().map(&spell).collect(),
        None => found[0].to_owned(),
    });
    replaced.into_owned()
}

/// `text` with each of them spelt as `<U+200B>`.
pub fn reveal(text: &str) -> String {
    replace(text, |c| format!("<{}>", code_point(c)))
}

/// Calls `found` with the pointer to each text or key in `value` that has any, and their code points.
pub fn search(value: &Value, place: &str, found: &mut impl FnMut(&str, BTreeSet<String>)) {
    match value {
        Value::String(text) => {
            let hidden = HIDDEN.captures_iter(text).filter_map(|found| found.get(1));
            let hidden: BTreeSet<_> = hidden
                .flat_map(|one| one.as_str().chars())
                .map(code_point)
                .collect();
            if !hidden.is_empty() {
                found(place, hidden);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                search(item, &format!("{place}/{index}"), found);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                let place = format!("{place}/{}", key.replace('~', "~0").replace('/', "~1"));
                search(&key.as_str().into(), &place, found);
                search(member, &place, found);
            }
        }
        _ => {}
    }
}

fn code_point(c: char) -> String {
    format!("U+{:04X}", u32::from(c))
}

#[cfg(test)]
mod tests {
    #[test]
    fn hidden_characters_are_spelt_out_and_ordinary_writing_is_not() {
        let ordinary = "नमस्ते é\u{301} 漢 ⚠\u{fe0f}\n\t";
        assert_eq!(super::reveal(ordinary), ordinary);
        assert_eq!(
            super::reveal("a\u{200b}\u{202e}\u{e0041}\u{fe0f}\u{1b}\u{3164}"),
            "a<U+200B><U+202E><U+E0041><U+FE0F><U+001B><U+3164>"
        );
    }
}
