//! Makes and revokes tokens. Each is 256 random bits, so a plain hash is enough to store it by.

use mcp_roster_policy::{Digest, Span};
use serde_json::json;

use super::{Actor, Admin, AuthError, Role, label};
use crate::{
    clock, random,
    store::{Holder, Result, Store, TokenRecord, Write},
};

const SECRET_BYTES: usize = 32;
const DEFAULT_LIFE: u64 = 90 * 86_400;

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

    /// A token of `owner`'s that never expires.
    pub fn draft(self, owner: &Actor, now: u64) -> TokenRecord {
        TokenRecord {
            id: random::id("tok"),
            kind: self.name().to_owned(),
            person: owner.person.clone(),
            identity: Some(owner.identity.as_str().to_owned()),
            created_at: now,
            ..TokenRecord::default()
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
    let record = TokenRecord {
        role: Some(role.name().to_owned()),
        expires_at: expires_in.map(|span| now + span.seconds()),
        ..Kind::Admin.draft(&Actor::named(person), now)
    };
    issue_audited(write, actor, "token.create", record).await
}

/// Makes a token that acts as `admin`, whatever its name.
pub async fn create_token(
    store: &Store,
    admin: &Admin,
    name: String,
    role: Role,
    expires_in: Option<Span>,
) -> Result<Issued, AuthError> {
    label::check("name", [&name])?;
    let mut write = store.write().await?;
    let parent = admin.recheck(&mut write).await?;
    let (actor, now) = (admin.actor(), clock::now());
    let record = TokenRecord {
        role: Some(role.name().to_owned()),
        name: Some(name),
        expires_at: Some(now + expires_in.map_or(DEFAULT_LIFE, Span::seconds)),
        follows: parent.follows,
        ..Kind::Admin.draft(actor, now)
    };
    let token = issue_audited(&mut write, actor, "token.create", record).await?;
    write.commit().await?;
    Ok(token)
}

/// Revokes a person's token or an invite, and answers what it has become. Twice is as once.
pub async fn revoke_token(
    write: &mut Write,
    actor: &Actor,
    kind: Kind,
    id: &str,
) -> Result<Holder, AuthError> {
    let found = write.holder(id).await?;
    let found = found.filter(|holder| holder.token.kind == kind.name());
    let token = found.ok_or(AuthError::NoSuch(kind))?.token;
    if token.revoked_at.is_none() {
        revoke(write, actor, &token).await?;
    }
    write.holder(id).await?.ok_or(AuthError::NoSuch(kind))
}

pub(super) async fn revoke(write: &mut Write, actor: &Actor, token: &TokenRecord) -> Result<()> {
    let now = clock::now();
    write.revoke_token(&token.id, now).await?;
    let action = if token.kind == Kind::Invite.name() {
        "invite.revoke"
    } else {
        "token.revoke"
    };
    let state = |revoked| json!({"person": token.person, "name": token.name, "revoked": revoked});
    let event = actor.change(action, &token.id, &state(false), &state(true), now);
    write.audit(event).await
}

/// Stores a person's token, with its audit row.
pub(super) async fn issue_audited(
    write: &mut Write,
    actor: &Actor,
    action: &str,
    record: TokenRecord,
) -> Result<Issued> {
    let after = json!({
        "kind": record.kind,
        "person": record.person,
        "identity": record.identity,
        "name": record.name,
        "role": record.role,
        "expires_at": record.expires_at.map(clock::rfc3339),
    });
    let event = actor.event(action, &record.id, after.to_string(), record.created_at);
    let token = issue(write, record).await?;
    write.audit(event).await?;
    Ok(token)
}

pub(super) async fn issue(write: &mut Write, record: TokenRecord) -> Result<Issued> {
    let digits = hex::encode(random::bytes::<SECRET_BYTES>());
    let secret = format!("roster_{}_{digits}", record.kind);
    write.add_token(&record, Digest::of(&secret)).await?;
    Ok(Issued { record, secret })
}

/// Spares the database what cannot be a token.
pub(super) fn is_well_formed(secret: &str) -> bool {
    secret
        .strip_prefix("roster_")
        .and_then(|rest| rest.split_once('_'))
        .is_some_and(|(_, digits)| digits.len() == 2 * SECRET_BYTES)
}
