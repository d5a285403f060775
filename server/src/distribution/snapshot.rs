//! One revision as it is kept in memory.

use std::{io::Write, sync::Arc};

use axum::body::Bytes;
use flate2::{Compression, write::GzEncoder};
use mcp_roster_policy::{Digest, Policy};

use crate::store::Head;

/// A revision with all that serving it needs.
pub struct Snapshot {
    pub head: Head,
    pub policy: Policy,
    pub blob: Arc<Blob>,
}

/// An effective policy or a lock, ready to send.
pub struct Blob {
    pub digest: Digest,
    pub plain: Bytes,
    pub gzip: Bytes,
}

impl Snapshot {
    /// Takes time in proportion to the policy, so it belongs on a blocking thread.
    pub fn build(head: Head, policy: Policy) -> Self {
        let blob = Arc::new(Blob::new(policy.effective()));
        Self { head, policy, blob }
    }
}

impl Blob {
    pub fn new(plain: Vec<u8>) -> Self {
        // A removal waits for this, so speed counts for more than the last few percent.
        let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
        let gzip = encoder.write_all(&plain).and_then(|()| encoder.finish());
        Self {
            digest: Digest::of(&plain),
            plain: plain.into(),
            gzip: gzip.expect("writing to memory cannot fail").into(),
        }
    }
}
