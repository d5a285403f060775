//! How one server differs between two revisions: in words, in its entry, and in its definitions.

use std::collections::BTreeSet;

use maud::html;
use mcp_roster_policy::{Lock, Overrides, Policy, Server, ServerName, Transition};
use serde_json::{Value, json};

use super::server::{lock_of, never_approved, path};
use crate::{
    api::Result,
    console::{
        session::Session,
        view::{
            Page, Section, change, diff,
            forms::{field, filters},
            widgets::{card, empty},
        },
        visit::{Reply, Visit},
    },
    tasks::blocking,
};

const MOST_DEFINITIONS: usize = 50;

pub async fn show(session: &Session) -> Result<Reply> {
    let name: ServerName = session.id()?;
    let head = session.registry.distributor.latest().await?.head.revision;
    let (from, to) = (session.number("from")?, session.number("to")?);
    if from.max(to) > Some(head) {
        return Err(Visit::malformed(format_args!(
            "the newest revision is {head}; compare two from 0 to that"
        )));
    }
    let latest = session.store().server_forms(&name, head, 1).await?.pop();
    let latest = latest.ok_or_else(|| never_approved(&name))?;
    let to = to.unwrap_or(latest.removed_in.unwrap_or(latest.added_in));
    let from = from.unwrap_or(to.saturating_sub(1));
    let (old, new) = (
        entry_at(session, &name, from).await?,
        entry_at(session, &name, to).await?,
    );
    let locks = [
        lock_of(session, old.as_ref()).await?,
        lock_of(session, new.as_ref()).await?,
    ];

    let own = name.clone();
    let (steps, diffs) = blocking(move || {
        let entries = [old, new];
        let [before, after] = entries.clone().map(|entry| {
            let mut policy = Policy::default();
            policy
                .servers
                .extend(entry.map(|entry| (own.clone(), entry)));
            policy
        });
        let find = |digest| {
            let mut pairs = entries.iter().zip(&locks);
            pairs.find_map(|(entry, lock)| {
                lock.as_ref()
                    .filter(|_| entry.as_ref().and_then(|it| it.launch.lock) == Some(digest))
            })
        };
        let none = Overrides::default();
        let mut steps = Transition::new((&before, &none), (&after, &none)).steps(find);
        // Definitions have diffs of their own. Whom a change reaches is not known of one entry alone.
        let has_diff = |change: &str| {
            ["locked tool ", "locked instructions", "this reaches "]
                .iter()
                .any(|start| change.starts_with(start))
        };
        steps.retain(|step| !has_diff(&step.change));
        let diffs = html! {
            (definitions(locks[0].as_ref(), locks[1].as_ref()))
            (card("Entry", diff::of(&json!(entries[0]), &json!(entries[1]))))
        };
        (steps, (entries[0] != entries[1]).then_some(diffs))
    })
    .await;

    let (here, from, to) = (
        format!("{}/changes", path(&name)),
        from.to_string(),
        to.to_string(),
    );
    Page::under(Section::Catalogue, format!("Changes to {name}"))
        .lead(format!("From revision {from} to revision {to}."))
        .actions(html! { a.button href=(session.link(&path(&name))) { "Back to " (name.as_str()) } })
        .body(html! {
            (filters(session, &here, "Compare", html! {
                (field("from", "From revision").or(&from).line(session))
                (field("to", "To revision").or(&to).line(session))
            }))
            @match diffs {
                Some(diffs) => { (change::steps(session, &here, &steps)?) (diffs) }
                None => { div.card { (empty("No difference", "The server's own page lists the revisions that changed it.", None)) } }
            }
        })
}

async fn entry_at(session: &Session, name: &ServerName, revision: u64) -> Result<Option<Server>> {
    let form = session.store().server_forms(name, revision, 1).await?.pop();
    let form = form.filter(|form| form.removed_in.is_none_or(|end| end > revision));
    Ok(form.map(|form| form.server))
}

fn definitions(old: Option<&Lock>, new: Option<&Lock>) -> maud::Markup {
    let locks = [old, new];
    let tools = BTreeSet::from_iter(locks.iter().flatten().flat_map(|lock| lock.tools.keys()));
    let sides = |tool: &String| {
        locks.map(|lock| {
            match lock
                .and_then(|lock| lock.tools.get(tool))
                .map(Vec::as_slice)
            {
                Some([only]) => only.clone(),
                several => json!(several),
            }
        })
    };
    let tools = tools.into_iter().map(|tool| (tool, sides(tool)));
    let changed = Vec::from_iter(tools.filter(|(_, [before, after])| before != after));
    let [before, after]: [Value; 2] = locks.map(|lock| {
        json!(
            lock.map(|lock| &lock.instructions)
                .filter(|all| !all.is_empty())
        )
    });
    html! {
        @if before != after { (card("Instructions to the model", diff::of(&before, &after))) }
        @for (tool, [before, after]) in changed.iter().take(MOST_DEFINITIONS) {
            (card(html! { "Definition of " code { (tool) } }, diff::of(before, after)))
        }
        @if changed.len() > MOST_DEFINITIONS {
            (card("Other definitions that differ", html! {
                p { @for (tool, _) in &changed[MOST_DEFINITIONS..] { span.chip { (tool) } " " } }
            }))
        }
    }
}
