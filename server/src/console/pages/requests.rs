//! One request for an exception, and the answers to it.

use axum::http::Method;
use maud::{Markup, html};
use mcp_roster_policy::{
    Decision, Policy, Tools,
    wire::{ExceptionRecord, ExceptionStatus},
};
use serde_json::{Value, json};

use super::{approving, server};
use crate::{
    api::{Refusal, Result},
    auth::Role,
    console::{
        session::Session,
        view::{
            Page, Section,
            forms::field,
            widgets::{badge, card, chips, facts, moment, optional},
        },
        visit::Reply,
    },
};

pub async fn show(session: &Session) -> Result<Reply> {
    let id: u64 = session.id()?;
    let absent = || Refusal::not_found(format!("there is no request {id}; the inbox lists them"));
    let record = session.store().request(id).await?.ok_or_else(absent)?;
    let current = session.registry.distributor.latest().await?;
    let entry = record
        .server
        .as_ref()
        .and_then(|name| current.policy.servers.get(name));
    let form =
        |action: &str, content| session.form(&format!("/console/requests/{id}/{action}"), content);
    let is_open = matches!(
        record.status,
        ExceptionStatus::Pending | ExceptionStatus::Proposed
    );
    Page::under(Section::Inbox, format!("Request {id}"))
        .lead(html! { (badge(record.status)) " " (subject(&record)) })
        .body(html! {
            div.columns {
                div {
                    @if record.status == ExceptionStatus::Pending { (gap(session, &record, &current.policy)) }
                    (card("Request", facts(&[
                        ("For", grantee(session, &record)),
                        ("Reason", html! { (record.reason) }),
                        ("Server", optional(record.server.as_ref().map(|name| match entry {
                            Some(entry) => html! {
                                a href=(session.link(&server::path(name))) { (name.as_str()) } " "
                                @for risk in entry.risk.iter().flatten() { (badge(risk)) " " }
                            },
                            None => html! { (name.as_str()) },
                        }))),
                        ("Tools", match &record.tools {
                            Some(Tools::Listed(tools)) => html! { @for tool in tools {
                                (chips([tool])) (optional(entry.and_then(|entry| entry.tools.get(tool)?.access).map(badge))) " "
                            } },
                            other => optional(other.as_ref().map(Tools::to_string)),
                        }),
                        ("Launches", optional(record.entry.as_ref().map(|entry| html! {
                            code { (entry.kind) " " (optional(entry.identifier.as_ref())) " " (optional(entry.version.as_ref())) }
                        }))),
                        ("Device", optional(record.device.as_ref().map(|id| device(session, id)))),
                        ("Asked (UTC)", moment(&record.created_at)),
                        ("Answered by", optional(record.decided_by.as_ref())),
                        ("Answer", optional(record.answer.as_ref())),
                        ("Until (UTC)", optional(record.until.as_deref().map(moment))),
                        ("Approval", optional(record.proposal.map(|id| html! {
                            a href=(session.link(&format!("/console/proposals/{id}"))) { "Proposal " (id) }
                        }))),
                    ])))
                }
                @if session.may(Role::Approver) { div {
                    @if record.status == ExceptionStatus::Pending { (card("Grant", form("grant", terms(session, &record)))) }
                    @if is_open {
                        (card("Decline", form("decline", html! {
                            (field("reason", "Reason").required().hint("The developer sees it.").line(session))
                            button { "Decline" }
                        })))
                    }
                    @if record.status == ExceptionStatus::Granted {
                        (card("End it early", form("revoke", html! {
                            p { "Running hosts lose what it gave at once." }
                            button.danger { "Revoke" }
                        })))
                    }
                } }
            }
        })
}

pub async fn grant(session: &Session) -> Result<Reply> {
    let tools = match session.items("tools")[..] {
        [] => Value::Null,
        [word @ ("read" | "all")] => json!(word),
        ref listed => json!(listed),
    };
    let terms =
        json!({"until": session.field("until"), "server": session.given("server"), "tools": tools});
    let record = decide(session, Method::POST, "/grant", terms).await?;
    let notice = match record.status {
        ExceptionStatus::Proposed => {
            "Nothing has changed yet. The grant is now a proposal, which another person must approve."
        }
        _ => "Granted. Running hosts get it with no restart.",
    };
    session.done(&format!("/console/requests/{}", record.id), notice)
}

pub async fn decline(session: &Session) -> Result<Reply> {
    let reason = json!({"reason": session.field("reason")});
    let record = decide(session, Method::POST, "/decline", reason).await?;
    session.done(
        "/console/inbox",
        format!("Request {} is declined.", record.id),
    )
}

pub async fn revoke(session: &Session) -> Result<Reply> {
    let record = decide(session, Method::DELETE, "", Value::Null).await?;
    session.done(
        &format!("/console/requests/{}", record.id),
        "The exception has ended.",
    )
}

/// What was asked for, in a few words.
pub fn subject(record: &ExceptionRecord) -> String {
    match (&record.server, &record.tools, &record.entry) {
        (Some(server), Some(Tools::Listed(tools)), _) => {
            format!(
                "{server}/{}",
                Vec::from_iter(tools.iter().map(String::as_str)).join(", ")
            )
        }
        (Some(server), ..) => server.to_string(),
        (.., entry) => format!(
            "New server: {}",
            entry.as_ref().map_or("", |entry| &entry.name)
        ),
    }
}

pub fn grantee(session: &Session, record: &ExceptionRecord) -> Markup {
    match &record.user {
        Some(user) => html! { (user) },
        None => optional(record.device.as_ref().map(|id| device(session, id))),
    }
}

async fn decide(
    session: &Session,
    method: Method,
    action: &str,
    body: Value,
) -> Result<ExceptionRecord> {
    let route = format!("/v1/exceptions/{}{action}", session.id::<u64>()?);
    session.call(session.request(method, &route), body).await
}

fn terms(session: &Session, record: &ExceptionRecord) -> Markup {
    let name = record
        .entry
        .as_ref()
        .map(|entry| approving::name_for(&entry.name));
    html! {
        @if let Some(name) = &name {
            (field("server", "Server").or(name).required().hint("Its name in the catalogue.").line(session))
        }
        (field("until", "Until").or("7d").required().hint("A length of time such as `7d`, or a date such as `2030-01-31`.").line(session))
        (field("tools", "Tools").example("As asked").hint("`read`, `all`, or names with commas between.").line(session))
        button.primary { "Grant" }
    }
}

/// Says so if the policy lacks what was asked for, since an exception gives only what it allows.
fn gap(session: &Session, record: &ExceptionRecord, policy: &Policy) -> Markup {
    if let Some(entry) = &record.entry {
        if policy
            .servers
            .keys()
            .any(|name| name.as_str() == approving::name_for(&entry.name))
        {
            return html! {};
        }
        let link = approving::link(
            session,
            &entry.name,
            &entry.kind,
            entry.identifier.as_deref(),
            entry.version.as_deref(),
        );
        return html! { div.banner.warn { p {
            "A publisher must add this server to the catalogue before it can be granted. "
            @if let Some(link) = link { a href=(link) { "Add it" } }
        } } };
    }
    let entry = record
        .server
        .as_ref()
        .and_then(|name| policy.servers.get(name));
    let is_allowed = entry.is_some_and(|entry| match &record.tools {
        Some(Tools::Listed(tools)) => tools.iter().all(|tool| entry.allows(tool)),
        _ => entry
            .tools
            .values()
            .any(|rule| rule.decision != Decision::Deny),
    });
    html! { @if !is_allowed { div.banner.warn { p {
        "The catalogue does not allow this for anyone. A publisher must add it there before it can be granted."
    } } } }
}

fn device(session: &Session, id: &str) -> Markup {
    html! { a href=(session.link(&format!("/console/devices/{id}"))) { code { (id) } } }
}
