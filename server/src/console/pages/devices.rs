//! Enrolled machines: the list, each one's page, and regrouping and revoking.

use axum::{http::Method, response::Response};
use maud::{Markup, html};
use serde_json::{Value, json};

use super::{applied_or_proposed, as_shown};
use crate::{
    api::{Cursor, Id, Result, Status},
    auth::{AuthError, Kind, Role},
    clock::{self, rfc3339},
    console::{
        session::Session,
        view::{
            Page, Section,
            forms::{field, filters, guarded, hidden},
            widgets::{
                ROWS, ago, badge, card, chips, empty, facts, moment, optional, pager, table,
            },
        },
        visit::{Reply, Visit},
    },
    store::{Device, Holder, LastWord},
};

const PATH: &str = "/console/devices";
const STANDINGS: [(&str, &str); 3] = [
    ("", "Any"),
    ("enrolled", "Not revoked"),
    ("revoked", "Revoked"),
];

pub async fn list(session: &Session) -> Result<Reply> {
    let cursor = session.given("cursor").map(str::parse).transpose();
    let cursor =
        cursor.map_err(|()| Visit::malformed("this list has no such page; go to its first"))?;
    let Cursor(time, id) = cursor.unwrap_or(Cursor(u64::MAX, String::new()));
    let store = session.store();
    let found = store
        .find_devices(
            session.field("q"),
            session.field("status"),
            (time, &id),
            ROWS + 1,
        )
        .await?;
    let last = found.get(ROWS).map(|_| &found[ROWS - 1].token);
    let next = last.map(|token| format!("{}.{}", token.created_at, token.id));
    let shown = Vec::from_iter(
        found
            .iter()
            .take(ROWS)
            .filter_map(|holder| Some((holder, holder.device.as_ref()?))),
    );
    let words = store
        .last_words(&Vec::from_iter(
            shown.iter().map(|(_, device)| device.id.as_str()),
        ))
        .await?;
    let head = session.registry.distributor.latest().await?.head.revision;
    let rows = shown.iter().map(|(holder, device)| {
        let word = words.get(&device.id);
        [
            html! { a.name href=(session.link(&path(&device.id))) { (name(device)) } small { (optional(device.machine.system.as_ref())) } },
            user(device),
            chips(&device.groups),
            status(holder),
            held(word, head),
            heard(word),
        ]
    });
    let is_new = found.is_empty() && session.query().is_empty();
    Page::of(Section::Devices).lead("Enrolled machines, newest first. Their groups decide what they get.").body(html! {
        @if !is_new {
            (filters(session, PATH, "Search", html! {
                (field("q", "Host name, person, group or id").line(session))
                (field("status", "Status").choice(session, &STANDINGS))
            }))
        }
        div.card {
            @if is_new {
                (empty("No machine is enrolled yet", "Make an invite, and run `roster enroll INVITE` on the machine.", Some("roster admin invite --user NAME --group GROUP")))
            } @else if found.is_empty() {
                (empty("No device matches", "Try a part of its host name or of its person's name.", None))
            } @else {
                (table(&["Device", "Person", "Groups", "Status", "Revision", "Last heard"], rows)) (pager(session, PATH, next))
            }
        }
    })
}

pub async fn show(session: &Session) -> Result<Reply> {
    let (Id(id), store) = (session.id()?, session.store());
    let absent = || AuthError::NoSuch(Kind::Device);
    let holder = store.device_holder(&id).await?.ok_or_else(absent)?;
    let device = holder.device.as_ref().ok_or_else(absent)?;
    let word = store.last_words(&[&id]).await?.remove(&id);
    let history = store.history_of(&id).await?;
    let head = session.registry.distributor.latest().await?.head.revision;
    let periods = history.iter().rev().take(ROWS).map(|period| {
        [
            moment(&rfc3339(period.began_at)),
            optional(period.membership.user.as_ref()),
            if period.revoked {
                badge("revoked")
            } else {
                chips(&period.membership.groups)
            },
        ]
    });
    let questions = [
        ("who", "What it uses"),
        ("shadow", "Its shadow servers"),
        ("drift", "Its drift"),
    ];
    Page::under(Section::Devices, name(device))
        .lead(html! { (status(&holder)) " " code { (id) } })
        .actions(html! { @for (query, label) in questions {
            a.button href=(session.link_with(&format!("/console/review/{query}"), &[("device", &id)])) { (label) }
        } })
        .body(html! { div.columns {
            div {
                (card("Device", facts(&[
                    ("Person", user(device)),
                    ("Groups", if device.groups.is_empty() { html! { "None" } } else { chips(&device.groups) }),
                    ("Revision", held(word.as_ref(), head)),
                    ("Last heard", heard(word.as_ref())),
                    ("System", optional(device.machine.system.as_ref())),
                    ("Agent at enrolment", optional(device.machine.agent_version.as_ref())),
                    ("Managed", optional(device.machine.machine.map(|_| if device.barred { badge("barred") } else { html! { "Yes" } }))),
                    ("Enrolled (UTC)", moment(&rfc3339(holder.token.created_at))),
                    ("Ends (UTC)", optional(device.expires_at.map(|time| moment(&rfc3339(time))))),
                ])))
                (card("History", table(&["From (UTC)", "Person", "Groups"], periods)))
            }
            @if session.may(Role::Admin) { div { (controls(session, &holder, device)) } }
        } })
}

pub async fn regroup(session: &Session) -> Result<Reply> {
    // Not at commas, since a directory's groups have those in their names.
    let groups = session
        .field("groups")
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let groups = json!({"groups": Vec::from_iter(groups)});
    let (path, answer) = change(session, Method::PATCH, "", groups).await?;
    applied_or_proposed(session, answer, &path, "The device has its new groups.").await
}

pub async fn revoke(session: &Session) -> Result<Reply> {
    let (path, _) = change(session, Method::DELETE, "", Value::Null).await?;
    session.done(
        &path,
        "The device is revoked. Its servers stop once it hears, or when its lease ends.",
    )
}

pub async fn readmit(session: &Session) -> Result<Reply> {
    let (path, _) = change(session, Method::POST, "/readmit", Value::Null).await?;
    session.done(
        &path,
        "The machine may enrol again, with an invite or a sign-in.",
    )
}

/// The device's page, and the API's answer.
async fn change(
    session: &Session,
    method: Method,
    action: &str,
    body: Value,
) -> Result<(String, Response)> {
    let Id(id) = session.id()?;
    let request = as_shown(
        session,
        session.request(method, &format!("/v1/devices/{id}{action}")),
    )?;
    Ok((path(&id), session.exchange(request, body).await?))
}

fn controls(session: &Session, holder: &Holder, device: &Device) -> Markup {
    let form = |action: &str, content: Markup| {
        let content = html! { (hidden("version", device.generation)) (content) };
        session.form(&format!("{}/{action}", path(&device.id)), content)
    };
    html! {
        @if !device.revoked {
            (card("Regroup", match holder.token.follows {
                Some(_) => html! { p { "Its groups come from the identity provider. Change them there." } },
                None => form("regroup", html! {
                    (field("groups", "Groups").or(&device.groups.join("\n")).hint("One on each line. They replace all that it has.").lines(session))
                    button { "Save groups" }
                }),
            }))
            (card("Revoke", guarded("Revoke this device…", form("revoke", html! {
                p {
                    "All its servers stop. This cannot be undone."
                    @if device.machine.machine.is_some() { " The account's other devices on this managed machine are revoked too, and it is barred from enrolling." }
                }
                button.danger { "Revoke for good" }
            }))))
        }
        @if device.barred {
            (card("Readmit", form("readmit", html! {
                p { "The device stays revoked, but its machine may enrol again." }
                button { "Readmit the machine" }
            })))
        }
    }
}

fn path(id: &str) -> String {
    format!("{PATH}/{id}")
}

fn name(device: &Device) -> &str {
    device.machine.hostname.as_ref().unwrap_or(&device.id)
}

fn user(device: &Device) -> Markup {
    match (&device.user, &device.machine.local_user) {
        (Some(user), _) => html! { (user) },
        (None, Some(account)) => html! { (account) " " span.faint { "(unverified)" } },
        (None, None) => html! {},
    }
}

fn status(holder: &Holder) -> Markup {
    badge(
        json!(Status::of(holder, clock::now()))
            .as_str()
            .unwrap_or_default(),
    )
}

fn held(word: Option<&LastWord>, head: u64) -> Markup {
    let revision = word.and_then(|word| word.revision);
    html! { @if let Some(revision) = revision { span.unbroken { (revision) @if revision < head { " " (badge("behind")) } } } }
}

fn heard(word: Option<&LastWord>) -> Markup {
    word.map_or_else(
        || html! { span.faint { "never" } },
        |word| ago(&rfc3339(word.at)),
    )
}
