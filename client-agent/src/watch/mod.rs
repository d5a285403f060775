//! Keeps hosts' files adopted, and stops servers that run outside a shim against the policy.
//!
//! Each pass takes a snapshot of the processes, rewrites the files that have changed, and then acts on
//! [`decision::decide`]. The rewrite comes first, so that a host which restarts a stopped server finds the shim.

mod configs;
mod decision;
mod event;
mod installed;
mod pattern;
mod running;
mod table;
mod testimony;
#[cfg(test)]
mod tests;

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use mcp_roster_policy::{Mode, VerifiedPolicy};

use configs::Configs;
use decision::Action;
pub use event::{Deed, Event};
use running::Id;
use table::Table;
use testimony::Testimony;

use crate::{
    adopt::{self, Adoption, Plan},
    error::{Error, Result},
    home::Home,
    hosts::{ConfigFile, Machine, Scope},
    reports::Reporter,
    sync::{Follower, Update},
};

const PAUSE: Duration = Duration::from_secs(1);
/// After so many passes all is judged afresh, since exceptions lapse and a failed write may succeed.
const PASSES_PER_READING: usize = 60;

pub struct Watcher {
    home: Home,
    machine: Machine,
    table: Table,
    configs: Configs,
    /// What has been said, so that a standing fact is said once.
    told_of_processes: HashSet<(Id, Action)>,
    told_of_files: HashMap<PathBuf, Vec<Event>>,
    testimony: Testimony,
}

impl Watcher {
    pub fn new(home: &Home) -> Result<Self> {
        let machine = Machine::current()?;
        Ok(Self {
            home: home.clone(),
            table: Table::new(),
            configs: Configs::new(machine.clone()),
            testimony: Testimony::new(home, &machine),
            machine,
            told_of_processes: HashSet::new(),
            told_of_files: HashMap::new(),
        })
    }

    pub fn once(&mut self, policy: &VerifiedPolicy) -> Result<Vec<Event>> {
        let (home, machine) = (self.home.clone(), self.machine.clone());
        self.pass(policy, &Adoption::new(policy, &machine, &home)?)
    }

    /// Follows the policy and watches for ever. With no policy it waits, and an expired one stays in force.
    pub fn run(
        &mut self,
        tell: impl Fn(&Event),
        warn: impl Fn(&str) + Send + 'static,
    ) -> Result<()> {
        let (home, machine) = (self.home.clone(), self.machine.clone());
        let reporter = Reporter::start(&home);
        let policies = follow(&home, reporter.clone(), warn)?;
        let lost = || Error::failure("stopped following the policy");
        let mut held = None;
        loop {
            let Some(policy) = held.clone() else {
                held = policies.recv().map_err(|_| lost())?;
                continue;
            };
            let adoption = Adoption::new(&policy, &machine, &home)?;
            self.configs.expire();
            for _ in 0..PASSES_PER_READING {
                self.pass(&policy, &adoption)?.iter().for_each(&tell);
                if self.testimony.has_news() {
                    reporter.survey(self.configs.projects().to_vec());
                }
                match policies.recv_timeout(PAUSE) {
                    Ok(next) => {
                        held = policies.try_iter().last().unwrap_or(next);
                        break;
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return Err(lost()),
                }
            }
        }
    }

    fn pass(&mut self, policy: &VerifiedPolicy, adoption: &Adoption<'_>) -> Result<Vec<Event>> {
        self.table.refresh()?;
        let snapshot = self.table.snapshot();
        let folders = snapshot.iter().filter_map(|it| it.folder.as_deref());
        let mut events = Vec::new();
        for file in self.configs.refresh(&folders.collect()) {
            let before = self.testimony.findings(&file, &adoption.catalogue);
            let found = self.tend(&file, policy, adoption);
            if found.iter().any(|event| event.action == Deed::Rewrote) {
                self.testimony.rewrote(&file, &adoption.catalogue, before);
            }
            let told = self.told_of_files.insert(file.path, found.clone());
            let is_told = |event: &Event| told.iter().flatten().any(|it| it == event);
            let is_news = |event: &Event| event.action == Deed::Rewrote || !is_told(event);
            events.extend(found.into_iter().filter(is_news));
        }

        let entries: Vec<_> = self.configs.entries().collect();
        let decisions = decision::decide(snapshot, &entries, policy, &adoption.catalogue);
        let doomed = decisions.iter().filter(|it| it.action == Action::Stop);
        let is_gone = self
            .table
            .stop(&Vec::from_iter(doomed.map(|it| it.process)))?;
        let standing = decisions.iter().map(|it| (it.process, it.action)).collect();
        let told = std::mem::replace(&mut self.told_of_processes, standing);
        let strays = decisions.iter().map(|it| {
            let is_stopped = it.action == Action::Stop && is_gone(it.process);
            (it, is_stopped, told.contains(&(it.process, it.action)))
        });
        self.testimony.saw(strays, &adoption.catalogue);
        let news = decisions.into_iter();
        let news = news.filter(|it| !told.contains(&(it.process, it.action)));
        events.extend(news.map(|decision| {
            let deed = match decision.action {
                Action::Report => Deed::Reported,
                Action::WouldStop => Deed::WouldStop,
                Action::Stop if is_gone(decision.process) => Deed::Stopped,
                Action::Stop => Deed::Failed,
            };
            Event::of_process(deed, decision)
        }));
        Ok(events)
    }

    /// Adopts the entries of one file if the policy says so, and tells how they stand.
    fn tend(
        &self,
        file: &ConfigFile,
        policy: &VerifiedPolicy,
        adoption: &Adoption<'_>,
    ) -> Vec<Event> {
        let (settings, mut plan) = (policy.settings(), Plan::default());
        let survey = adoption.file(file, &mut plan);
        let is_shared = file.project.is_some() && file.scope != Scope::Local;
        let may_rewrite =
            settings.mode != Mode::Audit && (!is_shared || settings.rewrite_project_files);
        let outcome = may_rewrite.then(|| plan.apply(&self.home).pop().unwrap_or_default());
        let entries = survey.decisions.into_iter().filter_map(|decision| {
            let deed = match (decision.action, &outcome) {
                (adopt::Action::None, _) => return None,
                (adopt::Action::Leave, _) => Deed::Reported,
                (_, None) => Deed::WouldRewrite,
                // One that was edited meanwhile comes up again in the next pass.
                (_, Some(outcome)) => outcome
                    .done
                    .contains(&decision.words())
                    .then_some(Deed::Rewrote)?,
            };
            Some(Event::of_entry(deed, decision))
        });
        let mut events: Vec<_> = entries.collect();
        events.extend(survey.problems.into_iter().map(Event::of_problem));
        events.extend(outcome.and_then(|outcome| outcome.error).map(|error| {
            Event::of_file(
                Deed::Failed,
                file.path.display().to_string(),
                error.to_string(),
            )
        }));
        events
    }
}

/// Each new policy, or none once the machine has lost its own. A thread of its own syncs meanwhile.
fn follow(
    home: &Home,
    reporter: Reporter,
    warn: impl Fn(&str) + Send + 'static,
) -> Result<mpsc::Receiver<Option<Arc<VerifiedPolicy>>>> {
    let (sender, policies) = mpsc::channel();
    let (runtime, (follower, _)) = (crate::runtime()?, Follower::new(home));
    let mut sent = None;
    let publish = move |update: Update<'_>| match update {
        Update::Standing(standing) | Update::Refreshed(standing) => {
            reporter.follow(standing);
            let digest = standing
                .policy
                .as_ref()
                .map(|it| it.lease().claims().policy);
            if sent.replace(digest) != Some(digest) {
                let _ = sender.send(standing.policy.clone());
                if let (None, Err(lack)) = (digest, standing.current(0)) {
                    warn(&format!(
                        "nothing is watched until there is a policy: {lack}"
                    ));
                }
            }
        }
        Update::Warning(warning) => warn(warning),
        Update::Synced => {}
    };
    thread::spawn(move || runtime.block_on(follower.run(publish)));
    Ok(policies)
}
