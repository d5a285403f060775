//! Tells cheaply that a publish has left an audience's effective policy as it was.

use std::{collections::HashMap, sync::OnceLock};

use serde::Serialize;

use super::{Audience, Directory};
use crate::{Digest, Policy, ProfileName, ServerName};

/// The digest of each part of one revision, worked out when an audience first needs it.
#[derive(Debug)]
pub(super) struct Marks {
    common: OnceLock<Digest>,
    servers: HashMap<ServerName, OnceLock<Digest>>,
    /// Each covers the servers that the profile names.
    profiles: HashMap<ProfileName, OnceLock<Digest>>,
}

impl Marks {
    pub fn new(policy: &Policy) -> Self {
        let (servers, profiles) = (policy.servers.keys(), policy.profiles.iter().flatten());
        Self {
            common: OnceLock::new(),
            servers: servers
                .map(|name| (name.clone(), OnceLock::new()))
                .collect(),
            profiles: profiles
                .map(|(name, _)| (name.clone(), OnceLock::new()))
                .collect(),
        }
    }
}

impl Policy {
    /// In any two revisions, equal fingerprints mean that [`Policy::effective_for`] gives the same bytes.
    pub fn fingerprint(&self, directory: &Directory, audience: &Audience) -> Digest {
        // Taken apart, so that a new key cannot be forgotten here.
        let Self {
            settings,
            servers,
            profiles,
            guards,
            commands,
            locks: _,
        } = self;
        let marks = &directory.marks;
        let of_server = |name: &ServerName| {
            let mark = marks.servers.get(name)?;
            Some(*mark.get_or_init(|| digest(&servers.get(name))))
        };
        let common = marks.common.get_or_init(|| {
            let for_everyone = profiles.is_none().then_some(servers);
            digest(&(
                settings,
                guards,
                commands,
                &directory.overrides.blocks,
                for_everyone,
            ))
        });
        let of_profiles = self.matching(audience).into_iter().map(|(name, profile)| {
            let denied = profile.deny.iter().map(|denied| &denied.server);
            let named = profile.servers.keys().chain(denied).map(of_server);
            let mark = || digest(&(name, profile, Vec::from_iter(named)));
            *marks.profiles[name].get_or_init(mark)
        });
        let exceptions = directory.exceptions(audience);
        let exceptions = exceptions.map(|(id, one)| (id, one, of_server(&one.server)));
        digest(&(
            common,
            audience.revoked,
            Vec::from_iter(of_profiles),
            Vec::from_iter(exceptions),
        ))
    }
}

fn digest(value: &impl Serialize) -> Digest {
    Digest::of(serde_json::to_vec(value).expect("the model has only text keys"))
}
