//! The answer to any query of the review.

use std::collections::BTreeMap;

use maud::{Markup, html};
use mcp_roster_policy::review::{Answer, Column, ColumnKind};
use serde_json::Value;

use super::widgets::{self, badge, capitalised, figure, moment, prose};
use crate::console::visit::Visit;

/// Columns whose values say how something stands.
const BADGES: [&str; 6] = [
    "verdict", "problems", "access", "status", "standing", "decision",
];

/// The answer in words, with its figures and what it cannot know.
pub fn summary(answer: &Answer) -> Markup {
    let figures = answer
        .totals
        .iter()
        .filter_map(|(name, value)| Some((name, value.as_u64()?)));
    let figures = Vec::from_iter(figures);
    html! {
        div.answer.findings[answer.findings > 0] {
            p.summary { (prose(&answer.summary)) }
            @if !figures.is_empty() {
                dl.figures { @for (name, number) in figures { div { dt { (heading(name)) } dd { (figure(number)) } } } }
            }
            @for note in &answer.notes { p.note { (prose(note)) } }
            p.note {
                "At " (moment(&answer.at)) " UTC, under revision " (answer.revision)
                @if let Some(since) = &answer.since { ", from reports since " (moment(since)) } "."
            }
        }
    }
}

/// This page's rows, without the columns that are empty in all of them.
pub fn table(visit: &Visit, answer: &Answer, with_details: bool) -> Markup {
    let is_filled = |column: &Column| answer.rows.iter().any(|row| !column.text(row).is_empty());
    let columns = answer
        .columns
        .iter()
        .filter(|column| (with_details || !column.detail) && is_filled(column));
    let columns = Vec::from_iter(columns);
    let headings = Vec::from_iter(columns.iter().map(|column| match column.kind {
        ColumnKind::Number => format!("#{}", heading(&column.name)),
        _ => heading(&column.name),
    }));
    let rows = answer
        .rows
        .iter()
        .map(|row| Vec::from_iter(columns.iter().map(|column| cell(visit, column, row))));
    html! { div.dense { (widgets::table(&Vec::from_iter(headings.iter().map(String::as_str)), rows)) } }
}

fn cell(visit: &Visit, column: &Column, row: &BTreeMap<String, Value>) -> Markup {
    let device = row.get("device").and_then(Value::as_str);
    let (name, value) = (
        column.name.as_str(),
        row.get(&column.name).unwrap_or(&Value::Null),
    );
    match (value, device) {
        (Value::String(text), Some(id)) if matches!(name, "hostname" | "device") => {
            html! { a href=(visit.link(&format!("/console/devices/{id}"))) { (text) } }
        }
        (Value::String(time), _) if column.kind == ColumnKind::Time => moment(time),
        (Value::String(word), _) if BADGES.contains(&name) => badge(word),
        (Value::String(text), _) => html! { (text) },
        (Value::Array(items), _) => {
            let texts = items.iter().map(|item| {
                item.as_str()
                    .map_or_else(|| item.to_string(), str::to_owned)
            });
            let texts = Vec::from_iter(texts);
            html! {
                @if BADGES.contains(&name) { @for word in &texts { (badge(word)) " " } }
                @else if texts.iter().any(|text| text.len() > 40 || text.contains(' ')) { @for text in &texts { p.item { (text) } } }
                @else { @for text in &texts { span.chip { (text) } " " } }
            }
        }
        (Value::Bool(false), _) => html! { span.faint { "no" } },
        _ => {
            html! { (value.as_u64().filter(|_| name != "revision").map_or_else(|| column.text(row), figure)) }
        }
    }
}

fn heading(name: &str) -> String {
    capitalised(&name.replace('_', " "))
}
