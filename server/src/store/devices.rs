//! Invites, the devices that enrol with them, and the history of each device's groups.

use mcp_roster_policy::{Digest, wire::EnrollRequest};
use serde::Serialize;
use sqlx::{query, query_as, query_scalar};

use super::{Device, InviteTerms, Result, Store, Write, from_json, promptly, signed, to_json};

/// Whose a device is, and in which groups.
#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Membership {
    pub user: Option<String>,
    pub groups: Vec<String>,
}

/// A device to store.
pub struct NewDevice<'a> {
    pub id: &'a str,
    pub token_id: &'a str,
    pub invite_id: &'a str,
    pub membership: &'a Membership,
    pub machine: &'a EnrollRequest,
}

/// One generation of a device.
pub struct Period {
    pub generation: u64,
    pub membership: Membership,
    pub revoked: bool,
    pub began_at: u64,
    pub ended_at: Option<u64>,
}

impl Store {
    /// Oldest first.
    pub async fn history_of(&self, device: &str) -> Result<Vec<Period>> {
        type Row = (i64, Option<String>, String, i64, i64, Option<i64>);
        let read = query_as(
            "SELECT generation, user_name, group_names, is_revoked, began_at, ended_at
             FROM memberships WHERE device_id = $1 ORDER BY generation",
        );
        let rows: Vec<Row> = promptly(read.bind(device).fetch_all(&self.pool)).await?;
        let period = |(generation, user, groups, revoked, began_at, ended_at): Row| {
            let groups = from_json(&groups)?;
            Ok(Period {
                generation: generation.cast_unsigned(),
                membership: Membership { user, groups },
                revoked: revoked != 0,
                began_at: began_at.cast_unsigned(),
                ended_at: ended_at.map(i64::cast_unsigned),
            })
        };
        rows.into_iter().map(period).collect()
    }

    /// A number that rises with each change to any device. Cheap enough to poll.
    pub async fn membership_serial(&self) -> Result<u64> {
        let read = query_scalar::<_, i64>("SELECT COALESCE(MAX(serial), 0) FROM memberships");
        Ok(promptly(read.fetch_one(&self.pool)).await?.cast_unsigned())
    }

    /// The devices that were regrouped or revoked after `serial`, each with its generation.
    pub async fn generations_after(&self, serial: u64) -> Result<Vec<(String, u64)>> {
        let read = query_as::<_, (String, i64)>(
            "SELECT device_id, generation FROM memberships
             WHERE serial > $1 AND generation > 1 ORDER BY serial",
        );
        let rows = promptly(read.bind(signed(serial)).fetch_all(&self.pool)).await?;
        let unsigned = |(id, generation): (_, i64)| (id, generation.cast_unsigned());
        Ok(rows.into_iter().map(unsigned).collect())
    }

    /// Some of the short-lived devices that had ended by `time`.
    pub async fn devices_ended_by(&self, time: u64) -> Result<Vec<String>> {
        let read = query_scalar(
            "SELECT devices.id FROM tokens JOIN devices ON token_id = tokens.id
             WHERE kind = 'device' AND expires_at <= $1 LIMIT 250",
        );
        promptly(read.bind(signed(time)).fetch_all(&self.pool)).await
    }
}

impl Write {
    /// An invite's id is that of its token.
    pub async fn add_invite(&mut self, id: &str, terms: &InviteTerms) -> Result<()> {
        query(
            "INSERT INTO invites (token_id, user_name, group_names, uses, used, device_life)
             VALUES ($1, $2, $3, $4, 0, $5)",
        )
        .bind(id)
        .bind(terms.membership.user.clone())
        .bind(to_json(&terms.membership.groups))
        .bind(signed(terms.uses))
        .bind(terms.device_life.map(signed))
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    pub async fn spend_invite(&mut self, id: &str) -> Result<()> {
        let spend = query("UPDATE invites SET used = used + 1 WHERE token_id = $1").bind(id);
        spend.execute(&mut *self.transaction).await?;
        Ok(())
    }

    pub async fn set_invite_membership(&mut self, id: &str, to: &Membership) -> Result<()> {
        query("UPDATE invites SET user_name = $1, group_names = $2 WHERE token_id = $3")
            .bind(to.user.clone())
            .bind(to_json(&to.groups))
            .bind(id)
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }

    pub async fn add_device(&mut self, device: NewDevice<'_>, now: u64) -> Result<()> {
        query(
            "INSERT INTO devices (id, token_id, invite_id, user_name, group_names, generation,
                                  enrolled_at, hostname, local_user, system_name, agent_version,
                                  machine)
             VALUES ($1, $2, $3, $4, $5, 1, $6, $7, $8, $9, $10, $11)",
        )
        .bind(device.id)
        .bind(device.token_id)
        .bind(device.invite_id)
        .bind(device.membership.user.clone())
        .bind(to_json(&device.membership.groups))
        .bind(signed(now))
        .bind(device.machine.hostname.clone())
        .bind(device.machine.local_user.clone())
        .bind(device.machine.system.clone())
        .bind(device.machine.agent_version.clone())
        .bind(device.machine.machine.map(|digest| digest.to_string()))
        .execute(&mut *self.transaction)
        .await?;
        self.begin_period(device.id, now).await
    }

    /// Saves the user, groups and revocation of `device` as its next generation.
    pub async fn advance_device(&mut self, device: &Device, now: u64) -> Result<()> {
        query(
            "UPDATE devices SET generation = generation + 1, user_name = $1, group_names = $2,
                                revoked_at = COALESCE(revoked_at, $3)
             WHERE id = $4",
        )
        .bind(device.user.clone())
        .bind(to_json(&device.groups))
        .bind(device.revoked.then_some(signed(now)))
        .bind(&device.id)
        .execute(&mut *self.transaction)
        .await?;
        query(
            "UPDATE memberships SET ended_at = $1
             WHERE device_id = $2 AND (ended_at IS NULL OR ended_at > $1)",
        )
        .bind(signed(now))
        .bind(&device.id)
        .execute(&mut *self.transaction)
        .await?;
        self.begin_period(&device.id, now).await
    }

    /// Deletes the device and its token, and keeps its history. Answers whether it existed.
    pub async fn remove_device(&mut self, id: &str) -> Result<bool> {
        let remove = query_scalar("DELETE FROM devices WHERE id = $1 RETURNING token_id").bind(id);
        let token: Option<String> = remove.fetch_optional(&mut *self.transaction).await?;
        let remove = query("DELETE FROM tokens WHERE id = $1").bind(token.clone());
        remove.execute(&mut *self.transaction).await?;
        Ok(token.is_some())
    }

    pub async fn is_barred(&mut self, machine: Digest) -> Result<bool> {
        let read = query("SELECT machine FROM barred_machines WHERE machine = $1");
        let read = read.bind(machine.to_string());
        Ok(read.fetch_optional(&mut *self.transaction).await?.is_some())
    }

    pub async fn set_barred(&mut self, machine: Digest, is_barred: bool) -> Result<()> {
        let change = query(if is_barred {
            "INSERT INTO barred_machines (machine) VALUES ($1) ON CONFLICT DO NOTHING"
        } else {
            "DELETE FROM barred_machines WHERE machine = $1"
        });
        let change = change.bind(machine.to_string());
        change.execute(&mut *self.transaction).await?;
        Ok(())
    }

    async fn begin_period(&mut self, device: &str, now: u64) -> Result<()> {
        query(
            "INSERT INTO memberships (serial, device_id, generation, user_name, group_names,
                                      is_revoked, began_at, ended_at)
             SELECT (SELECT COALESCE(MAX(serial), 0) + 1 FROM memberships), devices.id, generation,
                    user_name, group_names, CASE WHEN devices.revoked_at IS NULL THEN 0 ELSE 1 END,
                    $1, expires_at
             FROM devices JOIN tokens ON tokens.id = token_id WHERE devices.id = $2",
        )
        .bind(signed(now))
        .bind(device)
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }
}
