//! The audit log, which is only ever appended to.

use sqlx::{Row, any::AnyRow, query, query_as};

use super::{Result, Store, Write, promptly, signed};

/// One row can hold a whole catalogue, so a page also ends once it has this many bytes.
const PAGE_BYTES: i64 = 8 << 20;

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

/// An event with its place in the log, counted from 1.
pub struct AuditRecord {
    pub id: u64,
    pub event: AuditEvent,
}

impl Store {
    /// Up to `limit` rows below `before`, newest first. It is empty only if there are none.
    pub async fn audit(&self, before: u64, limit: usize) -> Result<Vec<AuditRecord>> {
        let read = query_as(
            "SELECT id, CAST(octet_length(before_json) + octet_length(after_json) AS BIGINT)
             FROM audit WHERE id < $1 ORDER BY id DESC LIMIT $2",
        )
        .bind(signed(before))
        .bind(signed(limit as u64));
        let sizes: Vec<(i64, i64)> = promptly(read.fetch_all(&self.pool)).await?;
        let Some((oldest, newest)) = page(&sizes) else {
            return Ok(Vec::new());
        };
        let rows = query(
            "SELECT id, created_at, actor, token_id, action, target, revision, before_json, after_json
             FROM audit WHERE id BETWEEN $1 AND $2 ORDER BY id DESC",
        )
        .bind(oldest)
        .bind(newest)
        .fetch_all(&self.pool)
        .await?;
        rows.iter().map(record).collect()
    }
}

impl Write {
    pub async fn audit(&mut self, event: AuditEvent) -> Result<()> {
        query(
            "INSERT INTO audit (id, created_at, actor, token_id, action, target, revision,
                                before_json, after_json)
             SELECT COALESCE(MAX(id), 0) + 1, $1, $2, $3, $4, $5, $6, $7, $8 FROM audit",
        )
        .bind(signed(event.at))
        .bind(event.actor)
        .bind(event.token_id)
        .bind(event.action)
        .bind(event.target)
        .bind(event.revision.map(signed))
        .bind(event.before)
        .bind(event.after)
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }
}

/// The oldest and newest id of the page, given each candidate's id and size, newest first.
fn page(sizes: &[(i64, i64)]) -> Option<(i64, i64)> {
    let mut total = 0;
    let full = sizes.iter().find(|(_, size)| {
        total += size;
        total >= PAGE_BYTES
    });
    Some((full.or(sizes.last())?.0, sizes.first()?.0))
}

fn record(row: &AnyRow) -> Result<AuditRecord> {
    let revision: Option<i64> = row.try_get("revision")?;
    Ok(AuditRecord {
        id: row.try_get::<i64, _>("id")?.cast_unsigned(),
        event: AuditEvent {
            at: row.try_get::<i64, _>("created_at")?.cast_unsigned(),
            actor: row.try_get("actor")?,
            token_id: row.try_get("token_id")?,
            action: row.try_get("action")?,
            target: row.try_get("target")?,
            revision: revision.map(i64::cast_unsigned),
            before: row.try_get("before_json")?,
            after: row.try_get("after_json")?,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_ends_with_the_row_that_fills_it() {
        assert_eq!(page(&[]), None);
        assert_eq!(page(&[(3, 1), (2, 1), (1, 1)]), Some((1, 3)));
        assert_eq!(page(&[(3, 1), (2, PAGE_BYTES), (1, 1)]), Some((2, 3)));
        assert_eq!(page(&[(3, 2 * PAGE_BYTES), (2, 1)]), Some((3, 3)));
    }
}
