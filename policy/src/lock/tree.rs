//! The code that a lock fixes.

use serde::{Deserialize, Serialize};

use crate::{BySystem, Digest};

/// The code that a lock fixes, by the kind of source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tree {
    /// The digest of an image's manifest.
    Oci(Digest),
    /// The digest of a program's file.
    Command(BySystem<Digest>),
}
