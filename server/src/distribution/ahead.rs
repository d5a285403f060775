//! Notices a device that holds a lease from a future which the database has lost.

use mcp_roster_policy::{Position, PublicKey, Trust};
use serde_json::json;

use super::Distributor;
use crate::{
    auth::Actor,
    clock,
    identity::Issuer,
    store::{Device, Head, Result, Suspension},
};

impl Distributor {
    /// Whether memory has not come as far as a lease of `device` claims.
    pub fn is_behind(&self, device: &Device, shown: Position) -> bool {
        let head = self.state.borrow().snapshot.head;
        is_ahead(shown, position(head, device)) || shown.generation > device.generation
    }

    /// Suspends the registry if `token`, which claims `shown`, proves that the database has gone back. Revokes `device` if
    /// it proves that an earlier recovery lost a change to that device.
    pub async fn check_claim(
        &self,
        issuer: &Issuer,
        device: &mut Device,
        token: &str,
        shown: Position,
    ) -> Result<()> {
        let head = self.store.head().await?;
        let keyring = issuer.at(head).await?;
        let is_signed_by = |key: &PublicKey| {
            let trust = Trust::new(&issuer.registry, &device.id, key.clone());
            trust.verify(token, None).is_ok()
        };
        if is_ahead(shown, position(head, device)) {
            // Only the newest key counts: all that a retired one signed, it signed before the
            // database retired it, so anything more would be a thief's work.
            if is_signed_by(keyring.key.public())
                && !self.store.has_seen_ahead(&device.id, shown).await?
            {
                self.suspend_for(&device.id, shown).await?;
                self.latest().await?;
            }
        } else if shown.generation > device.generation
            && keyring
                .lineage
                .iter()
                .any(|key| is_signed_by(&key.public_key))
        {
            self.revoke_again(device, shown.generation).await?;
        }
        Ok(())
    }

    /// The lease does not say which groups the device was left with, so it gets none.
    async fn revoke_again(&self, device: &mut Device, generation: u64) -> Result<()> {
        let (mut write, now) = (self.store.write().await?, clock::now());
        (device.generation, device.revoked) = (generation, true);
        if write.bring_device_up_to(device, now).await? {
            if let Some(machine) = device.machine.machine {
                write.set_barred(machine, true).await?;
            }
            let reason = "a restore lost its revocation or regrouping";
            let after = json!({"reason": reason}).to_string();
            write
                .audit(Actor::operator().event("device.revoke", &device.id, after, now))
                .await?;
            write.commit().await?;
            tracing::warn!(device = device.id, reason, "revoked a device");
        }
        Ok(())
    }

    async fn suspend_for(&self, device: &str, shown: Position) -> Result<()> {
        let mut write = self.store.write().await?;
        let known = write.position_of(device).await?;
        let Some(known) = known.filter(|known| is_ahead(shown, *known)) else {
            return Ok(());
        };
        write.note_ahead(device, shown).await?;
        if write.suspension().await?.is_none() {
            let reason = format!(
                "device {device} holds a lease for {shown}, and the database is at {known}"
            );
            tracing::error!(reason, "suspending leases; run `roster-server recover`");
            let after = json!({"reason": reason}).to_string();
            let event = Actor::operator().event("registry.suspend", device, after, clock::now());
            write.audit(event).await?;
            let suspension = Suspension {
                since_ms: clock::millis(),
                reason,
                ..Suspension::default()
            };
            write.set_suspension(&suspension).await?;
        }
        write.commit().await
    }
}

fn position(head: Head, device: &Device) -> Position {
    Position {
        epoch: head.epoch,
        revision: head.revision,
        generation: device.generation,
    }
}

/// Unlike the order of positions, a later revision does not make up for a lost generation. An
/// earlier epoch is one that an admin has already reviewed and left behind.
fn is_ahead(shown: Position, known: Position) -> bool {
    shown > known || (shown.epoch == known.epoch && shown.generation > known.generation)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_of_a_position_can_be_ahead_within_an_epoch() {
        let at = |(epoch, revision, generation)| Position {
            epoch,
            revision,
            generation,
        };
        let ahead = |shown| is_ahead(at(shown), at((5, 5, 5)));
        assert!([(6, 0, 0), (5, 6, 1), (5, 1, 6)].into_iter().all(ahead));
        assert!(![(5, 5, 5), (5, 4, 4), (4, 9, 9)].into_iter().any(ahead));
    }
}
