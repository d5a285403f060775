//! The rows of the answer to any query.

use std::collections::BTreeMap;

use maud::{Markup, html};
use mcp_roster_policy::{
    ServerName,
    review::{Answer, Column, ColumnKind},
};
use serde_json::Value;

use super::widgets::{self, badge, capitalised, figure, moment};
use crate::console::visit::Visit;

type Row = BTreeMap<String, Value>;

/// Columns whose values say how something stands.
const BADGES: [&str; 5] = ["verdict", "problems", "access", "status", "event"];
/// Columns that list servers of the policy.
const SERVERS: [&str; 5] = [
    "private_data",
    "untrusted_content",
    "outbound",
    "remove",
    "unknown",
];
/// The columns of a query that are shown once for a run of rows that share them all.
const RUNS: [(&str, &[&str]); 2] = [
    ("budget", &["profile", "profile_tokens", "over_limit"]),
    ("history", &["time", "revision", "author", "approved_by"]),
];
/// The headings that are not just their column's name.
const HEADINGS: [(&str, &str); 5] = [
    ("hostname", "Machine"),
    ("host", "AI tool"),
    ("profile_tokens", "In all"),
    ("remove", "To break it, remove"),
    ("variables", "Variables given"),
];
/// How many people a cell names, and how many other things, before it folds the rest away.
const PEOPLE: usize = 2;
const THINGS: usize = 6;

/// This page's rows, without the columns that are empty in all of them.
pub fn table(visit: &Visit, answer: &Answer, with_details: bool) -> Markup {
    let is_filled = |column: &Column| answer.rows.iter().any(|row| !column.text(row).is_empty());
    let columns = answer
        .columns
        .iter()
        .filter(|column| (with_details || !column.detail) && is_filled(column));
    let columns = Vec::from_iter(columns);
    let headings = Vec::from_iter(columns.iter().map(|column| heading(column)));
    let run = RUNS.iter().find(|(query, _)| *query == answer.query);
    let run = run.map_or(&[][..], |(_, names)| names);
    let rows = answer.rows.iter().enumerate().map(|(place, row)| {
        let above = answer.rows[..place].last();
        let goes_on = above.is_some_and(|above| run.iter().all(|&it| above.get(it) == row.get(it)));
        Vec::from_iter(columns.iter().map(|column| {
            match goes_on && run.contains(&column.name.as_str()) {
                true => html! {},
                false => cell(visit, &answer.query, column, row),
            }
        }))
    });
    let headings = Vec::from_iter(headings.iter().map(String::as_str));
    html! { div.dense.runs[!run.is_empty()].roomy[columns.len() <= 8] { (widgets::table(&headings, rows)) } }
}

fn heading(column: &Column) -> String {
    let own = HEADINGS.iter().find(|(name, _)| *name == column.name);
    let words = own.map_or_else(
        || capitalised(&column.name.replace('_', " ")),
        |(_, words)| (*words).to_owned(),
    );
    match column.kind {
        ColumnKind::Number => format!("#{words}"),
        _ => words,
    }
}

fn cell(visit: &Visit, query: &str, column: &Column, row: &Row) -> Markup {
    let (name, of) = (column.name.as_str(), |name| {
        row.get(name).and_then(Value::as_str)
    });
    let value = row.get(name).unwrap_or(&Value::Null);
    match (name, value) {
        ("hostname" | "device", Value::String(text)) if of("device").is_some() => {
            let path = format!("/console/devices/{}", of("device").unwrap_or_default());
            html! { a href=(visit.link(&path)) { (text) } }
        }
        ("server", Value::String(server)) if query == "who" && of("device").is_none() => {
            let who = visit.link_carrying(
                "/console/review/who",
                &["profile", "group", "since", "at"],
                &[("server", server)],
            );
            html! { @if server.parse::<ServerName>().is_ok() { a href=(who) { (server) } } @else { (server) } }
        }
        // A machine can report a server that the policy has never had.
        ("server", Value::String(server))
            if of("device").is_none() && of("status") != Some("observed") =>
        {
            catalogued(visit, server)
        }
        ("service", Value::String(service)) if service == "unknown" => {
            html! { span.faint { "unknown" } }
        }
        ("service" | "profile", Value::String(text)) => html! { span.name { (text) } },
        ("host", Value::String(host)) if host.len() <= 16 => html! { span.unbroken { (host) } },
        ("what", Value::String(text)) => html! { code { (text) } },
        (_, Value::String(time)) if column.kind == ColumnKind::Time => moment(time),
        (_, Value::String(word)) if BADGES.contains(&name) => badge(word),
        (_, Value::String(text)) => html! { (text) },
        (_, Value::Array(items)) => {
            let items = Vec::from_iter(items.iter().filter_map(Value::as_str));
            list(visit, query, name, &items, row)
        }
        ("over_limit" | "lacks_revocation" | "whole_grant", Value::Bool(true)) => {
            html! { span.badge.warn { "yes" } }
        }
        (_, Value::Bool(false)) => html! { span.faint { "no" } },
        _ => {
            let number = value.as_u64().filter(|_| name != "revision");
            html! { (number.map_or_else(|| column.text(row), figure)) }
        }
    }
}

fn list(visit: &Visit, query: &str, name: &str, items: &[&str], row: &Row) -> Markup {
    let each = |items: &[&str]| {
        html! { @for item in items {
            @match (query, name, item.rsplit_once(' ')) {
                _ if BADGES.contains(&name) => { (badge(item)) " " },
                _ if SERVERS.contains(&name) => { span.chip.warn[name == "remove"] { (catalogued(visit, item)) } " " },
                ("budget", "tools", _) if row.get("tokens") == Some(&Value::Null) => span.faint { (item) },
                ("budget", "tools", Some((tool, tokens))) => { span.chip { (tool) " " span.faint { (tokens) } } " " },
                (_, "who" | "details", _) => p.item { (item) },
                _ => { span.chip { (item) } " " },
            }
        } }
    };
    // `who` names only the first ten, so the rest are counted from `people`.
    let people = row.get("people").and_then(Value::as_u64);
    let (most, all) = match (name, people) {
        ("who", Some(people)) => (PEOPLE, people),
        _ => (THINGS, items.len() as u64),
    };
    if items.len() <= most + 1 {
        return each(items);
    }
    html! {
        (each(&items[..most]))
        details.more { summary { (figure(all.saturating_sub(most as u64))) " more" } (each(&items[most..])) }
    }
}

fn catalogued(visit: &Visit, server: &str) -> Markup {
    html! {
        @match server.parse::<ServerName>() {
            Ok(name) => a href=(visit.link(&format!("/console/servers/{name}"))) { (server) },
            Err(_) => (server),
        }
    }
}
