//! What a revision holds beside the policy, so that neither a file nor a rollback undoes it.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::{check, precedence::date};
use crate::{Block, Policy, Problem, Problems, ServerName, Tools};

/// The blocks and exceptions of one revision, each by its id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overrides {
    /// What may not run anywhere.
    pub blocks: BTreeMap<String, Block>,
    /// What single users and devices get for a time, including those that have lapsed.
    pub exceptions: BTreeMap<String, Exception>,
}

/// Gives one user or device a server, or some of its tools, until a time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exception {
    /// Who gets it.
    #[serde(flatten)]
    pub grantee: Grantee,
    /// The server. While the policy has none of that name, the exception gives nothing.
    pub server: ServerName,
    /// Which of the tools that the server's entry allows.
    pub tools: Tools,
    /// The first second since 1970 in which it no longer holds.
    pub expires_at: u64,
    /// Why it was given.
    #[serde(default)]
    pub reason: String,
}

/// Whom an exception is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grantee {
    /// Every device of this user.
    User(String),
    /// The device with this id.
    Device(String),
}

impl Exception {
    /// An exception with no reason yet.
    pub fn new(grantee: Grantee, server: ServerName, tools: Tools, expires_at: u64) -> Self {
        Self {
            grantee,
            server,
            tools,
            expires_at,
            reason: String::new(),
        }
    }

    /// Refuses an exception for a server or a tool that `policy` does not allow.
    pub fn check(&self, policy: &Policy) -> Result<(), Problems> {
        let messages = match policy.servers.get(&self.server) {
            Some(server) => check::ungrantable(&self.server, server, &self.tools).collect(),
            None => vec![check::no_such_server(&self.server)],
        };
        Problems::check(messages.into_iter().map(|message| Problem {
            path: "exception".to_owned(),
            line: None,
            message,
        }))
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = match &self.grantee {
            Grantee::User(name) => ("user", name),
            Grantee::Device(id) => ("device", id),
        };
        let (server, tools, until) = (&self.server, &self.tools, date(self.expires_at));
        write!(f, "{kind} {name} gets {server}: {tools} until {until}")
    }
}
