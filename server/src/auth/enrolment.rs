//! Invites, and enrolling with one.

use std::collections::BTreeSet;

use mcp_roster_policy::{
    Span,
    wire::{EnrollRequest, EnrollResponse, InviteRequest},
};
use serde_json::json;

use super::{Actor, Admin, AuthError, Invitee, Kind, Label, token};
use crate::{
    clock, random,
    store::{Membership, NewDevice, Store},
};

const DEFAULT_LIFE: u64 = 7 * 86_400;
const MOST_GROUPS: usize = 100;

/// The secret part of a new invite.
pub struct NewInvite {
    pub secret: String,
    pub expires_at: u64,
}

/// Stores an invite, with its audit row.
pub async fn create_invite(
    store: &Store,
    admin: &Admin,
    request: InviteRequest,
) -> Result<NewInvite, AuthError> {
    check_invite(&request)?;
    let uses = request.uses.unwrap_or(1);
    let mut groups = request.groups;
    let mut seen = BTreeSet::new();
    groups.retain(|group| seen.insert(group.clone()));
    let membership = Membership {
        user: request.user,
        groups,
    };

    let mut write = store.write().await?;
    let (actor, now) = (admin.actor(), clock::now());
    let expires_at = now + request.expires_in.map_or(DEFAULT_LIFE, Span::seconds);
    let token = token::issue(&mut write, Kind::Invite, actor, None, Some(expires_at), now).await?;
    let id = &token.record.id;
    write.add_invite(id, &membership, uses).await?;
    let after = json!({
        "user": membership.user,
        "groups": membership.groups,
        "uses": uses,
        "expires_at": clock::rfc3339(expires_at),
    });
    write
        .audit(actor.event("invite.create", id, after.to_string(), now))
        .await?;
    write.commit().await?;
    Ok(NewInvite {
        secret: token.secret,
        expires_at,
    })
}

/// Spends one use of an invite on a new device.
pub async fn enroll(
    store: &Store,
    invitee: Invitee,
    machine: EnrollRequest,
) -> Result<EnrollResponse, AuthError> {
    check_machine(&machine)?;
    let mut write = store.write().await?;
    let membership = write
        .spend_invite(&invitee.id)
        .await?
        .ok_or(AuthError::UsedUp)?;
    // A machine's own word on its user proves nothing, so the inviter answers for it.
    let actor = Actor {
        token_id: Some(invitee.id.clone()),
        ..membership
            .user
            .as_deref()
            .map_or(invitee.inviter, Actor::named)
    };
    let (id, now) = (random::id("dev"), clock::now());
    let token = token::issue(&mut write, Kind::Device, &actor, None, None, now).await?;
    let device = NewDevice {
        id: &id,
        token_id: &token.record.id,
        invite_id: &invitee.id,
        membership: &membership,
        machine: &machine,
    };
    write.add_device(device, now).await?;
    let after = json!({"user": membership.user, "groups": membership.groups, "machine": machine});
    write
        .audit(actor.event("device.enroll", &id, after.to_string(), now))
        .await?;
    write.commit().await?;

    let mut response = EnrollResponse::default();
    response.device = id;
    response.token = token.secret;
    response.user = membership.user;
    response.groups = membership.groups;
    Ok(response)
}

fn check_invite(request: &InviteRequest) -> Result<(), AuthError> {
    let invalid = |field, rule| Err(AuthError::Invalid { field, rule });
    if request.uses == Some(0) {
        return invalid("uses", "give 1 or more".to_owned());
    }
    if request.groups.len() > MOST_GROUPS {
        return invalid("groups", format!("give at most {MOST_GROUPS}"));
    }
    check_labels("user", &request.user)?;
    check_labels("groups", &request.groups)
}

fn check_machine(machine: &EnrollRequest) -> Result<(), AuthError> {
    check_labels("hostname", &machine.hostname)?;
    check_labels("local_user", &machine.local_user)?;
    check_labels("system", &machine.system)?;
    check_labels("agent_version", &machine.agent_version)
}

fn check_labels<'a>(
    field: &'static str,
    texts: impl IntoIterator<Item = &'a String>,
) -> Result<(), AuthError> {
    texts
        .into_iter()
        .try_for_each(|text| text.parse::<Label>().map(drop))
        .map_err(|rule| AuthError::Invalid { field, rule })
}
