//! How far the newest revision has come, and which machines lack it.

use axum::http::{HeaderValue, header};
use maud::{Markup, html};
use mcp_roster_policy::review::Answer;

use crate::{
    api::Result,
    clock,
    console::{
        session::Session,
        view::{
            Page, Section, chart, rows,
            widgets::{ROWS, ago, brief, card_with, counted, empty, figure, pager, prose},
        },
        visit::Reply,
    },
    review::{Wish, drift},
};

const PATH: &str = "/console/rollout";
/// Machines that are on get a change within moments. Those that are off may take days.
const WATCHED_FOR: u64 = 300;
const EVERY: HeaderValue = HeaderValue::from_static("3");

pub async fn show(session: &Session) -> Result<Reply> {
    let found = ask(session, ROWS, session.given("cursor")).await?;
    let record = session
        .store()
        .revision(found.revision)
        .await?
        .filter(|record| record.revision > 0);
    let is_fresh = record
        .as_ref()
        .is_some_and(|record| clock::now() < record.created_at + WATCHED_FOR);
    let is_live = is_fresh && total(&found, "behind") > 0 && session.query().is_empty();
    let mut page = Page::of(Section::Rollout);
    page.headers
        .extend(is_live.then_some((header::REFRESH, EVERY)));
    let filter = html! { a href=(session.link("/console/review/drift")) { "Filter or download" } };
    page.lead(html! {
        @match &record {
            Some(record) => {
                "Revision " (record.revision) ", by " (record.author) ", " (ago(&clock::rfc3339(record.created_at))) ": " (brief(&record.summary))
            }
            None => { "Nothing has been published yet." }
        }
    })
    .actions(html! { @if is_live { a.button href=(session.link_with(PATH, &[("still", "1")])) { "Stop refreshing" } } })
    .body(html! {
        div.card {
            (progress(&found))
            @if total(&found, "machines") > 0 { p.note { (prose(&found.summary)) } }
        }
        @if !found.rows.is_empty() {
            (card_with("Out of step", filter, html! {
                (rows::table(session, &found, false))
                (pager(session, PATH, found.next_cursor.clone()))
            }))
        }
    })
}

/// The answer of the query `drift`, about the whole fleet now.
pub async fn ask(session: &Session, rows: usize, cursor: Option<&str>) -> Result<Answer> {
    let wish = Wish {
        limit: Some(rows),
        cursor: cursor.map(str::to_owned),
        ..Wish::default()
    };
    Ok(session.registry.reviewer.ask(&drift::QUERY, wish).await?)
}

pub fn progress(drift: &Answer) -> Markup {
    let (machines, behind) = (total(drift, "machines"), total(drift, "behind"));
    if machines == 0 {
        return empty(
            "No machine is enrolled yet",
            "Make an invite, and run `roster enroll INVITE` on the machine.",
            Some("roster admin invite --user NAME --group GROUP"),
        );
    }
    let (current, refusing) = (machines - behind, total(drift, "refusing"));
    let words = format!(
        "{} of {} at revision {}",
        figure(current),
        counted(machines, "machine"),
        drift.revision
    );
    let others = [
        ("Refusing policy", refusing),
        ("Off the pin", total(drift, "off_pin")),
        ("Silent", total(drift, "silent")),
    ];
    let others = others
        .into_iter()
        .filter(|(_, number)| *number > 0)
        .map(|(label, number)| ("none", label, number));
    html! {
        div.progress {
            p {
                @if behind == 0 && refusing == 0 { strong.complete { "Rollout complete" } }
                @else { strong { (100 * current / machines) "%" } }
                " " span.faint { (words) }
            }
            (chart::meter(&words, &[("good", current), ("warn", behind)]))
            (chart::legend([("good", "Current", current), ("warn", "Behind", behind)].into_iter().chain(others)))
        }
    }
}

pub fn total(answer: &Answer, name: &str) -> u64 {
    answer
        .totals
        .get(name)
        .and_then(|value| value.as_u64())
        .unwrap_or(0)
}
