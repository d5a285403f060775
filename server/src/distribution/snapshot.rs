//! One revision as it is kept in memory.

use std::{io::Write, sync::Arc};

use axum::body::Bytes;
use flate2::{Compression, write::GzEncoder};
use mcp_roster_policy::{Digest, Overrides, Policy};
use tokio::sync::OnceCell;

use super::press::Edition;
use crate::store::Head;

/// A revision with all that serving it needs.
pub struct Snapshot {
    pub head: Head,
    pub policy: Policy,
    pub overrides: Overrides,
    /// Worked out when a device first asks, so a draft that is never published costs nothing.
    pub(super) edition: OnceCell<Arc<Edition>>,
}

/// An effective policy or a lock, ready to send.
pub struct Blob {
    pub digest: Digest,
    pub plain: Bytes,
    pub gzip: Bytes,
}

impl Snapshot {
    pub fn new(head: Head, policy: Policy, overrides: Overrides) -> Self {
        Self {
            head,
            policy,
            overrides,
            edition: OnceCell::new(),
        }
    }
}

impl Blob {
    /// `digest` is that of `plain`.
    pub fn new(digest: Digest, mut plain: Vec<u8>) -> Self {
        // A removal waits for this, so speed counts for more than the last few percent.
        let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
        let gzip = encoder.write_all(&plain).and_then(|()| encoder.finish());
        plain.shrink_to_fit();
        Self {
            digest,
            plain: plain.into(),
            gzip: gzip.expect("writing to memory cannot fail").into(),
        }
    }
}
