//! Keeps the store in step with the policy after a sync: fetches ahead for the servers that this
//! machine uses, and prunes what nothing needs.

use std::fs;

use mcp_roster_policy::{Blocks, Launch, ServerName, VerifiedPolicy};

use super::{
    background,
    store::{self, Slot},
};
use crate::{
    clock::{self, Millis, SECOND},
    home::{self, Home},
    sync::{Replica, locks},
};

/// A server that has not run for this long is installed when it is next started.
const REMEMBERED_FOR: Millis = 30 * 86_400 * SECOND;
/// A use this soon after the last is not noted, which spares most launches a write.
const NOTED_EVERY: Millis = 3_600 * SECOND;

/// What [`tend`] did.
#[derive(Default)]
pub struct Tended {
    /// The servers that are now being fetched in the background.
    pub fetching: Vec<ServerName>,
    pub pruned: usize,
}

/// Notes that this machine uses `name`. Failing to costs only a later wait.
pub fn note_use(home: &Home, name: &ServerName) {
    let now = clock::now().wall;
    let is_noted = last_use(home, name.as_str()).is_some_and(|at| now.abs_diff(at) < NOTED_EVERY);
    if !is_noted && home::create_dir(&home.used()).is_ok() {
        let _ = fs::write(home.used().join(name.as_str()), now.to_string());
    }
}

/// Does both jobs, without waiting for the network. The caller looks after `own` itself.
pub fn tend(home: &Home, own: &[ServerName]) -> Tended {
    home.sweep();
    let (replica, now) = (Replica::load(home), clock::now().wall);
    let Ok(policy) = replica.standing().current(now) else {
        return Tended::default();
    };
    let used: Vec<(ServerName, Launch)> = used(home, now)
        .filter_map(|name| {
            policy
                .server_at(&name, now / SECOND)
                .ok()
                .map(|server| (name, server.launch))
        })
        .filter(|(_, launch)| replica.standing().block_in_install(launch).is_none())
        .collect();
    let mut fetching: Vec<ServerName> = used
        .iter()
        .filter(|(name, launch)| !own.contains(name) && needs_fetching(home, launch))
        .map(|(name, _)| name.clone())
        .collect();
    if !fetching.is_empty() && background::start(&fetching).is_err() {
        fetching.clear();
    }
    let pruned = remove_blocked(home, policy.blocks())
        + prune(
            home,
            policy,
            now,
            used.into_iter().map(|(_, launch)| launch),
        );
    Tended { fetching, pruned }
}

/// Removes the installs that hold something blocked, unless a server still runs from them.
fn remove_blocked(home: &Home, blocks: &Blocks) -> usize {
    let is_removed = |slot: &Slot| {
        let blocked = slot.contents().filter(|all| blocks.find_in(all).is_some());
        blocked.is_some_and(|contents| {
            // Without the record, the next launch finds out again by resolving.
            let _ = slot.remember_blocked(&contents);
            slot.prune()
        })
    };
    let slots = Slot::all(home)
        .into_iter()
        .take_while(|_| !blocks.is_empty());
    slots.filter(is_removed).count()
}

/// Whether `launch` can start with no download.
pub fn is_on_hand(home: &Home, launch: &Launch) -> bool {
    known_slot(home, launch).is_some_and(|slot| !store::takes(&launch.source) || slot.is_filled())
}

fn needs_fetching(home: &Home, launch: &Launch) -> bool {
    !is_on_hand(home, launch)
        && !known_slot(home, launch).is_some_and(|slot| slot.is_being_filled())
}

fn prune(
    home: &Home,
    policy: &VerifiedPolicy,
    now: Millis,
    likely: impl Iterator<Item = Launch>,
) -> usize {
    let (mut slots, mut cached) = (Slot::all(home), locks::cached_digests(home));
    // The used servers usually account for everything, which spares parsing every entry.
    let entries = policy
        .servers_at(now / SECOND)
        .filter_map(|(_, server)| server.ok());
    let mut launches = likely.chain(entries.map(|server| server.launch));
    while !(slots.is_empty() && cached.is_empty())
        && let Some(launch) = launches.next()
    {
        // A lock that is not here yet may have the tree of any install of its pin.
        let needed = known_slot(home, &launch)
            .map_or_else(|| store::pin_name(&launch), |slot| slot.name().to_owned());
        slots.retain(|slot| !slot.name().starts_with(&needed));
        cached.retain(|digest| Some(*digest) != launch.lock);
    }
    // A server that still runs has its lock in memory.
    cached
        .into_iter()
        .for_each(|digest| locks::forget(home, digest));
    slots.into_iter().filter(Slot::prune).count()
}

/// None while its lock is not on this machine.
pub(super) fn known_slot(home: &Home, launch: &Launch) -> Option<Slot> {
    let lock = match launch.lock {
        Some(digest) => Some(locks::cached(home, digest)?),
        None => None,
    };
    Some(Slot::of(home, launch, lock.as_ref()))
}

fn used(home: &Home, now: Millis) -> impl Iterator<Item = ServerName> {
    let is_recent = move |name: &String| {
        last_use(home, name).is_some_and(|at| now.saturating_sub(at) < REMEMBERED_FOR)
    };
    let names = home::names_in(&home.used()).into_iter().filter(is_recent);
    names.filter_map(|name| name.parse().ok())
}

fn last_use(home: &Home, name: &str) -> Option<Millis> {
    let text = fs::read_to_string(home.used().join(name)).ok()?;
    text.parse().ok()
}
