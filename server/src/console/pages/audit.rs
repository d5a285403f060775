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
    store::{AuditLine, AuditStart},
    tasks::blocking,
};

const PATH: &str = "/console/audit";

pub async fn list(session: &Session) -> Result<Reply> {
    let below = session.number("cursor")?.unwrap_or(u64::MAX);
    let wanted = ["actor", "action", "target"].map(|name| session.field(name));
    let found = session.store().audit_lines(wanted, below, ROWS + 1).await?;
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
    Page::of(Section::Audit)
        .lead(prose("Every write, made or refused, in a hash chain. `roster review audit --verify` checks the chain."))
        .body(html! {
            (filters(session, PATH, "Filter", html! {
                (field("actor", "Person").line(session))
                (field("action", "Action").example("block.add").line(session))
                (field("target", "Target").line(session))
            }))
            div.card {
                @if items.is_empty() {
                    (empty("No row matches", "Each filter matches any part of its column. Try fewer letters.", None))
                } @else {
                    (table(&["Action", "Target", "Person", "#Revision", "When (UTC)"], rows))
                    (pager(session, PATH, next_cursor))
                }
            }
        })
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
