//! Adding a server to the catalogue: its entry, the plan, and then the write.

use axum::http::{Method, header};
use maud::html;
use mcp_roster_policy::{Server, ServerName, Syntax};
use serde_json::{Map, Value, json};

use super::{applied_or_proposed, server};
use crate::{
    api::{Refusal, Result},
    auth::Role,
    console::{
        session::Session,
        view::{
            Page, Section,
            change::{blast_radius, steps},
            forms::{KINDS, carried, field},
            widgets::{card, counted, prose},
        },
        visit::{Reply, Visit},
    },
    publishing,
    store::patiently,
    tasks::blocking,
};

const RISKS: [(&str, &str); 3] = [
    ("private_data", "Reads private data"),
    ("untrusted_content", "Returns what outsiders wrote"),
    ("outbound", "Can send data out"),
];
#[rustfmt::skip]
const FIELDS: [&str; 14] = [
    "name", "kind", "target", "version", "description", "owner", "read", "write", "args", "variables", "reaches",
    RISKS[0].0, RISKS[1].0, RISKS[2].0,
];

/// The form, filled in with what a machine saw. None if this person or this kind cannot use it.
pub fn link(
    session: &Session,
    name: &str,
    kind: &str,
    target: Option<&str>,
    version: Option<&str>,
) -> Option<String> {
    let pairs = [
        ("name", &*name_for(name)),
        ("kind", source_key(kind)?),
        ("target", target?),
        ("version", version.unwrap_or_default()),
    ];
    session
        .may(Role::Publisher)
        .then(|| session.link_with("/console/approve", &pairs))
}

/// The policy's key for a kind that `roster scan` names.
pub fn source_key(kind: &str) -> Option<&'static str> {
    let kind = if kind == "remote" { "url" } else { kind };
    KINDS.iter().map(|(key, _)| *key).find(|key| *key == kind)
}

/// The nearest thing to a host's key that can be a server's name.
pub fn name_for(key: &str) -> String {
    let words = key
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    format!("{:.32}", Vec::from_iter(words).join("-").to_lowercase())
}

pub async fn form(session: &Session) -> Result<Reply> {
    Page::under(Section::Catalogue, "Add a server")
        .lead("You see the plan before anything changes.")
        .body(html! { div.narrow { (session.form("/console/approve/preview", html! {
            (card("What runs", html! {
                div.pair {
                    (field("name", "Name").required().hint("Lower case, digits and hyphens.").line(session))
                    (field("kind", "Source").choice(session, &KINDS))
                    (field("target", "Package, image or address").required().line(session))
                    (field("version", "Version").hint("Exact. A remote address needs none.").line(session))
                    (field("args", "Arguments").hint("One on each line. `${VAR}` is filled in on the machine.").lines(session))
                    (field("variables", "Variables that it gets").hint("Names only. Their values stay on the machine.").lines(session))
                }
            }))
            (card("What it may do", html! {
                div.pair {
                    (field("read", "Tools that only read").hint("One on each line.").lines(session))
                    (field("write", "Tools that change something").hint("A tool that is in neither list is denied.").lines(session))
                }
                fieldset { legend { "Risk" } @for (name, label) in RISKS { (field(name, label).checkbox(session)) } }
                (field("reaches", "Outside services that it talks to").example("api.example.com").line(session))
            }))
            (card("About it", html! {
                div.pair {
                    (field("description", "Description").line(session))
                    (field("owner", "Owner").or(&session.staff.actor().person).line(session))
                }
            }))
            p.note { (prose("For headers, argument rules or a lock, use the policy file: `roster policy lock` also finds a server's tools.")) }
            button.primary { "Show the plan" }
        })) } })
}

pub async fn preview(session: &Session) -> Result<Reply> {
    if session.given("edit").is_some() {
        return form(session).await;
    }
    let (name, entry) = entry(session)?;
    let server = Server::read(&name, entry.to_string().as_bytes(), Syntax::Json)?;
    let current = session.registry.distributor.latest().await?;
    if current.policy.servers.contains_key(&name) {
        return Err(Refusal::invalid(
            "the name",
            "the catalogue has a server of that name; choose another",
        ));
    }
    let has_profiles = current.policy.profiles.is_some();
    let (base, own) = (current.clone(), name.clone());
    let policy = blocking(move || {
        let mut policy = base.policy.clone();
        policy.servers.insert(own, server);
        policy
    });
    let (mut plan, prospect) =
        patiently(publishing::plan(session.store(), current, policy.await)).await?;
    if let Some(prospect) = prospect {
        plan.impact = Some(session.registry.reviewer.impact(prospect).await?);
    }
    Page::under(Section::Catalogue, format!("Add {name}?"))
        .lead("This is a dry run. Nothing has changed.")
        .body(html! { div.narrow {
            (steps(session, "/console/approve", &plan.steps)?)
            (blast_radius(plan.impact.as_ref()))
            (card("Confirm", session.form("/console/approve", html! {
                (carried(session, &FIELDS))
                p {
                    @if has_profiles { "Nobody gets it until a profile or an exception grants it. " }
                    @else { "Everyone gets it, since the policy has no profiles. " }
                    @if plan.approvals_needed > 0 { "It waits for " (counted(plan.approvals_needed.into(), "approval")) ". " }
                    (prose("If you keep the policy in git, bring this into it with `roster policy export policy FILE --write`."))
                }
                div.actions {
                    button.primary { @if plan.approvals_needed > 0 { "Propose" } @else { "Publish" } }
                    button name="edit" value="1" formaction=(session.link("/console/approve/preview")) { "Change it" }
                }
            })))
        } })
}

pub async fn publish(session: &Session) -> Result<Reply> {
    let (name, entry) = entry(session)?;
    let request = session.request(Method::PUT, &format!("/v1/servers/{name}"));
    let answer = session
        .exchange(request.header(header::IF_NONE_MATCH, "*"), entry)
        .await?;
    applied_or_proposed(
        session,
        answer,
        &server::path(&name),
        format!("`{name}` is approved."),
    )
    .await
}

/// The form as an entry of the policy, which the policy's own reader then judges.
fn entry(session: &Session) -> Result<(ServerName, Value)> {
    let name = session
        .field("name")
        .parse()
        .map_err(|fault| Refusal::invalid("the name", fault))?;
    let kind =
        source_key(session.field("kind")).ok_or_else(|| Visit::malformed("choose a source"))?;
    if session.items("read").is_empty() && session.items("write").is_empty() {
        let fault = "name at least one, since whatever is not listed is denied";
        return Err(Refusal::invalid("the list of tools", fault));
    }
    let tools = ["read", "write"].into_iter().flat_map(|access| {
        session
            .items(access)
            .into_iter()
            .map(move |tool| (tool.to_owned(), json!(access)))
    });
    let variables = session
        .items("variables")
        .into_iter()
        .map(|name| (name.to_owned(), json!(format!("${{{name}}}"))));
    let risks = RISKS
        .iter()
        .filter_map(|(name, _)| session.given(name).map(|_| name));
    let args = session
        .field("args")
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let optional = [
        ("version", json!(session.field("version"))),
        ("description", json!(session.field("description"))),
        ("owner", json!(session.field("owner"))),
        ("args", json!(Vec::from_iter(args))),
        ("env", json!(Map::from_iter(variables))),
        ("risk", json!(Vec::from_iter(risks))),
        ("reaches", json!(session.items("reaches"))),
    ];
    let mut entry = json!({kind: session.field("target"), "tools": Map::from_iter(tools)});
    for (key, value) in optional {
        if ![json!(""), json!([]), json!({})].contains(&value) {
            entry[key] = value;
        }
    }
    Ok((name, entry))
}
