//! Works out, with no I/O, the revision that an edit would make.

use mcp_roster_policy::{Change, Policy, Server, ServerName, limits};

use super::PublishError;
use crate::{
    distribution::Snapshot,
    store::{Delta, Head},
};

const CHANGES_IN_SUMMARY: usize = 3;
const LONGEST_CHANGE: usize = 200;

/// A change that an admin asks for.
pub enum Edit {
    Replace(Policy),
    Restore { revision: u64, policy: Policy },
    PutServer(ServerName, Box<Server>),
    DeleteServer(ServerName),
}

/// A revision that is ready to commit.
pub struct Draft {
    pub snapshot: Snapshot,
    pub delta: Delta,
    pub summary: String,
}

impl Edit {
    /// The server that it is confined to.
    pub fn server(&self) -> Option<&ServerName> {
        match self {
            Self::PutServer(name, _) | Self::DeleteServer(name) => Some(name),
            Self::Replace(_) | Self::Restore { .. } => None,
        }
    }

    /// Its name in the audit log.
    pub fn action(&self) -> &'static str {
        match self {
            Self::Replace(_) => "policy.replace",
            Self::Restore { .. } => "policy.restore",
            Self::PutServer(..) => "server.put",
            Self::DeleteServer(_) => "server.delete",
        }
    }

    /// The revision after `current`, or `None` if nothing would change.
    pub fn draft(self, current: &Snapshot) -> Option<Draft> {
        let old = &current.policy;
        let mut summary = String::new();
        let new = match self {
            Self::Replace(policy) => policy,
            Self::Restore { revision, policy } => {
                summary = format!("restore revision {revision}: ");
                policy
            }
            Self::PutServer(name, server) => {
                let mut policy = old.clone();
                policy.servers.insert(name, *server);
                policy
            }
            Self::DeleteServer(name) => {
                let mut policy = old.clone();
                policy.servers.remove(&name);
                policy
            }
        };
        let changes = old.changes_to(&new);
        if changes.is_empty() {
            return None;
        }
        summary.push_str(&in_words(&changes, CHANGES_IN_SUMMARY).join(", "));
        let head = Head {
            revision: current.head.revision + 1,
            ..current.head
        };
        Some(Draft {
            delta: Delta::new(old, &new, &changes),
            snapshot: Snapshot::build(head, new),
            summary,
        })
    }
}

impl Draft {
    /// Checks the limits that many small edits could add up to pass.
    pub fn check_limits(&self) -> Result<(), PublishError> {
        if self.snapshot.policy.servers.len() > limits::SERVERS {
            return Err(PublishError::TooManyServers);
        }
        if self.snapshot.blob.plain.len() > limits::POLICY_BYTES {
            return Err(PublishError::TooLarge);
        }
        Ok(())
    }
}

/// The first `most` changes, each cut to a line's length, and a count of the rest.
pub fn in_words(changes: &[Change], most: usize) -> Vec<String> {
    let line = |change: &Change| {
        let text = change.to_string();
        match text.char_indices().nth(LONGEST_CHANGE) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        }
    };
    let rest = changes.len().saturating_sub(most);
    let rest = (rest > 0).then(|| format!("and {rest} more"));
    changes.iter().take(most).map(line).chain(rest).collect()
}
