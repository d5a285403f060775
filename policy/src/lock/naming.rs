//! Moves a policy between a document, which holds its locks whole, and the form that is stored and
//! compared, in which each entry names its lock by digest.

use std::collections::HashMap;

use super::{Lock, LockFile, Pin};
use crate::{Digest, Policy, Problem, Problems, Server};

impl Policy {
    /// Takes `locks` out, leaving each entry with its lock's digest, and gives the blobs. Without
    /// `locks`, an entry keeps the lock that it has in `current`.
    pub fn name_locks(&mut self, current: &Self) -> HashMap<Digest, Vec<u8>> {
        let (locks, mut blobs) = (self.locks.take(), HashMap::new());
        for (name, server) in &mut self.servers {
            let Some(locks) = &locks else {
                server.keep_lock_of(current.servers.get(name));
                continue;
            };
            server.launch.lock = locks.get(name, &server.launch).map(|lock| {
                let blob = lock.blob();
                let digest = Digest::of(&blob);
                blobs.insert(digest, blob);
                digest
            });
        }
        blobs
    }

    /// The digest of each entry's lock. Entries that share one repeat it.
    pub fn named_locks(&self) -> impl Iterator<Item = Digest> {
        let servers = self.servers.values();
        servers.filter_map(|server| server.launch.lock)
    }

    /// Undoes [`Policy::name_locks`], with each lock from `find`.
    pub fn spell_out_locks<E>(
        &mut self,
        mut find: impl FnMut(Digest) -> Result<Lock, E>,
    ) -> Result<(), E> {
        for (name, server) in &mut self.servers {
            if let Some(digest) = server.launch.lock.take() {
                let locks = self.locks.get_or_insert_with(LockFile::default);
                locks.servers.insert(name.clone(), vec![find(digest)?]);
            }
        }
        Ok(())
    }

    /// Refuses the entries that name no lock, if the settings require one.
    pub fn check_required_locks(&self) -> Result<(), Problems> {
        let unlocked = self
            .servers
            .iter()
            .filter(|(_, server)| !server.launch.is_connector())
            .filter(|(_, server)| self.settings.require_locks && server.launch.lock.is_none());
        Problems::check(unlocked.map(|(name, server)| Problem {
            path: format!("servers.{name}"),
            line: None,
            message: format!(
                "{} has no lock, and `require_locks` is on; run `roster policy lock`, then apply the policy with its lock file",
                server.launch
            ),
        }))
    }
}

impl Server {
    /// Takes over the lock of `earlier`, the entry that this one replaces, if the pin is the same.
    pub fn keep_lock_of(&mut self, earlier: Option<&Self>) {
        self.launch.lock = earlier.and_then(|Self { launch, .. }| {
            let is_same_pin = |_: &Digest| Pin::of(launch) == Pin::of(&self.launch);
            launch.lock.filter(is_same_pin)
        });
    }
}
