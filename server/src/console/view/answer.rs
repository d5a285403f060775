//! What the answer to a query amounts to: its words, its figures and its chart.

use maud::{Markup, html};
use mcp_roster_policy::review::Answer;
use serde_json::Value;

use super::{
    chart,
    widgets::{card_with, counted, figure, figures, moment, prose},
};
use crate::review::verdict;

const MOST_BARS: usize = 12;

/// The totals that each query shows, in order, with their labels. `!` marks one that should be zero.
const FIGURES: &[(&str, &[(&str, &str)])] = &[
    (
        "reach",
        &[
            ("approved_services", "Approved services"),
            ("writable_services", "With write access"),
            ("observed_services", "!Unapproved services"),
            ("unknown_servers", "!Servers of unknown reach"),
        ],
    ),
    (
        "who",
        &[
            ("granted_servers", "Servers granted"),
            ("used_servers", "Servers used"),
            ("may_use", "People who may"),
            ("did_use", "People who did"),
            ("machines", "Machines that did"),
            ("calls", "Calls"),
            ("refused", "Refused calls"),
        ],
    ),
    (
        "shadow",
        &[
            ("servers", "!Servers"),
            ("machines", "Machines"),
            ("people", "People"),
        ],
    ),
    (
        "drift",
        &[
            ("in_step", "In step"),
            ("behind", "!Behind"),
            ("refusing", "!Refusing policy"),
            ("off_pin", "!Off the pin"),
            ("silent", "!Silent"),
            ("incomplete", "!Lost reports"),
            ("lacking_revocation", "!Lack the last revocation"),
        ],
    ),
    (
        "unused",
        &[
            ("grants", "Grants"),
            ("unused_grants", "!Wholly unused"),
            ("unused_tools", "!Unused tools"),
        ],
    ),
    (
        "trifecta",
        &[("people", "!People exposed"), ("machines", "Machines")],
    ),
    (
        "history",
        &[
            ("changes", "Changes"),
            ("revisions", "Revisions"),
            ("approved_revisions", "Approved by a second person"),
        ],
    ),
];

/// The answer in words, with its figures and what it cannot know.
pub fn summary(answer: &Answer) -> Markup {
    let own = FIGURES.iter().filter(|(query, _)| *query == answer.query);
    let shown = own.flat_map(|(_, all)| *all).filter_map(|(key, label)| {
        let number = answer.totals.get(*key)?.as_u64()?;
        let is_amiss = label.starts_with('!') && number > 0;
        Some((label.trim_start_matches('!'), figure(number), is_amiss))
    });
    let shown = Vec::from_iter(shown);
    let findings = verdict(answer);
    html! {
        div.answer.findings[findings > Some(0)] {
            header {
                p.summary { (prose(&answer.summary)) }
                @match findings {
                    Some(0) => span.badge.good { "No findings" },
                    Some(number) => span.badge.warn { (counted(number, "finding")) },
                    None => {},
                }
            }
            @if !shown.is_empty() && !answer.rows.is_empty() { (figures(&shown)) }
            @for note in &answer.notes { p.note.doubt[answer.rows.is_empty()] { (prose(note)) } }
            p.note {
                "At " (moment(&answer.at)) " UTC, under revision " (answer.revision)
                @if let Some(since) = &answer.since { ", covering the time since " (moment(since)) } "."
            }
        }
    }
}

/// For `budget`, a bar for each of the largest loads. Any other answer has none.
pub fn loads(answer: &Answer) -> Markup {
    let profiles = answer.totals.get("profiles").and_then(Value::as_object);
    let loads = profiles.into_iter().flatten();
    let mut loads = Vec::from_iter(loads.filter_map(|(name, it)| Some((it.as_u64()?, name))));
    loads.sort_by_key(|(tokens, _)| std::cmp::Reverse(*tokens));
    let Some(&(largest @ 1.., _)) = loads.first() else {
        return html! {};
    };
    let limit = answer.totals.get("max_tokens").and_then(Value::as_u64);
    let aside = html! { span.faint {
        @if loads.len() > MOST_BARS { "The largest " (MOST_BARS) " of " (loads.len()) ". " }
        @if let Some(limit) = limit { "Red is over the limit of " (figure(limit)) "." }
    } };
    let bars = html! { dl.bars { @for &(tokens, name) in loads.iter().take(MOST_BARS) {
        @let within = tokens.min(limit.unwrap_or(tokens));
        @let parts = [("accent", within), ("bad", tokens - within), ("rest", limit.unwrap_or(0).max(largest) - tokens)];
        dt { (name) }
        dd { (chart::meter(&counted(tokens, "token"), &parts)) }
        dd.number { (figure(tokens)) }
    } } };
    card_with("Tokens by profile", aside, bars)
}
