//! Revisions, and the policy at each.
//!
//! Each form of an entry is one row that spans a range of revisions. What a committed revision
//! selects never changes, so reading one needs no transaction.

use mcp_roster_policy::{Block, Change, Overrides, Part, Policy};
use sqlx::{Any, AssertSqlSafe, Executor, query, query_as};

use super::{
    BATCH, Result, Store, Write,
    entries::{self, Content},
    from_json, listed, promptly, signed,
};
use crate::tasks::blocking;

/// Who made a revision, when and what for.
pub struct RevisionRecord {
    pub revision: u64,
    pub author: String,
    pub created_at: u64,
    pub summary: String,
}

/// One form of an entry.
#[derive(Clone, Copy)]
pub struct Form {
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
    pub fn new(old: Content<'_>, new: Content<'_>, changes: &[Change]) -> Self {
        let mut delta = Self {
            before: entries::excerpt(old, changes).to_string(),
            after: entries::excerpt(new, changes).to_string(),
            ..Self::default()
        };
        for same_row in changes.chunk_by(|a, b| entries::key(&a.part) == entries::key(&b.part)) {
            let change = &same_row[0];
            let (kind, name) = entries::key(&change.part);
            delta.ended.push((kind, name.to_owned()));
            let body = entries::body(new, &change.part);
            delta
                .added
                .extend(body.map(|body| (kind, name.to_owned(), body.to_string())));
        }
        delta
    }
}

impl Store {
    /// The policy at `revision`, which must exist.
    pub async fn policy_at(&self, revision: u64) -> Result<Policy> {
        Ok(self.content_at(revision).await?.0)
    }

    /// The same, with its blocks and exceptions.
    pub async fn content_at(&self, revision: u64) -> Result<(Policy, Overrides)> {
        content_at(&self.pool, revision).await
    }

    /// The last form that `part` had up to `revision`, if it ever had one.
    pub async fn form(&self, part: &Part, revision: u64) -> Result<Option<Form>> {
        let (kind, name) = entries::key(part);
        let read = query_as(
            "SELECT added_in, removed_in FROM entries
             WHERE kind = $1 AND name = $2 AND added_in <= $3 ORDER BY added_in DESC LIMIT 1",
        )
        .bind(kind)
        .bind(name)
        .bind(signed(revision));
        let row: Option<(i64, Option<i64>)> = promptly(read.fetch_optional(&self.pool)).await?;
        Ok(row.map(|(added_in, removed_in)| Form {
            added_in: added_in.cast_unsigned(),
            in_force: removed_in.is_none_or(|removed_in| removed_in > signed(revision)),
        }))
    }

    /// Up to `limit` blocks in force whose ids follow `after`, each with the revision that made it.
    pub async fn blocks(&self, after: &str, limit: usize) -> Result<Vec<(Block, RevisionRecord)>> {
        let read = query_as(
            "SELECT body, revision, author, created_at, summary
             FROM entries JOIN revisions ON revision = added_in
             WHERE kind = $1 AND removed_in IS NULL AND name > $2 ORDER BY name LIMIT $3",
        )
        .bind(entries::BLOCK)
        .bind(after)
        .bind(signed(limit as u64));
        let rows: Vec<(String, _, _, _, _)> = promptly(read.fetch_all(&self.pool)).await?;
        let blocks = rows
            .into_iter()
            .map(|(body, revision, author, at, summary)| {
                Ok((from_json(&body)?, record((revision, author, at, summary))))
            });
        blocks.collect()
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
    /// As [`Store::content_at`], with what has been written here.
    pub async fn content_at(&mut self, revision: u64) -> Result<(Policy, Overrides)> {
        content_at(&mut *self.transaction, revision).await
    }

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

async fn content_at(
    database: impl Executor<'_, Database = Any>,
    revision: u64,
) -> Result<(Policy, Overrides)> {
    let rows = query_as(
        "SELECT kind, name, body FROM entries
             WHERE added_in <= $1 AND (removed_in IS NULL OR removed_in > $1)",
    )
    .bind(signed(revision))
    .fetch_all(database)
    .await?;
    blocking(|| entries::assemble(rows)).await
}

fn record((revision, author, created_at, summary): (i64, String, i64, String)) -> RevisionRecord {
    RevisionRecord {
        revision: revision.cast_unsigned(),
        author,
        created_at: created_at.cast_unsigned(),
        summary,
    }
}
