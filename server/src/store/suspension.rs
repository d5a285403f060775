//! The suspension that follows when the database has gone back in time.

use mcp_roster_policy::Position;
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, Executor, query, query_as, query_scalar};

use super::{Result, Store, StoreError, Write, from_json, promptly, signed, to_json};
use crate::clock;

/// Whether a row of `tokens`, joined with `invites`, works at the time `$1`.
pub(super) const WORKS: &str =
    "(expires_at IS NULL OR expires_at > $1) AND (uses IS NULL OR used < uses)";

/// Why no lease is signed, and what is known of the time that was lost.
#[derive(Default)]
pub struct Suspension {
    pub since_ms: u64,
    pub reason: String,
    /// The epoch of the database that a restore replaced.
    pub replaced_epoch: u64,
    /// Whether an operator has let admins mend the policy.
    pub is_editable: bool,
    pub lost: Vec<LostWrite>,
}

/// An audit row of a database that a restore replaced.
#[derive(Serialize, Deserialize)]
pub struct LostWrite {
    pub at: String,
    pub actor: String,
    pub action: String,
    pub target: String,
}

/// A token or an invite that works.
#[derive(Serialize)]
pub struct Credential {
    pub id: String,
    pub kind: String,
    pub person: String,
    pub expires_at: Option<String>,
}

/// A device that has shown a lease which the database does not know of.
pub struct DeviceAhead {
    pub id: String,
    pub shown: Position,
    /// Its generation in the database.
    pub generation: u64,
}

impl Store {
    /// Whether `device` is known to have shown `shown`, so that its retries need no write.
    pub async fn has_seen_ahead(&self, device: &str, shown: Position) -> Result<bool> {
        let read = query(
            "SELECT epoch FROM devices_ahead
             WHERE device_id = $1 AND epoch = $2 AND revision = $3 AND generation = $4",
        )
        .bind(device)
        .bind(signed(shown.epoch))
        .bind(signed(shown.revision))
        .bind(signed(shown.generation));
        Ok(promptly(read.fetch_optional(&self.pool)).await?.is_some())
    }
}

impl Write {
    pub async fn suspension(&mut self) -> Result<Option<Suspension>> {
        let row: Option<(i64, String, i64, i64, String)> =
            query_as("SELECT since_ms, reason, replaced_epoch, is_editable, lost FROM suspension")
                .fetch_optional(&mut *self.transaction)
                .await?;
        row.map(|(since_ms, reason, replaced_epoch, is_editable, lost)| {
            Ok(Suspension {
                since_ms: since_ms.cast_unsigned(),
                reason,
                replaced_epoch: replaced_epoch.cast_unsigned(),
                is_editable: is_editable != 0,
                lost: from_json(&lost)?,
            })
        })
        .transpose()
    }

    /// Puts `suspension` in the place of any other.
    pub async fn set_suspension(&mut self, suspension: &Suspension) -> Result<()> {
        self.transaction.execute("DELETE FROM suspension").await?;
        query(
            "INSERT INTO suspension (since_ms, reason, replaced_epoch, is_editable, lost)
             VALUES ($1, $2, $3, $4, $5)",
        )
        .bind(signed(suspension.since_ms))
        .bind(&suspension.reason)
        .bind(signed(suspension.replaced_epoch))
        .bind(i64::from(suspension.is_editable))
        .bind(to_json(&suspension.lost))
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    /// Ends the suspension.
    pub async fn start_epoch(&mut self, epoch: u64) -> Result<()> {
        let clear = "DELETE FROM suspension; DELETE FROM devices_ahead";
        self.transaction.execute(clear).await?;
        query("UPDATE registry SET epoch = $1")
            .bind(signed(epoch))
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }

    /// The position that a lease for `device` would have now.
    pub async fn position_of(&mut self, device: &str) -> Result<Option<Position>> {
        let row = query_as(
            "SELECT registry.epoch, registry.revision, devices.generation
             FROM registry, devices WHERE devices.id = $1",
        )
        .bind(device)
        .fetch_optional(&mut *self.transaction)
        .await?;
        Ok(row.map(position))
    }

    /// A device's position only rises, so the row is never lowered.
    pub async fn note_ahead(&mut self, device: &str, shown: Position) -> Result<()> {
        query(
            "INSERT INTO devices_ahead (device_id, epoch, revision, generation) VALUES ($1, $2, $3, $4)
             ON CONFLICT (device_id) DO UPDATE SET epoch = $2, revision = $3, generation = $4
             WHERE (devices_ahead.epoch, devices_ahead.revision, devices_ahead.generation) < ($2, $3, $4)",
        )
        .bind(device)
        .bind(signed(shown.epoch))
        .bind(signed(shown.revision))
        .bind(signed(shown.generation))
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    pub async fn devices_ahead(&mut self) -> Result<Vec<DeviceAhead>> {
        let rows: Vec<(String, i64, i64, i64, i64)> = query_as(
            "SELECT device_id, ahead.epoch, ahead.revision, ahead.generation, COALESCE(devices.generation, 0)
             FROM devices_ahead AS ahead LEFT JOIN devices ON devices.id = device_id ORDER BY device_id",
        )
        .fetch_all(&mut *self.transaction)
        .await?;
        let device = |(id, epoch, revision, shown, generation): (_, _, _, _, i64)| DeviceAhead {
            id,
            shown: position((epoch, revision, shown)),
            generation: generation.cast_unsigned(),
        };
        Ok(rows.into_iter().map(device).collect())
    }

    /// Every token and invite that works at `now`, but for devices' own.
    pub async fn credentials(&mut self, now: u64) -> Result<Vec<Credential>> {
        let rows: Vec<(String, String, String, Option<i64>)> = query_as(AssertSqlSafe(format!(
            "SELECT id, COALESCE(role, kind), person, expires_at FROM tokens LEFT JOIN invites ON token_id = id
             WHERE kind != 'device' AND {WORKS} ORDER BY kind, created_at, id"
        )))
        .bind(signed(now))
        .fetch_all(&mut *self.transaction)
        .await?;
        let credential = |(id, kind, person, expires_at): (_, _, _, Option<i64>)| Credential {
            id,
            kind,
            person,
            expires_at: expires_at.map(|at| clock::rfc3339(at.cast_unsigned())),
        };
        Ok(rows.into_iter().map(credential).collect())
    }

    /// How many are not revoked.
    pub async fn device_count(&mut self) -> Result<u64> {
        let count = query_scalar::<_, i64>("SELECT COUNT(*) FROM devices WHERE revoked_at IS NULL");
        Ok(count
            .fetch_one(&mut *self.transaction)
            .await?
            .cast_unsigned())
    }

    /// Fails while a suspension keeps the policy as it is.
    pub async fn check_editable(&mut self) -> Result<()> {
        let frozen =
            query_scalar::<_, i64>("SELECT since_ms FROM suspension WHERE is_editable = 0");
        match frozen.fetch_optional(&mut *self.transaction).await? {
            Some(_) => Err(StoreError::Suspended),
            None => Ok(()),
        }
    }
}

fn position((epoch, revision, generation): (i64, i64, i64)) -> Position {
    Position {
        epoch: epoch.cast_unsigned(),
        revision: revision.cast_unsigned(),
        generation: generation.cast_unsigned(),
    }
}
