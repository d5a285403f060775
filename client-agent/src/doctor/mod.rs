//! Examines this machine: what keeps a granted server from working, and what escapes the policy. It changes no host's file.

mod allow_lists;
mod entries;
mod limits;
mod servers;

use serde::Serialize;

use crate::{
    adopt::{Adoption, Plan, Survey},
    clock::Millis,
    error::{Error, Result},
    home::Home,
    hook,
    hosts::{Entry, Findings, HOSTS, Host, Machine},
    sync::Standing,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub level: Level,
    pub check: &'static str,
    pub host: Option<&'static str>,
    pub message: String,
    pub fix: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Something does not work, or is not governed.
    Problem,
    /// Worth knowing, on a machine that is as it should be.
    Note,
}

/// Every finding, the problems first.
pub fn examine(
    home: &Home,
    machine: &Machine,
    standing: &Standing,
    now: Millis,
) -> Result<Vec<Finding>> {
    let files = machine.config_files();
    let Findings { entries, problems } = files.iter().map(|file| file.read()).collect();
    let entries = Vec::from_iter(entries.into_iter().filter(|entry| !entry.disabled));
    let mut findings = lease(standing, now);
    findings.extend(problems.iter().map(|problem| {
        Finding::problem(
            "files",
            problem,
            "mend it; Roster cannot see or govern what it cannot read",
        )
    }));
    // An expired policy is still the best word on what should run.
    if let Some(policy) = standing.policy.as_deref() {
        let adoption = Adoption::new(policy, machine, home)?;
        let survey: Survey = files
            .iter()
            .map(|file| adoption.file(file, &mut Plan::default()))
            .collect();
        let mut shims = entries::shims(&entries, &adoption.catalogue);
        findings.extend(entries::ungoverned(&survey));
        findings.extend(entries::idle(&entries, &adoption.catalogue));
        findings.extend(allow_lists::examine(machine, &shims));
        shims.extend(entries::routed(&entries, &adoption.catalogue));
        findings.extend(servers::examine(home, policy, &adoption.catalogue, &shims));
        for host in hosts(machine, &entries) {
            let faults = hook::install::checkup(machine, host).into_iter();
            findings.extend(faults.map(|fault| Finding::of("hooks", fault).on(host)));
            findings.extend(limits::of(host, &shims));
        }
    }
    findings.sort_by_key(|finding| finding.level);
    findings.dedup();
    Ok(findings)
}

impl Finding {
    fn problem(check: &'static str, message: impl ToString, fix: impl ToString) -> Self {
        Self {
            level: Level::Problem,
            check,
            host: None,
            message: message.to_string(),
            fix: fix.to_string(),
        }
    }

    fn of(check: &'static str, error: Error) -> Self {
        let fix = error
            .hint
            .as_deref()
            .unwrap_or("mend that, or tell your admin");
        Self::problem(check, &error.message, fix)
    }

    fn on(self, host: &Host) -> Self {
        Self {
            host: Some(host.id),
            ..self
        }
    }

    fn at(self, level: Level) -> Self {
        Self { level, ..self }
    }
}

fn lease(standing: &Standing, now: Millis) -> Vec<Finding> {
    if let Err(error) = &standing.device {
        return vec![Finding::of("enrolment", error.clone())];
    }
    let lapse = standing.current(now).err().map(|error| ("lease", error));
    let concerns = lapse.into_iter().chain(standing.concerns(now));
    concerns
        .map(|(check, error)| Finding::of(check, error))
        .collect()
}

fn hosts(machine: &Machine, entries: &[Entry]) -> impl Iterator<Item = &'static Host> {
    let is_used =
        |host: &&'static Host| machine.has(host) || entries.iter().any(|entry| entry.host == *host);
    HOSTS.iter().copied().filter(is_used)
}

/// "`a`, `b` and 3 more".
fn listed(names: &[impl AsRef<str>]) -> String {
    const MOST: usize = 20;
    let first = names
        .iter()
        .take(MOST)
        .map(|name| format!("`{}`", crate::text::excerpt(name.as_ref())));
    let first = Vec::from_iter(first).join(", ");
    match names.len().saturating_sub(MOST) {
        0 => first,
        rest => format!("{first} and {rest} more"),
    }
}
