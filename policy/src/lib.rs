//! Roster's policy: the model, its validation, decisions, diffs, leases and wire types.
//!
//! Nothing here does I/O or reads a clock.

mod address;
pub mod analysis;
mod audit;
mod block;
mod diff;
mod digest;
mod draft;
mod effective;
mod encoding;
pub mod export;
mod grants;
mod invite;
mod lease;
pub mod limits;
mod lock;
mod model;
mod name;
mod read;
pub mod report;
pub mod review;
mod span;
mod succession;
mod template;
mod transition;
pub mod wire;

pub use address::is_secure;
pub use audit::{AuditMark, AuditRow};
pub use block::{Artifact, Block, Blocked, Blocks, Contents, Hit};
pub use diff::{Change, ChangeKind, Part};
pub use digest::Digest;
pub use draft::{Draft, Filling};
pub use effective::{Denial, VerifiedPolicy};
pub use encoding::encoded_like;
pub use grants::{
    Audience, Directory, Entitlement, Exception, Explanation, Grantee, Overrides, Rule, Ruling,
    Subject,
};
pub use invite::{Invite, InviteError};
pub use lease::{
    KeyError, Lease, LeaseError, Position, PublicKey, SigningKey, Trust, VerifiedLease,
};
pub use lock::{
    Integrity, Lock, LockFile, NpmPackage, NpmPlace, NpmTree, Pin, PypiPackage, PypiTree, Stale,
    Tree, definition_differences,
};
pub use model::profile::{Denied, Develop, Profile, ServerGrant, Tools};
pub use model::{
    Access, ArgumentRule, BySystem, Capability, Command, CommandSource, ConnectorSource, Decision,
    Guard, GuardAction, GuardDecision, Launch, Mode, NpmSource, Oauth, OciSource, OnChange, Policy,
    PypiSource, Risk, Server, Settings, Source, ToolRule, Transport, UrlSource,
};
pub use name::{InvalidName, ProfileName, ServerName};
pub use read::{
    Problem, Problems, Syntax, has_credential, is_invisible, is_literal_for, is_registry_name,
};
pub use span::{InvalidSpan, Span};
pub use succession::CaStatement;
pub use template::{Template, UnsetVariable};
pub use transition::{Patch, Transition};
