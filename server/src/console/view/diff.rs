//! Two JSON values compared line by line, with the changed words marked.

use std::time::Duration;

use maud::{Markup, html};
use serde_json::Value;
use similar::{ChangeTag, DiffTag, TextDiff};

const CONTEXT: usize = 4;
/// After this the comparison settles for a coarser answer.
const PATIENCE: Duration = Duration::from_millis(50);
/// Of each side. One row of the audit log can hold a whole catalogue.
const MOST_BYTES: usize = 256 << 10;

/// Null stands for nothing.
pub fn of(old: &Value, new: &Value) -> Markup {
    let [old, new] = [old, new].map(|value| match value {
        Value::Null => String::new(),
        value => format!("{value:#}\n"),
    });
    let is_cut = old.len().max(new.len()) > MOST_BYTES;
    let [old, new] = [&old, &new].map(|text| &text[..text.floor_char_boundary(MOST_BYTES)]);
    let lines = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    let hunks = lines.grouped_ops(CONTEXT);
    html! {
        div.diff {
            @for hunk in &hunks {
                div.hunk { @for change in hunk {
                    @let before = lines.old_slices()[change.old_range()].concat();
                    @let after = lines.new_slices()[change.new_range()].concat();
                    @match change.tag() {
                        DiffTag::Equal => { pre { (before) } }
                        DiffTag::Delete => { del { pre { (before) } } }
                        DiffTag::Insert => { ins { pre { (after) } } }
                        DiffTag::Replace => { (reworded(&before, &after)) }
                    }
                } }
            }
        }
        @if is_cut { p.note { "Only the first " (MOST_BYTES >> 10) " KiB of each side are compared. The API has the whole." } }
    }
}

/// Both sides, one above the other.
pub fn reworded(before: &str, after: &str) -> Markup {
    let words = TextDiff::configure()
        .timeout(PATIENCE)
        .diff_words(before, after);
    let side = |own: ChangeTag| {
        html! {
            pre { @for word in words.iter_all_changes() {
                @if word.tag() == ChangeTag::Equal { (word.value()) }
                @else if word.tag() == own { b { (word.value()) } }
            } }
        }
    };
    html! { del { (side(ChangeTag::Delete)) } ins { (side(ChangeTag::Insert)) } }
}
