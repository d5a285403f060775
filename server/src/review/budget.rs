//! How many tokens of tool definitions each profile loads.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    str::FromStr,
};

use mcp_roster_policy::{Audience, ServerName, review::Answer};
use serde_json::json;

use super::{
    Filter, Fleet, Key, Query, Result, Reviewer, Table,
    census::{Census, some_of},
    column,
    tokens::{Costs, TOKENIZER},
};
use crate::tasks::blocking;

pub const QUERY: Query = Query {
    name: "budget",
    question: "How many tokens of tool definitions does each profile load?",
    takes: &[
        Key::Profile,
        Key::Group,
        Key::User,
        Key::Device,
        Key::Server,
        Key::By,
        Key::MaxTokens,
    ],
    answer: |reviewer, filter| Box::pin(answer(reviewer, filter)),
};

/// What a row stands for.
#[derive(Clone, Copy, Default)]
pub enum Breakdown {
    Profile,
    #[default]
    Server,
    Tool,
}

/// All that one profile, or one mix of profiles, loads.
struct Load<'a> {
    name: String,
    machines: usize,
    tokens: u64,
    /// Largest first.
    servers: Vec<Share<'a>>,
}

struct Share<'a> {
    server: &'a ServerName,
    /// None if it has no lock.
    tokens: Option<u64>,
    tools: Vec<(&'a str, u64)>,
}

async fn answer(reviewer: &Reviewer, filter: Filter) -> Result<Answer> {
    let fleet = reviewer.fleet(&filter).await?;
    let locks = fleet.snapshot.policy.named_locks().collect();
    let costs = reviewer.token_counts.of(&reviewer.store, locks).await?;
    Ok(blocking(move || table(&filter, &fleet, &costs)).await)
}

fn table(filter: &Filter, fleet: &Fleet, costs: &Costs) -> Answer {
    let census = Census::new(fleet, filter);
    let loads = mixes(filter, fleet, &census)
        .into_iter()
        .map(|(name, (audience, machines))| {
            let shares = census
                .holdings(&audience)
                .into_iter()
                .map(|(server, holding)| {
                    let costs = holding
                        .server()
                        .launch
                        .lock
                        .and_then(|lock| costs.get(&lock));
                    let tools = costs.map(|costs| costs.loaded(&holding));
                    let tokens = tools
                        .as_ref()
                        .map(|tools| tools.iter().map(|(_, tokens)| tokens).sum());
                    Share {
                        server,
                        tokens,
                        tools: tools.unwrap_or_default(),
                    }
                });
            let mut servers = Vec::from_iter(shares);
            servers.sort_by_key(|share| Reverse(share.tokens));
            let tokens = servers.iter().filter_map(|share| share.tokens).sum();
            servers.retain(|share| filter.admits_server(share.server.as_str()));
            Load {
                name,
                machines,
                tokens,
                servers,
            }
        });
    let mut loads =
        Vec::from_iter(loads.filter(|it| filter.server.is_none() || !it.servers.is_empty()));
    loads.sort_by_key(|load| Reverse(load.tokens));

    let over = Vec::from_iter(
        loads
            .iter()
            .filter(|load| load.is_over(filter) == Some(true)),
    );
    let unknown = BTreeSet::from_iter(loads.iter().flat_map(Load::unknown));
    let mut summary = match loads.first() {
        Some(Load { name, tokens, .. }) => {
            let floor = if unknown.is_empty() { "" } else { "at least " };
            format!("The largest load of tool definitions is {floor}{tokens} tokens, for {name}.")
        }
        None => "Nobody whom the filter admits loads a tool.".to_owned(),
    };
    match (filter.max_tokens, over.len()) {
        (None, _) => {}
        (Some(limit), 0) => {
            summary += &format!(" No load is known to be over the limit of {limit}.")
        }
        (Some(limit), _) => {
            let names = some_of(over.iter().map(|load| &load.name));
            summary += &format!(" Over the limit of {limit}: {names}.");
        }
    }
    let unlocked = format!(
        "Unknown, for want of a lock: {}. `roster policy lock` makes one.",
        some_of(&unknown)
    );
    let totals = loads.iter().map(|load| (&load.name, load.tokens));
    rows(filter, fleet.revision(), &loads)
        .total("profiles", json!(BTreeMap::from_iter(totals)))
        .total("max_tokens", filter.max_tokens)
        .total(
            "over_limit",
            json!(Vec::from_iter(over.iter().map(|load| &load.name))),
        )
        .total("unknown_servers", json!(unknown))
        .total("tokenizer", TOKENIZER)
        .findings(over.len())
        .note((!unknown.is_empty()).then_some(unlocked))
        .summary(summary)
}

/// Each profile with those that apply to everyone, and each other mix of profiles that someone has, by
/// name and with how many machines have just that. Exceptions count where the question is about one person.
fn mixes(
    filter: &Filter,
    fleet: &Fleet,
    census: &Census<'_>,
) -> BTreeMap<String, (Audience, usize)> {
    let is_personal = filter.user.is_some() || filter.device.is_some();
    let mut machines: HashMap<Audience, usize> = HashMap::new();
    for (audience, places) in &census.cohorts {
        let audience = match is_personal {
            true => audience.clone(),
            false => fleet.directory.audience_of(audience.profiles()),
        };
        *machines.entry(audience).or_default() += places.len();
    }
    let (policy, mut mixes) = (&fleet.snapshot.policy, BTreeMap::new());
    for (name, _) in policy.profiles.iter().flatten() {
        if !is_personal && filter.group.is_none() && filter.profile.iter().all(|it| it == name) {
            let audience = fleet.directory.audience_of([name]);
            let machines = machines.get(&audience).copied().unwrap_or(0);
            mixes.insert(name.to_string(), (audience, machines));
        }
    }
    for (audience, _) in mixes.values() {
        machines.remove(audience);
    }
    let common = fleet.directory.audience_of([]);
    for (audience, machines) in machines {
        let mut names = Vec::from_iter(
            audience
                .profiles()
                .difference(common.profiles())
                .map(ToString::to_string),
        );
        if names.is_empty() {
            names.extend(common.profiles().iter().map(ToString::to_string));
        }
        names.extend(policy.profiles.is_none().then(|| "everyone".to_owned()));
        names.extend(
            audience
                .exceptions()
                .iter()
                .map(|id| format!("exception {id}")),
        );
        if !names.is_empty() {
            mixes.insert(names.join(" + "), (audience, machines));
        }
    }
    mixes
}

fn rows(filter: &Filter, revision: u64, loads: &[Load<'_>]) -> Table {
    let (profile, server, tokens) = (
        column::text("profile"),
        column::text("server"),
        column::number("tokens"),
    );
    let (whole, over) = (column::number("profile_tokens"), column::flag("over_limit"));
    let shares = || {
        loads
            .iter()
            .flat_map(|load| load.servers.iter().map(move |share| (load, share)))
    };
    match filter.by {
        Breakdown::Profile => {
            let [machines, servers, tools] = ["machines", "servers", "tools"].map(column::number);
            let columns = [
                profile,
                machines,
                servers,
                tools,
                tokens,
                over,
                column::list("unknown"),
            ];
            Table::new(filter, revision, columns, loads, |load| {
                [
                    json!(load.name),
                    json!(load.machines),
                    json!(load.servers.len()),
                    json!(load.servers.iter().map(|it| it.tools.len()).sum::<usize>()),
                    json!(load.servers.iter().filter_map(|it| it.tokens).sum::<u64>()),
                    json!(load.is_over(filter)),
                    json!(Vec::from_iter(load.unknown())),
                ]
            })
        }
        Breakdown::Server => {
            let columns = [profile, whole, over, server, tokens, column::list("tools")];
            Table::new(
                filter,
                revision,
                columns,
                &Vec::from_iter(shares()),
                |(load, share)| {
                    let tools = share
                        .tools
                        .iter()
                        .map(|(tool, tokens)| format!("{tool} {tokens}"));
                    let tools = tools.chain(
                        share
                            .tokens
                            .is_none()
                            .then(|| "unknown: no lock".to_owned()),
                    );
                    [
                        json!(load.name),
                        json!(load.tokens),
                        json!(load.is_over(filter)),
                        json!(share.server),
                        json!(share.tokens),
                        json!(Vec::from_iter(tools)),
                    ]
                },
            )
        }
        Breakdown::Tool => {
            let tools = shares().flat_map(|(load, share)| {
                let tools = share
                    .tools
                    .iter()
                    .map(Some)
                    .chain(share.tokens.is_none().then_some(None));
                tools.map(move |tool| (load, share.server, tool))
            });
            let columns = [profile, whole, over, server, column::text("tool"), tokens];
            Table::new(
                filter,
                revision,
                columns,
                &Vec::from_iter(tools),
                |(load, server, tool)| {
                    [
                        json!(load.name),
                        json!(load.tokens),
                        json!(load.is_over(filter)),
                        json!(server),
                        json!(tool.map(|(name, _)| name)),
                        json!(tool.map(|(_, tokens)| tokens)),
                    ]
                },
            )
        }
    }
}

impl<'a> Load<'a> {
    fn is_over(&self, filter: &Filter) -> Option<bool> {
        filter.max_tokens.map(|limit| self.tokens > limit)
    }

    fn unknown(&self) -> impl Iterator<Item = &'a ServerName> {
        let unknown = self.servers.iter().filter(|share| share.tokens.is_none());
        unknown.map(|share| share.server)
    }
}

impl FromStr for Breakdown {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        match text.to_lowercase().as_str() {
            "profile" => Ok(Self::Profile),
            "server" => Ok(Self::Server),
            "tool" => Ok(Self::Tool),
            _ => Err("`by` is `profile`, `server` or `tool`".to_owned()),
        }
    }
}
