//! Who is asking: bearer tokens, and the permits that a checked one yields.

mod enrolment;
mod label;
mod token;

use mcp_roster_platform::system;
use mcp_roster_policy::Digest;

pub use enrolment::{create_invite, enroll};
pub use label::Label;
pub use token::{Kind, issue_admin_token};

use crate::{
    clock,
    store::{self, AuditEvent, Holder, Store, StoreError},
};

/// The person behind a write, and the token that they used.
#[derive(Clone)]
pub struct Actor {
    pub person: String,
    pub token_id: Option<String>,
}

/// What the holder of a valid token of one kind may do.
pub trait Permit: Sized {
    const KIND: Kind;

    fn grant(checked: Checked) -> Result<Self, AuthError>;
}

/// A token that is known, unexpired and of the kind asked for.
pub struct Checked(Holder);

/// May read and change everything.
pub struct Admin(Actor);
/// May sync and download the policy.
pub struct Device(store::Device);
/// May enrol. It acts as the person who made the invite.
pub struct Invitee {
    id: String,
    inviter: String,
}

/// Why a token, or a request for one, was refused.
#[derive(Debug)]
pub enum AuthError {
    Missing { wanted: Kind },
    Unknown { wanted: Kind },
    WrongKind { wanted: Kind },
    Expired { kind: Kind, at: u64 },
    UsedUp,
    Invalid { field: &'static str, rule: String },
    Store(StoreError),
}

/// Checks a bearer token.
pub async fn authenticate<P: Permit>(store: &Store, secret: Option<&str>) -> Result<P, AuthError> {
    let wanted = P::KIND;
    let secret = secret.ok_or(AuthError::Missing { wanted })?;
    let holder = if token::is_well_formed(secret) {
        store.holder(Digest::of(secret)).await?
    } else {
        None
    };
    P::grant(check(holder, wanted, clock::now())?)
}

impl Actor {
    /// Whoever runs this process.
    pub fn operator() -> Self {
        let account = system::user_name().filter(|name| name.parse::<Label>().is_ok());
        Self {
            person: account.unwrap_or_else(|| "operator".to_owned()),
            token_id: None,
        }
    }

    /// The audit row for making `target`, which the JSON in `after` describes.
    pub fn event(&self, action: &str, target: &str, after: String, at: u64) -> AuditEvent {
        AuditEvent {
            at,
            actor: self.person.clone(),
            token_id: self.token_id.clone(),
            action: action.to_owned(),
            target: target.to_owned(),
            revision: None,
            before: "null".to_owned(),
            after,
        }
    }
}

impl Admin {
    pub fn actor(&self) -> &Actor {
        &self.0
    }
}

impl Device {
    pub fn record(&self) -> &store::Device {
        &self.0
    }
}

impl Permit for Admin {
    const KIND: Kind = Kind::Admin;

    fn grant(Checked(holder): Checked) -> Result<Self, AuthError> {
        Ok(Self(Actor {
            person: holder.token.person,
            token_id: Some(holder.token.id),
        }))
    }
}

impl Permit for Device {
    const KIND: Kind = Kind::Device;

    fn grant(Checked(holder): Checked) -> Result<Self, AuthError> {
        let wanted = Self::KIND;
        holder.device.map(Self).ok_or(AuthError::Unknown { wanted })
    }
}

impl Permit for Invitee {
    const KIND: Kind = Kind::Invite;

    fn grant(Checked(holder): Checked) -> Result<Self, AuthError> {
        match holder.uses_left {
            Some(1..) => Ok(Self {
                id: holder.token.id,
                inviter: holder.token.person,
            }),
            _ => Err(AuthError::UsedUp),
        }
    }
}

impl From<StoreError> for AuthError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

fn check(holder: Option<Holder>, wanted: Kind, now: u64) -> Result<Checked, AuthError> {
    let holder = holder.ok_or(AuthError::Unknown { wanted })?;
    if holder.token.kind != wanted.name() {
        return Err(AuthError::WrongKind { wanted });
    }
    match holder.token.expires_at {
        Some(at) if at <= now => Err(AuthError::Expired { kind: wanted, at }),
        _ => Ok(Checked(holder)),
    }
}
