//! One sync over the network: a lease, and the policy that it names, both verified.

use std::{sync::Arc, time::Duration};

use mcp_roster_policy::{LeaseError, Position, VerifiedPolicy, limits, wire::SyncResponse};
use reqwest::{Method, StatusCode};

use crate::{
    clock::SECOND,
    registry::{self, Fault, PATIENCE, POLICY_PATIENCE, Registry},
};

use super::{
    Device,
    keys::Offer,
    schedule::{GRACE, POLL},
};

/// Everything that one sync needs, so that it can run while the replica changes.
pub struct Fetch {
    pub registry: Registry,
    pub device: Device,
    pub held: Option<Arc<VerifiedPolicy>>,
    pub floor: Option<Position>,
}

pub type Outcome = Result<Fetched, Setback>;

pub struct Fetched {
    /// A new lease with its policy, or none if the one held still stands.
    pub policy: Option<VerifiedPolicy>,
    /// The enrolment, if it was regrouped, or the registry's key or CA has been succeeded.
    pub renewed: Option<Device>,
}

#[derive(Debug)]
pub enum Setback {
    Unreachable(Fault),
    Refused(LeaseError),
}

impl Fetch {
    /// An unknown key or certificate gets the keys refreshed, once.
    pub async fn run(mut self, long_poll: bool) -> Outcome {
        let before = self.device.clone();
        let policy = match self.attempt(long_poll).await {
            Ok(policy) => policy,
            Err(setback) => {
                let device = self.refreshed(&setback).await;
                let device = device.filter(|device| *device != self.device);
                let registry = device.as_ref().and_then(|device| device.registry().ok());
                (self.device, self.registry) = device.zip(registry).ok_or(setback)?;
                self.attempt(false).await?
            }
        };
        let renewed = Some(self.device).filter(|device| *device != before);
        Ok(Fetched { policy, renewed })
    }

    /// The enrolment with the registry's present key and CA, if they may be what `setback` is about.
    async fn refreshed(&self, setback: &Setback) -> Option<Device> {
        let needs_ca = match setback {
            Setback::Refused(LeaseError::ForeignKey) => false,
            Setback::Unreachable(fault) if fault.is_distrust() => true,
            _ => return None,
        };
        let mut device = self.device.clone();
        let offer = Offer::fetch(&Registry::unverified(&device.url).ok()?)
            .await
            .ok()?;
        device.trust = device.trust.follow(&offer.keys)?;
        if needs_ca {
            offer.ca_statement(&device.trust)?;
            device.ca = offer.keys.ca;
        }
        Some(device)
    }

    async fn attempt(&mut self, long_poll: bool) -> Result<Option<VerifiedPolicy>, Setback> {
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
        let answer: SyncResponse = answer.json()?;
        let lease = self.device.trust.verify(&answer.lease, self.floor)?;
        if let Some(groups) = answer.groups {
            (self.device.user, self.device.groups) = (answer.user, groups);
        }
        let digest = lease.claims().policy;
        let blob = match self
            .held
            .as_ref()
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
