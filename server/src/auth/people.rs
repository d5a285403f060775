//! People who sign in through the identity provider, and the tokens and devices that follow them.

use serde_json::json;

use super::{
    Actor, AuthError, Kind, NewInvite, enrolment, fleet,
    token::{self, Issued},
};
use crate::{
    clock,
    sso::Vouched,
    store::{Holder, InviteTerms, Membership, Person, Result, Store, TokenRecord, Write},
};

const SESSION_LIFE: u64 = 12 * 3_600;
const INVITE_LIFE: u64 = 600;
const PROVIDER: &str = "(the identity provider)";

/// A token with whatever roles the person has each time that it is used.
pub async fn start_session(store: &Store, vouched: &Vouched) -> Result<Issued, AuthError> {
    let mut write = store.write().await?;
    let person = current(&mut write, vouched).await?;
    if person.roles.is_empty() {
        return Err(AuthError::NoRole);
    }
    let (actor, now) = (Actor::from(&person), clock::now());
    let record = TokenRecord {
        name: Some("sign-in".to_owned()),
        expires_at: Some(now + SESSION_LIFE),
        follows: Some(person.identity),
        ..Kind::Admin.draft(&actor, now)
    };
    let token = token::issue_audited(&mut write, &actor, "session.create", record).await?;
    write.commit().await?;
    Ok(token)
}

/// An invite for one machine, which will have the person's name and groups as they change.
pub async fn invite_self(store: &Store, vouched: &Vouched) -> Result<NewInvite, AuthError> {
    let mut write = store.write().await?;
    let person = current(&mut write, vouched).await?;
    let (actor, now) = (Actor::from(&person), clock::now());
    let terms = InviteTerms {
        membership: membership(&person),
        uses: 1,
        used: 0,
        device_life: None,
    };
    let record = TokenRecord {
        follows: Some(person.identity),
        ..Kind::Invite.draft(&actor, now)
    };
    let invite = enrolment::issue_invite(&mut write, &actor, record, &terms, now + INVITE_LIFE);
    let invite = invite.await?;
    write.commit().await?;
    Ok(invite)
}

/// Records the provider's word, which holds up to `until`, and regroups the person's devices.
pub async fn vouch(write: &mut Write, person: &Person, until: u64, check_at: u64) -> Result<()> {
    let before = write.person(&person.identity).await?;
    write.put_person(person, until, check_at).await?;
    let (actor, now, after) = (Actor::named(PROVIDER), clock::now(), Some(person.clone()));
    if before != after {
        let event = actor.change("person.update", &person.identity, &before, &after, now);
        write.audit(event).await?;
    }
    // Even if the person is as before, since a restore may have left a device out of step.
    for holder in live_followers(write, &person.identity, now).await? {
        fleet::reassign(write, &actor, holder, membership(person)).await?;
    }
    Ok(())
}

/// Revokes all that follows a person. Their machines are not barred, so they may sign in again.
pub async fn dismiss(write: &mut Write, identity: &str, reason: &str) -> Result<()> {
    let Some(person) = write.person(identity).await? else {
        return Ok(());
    };
    let (actor, now) = (Actor::named(PROVIDER), clock::now());
    let after = json!({"reason": reason});
    let event = actor.change("person.leave", identity, &json!(person), &after, now);
    write.audit(event).await?;
    for holder in live_followers(write, identity, now).await? {
        match holder.device {
            Some(device) => fleet::retire(write, &actor, device).await?,
            None => token::revoke(write, &actor, &holder.token).await?,
        }
    }
    write.remove_person(identity).await
}

async fn live_followers(write: &mut Write, identity: &str, now: u64) -> Result<Vec<Holder>> {
    let mut followers = write.followers(identity).await?;
    followers.retain(|holder| {
        holder.token.expires_at.is_none_or(|at| at > now)
            && holder.device.as_ref().is_none_or(|device| !device.revoked)
            && holder.invite.as_ref().is_none_or(|it| it.used < it.uses)
    });
    Ok(followers)
}

/// A recheck may have come between the sign-in and this write.
async fn current(write: &mut Write, vouched: &Vouched) -> Result<Person, AuthError> {
    let person = write.person(&vouched.person().identity).await?;
    person.ok_or(AuthError::Unconfirmed)
}

fn membership(person: &Person) -> Membership {
    Membership {
        user: Some(person.name.clone()),
        groups: person.groups.clone(),
    }
}
