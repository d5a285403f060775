//! The list of approved servers.

use maud::html;
use mcp_roster_policy::{Access, Decision, Server, ServerName};

use crate::{
    api::Result,
    auth::Role,
    console::{
        session::Session,
        view::{
            Page, Section,
            forms::{field, filters},
            widgets::{ROWS, badge, brief, counted, empty, optional, page_of, table},
        },
        visit::Reply,
    },
};

const PATH: &str = "/console/servers";

pub async fn list(session: &Session) -> Result<Reply> {
    let current = session.registry.distributor.latest().await?;
    let (servers, words) = (&current.policy.servers, session.field("q").to_lowercase());
    let found = Vec::from_iter(
        servers
            .iter()
            .filter(|(name, server)| words.is_empty() || mentions(name, server, &words)),
    );
    let (shown, pages) = page_of(session, PATH, &found, ROWS)?;
    let rows = shown.iter().map(|(name, server)| {
        let allowed = || server.tools.values().filter(|rule| rule.decision != Decision::Deny);
        let writing = allowed().filter(|rule| rule.access == Some(Access::Write)).count();
        [
            html! {
                a.name href=(session.link(&format!("{PATH}/{name}"))) { (name.as_str()) }
                @if let Some(description) = &server.description { small { (brief(description)) } }
            },
            html! { code { (server.launch.to_string()) } @if server.launch.lock.is_some() { " " (badge("locked")) } },
            html! { span.unbroken { (allowed().count() - writing) " read" @if writing > 0 { ", " (writing) " write" } } },
            html! { @for risk in server.risk.iter().flatten() { (badge(risk)) " " } },
            optional(server.owner.as_ref()),
        ]
    });
    let (size, revision) = (
        counted(servers.len() as u64, "server"),
        current.head.revision,
    );
    Page::of(Section::Catalogue)
        .lead(format!("{size} approved at revision {revision}. Whatever is not listed is denied."))
        .actions(html! {
            @if session.may(Role::Publisher) { a.button.primary href=(session.link("/console/approve")) { "Add a server" } }
        })
        .body(html! {
            @if servers.is_empty() {
                div.card { (empty(
                    "No server is approved yet",
                    "Draft a policy from the servers that a machine already uses, lock it, and publish it.",
                    Some("roster policy import ~/.claude.json > roster.yaml\nroster policy lock roster.yaml\nroster policy apply roster.yaml"),
                )) }
            } @else {
                (filters(session, PATH, "Search", field("q", "Name, package, owner or tool").line(session)))
                div.card {
                    @if found.is_empty() {
                        (empty("No server matches", "Try a part of its name, or look among the shadow servers.", None))
                    } @else {
                        (table(&["Server", "Pin", "Tools", "Risk", "Owner"], rows)) (pages)
                    }
                }
            }
        })
}

fn mentions(name: &ServerName, server: &Server, words: &str) -> bool {
    let own = [name.to_string(), server.launch.to_string()];
    let mut texts = (own.iter().chain(&server.description))
        .chain(&server.owner)
        .chain(server.tools.keys());
    texts.any(|text| text.to_lowercase().contains(words))
}
