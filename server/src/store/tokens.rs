//! Tokens, which are stored only as hashes, and what each stands for.

use mcp_roster_policy::{Digest, wire::EnrollRequest};
use sqlx::{Row, any::AnyRow, query};

use super::{Membership, Result, Store, Write, browsing::holding, from_json, promptly, signed};

/// The query for [`Holder`]s, ending in `$rest`.
macro_rules! holders {
    ($rest:literal) => {
        query(concat!(
            "SELECT tokens.id, kind, person, tokens.identity, role, tokens.name, created_at,
                    expires_at, tokens.revoked_at, follows, uses, used, device_life,
                    invites.user_name AS invite_user, invites.group_names AS invite_groups,
                    devices.id AS device, invite_id, generation, devices.user_name,
                    devices.group_names, devices.revoked_at AS device_revoked_at, hostname,
                    local_user, system_name, agent_version, devices.machine,
                    barred_machines.machine AS barred, roles, vouched_until
             FROM tokens
             LEFT JOIN devices ON devices.token_id = tokens.id
             LEFT JOIN invites ON invites.token_id = tokens.id
             LEFT JOIN barred_machines ON barred_machines.machine = devices.machine
             LEFT JOIN people ON people.identity = follows ",
            $rest
        ))
    };
}

/// What is known of a token.
#[derive(Default)]
pub struct TokenRecord {
    pub id: String,
    pub kind: String,
    pub person: String,
    /// `None` in a token that is older than the column.
    pub identity: Option<String>,
    /// `None` in a sign-in's token, which has its person's roles.
    pub role: Option<String>,
    pub name: Option<String>,
    pub created_at: u64,
    pub expires_at: Option<u64>,
    pub revoked_at: Option<u64>,
    /// The person for whom the identity provider must go on vouching.
    pub follows: Option<String>,
}

/// A token, with what it stands for.
pub struct Holder {
    pub token: TokenRecord,
    pub device: Option<Device>,
    pub invite: Option<InviteTerms>,
    /// The provider's word on the person whom the token follows.
    pub vouching: Option<Vouching>,
}

/// An enrolled machine.
#[derive(Clone)]
pub struct Device {
    pub id: String,
    pub generation: u64,
    pub user: Option<String>,
    pub groups: Vec<String>,
    /// It may still sync, and must get the empty policy.
    pub revoked: bool,
    /// When a short-lived one ends.
    pub expires_at: Option<u64>,
    pub invite_id: Option<String>,
    pub machine: EnrollRequest,
    /// Its machine may not enrol again.
    pub barred: bool,
}

/// What an invite gives.
pub struct InviteTerms {
    pub membership: Membership,
    pub uses: u64,
    pub used: u64,
    /// For how many seconds each of its devices exists.
    pub device_life: Option<u64>,
}

/// What the identity provider last said of a person, and until when that is believed.
pub struct Vouching {
    pub roles: Vec<String>,
    pub until: u64,
}

impl Holder {
    /// A device's or an invite's user and groups.
    pub fn membership(&self) -> Option<Membership> {
        let of_device = self.device.as_ref().map(|device| Membership {
            user: device.user.clone(),
            groups: device.groups.clone(),
        });
        of_device.or_else(|| Some(self.invite.as_ref()?.membership.clone()))
    }

    /// Whether it follows a person for whom the provider's word has run out.
    pub fn is_unconfirmed(&self, now: u64) -> bool {
        self.token.follows.is_some() && self.vouching.as_ref().is_none_or(|word| word.until <= now)
    }
}

impl Store {
    pub async fn holder(&self, hash: Digest) -> Result<Option<Holder>> {
        let read = holders!("WHERE hash = $1").bind(hash.to_string());
        let row = promptly(read.fetch_optional(&self.pool)).await?;
        row.as_ref().map(holder).transpose()
    }

    /// The token of the device `id`.
    pub async fn device_holder(&self, id: &str) -> Result<Option<Holder>> {
        let read = holders!("WHERE devices.id = $1").bind(id);
        let row = promptly(read.fetch_optional(&self.pool)).await?;
        row.as_ref().map(holder).transpose()
    }

    /// Up to `limit` tokens of `kind`, newest first, from below a time of making and an id.
    pub async fn holders(&self, kind: &str, below: (u64, &str), limit: u32) -> Result<Vec<Holder>> {
        let read = holders!(
            "WHERE kind = $1 AND (created_at, tokens.id) < ($2, $3)
             ORDER BY created_at DESC, tokens.id DESC LIMIT $4"
        )
        .bind(kind)
        .bind(signed(below.0))
        .bind(below.1)
        .bind(i64::from(limit));
        let rows = promptly(read.fetch_all(&self.pool)).await?;
        rows.iter().map(holder).collect()
    }

    /// The same, of the devices whose id, names or groups hold `words`. `standing` is `enrolled`,
    /// `revoked`, or empty for both.
    pub async fn find_devices(
        &self,
        words: &str,
        standing: &str,
        below: (u64, &str),
        limit: usize,
    ) -> Result<Vec<Holder>> {
        let read = holders!(
            "WHERE kind = 'device' AND (created_at, tokens.id) < ($1, $2)
               AND $4 IN ('', CASE WHEN devices.revoked_at IS NULL THEN 'enrolled' ELSE 'revoked' END)
               AND LOWER(devices.id || ' ' || COALESCE(hostname, '') || ' ' || devices.group_names || ' ' ||
                         COALESCE(devices.user_name, local_user, '')) LIKE LOWER($5) ESCAPE '!'
             ORDER BY created_at DESC, tokens.id DESC LIMIT $3"
        )
        .bind(signed(below.0))
        .bind(below.1)
        .bind(signed(limit as u64))
        .bind(standing)
        .bind(holding(words));
        let rows = promptly(read.fetch_all(&self.pool)).await?;
        rows.iter().map(holder).collect()
    }
}

impl Write {
    pub async fn add_token(&mut self, token: &TokenRecord, hash: Digest) -> Result<()> {
        query(
            "INSERT INTO tokens (id, hash, kind, person, created_at, expires_at, identity, role,
                                 name, follows)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
        )
        .bind(&token.id)
        .bind(hash.to_string())
        .bind(&token.kind)
        .bind(&token.person)
        .bind(signed(token.created_at))
        .bind(token.expires_at.map(signed))
        .bind(token.identity.clone())
        .bind(token.role.clone())
        .bind(token.name.clone())
        .bind(token.follows.clone())
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    /// The token or invite `id`.
    pub async fn holder(&mut self, id: &str) -> Result<Option<Holder>> {
        let read = holders!("WHERE tokens.id = $1").bind(id);
        let row = read.fetch_optional(&mut *self.transaction).await?;
        row.as_ref().map(holder).transpose()
    }

    /// The token of the device `id`.
    pub async fn device_holder(&mut self, id: &str) -> Result<Option<Holder>> {
        let read = holders!("WHERE devices.id = $1").bind(id);
        let row = read.fetch_optional(&mut *self.transaction).await?;
        row.as_ref().map(holder).transpose()
    }

    /// The devices that enrolled from one managed machine.
    pub async fn devices_on(&mut self, machine: Digest) -> Result<Vec<Device>> {
        let read = holders!("WHERE devices.machine = $1 ORDER BY created_at, devices.id");
        let rows = (read.bind(machine.to_string()))
            .fetch_all(&mut *self.transaction)
            .await?;
        let devices = rows.iter().filter_map(|row| device(row).transpose());
        devices.collect()
    }

    /// The tokens, invites and devices that follow a person.
    pub async fn followers(&mut self, identity: &str) -> Result<Vec<Holder>> {
        let read = holders!("WHERE follows = $1 ORDER BY created_at, tokens.id").bind(identity);
        let rows = read.fetch_all(&mut *self.transaction).await?;
        rows.iter().map(holder).collect()
    }

    pub async fn revoke_token(&mut self, id: &str, now: u64) -> Result<()> {
        query(
            "UPDATE tokens SET revoked_at = $1,
                    expires_at = CASE WHEN expires_at < $1 THEN expires_at ELSE $1 END
             WHERE id = $2",
        )
        .bind(signed(now))
        .bind(id)
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    /// Deletes the tokens of `kind` that had expired or been revoked by `now`.
    pub async fn remove_ended_tokens(&mut self, kind: &str, now: u64) -> Result<()> {
        let remove = query("DELETE FROM tokens WHERE kind = $1 AND expires_at <= $2");
        let remove = remove.bind(kind).bind(signed(now));
        remove.execute(&mut *self.transaction).await?;
        Ok(())
    }
}

fn holder(row: &AnyRow) -> Result<Holder> {
    let invite = match number(row, "uses")?.zip(number(row, "used")?) {
        Some((uses, used)) => Some(InviteTerms {
            membership: Membership {
                user: row.try_get("invite_user")?,
                groups: list(row, "invite_groups")?,
            },
            uses,
            used,
            device_life: number(row, "device_life")?,
        }),
        None => None,
    };
    let vouching = match number(row, "vouched_until")? {
        Some(until) => Some(Vouching {
            roles: list(row, "roles")?,
            until,
        }),
        None => None,
    };
    Ok(Holder {
        token: TokenRecord {
            id: row.try_get("id")?,
            kind: row.try_get("kind")?,
            person: row.try_get("person")?,
            identity: row.try_get("identity")?,
            role: row.try_get("role")?,
            name: row.try_get("name")?,
            created_at: row.try_get::<i64, _>("created_at")?.cast_unsigned(),
            expires_at: number(row, "expires_at")?,
            revoked_at: number(row, "revoked_at")?,
            follows: row.try_get("follows")?,
        },
        device: device(row)?,
        invite,
        vouching,
    })
}

fn device(row: &AnyRow) -> Result<Option<Device>> {
    let text = |column| row.try_get::<Option<String>, _>(column);
    let Some((id, generation)) = text("device")?.zip(number(row, "generation")?) else {
        return Ok(None);
    };
    let mut machine = EnrollRequest::default();
    machine.hostname = text("hostname")?;
    machine.local_user = text("local_user")?;
    machine.system = text("system_name")?;
    machine.agent_version = text("agent_version")?;
    machine.machine = text("machine")?.and_then(|digest| digest.parse().ok());
    Ok(Some(Device {
        id,
        generation,
        user: text("user_name")?,
        groups: list(row, "group_names")?,
        revoked: number(row, "device_revoked_at")?.is_some(),
        expires_at: number(row, "expires_at")?,
        invite_id: text("invite_id")?,
        machine,
        barred: text("barred")?.is_some(),
    }))
}

fn number(row: &AnyRow, column: &str) -> Result<Option<u64>> {
    let value = row.try_get::<Option<i64>, _>(column)?;
    Ok(value.map(i64::cast_unsigned))
}

fn list(row: &AnyRow, column: &str) -> Result<Vec<String>> {
    from_json(&row.try_get::<String, _>(column)?)
}
