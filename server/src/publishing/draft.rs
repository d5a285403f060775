//! Works out, with no I/O, the revision that an edit would make.

use std::collections::HashMap;

use mcp_roster_policy::{
    Change, Digest, Policy, Server, ServerName,
    limits::{self, Size},
};

use super::PublishError;
use crate::{
    distribution::Snapshot,
    store::{Delta, Head},
};

const CHANGES_IN_SUMMARY: usize = 3;
const LONGEST_CHANGE: usize = 200;

/// A change that an admin asks for.
pub enum Edit {
    /// With a document.
    Replace(Policy),
    /// With a stored policy, whose entries name their locks.
    Restore {
        revision: u64,
        policy: Policy,
    },
    PutServer(ServerName, Box<Server>),
    DeleteServer(ServerName),
}

/// A revision that is ready to commit.
pub struct Draft {
    pub snapshot: Snapshot,
    pub delta: Delta,
    pub summary: String,
    /// The blobs of the locks that came with the edit.
    pub locks: HashMap<Digest, Vec<u8>>,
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
        let (mut summary, mut locks) = (String::new(), HashMap::new());
        let new = match self {
            Self::Replace(mut policy) => {
                locks = policy.name_locks(old);
                policy
            }
            Self::Restore { revision, policy } => {
                summary = format!("restore revision {revision}: ");
                policy
            }
            Self::PutServer(name, mut server) => {
                server.keep_lock_of(old.servers.get(&name));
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
            locks,
        })
    }
}

impl Draft {
    /// Checks what depends on more than the edit itself: the locks that were kept, and the limits
    /// that many small edits could add up to pass. `stored` has the sizes of the locks stored before.
    pub fn check(&self, stored: &HashMap<Digest, Size>) -> Result<(), PublishError> {
        let policy = &self.snapshot.policy;
        policy
            .check_required_locks()
            .map_err(PublishError::Invalid)?;
        if policy.servers.len() > limits::SERVERS {
            return Err(PublishError::TooManyServers);
        }
        // The effective policy has all that the document has but the locks, and a little more.
        let mut whole = Size::of_json(&self.snapshot.blob.plain);
        let sizes = policy.named_locks().filter_map(|digest| {
            let new = || self.locks.get(&digest).map(|blob| Size::of_json(blob));
            stored.get(&digest).copied().or_else(new)
        });
        for lock in sizes {
            whole.bytes += lock.bytes;
            whole.values += lock.values;
        }
        if whole.bytes > limits::POLICY_BYTES {
            return Err(PublishError::TooLarge);
        }
        if whole.values > limits::VALUES {
            return Err(PublishError::TooManyValues);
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
