//! What a hook reports of a call: the guards that applied, and the call itself unless a shim will.

use mcp_roster_policy::{
    GuardDecision,
    report::{CallDecision, Fact},
};

use super::{
    decide::Outcome,
    dialect::Dialect,
    payload::Call,
    servers::{Objection, Target},
};
use crate::reports;

/// What came up while a call was weighed.
#[derive(Default)]
pub struct Minutes {
    pub target: Option<Target>,
    pub objection: Option<CallDecision>,
    pub needs_consent: bool,
    pub guards: Vec<(String, GuardDecision)>,
}

impl Minutes {
    pub fn facts(self, call: &Call, dialect: Dialect, outcome: &Outcome) -> Vec<Fact> {
        let (is_denied, is_asked) = (outcome.denial.is_some(), outcome.question.is_some());
        if call.comes_again && !is_denied {
            return Vec::new();
        }
        let mut is_relaxed = self.objection.is_some() || self.needs_consent;
        let mut refusal = self.objection;
        let mut facts = Vec::new();
        for (guard, rule) in self.guards {
            let decision = match rule {
                GuardDecision::Context => continue,
                GuardDecision::Deny if is_denied => {
                    refusal.get_or_insert(CallDecision::Denied);
                    CallDecision::Denied
                }
                _ if is_denied => CallDecision::Refused,
                GuardDecision::Ask if is_asked => CallDecision::Asked,
                _ => CallDecision::Audited,
            };
            is_relaxed |= rule != GuardDecision::Warn;
            facts.push(Fact::Guard {
                guard,
                host: dialect.host().to_owned(),
                tool: call.tool.clone(),
                decision,
            });
        }
        if let Some(target) = self.target.filter(|target| is_denied || !target.is_relayed) {
            let decision = match (is_denied, is_asked) {
                (true, _) => refusal.unwrap_or(CallDecision::Refused),
                (_, true) => CallDecision::Asked,
                _ if is_relaxed => CallDecision::Audited,
                _ => CallDecision::Allowed,
            };
            facts.push(reports::call(&target.server, &target.tool, decision));
        }
        facts
    }
}

impl From<&Objection> for CallDecision {
    fn from(objection: &Objection) -> Self {
        match objection.is_of_arguments {
            true => Self::Refused,
            false => Self::Denied,
        }
    }
}
