//! Who gets what: profiles, blocks and exceptions brought together.

mod audience;
mod check;
mod entitlement;
mod explanation;
mod fingerprint;
mod holding;
mod overrides;
mod precedence;

pub use audience::{Audience, Directory, Subject};
pub(crate) use check::{Fault, faults};
pub use entitlement::Entitlement;
pub use explanation::Explanation;
pub use holding::{Holding, Holdings};
pub use overrides::{Exception, Grantee, Overrides};
pub(crate) use precedence::date;
pub use precedence::{Rule, Ruling};
