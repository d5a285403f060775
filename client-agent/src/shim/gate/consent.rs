//! What the user is shown before a call that needs their consent.
//!
//! Every argument is shown, as the server will get it, so that none can hide behind a long one or
//! behind a repeated key. Only a long text is shortened, and it says by how much.

use crate::{
    mcp::{Object, quote},
    text::visible,
};

/// The characters kept from each end of a long text.
const ENDS: usize = 400;
const LONGEST_QUESTION: usize = 16_000;
const DEEPEST: usize = 12;

/// The `params` of `elicitation/create`, or none if the arguments are more than a person can be shown.
pub fn question(name: &str, tool: &str, arguments: Option<&str>) -> Option<Object<'static>> {
    let mut message = format!(
        "Roster: allow this call of `{tool}` on `{name}`? Your organisation's policy asks you each time.\n"
    );
    show(arguments.unwrap_or("{}"), 0, &mut message)?;
    Some(
        Object::default()
            .with("message", quote(&message))
            .with("requestedSchema", r#"{"type":"object","properties":{}}"#),
    )
}

fn show(json: &str, depth: usize, message: &mut String) -> Option<()> {
    let mut line = |label: &str, value: &str| {
        (depth < DEEPEST && message.len() < LONGEST_QUESTION).then_some(())?;
        message.push_str(&format!("\n{}{label} ", "  ".repeat(depth)));
        show(value, depth + 1, message)
    };
    match json.as_bytes().first()? {
        b'{' => Object::parse(json)?
            .members()
            .try_for_each(|(key, value)| line(&format!("{}:", shortened(key)), value))?,
        b'[' => Object::items(json)?
            .into_iter()
            .try_for_each(|item| line("-", item))?,
        b'"' => message.push_str(&format!(
            "\"{}\"",
            shortened(&serde_json::from_str::<String>(json).ok()?)
        )),
        _ => message.push_str(&shortened(json)),
    }
    Some(())
}

fn shortened(text: &str) -> String {
    let length = text.chars().count();
    if length <= 2 * ENDS {
        return visible(text);
    }
    let (start, end): (String, String) = (
        text.chars().take(ENDS).collect(),
        text.chars().skip(length - ENDS).collect(),
    );
    format!(
        "{} [... {} characters are not shown ...] {}",
        visible(&start),
        length - 2 * ENDS,
        visible(&end)
    )
}
