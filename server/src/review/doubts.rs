//! Says why an answer is empty when the question is at fault, so that a slip does not read as an all-clear.

use std::collections::BTreeSet;

use mcp_roster_policy::{
    ServerName,
    review::{Answer, visible},
};
use serde_json::json;

use super::{Filter, Key, Result, Reviewer};
use crate::{store::Attribute, tasks::blocking};

/// The least Jaro-Winkler likeness at which a name is offered in place of another.
const ALIKE: f64 = 0.84;

impl Reviewer {
    /// Puts its doubts before the answer's own notes.
    pub(super) async fn doubt(&self, filter: &Filter, answer: &mut Answer) -> Result<()> {
        let mut notes = Vec::new();
        // Without profiles, `history` has the same rows for anybody.
        if answer.total_rows == 0 || answer.query == "history" {
            let (keys, strangers): (Vec<_>, Vec<_>) =
                self.strangers(filter).await?.into_iter().unzip();
            notes.extend(strangers);
            if !keys.is_empty() {
                answer
                    .totals
                    .insert("unknown_filters".to_owned(), json!(keys));
            }
        }
        if answer.total_rows == 0 {
            notes.extend(self.unlisted(filter).await?);
        }
        if filter.is_ahead {
            notes.push("`at` is in the future, so this is about the present.".to_owned());
        }
        if answer.revision == 0 {
            notes.push("No policy had been published by then.".to_owned());
        }
        answer.notes.splice(..0, notes);
        Ok(())
    }

    /// Each filter on the fleet that no machine has ever fitted, with the words for that.
    async fn strangers(&self, filter: &Filter) -> Result<Vec<(&'static str, String)>> {
        let mut strangers = Vec::new();
        for (key, wanted, attribute, words) in [
            (
                Key::Group,
                &filter.group,
                Attribute::Group,
                "been in a group",
            ),
            (Key::User, &filter.user, Attribute::User, "had the user"),
            (
                Key::Device,
                &filter.device,
                Attribute::Name,
                "had the id or host name",
            ),
        ] {
            let Some(wanted) = wanted.clone() else {
                continue;
            };
            let known = self.store.ever_had(attribute).await?;
            let stranger = blocking(move || {
                let lower = wanted.to_lowercase();
                known
                    .iter()
                    .all(|name| name.to_lowercase() != lower)
                    .then(|| {
                        let offer = offer(&wanted, known.iter().map(String::as_str));
                        format!("No machine has ever {words} `{}`.{offer}", visible(&wanted))
                    })
            });
            strangers.extend(stranger.await.map(|note| (key.name(), note)));
        }
        Ok(strangers)
    }

    /// Words for a server that no revision has had, or a tool that the policy in force does not list.
    async fn unlisted(&self, filter: &Filter) -> Result<Option<String>> {
        let latest = self.distributor.latest().await?;
        let servers = &latest.policy.servers;
        if let Some(wanted) = &filter.server
            && let Ok(name) = wanted.parse::<ServerName>()
            && (self
                .store
                .server_forms(&name, latest.head.revision, 1)
                .await?)
                .is_empty()
        {
            let offer = offer(wanted, servers.keys().map(ServerName::as_str));
            return Ok(Some(format!(
                "The policy has never had a server `{name}`.{offer}"
            )));
        }
        let Some(wanted) = filter.tool.clone() else {
            return Ok(None);
        };
        let filter = filter.clone();
        let note = blocking(move || {
            let servers = latest.policy.servers.iter();
            let servers = servers.filter(|(name, _)| filter.admits_server(name.as_str()));
            let tools = BTreeSet::from_iter(servers.flat_map(|(_, it)| it.tools.keys()));
            (!tools.contains(&wanted)).then(|| {
                let offer = offer(&wanted, tools.into_iter().map(String::as_str));
                format!(
                    "Today's policy lists no such tool as `{}`.{offer}",
                    visible(&wanted)
                )
            })
        });
        Ok(note.await)
    }
}

/// A sentence that offers the name most like `wanted`, or nothing. `ada` is like `ada@example.com`.
fn offer<'a>(wanted: &str, known: impl Iterator<Item = &'a str>) -> String {
    let wanted = wanted.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let stem = name.split(['@', '.']).next().unwrap_or_default();
        strsim::jaro_winkler(&wanted, &name).max(strsim::jaro_winkler(&wanted, stem))
    };
    let rated = known.map(|name| (likeness(name), name));
    let best = rated.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1)));
    let best = best.filter(|(likeness, _)| *likeness >= ALIKE);
    best.map_or_else(String::new, |(_, name)| {
        format!(" Did you mean `{}`?", visible(name))
    })
}
