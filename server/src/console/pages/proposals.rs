//! One proposal, and the decisions on it.

use axum::http::Method;
use maud::html;
use mcp_roster_policy::wire::{Proposal, ProposalStatus};
use serde_json::{Value, json};

use crate::{
    api::{Refusal, Result},
    auth::Role,
    console::{
        session::Session,
        view::{
            Page, Section,
            change::{blast_radius, steps},
            forms::{field, hidden},
            widgets::{badge, card, chips, facts, moment, optional},
        },
        visit::Reply,
    },
    publishing::{Content, Objection, check_is_another_person, impact_of},
    store::patiently,
};

pub async fn show(session: &Session) -> Result<Reply> {
    let id: u64 = session.id()?;
    let absent = || Refusal::not_found(format!("there is no proposal {id}; the inbox lists them"));
    let found = patiently(session.store().proposal::<Content>(id)).await?;
    let (record, content) = found.ok_or_else(absent)?;
    let impact = impact_of(
        &session.registry.reviewer,
        record.proposal.status,
        content.act,
    )
    .await?;
    let (proposal, actor, path) = (&record.proposal, session.staff.actor(), path(id));
    let form = |action: &str, content| session.form(&format!("{path}/{action}"), content);
    let is_open = matches!(
        proposal.status,
        ProposalStatus::Pending | ProposalStatus::Approved
    );
    let is_author = record.author.identity == actor.identity;
    let approval = match check_is_another_person(&record, actor) {
        _ if record
            .approvers
            .iter()
            .any(|it| it.identity == actor.identity) =>
        {
            html! { p { "You have approved it." } }
        }
        Err(Objection::NotAnotherPerson(how)) => {
            html! { p { "Another person must approve it, because " (how) "." } }
        }
        _ => form(
            "approve",
            html! {
                (hidden("digest", &proposal.digest))
                p { "Your approval holds for exactly this content, by its digest." }
                button.primary { "Approve" }
            },
        ),
    };
    Page::under(Section::Inbox, format!("Proposal {id}"))
        .lead(html! { (badge(proposal.status)) " " (proposal.summary) })
        .body(html! {
            div.columns {
                div {
                    (steps(session, &path, &content.steps)?)
                    (blast_radius(impact.as_ref()))
                    (card("Proposal", facts(&[
                        ("By", html! { (proposal.author) }),
                        ("Made (UTC)", html! { (moment(&proposal.created_at)) ", against revision " (proposal.base_revision) }),
                        ("Commit", chips(proposal.provenance.commit.iter().chain(&proposal.provenance.commit_author))),
                        ("Grants", optional(record.request.map(|id| html! {
                            a href=(session.link(&format!("/console/requests/{id}"))) { "Request " (id) }
                        }))),
                        ("Approvals", html! { (proposal.approved_by.len()) " of " (proposal.approvals_needed) " " (chips(&proposal.approved_by)) }),
                        ("Closed by", optional(proposal.closed_by.as_ref())),
                        ("Reason", optional(proposal.reason.as_ref())),
                        ("Published as", optional(proposal.revision.map(|revision| format!("Revision {revision}")))),
                        ("Digest", html! { code { (proposal.digest) } }),
                    ])))
                }
                @if is_open { div {
                    @if proposal.status == ProposalStatus::Pending && session.may(Role::Approver) { (card("Approve", approval)) }
                    @if is_author && session.may(Role::Publisher) {
                        (card("Withdraw", form("withdraw", html! { p { "You can propose it again later." } button { "Withdraw" } })))
                    } @else if session.may(Role::Approver) {
                        (card("Decline", form("decline", html! {
                            (field("reason", "Reason").required().hint("Its author sees it.").line(session))
                            button { "Decline" }
                        })))
                    }
                } }
            }
        })
}

pub async fn approve(session: &Session) -> Result<Reply> {
    let digest = json!({"digest": session.field("digest")});
    let proposal = decide(session, Method::POST, "/approve", digest).await?;
    let notice = match (proposal.status, proposal.revision) {
        (_, Some(revision)) => format!("Approved, and published as revision {revision}."),
        (ProposalStatus::Pending, _) => "Approved. It waits for more approvals.".to_owned(),
        (ProposalStatus::Approved, _) => {
            "Approved. Its author gets the invite by asking for it again.".to_owned()
        }
        _ => "Approved, and carried out.".to_owned(),
    };
    session.done(&path(proposal.id), notice)
}

pub async fn decline(session: &Session) -> Result<Reply> {
    let reason = json!({"reason": session.field("reason")});
    closed(
        session,
        &decide(session, Method::POST, "/decline", reason).await?,
    )
}

pub async fn withdraw(session: &Session) -> Result<Reply> {
    closed(
        session,
        &decide(session, Method::DELETE, "", Value::Null).await?,
    )
}

async fn decide(session: &Session, method: Method, action: &str, body: Value) -> Result<Proposal> {
    let route = format!("/v1/proposals/{}{action}", session.id::<u64>()?);
    session.call(session.request(method, &route), body).await
}

fn closed(session: &Session, proposal: &Proposal) -> Result<Reply> {
    session.done(
        "/console/inbox",
        format!("Proposal {} is {}.", proposal.id, proposal.status),
    )
}

fn path(id: u64) -> String {
    format!("/console/proposals/{id}")
}
