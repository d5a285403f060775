//! Edits and their reversal, on text.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::adopt::{
    Change, Edit,
    document::Syntax::{self, Json, Toml},
    step::{Made, Step},
};

fn make(syntax: Syntax, text: &str, edits: Vec<Edit>) -> Made {
    Step::make(syntax, Some(text), &[Change::new("the change", edits)]).unwrap()
}

/// Also checks that a second run changes nothing, and that the reversal gives the same bytes.
fn edited(syntax: Syntax, text: &str, edits: Vec<Edit>) -> String {
    let made = make(syntax, text, edits.clone());
    assert_eq!(make(syntax, &made.text, edits).step.effects, []);
    assert_eq!(
        made.step.reverse(Some(&made.text)).unwrap().text.unwrap(),
        text
    );
    made.text
}

#[test]
fn json_keeps_comments_line_ends_and_big_numbers() {
    let old = "{\r\n\t// old\r\n\t\"n\": 123456789012345678901234567890,\r\n\t\"a\": {\r\n\t\t\"url\": \"https://example.com//mcp\", /* why */\r\n\t},\r\n}";
    let new = edited(Json, old, vec![Edit::set(&["a", "env", "K"], "v")]);
    let added = "/* why */\r\n\t\t\"env\": {\r\n\t\t\t\"K\": \"v\"\r\n\t\t},";
    assert_eq!(new, old.replace("/* why */", added));
}

#[test]
fn json_members_come_and_go_in_the_style_of_their_neighbours() {
    let (add, remove) = (Edit::set(&["c"], json!([1, 2])), Edit::remove(&["b"]));
    for (old, edit, new) in [
        ("", &add, "{\n  \"c\": [1, 2]\n}\n"),
        ("{}", &add, "{\n  \"c\": [1, 2]\n}"),
        ("{\"a\":1}", &add, "{\"a\":1,\"c\":[1,2]}"),
        (
            "{\n \"a\": 1 // one\n}",
            &add,
            "{\n \"a\": 1, // one\n \"c\": [1, 2]\n}",
        ),
        ("{\"a\": 1, \"b\": 2}", &remove, "{\"a\": 1}"),
        ("{\"b\": 1, \"a\": 1, \"b\": 2}", &remove, "{\"a\": 1}"),
        ("{\n \"b\": 2,\n \"a\": 1\n}", &remove, "{\n \"a\": 1\n}"),
        (
            "{\n \"a\": 1, // one\n \"b\": 2\n}",
            &remove,
            "{\n \"a\": 1 // one\n}",
        ),
    ] {
        assert_eq!(edited(Json, old, vec![edit.clone()]), new);
    }
}

#[test]
fn comments_inside_a_replaced_list_stay() {
    let edits = || vec![Edit::set(&["args"], json!(["run", "a"]))];
    let new = edited(
        Json,
        "{\n  \"args\": [\n    \"-y\", // quietly\n    \"a\"\n  ]\n}",
        edits(),
    );
    assert_eq!(
        new,
        "{\n  \"args\": [\n    // quietly\n    \"run\",\n    \"a\"\n  ]\n}"
    );
    let new = edited(
        Toml,
        "args = [\n  \"#y\", # quietly\n  \"a\",\n]\n",
        edits(),
    );
    assert_eq!(new, "args = [\n  # quietly\n  \"run\",\n  \"a\",\n]\n");
}

#[test]
fn toml_is_edited_however_the_entry_is_written() {
    let entry = json!({"command": "roster", "env": {"K": "v"}});
    for (old, new) in [
        ("", "[s.a]\ncommand = \"roster\"\nenv = { K = \"v\" }\n"),
        (
            "[s.'a'] # note\r\ncommand = 'npx' # how\r\nurl = 1\r\n\r\n[s.b]\r\nfuture_key = 0x10",
            "[s.'a'] # note\r\ncommand = \"roster\" # how\r\nenv = { K = \"v\" }\r\n\r\n[s.b]\r\nfuture_key = 0x10",
        ),
        (
            "[s.a]\ncommand = 'npx'\n[s.a.env]\nOLD = ''\n",
            "[s.a]\ncommand = \"roster\"\n[s.a.env]\nK = \"v\"\n",
        ),
        (
            "[s]\na.command = 'npx'\n",
            "[s]\na.command = \"roster\"\na.env = { K = \"v\" }\n",
        ),
        (
            "s.a = {command='npx'}\n",
            "s.a = {command=\"roster\", env = { K = \"v\" }}\n",
        ),
    ] {
        assert_eq!(
            edited(Toml, old, vec![Edit::set(&["s", "a"], entry.clone())]),
            new
        );
    }
}

#[test]
fn a_value_of_another_type_is_never_overwritten_on_the_way() {
    let change = Change::new("", vec![Edit::append(&["hooks", "pre"], 1)]);
    let refusal = Step::make(Json, Some("{\"hooks\": []}"), &[change]).err();
    assert_eq!(refusal.unwrap(), "`hooks` is not a map");
}

#[test]
fn reversal_keeps_later_edits_and_brings_comments_back() {
    let old = "{\n  \"theme\": \"dark\",\n  \"s\": {\n    \"a\": { \"command\": \"x\" /* mine */ },\n    \"b\": { \"command\": \"npx\" }\n  }\n}\n";
    let edits = vec![
        Edit::remove(&["s", "a"]),
        Edit::set(&["s", "b", "command"], "roster"),
    ];
    let made = make(Json, old, edits);
    let later = |text: &str| text.replace("\"dark\"", "\"light\", \"size\": 2");
    let reversed = made.step.reverse(Some(&later(&made.text))).unwrap();
    assert_eq!(reversed.text.unwrap(), later(old));
}

#[test]
fn reversal_survives_a_host_that_writes_the_file_afresh() {
    let edits = vec![
        Edit::set(&["s", "a"], json!({"command": "roster", "env": {"K": "v"}})),
        Edit::append(&["hooks", "pre"], json!({"ours": true})),
    ];
    let made = make(Json, "{\"s\": {\"a\": {\"url\": \"u\"}}}", edits);
    let mut data: Value = serde_json::from_str(&made.text).unwrap();
    data["s"]["a"]["env"]["THEIRS"] = "1".into();
    data["hooks"]["pre"]
        .as_array_mut()
        .unwrap()
        .push(json!({"theirs": true}));
    let reversed = made.step.reverse(Some(&format!("{data:#}"))).unwrap();
    assert_eq!(
        Json.read(&reversed.text.unwrap()).unwrap(),
        json!({"s": {"a": {"url": "u", "env": {"THEIRS": "1"}}}, "hooks": {"pre": [{"theirs": true}]}})
    );
}

#[test]
fn an_entry_that_was_edited_since_is_not_half_reversed() {
    let edit = Edit::set(&["a"], json!({"command": "roster", "args": ["run", "a"]}));
    let made = make(
        Json,
        "{\"a\": {\"command\": \"npx\", \"args\": [\"p\"]}}",
        vec![edit],
    );
    let later = made.text.replace("\"a\"]", "\"b\"]");
    let reversed = made.step.reverse(Some(&later)).unwrap();
    assert_eq!((reversed.text.unwrap(), reversed.kept.len()), (later, 1));
}

fn any_edit() -> impl Strategy<Value = Edit> {
    let keys = prop::collection::vec(prop::sample::select(vec!["a", "b", "c d"]), 1..4);
    let values = vec![
        json!("é\"\\"),
        json!([1, 2]),
        json!({"a": {"b": 1}}),
        json!({"b": 2, "a": [1]}),
    ];
    (0..4, keys, prop::sample::select(values)).prop_map(|(kind, keys, value)| match kind {
        0 => Edit::remove(&keys),
        1 => Edit::append(&keys, value),
        2 => Edit::discard(&keys, 1),
        _ => Edit::set(&keys, value),
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1_000,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_edits_give_the_right_data_and_reverse_to_the_same_bytes(
        (syntax, text) in prop::sample::select(vec![
            (Json, "// c\n"),
            (Json, "{\"a\":{\"a\":[1],\"b\":{}},\"b\":[1,1]}"),
            (Json, "{\r\n  \"a\": { // c\r\n    \"b\": [1, /* c */ 2,], // c\r\n    \"a\": {/* c */}\r\n  } /* c */ , \"b\": {\"a\": 1},\r\n}"),
            (Toml, "# c"),
            (Toml, "b.a = [1] # c\n[a.a]\n  b = { a.b = 1, b = [] }\n[a.\"c d\".a]\nb = 1"),
            (Toml, "[a]\r\na.a = 1\r\n[b.b]\r\n[a.b]\r\na = [\r\n 1, # c\r\n]\r\n"),
        ]),
        edits in prop::collection::vec(any_edit(), 1..5),
    ) {
        match Step::make(syntax, Some(text), &[Change::new("", edits)]) {
            Ok(made) => {
                prop_assert_eq!(made.step.reverse(Some(&made.text)).unwrap().text.unwrap(), text);
                let later = made.step.reverse(Some(&format!("\n{}", made.text))).unwrap();
                let data = syntax.read(&later.text.unwrap()).unwrap();
                prop_assert!(later.kept.is_empty() || data == syntax.read(&made.text).unwrap());
            }
            Err(why) => prop_assert!(why.contains("` is not a "), "{}", why),
        }
    }
}
