//! What the policy says of one tool.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::words::words;
use crate::Template;

/// What the policy says of one tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "ToolForm", into = "ToolForm")]
#[non_exhaustive]
pub struct ToolRule {
    /// What the tool does. A denied tool need not say.
    pub access: Option<Access>,
    /// Whether it may be called.
    pub decision: Decision,
    /// Rules by argument. Dots lead into nested fields, and a rule holds for each item of a list.
    pub arguments: BTreeMap<String, ArgumentRule>,
    /// JSON pointers to the fields of its definition that may differ from the lock.
    pub varies: BTreeSet<String>,
}

/// What one argument must be. Every part that is given must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ArgumentRule {
    /// Globs, of which the path must match one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_paths: Vec<Template>,
    /// Globs, of which the path must match none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deny_paths: Vec<Template>,
    /// A regular expression that must be found in the text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matches: Option<String>,
    /// A regular expression that must not be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_matches: Option<String>,
    /// The only values allowed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub one_of: Vec<Value>,
}

words! {
    /// What a tool does, as the admin judged it.
    Access {
        /// It changes nothing.
        Read = "read",
        /// It may change something.
        Write = "write",
    }
}

words! {
    /// Whether a tool may be called.
    Decision {
        /// It may.
        Allow = "allow",
        /// It may, each time that the user agrees.
        Ask = "ask",
        /// It may not.
        Deny = "deny",
    }
}

/// The rule in brief: `read`, `write`, `deny`, `write, ask`.
impl fmt::Display for ToolRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.decision, self.access) {
            (Decision::Allow, Some(access)) => access.fmt(f)?,
            (Decision::Ask, Some(access)) => write!(f, "{access}, ask")?,
            (decision, _) => return decision.fmt(f),
        }
        for (name, rule) in &self.arguments {
            write!(
                f,
                ", {name} {}",
                serde_json::to_string(rule).map_err(|_| fmt::Error)?
            )?;
        }
        self.varies
            .iter()
            .try_for_each(|pointer| write!(f, ", varies at {pointer}"))
    }
}

impl ToolRule {
    pub(crate) fn plain(access: Option<Access>, decision: Decision) -> Self {
        Self {
            access,
            decision,
            arguments: BTreeMap::new(),
            varies: BTreeSet::new(),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum ToolForm {
    Short(Access),
    Long {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        access: Option<Access>,
        decision: Decision,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        arguments: BTreeMap<String, ArgumentRule>,
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        varies: BTreeSet<String>,
    },
}

impl From<ToolForm> for ToolRule {
    fn from(form: ToolForm) -> Self {
        match form {
            ToolForm::Short(access) => Self::plain(Some(access), Decision::Allow),
            ToolForm::Long {
                access,
                decision,
                arguments,
                varies,
            } => Self {
                access,
                decision,
                arguments,
                varies,
            },
        }
    }
}

impl From<ToolRule> for ToolForm {
    fn from(rule: ToolRule) -> Self {
        let ToolRule {
            access,
            decision,
            arguments,
            varies,
        } = rule;
        match (access, decision) {
            (Some(access), Decision::Allow) if arguments.is_empty() && varies.is_empty() => {
                Self::Short(access)
            }
            _ => Self::Long {
                access,
                decision,
                arguments,
                varies,
            },
        }
    }
}
