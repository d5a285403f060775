//! What adoption makes of each entry. All of it is fit to print.

use mcp_roster_policy::ServerName;
use serde::Serialize;

use crate::hosts::{Entry, Judgement, Problem, Verdict};

#[derive(Debug, Default)]
pub struct Survey {
    pub decisions: Vec<Decision>,
    /// What could not be read, and so is left alone.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Decision {
    pub host: &'static str,
    pub file: String,
    /// The entry's key.
    pub name: String,
    /// Before the change. A new entry has none.
    pub verdict: Option<Verdict>,
    pub server: Option<ServerName>,
    pub action: Action,
    /// What is done, or why nothing is.
    pub reason: String,
    /// What the policy has no place for.
    pub leftovers: Vec<String>,
    /// What the user still has to do.
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// It is as it should be.
    None,
    /// It runs through the shim from now on.
    Adopt,
    /// It ran through the shim already, with something amiss.
    Repair,
    Add,
    /// It is switched off.
    Disable,
    /// It is taken out of the file, since its host has no switch.
    Remove,
    /// It stays outside the shim.
    Leave,
}

impl Decision {
    /// To do nothing.
    pub(super) fn on(entry: &Entry, judgement: &Judgement) -> Self {
        Self {
            host: entry.host.id,
            file: entry.file.display().to_string(),
            name: entry.name(),
            verdict: Some(judgement.verdict),
            server: judgement.server().cloned(),
            action: Action::None,
            reason: judgement.reason.clone(),
            leftovers: Vec::new(),
            hint: None,
        }
    }

    pub(super) fn leave(self, reason: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            action: Action::Leave,
            reason: reason.into(),
            hint: Some(hint.into()),
            ..self
        }
    }

    /// One line: "`github`: runs `github` through the shim".
    pub fn words(&self) -> String {
        format!("`{}`: {}", crate::text::excerpt(&self.name), self.reason)
    }
}

impl FromIterator<Self> for Survey {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), |mut all, part| {
            all.decisions.extend(part.decisions);
            all.problems.extend(part.problems);
            all
        })
    }
}
