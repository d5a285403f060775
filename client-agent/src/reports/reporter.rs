//! Reports for a process that lives long: one thread writes, another sends, and neither wakes without cause.

use std::{
    path::PathBuf,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use mcp_roster_policy::report::{Event, Fact};

use super::{Spool, Survey, deliver, tally::Tally};
use crate::{
    clock::{self, Millis, SECOND},
    home::Home,
    sync::Standing,
};

/// The first fact is written at once. Those that follow it are gathered for this long.
const GATHERING: Duration = Duration::from_millis(250);
/// News is sent after this and up to as long again, so that a publish does not bring every machine at once.
const SOON: Millis = 500;
/// Calls can wait, and a busy host then costs the registry two requests a minute.
const LATER: Millis = 30 * SECOND;
const AFTER_FAILURE: Millis = 60 * SECOND;
/// How long an exit waits for the registry. What is left goes with the next process.
const LAST_CHANCE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Reporter(Arc<Shared>);

struct Shared {
    home: Home,
    tally: Mutex<Tally>,
    tallied: Condvar,
    /// Held while writing, so that an exit waits for a write under way and events keep their order.
    spool: Mutex<Spool>,
    outbox: Mutex<Outbox>,
    posted: Condvar,
}

/// Times are on the steady clock.
#[derive(Default)]
struct Outbox {
    standing: Option<Standing>,
    due: Option<Millis>,
    not_before: Millis,
    is_sending: bool,
    survey: Survey,
}

impl Reporter {
    pub fn start(home: &Home) -> Self {
        let shared = Arc::new(Shared {
            home: home.clone(),
            tally: Mutex::default(),
            tallied: Condvar::new(),
            spool: Mutex::new(Spool::of(home)),
            outbox: Mutex::default(),
            posted: Condvar::new(),
        });
        for work in [Shared::keep_writing, Shared::keep_sending] {
            let shared = shared.clone();
            thread::spawn(move || work(&shared));
        }
        Self(shared)
    }

    /// It touches neither the disk nor the network.
    pub fn record(&self, fact: Fact, wall: Millis) {
        let mut tally = lock(&self.0.tally);
        if tally.is_empty() {
            self.0.tallied.notify_one();
        }
        tally.add(Event {
            at: wall / SECOND,
            fact,
        });
    }

    /// The standing may have changed. Each sync comes this way, which also sends what hooks wrote.
    pub fn follow(&self, standing: &Standing) {
        let news = |standing: &Standing| {
            let failure = standing.journal.failure.as_ref();
            (standing.floor, failure.map(|failure| failure.refused))
        };
        let mut outbox = lock(&self.0.outbox);
        let before = outbox.standing.replace(standing.clone());
        if before.as_ref().map(news) != Some(news(standing)) {
            outbox.not_before = 0;
            self.0.post(&mut outbox, soon());
        } else if before
            .is_some_and(|before| before.journal.synced_at != standing.journal.synced_at)
        {
            self.0.post(&mut outbox, LATER);
        }
    }

    /// The hosts' files, or those of `projects`, may have changed. It also sends what others wrote.
    pub fn survey(&self, projects: Vec<PathBuf>) {
        let mut outbox = lock(&self.0.outbox);
        outbox.survey = Survey::Changed(projects);
        self.0.post(&mut outbox, soon());
    }

    /// Writes what is left, and gives it a moment to be sent.
    pub fn close(&self) {
        self.0.write();
        let mut outbox = lock(&self.0.outbox);
        if outbox.standing.is_some() && outbox.not_before <= clock::now().steady {
            self.0.post(&mut outbox, 0);
            let is_busy = |outbox: &mut Outbox| {
                outbox.is_sending || (outbox.due.is_some() && outbox.not_before == 0)
            };
            drop(
                self.0
                    .posted
                    .wait_timeout_while(outbox, LAST_CHANCE, is_busy),
            );
        }
    }
}

impl Shared {
    fn keep_writing(&self) {
        loop {
            drop(
                self.tallied
                    .wait_while(lock(&self.tally), |tally| tally.is_empty()),
            );
            let was_written = self.write();
            thread::sleep(if was_written {
                GATHERING
            } else {
                Duration::from_millis(LATER)
            });
        }
    }

    fn write(&self) -> bool {
        let spool = lock(&self.spool);
        let events = lock(&self.tally).take();
        if spool.append(&events).is_err() {
            lock(&self.tally).put_back(events);
            return false;
        }
        let is_routine =
            |event: &Event| matches!(event.fact, Fact::Call { .. } | Fact::Guard { .. });
        let delay = if events.iter().all(is_routine) {
            LATER
        } else {
            soon()
        };
        self.post(&mut lock(&self.outbox), delay);
        true
    }

    fn post(&self, outbox: &mut Outbox, delay: Millis) {
        let due = clock::now().steady + delay;
        if outbox.due.is_none_or(|planned| due < planned) {
            outbox.due = Some(due);
        }
        self.posted.notify_all();
    }

    fn keep_sending(&self) {
        loop {
            let standing = self.await_due();
            let survey = std::mem::take(&mut lock(&self.outbox).survey);
            let outcome = crate::runtime()
                .and_then(|runtime| runtime.block_on(deliver(&self.home, &standing, &survey)));
            let mut outbox = lock(&self.outbox);
            (outbox.is_sending, outbox.not_before) = (false, 0);
            if outcome.as_ref().is_ok_and(|had_turn| !had_turn) && outbox.survey == Survey::Routine
            {
                outbox.survey = survey;
            }
            match outcome {
                Ok(true) => self.posted.notify_all(),
                Ok(false) => self.post(&mut outbox, soon()),
                Err(_) => {
                    outbox.not_before =
                        clock::now().steady + AFTER_FAILURE + fastrand::u64(..AFTER_FAILURE);
                    self.post(&mut outbox, 0);
                }
            }
        }
    }

    fn await_due(&self) -> Standing {
        let mut outbox = lock(&self.outbox);
        loop {
            let due = outbox.due.map(|due| due.max(outbox.not_before));
            let wait = match (due, &outbox.standing) {
                (Some(due), Some(standing)) if due <= clock::now().steady => {
                    let standing = standing.clone();
                    (outbox.due, outbox.is_sending) = (None, true);
                    return standing;
                }
                (Some(due), Some(_)) => {
                    Duration::from_millis(due.saturating_sub(clock::now().steady))
                }
                _ => Duration::MAX,
            };
            outbox = self
                .posted
                .wait_timeout(outbox, wait)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
    }
}

fn soon() -> Millis {
    SOON + fastrand::u64(..SOON)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
