//! What a database knows of the time after a backup, and a restore over it must not forget.

use std::collections::HashSet;

use sqlx::{AssertSqlSafe, Executor, query, query_as, query_scalar};

use super::{LostWrite, Result, Store, StoredKey, Write, signed, suspension::WORKS};
use crate::clock;

pub const MOST_LOST_WRITES: usize = 10_000;

#[derive(Default)]
pub struct Aftermath {
    pub lost: Vec<LostWrite>,
    keys: Vec<StoredKey>,
    /// The id, generation, groups and time of revocation of each that has been regrouped or revoked.
    devices: Vec<(String, i64, String, Option<i64>)>,
    /// The ids of tokens and invites that no longer work.
    ended: HashSet<String>,
}

impl Store {
    /// What came after a backup taken at `time`, with audit rows up to `last`.
    pub async fn aftermath(&self, last: u64, time: u64, now: u64) -> Result<Aftermath> {
        // Neither kind of row that is left out can have taken anything away.
        let writes = query_as(
            "SELECT created_at, actor, action, target FROM audit
             WHERE (id > $1 OR created_at > $2) AND action NOT IN ('refused', 'device.enroll')
             ORDER BY id DESC LIMIT $3",
        )
        .bind(signed(last))
        .bind(signed(time))
        .bind(signed(MOST_LOST_WRITES as u64));
        let write = |(at, actor, action, target): (i64, _, _, _)| LostWrite {
            at: clock::rfc3339(at.cast_unsigned()),
            actor,
            action,
            target,
        };
        let writes = writes.fetch_all(&self.pool).await?;
        let devices = query_as(
            "SELECT id, generation, group_names, revoked_at FROM devices WHERE generation > 1",
        );
        let ended = query_scalar(AssertSqlSafe(format!(
            "SELECT id FROM tokens LEFT JOIN invites ON token_id = id WHERE kind != 'device' AND NOT ({WORKS})"
        )));
        Ok(Aftermath {
            lost: writes.into_iter().rev().map(write).collect(),
            keys: self.keys().await?,
            devices: devices.fetch_all(&self.pool).await?,
            ended: HashSet::from_iter(ended.bind(signed(now)).fetch_all(&self.pool).await?),
        })
    }
}

impl Write {
    /// Repeats, on restored rows, the rotations, regroupings and revocations in `aftermath`.
    pub async fn keep(&mut self, aftermath: &Aftermath, now: u64) -> Result<()> {
        // Machines that have followed a rotation would refuse the backup's key for good.
        if aftermath.keys.len() > self.keys().await?.len() {
            self.transaction.execute("DELETE FROM keys").await?;
            for key in &aftermath.keys {
                self.add_key(key).await?;
            }
        }
        for (id, generation, groups, revoked_at) in &aftermath.devices {
            query(
                "UPDATE devices SET generation = $2, group_names = $3, revoked_at = COALESCE(revoked_at, $4)
                 WHERE id = $1 AND generation < $2",
            )
            .bind(id)
            .bind(generation)
            .bind(groups)
            .bind(revoked_at)
            .execute(&mut *self.transaction)
            .await?;
        }
        for credential in self.credentials(now).await? {
            if aftermath.ended.contains(&credential.id) {
                self.end_credential(&credential.id, now).await?;
            }
        }
        Ok(())
    }
}
