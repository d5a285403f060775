//! The audit log's rows, and the hash chain that joins them.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Digest;

/// One write, made or refused.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct AuditRow {
    /// Its place in the log, from 1. Ids have no gaps.
    pub id: u64,
    /// When it happened.
    #[cfg_attr(feature = "openapi", schema(format = DateTime))]
    pub at: String,
    /// The person who did it.
    pub actor: String,
    /// The id of the token that they used. It is null on the registry's own command line.
    pub token_id: Option<String>,
    /// What was done, such as `policy.replace` or `invite.create`; or `refused`.
    pub action: String,
    /// `policy`, a server's name, or the id of what was made. For a refusal, the method and path.
    pub target: String,
    /// The revision that it made.
    pub revision: Option<u64>,
    /// The parts that changed, as they were. One that did not exist is null.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub before: Box<RawValue>,
    /// The same parts, as they became. For a refusal, its status and its problem.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub after: Box<RawValue>,
    /// A SHA-256 digest of this row and, through the one before, of all earlier rows.
    pub hash: String,
}

/// A place in the log: `ID`, or `ID:HASH`, which also stands for all that came before.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AuditMark {
    id: u64,
    hash: Option<String>,
}

impl AuditRow {
    /// What `hash` must be, if the row before has the hash `previous`. The first row's is empty.
    pub fn hash_after(&self, previous: &str) -> String {
        let (id, revision) = (self.id.to_string(), self.revision.map(|n| n.to_string()));
        let fields = [
            previous,
            &id,
            &self.at,
            &self.actor,
            self.token_id.as_deref().unwrap_or_default(),
            &self.action,
            &self.target,
            revision.as_deref().unwrap_or_default(),
            self.before.get(),
            self.after.get(),
        ];
        // Digests are all one length, so no text can pass from one field to the next.
        Digest::of(fields.map(|field| Digest::of(field).to_string()).concat()).to_string()
    }
}

impl AuditMark {
    /// The place of `row`.
    pub fn of(row: &AuditRow) -> Self {
        Self {
            id: row.id,
            hash: Some(row.hash.clone()),
        }
    }

    /// The row's id. It is 0 before the first row.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Whether the row of this id, whose hash is `hash`, is the one that was marked.
    pub fn fits(&self, hash: &str) -> bool {
        self.hash.as_deref().is_none_or(|own| own == hash)
    }

    /// Whether `row` comes next, unaltered.
    pub fn is_followed_by(&self, row: &AuditRow) -> bool {
        self.id.checked_add(1) == Some(row.id)
            && row.hash == row.hash_after(self.hash.as_deref().unwrap_or_default())
    }
}

impl FromStr for AuditMark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "a place in the audit log is a row's ID, or ID:HASH";
        let text = text.trim();
        let (id, hash) = match text.split_once(':') {
            Some((id, hash)) => (id, Some(hash.parse::<Digest>().map_err(|_| FORM)?)),
            None => (text, None),
        };
        Ok(Self {
            id: id.parse().map_err(|_| FORM)?,
            hash: hash.map(String::from),
        })
    }
}

impl fmt::Display for AuditMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.id)?;
        self.hash.iter().try_for_each(|hash| write!(f, ":{hash}"))
    }
}
