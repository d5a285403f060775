//! Permits: what a checked token yields, and what a handler must name to be reached.

use super::{Actor, AuthError, Checked, Kind, Role, check};
use crate::{
    clock,
    store::{self, Holder, InviteTerms, TokenRecord, Write},
};

/// What the holder of a valid token of one kind may do.
pub trait Permit: Sized {
    const KIND: Kind;

    fn grant(checked: Checked) -> Result<Self, AuthError>;
}

/// May read. Every role earns it.
pub type Auditor = Staff<{ Role::Auditor as usize }>;
/// May publish and block.
pub type Publisher = Staff<{ Role::Publisher as usize }>;
/// May decide on proposals and requests.
pub type Approver = Staff<{ Role::Approver as usize }>;
/// May do everything.
pub type Admin = Staff<{ Role::Admin as usize }>;

/// A person whose role covers the one at `NEEDED` in [`Role::ALL`].
pub struct Staff<const NEEDED: usize> {
    actor: Actor,
    roles: Vec<Role>,
    holder: Holder,
}

/// May sync and download the policy. So may a revoked one, whose policy is empty.
pub struct Device(store::Device);

/// May enrol. It acts as the person who made the invite.
pub struct Invitee {
    pub(super) id: String,
    pub(super) inviter: Actor,
    pub(super) terms: InviteTerms,
    pub(super) follows: Option<String>,
}

impl<const NEEDED: usize> Staff<NEEDED> {
    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    pub fn roles(&self) -> &[Role] {
        &self.roles
    }

    pub fn holder(&self) -> &Holder {
        &self.holder
    }

    /// Their token, if it still earns this permit now that `write` holds the lock. A client can
    /// hold its body back for as long as it likes, so each write that has one asks this.
    pub async fn recheck(&self, write: &mut Write) -> Result<TokenRecord, AuthError> {
        let current = write.holder(&self.holder.token.id).await?;
        let staff = Self::grant(check(current, Self::KIND, clock::now())?)?;
        Ok(staff.holder.token)
    }

    /// Whether they may also do what `role` may.
    pub fn acts_as(&self, role: Role) -> bool {
        self.roles.iter().any(|held| held.covers(role))
    }
}

impl Device {
    pub fn record(&self) -> &store::Device {
        &self.0
    }
}

impl<const NEEDED: usize> Permit for Staff<NEEDED> {
    const KIND: Kind = Kind::Admin;

    fn grant(checked: Checked) -> Result<Self, AuthError> {
        let needed = Role::ALL[NEEDED];
        let staff = Self {
            actor: checked.actor(),
            roles: checked.roles,
            holder: checked.holder,
        };
        if !staff.acts_as(needed) {
            let held = staff.roles;
            return Err(AuthError::RoleTooLow { held, needed });
        }
        Ok(staff)
    }
}

impl Permit for Device {
    const KIND: Kind = Kind::Device;

    fn grant(Checked { holder, .. }: Checked) -> Result<Self, AuthError> {
        let wanted = Self::KIND;
        holder.device.map(Self).ok_or(AuthError::Unknown { wanted })
    }
}

impl Permit for Invitee {
    const KIND: Kind = Kind::Invite;

    fn grant(checked: Checked) -> Result<Self, AuthError> {
        let (inviter, Holder { token, invite, .. }) = (checked.actor(), checked.holder);
        let terms = invite.filter(|terms| terms.used < terms.uses);
        Ok(Self {
            id: token.id,
            inviter,
            terms: terms.ok_or(AuthError::UsedUp)?,
            follows: token.follows,
        })
    }
}
