//! What happens to a device after it has enrolled: regrouping, revocation, and a short life's end.

use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use super::{Actor, AuthError, Kind, label};
use crate::{
    clock,
    store::{Device, Holder, Membership, Result, Store, Write},
};

const SWEEP: Duration = Duration::from_secs(60);
/// How long an ended device is kept, so that it is told why it no longer works.
const KEPT_FOR: u64 = 3_600;

/// Gives a device, or the machines that have yet to enrol with an invite, exactly these groups.
pub async fn regroup(
    write: &mut Write,
    actor: &Actor,
    kind: Kind,
    id: &str,
    groups: Vec<String>,
) -> Result<Holder, AuthError> {
    let holder = find(write, kind, id).await?;
    let groups = check_regrouping(&holder, groups)?;
    let user = holder.membership().and_then(|before| before.user);
    reassign(write, actor, holder, Membership { user, groups }).await?;
    find(write, kind, id).await
}

/// `groups` as they would be stored, if `holder` can be given them.
pub fn check_regrouping(holder: &Holder, groups: Vec<String>) -> Result<Vec<String>, AuthError> {
    let groups = label::check_groups(groups)?;
    let is_revoked = holder.device.as_ref().is_some_and(|device| device.revoked);
    if is_revoked || holder.token.revoked_at.is_some() {
        return Err(AuthError::Fixed(
            "it is revoked, which is for good; make a new invite with the groups that you want",
        ));
    }
    if holder.token.follows.is_some() {
        return Err(AuthError::Fixed(
            "its groups come from the identity provider; change them there",
        ));
    }
    Ok(groups)
}

/// Revokes a device. On a managed machine that takes the account's other devices with it, and bars
/// new ones, or enrolling twice would get round it. Answers the ids of those others.
pub async fn revoke_device(
    write: &mut Write,
    actor: &Actor,
    device: Device,
) -> Result<Vec<String>> {
    let Some(machine) = device.machine.machine.filter(|_| !device.revoked) else {
        return retire(write, actor, device).await.map(|()| Vec::new());
    };
    write.set_barred(machine, true).await?;
    let mut others = Vec::new();
    for sibling in write.devices_on(machine).await? {
        if !sibling.revoked && sibling.id != device.id {
            others.push(sibling.id.clone());
        }
        retire(write, actor, sibling).await?;
    }
    Ok(others)
}

/// Lets a revoked device's machine enrol again. The device itself stays revoked.
pub async fn readmit(write: &mut Write, actor: &Actor, device: &Device) -> Result<()> {
    let Some(machine) = device.machine.machine.filter(|_| device.barred) else {
        return Ok(());
    };
    write.set_barred(machine, false).await?;
    let [before, after] = [true, false].map(|barred| json!({"barred": barred}));
    let event = actor.change("device.readmit", &device.id, &before, &after, clock::now());
    write.audit(event).await
}

/// The device or invite `id`.
pub async fn find(write: &mut Write, kind: Kind, id: &str) -> Result<Holder, AuthError> {
    let found = match kind {
        Kind::Device => write.device_holder(id).await?,
        _ => write.holder(id).await?,
    };
    let found = found.filter(|holder| holder.token.kind == kind.name());
    found.ok_or(AuthError::NoSuch(kind))
}

/// Deletes short-lived devices after they end, for as long as the process runs.
pub async fn sweep_devices(store: Store) {
    loop {
        match remove_ended(&store).await {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) => tracing::warn!(%error, "could not remove ended devices"),
        }
        sleep(SWEEP).await;
    }
}

/// Gives a device or an invite another user or other groups.
pub(super) async fn reassign(
    write: &mut Write,
    actor: &Actor,
    holder: Holder,
    after: Membership,
) -> Result<()> {
    let Some(before) = holder.membership().filter(|before| *before != after) else {
        return Ok(());
    };
    let now = clock::now();
    let (action, id) = match holder.device {
        Some(mut device) => {
            (device.user, device.groups) = (after.user.clone(), after.groups.clone());
            write.advance_device(&device, now).await?;
            ("device.regroup", device.id)
        }
        None => {
            let id = holder.token.id;
            write.set_invite_membership(&id, &after).await?;
            ("invite.regroup", id)
        }
    };
    let event = actor.change(action, &id, &before, &after, now);
    write.audit(event).await
}

/// Revokes this device alone.
pub(super) async fn retire(write: &mut Write, actor: &Actor, mut device: Device) -> Result<()> {
    if device.revoked {
        return Ok(());
    }
    let now = clock::now();
    device.revoked = true;
    write.advance_device(&device, now).await?;
    let before = json!({"user": device.user, "revoked": false});
    let after = json!({"user": device.user, "revoked": true, "barred": device.barred});
    let event = actor.change("device.revoke", &device.id, &before, &after, now);
    write.audit(event).await
}

/// Answers whether there were any.
async fn remove_ended(store: &Store) -> Result<bool> {
    let now = clock::now();
    let ended = store.devices_ended_by(now.saturating_sub(KEPT_FOR)).await?;
    if ended.is_empty() {
        return Ok(false);
    }
    let (mut write, actor) = (store.write().await?, Actor::named("(the registry)"));
    for id in ended {
        // Another replica may have been quicker.
        if write.remove_device(&id).await? {
            let after = json!({"removed": true}).to_string();
            let event = actor.event("device.expire", &id, after, now);
            write.audit(event).await?;
        }
    }
    write.commit().await.map(|()| true)
}
