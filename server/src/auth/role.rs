//! The four roles, and what each may do.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::store::Holder;

/// What a person's token may do. Every role may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Everything, which includes tokens, invites and devices
    Admin,
    /// Publish and block
    Publisher,
    /// Decide on proposals and requests
    Approver,
    /// Only read
    Auditor,
}

impl Role {
    /// Strongest first.
    pub const ALL: [Self; 4] = [Self::Admin, Self::Publisher, Self::Approver, Self::Auditor];

    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Publisher => "publisher",
            Self::Approver => "approver",
            Self::Auditor => "auditor",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.name() == name)
    }

    /// Whether this role may do all that `other` may. Publishers and approvers check each other,
    /// so neither covers the other.
    pub fn covers(self, other: Self) -> bool {
        self == other || self == Self::Admin || other == Self::Auditor
    }

    /// A token's roles. One that follows a person has no more than that person has now.
    pub fn held_by(holder: &Holder) -> Vec<Self> {
        let own = holder.token.role.as_deref().map(Self::named);
        if holder.token.follows.is_none() {
            return Vec::from_iter(own.flatten());
        }
        let vouched = holder.vouching.iter().flat_map(|word| &word.roles);
        let mut vouched = vouched.filter_map(|name| Self::named(name));
        match own {
            Some(own) => Vec::from_iter(own.filter(|own| vouched.any(|role| role.covers(*own)))),
            None => vouched.collect(),
        }
    }

    /// The roles that may do all that this one may.
    pub fn or_stronger(self) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(move |role| role.covers(self))
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
