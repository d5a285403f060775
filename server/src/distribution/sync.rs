//! Answers a device's sync: a new lease, or word that the one it holds will do.

use std::{borrow::Cow, pin::pin, time::Duration};

use mcp_roster_policy::{Digest, KeyError, Lease, Position, Subject};
use tokio::time::{Instant, sleep};

use super::{Distributor, Snapshot};
use crate::{
    clock,
    identity::Issuer,
    store::{Device, StoreError},
};

const LONGEST_WAIT: Duration = Duration::from_secs(60);
const LONGEST_YOUTH: u64 = 3_600;

/// One device's question.
pub struct SyncRequest<'a> {
    pub device: &'a Device,
    /// Whether `device` is from memory, which may lack what another process has just done to it.
    pub is_recalled: bool,
    /// What its lease claims, unchecked.
    pub held: Option<Lease>,
    /// The key that its lease claims, unchecked.
    pub signer: Option<Digest>,
    /// How long it will wait for a new one.
    pub wait: Duration,
}

/// Why a sync got no answer.
pub enum SyncError {
    Store(StoreError),
    Key(KeyError),
}

impl Distributor {
    /// A signed lease with the device as it is by then, or `None`
    /// if the held one still does when the wait ends or `stop` completes.
    pub async fn sync(
        &self,
        issuer: &Issuer,
        request: SyncRequest<'_>,
        stop: impl Future<Output = ()>,
    ) -> Result<Option<(String, Device)>, SyncError> {
        let deadline = Instant::now() + request.wait.min(LONGEST_WAIT);
        // Subscribe first, or a publish between the read and the wait would be missed.
        let mut state = self.state.subscribe();
        let held = request.held.as_ref();
        let believed = state.borrow().believed().cloned();
        let can_answer = match believed {
            Some(snapshot) if !held.is_some_and(|held| is_ahead(held, &snapshot)) => {
                issuer.is_current(snapshot.head, request.signer).await
            }
            _ => false,
        };
        if !can_answer {
            Box::pin(self.latest()).await.map_err(SyncError::Store)?;
        }

        let (mut stop, mut device) = (pin!(stop), Cow::Borrowed(request.device));
        let mut is_recalled = request.is_recalled;
        loop {
            let now = clock::precisely();
            let snapshot = state.borrow_and_update().believed().cloned();
            let snapshot = snapshot.ok_or_else(unconfirmed)?;
            if snapshot.head.suspended_ms.is_some() {
                return Err(SyncError::Store(StoreError::Suspended));
            }
            let keyring = issuer.at(snapshot.head).await.map_err(SyncError::Store)?;
            // Replacing a retired key's lease at once is what moves a machine off that key.
            let held = held.filter(|_| request.signer == Some(keyring.key.public().fingerprint()));
            let subject = Subject::from(&*device);
            let policy = self.press.digest(&snapshot, &subject, now.as_secs()).await;
            let policy = policy.map_err(SyncError::Store)?;
            let due = issuer.lease(&device, &snapshot, policy, now.as_secs());
            let Some(renew_at) = held.and_then(|held| young_until(held, &due)) else {
                // A lease lasts for days, so memory's word is not enough for one.
                if std::mem::take(&mut is_recalled) {
                    device = self.later(&device).await?.map_or(device, Cow::Owned);
                    continue;
                }
                let lease = keyring.key.sign(&due).map_err(SyncError::Key)?;
                return Ok(Some((lease, device.into_owned())));
            };
            let wait_left = deadline.saturating_duration_since(Instant::now());
            if wait_left.is_zero() {
                return Ok(None);
            }
            // From here on, changes to the device are heard no later than revisions are.
            is_recalled = false;
            tokio::select! {
                biased;
                () = self.generations.superseded(&device) => match self.later(&device).await? {
                    Some(later) => device = Cow::Owned(later),
                    // The database went back. The device's next request finds out to what.
                    None => return Ok(None),
                },
                _ = state.changed() => {}
                () = &mut stop => return Ok(None),
                () = sleep(wait_left.min(Duration::from_secs(renew_at) - now)) => {}
            }
        }
    }

    /// `device` as the database has it, if that is a later generation.
    async fn later(&self, device: &Device) -> Result<Option<Device>, SyncError> {
        let found = Box::pin(self.store.device_holder(&device.id)).await;
        let found = found.map_err(SyncError::Store)?.and_then(|it| it.device);
        Ok(found.filter(|later| later.generation > device.generation))
    }
}

impl Issuer {
    fn lease(&self, device: &Device, snapshot: &Snapshot, policy: Digest, now: u64) -> Lease {
        let position = Position {
            epoch: snapshot.head.epoch,
            revision: snapshot.head.revision,
            generation: device.generation,
        };
        let end = now + snapshot.policy.settings.valid_for.seconds();
        let valid = now..device.expires_at.map_or(end, |last| last.clamp(now, end));
        Lease::new(&self.registry, &device.id, position, policy, valid)
    }
}

fn is_ahead(held: &Lease, snapshot: &Snapshot) -> bool {
    (held.position.epoch, held.position.revision) > (snapshot.head.epoch, snapshot.head.revision)
}

/// When `held` stops being young, if it is young now and says what `due`, a lease of now, would.
fn young_until(held: &Lease, due: &Lease) -> Option<u64> {
    let is_current = (&held.registry, &held.device, held.position, held.policy)
        == (&due.registry, &due.device, due.position, due.policy);
    let youth = ((due.expires_at - due.issued_at) / 10).clamp(1, LONGEST_YOUTH);
    let young = held.issued_at..held.issued_at.saturating_add(youth);
    (is_current && young.contains(&due.issued_at)).then_some(young.end)
}

fn unconfirmed() -> SyncError {
    let cause = "it has not confirmed the current revision".to_owned();
    SyncError::Store(StoreError::Unavailable(cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lease(issued_at: u64, valid_for: u64) -> Lease {
        let position = Position {
            epoch: 1,
            revision: 7,
            generation: 1,
        };
        Lease::new(
            "reg",
            "dev",
            position,
            Digest::of("policy"),
            issued_at..issued_at + valid_for,
        )
    }

    #[test]
    fn a_lease_is_young_for_a_tenth_of_its_life_within_a_second_and_an_hour() {
        for (valid_for, youth) in [(3, 1), (600, 60), (604_800, 3_600)] {
            let at = |now| young_until(&lease(100, valid_for), &lease(now, valid_for));
            assert_eq!(at(99), None, "from the future");
            assert_eq!(at(100), Some(100 + youth));
            assert_eq!(at(99 + youth), Some(100 + youth));
            assert_eq!(at(100 + youth), None);
        }
    }

    #[test]
    fn a_lease_that_says_anything_else_is_replaced() {
        let edits: [fn(&mut Lease); 7] = [
            |lease| lease.registry.push('2'),
            |lease| lease.device.push('2'),
            |lease| lease.position.epoch += 1,
            |lease| lease.position.revision -= 1,
            |lease| lease.position.generation += 1,
            |lease| lease.policy = Digest::of("another"),
            |lease| lease.issued_at = u64::MAX,
        ];
        for edit in edits {
            let mut held = lease(100, 600);
            edit(&mut held);
            assert_eq!(young_until(&held, &lease(100, 600)), None, "{held:?}");
        }
    }
}
