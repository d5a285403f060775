//! Moves a policy between a document, which holds its locks whole, and the form that is stored and
//! compared, in which each pin names its lock by digest.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
};

use super::{Lock, LockFile, Pin};
use crate::{Digest, Launch, Policy, Problem, Problems, ServerName};

impl Policy {
    /// Every pin once: each server's own, and then those that profiles give it. A connector has none.
    pub fn pins(&self) -> impl Iterator<Item = (&ServerName, Cow<'_, Launch>)> {
        let mut canaries: HashMap<&ServerName, BTreeMap<&String, Option<Digest>>> = HashMap::new();
        let profiles = self.profiles.iter().flat_map(BTreeMap::values);
        for (name, grant) in profiles.flat_map(|profile| &profile.servers) {
            if let Some(version) = &grant.version {
                let versions = canaries.entry(name).or_default();
                versions.insert(version, grant.lock);
            }
        }
        let pinned = self
            .servers
            .iter()
            .filter(|(_, server)| !server.launch.is_connector());
        pinned.flat_map(move |(name, server)| {
            let (own, others) = (&server.launch, canaries.remove(name).unwrap_or_default());
            let others = others
                .into_iter()
                .filter(|(version, _)| **version != own.version)
                .map(|(version, lock)| Launch {
                    version: version.clone(),
                    lock,
                    ..own.clone()
                });
            let launches = [Cow::Borrowed(own)].into_iter();
            launches
                .chain(others.map(Cow::Owned))
                .map(move |launch| (name, launch))
        })
    }

    /// Takes `locks` out, leaving each pin with its lock's digest, and gives the blobs. Without
    /// `locks`, a pin keeps the lock that it has in `current`.
    pub fn name_locks(&mut self, current: &Self) -> HashMap<Digest, Vec<u8>> {
        let (locks, mut blobs) = (self.locks.take(), HashMap::new());
        let earlier: HashMap<_, _> = current
            .pins()
            .filter(|(_, launch)| locks.is_none() && launch.lock.is_some())
            .map(|(name, launch)| ((name, launch.version.clone()), launch))
            .collect();
        let named = self.pins().filter_map(|(name, launch)| {
            let digest = match &locks {
                Some(locks) => {
                    let blob = locks.get(name, &launch)?.blob();
                    let digest = Digest::of(&blob);
                    blobs.insert(digest, blob);
                    digest
                }
                None => {
                    let old = earlier.get(&(name, launch.version.clone()))?;
                    old.lock.filter(|_| Pin::of(old) == Pin::of(&launch))?
                }
            };
            Some(((name.clone(), launch.version.clone()), digest))
        });
        let named: HashMap<_, _> = named.collect();
        self.set_locks(|name, version| named.get(&(name.clone(), version.to_owned())).copied());
        blobs
    }

    /// The digest of each pin's lock. Pins that share one repeat it.
    pub fn named_locks(&self) -> impl Iterator<Item = Digest> {
        self.pins().filter_map(|(_, launch)| launch.lock)
    }

    /// Undoes [`Policy::name_locks`], with each lock from `find`.
    pub fn spell_out_locks<E>(
        &mut self,
        mut find: impl FnMut(Digest) -> Result<Lock, E>,
    ) -> Result<(), E> {
        let mut file = LockFile::default();
        for (name, launch) in self.pins() {
            if let Some(digest) = launch.lock {
                let locks = file.servers.entry(name.clone()).or_default();
                locks.push(find(digest)?);
            }
        }
        self.set_locks(|_, _| None);
        if !file.servers.is_empty() {
            self.locks = Some(file);
        }
        Ok(())
    }

    /// Refuses the pins that name no lock, if the settings require one.
    pub fn check_required_locks(&self) -> Result<(), Problems> {
        let unlocked = self
            .pins()
            .filter(|(_, launch)| self.settings.require_locks && launch.lock.is_none());
        Problems::check(unlocked.map(|(name, launch)| Problem {
            path: format!("servers.{name}"),
            line: None,
            message: format!(
                "{launch} has no lock, and `require_locks` is on; run `roster policy lock`, then apply the policy with its lock file",
            ),
        }))
    }

    fn set_locks(&mut self, lock_of: impl Fn(&ServerName, &str) -> Option<Digest>) {
        for (name, server) in &mut self.servers {
            server.launch.lock = lock_of(name, &server.launch.version);
        }
        let profiles = self.profiles.iter_mut().flat_map(BTreeMap::values_mut);
        for (name, grant) in profiles.flat_map(|profile| &mut profile.servers) {
            let version = grant.version.as_ref();
            grant.lock = version.and_then(|version| lock_of(name, version));
        }
    }
}
