//! The blocks in force, and the making of one: what to block, the dry run, and then the write.

use axum::http::Method;
use maud::html;
use mcp_roster_policy::wire::BlockOutcome;
use serde_json::{Value, json};

use super::{applied_or_proposed, approving::source_key, as_shown, rollout::total};
use crate::{
    api::{Id, Result},
    auth::Role,
    clock,
    console::{
        session::Session,
        view::{
            Page, Section,
            forms::{KINDS, carried, field, guarded, hidden},
            widgets::{ROWS, ago, card, chips, counted, empty, facts, pager, table},
        },
        visit::{Reply, Visit},
    },
    review::{Wish, shadow},
};

const PATH: &str = "/console/blocks";
const TARGET: [&str; 3] = ["kind", "target", "versions"];

pub async fn list(session: &Session) -> Result<Reply> {
    let found = session
        .store()
        .blocks(session.field("cursor"), ROWS + 1)
        .await?;
    let next = found.get(ROWS).map(|_| found[ROWS - 1].0.id());
    let may_block = session.may(Role::Publisher);
    let rows = found.iter().take(ROWS).map(|(block, made)| {
        [
            html! { code.name { (block.to_string()) } small { (block.reason) } },
            html! { (made.author) },
            ago(&clock::rfc3339(made.created_at)),
            html! { @if may_block {
                (guarded("Lift…", session.form(&format!("{PATH}/{}/lift", block.id()), html! {
                    (hidden("version", made.revision))
                    button.danger.small { "Let it run again" }
                })))
            } },
        ]
    });
    Page::of(Section::Blocks)
        .lead("A block stops a package at any depth, an image or an address, at once and everywhere.")
        .actions(html! { @if may_block { a.button.primary href=(session.link("/console/block")) { "Block something" } } })
        .body(html! { div.card {
            @if found.is_empty() {
                (empty("Nothing is blocked", "When a package turns out to be malicious, a publisher blocks it here or from the shadow servers. That waits for no approval.", None))
            } @else {
                (table(&["Blocked", "By", "When", ""], rows)) (pager(session, PATH, next))
            }
        } })
}

pub async fn form(session: &Session) -> Result<Reply> {
    Page::under(Section::Blocks, "Block something")
        .lead("You see what it would stop before anything changes.")
        .body(html! { div.narrow { div.card { form action=(session.link("/console/block/preview")) {
            (carried(session, &["reason"]))
            (field("kind", "Source").choice(session, &KINDS))
            (field("target", "Package, image or address").required().line(session))
            (field("versions", "Versions").example("All").hint("One version, or a range such as `>=1.0.16`.").line(session))
            button.primary { "Show what it would stop" }
        } } } })
}

pub async fn preview(session: &Session) -> Result<Reply> {
    let outcome = block(session, "/v1/blocks?dry_run=true").await?;
    let [kind, target, versions] = TARGET.map(|name| session.field(name));
    let package = match (kind, versions) {
        ("url", _) => target.to_owned(),
        (_, "") => format!("{kind}:{target}"),
        _ => format!("{kind}:{target}@{versions}"),
    };
    let wish = Wish {
        package: Some(package.clone()),
        limit: Some(1),
        ..Wish::default()
    };
    let outside = session.registry.reviewer.ask(&shadow::QUERY, wish).await?;
    let ask = |query: &str| {
        session.link_with(
            &format!("/console/review/{query}"),
            &[("package", &package)],
        )
    };
    let stops = outcome.stops.iter().map(|pin| {
        [
            html! { (pin.server) },
            html! { code { (pin.version) } },
            html! { code { (pin.found) } },
        ]
    });
    Page::under(Section::Blocks, format!("Block {}?", outcome.blocked))
        .lead("This is a dry run. Nothing has changed.")
        .body(html! { div.narrow {
            (card("What it would stop", html! {
                (facts(&[
                    ("Approved servers", match outcome.stops.len() {
                        0 => html! { "None is it, or has it in its lock." },
                        pins => html! { span.badge.bad { (counted(pins as u64, "pin")) " would stop" } },
                    }),
                    ("Not known", html! { @if !outcome.unlocked.is_empty() {
                        (chips(&outcome.unlocked)) small { "These have no lock, so each machine checks what it has installed." }
                    } }),
                    ("Outside the policy", match total(&outside, "machines") {
                        0 => html! { "No machine reports it." },
                        machines => html! { a href=(ask("shadow")) { "On " (counted(machines, "machine")) } },
                    }),
                    ("In the past", html! { a href=(ask("who")) { "Who ran it, and which variables it got" } }),
                ]))
                @if !outcome.stops.is_empty() { (table(&["Server", "Pin", "Because of"], stops)) }
            }))
            (card("Confirm", session.form("/console/block", html! {
                (carried(session, &TARGET))
                (field("reason", "Reason").hint("Developers see it when they are refused.").line(session))
                div.actions {
                    button.danger { "Block everywhere" }
                    a.button href=(session.link_with("/console/block", &[("kind", kind), ("target", target), ("versions", versions)])) { "Change it" }
                }
            })))
        } })
}

pub async fn add(session: &Session) -> Result<Reply> {
    let BlockOutcome {
        blocked, revision, ..
    } = block(session, "/v1/blocks").await?;
    session.done(
        "/console/rollout",
        format!("Blocked `{blocked}` in revision {revision}."),
    )
}

pub async fn lift(session: &Session) -> Result<Reply> {
    let Id(id) = session.id()?;
    let request = session.request(Method::DELETE, &format!("/v1/blocks/{id}"));
    let answer = session
        .exchange(as_shown(session, request)?, Value::Null)
        .await?;
    applied_or_proposed(session, answer, PATH, "The block is lifted.").await
}

async fn block(session: &Session, route: &str) -> Result<BlockOutcome> {
    let kind =
        source_key(session.field("kind")).ok_or_else(|| Visit::malformed("choose a source"))?;
    let body = json!({kind: session.field("target"), "versions": session.given("versions"), "reason": session.given("reason")});
    session
        .call(session.request(Method::POST, route), body)
        .await
}
