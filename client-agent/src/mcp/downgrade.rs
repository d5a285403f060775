//! Rewrites what a newer server sends into what an older host can parse.
//!
//! Hosts validate strictly, and one unknown content type makes them reject a whole result.

use serde_json::json;

use super::{Object, Revision};

pub fn downgrade_result(result: &mut Object<'_>, host: Revision) {
    if host.is_stateless() {
        return;
    }
    for key in ["resultType", "ttlMs", "cacheScope"] {
        result.remove(key);
    }
    if result
        .get("structuredContent")
        .is_some_and(|content| !content.starts_with('{'))
    {
        result.remove("structuredContent");
    }
    if host < Revision::V2025_06_18 {
        replace_items(result, "content", |block| stand_in(block, host));
        replace_items(result, "messages", |message| {
            let message = Object::parse(message)?;
            let block = stand_in(message.get("content")?, host)?;
            Some(message.with("content", block).to_string())
        });
    }
}

/// Before the stateless revision, an output schema had to describe an object.
pub fn downgrade_tool(tool: &mut Object<'_>, host: Revision) {
    let unfit = tool
        .object("outputSchema")
        .is_some_and(|schema| schema.text("type").as_deref() != Some("object"));
    if unfit && !host.is_stateless() {
        tool.remove("outputSchema");
    }
}

/// A text block in place of one that the host's revision lacks.
fn stand_in(block: &str, host: Revision) -> Option<String> {
    let block = Object::parse(block)?;
    let text = match block.text("type")?.as_ref() {
        "resource_link" => format!(
            "Resource {}: {}",
            block.text("name").unwrap_or_default(),
            block.text("uri")?
        ),
        "audio" if host < Revision::V2025_03_26 => {
            "(audio, which this client's protocol revision cannot carry)".to_owned()
        }
        _ => return None,
    };
    Some(json!({"type": "text", "text": text}).to_string())
}

fn replace_items(
    result: &mut Object<'_>,
    key: &'static str,
    replacement: impl Fn(&str) -> Option<String>,
) {
    let Some(items) = result.get(key).and_then(Object::items) else {
        return;
    };
    let replaced: Vec<Option<String>> = items.iter().map(|item| replacement(item)).collect();
    if replaced.iter().any(Option::is_some) {
        let items: Vec<&str> = items
            .iter()
            .zip(&replaced)
            .map(|(old, new)| new.as_deref().unwrap_or(old))
            .collect();
        result.set(key, format!("[{}]", items.join(",")));
    }
}
