//! The lists of requests and proposals.

use maud::{Markup, html};
use mcp_roster_policy::wire::{ExceptionStatus, ProposalStatus};

use super::requests::{grantee, subject};
use crate::{
    api::{Page as List, Result},
    console::{
        session::Session,
        view::{
            Page, Section,
            widgets::{ROWS, ago, badge, brief, card, empty, moment, pager, table},
        },
        visit::{Reply, Visit},
    },
};

const PATH: &str = "/console/inbox";
const TABS: [(&str, &str); 4] = [
    ("", "Waiting"),
    ("exceptions", "Exceptions in force"),
    ("requests", "All requests"),
    ("proposals", "All proposals"),
];

pub async fn list(session: &Session) -> Result<Reply> {
    let tab = session.field("show");
    let [ask, require] = [
        "Developers ask with `roster request SERVER --reason TEXT`, which every refusal names.",
        "With `settings: {approvals: 1}` in the policy, each change that widens access waits here for a second person.",
    ];
    let lists = match tab {
        "" => {
            let proposals = proposals(session, Some(ProposalStatus::Pending), "proposals").await?;
            let requests = requests(session, Some(ExceptionStatus::Pending)).await?;
            Vec::from_iter([proposals, requests].into_iter().flatten())
        }
        "exceptions" => Vec::from_iter(requests(session, Some(ExceptionStatus::Granted)).await?),
        "requests" => Vec::from_iter(requests(session, None).await?),
        "proposals" => Vec::from_iter(proposals(session, None, "cursor").await?),
        _ => return Err(Visit::malformed("the inbox has no such list; use its tabs")),
    };
    let (title, advice) = match tab {
        "" => ("Nothing waits for an answer", ask),
        "exceptions" => (
            "No exception is in force",
            "Granting a request makes one, which lapses by itself.",
        ),
        "requests" => ("Nobody has asked for anything", ask),
        _ => ("No change has needed approval", require),
    };
    Page::of(Section::Inbox)
        .lead("Developers' requests for access, and changes that wait for a second person.")
        .body(html! {
            nav.tabs aria-label="Lists" { @for (key, label) in TABS {
                a href=(session.link_with(PATH, &[("show", key)])) aria-current=[(key == tab).then_some("page")] { (label) }
            } }
            @if lists.is_empty() { div.card { (empty(title, advice, None)) } }
            @for list in lists { (list) }
        })
}

async fn requests(session: &Session, status: Option<ExceptionStatus>) -> Result<Option<Markup>> {
    let before = session.number("cursor")?.unwrap_or(u64::MAX);
    let found = session.store().requests(status, before, ROWS + 1).await?;
    let List { items, next_cursor } = List::of_surplus(found, ROWS, |record| record.id);
    let rows = items.iter().map(|record| {
        [
            html! {
                a.name href=(session.link(&format!("/console/requests/{}", record.id))) { (brief(&subject(record))) }
                small { (brief(&record.reason)) }
            },
            grantee(session, record),
            html! {
                (badge(record.status))
                @if let (ExceptionStatus::Granted, Some(until)) = (record.status, &record.until) { small { "until " (moment(until)) } }
            },
            ago(&record.created_at),
        ]
    });
    let list = html! { (table(&["Asked for", "For", "Status", "When"], rows)) (pager(session, PATH, next_cursor)) };
    Ok((!items.is_empty()).then(|| card("Requests", list)))
}

/// `cursor` is the field that pages it, since it may share the page with the requests.
async fn proposals(
    session: &Session,
    status: Option<ProposalStatus>,
    cursor: &str,
) -> Result<Option<Markup>> {
    let before = session.number(cursor)?.unwrap_or(u64::MAX);
    let found = session.store().proposals(status, before, ROWS + 1).await?;
    let List { items, next_cursor } = List::of_surplus(found, ROWS, |record| record.proposal.id);
    let rows = items.iter().map(|record| &record.proposal).map(|proposal| {
        [
            html! {
                a.name href=(session.link(&format!("/console/proposals/{}", proposal.id))) { "Proposal " (proposal.id) }
                small { (brief(&proposal.summary)) }
            },
            html! { (proposal.author) },
            html! { (badge(proposal.status)) small { (proposal.approved_by.len()) " of " (proposal.approvals_needed) " approved" } },
            ago(&proposal.created_at),
        ]
    });
    let list = html! {
        (table(&["Change", "By", "Status", "When"], rows))
        @if let Some(next) = next_cursor {
            nav.pager aria-label="Pages of proposals" { a.button.small href=(session.link_but(PATH, cursor, &next)) { "Older proposals" } }
        }
    };
    Ok((!items.is_empty()).then(|| card("Proposals", list)))
}
