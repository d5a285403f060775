//! Feeds the shim any bytes at all, and reads what comes out as the most gullible peer would: one
//! that splits lines at carriage returns too, ignores letter case, and keeps any of a repeated key.

use super::rig::Rig;
use crate::{
    clock::SECOND,
    mcp::{Frame, Object, Revision},
    shim::event::Event,
};

const ENTRY: &str =
    "tools: {look: read, save: {access: write, arguments: {mode: {one_of: [safe]}}}, wipe: deny}";

/// The first byte picks the revisions, and whether the host greets and the server has a lock. Each
/// line then starts with who acts: `H` the host, `S` the server, `A` the server answers properly,
/// `C` it crashes, `T` time passes. Panics if anything denied gets through.
pub fn message_path(input: &[u8]) {
    let Some((&setup, script)) = input.split_first() else {
        return;
    };
    let setup = usize::from(setup);
    let mut rig = Rig::new(
        Revision::ALL[setup % 5],
        Revision::ALL[setup / 5 % 5],
        false,
    );
    if setup / 25 % 2 == 1 {
        rig.lock_tools();
    }
    rig.publish(1, ENTRY);
    if setup / 50 % 2 == 0 {
        rig.greet();
    }
    rig.run();
    for (actor, line) in script
        .split(|&byte| byte == b'\n')
        .filter_map(<[u8]>::split_first)
    {
        let frame = Frame::Line(line.trim_ascii_end());
        match (actor, rig.process.as_ref().map(|process| process.job)) {
            (b'S', Some(job)) => rig.handle(Event::Server(job, frame)),
            (b'A', _) => rig.run(),
            (b'C', _) => rig.exit(),
            (b'T', _) => rig.wait(8 * SECOND),
            _ => rig.handle(Event::Host(frame)),
        }
    }
    rig.run();

    for message in messages(&rig.written_to_server)
        .filter(|message| texts(message, "method").any(|method| fold(&method) == "tools/call"))
    {
        for params in values(message, "params") {
            let is_safe = || {
                values(params, "arguments").all(|arguments| {
                    texts(arguments, "mode")
                        .collect::<Vec<_>>()
                        .iter()
                        .all(|mode| mode == "safe")
                })
            };
            assert!(
                texts(params, "name").all(|name| name == "look" || (name == "save" && is_safe())),
                "a denied call got through: {message}"
            );
        }
    }
    for message in messages(&rig.written_to_host) {
        let lists = values(message, "result").flat_map(|result| values(result, "tools"));
        for tool in lists.flat_map(|list| Object::items(list).unwrap_or_default()) {
            assert!(
                texts(tool, "name").all(|name| name == "look" || name == "save"),
                "a denied tool was listed: {message}"
            );
        }
    }
}

fn messages(written: &[u8]) -> impl Iterator<Item = &str> {
    let lines = str::from_utf8(written)
        .expect("the shim wrote bytes that are not UTF-8")
        .split(['\n', '\r']);
    lines.flat_map(|line| Object::items(line).unwrap_or_else(|| vec![line]))
}

/// The value of every member that could be taken for `key`.
fn values<'a>(json: &'a str, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let object = Object::parse(json).unwrap_or_default();
    let found =
        object
            .members()
            .filter(|(name, _)| fold(name) == key)
            .map(|(_, value)| match value {
                std::borrow::Cow::Borrowed(value) => *value,
                std::borrow::Cow::Owned(_) => unreachable!("parsing copies no value"),
            });
    found.collect::<Vec<_>>().into_iter()
}

/// The same as text. A list counts as its items, as it does to JavaScript.
fn texts(json: &str, key: &str) -> impl Iterator<Item = String> {
    fn flatten(value: &str) -> Vec<String> {
        match Object::items(value).filter(|_| value.len() < 200) {
            Some(items) => items.into_iter().flat_map(flatten).collect(),
            None => vec![serde_json::from_str(value).unwrap_or_else(|_| value.to_owned())],
        }
    }
    values(json, key).flat_map(flatten)
}

fn fold(key: &str) -> String {
    key.replace('ſ', "s").to_lowercase()
}
