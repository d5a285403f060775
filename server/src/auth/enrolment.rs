//! Invites, and enrolling with one.

use mcp_roster_policy::{
    Span,
    wire::{EnrollRequest, EnrollResponse, InviteRequest},
};
use serde_json::json;

use super::{Actor, AuthError, Invitee, Kind, Permit, check, label, token};
use crate::{
    clock, random,
    store::{InviteTerms, Membership, NewDevice, Store, StoreError, TokenRecord, Write},
};

const DEFAULT_LIFE: u64 = 7 * 86_400;

/// The secret part of a new invite.
pub struct NewInvite {
    pub id: String,
    pub secret: String,
    pub expires_at: u64,
}

/// Stores an invite, with its audit row.
pub async fn add_invite(
    write: &mut Write,
    actor: &Actor,
    request: InviteRequest,
) -> Result<NewInvite, AuthError> {
    let (terms, now) = (check_invite(&request)?, clock::now());
    let expires_at = now + request.expires_in.map_or(DEFAULT_LIFE, Span::seconds);
    let record = Kind::Invite.draft(actor, now);
    issue_invite(write, actor, record, &terms, expires_at).await
}

/// What `request` would give, if it is valid.
pub fn check_invite(request: &InviteRequest) -> Result<InviteTerms, AuthError> {
    if request.uses == Some(0) {
        let (field, rule) = ("uses", "give 1 or more".to_owned());
        return Err(AuthError::Invalid { field, rule });
    }
    label::check("user", &request.user)?;
    Ok(InviteTerms {
        membership: Membership {
            user: request.user.clone(),
            groups: label::check_groups(request.groups.clone())?,
        },
        uses: request.uses.unwrap_or(1).into(),
        used: 0,
        device_life: request.ephemeral.map(Span::seconds),
    })
}

/// Spends one use of an invite on a new device.
pub async fn enroll(
    store: &Store,
    invitee: Invitee,
    mut machine: EnrollRequest,
) -> Result<EnrollResponse, AuthError> {
    check_machine(&machine)?;
    let mut write = store.write().await?;
    // A revoked invite may be back, and its device would outlast `recover --revoke-tokens`.
    if write.suspension().await?.is_some() {
        return Err(StoreError::Suspended.into());
    }
    let (id, now) = (random::id("dev"), clock::now());
    // It may have been spent, revoked or regrouped during the wait for the lock.
    let current = write.holder(&invitee.id).await?;
    let invite = Invitee::grant(check(current, Kind::Invite, now)?)?;
    if let Some(identity) = machine.machine
        && write.is_barred(identity).await?
    {
        return Err(AuthError::Barred);
    }
    write.spend_invite(&invite.id).await?;

    let (membership, life) = (invite.terms.membership, invite.terms.device_life);
    // CI runners are clones of one image, so revoking one must not reach the others.
    machine.machine = machine.machine.filter(|_| life.is_none());
    // A machine's own word on its user proves nothing, so the inviter answers for it.
    let actor = match &membership.user {
        Some(user) if invite.follows.is_none() => Actor {
            token_id: Some(invite.id.clone()),
            ..Actor::named(user)
        },
        _ => invite.inviter,
    };
    let record = TokenRecord {
        expires_at: life.map(|life| now + life),
        follows: invite.follows,
        ..Kind::Device.draft(&actor, now)
    };
    let token = token::issue(&mut write, record).await?;
    let device = NewDevice {
        id: &id,
        token_id: &token.record.id,
        invite_id: &invite.id,
        membership: &membership,
        machine: &machine,
    };
    write.add_device(device, now).await?;
    let expires_at = token.record.expires_at.map(clock::rfc3339);
    let after = json!({"user": membership.user, "groups": membership.groups, "machine": machine, "expires_at": expires_at});
    write
        .audit(actor.event("device.enroll", &id, after.to_string(), now))
        .await?;
    write.commit().await?;

    let mut response = EnrollResponse::default();
    response.device = id;
    response.token = token.secret;
    response.user = membership.user;
    response.groups = membership.groups;
    response.expires_at = expires_at;
    Ok(response)
}

pub(super) async fn issue_invite(
    write: &mut Write,
    actor: &Actor,
    mut record: TokenRecord,
    terms: &InviteTerms,
    expires_at: u64,
) -> Result<NewInvite, AuthError> {
    record.expires_at = Some(expires_at);
    let token = token::issue(write, record).await?;
    let (id, now) = (token.record.id, token.record.created_at);
    write.add_invite(&id, terms).await?;
    let after = json!({
        "user": terms.membership.user,
        "groups": terms.membership.groups,
        "uses": terms.uses,
        "ephemeral": terms.device_life,
        "expires_at": clock::rfc3339(expires_at),
    });
    write
        .audit(actor.event("invite.create", &id, after.to_string(), now))
        .await?;
    Ok(NewInvite {
        id,
        secret: token.secret,
        expires_at,
    })
}

fn check_machine(machine: &EnrollRequest) -> Result<(), AuthError> {
    label::check("hostname", &machine.hostname)?;
    label::check("local_user", &machine.local_user)?;
    label::check("system", &machine.system)?;
    label::check("agent_version", &machine.agent_version)
}
