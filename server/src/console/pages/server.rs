//! One server: its pin, its tools, who gets it, and its past.

use axum::http::{Method, header};
use maud::{Markup, html};
use mcp_roster_policy::{Lock, Policy, ProfileName, Server, ServerName, Source};
use serde_json::{Value, json};

use super::{applied_or_proposed, as_shown};
use crate::{
    api::{Refusal, Result},
    auth::Role,
    clock,
    console::{
        session::Session,
        view::{
            Page, Section,
            forms::{field, guarded, hidden},
            widgets::{
                ROWS, ago, badge, brief, card, card_with, chips, counted, empty, facts, optional,
                page_of, prose, table,
            },
        },
        visit::{Reply, Visit, read},
    },
    store::ServerForm,
    tasks::blocking,
};

const CHANGES: usize = 8;

pub async fn show(session: &Session) -> Result<Reply> {
    let name: ServerName = session.id()?;
    let current = session.registry.distributor.latest().await?;
    let forms = session
        .store()
        .server_forms(&name, current.head.revision, CHANGES);
    let forms = forms.await?;
    let Some(latest) = forms.first() else {
        return Err(never_approved(&name));
    };
    let (page, path) = (Page::under(Section::Catalogue, name.as_str()), path(&name));
    let ask = |query: &str| {
        session.link_with(
            &format!("/console/review/{query}"),
            &[("server", name.as_str())],
        )
    };
    let Some(server) = current.policy.servers.get(&name) else {
        return page
            .lead("This server has been removed from the policy.")
            .actions(html! { a.button href=(ask("who")) { "Who used it" } })
            .body(history(session, &path, &forms));
    };
    let lock = lock_of(session, Some(server)).await?;
    let tools = tools(session, &path, server, lock.as_ref())?;
    let launch = &server.launch;
    page.lead(optional(server.description.as_ref()))
        .actions(html! {
            a.button href=(ask("who")) { "Who uses it" }
            @if let Some((kind, target)) = blockable(&launch.source) { @if session.may(Role::Publisher) {
                a.button href=(session.link_with("/console/block", &[("kind", kind), ("target", &target), ("versions", &launch.version)])) { "Block…" }
            } }
        })
        .body(html! {
            div.columns {
                div {
                    (tools)
                    @for text in lock.iter().flat_map(|lock| &lock.instructions) {
                        (card("Its instructions to the model", html! { p.quoted { (text) } }))
                    }
                    (history(session, &path, &forms))
                }
                div {
                    (card("Entry", facts(&[
                        ("Pin", html! { code { (launch.to_string()) } }),
                        ("Arguments", chips(&launch.args)),
                        ("Variables", chips(launch.variables())),
                        ("Lock", match launch.lock {
                            Some(digest) => html! { (badge("locked")) " " code { (format!("{:.12}", digest.to_string())) } },
                            None => prose("None. `roster policy lock` fixes its dependencies and definitions."),
                        }),
                        ("Owner", optional(server.owner.as_ref())),
                        ("Risk", match &server.risk {
                            Some(risks) if risks.is_empty() => html! { "None" },
                            Some(risks) => html! { @for risk in risks { (badge(risk)) " " } },
                            None => html! { span.faint { "Not declared" } },
                        }),
                        ("Reaches", match server.services() {
                            _ if server.reaches_nothing() => html! { "No outside service" },
                            services if services.is_empty() => html! { span.faint { "Not declared" } },
                            services => chips(services),
                        }),
                        ("Capabilities", chips(&server.capabilities)),
                    ])))
                    (grants(session, &path, &name, &current.policy))
                    @if session.may(Role::Publisher) {
                        (card("Remove", guarded("Remove this server…", session.form(&format!("{path}/remove"), html! {
                            (hidden("version", latest.added_in))
                            p { "It stops on every machine, and its grants go with it. That waits for no approval." }
                            button.danger { "Remove " (name.as_str()) }
                        }))))
                    }
                }
            }
        })
}

pub async fn grant(session: &Session) -> Result<Reply> {
    let name: ServerName = session.id()?;
    let profile: ProfileName = session.field("profile").parse().map_err(Visit::malformed)?;
    let route = format!("/v1/profiles/{profile}");
    let found = session
        .exchange(session.request(Method::GET, &route), Value::Null)
        .await?;
    let version = found.headers()[header::ETAG].clone();
    let mut entry: Value = read(found).await?;
    let grant = &mut entry["servers"][name.as_str()];
    if !grant.is_null() {
        let fault = "someone has just granted it to that profile; change that in the policy file";
        return Err(Refusal::invalid("the grant", fault));
    }
    *grant = json!(session.field("tools"));
    let request = session
        .request(Method::PUT, &route)
        .header(header::IF_MATCH, version);
    let answer = session.exchange(request, entry).await?;
    let notice = format!("The profile `{profile}` now grants `{name}`.");
    applied_or_proposed(session, answer, &path(&name), notice).await
}

pub async fn remove(session: &Session) -> Result<Reply> {
    let name: ServerName = session.id()?;
    let request = session.request(Method::DELETE, &format!("/v1/servers/{name}"));
    let answer = session
        .exchange(as_shown(session, request)?, Value::Null)
        .await?;
    applied_or_proposed(
        session,
        answer,
        "/console/rollout",
        format!("`{name}` is removed."),
    )
    .await
}

pub fn path(name: &ServerName) -> String {
    format!("/console/servers/{name}")
}

pub fn never_approved(name: &ServerName) -> Refusal {
    Refusal::not_found(format!(
        "the policy has never had a server `{name}`; the catalogue lists those that it has"
    ))
}

pub async fn lock_of(session: &Session, server: Option<&Server>) -> Result<Option<Lock>> {
    let Some(digest) = server.and_then(|server| server.launch.lock) else {
        return Ok(None);
    };
    let blob = session.store().lock(digest).await?;
    let lock = blocking(move || blob.as_deref().map(serde_json::from_str).transpose());
    lock.await.map_err(Refusal::internal)
}

fn tools(session: &Session, path: &str, server: &Server, lock: Option<&Lock>) -> Result<Markup> {
    let unlisted = lock.iter().flat_map(|lock| lock.tools.keys());
    let unlisted = unlisted.filter(|tool| !server.tools.contains_key(*tool));
    let names = Vec::from_iter(server.tools.keys().chain(unlisted));
    let (shown, pages) = page_of(session, path, &names, ROWS)?;
    let rows = shown.iter().map(|&tool| {
        let rule = server.tools.get(tool);
        let definitions = lock.and_then(|lock| lock.tools.get(tool)).map_or(&[][..], Vec::as_slice);
        [
            html! {
                code.name { (tool) }
                @if let Some(text) = definitions.first().and_then(|first| first["description"].as_str()) { p.quoted { (text) } }
                @for (argument, limit) in rule.iter().flat_map(|rule| &rule.arguments) {
                    small { "Rule for " code { (argument) } ": " code { (json!(limit).to_string()) } }
                }
                @if !definitions.is_empty() {
                    details { summary { "Locked definition" } @for one in definitions { pre { (format!("{one:#}")) } } }
                }
            },
            optional(rule.and_then(|rule| rule.access).map(badge)),
            rule.map_or_else(|| badge("not listed"), |rule| badge(rule.decision)),
        ]
    });
    let allowed = server
        .tools
        .keys()
        .filter(|tool| server.allows(tool))
        .count();
    let tally =
        html! { span.faint { (allowed) " of " (counted(names.len() as u64, "tool")) " allowed" } };
    Ok(card_with(
        "Tools",
        tally,
        html! { (table(&["Tool", "Access", "Decision"], rows)) (pages) },
    ))
}

fn grants(session: &Session, path: &str, name: &ServerName, policy: &Policy) -> Markup {
    let Some(profiles) = &policy.profiles else {
        return card(
            "Who gets it",
            html! { p { "Everyone, since the policy has no profiles." } },
        );
    };
    let (mut rows, mut others) = (Vec::new(), Vec::new());
    for (label, profile) in profiles {
        let (label, grant) = (label.as_str(), profile.servers.get(name));
        let denies = Vec::from_iter(profile.deny.iter().filter(|denied| denied.server == *name));
        let is_barred = denies.iter().any(|denied| denied.tool.is_none());
        others.extend((grant.is_none() && !is_barred).then_some((label, label)));
        rows.push((label, html! {
            @if let Some(grant) = grant { div { (grant.to_string()) } }
            @for denied in denies { div { (badge("deny")) " " (denied.tool.as_deref().unwrap_or("all")) } }
        }));
    }
    card(
        "Who gets it",
        html! {
            @if !profiles.values().any(|profile| profile.servers.contains_key(name)) {
                (empty("No profile grants it", "Nobody gets it until a profile or an exception does.", None))
            }
            @if rows.iter().any(|(_, row)| !row.0.is_empty()) { (facts(&rows)) }
            @if session.may(Role::Publisher) && !others.is_empty() {
                (session.form(&format!("{path}/grant"), html! {
                    div.pair {
                        (field("profile", "Profile").choice(session, &others))
                        (field("tools", "Tools").choice(session, &[("read", "Read only"), ("all", "All allowed")]))
                    }
                    button { "Grant" }
                }))
            }
        },
    )
}

fn history(session: &Session, path: &str, forms: &[ServerForm]) -> Markup {
    let changes = |revision: u64| session.link(&format!("{path}/changes?to={revision}"));
    let rows = forms.iter().map(|form| {
        [
            html! { a.unbroken href=(changes(form.added_in)) { "Revision " (form.added_in) } },
            html! { code { (brief(&form.server.launch.to_string())) } },
            html! { (form.author) },
            ago(&clock::rfc3339(form.created_at)),
        ]
    });
    let compare =
        html! { a href=(session.link(&format!("{path}/changes"))) { "Compare revisions" } };
    card_with(
        "Changes",
        compare,
        table(&["Changed in", "Pin", "By", "When"], rows),
    )
}

/// The key and the value of a block of `source`.
fn blockable(source: &Source) -> Option<(&'static str, String)> {
    Some(match source {
        Source::Npm(npm) => ("npm", npm.package.clone()),
        Source::Pypi(pypi) => ("pypi", pypi.package.clone()),
        Source::Oci(oci) => ("oci", oci.image.clone()),
        Source::Url(remote) => ("url", remote.url.to_string()),
        _ => return None,
    })
}
