//! One revision as it is kept in memory.

use std::{
    collections::HashSet,
    io::Write,
    sync::{Arc, OnceLock},
};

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
    /// Those that it names, found when one is first asked for.
    locks: OnceLock<HashSet<Digest>>,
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
            locks: OnceLock::new(),
        }
    }

    pub fn names_lock(&self, digest: Digest) -> bool {
        let named = || {
            let text = str::from_utf8(&self.plain).unwrap_or_default();
            let values = text.split("\"lock\":\"").skip(1);
            values
                .filter_map(|rest| rest.split_once('"')?.0.parse().ok())
                .collect()
        };
        self.locks.get_or_init(named).contains(&digest)
    }
}
