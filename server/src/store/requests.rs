//! Requests for exceptions, with their answers. An exception that nobody asked for has a row too.

use mcp_roster_policy::wire::{ExceptionRecord, ExceptionStatus};
use sqlx::{query, query_as, query_scalar};

use super::{Device, Result, Store, Write, from_json, promptly, signed, to_json};
use crate::clock;

const BY_ID: &str = "SELECT body, expires_at FROM requests WHERE id = $1";

/// A row's body, and when its exception lapses.
type Row = (String, Option<i64>);

impl Store {
    /// Up to `limit` requests below `before`, newest first.
    pub async fn requests(
        &self,
        status: Option<ExceptionStatus>,
        before: u64,
        limit: usize,
    ) -> Result<Vec<ExceptionRecord>> {
        let now = clock::now();
        let read = query_as(
            "SELECT body, expires_at FROM requests WHERE id < $1
             AND $2 IN ('', CASE WHEN status = 'granted' AND expires_at <= $3 THEN 'lapsed' ELSE status END)
             ORDER BY id DESC LIMIT $4",
        )
        .bind(signed(before))
        .bind(status.map(|status| status.to_string()).unwrap_or_default())
        .bind(signed(now))
        .bind(signed(limit as u64));
        records(promptly(read.fetch_all(&self.pool)).await?, now)
    }

    /// The same, of those of one device and of its user.
    pub async fn requests_of(
        &self,
        device: &Device,
        before: u64,
        limit: usize,
    ) -> Result<Vec<ExceptionRecord>> {
        let read = query_as(
            "SELECT body, expires_at FROM requests
             WHERE id < $1 AND ((device_id = $2 AND user_name IS NULL) OR user_name = $3)
             ORDER BY id DESC LIMIT $4",
        )
        .bind(signed(before))
        .bind(&device.id)
        .bind(folded(&device.user))
        .bind(signed(limit as u64));
        records(promptly(read.fetch_all(&self.pool)).await?, clock::now())
    }

    pub async fn request(&self, id: u64) -> Result<Option<ExceptionRecord>> {
        let read = query_as(BY_ID).bind(signed(id));
        Ok(records(promptly(read.fetch_all(&self.pool)).await?, clock::now())?.pop())
    }
}

impl Write {
    pub async fn request(&mut self, id: u64) -> Result<Option<ExceptionRecord>> {
        let rows = query_as(BY_ID)
            .bind(signed(id))
            .fetch_all(&mut *self.transaction)
            .await?;
        Ok(records(rows, clock::now())?.pop())
    }

    /// The requests that wait, for the same user as `like` or else the same device.
    pub async fn waiting_requests(
        &mut self,
        like: &ExceptionRecord,
    ) -> Result<Vec<ExceptionRecord>> {
        let rows = query_as(
            "SELECT body, expires_at FROM requests
             WHERE ((device_id = $1 AND user_name IS NULL) OR user_name = $2)
             AND status IN ('pending', 'proposed')",
        )
        .bind(like.device.clone())
        .bind(folded(&like.user))
        .fetch_all(&mut *self.transaction)
        .await?;
        records(rows, clock::now())
    }

    /// Stores a new request, and gives `record` its number.
    pub async fn add_request(&mut self, record: &mut ExceptionRecord) -> Result<()> {
        let id: i64 = query_scalar("SELECT COALESCE(MAX(id), 0) + 1 FROM requests")
            .fetch_one(&mut *self.transaction)
            .await?;
        record.id = id.cast_unsigned();
        query("INSERT INTO requests (id, status, device_id, user_name, body) VALUES ($1, $2, $3, $4, $5)")
            .bind(id)
            .bind(record.status.to_string())
            .bind(record.device.clone())
            .bind(folded(&record.user))
            .bind(to_json(record))
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }

    pub async fn update_request(&mut self, record: &ExceptionRecord) -> Result<()> {
        let until = record.until.as_deref().and_then(clock::from_rfc3339);
        query("UPDATE requests SET status = $1, expires_at = $2, body = $3 WHERE id = $4")
            .bind(record.status.to_string())
            .bind(until.map(signed))
            .bind(to_json(record))
            .bind(signed(record.id))
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }
}

/// As profiles and exceptions match users.
fn folded(user: &Option<String>) -> Option<String> {
    user.as_deref().map(str::to_ascii_lowercase)
}

fn records(rows: Vec<Row>, now: u64) -> Result<Vec<ExceptionRecord>> {
    let record = |(body, expires_at): Row| {
        let mut record: ExceptionRecord = from_json(&body)?;
        if record.status == ExceptionStatus::Granted
            && expires_at.is_some_and(|at| at <= signed(now))
        {
            record.status = ExceptionStatus::Lapsed;
        }
        Ok(record)
    };
    rows.into_iter().map(record).collect()
}
