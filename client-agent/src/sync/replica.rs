//! One process's copy of the machine's standing, kept in step with the files that all share.
//!
//! Memory comes first: what was verified stays in force if the disk is full or its files are damaged.

use std::{sync::Arc, thread, time::Duration};

use mcp_roster_platform::lock::{self, FileLock};
use mcp_roster_policy::VerifiedPolicy;

use super::{
    Device, Standing, cache,
    fetch::{Fetch, Fetched, Outcome, Setback},
    journal::{Claim, Failure, Journal, SUSPENDED},
    schedule::{self, GRACE, POLL, Role, Step},
};
use crate::{
    clock::{self, Millis, SECOND},
    error::{Error, Result},
    home::{self, Home},
    registry::{Fault, Registry},
};

/// The longest that a launch waits for the registry.
pub const LAUNCH_WAIT: Duration = Duration::from_secs(2);

pub struct Replica {
    home: Home,
    standing: Standing,
    /// The journal as last read or written, to tell another process's news from our own stale file.
    journal_on_disk: Option<Journal>,
    /// The same for the enrolment, whose newer key stays in force if it cannot be saved.
    device_on_disk: Result<Device>,
    registry: Option<Registry>,
}

impl Replica {
    pub fn load(home: &Home) -> Self {
        let standing = standing_of(home, Device::load(home));
        let mut replica = Self {
            home: home.clone(),
            device_on_disk: standing.device.clone(),
            standing,
            journal_on_disk: None,
            registry: None,
        };
        replica.reload();
        replica
    }

    pub fn standing(&self) -> &Standing {
        &self.standing
    }

    /// Whether another process's long poll proves the cache current.
    pub fn is_proven_current(&self) -> bool {
        schedule::poll_proves_current(&self.standing, clock::now().wall)
            && lock::is_held(self.home.sync_lock()).unwrap_or(false)
    }

    /// Syncs now.
    pub async fn sync(&mut self) -> Result<()> {
        let url = self.standing.device.clone()?.url;
        let outcome = self.fetch()(false).await;
        self.record(outcome);
        match (&self.standing.journal.failure, &self.standing.disk_fault) {
            (Some(failure), _) if failure.refused => Err(Error::failure(format_args!(
                "refused the answer from {url}: {}",
                failure.cause
            ))
            .hint("tell your admin; nothing was changed")),
            (Some(failure), _) if failure.suspended => Err(Error::failure(format_args!(
                "the registry at {url} has suspended leases: {SUSPENDED}"
            ))
            .hint("tell your admin; `roster status` says how long the cached policy holds")),
            (Some(failure), _) if failure.rejected => Err(Error::failure(format_args!(
                "the registry at {url} gives this machine no lease: {}",
                failure.cause
            ))
            .hint("if that does not help, tell your admin; `roster status` says how long the cached policy holds")),
            (Some(failure), _) => Err(Error::failure(format_args!(
                "the registry at {url} is unreachable: {}",
                failure.cause
            ))
            .hint(
                "check the network or VPN; `roster status` says how long the cached policy holds",
            )),
            (None, Some(fault)) => {
                Err(Error::failure(fault).hint("free some space or mend the folder's permissions"))
            }
            (None, None) => Ok(()),
        }
    }

    /// Syncs as a launch does: briefly, and only if nothing proves the cache current. A failure
    /// shows in the standing.
    pub async fn freshen(&mut self) {
        if self.standing.device.is_ok() && !self.is_proven_current() {
            let late = || Err(Fault::Network("it did not answer in time".to_owned()).into());
            let outcome = tokio::time::timeout(LAUNCH_WAIT, self.fetch()(false)).await;
            self.record(outcome.unwrap_or_else(|_| late()));
        }
    }

    /// Takes in what other processes wrote. True if the machine has enrolled anew.
    pub(super) fn reload(&mut self) -> bool {
        let device = Device::load(&self.home);
        let reenrolled = match (&device, &self.standing.device) {
            (Ok(saved), Ok(held)) => !saved.is_same_enrolment(held),
            (saved, held) => saved != held,
        };
        if reenrolled {
            self.standing = standing_of(&self.home, device.clone());
            (self.journal_on_disk, self.registry) = (None, None);
        } else if device != self.device_on_disk {
            (self.standing.device, self.registry) = (device.clone(), None);
        }
        self.device_on_disk = device;
        let Ok(trust) = self
            .standing
            .device
            .as_ref()
            .map(|device| device.trust.clone())
        else {
            return reenrolled;
        };

        // The journal is read first and written last, so a cache is never older than its floor.
        let journal = home::read_record::<Journal>(&self.home.journal())
            .ok()
            .flatten();
        if let Some(journal) =
            journal.filter(|journal| Some(journal) != self.journal_on_disk.as_ref())
        {
            let newest = journal
                .newest_lease
                .as_ref()
                .filter(|token| Some(*token) != self.standing.journal.newest_lease.as_ref());
            if let Some(lease) =
                newest.and_then(|token| trust.reopen(token, self.standing.floor).ok())
            {
                self.standing.floor = Some(lease.claims().position);
            }
            self.journal_on_disk = Some(journal.clone());
            self.standing.journal = journal;
        }
        if !self
            .standing
            .policy
            .as_ref()
            .is_some_and(|held| cache::holds(&self.home, held.lease().token()))
        {
            match cache::load(&self.home, &trust, self.standing.floor) {
                // After a failed save, the file holds an older lease at the same position.
                Ok(Some(policy)) if self.standing.disk_fault.is_none() || self.is_news(&policy) => {
                    self.hold(policy);
                    self.standing.cache_fault = None;
                }
                Err(fault) if self.standing.disk_fault.is_none() => {
                    self.standing.cache_fault = Some(fault.message)
                }
                _ => {}
            }
        }
        reenrolled
    }

    /// Prepares a sync that borrows nothing. Its argument says whether to long-poll.
    pub(super) fn fetch(&mut self) -> impl AsyncFnOnce(bool) -> Outcome + use<> {
        let fetch = self.standing.device.clone().and_then(|device| {
            let registry = self.registry.take().map_or_else(|| device.registry(), Ok)?;
            self.registry = Some(registry.clone());
            Ok(Fetch {
                registry,
                device,
                held: self.standing.policy.clone(),
                floor: self.standing.floor,
            })
        });
        async move |long_poll| {
            fetch
                .map_err(|error| Fault::Network(error.message))?
                .run(long_poll)
                .await
        }
    }

    /// Drops the connections, which a sleep leaves dead.
    pub(super) fn reconnect(&mut self) {
        self.registry = None;
    }

    /// The next step. If it is a sync, the others are told, so that only one process takes it.
    pub(super) fn claim_next(&mut self, role: Role) -> Step {
        let step = schedule::next(&self.standing, role, clock::now().wall);
        if matches!(step, Step::RestUntil(_)) {
            return step;
        }
        let _lock = self.lock_for_writing();
        self.reload();
        let now = clock::now().wall;
        let step = schedule::next(&self.standing, role, now);
        if !matches!(step, Step::RestUntil(_)) {
            let long_poll = step == Step::LongPoll;
            let until = now + GRACE + if long_poll { POLL } else { GRACE };
            self.standing.journal.claim = Some(Claim {
                owner: role.id,
                until,
                long_poll,
            });
            self.save_journal();
        }
        step
    }

    /// Whether `outcome` changes nothing but the time of the last sync, under a lease that holds.
    pub(super) fn is_confirmed_by(&self, outcome: &Outcome) -> bool {
        let is_same = |fetched: &Fetched| fetched.policy.is_none() && fetched.renewed.is_none();
        outcome.as_ref().is_ok_and(is_same)
            && self.standing.journal.failure.is_none()
            && !self.standing.is_behind()
            && self.standing.current(clock::now().wall).is_ok()
    }

    /// Applies a sync's outcome, on disk and in memory.
    pub(super) fn record(&mut self, outcome: Outcome) {
        let _lock = self.lock_for_writing();
        if self.reload() {
            return;
        }
        let now = clock::now().wall;
        match outcome.and_then(|fetched| self.take_in(fetched)) {
            Ok(fetched) => {
                // Another process may have accepted a later lease while this one was on its way.
                if let Some(policy) = fetched
                    .filter(|policy| Some(policy.lease().claims().position) >= self.standing.floor)
                {
                    self.standing.journal.skew =
                        now as i64 - (policy.lease().claims().issued_at * SECOND) as i64;
                    self.hold(policy);
                }
                self.save_cache();
                self.standing.journal.synced_at = Some(now);
                self.standing.journal.failure = None;
            }
            Err(setback) => {
                self.standing.journal.failure =
                    Some(failure(self.standing.journal.failure.take(), setback, now))
            }
        }
        self.save_journal();
    }

    /// Moves on to a renewed key or CA, unless another process has meanwhile moved further.
    fn take_in(&mut self, fetched: Fetched) -> Result<Option<VerifiedPolicy>, Setback> {
        let Ok(device) = &mut self.standing.device else {
            return Ok(None);
        };
        let held = device.trust.key.fingerprint();
        if let Some(renewed) = fetched.renewed.filter(|it| it.trust.descends_from(held)) {
            (device.trust, device.ca) = (renewed.trust, renewed.ca);
            (device.user, device.groups) = (renewed.user, renewed.groups);
            self.registry = None;
        }
        if let Some(policy) = &fetched.policy {
            device.trust.verify(policy.lease().token(), None)?;
        }
        Ok(fetched.policy)
    }

    /// Before the cache, or no other process could open a lease under the new key.
    fn save_device(&mut self) -> Result<()> {
        if let Ok(device) = &self.standing.device
            && self.standing.device != self.device_on_disk
        {
            home::write_record(&self.home.device(), device)?;
            self.device_on_disk = Ok(device.clone());
        }
        Ok(())
    }

    fn is_news(&self, policy: &VerifiedPolicy) -> bool {
        let order = |policy: &VerifiedPolicy| {
            (
                policy.lease().claims().position,
                policy.lease().claims().issued_at,
            )
        };
        self.standing.policy.as_deref().map(order) < Some(order(policy))
    }

    fn hold(&mut self, policy: VerifiedPolicy) {
        self.standing.floor = Some(policy.lease().claims().position);
        self.standing.policy = Some(Arc::new(policy));
    }

    fn save_cache(&mut self) {
        if let Err(error) = self.save_device() {
            self.standing.disk_fault = Some(error.message);
            return;
        }
        let Some(policy) = self
            .standing
            .policy
            .clone()
            .filter(|_| !self.standing.is_behind())
        else {
            return;
        };
        self.standing.journal.newest_lease = Some(policy.lease().token().to_owned());
        if !cache::holds(&self.home, policy.lease().token()) || self.standing.cache_fault.is_some()
        {
            self.standing.disk_fault = cache::save(&self.home, &policy)
                .err()
                .map(|error| error.message);
        } else {
            self.standing.disk_fault = None;
        }
        self.standing.cache_fault = None;
    }

    /// Without the file each process syncs for itself, so a failure here costs only traffic.
    fn save_journal(&mut self) {
        if home::write_record(&self.home.journal(), &self.standing.journal).is_ok() {
            self.journal_on_disk = Some(self.standing.journal.clone());
        }
    }

    /// Gives up after a moment, since a suspended process may hold the lock for ever. Every write
    /// is atomic and every read verified, so going on without it risks only another sync.
    fn lock_for_writing(&self) -> Option<FileLock> {
        for _ in 0..100 {
            match FileLock::try_acquire(self.home.write_lock()) {
                Ok(None) => thread::sleep(Duration::from_millis(3)),
                other => return other.ok().flatten(),
            }
        }
        None
    }
}

fn standing_of(home: &Home, device: Result<Device>) -> Standing {
    Standing {
        home: Some(home.clone()),
        ..Standing::new(device)
    }
}

fn failure(earlier: Option<Failure>, setback: Setback, now: Millis) -> Failure {
    let (since, count) = earlier.map_or((now, 1), |failure| {
        (failure.since.min(now), failure.count.saturating_add(1))
    });
    let suspended = matches!(&setback, Setback::Unreachable(fault) if fault.is_suspension());
    let rejection = match &setback {
        Setback::Unreachable(fault) => fault.rejection().map(str::to_owned),
        Setback::Refused(_) => None,
    };
    let rejected = rejection.is_some();
    let (cause, refused, retry_after) = match setback {
        Setback::Refused(error) => (error.to_string(), true, None),
        Setback::Unreachable(ref fault @ Fault::Status { retry_after, .. }) => {
            (fault.to_string(), false, retry_after)
        }
        Setback::Unreachable(fault) => (fault.to_string(), false, None),
    };
    let cause = rejection.unwrap_or(cause).chars().take(500).collect();
    Failure {
        since,
        count,
        cause,
        refused,
        suspended,
        rejected,
        retry_at: now + schedule::backoff(count, retry_after, fastrand::f64()),
    }
}
