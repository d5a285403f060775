//! The fuzz target for editing a host's file.

use serde_json::json;

use super::{Change, Edit, diff, document::Syntax, step::Step};

/// The first four bytes each pick an edit. Whatever is made of the rest reverses to the same bytes.
pub fn host_edit(input: &[u8]) {
    let Some((choices, Ok(text))) =
        (input.split_at_checked(4)).map(|(choices, rest)| (choices, str::from_utf8(rest)))
    else {
        return;
    };
    let edits = choices.iter().map(|&choice| {
        let paths: [&[&str]; 4] = [&["a"], &["a", "b"], &["b", "a", "c d"], &["b"]];
        let keys = paths[usize::from(choice % 4)];
        match choice / 4 % 6 {
            0 => Edit::remove(keys),
            1 => Edit::append(keys, json!({"é": "\""})),
            2 => Edit::discard(keys, 1),
            3 => Edit::set(keys, json!([1, 2])),
            4 => Edit::set(keys, "text"),
            _ => Edit::set(keys, json!({"a": 1, "b": {"a": []}})),
        }
    });
    let change = [Change::new("", edits.collect())];
    diff::mask_text(text);
    for syntax in [Syntax::Json, Syntax::Toml] {
        for scalar in syntax.scalars(text).unwrap_or_default() {
            assert!(text.get(scalar.range).is_some());
        }
        if let Ok(made) = Step::make(syntax, Some(text), &change) {
            let reversed = made.step.reverse(Some(&made.text)).unwrap();
            assert_eq!(reversed.text.unwrap(), text);
            // As after the host has written the file too.
            let _ = made.step.reverse(Some(&format!("\n{}", made.text)));
            let _ = made.step.reverse(Some(text));
        }
    }
}
