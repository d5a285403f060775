//! Who is asking: bearer tokens, and the permits that a checked one yields.

mod actor;
mod enrolment;
mod label;
mod permit;
mod role;
mod token;

use mcp_roster_policy::Digest;

#[allow(unused_imports, reason = "no route decides on anything yet")]
pub use actor::{Actor, PersonId};
pub use enrolment::{create_invite, enroll};
pub use label::Label;
#[allow(unused_imports, reason = "no route decides on anything yet")]
pub use permit::{Admin, Approver, Auditor, Device, Invitee, Permit, Publisher};
pub use role::Role;
pub use token::{Kind, issue_admin_token};

use crate::{
    clock,
    store::{Holder, Store, StoreError},
};

/// A token that is known, unexpired and of the kind asked for.
pub struct Checked {
    holder: Holder,
    /// Empty unless it is a person's.
    roles: Vec<Role>,
}

/// Why a token, or a request for one, was refused.
#[derive(Debug)]
pub enum AuthError {
    Missing { wanted: Kind },
    Unknown { wanted: Kind },
    WrongKind { wanted: Kind },
    Expired { kind: Kind, at: u64 },
    RoleTooLow { held: Vec<Role>, needed: Role },
    UsedUp,
    Invalid { field: &'static str, rule: String },
    Store(StoreError),
}

/// Checks a bearer token.
pub async fn authenticate(
    store: &Store,
    wanted: Kind,
    secret: Option<&str>,
) -> Result<Checked, AuthError> {
    let secret = secret.ok_or(AuthError::Missing { wanted })?;
    let holder = if token::is_well_formed(secret) {
        store.holder(Digest::of(secret)).await?
    } else {
        None
    };
    check(holder, wanted, clock::now())
}

impl Checked {
    pub fn actor(&self) -> Actor {
        Actor::from(&self.holder.token)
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
    if let Some(at) = holder.token.expires_at.filter(|&at| at <= now) {
        return Err(AuthError::Expired { kind: wanted, at });
    }
    let roles = Vec::from_iter(holder.token.role.as_deref().and_then(Role::named));
    Ok(Checked { holder, roles })
}
