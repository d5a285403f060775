//! The tools that a headless run may call unasked, by the names that a host gives them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Export, ExportError, Options, catalogue, choose, listed, naming};
use crate::{Decision, Directory, Overrides, Policy, Server, ServerName, Source};

/// From a server's key and a tool. None if the host's list cannot hold that name.
type Naming = fn(&str, &str) -> Option<String>;

const HOSTS: [(&str, Naming); 5] = [
    ("claude-code", |key, tool| {
        Some(naming::claude_code(key, tool))
    }),
    ("codex", |key, tool| Some(naming::codex(key, tool))),
    ("copilot", |key, tool| {
        (![key, tool].concat().contains([',', '(', ')'])).then(|| format!("{key}({tool})"))
    }),
    ("gemini", |key, tool| Some(naming::gemini(key, tool))),
    ("opencode", |key, tool| Some(naming::opencode(key, tool))),
];

pub fn render(policy: &Policy, options: &Options) -> Result<Export, ExportError> {
    let host = options.host.as_deref().unwrap_or("claude-code");
    let name_of = choose("host", host, &HOSTS)?;
    let has_accounts = host.trim().eq_ignore_ascii_case("claude-code");
    let (mut names, mut asking, mut unnamed) = (BTreeSet::new(), Vec::new(), Vec::new());
    let granted = options
        .profile
        .as_deref()
        .map(|names| granted(policy, names))
        .transpose()?;
    for (server, entry) in granted.as_ref().unwrap_or(&policy.servers) {
        let keys = match &entry.launch.source {
            Source::Connector(connector) => {
                // The policy does not say whether it is built in or the account's, and the hook takes either.
                let of_account = (has_accounts && !connector.name.starts_with("claude.ai"))
                    .then(|| naming::of_claude_account(&connector.name));
                Vec::from_iter(of_account.into_iter().chain([connector.name.clone()]))
            }
            _ => vec![server.to_string()],
        };
        for (tool, rule) in &entry.tools {
            let spellings: Option<Vec<_>> = keys.iter().map(|key| name_of(key, tool)).collect();
            match (rule.decision, spellings) {
                (Decision::Allow, Some(spellings)) => names.extend(spellings),
                (Decision::Allow, None) => unnamed.push(format!("{server}/{tool}")),
                (Decision::Ask, _) => asking.push(format!("{server}/{tool}")),
                (Decision::Deny, _) => {}
            }
        }
    }
    let notes = [
        Some("the names hold where each entry's key is its name in the policy".to_owned()),
        (policy.profiles.is_some() && granted.is_none()).then(|| {
            "this is every server's tools, whoever is granted them; the option `profile` narrows it".to_owned()
        }),
        listed(asking).map(|tools| {
            format!("left out, since they ask and a headless run has nobody to answer: {tools}")
        }),
        listed(unnamed)
            .map(|tools| format!("left out, since this host's list cannot name them: {tools}")),
    ];
    Ok(Export {
        content: format!("{}\n", Vec::from_iter(names).join(",")),
        media_type: "text/plain; charset=utf-8".to_owned(),
        notes: notes.into_iter().flatten().collect(),
        ..Export::default()
    })
}

/// The servers of someone in the profiles `names`, and so also in those that apply to all.
fn granted(policy: &Policy, names: &str) -> Result<BTreeMap<ServerName, Server>, ExportError> {
    let directory = Directory::new(policy, &Overrides::default(), |_| None);
    let audience = directory.audience_of(catalogue::profiles(policy, names)?);
    let entitlements = policy.entitlements(&directory, &audience).into_iter();
    Ok(entitlements
        .filter_map(|(name, it)| Some((name.clone(), it.at(0).ok()?)))
        .collect())
}
