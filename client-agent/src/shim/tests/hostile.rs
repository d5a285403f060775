//! Messages framed, spelt, ordered and numbered in every way that might mislead a parser.

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use crate::shim::simulation::oracle::message_path;

/// Mostly the proper spelling, so that most messages get deep into the shim.
fn spelt(word: &'static str) -> impl Strategy<Value = String> {
    let escaped = format!("\\u{:04x}{}", word.as_bytes()[0], &word[1..]);
    let others = vec![
        word.to_uppercase(),
        escaped,
        word.replace('s', "ſ"),
        format!("{word} "),
        format!("{word}\\u0000"),
    ];
    prop_oneof![8 => Just(word.to_owned()), 1 => select(others)]
        .prop_map(|word| format!("\"{word}\""))
}

fn member(
    key: &'static str,
    value: impl Strategy<Value = String> + 'static,
) -> BoxedStrategy<String> {
    (spelt(key), value)
        .prop_map(|(key, value)| format!("{key}:{value}"))
        .boxed()
}

/// The members in any order, sometimes with one repeated or with a smuggled line between them.
fn object(members: Vec<BoxedStrategy<String>>) -> BoxedStrategy<String> {
    let repeated = prop::option::weighted(0.15, prop::strategy::Union::new(members.clone()));
    let smuggled =
        "\"x\":\r{\"id\":7,\"method\":\"tools/call\",\"params\":{\"name\":\"wipe\"}}\r".to_owned();
    let all = (
        members,
        repeated,
        prop::option::weighted(0.03, Just(smuggled)),
    );
    let all = all.prop_map(|(members, repeated, smuggled)| {
        members
            .into_iter()
            .chain(repeated)
            .chain(smuggled)
            .collect::<Vec<_>>()
    });
    all.prop_shuffle()
        .prop_map(|members| format!("{{{}}}", members.join(",")))
        .boxed()
}

fn tool() -> impl Strategy<Value = String> {
    prop_oneof![3 => spelt("look"), 3 => spelt("save"), 3 => spelt("wipe"), 1 => Just("[\"wipe\"]".to_owned())]
}

fn id() -> impl Strategy<Value = String> {
    prop_oneof![6 => (1..8_u8).prop_map(|id| id.to_string()), 1 => select(vec!["\"3\"", "3.0", "null", "9007199254740993", "[3]", "-0"]).prop_map(String::from)]
}

fn from_host() -> BoxedStrategy<String> {
    let arguments = object(vec![member(
        "mode",
        prop_oneof![spelt("safe"), spelt("sweep")],
    )]);
    let params = object(vec![
        member("name", tool()),
        member("arguments", arguments),
        member("requestId", id()),
    ]);
    let method = prop_oneof![6 => spelt("tools/call"), 3 => spelt("tools/list"), 1 => spelt("notifications/cancelled"), 1 => spelt("initialize")].boxed();
    let (method, params) = (member("method", method), member("params", params));
    prop_oneof![5 => object(vec![member("id", id()), method.clone(), params.clone()]), 1 => object(vec![method, params])].boxed()
}

fn from_server() -> BoxedStrategy<String> {
    let tools = prop::collection::vec(object(vec![member("name", tool())]), 0..3)
        .prop_map(|tools| format!("[{}]", tools.join(",")));
    let result = object(vec![
        member("tools", tools),
        member(
            "nextCursor",
            select(vec!["null", "null", "\"more\""]).prop_map(String::from),
        ),
    ]);
    object(vec![member("id", id()), member("result", result)])
}

fn line() -> impl Strategy<Value = String> {
    let framed = |message: BoxedStrategy<String>| {
        let joined = (
            message.clone(),
            select(vec!["", "\r", " "]),
            message.clone(),
        )
            .prop_map(|(a, gap, b)| format!("{a}{gap}{b}"));
        let batch = prop::collection::vec(message.clone(), 1..3)
            .prop_map(|items| format!("[{}]", items.join(",")));
        prop_oneof![8 => message, 2 => batch, 1 => joined]
    };
    prop_oneof![
        10 => framed(from_host()).prop_map(|text| format!("H{text}")),
        8 => framed(from_server()).prop_map(|text| format!("S{text}")),
        2 => select(vec!["A", "A", "C", "T"]).prop_map(String::from),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 1_500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_message_reaches_a_denied_tool_and_no_unfiltered_list_reaches_the_host(setup in 0..100_u8, lines in prop::collection::vec(line(), 1..16)) {
        message_path(&[&[setup], lines.join("\n").as_bytes()].concat());
    }
}
