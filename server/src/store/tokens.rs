//! Tokens, which are stored only as hashes.

use mcp_roster_policy::Digest;
use sqlx::{Row, query};

use super::{Result, Store, Write, from_json, promptly, signed};

/// What is known of a token.
pub struct TokenRecord {
    pub id: String,
    pub kind: String,
    pub person: String,
    /// `None` in a token that is older than the column.
    pub identity: Option<String>,
    pub role: Option<String>,
    pub expires_at: Option<u64>,
}

/// A token, with what it stands for.
pub struct Holder {
    pub token: TokenRecord,
    pub device: Option<Device>,
    /// For an invite.
    pub uses_left: Option<u64>,
}

/// An enrolled machine.
#[derive(Clone)]
#[allow(dead_code, reason = "no policy depends on the audience yet")]
pub struct Device {
    pub id: String,
    pub generation: u64,
    pub user: Option<String>,
    pub groups: Vec<String>,
    /// It may still sync, and must get the empty policy.
    pub revoked: bool,
}

impl Store {
    pub async fn holder(&self, hash: Digest) -> Result<Option<Holder>> {
        let read = query(
            "SELECT tokens.id, kind, person, identity, role, expires_at, uses, used,
                    devices.id AS device, generation, devices.user_name, devices.group_names,
                    devices.revoked_at
             FROM tokens
             LEFT JOIN devices ON devices.token_id = tokens.id
             LEFT JOIN invites ON invites.token_id = tokens.id
             WHERE hash = $1",
        )
        .bind(hash.to_string());
        let Some(row) = promptly(read.fetch_optional(&self.pool)).await? else {
            return Ok(None);
        };
        let number = |column| {
            let value = row.try_get::<Option<i64>, _>(column);
            value.map(|value| value.map(i64::cast_unsigned))
        };
        let device = row.try_get::<Option<String>, _>("device")?;
        let device = match device.zip(number("generation")?) {
            Some((id, generation)) => Some(Device {
                id,
                generation,
                user: row.try_get("user_name")?,
                groups: from_json(&row.try_get::<String, _>("group_names")?)?,
                revoked: number("revoked_at")?.is_some(),
            }),
            None => None,
        };
        let uses = number("uses")?.zip(number("used")?);
        Ok(Some(Holder {
            token: TokenRecord {
                id: row.try_get("id")?,
                kind: row.try_get("kind")?,
                person: row.try_get("person")?,
                identity: row.try_get("identity")?,
                role: row.try_get("role")?,
                expires_at: number("expires_at")?,
            },
            device,
            uses_left: uses.map(|(uses, used)| uses - used),
        }))
    }
}

impl Write {
    pub async fn add_token(&mut self, token: &TokenRecord, hash: Digest, now: u64) -> Result<()> {
        query(
            "INSERT INTO tokens (id, hash, kind, person, created_at, expires_at, identity, role)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        )
        .bind(&token.id)
        .bind(hash.to_string())
        .bind(&token.kind)
        .bind(&token.person)
        .bind(signed(now))
        .bind(token.expires_at.map(signed))
        .bind(token.identity.clone())
        .bind(token.role.clone())
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }
}
