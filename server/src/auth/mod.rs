//! Who is asking: bearer tokens, and the permits that a checked one yields.

mod actor;
mod enrolment;
mod fleet;
mod label;
mod people;
mod permit;
mod role;
mod token;

use mcp_roster_policy::Digest;

pub use actor::{Actor, PersonId};
pub use enrolment::{NewInvite, add_invite, check_invite, enroll};
pub use fleet::{check_regrouping, find, readmit, regroup, revoke_device, sweep_devices};
pub use label::Label;
pub use people::{dismiss, invite_self, start_session, vouch};
pub use permit::{Admin, Approver, Auditor, Device, Invitee, Permit, Publisher, Staff};
pub use role::Role;
pub use token::{Kind, create_token, issue_admin_token, revoke_token};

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
    Missing {
        wanted: Kind,
    },
    Unknown {
        wanted: Kind,
    },
    WrongKind {
        wanted: Kind,
    },
    Expired {
        kind: Kind,
        at: u64,
    },
    RoleTooLow {
        held: Vec<Role>,
        needed: Role,
    },
    Revoked {
        kind: Kind,
    },
    /// The identity provider has not vouched for the token's person lately.
    Unconfirmed,
    NoRole,
    UsedUp,
    /// A device on this managed machine was revoked.
    Barred,
    NoSuch(Kind),
    /// Why its groups cannot be changed, and what to do.
    Fixed(&'static str),
    Stale,
    Invalid {
        field: &'static str,
        rule: String,
    },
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

    /// When time alone could make the same check fail.
    pub fn until(&self) -> u64 {
        let vouched = self.holder.vouching.as_ref().map(|word| word.until);
        let ends = [self.holder.token.expires_at, vouched];
        ends.into_iter().flatten().min().unwrap_or(u64::MAX)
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
    if holder.token.revoked_at.is_some() {
        return Err(AuthError::Revoked { kind: wanted });
    }
    if let Some(at) = holder.token.expires_at.filter(|&at| at <= now) {
        return Err(AuthError::Expired { kind: wanted, at });
    }
    // Only a signed lease stops a device's servers, so a revoked one must be able to fetch it.
    let is_revoked_device = holder.device.as_ref().is_some_and(|device| device.revoked);
    if holder.is_unconfirmed(now) && !is_revoked_device {
        return Err(AuthError::Unconfirmed);
    }
    let roles = Role::held_by(&holder);
    Ok(Checked { holder, roles })
}
