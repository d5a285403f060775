//! Invites, and the devices that enrol with them.

use mcp_roster_policy::wire::EnrollRequest;
use sqlx::{query, query_as};

use super::{Result, Write, from_json, signed, to_json};

/// What an invite fixes for its devices.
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

impl Write {
    /// An invite's id is that of its token.
    pub async fn add_invite(&mut self, id: &str, membership: &Membership, uses: u32) -> Result<()> {
        query(
            "INSERT INTO invites (token_id, user_name, group_names, uses, used)
             VALUES ($1, $2, $3, $4, 0)",
        )
        .bind(id)
        .bind(membership.user.clone())
        .bind(to_json(&membership.groups))
        .bind(i64::from(uses))
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    /// Spends one use, or answers `None` if none is left.
    pub async fn spend_invite(&mut self, id: &str) -> Result<Option<Membership>> {
        let row: Option<(Option<String>, String)> = query_as(
            "UPDATE invites SET used = used + 1 WHERE token_id = $1 AND used < uses
             RETURNING user_name, group_names",
        )
        .bind(id)
        .fetch_optional(&mut *self.transaction)
        .await?;
        row.map(|(user, groups)| from_json(&groups).map(|groups| Membership { user, groups }))
            .transpose()
    }

    pub async fn add_device(&mut self, device: NewDevice<'_>, now: u64) -> Result<()> {
        query(
            "INSERT INTO devices (id, token_id, invite_id, user_name, group_names, generation,
                                  enrolled_at, hostname, local_user, system_name, agent_version)
             VALUES ($1, $2, $3, $4, $5, 1, $6, $7, $8, $9, $10)",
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
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }
}
