//! The report's HTML. It loads nothing and runs nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use mcp_roster_policy::review::{Answer, Column, ColumnKind, visible};

use super::Report;
use crate::{
    clock::rfc3339,
    review::{self, count},
};

/// It is in the page too, since a saved file has no headers.
pub const CONTENT_SECURITY_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

pub fn render(report: &Report) -> Markup {
    let answers = || report.sections.iter().map(|(_, answer)| answer);
    let (at, revision) = answers()
        .next()
        .map_or(("", 0), |it| (&*it.at, it.revision));
    let scope = report
        .scope
        .iter()
        .map(|(key, value)| format!("{key} {}", visible(value)));
    let scope = Vec::from_iter(scope).join(", ");
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_SECURITY_POLICY);
                title { "MCP access review, " (minute(at)) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    p .brand { "Roster" }
                    h1 { "MCP access review" }
                    dl {
                        div { dt { "As of" } dd { (minute(at)) " UTC" } }
                        div { dt { "Policy in force" } dd { "Revision " (revision) } }
                        div { dt { "Registry" } dd { (report.registry) } }
                        div { dt { "Filters" } dd { @if scope.is_empty() { "None: the whole fleet" } @else { (scope) } } }
                        div { dt { "Made" } dd { (minute(&rfc3339(report.made_at))) " UTC, for " (visible(&report.reader)) } }
                        div .whole { dt { "Last place in the audit chain" } dd { code { (report.audit) } } }
                    }
                }
                main {
                    nav aria-label="Summary" {
                        @for (query, answer) in &report.sections {
                            a href={ "#" (query.name) } {
                                span .name { (query.name) }
                                span { (visible(&answer.summary)) }
                                (verdict(answer))
                            }
                        }
                    }
                    @for (query, answer) in &report.sections {
                        section id=(query.name) {
                            p .name { (query.name) }
                            h2 { (query.question) }
                            (section(answer, revision))
                        }
                    }
                }
                footer {
                    h2 { "How to check this report" }
                    p {
                        "What is approved comes from the policy's revisions. What was observed or used is each machine's own word, \
                        and someone who controls a machine can silence it. Risks and outside services are as the policy declares them. \
                        Times are in UTC."
                    }
                    p { "Each audit row's hash covers every row before it. This fails if any row up to the place above has been altered since:" }
                    pre { "roster review audit --verify --expect " (report.audit) }
                }
            }
        }
    }
}

fn verdict(answer: &Answer) -> Markup {
    html! {
        @match review::verdict(answer) {
            None => span .verdict { "For information" },
            Some(0) => span .verdict { "No findings" },
            Some(findings) => span .verdict.findings { (count(findings as usize, "finding")) },
        }
    }
}

fn section(answer: &Answer, revision: u64) -> Markup {
    let is_filled = |column: &&Column| answer.rows.iter().any(|row| !column.text(row).is_empty());
    let mut columns = Vec::from_iter(answer.columns.iter().filter(is_filled));
    // A device's id is too long for a column of its own, so it goes under its host name.
    let has_hostname = columns.iter().any(|column| column.name == "hostname");
    let id = columns
        .extract_if(.., |it| has_hostname && it.name == "device")
        .last();
    let class = |column: &Column| match column.kind {
        ColumnKind::Number => Some("number"),
        ColumnKind::Time => Some("time"),
        _ => None,
    };
    html! {
        p { (visible(&answer.summary)) }
        @if !answer.rows.is_empty() {
            div .table tabindex="0" {
                table {
                    thead { tr { @for column in &columns { th scope="col" class=[class(column)] { (column.name.replace('_', " ")) } } } }
                    tbody {
                        @for row in &answer.rows {
                            tr {
                                @for column in &columns {
                                    @let text = column.text(row);
                                    td class=[class(column).or(has_long_word(&text).then_some("long"))] { @if column.kind == ColumnKind::Time { (minute(&text)) } @else { (text) }
                                        @if let Some(id) = id.filter(|_| column.name == "hostname") { small { (id.text(row)) } }
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
        ul .notes {
            @if answer.next_cursor.is_some() {
                li .cut {
                    "These are the first " (answer.rows.len()) " of " (answer.total_rows) " rows. "
                    code { "roster review " (answer.query) " --csv" } ", with the same filters, gives them all."
                }
            }
            @if answer.revision != revision { li { "This answer is about revision " (answer.revision) ", which was published meanwhile." } }
            @if let Some(since) = &answer.since { li { "It covers the time since " (minute(since)) "." } }
            @for note in &answer.notes {
                li { @for (place, part) in visible(note).split('`').enumerate() { @if place % 2 == 1 { code { (part) } } @else { (part) } } }
            }
        }
    }
}

/// Only such a cell may break within a word, so that a wide table fits the paper and short words stay whole.
fn has_long_word(text: &str) -> bool {
    text.split(' ').any(|word| word.chars().count() > 20)
}

fn minute(time: &str) -> String {
    time.get(..16).unwrap_or(time).replace('T', " ")
}
