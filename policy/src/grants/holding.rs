//! What an audience can use at one moment, read off its entitlements without copying an entry.

use std::collections::BTreeMap;

use super::{Audience, Directory, Entitlement, precedence};
use crate::{Access, Capability, Mode, Policy, Server, ServerName, ToolRule};

/// All that one audience is granted.
pub type Holdings<'a> = BTreeMap<&'a ServerName, Holding<'a>>;

/// One granted server.
#[derive(Clone, Debug)]
pub struct Holding<'a> {
    entitlement: Entitlement<'a>,
    is_audited: bool,
    now: u64,
}

impl Policy {
    /// The servers that `audience` may run at `now`, in seconds since 1970.
    pub fn holdings(&self, directory: &Directory, audience: &Audience, now: u64) -> Holdings<'_> {
        let is_audited = self.mode_of(audience).0 == Mode::Audit;
        let all = self.entitlements(directory, audience).into_iter();
        let granted = all.filter(|(_, entitlement)| entitlement.is_granted(now));
        let holding = |entitlement| Holding {
            entitlement,
            is_audited,
            now,
        };
        granted.map(|(name, it)| (name, holding(it))).collect()
    }
}

impl Holding<'_> {
    /// Its entry at this audience's pin, with the tools that are not granted too.
    pub fn server(&self) -> &Server {
        let server = self.entitlement.server.as_deref();
        server.expect("a policy's entitlements have their entries")
    }

    /// Whether a call of `tool` goes through. In audit mode every call does.
    pub fn allows(&self, tool: &str) -> bool {
        self.is_audited || self.grants(tool, self.server().tools.get(tool))
    }

    /// Whether `tool` is granted, which in audit mode is less than what goes through.
    pub fn is_granted(&self, tool: &str) -> bool {
        self.server().allows(tool) && self.grants(tool, self.server().tools.get(tool))
    }

    /// The most that an agent can do through it, or none if it can do nothing.
    pub fn access(&self) -> Option<Access> {
        if self.is_audited {
            return Some(Access::Write);
        }
        let serves = |capability| self.server().capabilities.contains(&capability);
        let mut access =
            (serves(Capability::Resources) || serves(Capability::Prompts)).then_some(Access::Read);
        for (tool, rule) in &self.server().tools {
            if rule.access != access && self.grants(tool, Some(rule)) {
                access = rule.access;
            }
            if access == Some(Access::Write) {
                break;
            }
        }
        access
    }

    /// Whether a machine would run and gate both alike. What is only written for people may differ.
    pub(crate) fn acts_like(&self, other: &Holding<'_>) -> bool {
        let (own, theirs) = (self.server(), other.server());
        own.launch == theirs.launch
            && own.capabilities == theirs.capabilities
            && (own.extra_args, own.on_change) == (theirs.extra_args, theirs.on_change)
            && self.granted_tools().eq(other.granted_tools())
    }

    fn granted_tools(&self) -> impl Iterator<Item = (&String, &ToolRule)> {
        let tools = self.server().tools.iter();
        tools.filter(|(tool, rule)| self.grants(tool, Some(rule)))
    }

    fn grants(&self, tool: &str, rule: Option<&ToolRule>) -> bool {
        precedence::decide(&self.entitlement.rules, Some((tool, rule)), self.now).grants()
    }
}
