//! The supervisor: which process should be running, and the order of installs, starts and stops.
//!
//! At most one server runs at a time, and one that was told to go never resumes. Times are on the
//! steady clock.

use std::sync::Arc;

use mcp_roster_policy::{
    Blocks, Contents, Lock, ServerName,
    report::{Fact, Run, StopCause},
};

use super::event::{Action, Actions, Job};
use crate::{
    clock::{Millis, SECOND},
    error::Error,
    launch::{Program, Setback, Spec},
};

/// How long an old pin may serve while the new one installs.
const LONGEST_OVERLAP: Millis = 600 * SECOND;
/// How long calls in flight get before their server is replaced.
const DRAIN: Millis = 10 * SECOND;
/// How long a server gets to exit by itself once its input is closed.
const CLOSING: Millis = 250;

const FIRST_BACKOFF: Millis = 100;
const MOST_CRASHES: u32 = 5;
/// A server that ran this long was not crash-looping.
const HEALTHY: Millis = 60 * SECOND;
/// After giving up, a request may set off another try once this has passed.
const COOLING: Millis = 30 * SECOND;
const LONGEST_INSTALL_BACKOFF: Millis = 900 * SECOND;
/// A remote server is never given up on. It is tried again after a pause between these, and a
/// request sets off a try sooner.
const FIRST_OUTAGE_BACKOFF: Millis = SECOND;
const LONGEST_OUTAGE_BACKOFF: Millis = 30 * SECOND;

pub struct Supervisor {
    name: ServerName,
    wanted: Option<Arc<Spec>>,
    next: Next,
    process: Option<Process>,
    last_job: Job,
    /// Crashes or failed installs in a row.
    setbacks: u32,
    /// While a remote server cannot be opened: what was last reported, and the tries so far.
    outage: Option<(Error, u32)>,
    has_launched: bool,
}

/// How far the wanted server is from starting.
enum Next {
    Nothing,
    Preparing,
    Prepared(Job, Program),
    BackingOff {
        until: Millis,
    },
    Failed {
        error: Error,
        at: Millis,
        retry_at: Option<Millis>,
    },
}

struct Process {
    job: Job,
    spec: Arc<Spec>,
    lock: Option<Arc<Lock>>,
    contents: Arc<Contents>,
    started: Millis,
    /// Its handshake succeeded.
    opened: bool,
    /// Why it was cut short, if it was.
    cause: Option<StopCause>,
    /// Since when another spec has been wanted.
    outdated: Option<Millis>,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Serving,
    Draining { until: Millis },
    Closing { until: Millis },
    Stopping,
}

impl Supervisor {
    pub fn new(name: ServerName) -> Self {
        Self {
            name,
            wanted: None,
            next: Next::Nothing,
            process: None,
            last_job: 0,
            setbacks: 0,
            outage: None,
            has_launched: false,
        }
    }

    /// The job whose process exists.
    pub fn job(&self) -> Option<Job> {
        self.process.as_ref().map(|process| process.job)
    }

    pub fn started(&self) -> Option<Millis> {
        self.process.as_ref().map(|process| process.started)
    }

    /// The lock of the process, which may not be that of the policy while a new pin installs.
    pub fn lock(&self) -> Option<Arc<Lock>> {
        self.process.as_ref()?.lock.clone()
    }

    /// Whether the process takes new requests.
    pub fn is_serving(&self) -> bool {
        self.process
            .as_ref()
            .is_some_and(|process| process.phase == Phase::Serving)
    }

    /// Whether it does, and no other is to take its place.
    pub fn is_current(&self) -> bool {
        self.is_serving() && self.process.iter().all(|it| it.outdated.is_none())
    }

    /// Whether the process may still answer those that it has.
    pub fn is_answering(&self) -> bool {
        self.process
            .as_ref()
            .is_some_and(|process| matches!(process.phase, Phase::Serving | Phase::Draining { .. }))
    }

    /// Why no server serves, and none is on its way.
    pub fn failure(&self) -> Option<&Error> {
        match &self.next {
            Next::Failed { error, .. } if !self.is_serving() => Some(error),
            _ => None,
        }
    }

    /// Whether the host has been told of a failure that has not ended, if only to be tried again.
    pub fn is_down(&self) -> bool {
        self.failure().is_some() || self.outage.is_some()
    }

    /// The process has answered its handshake.
    pub fn opened(&mut self, out: &mut Actions<'_>) {
        self.outage = None;
        if let Some(process) = self.process.as_mut().filter(|process| !process.opened) {
            process.opened = true;
            if process.spec.is_remote() {
                self.record_launch(out);
            }
        }
    }

    /// Sets what should run. With none, the process is stopped at once. True if that is news.
    pub fn want(&mut self, spec: Option<Spec>, now: Millis, out: &mut Actions<'_>) -> bool {
        if self.wanted.as_deref() == spec.as_ref() {
            spec.into_iter()
                .for_each(|spec| self.follow_mirror(spec, out));
            return false;
        }
        self.forget_next(out);
        self.wanted = spec.map(Arc::new);
        match (&mut self.process, &self.wanted) {
            (_, None) => self.stop_for(StopCause::Revoked, out),
            (Some(process), Some(wanted))
                if process.phase == Phase::Serving && process.spec == *wanted =>
            {
                process.outdated = None
            }
            (process, Some(_)) => {
                process
                    .iter_mut()
                    .for_each(|process| process.outdated = process.outdated.or(Some(now)));
                self.prepare(out);
            }
        }
        true
    }

    /// An old pin serves while the new one installs, but not once it is blocked.
    pub fn stop_if_blocked(&mut self, blocks: &Blocks, out: &mut Actions<'_>) {
        let old = self.process.as_ref();
        let old =
            old.filter(|process| process.outdated.is_some() && process.phase != Phase::Stopping);
        let hit = old.and_then(|process| {
            let within = || blocks.find_in(&process.contents);
            blocks.find_pin(&process.spec.launch).or_else(within)
        });
        if let Some(hit) = hit {
            out.push(Action::Log(format!("stopping the old server: {hit}")));
            self.stop_for(StopCause::Revoked, out);
        }
    }

    /// Replaces the process with a new one of the same spec.
    pub fn renew(&mut self, now: Millis, out: &mut Actions<'_>) {
        if let Some(process) = self
            .process
            .as_mut()
            .filter(|process| process.outdated.is_none())
        {
            process.outdated = Some(now);
            self.prepare(out);
        }
    }

    /// Stops for good, giving the server a moment to exit by itself.
    pub fn wind_down(&mut self, now: Millis, out: &mut Actions<'_>) {
        self.forget_next(out);
        if let Some(process) = self
            .process
            .as_mut()
            .filter(|process| matches!(process.phase, Phase::Serving | Phase::Draining { .. }))
        {
            process.phase = Phase::Draining { until: now };
        }
    }

    /// The same, until it is wanted again.
    pub fn rest(&mut self, now: Millis, out: &mut Actions<'_>) {
        self.wanted = None;
        self.wind_down(now, out);
    }

    pub fn prepared(
        &mut self,
        job: Job,
        outcome: Result<Program, Setback>,
        now: Millis,
        out: &mut Actions<'_>,
    ) {
        // A preparation that failed speaks again if another process completes its install.
        if job != self.last_job || !matches!(self.next, Next::Preparing | Next::Failed { .. }) {
            return;
        }
        match outcome {
            Ok(program) => self.next = Next::Prepared(job, program),
            Err(Setback { error, transient }) => {
                let pause = (COOLING << self.setbacks.min(8)).min(LONGEST_INSTALL_BACKOFF);
                self.setbacks += 1;
                let error = Error {
                    message: format!("`{}` cannot start: {}", self.name, error.message),
                    ..error
                };
                self.give_up(error, now, transient.then_some(now + pause), out);
            }
        }
    }

    /// The process is gone. `how` says how it ended.
    pub fn exited(&mut self, how: &str, now: Millis, out: &mut Actions<'_>) {
        if self.is_serving() {
            self.crashed(&format!("ended unexpectedly ({how})"), now, out);
        }
        if let Some(process) = self.process.take() {
            out.push(Action::Log(format!("{} has stopped", process.spec.launch)));
            let replaced = process.outdated.map(|_| StopCause::Replaced);
            let cause = process.cause.or(replaced).unwrap_or(StopCause::Finished);
            if process.opened || !process.spec.is_remote() {
                let run = Run::of(&self.name, &process.spec.launch);
                out.push(Fact::Stop { run, cause }.into());
            }
        }
    }

    /// The process is of no more use. `what` completes "the server ...".
    pub fn crashed(&mut self, what: &str, now: Millis, out: &mut Actions<'_>) {
        let Some(process) = self
            .process
            .as_ref()
            .filter(|process| process.phase == Phase::Serving)
        else {
            return;
        };
        let (replaced, was_healthy) =
            (process.outdated.is_some(), now - process.started >= HEALTHY);
        let (is_remote, opened) = (process.spec.is_remote(), process.opened);
        self.stop_for(StopCause::Crashed, out);
        if replaced {
            return out.push(Action::Log(format!("the old server {what}")));
        }
        if is_remote && !opened {
            return self.wait_out(what, now, out);
        }
        self.setbacks = if was_healthy { 1 } else { self.setbacks + 1 };
        if is_remote && self.setbacks >= MOST_CRASHES {
            return self.wait_out(what, now, out);
        }
        if self.setbacks >= MOST_CRASHES {
            let error = Error::failure(format_args!("`{}` {what}, and Roster has given up after {} tries", self.name, self.setbacks))
                .hint("the server's own output is in this host's MCP log; mend the cause, then restart the server in your host");
            return self.give_up(error, now, None, out);
        }
        out.push(Action::Report(format!(
            "the server {what}; starting it again"
        )));
        self.next = Next::BackingOff {
            until: now + (FIRST_BACKOFF << (self.setbacks - 1)),
        };
    }

    /// A request has come for a server that was given up on.
    pub fn reconsider(&mut self, now: Millis, out: &mut Actions<'_>) {
        let cooling = if self.outage.is_some() {
            FIRST_OUTAGE_BACKOFF
        } else {
            COOLING
        };
        if matches!(self.next, Next::Failed { at, .. } if now >= at + cooling) && !self.is_serving()
        {
            self.prepare(out);
        }
    }

    /// Takes every step that is due. `busy` says whether calls are in flight.
    pub fn advance(&mut self, busy: bool, now: Millis, out: &mut Actions<'_>) {
        if matches!(self.next, Next::BackingOff { until } | Next::Failed { retry_at: Some(until), .. } if now >= until)
        {
            self.prepare(out);
        }
        let Some(process) = &mut self.process else {
            return self.start(now, out);
        };
        let settled = matches!(self.next, Next::Prepared(..) | Next::Failed { .. });
        if process.phase == Phase::Serving
            && process
                .outdated
                .is_some_and(|since| settled || now >= since + LONGEST_OVERLAP)
        {
            process.phase = Phase::Draining { until: now + DRAIN };
            if busy {
                out.push(Action::Log(format!(
                    "replacing {}: waiting for its calls, for at most {} s",
                    process.spec.launch,
                    DRAIN / SECOND
                )));
            }
        }
        match process.phase {
            Phase::Draining { until } if !busy || now >= until => {
                process.phase = Phase::Closing {
                    until: now + CLOSING,
                };
                out.push(Action::CloseInput);
            }
            Phase::Closing { until } if now >= until => self.stop(out),
            _ => {}
        }
    }

    pub fn deadline(&self) -> Option<Millis> {
        let next = match self.next {
            Next::BackingOff { until } => Some(until),
            Next::Failed { retry_at, .. } => retry_at,
            _ => None,
        };
        let process = self
            .process
            .as_ref()
            .and_then(|process| match process.phase {
                Phase::Serving => process.outdated.map(|since| since + LONGEST_OVERLAP),
                Phase::Draining { until } | Phase::Closing { until } => Some(until),
                Phase::Stopping => None,
            });
        next.into_iter().chain(process).min()
    }

    /// Another mirror restarts no server, but may mend an install that has failed or hangs.
    fn follow_mirror(&mut self, spec: Spec, out: &mut Actions<'_>) {
        if self
            .wanted
            .as_ref()
            .is_some_and(|wanted| wanted.installs_as(&spec))
        {
            return;
        }
        self.wanted = Some(Arc::new(spec));
        if matches!(self.next, Next::Preparing | Next::Failed { .. }) {
            self.setbacks = 0;
            self.prepare(out);
        }
    }

    fn prepare(&mut self, out: &mut Actions<'_>) {
        if let Some(spec) = &self.wanted {
            self.last_job += 1;
            self.next = Next::Preparing;
            out.push(Action::Prepare(self.last_job, spec.clone()));
        }
    }

    fn start(&mut self, now: Millis, out: &mut Actions<'_>) {
        match (
            std::mem::replace(&mut self.next, Next::Nothing),
            self.wanted.clone(),
        ) {
            (Next::Prepared(job, program), Some(spec)) => {
                let is_remote = spec.is_remote();
                self.process = Some(Process {
                    job,
                    spec,
                    lock: program.lock.clone(),
                    contents: program.contents.clone(),
                    started: now,
                    opened: false,
                    cause: None,
                    outdated: None,
                    phase: Phase::Serving,
                });
                out.push(Action::Start(job, program));
                if !is_remote {
                    self.record_launch(out);
                }
            }
            (other, _) => self.next = other,
        }
    }

    /// A local server's code has run once it starts. A remote one counts once it has answered.
    fn record_launch(&mut self, out: &mut Actions<'_>) {
        if let Some(Process { spec, .. }) = &self.process {
            let run = Run::of(&self.name, &spec.launch);
            let relaunch = std::mem::replace(&mut self.has_launched, true);
            out.push(Fact::Launch { run, relaunch }.into());
        }
    }

    fn stop_for(&mut self, cause: StopCause, out: &mut Actions<'_>) {
        if let Some(process) = &mut self.process {
            process.cause.get_or_insert(cause);
        }
        self.stop(out);
    }

    fn stop(&mut self, out: &mut Actions<'_>) {
        if let Some(process) = self
            .process
            .as_mut()
            .filter(|process| process.phase != Phase::Stopping)
        {
            process.phase = Phase::Stopping;
            out.push(Action::Stop);
        }
    }

    fn forget_next(&mut self, out: &mut Actions<'_>) {
        if matches!(
            std::mem::replace(&mut self.next, Next::Nothing),
            Next::Preparing | Next::Failed { .. }
        ) {
            out.push(Action::AbandonPreparation);
        }
        self.setbacks = 0;
        self.outage = None;
    }

    fn wait_out(&mut self, what: &str, now: Millis, out: &mut Actions<'_>) {
        let error = Error::failure(format_args!("`{}` {what} (Roster keeps trying)", self.name));
        let (reported, tries) = self.outage.take().unzip();
        if reported.as_ref() != Some(&error) {
            out.push(Action::Report(error.to_string()));
        }
        let tries = tries.unwrap_or(0);
        let pause = (FIRST_OUTAGE_BACKOFF << tries.min(8)).min(LONGEST_OUTAGE_BACKOFF);
        self.outage = Some((error.clone(), tries + 1));
        self.next = Next::Failed {
            error,
            at: now,
            retry_at: Some(now + pause),
        };
    }

    fn give_up(
        &mut self,
        error: Error,
        at: Millis,
        retry_at: Option<Millis>,
        out: &mut Actions<'_>,
    ) {
        out.push(Action::Report(error.to_string()));
        self.next = Next::Failed {
            error,
            at,
            retry_at,
        };
    }
}
