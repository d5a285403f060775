//! Webhooks, each with its place in the audit log.

use sqlx::{Row, any::AnyRow, query, query_scalar};

use super::{Result, Store, Write, from_json, promptly, signed, to_json};
use crate::webhooks::{Progress, Topic};

pub struct Webhook {
    pub id: String,
    pub origin: String,
    pub sealed: String,
    pub topics: Vec<Topic>,
    pub created_by: String,
    pub created_at: u64,
    pub progress: Progress,
}

impl Store {
    /// All of them, in the order of their ids.
    pub async fn webhooks(&self) -> Result<Vec<Webhook>> {
        let read = query("SELECT * FROM webhooks ORDER BY id").fetch_all(&self.pool);
        promptly(read).await?.iter().map(stored).collect()
    }

    /// Those that have rows to look at, and are neither waiting nor taken.
    pub async fn due_webhooks(&self, now_ms: u64) -> Result<Vec<Webhook>> {
        let read = query(
            "SELECT * FROM webhooks WHERE due_ms <= $1 AND position < (SELECT MAX(id) FROM audit)",
        );
        let rows = promptly(read.bind(signed(now_ms)).fetch_all(&self.pool)).await?;
        rows.iter().map(stored).collect()
    }
}

impl Write {
    pub async fn count_webhooks(&mut self) -> Result<usize> {
        let count = query_scalar::<_, i64>("SELECT COUNT(*) FROM webhooks");
        Ok(count.fetch_one(&mut *self.transaction).await? as usize)
    }

    /// It starts at the end of the log, whatever its `progress` says.
    pub async fn add_webhook(&mut self, webhook: &Webhook) -> Result<()> {
        query(
            "INSERT INTO webhooks (id, origin, sealed, topics_json, created_by, created_at,
                                   position, due_ms, failures, dropped)
             SELECT $1, $2, $3, $4, $5, $6, COALESCE(MAX(id), 0), 0, 0, 0 FROM audit",
        )
        .bind(&webhook.id)
        .bind(&webhook.origin)
        .bind(&webhook.sealed)
        .bind(to_json(&webhook.topics))
        .bind(&webhook.created_by)
        .bind(signed(webhook.created_at))
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    pub async fn remove_webhook(&mut self, id: &str) -> Result<Option<Webhook>> {
        let delete = query("DELETE FROM webhooks WHERE id = $1 RETURNING *").bind(id);
        let row = delete.fetch_optional(&mut *self.transaction).await?;
        row.as_ref().map(stored).transpose()
    }

    /// Answers false if the webhook is gone, or another replica has moved it on from `from`.
    pub async fn move_webhook(&mut self, id: &str, from: &Progress, to: &Progress) -> Result<bool> {
        let moved = query(
            "UPDATE webhooks SET position = $1, due_ms = $2, failures = $3, last_error = $4, dropped = $5
             WHERE id = $6 AND position = $7 AND due_ms = $8",
        )
        .bind(signed(to.position))
        .bind(signed(to.due_ms))
        .bind(signed(to.failures))
        .bind(to.last_error.as_deref())
        .bind(signed(to.dropped))
        .bind(id)
        .bind(signed(from.position))
        .bind(signed(from.due_ms))
        .execute(&mut *self.transaction)
        .await?;
        Ok(moved.rows_affected() == 1)
    }
}

fn stored(row: &AnyRow) -> Result<Webhook> {
    let number = |column| row.try_get::<i64, _>(column).map(i64::cast_unsigned);
    Ok(Webhook {
        id: row.try_get("id")?,
        origin: row.try_get("origin")?,
        sealed: row.try_get("sealed")?,
        topics: from_json(&row.try_get::<String, _>("topics_json")?)?,
        created_by: row.try_get("created_by")?,
        created_at: number("created_at")?,
        progress: Progress {
            position: number("position")?,
            due_ms: number("due_ms")?,
            failures: number("failures")?,
            last_error: row.try_get("last_error")?,
            dropped: number("dropped")?,
        },
    })
}
