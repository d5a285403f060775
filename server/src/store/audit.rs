//! The audit log, which is only ever appended to.

use mcp_roster_policy::AuditRow;
use serde_json::value::RawValue;
use sqlx::{Any, AssertSqlSafe, any::AnyArguments, query, query::QueryAs, query_as, query_scalar};

use super::{Result, Store, StoreError, Write, browsing::holding, promptly, signed};
use crate::clock;

/// One row can hold a whole catalogue, so a page also ends once it has this many bytes.
const PAGE_BYTES: i64 = 8 << 20;

/// The condition of an [`AuditFilter`], whose values follow a statement's own two.
pub(super) const ADMITTED: &str = "LOWER(actor) LIKE LOWER($3) ESCAPE '!'
    AND LOWER(action) LIKE LOWER($4) ESCAPE '!' AND LOWER(target) LIKE LOWER($5) ESCAPE '!'
    AND audit.created_at BETWEEN $6 AND $7";

/// Which rows to read. The default admits all.
#[derive(Default)]
pub struct AuditFilter {
    /// Text that the person, the action and the target must each hold, in any letter case.
    pub words: [String; 3],
    pub since: Option<u64>,
    pub at: Option<u64>,
}

/// One write.
pub struct AuditEvent {
    pub at: u64,
    pub actor: String,
    /// `None` for what was done on the registry's own command line.
    pub token_id: Option<String>,
    pub action: String,
    pub target: String,
    pub revision: Option<u64>,
    /// JSON, as is `after`.
    pub before: String,
    pub after: String,
}

/// Where a page of the log starts, and which way it goes.
#[derive(Clone, Copy)]
pub enum AuditStart {
    /// Newest first.
    Below(u64),
    /// Oldest first.
    Above(u64),
}

impl Store {
    /// Up to `limit` rows. It is empty only if there are none.
    pub async fn audit(&self, start: AuditStart, limit: usize) -> Result<Vec<AuditRow>> {
        self.audit_of(&AuditFilter::default(), start, limit).await
    }

    /// The same, of those that `filter` admits.
    pub async fn audit_of(
        &self,
        filter: &AuditFilter,
        start: AuditStart,
        limit: usize,
    ) -> Result<Vec<AuditRow>> {
        let (side, order, id) = match start {
            AuditStart::Below(id) => ("<", "DESC", id),
            AuditStart::Above(id) => (">", "ASC", id),
        };
        let read = query_as(AssertSqlSafe(format!(
            "SELECT id, CAST(octet_length(before_json) + octet_length(after_json) AS BIGINT)
             FROM audit WHERE id {side} $1 AND {ADMITTED} ORDER BY id {order} LIMIT $2"
        )));
        let read = filter.bind(read.bind(signed(id)).bind(signed(limit as u64)));
        let sizes: Vec<(i64, i64)> = promptly(read.fetch_all(&self.pool)).await?;
        let Some((first, last)) = page(&sizes) else {
            return Ok(Vec::new());
        };
        let read = query_as(AssertSqlSafe(format!(
            "SELECT id, created_at, actor, token_id, action, target, revision, before_json, after_json, hash
             FROM audit WHERE id BETWEEN $1 AND $2 AND {ADMITTED} ORDER BY id {order}"
        )));
        let read = filter.bind(read.bind(first.min(last)).bind(first.max(last)));
        let rows = read.fetch_all(&self.pool).await?;
        rows.into_iter().map(stored).collect()
    }

    /// The hash of one row, if the log has it.
    pub async fn audit_hash(&self, id: u64) -> Result<Option<String>> {
        let read = query_scalar("SELECT hash FROM audit WHERE id = $1").bind(signed(id));
        promptly(read.fetch_optional(&self.pool)).await
    }
}

impl AuditFilter {
    pub(super) fn bind<'q, T>(
        &self,
        read: QueryAs<'q, Any, T, AnyArguments>,
    ) -> QueryAs<'q, Any, T, AnyArguments> {
        let words = self.words.iter();
        let read = words.fold(read, |read, words| read.bind(holding(words)));
        read.bind(signed(self.since.unwrap_or(0)))
            .bind(signed(self.at.unwrap_or(u64::MAX)))
    }
}

impl Write {
    /// Adds `event` to the chain.
    pub async fn audit(&mut self, event: AuditEvent) -> Result<()> {
        let (last, previous): (i64, String) =
            query_as("SELECT id, hash FROM audit ORDER BY id DESC LIMIT 1")
                .fetch_optional(&mut *self.transaction)
                .await?
                .unwrap_or_default();
        let at = signed(event.at);
        let row = event.into_row(last + 1)?;
        query(
            "INSERT INTO audit (id, created_at, actor, token_id, action, target, revision,
                                before_json, after_json, hash)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
        )
        .bind(signed(row.id))
        .bind(at)
        .bind(&row.actor)
        .bind(row.token_id.as_deref())
        .bind(&row.action)
        .bind(&row.target)
        .bind(row.revision.map(signed))
        .bind(row.before.get())
        .bind(row.after.get())
        .bind(row.hash_after(&previous))
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }
}

impl AuditEvent {
    /// The row, as yet without its hash.
    fn into_row(self, id: i64) -> Result<AuditRow> {
        let json = |text| {
            RawValue::from_string(text)
                .map_err(|error| StoreError::Unexpected(format!("audit row {id}: {error}")))
        };
        let mut row = AuditRow::default();
        (row.id, row.at) = (id.cast_unsigned(), clock::rfc3339(self.at));
        (row.actor, row.token_id) = (self.actor, self.token_id);
        (row.action, row.target, row.revision) = (self.action, self.target, self.revision);
        (row.before, row.after) = (json(self.before)?, json(self.after)?);
        Ok(row)
    }
}

/// The first and last id of the page, given each candidate's id and size, in the page's order.
fn page(sizes: &[(i64, i64)]) -> Option<(i64, i64)> {
    let mut total = 0;
    let full = sizes.iter().find(|(_, size)| {
        total += size;
        total >= PAGE_BYTES
    });
    Some((sizes.first()?.0, full.or(sizes.last())?.0))
}

type Stored = (
    i64,
    i64,
    String,
    Option<String>,
    String,
    String,
    Option<i64>,
    String,
    String,
    String,
);

fn stored(columns: Stored) -> Result<AuditRow> {
    let (id, at, actor, token_id, action, target, revision, before, after, hash) = columns;
    let event = AuditEvent {
        at: at.cast_unsigned(),
        actor,
        token_id,
        action,
        target,
        revision: revision.map(i64::cast_unsigned),
        before,
        after,
    };
    let mut row = event.into_row(id)?;
    row.hash = hash;
    Ok(row)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_ends_with_the_row_that_fills_it() {
        assert_eq!(page(&[]), None);
        assert_eq!(page(&[(3, 1), (2, 1), (1, 1)]), Some((3, 1)));
        assert_eq!(page(&[(3, 1), (2, PAGE_BYTES), (1, 1)]), Some((3, 2)));
        assert_eq!(page(&[(3, 2 * PAGE_BYTES), (2, 1)]), Some((3, 3)));
    }
}
