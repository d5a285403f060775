//! What a database knows of the time after a backup, and a restore over it must not forget.

use std::collections::{BTreeMap, HashSet};

use mcp_roster_policy::{
    Block,
    wire::{ExceptionRecord, ExceptionStatus},
};
use sqlx::{AssertSqlSafe, Executor, query, query_as, query_scalar};

use super::{
    Device, Holder, LostWrite, Result, Store, StoredKey, Write, people::SavedPerson, signed,
    suspension::WORKS,
};
use crate::clock;

pub const MOST_LOST_WRITES: usize = 10_000;

#[derive(Default)]
pub struct Aftermath {
    pub lost: Vec<LostWrite>,
    /// The blocks that were in force.
    pub blocks: BTreeMap<String, Block>,
    pub revoked_exceptions: Vec<ExceptionRecord>,
    /// Their ids.
    pub removed_webhooks: Vec<String>,
    people: Vec<SavedPerson>,
    keys: Vec<StoredKey>,
    devices: Vec<Holder>,
    invites: Vec<Holder>,
    barred_machines: Vec<String>,
    /// The ids of tokens and invites that no longer work.
    ended: HashSet<String>,
}

impl Store {
    /// What came after a backup taken at `time`, with audit rows up to `last`.
    pub async fn aftermath(&self, last: u64, time: u64, now: u64) -> Result<Aftermath> {
        // No kind of row that is left out can have taken anything away.
        let writes = query_as(
            "SELECT created_at, actor, action, target FROM audit
             WHERE (id > $1 OR created_at > $2) AND action NOT IN ('refused', 'device.enroll', 'device.expire')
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
        let all = |kind| self.holders(kind, (u64::MAX, ""), u32::MAX);
        let barred = query_scalar("SELECT machine FROM barred_machines");
        let ended = query_scalar(AssertSqlSafe(format!(
            "SELECT id FROM tokens LEFT JOIN invites ON token_id = id WHERE kind != 'device' AND NOT ({WORKS})"
        )));
        let removed = query_scalar("SELECT target FROM audit WHERE action = 'webhook.delete'");
        let revoked = self.requests(Some(ExceptionStatus::Revoked), u64::MAX, usize::MAX);
        let blocks = self.blocks("", usize::MAX).await?.into_iter();
        Ok(Aftermath {
            blocks: blocks.map(|(block, _)| (block.id(), block)).collect(),
            revoked_exceptions: revoked.await?,
            removed_webhooks: removed.fetch_all(&self.pool).await?,
            people: self.saved_people().await?,
            lost: writes.into_iter().rev().map(write).collect(),
            keys: self.keys().await?,
            devices: all("device").await?,
            invites: all("invite").await?,
            barred_machines: barred.fetch_all(&self.pool).await?,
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
        // The backup's refresh tokens may be spent, which would make leavers of everyone.
        for person in &aftermath.people {
            self.bring_person_up_to(person).await?;
        }
        let devices = aftermath.devices.iter().flat_map(|holder| &holder.device);
        for device in devices.filter(|device| device.generation > 1) {
            self.bring_device_up_to(device, now).await?;
        }
        for machine in aftermath.barred_machines.iter().flat_map(|it| it.parse()) {
            self.set_barred(machine, true).await?;
        }
        for holder in &aftermath.invites {
            if let Some(terms) = &holder.invite {
                self.set_invite_membership(&holder.token.id, &terms.membership)
                    .await?;
            }
        }
        for credential in self.credentials(now).await? {
            if aftermath.ended.contains(&credential.id) {
                self.revoke_token(&credential.id, now).await?;
            }
        }
        Ok(())
    }

    /// Saves `device` with its generation, if the stored one is lower. Answers whether it was.
    pub async fn bring_device_up_to(&mut self, device: &Device, now: u64) -> Result<bool> {
        let skip =
            query("UPDATE devices SET generation = $2 - 1 WHERE id = $1 AND generation < $2");
        let skip = skip.bind(&device.id).bind(signed(device.generation));
        let was_behind = skip.execute(&mut *self.transaction).await?.rows_affected() > 0;
        if was_behind {
            self.advance_device(device, now).await?;
        }
        Ok(was_behind)
    }
}
