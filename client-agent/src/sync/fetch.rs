//! One sync over the network: a lease, and the policy that it names, both verified.

use std::{sync::Arc, time::Duration};

use mcp_roster_policy::{LeaseError, Position, Trust, VerifiedPolicy, limits, wire::SyncResponse};
use reqwest::{Method, StatusCode};

use crate::{
    clock::SECOND,
    registry::{self, Fault, PATIENCE, POLICY_PATIENCE, Registry},
};

use super::schedule::{GRACE, POLL};

/// Everything that one sync needs, so that it can run while the replica changes.
pub struct Fetch {
    pub registry: Registry,
    pub trust: Trust,
    pub held: Option<Arc<VerifiedPolicy>>,
    pub floor: Option<Position>,
}

/// A new lease with its policy, or none if the one held still stands.
pub type Outcome = Result<Option<VerifiedPolicy>, Setback>;

#[derive(Debug)]
pub enum Setback {
    Unreachable(Fault),
    Refused(LeaseError),
}

impl Fetch {
    pub async fn run(self, long_poll: bool) -> Outcome {
        let mut request = self
            .registry
            .request(Method::GET, "v1/sync")
            .timeout(PATIENCE);
        if let Some(held) = &self.held {
            request = request.query(&[("have", held.lease().token())]);
        }
        if long_poll {
            // The deadline is also the watchdog for a connection that died without a word.
            request = request
                .query(&[("wait", POLL / SECOND)])
                .timeout(Duration::from_millis(POLL + GRACE));
        }
        let answer = registry::exchange(request, limits::REQUEST_BYTES).await?;
        // A bare 304 cannot vouch for a policy that this machine knows to be superseded.
        let current = self
            .held
            .as_ref()
            .is_some_and(|held| Some(held.lease().claims().position) >= self.floor);
        if answer.status == StatusCode::NOT_MODIFIED && current {
            return Ok(None);
        }
        let lease = self
            .trust
            .verify(&answer.json::<SyncResponse>()?.lease, self.floor)?;
        let digest = lease.claims().policy;
        let blob = match self
            .held
            .filter(|held| held.lease().claims().policy == digest)
        {
            Some(held) => held.as_bytes().to_vec(),
            None => {
                let request = self
                    .registry
                    .request(Method::GET, &format!("v1/blobs/{digest}"));
                // The registry adds a few bytes to each entry of a policy that is within the limit.
                registry::exchange(request.timeout(POLICY_PATIENCE), 2 * limits::POLICY_BYTES)
                    .await?
                    .body
            }
        };
        Ok(Some(VerifiedPolicy::new(lease, blob)?))
    }
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        Self::Unreachable(fault)
    }
}

impl From<LeaseError> for Setback {
    fn from(error: LeaseError) -> Self {
        Self::Refused(error)
    }
}
