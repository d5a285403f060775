//! The audit log.

use maud::{Markup, html};
use serde_json::Value;

use crate::{
    api::{Page as List, Refusal, Result},
    clock,
    console::{
        session::Session,
        view::{
            Page, Section, diff,
            forms::{field, filters},
            widgets::{
                ROWS, badge, brief, card, empty, facts, moment, optional, pager, prose, table,
            },
        },
        visit::Reply,
    },
    review::Trail,
    store::{AuditLine, AuditStart},
    tasks::blocking,
};

const PATH: &str = "/console/audit";

pub async fn list(session: &Session) -> Result<Reply> {
    let below = session.number("cursor")?.unwrap_or(u64::MAX);
    let [user, action_part, target, since, at] =
        Trail::NAMES.map(|name| session.given(name).map(str::to_owned));
    let filter = Trail {
        user,
        action: action_part,
        target,
        since,
        at,
    }
    .filter()?;
    let found = session
        .store()
        .audit_lines(&filter, below, ROWS + 1)
        .await?;
    let List { items, next_cursor } = List::of_surplus(found, ROWS, |line| line.id);
    let rows = items.iter().map(|line| {
        [
            html! { (action(session, line)) small { (brief(&line.summary)) } },
            html! { code { (brief(&line.target)) } },
            html! { (line.actor) },
            optional(line.revision),
            moment(&clock::rfc3339(line.at)),
        ]
    });
    frame()
        .actions(html! { a.button href=(session.link_but(&format!("{PATH}.csv"), "cursor", "")) { "Download CSV" } })
        .body(html! {
            (controls(session))
            div.card {
                @if items.is_empty() {
                    (empty("No row matches", "A person, an action or a target matches by any part. Try fewer letters, or a longer time.", None))
                } @else {
                    (table(&["Action", "Target", "Person", "#Revision", "When (UTC)"], rows))
                    (pager(session, PATH, next_cursor))
                }
            }
        })
}

/// The filters alone, for some that were refused.
pub async fn form(session: &Session) -> Result<Reply> {
    frame().body(controls(session))
}

pub async fn sheet(session: &Session) -> Result<Reply> {
    let pairs = Trail::NAMES.map(|name| (name, session.field(name)));
    session
        .download("/v1/audit", pairs.into_iter().chain([("format", "csv")]))
        .await
}

pub async fn show(session: &Session) -> Result<Reply> {
    let id: u64 = session.id()?;
    let found = session
        .store()
        .audit(AuditStart::Above(id.saturating_sub(1)), 1)
        .await?;
    let absent = || {
        Refusal::not_found(format!(
            "the audit log has no row {id}; its list has them all"
        ))
    };
    let row = found
        .into_iter()
        .find(|row| row.id == id)
        .ok_or_else(absent)?;
    let sides = [row.before.clone(), row.after.clone()];
    let change = blocking(move || {
        let [before, after] = sides.map(|side| serde_json::from_str::<Value>(side.get()));
        serde_json::Result::Ok(diff::of(&before?, &after?))
    });
    let change = change.await.map_err(Refusal::internal)?;
    Page::under(Section::Audit, format!("Row {id}"))
        .lead(html! { code { (row.action) } })
        .body(html! {
            (card("Row", facts(&[
                ("Person", html! { (row.actor) }),
                ("Token", optional(row.token_id.as_ref().map(|id| html! { code { (id) } }))),
                ("Target", html! { code { (row.target) } }),
                ("Revision", optional(row.revision)),
                ("When", html! { (row.at) }),
                ("Hash", html! { code { (row.hash) } }),
            ])))
            @if row.before.get() != row.after.get() { (card("Before and after", change)) }
        })
}

/// A link to the whole row.
pub fn action(session: &Session, line: &AuditLine) -> Markup {
    html! {
        a.name href=(session.link(&format!("{PATH}/{}", line.id))) {
            @if line.action == "refused" { (badge("refused")) } @else { (line.action) }
        }
    }
}

fn frame() -> Page {
    Page::of(Section::Audit).lead(prose(
        "Every write, made or refused, in a hash chain. `roster review audit --verify` checks the chain.",
    ))
}

fn controls(session: &Session) -> Markup {
    let fields = html! {
        (field("user", "Person").line(session))
        (field("action", "Action").example("block.add").line(session))
        (field("target", "Target").line(session))
        (field("since", "Since").example("30d").line(session))
        (field("at", "Until").example("Tuesday").line(session))
    };
    filters(session, PATH, "Filter", fields)
}
