//! What the watcher did or found. It holds names and reasons, and never a process's arguments.

use std::fmt;

use serde::Serialize;

use super::decision::Decision;
use crate::{
    adopt, clock,
    hosts::{Kind, Problem, Verdict},
    text::{excerpt, visible},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Event {
    pub action: Deed,
    pub pid: Option<u32>,
    pub kind: Option<Kind>,
    pub identifier: Option<String>,
    pub version: Option<String>,
    /// The same three, in words.
    pub launches: Option<String>,
    pub host: Option<&'static str>,
    pub file: Option<String>,
    /// The entry's key.
    pub name: Option<String>,
    pub verdict: Option<Verdict>,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Deed {
    Stopped,
    /// Only audit mode keeps the process running.
    WouldStop,
    Rewrote,
    /// Audit mode, or the lack of `rewrite_project_files`, keeps the entry as it is.
    WouldRewrite,
    Reported,
    /// A process outlived KILL, or a file could not be written.
    Failed,
}

impl Event {
    pub(super) fn of_process(action: Deed, decision: Decision<'_>) -> Self {
        let Decision {
            identity, entry, ..
        } = decision;
        Self {
            action,
            pid: Some(decision.process.0),
            kind: Some(identity.kind),
            launches: Some(identity.to_string()),
            identifier: identity.identifier,
            version: identity.version,
            host: entry.map(|entry| entry.host.id),
            file: entry.map(|entry| entry.file.display().to_string()),
            name: entry.map(|entry| entry.name()),
            verdict: decision.verdict,
            reason: decision.reason,
        }
    }

    pub(super) fn of_entry(action: Deed, decision: adopt::Decision) -> Self {
        let hint = decision.hint.map(|hint| format!(". Next: {hint}"));
        Self {
            host: Some(decision.host),
            name: Some(decision.name),
            verdict: decision.verdict,
            ..Self::of_file(
                action,
                decision.file,
                decision.reason + &hint.unwrap_or_default(),
            )
        }
    }

    pub(super) fn of_problem(problem: Problem) -> Self {
        let line = problem.line.map(|line| format!("line {line}: "));
        let reason = format!("not read: {}{}", line.unwrap_or_default(), problem.message);
        Self {
            name: problem.name,
            ..Self::of_file(Deed::Reported, problem.file, reason)
        }
    }

    pub(super) fn of_file(action: Deed, file: String, reason: String) -> Self {
        Self {
            action,
            pid: None,
            kind: None,
            identifier: None,
            version: None,
            launches: None,
            host: None,
            file: Some(file),
            name: None,
            verdict: None,
            reason,
        }
    }

    /// Whether the policy does not allow what was found, or a file's servers have no verdict.
    pub fn is_finding(&self) -> bool {
        self.verdict.map_or(self.pid.is_none(), Verdict::is_finding)
    }

    /// With the time.
    pub fn data(&self) -> serde_json::Value {
        let mut data = serde_json::json!(self);
        data["time"] = clock::date(clock::now().wall).into();
        data
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match (self.action, self.pid) {
            (Deed::Stopped, _) => "stopped",
            (Deed::WouldStop, _) => "would stop",
            (Deed::Rewrote, _) => "rewrote",
            (Deed::WouldRewrite, _) => "would rewrite",
            (Deed::Reported, _) => "left",
            (Deed::Failed, Some(_)) => "could not stop",
            (Deed::Failed, None) => "could not rewrite",
        })?;
        if let (Some(pid), Some(launches)) = (self.pid, &self.launches) {
            let of = if self.file.is_some() { " of" } else { "" };
            write!(f, " process {pid} ({launches}){of}")?;
        }
        (self.name.iter()).try_for_each(|name| write!(f, " `{}` in", excerpt(name)))?;
        (self.file.iter()).try_for_each(|file| write!(f, " {}", visible(file)))?;
        (self.verdict.iter()).try_for_each(|verdict| write!(f, ", {}", verdict.as_str()))?;
        write!(f, ": {}", self.reason)
    }
}
