//! The loop with which a long-lived process follows the policy.

use std::{pin::pin, thread, time::Duration};

use mcp_roster_platform::lock::FileLock;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use super::{
    Replica, Standing,
    fetch::Outcome,
    replica::LAUNCH_WAIT,
    schedule::{self, Role, Step},
};
use crate::{clock, home::Home};

/// Timers stop during a sleep, so the wall clock is read at least this often.
const LONGEST_REST: Duration = Duration::from_secs(60);
/// How often the files are read when the system will not report changes to them.
const BLIND_REST: Duration = Duration::from_millis(400);
/// The least time between two exchanges that bring nothing new.
const PACE: Duration = Duration::from_millis(500);

pub enum Update<'a> {
    /// The standing may have changed.
    Standing(&'a Standing),
    /// The same, as the answer to a [`Nudge`].
    Refreshed(&'a Standing),
    /// This process has synced, for the first time or to a new lease.
    Synced,
    Warning(&'a str),
}

/// Tells the follower that the machine has slept. An [`Update::Refreshed`] follows within
/// [`LAUNCH_WAIT`], after a sync if one is due.
pub struct Nudge(mpsc::UnboundedSender<Signal>);

pub struct Follower {
    home: Home,
    sender: mpsc::UnboundedSender<Signal>,
    signals: mpsc::UnboundedReceiver<Signal>,
}

enum Signal {
    FilesChanged,
    Lock(FileLock),
    Woke,
}

struct Following<F> {
    follower: Follower,
    replica: Replica,
    role: Role,
    lock: Option<FileLock>,
    watcher: Option<RecommendedWatcher>,
    warnings: Vec<String>,
    /// The lease of the last [`Update::Synced`].
    synced: Option<String>,
    /// The next sync is one that callers wait for, as at launch.
    urgent: bool,
    /// A nudge awaits its answer.
    nudged: bool,
    publish: F,
}

impl Nudge {
    pub fn woke(&self) {
        let _ = self.0.send(Signal::Woke);
    }
}

impl Follower {
    pub fn new(home: &Home) -> (Self, Nudge) {
        let (sender, signals) = mpsc::unbounded_channel();
        (
            Self {
                home: home.clone(),
                sender: sender.clone(),
                signals,
            },
            Nudge(sender),
        )
    }

    /// Follows for ever. The first standing comes after the launch's sync.
    pub async fn run(self, publish: impl FnMut(Update<'_>)) {
        let replica = Replica::load(&self.home);
        let role = Role {
            id: fastrand::u32(..),
            holds_lock: false,
            jitter: fastrand::f64(),
        };
        let urgent = !replica.is_proven_current();
        let following = Following {
            follower: self,
            replica,
            role,
            lock: None,
            watcher: None,
            warnings: Vec::new(),
            synced: None,
            urgent,
            nudged: false,
            publish,
        };
        following.run().await;
    }
}

impl<F: FnMut(Update<'_>)> Following<F> {
    async fn run(mut self) {
        self.warn();
        let mut joined = None;
        loop {
            let device = self
                .replica
                .standing()
                .device
                .as_ref()
                .ok()
                .map(|device| device.trust.device.clone());
            if std::mem::take(&mut self.urgent) && device.is_some() {
                self.exchange(false, true).await;
                continue;
            }
            self.announce();
            if device.is_some() && device != joined {
                // After the launch's sync: a held lock must never vouch for an unsynced cache.
                self.join();
                joined = device;
                continue;
            }
            let step = match device {
                Some(_) => self.replica.claim_next(self.role),
                None => Step::RestUntil(u64::MAX),
            };
            // Claiming reads the files again.
            self.announce();
            match step {
                Step::Sync | Step::LongPoll => self.paced_exchange(step == Step::LongPoll).await,
                Step::RestUntil(due) => {
                    let rest = Duration::from_millis(due.saturating_sub(clock::now().wall));
                    self.attend(rest.min(LONGEST_REST)).await;
                }
            }
        }
    }

    /// Watches the folder and queues for the sync lock. A new enrolment may be in a new folder.
    fn join(&mut self) {
        let (home, sender) = (self.follower.home.clone(), self.follower.sender.clone());
        let shared = [home.device(), home.cache(), home.journal()]
            .map(|path| path.file_name().map(ToOwned::to_owned));
        let on_event = move |event: notify::Result<notify::Event>| {
            let is_shared = |path: &std::path::PathBuf| {
                shared
                    .iter()
                    .any(|name| name.as_deref() == path.file_name())
            };
            if event.map_or(true, |event| {
                event.need_rescan() || event.paths.iter().any(is_shared)
            }) {
                let _ = sender.send(Signal::FilesChanged);
            }
        };
        // Or every hook would wake every shim by reading the policy.
        let changes = Config::default().with_event_kinds(EventKindMask::CORE);
        self.watcher = RecommendedWatcher::new(on_event, changes)
            .and_then(|mut watcher| {
                watcher
                    .watch(home.root(), RecursiveMode::NonRecursive)
                    .map(|()| watcher)
            })
            .ok();

        (self.lock, self.role.holds_lock) = (None, false);
        let sender = self.follower.sender.clone();
        thread::spawn(move || {
            FileLock::acquire(home.sync_lock()).map(|lock| drop(sender.send(Signal::Lock(lock))))
        });
        self.replica.reload();
    }

    /// A proxy that answers at once, or a registry that is stopping, must not set off a tight loop.
    async fn paced_exchange(&mut self, long_poll: bool) {
        let (started, before) = (Instant::now(), self.replica.standing().floor);
        self.exchange(long_poll, false).await;
        let standing = self.replica.standing();
        if (long_poll || standing.is_behind()) && standing.floor == before && !self.urgent {
            self.announce();
            sleep_until(started + PACE).await;
        }
    }

    /// One sync, during which the files are still followed. If callers are waiting for it, they
    /// get no standing until it ends or [`LAUNCH_WAIT`] has passed.
    async fn exchange(&mut self, long_poll: bool, mut awaited: bool) {
        let mut patience = pin!(sleep(LAUNCH_WAIT));
        let mut fetch = pin!(self.replica.fetch()(long_poll));
        loop {
            tokio::select! {
                outcome = &mut fetch => {
                    // The launch need not wait for the disk to note that nothing has changed.
                    if awaited && self.replica.is_confirmed_by(&outcome) {
                        self.announce();
                    }
                    return self.record(outcome);
                }
                () = &mut patience, if awaited => awaited = false,
                () = self.attend(LONGEST_REST) => if self.urgent { return },
            }
            if !awaited {
                self.announce();
            }
        }
    }

    fn record(&mut self, outcome: Outcome) {
        self.replica.record(outcome);
        let standing = self.replica.standing();
        let lease = standing
            .policy
            .as_ref()
            .map(|policy| policy.lease().token());
        if standing.journal.failure.is_none() && lease != self.synced.as_deref() {
            self.synced = lease.map(str::to_owned);
            (self.publish)(Update::Synced);
        }
    }

    /// Waits for a signal, for at most `longest`, and takes in what has changed.
    async fn attend(&mut self, longest: Duration) {
        let sighted = self.watcher.is_some() && self.replica.standing().device.is_ok();
        let longest = if sighted {
            longest
        } else {
            longest.min(BLIND_REST)
        };
        let mut signal = tokio::time::timeout(longest, self.follower.signals.recv())
            .await
            .ok()
            .flatten();
        let mut woke = false;
        while let Some(next) = signal {
            match next {
                Signal::FilesChanged => {}
                Signal::Lock(lock) => (self.lock, self.role.holds_lock) = (Some(lock), true),
                Signal::Woke => woke = true,
            }
            signal = self.follower.signals.try_recv().ok();
        }
        self.nudged |= woke;
        self.urgent |= self.replica.reload();
        if woke && schedule::is_stale(self.replica.standing(), clock::now().wall) {
            self.replica.reconnect();
            self.urgent = true;
        }
    }

    fn announce(&mut self) {
        let standing = self.replica.standing();
        let answers = !self.urgent && std::mem::take(&mut self.nudged);
        (self.publish)(if answers {
            Update::Refreshed(standing)
        } else {
            Update::Standing(standing)
        });
        self.warn();
    }

    fn warn(&mut self) {
        let warnings = self.replica.standing().warnings(clock::now().wall);
        for warning in warnings
            .iter()
            .filter(|warning| !self.warnings.contains(warning))
        {
            (self.publish)(Update::Warning(warning));
        }
        self.warnings = warnings;
    }
}
