//! What a change does to one device.

use std::collections::BTreeSet;

use super::{Holdings, Trifecta};
use crate::{Audience, Directory, Mode, Policy, ServerName, Settings};

/// What a device has before and after a change.
#[derive(Debug)]
pub struct Effect<'a> {
    before: Holdings<'a>,
    after: Holdings<'a>,
    /// Whether its mode, its other settings, its guards, its commands or where it may develop change.
    changes_terms: bool,
}

type Side<'a, 'b> = (&'a Policy, &'b Directory, &'b Audience);

impl<'a> Effect<'a> {
    /// Each side is a revision, and the device's audience in it.
    pub fn new(before: Side<'a, '_>, after: Side<'a, '_>, now: u64) -> Self {
        let terms = |(policy, _, audience): Side<'a, '_>| {
            let settings = Settings {
                mode: Mode::Enforce,
                // The registry alone heeds these.
                approvals: 0,
                public_catalog: None,
                ..policy.settings.clone()
            };
            let profiles = policy.matching(audience);
            let develop = || profiles.iter().map(|(_, profile)| &profile.develop);
            let paths = BTreeSet::from_iter(develop().flat_map(|it| it.paths.iter().cloned()));
            let develop = (paths, develop().any(|it| it.loopback));
            (
                settings,
                policy.mode_of(audience).0,
                &policy.guards,
                &policy.commands,
                develop,
            )
        };
        Self {
            changes_terms: terms(before) != terms(after),
            before: before.0.holdings(before.1, before.2, now),
            after: after.0.holdings(after.1, after.2, now),
        }
    }

    /// Whether the device would run, allow or refuse anything otherwise.
    pub fn touches(&self) -> bool {
        let mut pairs = self.before.values().zip(self.after.values());
        self.changes_terms
            || !self.before.keys().eq(self.after.keys())
            || pairs.any(|(before, after)| !before.acts_like(after))
    }

    /// The servers of which it may lose a tool.
    pub fn narrowed(&self) -> impl Iterator<Item = &'a ServerName> {
        let narrowed = self.before.iter().filter(|(name, before)| {
            // No tool has the empty name, so it stands for the unlisted ones that audit mode lets through.
            let listed = before.server().tools.keys().map(String::as_str);
            listed.chain([""]).any(|tool| self.loses(name, tool))
                || !self.after.contains_key(**name)
        });
        narrowed.map(|(name, _)| *name)
    }

    /// Whether a call that goes through now would no longer.
    pub fn loses(&self, server: &ServerName, tool: &str) -> bool {
        let allows = |side: &Holdings<'_>| side.get(server).is_some_and(|it| it.allows(tool));
        allows(&self.before) && !allows(&self.after)
    }

    /// The trifecta that it would have, if it has none now.
    pub fn completed_trifecta(&self) -> Option<Trifecta> {
        Trifecta::of(&self.after).filter(|_| Trifecta::of(&self.before).is_none())
    }
}
