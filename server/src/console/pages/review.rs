//! The review's queries, each with its filters and its sheet.

use maud::{Markup, html};
use serde_json::{Map, json};

use crate::{
    api::{Refusal, Result},
    console::{
        session::Session,
        view::{
            Page, Section, answer,
            forms::{field, filters},
            rows,
            widgets::{ROWS, capitalised, card, card_with, counted, pager},
        },
        visit::{Reply, Visit},
    },
    review::{Key, QUERIES, Query, Wish},
};

/// The one field that is the page's own, and no part of the question.
const COLUMNS: &str = "columns";

pub async fn list(session: &Session) -> Result<Reply> {
    Page::of(Section::Review)
        .lead("The questions of a security review, about now or any past date.")
        .body(html! {
            div.questions { @for query in QUERIES {
                a.card href=(session.link(&path(query))) {
                    h2 { (capitalised(query.name)) }
                    p { (query.question) }
                    code { "roster review " (query.name) }
                }
            } }
            (card("Report for an auditor", html! {
                p.faint { "Every answer about one moment, with its place in the audit chain, as one HTML file that loads nothing and prints." }
                (filters(session, "/console/report", "Download the report", html! {
                    (field("profile", "Profile").line(session))
                    (field("group", "Group").line(session))
                    (field("since", "Since").example("90d").line(session))
                    (field("at", "At").example("2026-03-31").line(session))
                }))
            }))
        })
}

pub async fn answer(session: &Session) -> Result<Reply> {
    let query = query(session)?;
    let mut wish = wish(session)?;
    wish.limit = Some(ROWS);
    let found = session.registry.reviewer.ask(query, wish).await?;
    let (here, has_details) = (path(query), session.given(COLUMNS).is_some());
    let toggle = html! {
        @if found.columns.iter().any(|column| column.detail) {
            @if has_details { a href=(session.link_but(&here, COLUMNS, "")) { "Fewer columns" } }
            @else { a href=(session.link_but(&here, COLUMNS, "all")) { "All columns" } }
        }
    };
    frame(query)
        .actions(html! { a.button href=(session.link_but(&format!("{here}/csv"), "cursor", "")) { "Download CSV" } })
        .body(html! {
            (controls(session, query))
            (answer::summary(&found))
            (answer::loads(&found))
            @if !found.rows.is_empty() {
                (card_with(counted(found.total_rows, "row"), toggle, html! {
                    (rows::table(session, &found, has_details))
                    (pager(session, &here, found.next_cursor.clone()))
                }))
            }
        })
}

/// The filters alone, for a question that was refused.
pub async fn form(session: &Session) -> Result<Reply> {
    let query = query(session)?;
    frame(query).body(controls(session, query))
}

pub async fn sheet(session: &Session) -> Result<Reply> {
    let name = query(session)?.name;
    let pairs = question(session).chain([("format", "csv")]);
    session.download(&format!("/v1/review/{name}"), pairs).await
}

pub async fn report(session: &Session) -> Result<Reply> {
    session
        .download("/v1/review/report", question(session))
        .await
}

/// The fields as the API would read them, so a misspelt filter is refused here too.
fn wish(session: &Session) -> Result<Wish> {
    let fields =
        Map::from_iter(question(session).map(|(name, value)| (name.to_owned(), json!(value))));
    serde_json::from_value(fields.into())
        .map_err(|fault| Visit::malformed(format_args!("the filters cannot be read: {fault}")))
}

fn question(session: &Session) -> impl Iterator<Item = (&str, &str)> {
    let fields = session.fields().iter().filter(|(name, _)| *name != COLUMNS);
    fields.map(|(name, value)| (name.as_str(), value.as_str()))
}

fn query(session: &Session) -> Result<&'static Query> {
    let name: String = session.id()?;
    let found = QUERIES.iter().copied().find(|query| query.name == name);
    found.ok_or_else(|| Refusal::not_found("there is no such query; the review's page lists them"))
}

fn path(query: &Query) -> String {
    format!("/console/review/{}", query.name)
}

fn frame(query: &Query) -> Page {
    Page::under(Section::Review, capitalised(query.name)).lead(query.question)
}

/// The other queries, each with the filters that it shares, and then this one's filters.
fn controls(session: &Session, query: &Query) -> Markup {
    let link = |other: &Query| {
        let shared = other.takes.iter().filter(|key| query.takes.contains(key));
        // `since` means something else to each query.
        let shared = shared
            .filter(|key| **key != Key::Since)
            .map(|key| key.name());
        session.link_carrying(&path(other), &Vec::from_iter(shared.chain(["at"])), &[])
    };
    let fields = html! {
        @for &key in query.takes { (control(session, key)) }
        (field("at", "At").example("Tuesday").line(session))
    };
    html! {
        nav.tabs aria-label="Queries" { @for other in QUERIES {
            a href=(link(other)) aria-current=[(other.name == query.name).then_some("page")] { (capitalised(other.name)) }
        } }
        (filters(session, &path(query), "Ask", fields))
    }
}

fn control(session: &Session, key: Key) -> Markup {
    let label = capitalised(key.name());
    let line = |label, example| field(key.name(), label).example(example).line(session);
    match key {
        Key::By => {
            let choices = [("", "Server"), ("profile", "Profile"), ("tool", "Tool")];
            field(key.name(), "Rows by").choice(session, &choices)
        }
        Key::MaxTokens => line("Token limit", "20000"),
        Key::Package => line(&label, "name@1.2"),
        Key::Since => line(&label, "30d"),
        _ => line(&label, "Any"),
    }
}
