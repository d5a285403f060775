//! The parts that pages are made of.

use maud::{Markup, Render, html};

use crate::{api::Result, clock, console::visit::Visit};

/// Rows on one page.
pub const ROWS: usize = 50;

/// A titled box.
pub fn card(title: impl Render, content: Markup) -> Markup {
    card_with(title, html! {}, content)
}

/// The same, with something beside the title.
pub fn card_with(title: impl Render, aside: Markup, content: Markup) -> Markup {
    html! { section.card { header { h2 { (title) } (aside) } (content) } }
}

/// A table that becomes a list on a narrow screen. A heading that starts with `#` is over numbers.
pub fn table<Row: AsRef<[Markup]>>(
    headings: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> Markup {
    let columns = Vec::from_iter(
        headings
            .iter()
            .map(|heading| match heading.strip_prefix('#') {
                Some(label) => (label, true),
                None => (*heading, false),
            }),
    );
    html! {
        div.table {
            table {
                thead { tr { @for (label, is_number) in &columns {
                    @if label.is_empty() { td {} } @else { th.number[*is_number] scope="col" { (label) } }
                } } }
                tbody { @for row in rows { tr {
                    @for ((label, is_number), cell) in columns.iter().zip(row.as_ref()) {
                        td.number[*is_number] data-label=(label) { @if !cell.0.is_empty() { div { (cell) } } }
                    }
                } } }
            }
        }
    }
}

/// Names with their values. One with no value is left out.
pub fn facts(pairs: &[(&str, Markup)]) -> Markup {
    html! {
        dl.facts { @for (name, value) in pairs { @if !value.0.is_empty() { dt { (name) } dd { (value) } } } }
    }
}

/// Large numbers side by side, each with its label and whether it calls for attention.
pub fn figures(all: &[(&str, String, bool)]) -> Markup {
    html! { dl.figures { @for (label, number, is_amiss) in all { div.attention[*is_amiss] { dt { (label) } dd { (number) } } } } }
}

/// What stands in place of an empty list: why it is empty, and what to do next.
pub fn empty(title: &str, advice: &str, command: Option<&str>) -> Markup {
    html! {
        div.empty {
            p { strong { (title) } }
            p { (prose(advice)) }
            @if let Some(command) = command { pre { (command) } }
        }
    }
}

/// A word for how something stands, in that word's colour.
pub fn badge(word: impl ToString) -> Markup {
    let word = word.to_string().replace('_', " ");
    let tone = match word.as_str() {
        "active" | "applied" | "approved" | "granted" | "allow" | "locked" | "current"
        | "added" => "good",
        "in force" => "accent",
        "pending" | "proposed" | "ask" | "write" | "unapproved" | "behind" | "drifted"
        | "observed" | "changed" | "silent" | "off pin" | "unconfirmed" | "private data"
        | "untrusted content" | "outbound" => "warn",
        "declined" | "revoked" | "deny" | "blocked" | "refused" | "refusing" | "barred"
        | "removed" => "bad",
        _ => "plain",
    };
    html! { span class={ "badge " (tone) } { (word) } }
}

/// Short names side by side, up to a dozen.
pub fn chips<T: ToString>(names: impl IntoIterator<Item = T>) -> Markup {
    let mut names = names.into_iter();
    let shown = Vec::from_iter(names.by_ref().take(12).map(|name| name.to_string()));
    let more = names.count();
    html! {
        @for name in shown { span.chip { (name) } " " }
        @if more > 0 { span.faint { "and " (figure(more as u64)) " more" } }
    }
}

pub fn optional(value: Option<impl Render>) -> Markup {
    value.map(|value| value.render()).unwrap_or_default()
}

/// With commas between thousands.
pub fn figure(number: u64) -> String {
    match number {
        ..1_000 => number.to_string(),
        _ => format!("{},{:03}", figure(number / 1_000), number % 1_000),
    }
}

/// "1 device", "2,000 devices".
pub fn counted(number: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        figure(number),
        if number == 1 { "" } else { "s" }
    )
}

/// An RFC 3339 time, to the minute.
pub fn moment(time: &str) -> Markup {
    let minute = time.get(..16).unwrap_or(time).replace('T', " ");
    html! { time datetime=(time) title=(time) { (minute) } }
}

/// The same, as how long ago it was if that is under a month.
pub fn ago(time: &str) -> Markup {
    let words = match clock::from_rfc3339(time).and_then(|then| clock::now().checked_sub(then)) {
        Some(..60) => "just now".to_owned(),
        Some(age @ ..3_600) => format!("{} min ago", age / 60),
        Some(age @ ..86_400) => format!("{} ago", counted(age / 3_600, "hour")),
        Some(age @ ..2_592_000) => format!("{} ago", counted(age / 86_400, "day")),
        _ => time.get(..10).unwrap_or(time).to_owned(),
    };
    html! { time datetime=(time) title=(time) { (words) } }
}

/// The start of a long text, for a list.
pub fn brief(text: &str) -> String {
    match text.char_indices().nth(160) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The registry's own words, in which backticks mark code.
pub fn prose(text: &str) -> Markup {
    html! { @for (place, part) in text.split('`').enumerate() { @if place % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// The same, with a capital and a full stop.
pub fn sentence(text: &str) -> Markup {
    prose(&format!("{}.", capitalised(text.trim_end_matches('.'))))
}

pub fn capitalised(text: &str) -> String {
    let mut text = text.to_owned();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

/// The links between the pages of a list that goes by `cursor`.
pub fn pager(visit: &Visit, path: &str, next: Option<String>) -> Markup {
    let is_first = visit.given("cursor").is_none();
    html! {
        @if !is_first || next.is_some() {
            nav.pager aria-label="Pages" {
                @if !is_first { a.button.small href=(visit.link_but(path, "cursor", "")) { "First page" } }
                @if let Some(next) = next { a.button.small rel="next" href=(visit.link_but(path, "cursor", &next)) { "Next page" } }
            }
        }
    }
}

/// The part of `items` that the field `page` asks for, and the links to the others.
pub fn page_of<'a, T>(
    visit: &Visit,
    path: &str,
    items: &'a [T],
    size: usize,
) -> Result<(&'a [T], Markup)> {
    let pages = items.len().div_ceil(size).max(1);
    let page = visit.number("page")?.unwrap_or(1).clamp(1, pages as u64) as usize;
    let to = |page: usize| visit.link_but(path, "page", &page.to_string());
    let links = html! {
        @if pages > 1 {
            nav.pager aria-label="Pages" {
                span.faint { "Page " (page) " of " (pages) }
                @if page > 1 { a.button.small rel="prev" href=(to(page - 1)) { "Previous page" } }
                @if page < pages { a.button.small rel="next" href=(to(page + 1)) { "Next page" } }
            }
        }
    };
    Ok((items.chunks(size).nth(page - 1).unwrap_or_default(), links))
}
