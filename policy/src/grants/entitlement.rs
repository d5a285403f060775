//! All that bears on one server for one audience, from which any moment's grant follows.

use std::borrow::Cow;

use super::precedence::{self, Rule, Ruling, Tool};
use crate::{Decision, Denial, Hit, Launch, ProfileName, Server};

/// One server, with the rules that apply to it for one audience. Times are seconds since 1970.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entitlement<'a> {
    /// Its entry, at this audience's pin. A machine is not sent one that it may never run.
    pub(crate) server: Option<Cow<'a, Server>>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) pinned_by: Option<ProfileName>,
}

/// A server that everyone gets, as under a policy with no profiles.
impl From<Server> for Entitlement<'_> {
    fn from(server: Server) -> Self {
        Self {
            server: Some(Cow::Owned(server)),
            rules: vec![Rule::Everyone],
            pinned_by: None,
        }
    }
}

impl Entitlement<'_> {
    /// Adds the block that `find` sees in the pin, as a machine may in what it has installed.
    pub fn screen(&mut self, find: impl FnOnce(&Launch) -> Option<Hit>) {
        let hit = self.server.as_ref().and_then(|server| find(&server.launch));
        self.rules.extend(hit.map(|hit| Rule::Block(Box::new(hit))));
    }

    /// Whether the server, or one of its tools, is granted at `now`, and why. Audit mode is not
    /// part of it.
    pub fn explain(&self, tool: Option<&str>, now: u64) -> Ruling {
        precedence::explain(&self.rules, tool.and_then(|tool| self.tool(tool)), now)
    }

    /// The entry as it is granted at `now`: every tool that is not granted is denied in it.
    pub fn at(&self, now: u64) -> Result<Server, Denial> {
        match precedence::decide(&self.rules, None, now) {
            Rule::Block(hit) => Err(Denial::Blocked(hit.clone())),
            rule if !rule.grants() => Err(Denial::Denied(Box::new(self.explain(None, now)))),
            _ => Ok(self.narrowed(now).ok_or(Denial::NotListed)?.into_owned()),
        }
    }

    /// The first moment after `now` at which an exception lapses.
    pub fn next_lapse(&self, now: u64) -> Option<u64> {
        let lapses = self.rules.iter().filter_map(Rule::expires_at);
        lapses.filter(|&at| at > now).min()
    }

    pub(crate) fn is_granted(&self, now: u64) -> bool {
        precedence::decide(&self.rules, None, now).grants()
    }

    pub(crate) fn narrowed(&self, now: u64) -> Option<Cow<'_, Server>> {
        let whole = self.server.as_deref()?;
        let mut server = Cow::Borrowed(whole);
        for (tool, rule) in &whole.tools {
            let winner = precedence::decide(&self.rules, Some((tool, Some(rule))), now);
            if rule.decision != Decision::Deny
                && !winner.grants()
                && let Some(rule) = server.to_mut().tools.get_mut(tool)
            {
                rule.decision = Decision::Deny;
            }
        }
        Some(server)
    }

    fn tool<'a>(&'a self, name: &'a str) -> Option<Tool<'a>> {
        Some((name, self.server.as_ref()?.tools.get(name)))
    }
}
