//! Works out, with no I/O, the revision that an edit would make.

use std::collections::HashMap;

use mcp_roster_policy::{
    Block, Change, ChangeKind, Digest, Exception, Overrides, Part, Policy, Profile, ProfileName,
    Server, ServerName,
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
    /// With its grants and denies.
    DeleteServer(ServerName),
    PutProfile(ProfileName, Box<Profile>),
    DeleteProfile(ProfileName),
    AddBlock(Block),
    /// By id.
    RemoveBlock(String),
    /// Under an id that the caller chooses.
    AddException(String, Exception),
    RemoveException(String),
}

/// A revision that is ready to commit.
pub struct Draft {
    pub snapshot: Snapshot,
    pub changes: Vec<Change>,
    pub delta: Delta,
    pub summary: String,
    /// The blobs of the locks that came with the edit.
    pub locks: HashMap<Digest, Vec<u8>>,
    /// The size of the policy without its locks. None if the edit cannot have made it invalid.
    size: Option<Size>,
}

impl Edit {
    /// The one part that it is about.
    pub fn part(&self) -> Option<Part> {
        Some(match self {
            Self::PutServer(name, _) | Self::DeleteServer(name) => Part::Server(name.clone()),
            Self::PutProfile(name, _) | Self::DeleteProfile(name) => Part::Profile(name.clone()),
            Self::AddBlock(block) => Part::Block(block.id()),
            Self::RemoveBlock(id) => Part::Block(id.clone()),
            Self::AddException(id, _) | Self::RemoveException(id) => Part::Exception(id.clone()),
            Self::Replace(_) | Self::Restore { .. } => return None,
        })
    }

    /// Whether it deletes that part. Deleting a block or a profile can give people more.
    pub fn is_deletion(&self) -> bool {
        matches!(
            self,
            Self::DeleteServer(_)
                | Self::DeleteProfile(_)
                | Self::RemoveBlock(_)
                | Self::RemoveException(_)
        )
    }

    /// Its name in the audit log.
    pub fn action(&self) -> &'static str {
        match self {
            Self::Replace(_) => "policy.replace",
            Self::Restore { .. } => "policy.restore",
            Self::PutServer(..) => "server.put",
            Self::DeleteServer(_) => "server.delete",
            Self::PutProfile(..) => "profile.put",
            Self::DeleteProfile(_) => "profile.delete",
            Self::AddBlock(_) => "block.add",
            Self::RemoveBlock(_) => "block.remove",
            Self::AddException(..) => "exception.add",
            Self::RemoveException(_) => "exception.remove",
        }
    }

    /// The revision after `current`, or `None` if nothing would change.
    pub fn draft(self, current: &Snapshot) -> Option<Draft> {
        let old = &current.policy;
        let (mut summary, mut locks) = (String::new(), HashMap::new());
        let mut overrides = current.overrides.clone();
        // These bring no lock, can break no rule of the document, and may be urgent.
        let is_harmless =
            self.is_deletion() || matches!(self, Self::AddBlock(_) | Self::AddException(..));
        let mut new = match self {
            Self::Replace(_) | Self::Restore { .. } => Policy::default(),
            _ => old.clone(),
        };
        match self {
            Self::Replace(policy) => {
                new = policy;
                locks = new.name_locks(old);
            }
            Self::Restore { revision, policy } => {
                summary = format!("restore revision {revision}: ");
                new = policy;
            }
            Self::PutServer(name, server) => {
                new.servers.insert(name, *server);
                new.name_locks(old);
            }
            Self::DeleteServer(name) => {
                new.servers.remove(&name);
                let profiles = new.profiles.iter_mut().flatten();
                profiles.for_each(|(_, profile)| profile.forget(&name));
            }
            Self::PutProfile(name, profile) => {
                new.profiles.get_or_insert_default().insert(name, *profile);
                new.name_locks(old);
            }
            Self::DeleteProfile(name) => {
                if let Some(profiles) = &mut new.profiles {
                    profiles.remove(&name);
                }
                new.settings
                    .public_catalog
                    .take_if(|public| *public == name);
            }
            Self::AddBlock(block) => drop(overrides.blocks.insert(block.id(), block)),
            Self::RemoveBlock(id) => drop(overrides.blocks.remove(&id)),
            Self::AddException(id, exception) => drop(overrides.exceptions.insert(id, exception)),
            Self::RemoveException(id) => drop(overrides.exceptions.remove(&id)),
        }
        let mut draft = Draft::new(current, new, overrides, is_harmless)?;
        draft.summary.insert_str(0, &summary);
        draft.locks = locks;
        Some(draft)
    }
}

impl Draft {
    /// The revision that puts `new`, whose locks are all stored, in the place of `current`.
    pub fn between(current: &Snapshot, new: Policy, overrides: Overrides) -> Option<Self> {
        let is_harmless = new == current.policy;
        Self::new(current, new, overrides, is_harmless)
    }

    fn new(
        current: &Snapshot,
        new: Policy,
        overrides: Overrides,
        is_harmless: bool,
    ) -> Option<Self> {
        let old = &current.policy;
        let mut changes = old.changes_to(&new);
        changes.extend(current.overrides.changes_to(&overrides));
        if changes.is_empty() {
            return None;
        }
        let head = Head {
            revision: current.head.revision + 1,
            ..current.head
        };
        let size = (!is_harmless).then(|| {
            Size::of_json(&serde_json::to_vec(&new).expect("the model has only text keys"))
        });
        Some(Self {
            delta: Delta::new((old, &current.overrides), (&new, &overrides), &changes),
            snapshot: Snapshot::new(head, new, overrides),
            summary: in_words(&changes, CHANGES_IN_SUMMARY).join(", "),
            changes,
            locks: HashMap::new(),
            size,
        })
    }

    /// The same without the exceptions that lapsed before `time`, if it grants one. Every publish
    /// copies them all, so each grant clears up after the earlier ones.
    pub fn without_lapsed(self, current: &Snapshot, time: u64) -> Self {
        let is_grant = |change: &Change| {
            matches!(change.part, Part::Exception(_)) && change.kind == ChangeKind::Added
        };
        let mut exceptions = self.snapshot.overrides.exceptions.values();
        if !self.changes.iter().any(is_grant) || exceptions.all(|it| it.expires_at >= time) {
            return self;
        }
        let mut overrides = self.snapshot.overrides.clone();
        overrides.exceptions.retain(|_, it| it.expires_at >= time);
        match Self::between(current, self.snapshot.policy.clone(), overrides) {
            Some(cleared) => Self {
                summary: self.summary,
                ..cleared
            },
            None => self,
        }
    }

    /// Whether [`Draft::check`] needs the sizes of the stored locks.
    pub fn counts_locks(&self) -> bool {
        self.size.is_some()
    }

    /// Checks what depends on more than the edit itself: the locks that were kept, and the limits
    /// that many small edits could add up to pass. `stored` has the sizes of the locks stored before.
    pub fn check(&self, stored: &HashMap<Digest, Size>) -> Result<(), PublishError> {
        let (policy, overrides) = (&self.snapshot.policy, &self.snapshot.overrides);
        for change in self
            .changes
            .iter()
            .filter(|change| change.kind != ChangeKind::Removed)
        {
            match &change.part {
                Part::Block(_) if overrides.blocks.len() > limits::BLOCKS => {
                    return Err(PublishError::TooManyBlocks);
                }
                Part::Exception(id) => overrides.exceptions[id]
                    .check(policy)
                    .map_err(PublishError::Invalid)?,
                _ => {}
            }
        }
        let Some(mut whole) = self.size else {
            return Ok(());
        };
        policy
            .check_profiles()
            .and_then(|()| policy.check_required_locks())
            .map_err(PublishError::Invalid)?;
        if policy.servers.len() > limits::SERVERS {
            return Err(PublishError::TooManyServers);
        }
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
