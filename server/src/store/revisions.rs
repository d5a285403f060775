//! Revisions, and the policy at each.
//!
//! Each form of an entry is one row that spans a range of revisions. What a committed revision
//! selects never changes, so reading one needs no transaction.

use mcp_roster_policy::{Change, Policy, ServerName};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, query, query_as};

use super::{
    BATCH, Result, Store, StoreError, Write, from_json, listed, promptly, signed, to_json,
};
use crate::tasks::blocking;

const SERVER: &str = "server";
/// All of them in one row, which keeps their order.
const GUARDS: &str = "guards";
const SETTINGS: &str = "settings";

/// Who made a revision, when and what for.
pub struct RevisionRecord {
    pub revision: u64,
    pub author: String,
    pub created_at: u64,
    pub summary: String,
}

/// One form of a server's entry.
#[derive(Clone, Copy)]
pub struct ServerForm {
    /// The revision that gave the entry this form.
    pub added_in: u64,
    /// Whether it was still in force at the revision asked about.
    pub in_force: bool,
}

/// The entries that a revision ends, and those that it adds.
#[derive(Default)]
pub struct Delta {
    ended: Vec<(&'static str, String)>,
    added: Vec<(&'static str, String, String)>,
    /// The same entries as they were and as they become, for the audit row.
    pub before: String,
    pub after: String,
}

impl Delta {
    /// The rows for `changes`, which lead from `old` to `new`.
    pub fn new(old: &Policy, new: &Policy, changes: &[Change]) -> Self {
        let mut delta = Self::default();
        if old.guards != new.guards {
            delta.ended.push((GUARDS, String::new()));
            let body = (!new.guards.is_empty()).then(|| to_json(&new.guards));
            delta
                .added
                .extend(body.map(|body| (GUARDS, String::new(), body)));
        }
        for change in changes.iter().filter(|change| change.guard.is_none()) {
            let (kind, name, body) = match &change.server {
                Some(name) => (SERVER, name.as_str(), new.servers.get(name).map(to_json)),
                None => (SETTINGS, "", Some(to_json(&new.settings))),
            };
            delta.ended.push((kind, name.to_owned()));
            delta
                .added
                .extend(body.map(|body| (kind, name.to_owned(), body)));
        }
        delta.before = excerpt(old, changes).to_string();
        delta.after = excerpt(new, changes).to_string();
        delta
    }
}

impl Store {
    /// The policy at `revision`, which must exist.
    pub async fn policy_at(&self, revision: u64) -> Result<Policy> {
        let rows = query_as(
            "SELECT kind, name, body FROM entries
             WHERE added_in <= $1 AND (removed_in IS NULL OR removed_in > $1)",
        )
        .bind(signed(revision))
        .fetch_all(&self.pool)
        .await?;
        blocking(|| assemble(rows)).await
    }

    /// The last form that `name` had up to `revision`, if it ever had one.
    pub async fn server_form(
        &self,
        name: &ServerName,
        revision: u64,
    ) -> Result<Option<ServerForm>> {
        let read = query_as(
            "SELECT added_in, removed_in FROM entries
             WHERE kind = $1 AND name = $2 AND added_in <= $3 ORDER BY added_in DESC LIMIT 1",
        )
        .bind(SERVER)
        .bind(name.as_str())
        .bind(signed(revision));
        let row: Option<(i64, Option<i64>)> = promptly(read.fetch_optional(&self.pool)).await?;
        Ok(row.map(|(added_in, removed_in)| ServerForm {
            added_in: added_in.cast_unsigned(),
            in_force: removed_in.is_none_or(|removed_in| removed_in > signed(revision)),
        }))
    }

    pub async fn revision(&self, revision: u64) -> Result<Option<RevisionRecord>> {
        let read = query_as(
            "SELECT revision, author, created_at, summary FROM revisions WHERE revision = $1",
        )
        .bind(signed(revision));
        Ok(promptly(read.fetch_optional(&self.pool)).await?.map(record))
    }

    /// Up to `limit` published revisions below `before`, newest first.
    pub async fn revisions(&self, before: u64, limit: usize) -> Result<Vec<RevisionRecord>> {
        let read = query_as(
            "SELECT revision, author, created_at, summary FROM revisions
             WHERE revision > 0 AND revision < $1 ORDER BY revision DESC LIMIT $2",
        )
        .bind(signed(before))
        .bind(signed(limit as u64));
        let rows = promptly(read.fetch_all(&self.pool)).await?;
        Ok(rows.into_iter().map(record).collect())
    }
}

impl Write {
    /// Stores a revision and makes it the head.
    pub async fn add_revision(&mut self, record: &RevisionRecord, delta: &Delta) -> Result<()> {
        let revision = signed(record.revision);
        query(
            "INSERT INTO revisions (revision, author, created_at, summary) VALUES ($1, $2, $3, $4)",
        )
        .bind(revision)
        .bind(&record.author)
        .bind(signed(record.created_at))
        .bind(&record.summary)
        .execute(&mut *self.transaction)
        .await?;
        query("UPDATE registry SET revision = $1")
            .bind(revision)
            .execute(&mut *self.transaction)
            .await?;

        let kinds = delta.ended.chunk_by(|a, b| a.0 == b.0);
        for batch in kinds.flat_map(|same_kind| same_kind.chunks(BATCH)) {
            let sql = format!(
                "UPDATE entries SET removed_in = $1 WHERE removed_in IS NULL AND kind = $2 AND name IN ({})",
                listed(batch.len(), |row| format!("${}", row + 3))
            );
            let mut update = query(AssertSqlSafe(sql)).bind(revision).bind(batch[0].0);
            for (_, name) in batch {
                update = update.bind(name);
            }
            update.execute(&mut *self.transaction).await?;
        }
        for batch in delta.added.chunks(BATCH) {
            let sql = format!(
                "INSERT INTO entries (added_in, kind, name, body) VALUES {}",
                listed(batch.len(), |row| {
                    format!("($1, ${}, ${}, ${})", 3 * row + 2, 3 * row + 3, 3 * row + 4)
                })
            );
            let mut insert = query(AssertSqlSafe(sql)).bind(revision);
            for (kind, name, body) in batch {
                insert = insert.bind(*kind).bind(name).bind(body);
            }
            insert.execute(&mut *self.transaction).await?;
        }
        Ok(())
    }
}

fn assemble(rows: Vec<(String, String, String)>) -> Result<Policy> {
    let mut policy = Policy::default();
    for (kind, name, body) in rows {
        match (kind.as_str(), name.parse()) {
            (SETTINGS, _) => policy.settings = from_json(&body)?,
            (GUARDS, _) => policy.guards = from_json(&body)?,
            (SERVER, Ok(name)) => {
                policy.servers.insert(name, from_json(&body)?);
            }
            // It may be a restriction, so serving the rest without it could grant too much.
            _ => return Err(StoreError::Unexpected(format!("the entry {kind} `{name}`"))),
        }
    }
    Ok(policy)
}

/// The parts of `policy` that `changes` touch, in the document's own shape.
fn excerpt(policy: &Policy, changes: &[Change]) -> Value {
    let mut excerpt = json!({});
    for change in changes {
        if let Some(name) = &change.guard {
            let guard = policy.guards.iter().find(|guard| guard.name == *name);
            excerpt["guards"][name] = json!(guard);
            continue;
        }
        match &change.server {
            Some(name) => excerpt["servers"][name.as_str()] = json!(policy.servers.get(name)),
            None => excerpt["settings"] = json!(policy.settings),
        }
    }
    excerpt
}

fn record((revision, author, created_at, summary): (i64, String, i64, String)) -> RevisionRecord {
    RevisionRecord {
        revision: revision.cast_unsigned(),
        author,
        created_at: created_at.cast_unsigned(),
        summary,
    }
}
