//! The precedence. The registry and every machine decide with this one function.

use std::{
    fmt,
    time::{Duration, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

use crate::{Decision, Hit, ProfileName, ToolRule, Tools};

/// The last second that RFC 3339 can write.
const END_OF_TIME: u64 = 253_402_300_799;

/// Something that speaks for or against one server or its tools. Stronger kinds come first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "rule", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rule {
    /// A block has caught the server.
    Block(Box<Hit>),
    /// The server's entry denies the tool.
    EntryDenies,
    /// The server's entry does not list the tool.
    EntryOmits,
    /// An exception gives the server, with these tools.
    Exception {
        /// Its id.
        id: String,
        /// What it gives.
        tools: Tools,
        /// The first second since 1970 in which it no longer holds.
        expires_at: u64,
    },
    /// A profile denies the server or one tool.
    Deny {
        /// The profile.
        profile: ProfileName,
        /// The tool, or none for the whole server.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tool: Option<String>,
    },
    /// A profile grants the server, with these tools.
    Grant {
        /// The profile.
        profile: ProfileName,
        /// What it grants.
        tools: Tools,
    },
    /// The policy has no profiles, so everyone gets everything in it.
    Everyone,
    /// Nothing grants it.
    Ungranted,
}

/// A decision, with its grounds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ruling {
    /// Whether it is granted.
    pub granted: bool,
    /// The strongest rule that applies.
    pub decided_by: Rule,
    /// The rules that apply and say the opposite, strongest first.
    pub beat: Vec<Rule>,
    /// When an exception that would have granted it lapsed, in seconds since 1970.
    pub lapsed_at: Option<u64>,
}

/// A tool's name, and its rule in the server's entry if it has one.
pub(super) type Tool<'a> = (&'a str, Option<&'a ToolRule>);

/// Decides on a server, or on one of its tools, by the `rules` for that server.
pub(super) fn decide<'a>(rules: &'a [Rule], tool: Option<Tool<'_>>, now: u64) -> &'a Rule {
    let ceiling = match tool {
        Some((_, None)) => &Rule::EntryOmits,
        Some((_, Some(rule))) if rule.decision == Decision::Deny => &Rule::EntryDenies,
        _ => &Rule::Ungranted,
    };
    let applying = rules.iter().filter(|rule| rule.applies(tool, now));
    applying
        .chain([ceiling])
        .min_by_key(|rule| rule.rank())
        .unwrap_or(ceiling)
}

/// The same decision, with its grounds.
pub(super) fn explain(rules: &[Rule], tool: Option<Tool<'_>>, now: u64) -> Ruling {
    let winner = decide(rules, tool, now);
    let granted = winner.grants();
    let opposes = |rule: &&Rule| rule.applies(tool, now) && rule.grants() != granted;
    let mut beat: Vec<Rule> = rules.iter().filter(opposes).cloned().collect();
    beat.retain(|rule| *rule != Rule::Everyone);
    beat.sort_by_key(Rule::rank);
    let lapses = rules.iter().filter_map(Rule::expires_at);
    let lapsed_at = lapses
        .filter(|&at| !granted && at <= now && decide(rules, tool, at.saturating_sub(1)).grants())
        .max();
    Ruling {
        granted,
        decided_by: winner.clone(),
        beat,
        lapsed_at,
    }
}

impl Rule {
    pub(super) fn grants(&self) -> bool {
        matches!(
            self,
            Self::Exception { .. } | Self::Grant { .. } | Self::Everyone
        )
    }

    pub(super) fn expires_at(&self) -> Option<u64> {
        match self {
            Self::Exception { expires_at, .. } => Some(*expires_at),
            _ => None,
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Block(_) => 0,
            Self::EntryDenies | Self::EntryOmits => 1,
            Self::Exception { .. } => 2,
            Self::Deny { .. } => 3,
            Self::Grant { .. } | Self::Everyone => 4,
            Self::Ungranted => 5,
        }
    }

    fn applies(&self, asked: Option<Tool<'_>>, now: u64) -> bool {
        let covers = |tools: &Tools| asked.is_none_or(|(name, rule)| tools.cover(name, rule));
        match self {
            Self::Exception {
                tools, expires_at, ..
            } => now < *expires_at && covers(tools),
            Self::Deny {
                tool: Some(tool), ..
            } => asked.is_some_and(|(name, _)| name == tool),
            Self::Grant { tools, .. } => covers(tools),
            _ => true,
        }
    }
}

/// A clause about "it", the server or tool that was asked about.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Block(hit) => hit.fmt(f),
            Self::EntryDenies => f.write_str("your organisation's policy denies it"),
            Self::EntryOmits => f.write_str("your organisation's policy does not list it"),
            Self::Exception { id, expires_at, .. } => {
                write!(f, "exception {id} gives it until {}", date(*expires_at))
            }
            Self::Deny { profile, .. } => write!(f, "profile `{profile}` denies it"),
            Self::Grant { profile, .. } => write!(f, "profile `{profile}` grants it"),
            Self::Everyone => f.write_str("it is in your organisation's policy"),
            Self::Ungranted => f.write_str("no profile of yours grants it"),
        }
    }
}

impl fmt::Display for Ruling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.decided_by.fmt(f)?;
        self.lapsed_at
            .iter()
            .try_for_each(|at| write!(f, ", and your exception lapsed at {}", date(*at)))
    }
}

pub(crate) fn date(time: u64) -> impl fmt::Display {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time.min(END_OF_TIME)))
}
