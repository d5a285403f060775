//! Makes tokens. Each is 256 random bits, so a plain hash is enough to store it by.

use mcp_roster_policy::{Digest, Span};
use serde_json::json;

use super::{Actor, Role};
use crate::{
    clock, random,
    store::{Result, TokenRecord, Write},
};

const SECRET_BYTES: usize = 32;

/// What a token is for.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// A person's, whatever its role.
    Admin,
    Device,
    Invite,
}

/// A new token. This is the only time that the registry knows its secret.
pub struct Issued {
    pub record: TokenRecord,
    pub secret: String,
}

impl Kind {
    /// The word in the token's prefix and in the database.
    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Device => "device",
            Self::Invite => "invite",
        }
    }
}

/// Stores a token for `person`, with its audit row.
pub async fn issue_admin_token(
    write: &mut Write,
    actor: &Actor,
    person: &str,
    role: Role,
    expires_in: Option<Span>,
) -> Result<Issued> {
    let now = clock::now();
    let expires_at = expires_in.map(|span| now + span.seconds());
    let token = issue(
        write,
        Kind::Admin,
        &Actor::named(person),
        Some(role),
        expires_at,
        now,
    )
    .await?;
    let after = json!({"kind": "admin", "person": person, "role": role, "expires_at": expires_at.map(clock::rfc3339)});
    let event = actor.event("token.create", &token.record.id, after.to_string(), now);
    write.audit(event).await?;
    Ok(token)
}

pub(super) async fn issue(
    write: &mut Write,
    kind: Kind,
    owner: &Actor,
    role: Option<Role>,
    expires_at: Option<u64>,
    now: u64,
) -> Result<Issued> {
    let digits = hex::encode(random::bytes::<SECRET_BYTES>());
    let secret = format!("roster_{}_{digits}", kind.name());
    let record = TokenRecord {
        id: random::id("tok"),
        kind: kind.name().to_owned(),
        person: owner.person.clone(),
        identity: Some(owner.identity.as_str().to_owned()),
        role: role.map(|role| role.name().to_owned()),
        expires_at,
    };
    write.add_token(&record, Digest::of(&secret), now).await?;
    Ok(Issued { record, secret })
}

/// Spares the database what cannot be a token.
pub(super) fn is_well_formed(secret: &str) -> bool {
    secret
        .strip_prefix("roster_")
        .and_then(|rest| rest.split_once('_'))
        .is_some_and(|(_, digits)| digits.len() == 2 * SECRET_BYTES)
}
