//! Writes an audience's effective policy.

use std::borrow::Cow;

use serde::Serialize;

use super::{BlockList, CommandList, Entry, FORMAT, Header, Refusal};
use crate::{
    Audience, Blocks, Decision, Develop, Directory, Entitlement, Overrides, Policy, Rule, Server,
    ServerName, Source, Subject,
};

/// The time at which every exception has lapsed.
const NO_EXCEPTIONS: u64 = u64::MAX;

impl Policy {
    /// The blob for a device in no group, where there are no blocks and no exceptions.
    pub fn effective(&self) -> Vec<u8> {
        let directory = Directory::new(self, &Overrides::default(), |_| None);
        self.effective_for(&directory, &directory.audience(&Subject::default(), 0))
    }

    /// The blob that the devices of `audience` download. The same input always gives the same bytes.
    pub fn effective_for(&self, directory: &Directory, audience: &Audience) -> Vec<u8> {
        let (mut blob, mut refusals) = (Vec::new(), Vec::new());
        push_line(&mut blob, &self.header(directory, audience));
        for (name, entitlement) in self.entitlements(directory, audience) {
            match Entry::of(name, &entitlement, &directory.blocks) {
                Some(entry) => push_line(&mut blob, &entry),
                None => {
                    let (refused, rules) = (name.clone(), entitlement.rules);
                    push_line(&mut refusals, &Refusal { refused, rules });
                }
            }
        }
        blob.append(&mut refusals);
        if !directory.blocks.is_empty() {
            let blocks = directory.overrides.blocks.values().collect();
            push_line(&mut blob, &BlockList { blocks });
        }
        if !self.commands.is_empty() && !audience.revoked {
            let commands = &self.commands;
            push_line(&mut blob, &CommandList { commands });
        }
        blob
    }

    fn header(&self, directory: &Directory, audience: &Audience) -> Header {
        let (mut settings, profiles) = (self.settings.clone(), self.matching(audience));
        let (mode, mode_set_by) = self.mode_of(audience);
        settings.mode = mode;
        // It is the registry's alone, and may name a profile that is not this machine's.
        settings.public_catalog = None;
        let mirrored = settings.npm_registry.is_some() || settings.pypi_index.is_some();
        let requires = used([
            ("mirrors", mirrored),
            ("lock", settings.require_locks),
            ("guards", !self.guards.is_empty()),
        ]);
        let guards = (!self.guards.is_empty()).then(|| {
            serde_json::value::to_raw_value(&self.guards).expect("the model has only text keys")
        });
        let mut develop = Develop::default();
        for (_, profile) in &profiles {
            develop.paths.extend(profile.develop.paths.iter().cloned());
            develop.loopback |= profile.develop.loopback;
        }
        let names = profiles.iter().map(|(name, _)| (*name).clone());
        let exceptions = directory.exceptions(audience);
        Header {
            format: FORMAT,
            requires,
            settings,
            guards,
            revoked: audience.revoked,
            profiles: self.profiles.is_some().then(|| names.collect()),
            mode_set_by: mode_set_by.cloned(),
            develop,
            exceptions: exceptions
                .map(|(id, one)| (id.clone(), one.clone()))
                .collect(),
        }
    }
}

impl<'a> Entry<&'a ServerName, Cow<'a, Server>> {
    /// None if the server is not granted even while every exception holds.
    fn of(name: &'a ServerName, entitlement: &'a Entitlement<'_>, blocks: &Blocks) -> Option<Self> {
        let whole = entitlement
            .server
            .as_deref()
            .filter(|_| entitlement.is_granted(0))?;
        let server = entitlement.narrowed(NO_EXCEPTIONS)?;
        let mut requires = requirements(whole);
        requires.extend(used([
            ("blocks", blocks.may_hide_in(&whole.launch)),
            ("exceptions", !entitlement.is_granted(NO_EXCEPTIONS)),
        ]));
        let tools = whole.tools.iter().zip(server.tools.values());
        let withheld = tools
            .filter(|((_, rule), narrowed)| rule.decision != narrowed.decision)
            .map(|((tool, rule), _)| (tool.clone(), rule.decision))
            .collect();
        Some(Self {
            name,
            requires,
            server,
            rules: match &entitlement.rules[..] {
                [Rule::Everyone] => Vec::new(),
                rules => rules.to_vec(),
            },
            withheld,
            pinned_by: entitlement.pinned_by.clone(),
        })
    }
}

fn requirements(server: &Server) -> Vec<String> {
    let (source, git, sha256) = match &server.launch.source {
        Source::Npm(npm) => ("npm", npm.git.is_some(), false),
        Source::Pypi(pypi) => ("pypi", pypi.git.is_some(), false),
        Source::Command(command) => ("command", false, command.sha256.is_some()),
        Source::Oci(_) => ("oci", false, false),
        Source::Url(_) => ("url", false, false),
        Source::Connector(_) => ("connector", false, false),
    };
    let features = [
        (source, true),
        ("git", git),
        ("sha256", sha256),
        ("lock", server.launch.lock.is_some()),
        (
            "ask",
            server
                .tools
                .values()
                .any(|rule| rule.decision == Decision::Ask),
        ),
        (
            "arguments",
            server.tools.values().any(|rule| !rule.arguments.is_empty()),
        ),
    ];
    used(features)
}

fn used(features: impl IntoIterator<Item = (&'static str, bool)>) -> Vec<String> {
    features
        .into_iter()
        .filter(|(_, used)| *used)
        .map(|(feature, _)| feature.to_owned())
        .collect()
}

fn push_line(blob: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *blob, value).expect("the model has only text keys");
    blob.push(b'\n');
}
