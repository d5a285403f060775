//! The frame around every page.

use maud::{DOCTYPE, Markup, html};
use mcp_roster_policy::wire::ProblemDocument;

use super::{
    Page, Section, unseen,
    widgets::{figure, prose, sentence},
};
use crate::console::{pages::assets, session::Session, visit::Visit};

pub struct Item {
    section: Section,
    pub label: &'static str,
    path: &'static str,
    /// A path on a grid of 20 by 20.
    icon: &'static str,
}

const fn entry(
    section: Section,
    label: &'static str,
    path: &'static str,
    icon: &'static str,
) -> Item {
    Item {
        section,
        label,
        path,
        icon,
    }
}

#[rustfmt::skip]
const NAVIGATION: [Item; 9] = [
    entry(Section::Overview, "Overview", "/", "M3 3h6v8H3zM12 3h5v4h-5zM12 10h5v7h-5zM3 14h6v3H3z"),
    entry(Section::Inbox, "Inbox", "/console/inbox", "M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4"),
    entry(Section::Catalogue, "Catalogue", "/console/servers", "M3 4h14v5H3zM3 11.5h14v5H3zM6 6.5h.1M6 14h.1"),
    entry(Section::Shadow, "Shadow servers", "/console/shadow", "M10 3l8 14H2zM10 8.5v3.5M10 14.5h.01"),
    entry(Section::Blocks, "Blocks", "/console/blocks", "M10 3a7 7 0 100 14 7 7 0 000-14zM5 5l10 10"),
    entry(Section::Devices, "Devices", "/console/devices", "M4 4.5h12v9H4zM2 16h16"),
    entry(Section::Rollout, "Rollout", "/console/rollout", "M2 10h3.5l2.5-6 4 12 2.5-6H18"),
    entry(Section::Review, "Review", "/console/review", "M9 3a6 6 0 100 12A6 6 0 009 3zM13.5 13.5L17 17"),
    entry(Section::Audit, "Audit log", "/console/audit", "M4.5 2.5h11v15h-11zM7.5 7h5M7.5 10h5M7.5 13h3"),
];

pub fn item(section: Section) -> &'static Item {
    let found = NAVIGATION.iter().find(|item| item.section == section);
    found.expect("every section is in the navigation")
}

/// `waiting` is how many things in the inbox wait for an answer.
pub fn document(
    visit: &Visit,
    session: Option<&Session>,
    page: &Page,
    banners: &Markup,
    waiting: u64,
) -> String {
    let parent = page.section.filter(|_| page.is_nested).map(item);
    let html = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title) " · Roster" }
                link rel="stylesheet" href=(assets::style_link(visit));
                link rel="icon" href=(visit.link("/console/icon.svg"));
            }
            body.guest[session.is_none()] {
                @if let Some(session) = session {
                    a.skip href="#main" { "Skip to the content" }
                    (sidebar(session, page.section, waiting))
                } @else {
                    (brand(visit))
                }
                main #main tabindex="-1" {
                    header.title {
                        div {
                            @if let Some(parent) = parent {
                                a.parent href=(visit.link(parent.path)) { (parent.label) }
                            }
                            h1 { (page.title) }
                            @if !page.lead.0.is_empty() { p.lead { (page.lead) } }
                        }
                        @if !page.actions.0.is_empty() { div.actions { (page.actions) } }
                    }
                    (banners)
                    (page.body)
                }
            }
        }
    };
    unseen::spell_out(&html.0)
}

/// What the last write did, and why this request was refused.
pub fn banners(notice: Option<&str>, problem: Option<&ProblemDocument>) -> Markup {
    html! {
        @if let Some(notice) = notice { div.banner.good role="status" { p { (prose(notice)) } } }
        @if let Some(problem) = problem {
            div.banner.bad role="alert" {
                p { (sentence(&problem.detail)) }
                @if !(problem.errors.is_empty() && problem.changes.is_empty()) {
                    ul {
                        @for fault in &problem.errors { li { code { (fault.path) } " " (prose(&fault.message)) } }
                        @for change in &problem.changes { li { (prose(change)) } }
                    }
                }
            }
        }
    }
}

fn brand(visit: &Visit) -> Markup {
    html! {
        a.brand href=(visit.link("/")) {
            img src=(visit.link("/console/icon.svg")) alt="" width="26" height="26";
            "Roster"
        }
    }
}

fn sidebar(session: &Session, current: Option<Section>, waiting: u64) -> Markup {
    let roles = Vec::from_iter(session.staff.roles().iter().map(|role| role.name()));
    html! {
        header.sidebar {
            (brand(session))
            nav aria-label="Sections" {
                @for item in &NAVIGATION {
                    a href=(session.link(item.path)) aria-current=[(current == Some(item.section)).then_some("page")] {
                        svg viewBox="0 0 20 20" aria-hidden="true" { path d=(item.icon) {} }
                        (item.label)
                        @if item.section == Section::Inbox && waiting > 0 { " " span.count { (figure(waiting)) } }
                    }
                }
            }
            div.account {
                p { strong { (session.staff.actor().person) } small { (roles.join(", ")) } }
                (session.form("/console/sign-out", html! { button.small { "Sign out" } }))
            }
        }
    }
}
