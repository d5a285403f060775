//! Holds back what would put a machine in other profiles: an invite, or a regrouping.

use std::collections::BTreeSet;

use mcp_roster_policy::{
    Grantee, Profile,
    wire::{InviteRequest, Proposal, ProposalStatus, Step},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Desk, PublishError, Terms,
    proposing::{Act, Motion},
};
use crate::{
    auth::{self, Actor, AuthError, Kind},
    clock,
    distribution::Snapshot,
    store::{Holder, StoreError},
};

/// Other groups for a device or an invite.
#[derive(Serialize, Deserialize)]
pub struct Regrouping {
    is_device: bool,
    id: String,
    from: Vec<String>,
    to: Vec<String>,
}

impl Regrouping {
    /// The device's id and its new groups, unless it is for an invite.
    pub(super) fn of_device(self) -> Option<(String, Vec<String>)> {
        self.is_device.then_some((self.id, self.to))
    }
}

impl Desk<'_> {
    /// The proposal for which this invite must wait, if any. An approved one is used up.
    pub async fn hold_invite(
        &mut self,
        author: &Actor,
        invite: &InviteRequest,
    ) -> Result<Option<Proposal>, PublishError> {
        if self.current.policy.settings.approvals == 0 {
            return Ok(None);
        }
        let groups = BTreeSet::from_iter(invite.groups.iter().cloned());
        let mut effects = of_groups(&self.current, "joins", &groups);
        effects.extend(
            invite
                .user
                .iter()
                .flat_map(|user| of_user(&self.current, user)),
        );
        if effects.is_empty() {
            return Ok(None);
        }
        let uses = invite.uses.unwrap_or(1);
        let user = invite.user.iter().map(|user| format!("user {user}"));
        let members =
            Vec::from_iter(user.chain(groups.iter().map(|group| format!("group {group}"))));
        let life = invite
            .expires_in
            .map_or("7d".to_owned(), |span| span.to_string());
        let words = format!("{}; uses: {uses}; expires in {life}", members.join(", "));
        let words = invite.ephemeral.iter().fold(words, |words, life| {
            format!("{words}; each device lasts {life}")
        });
        let mut steps = vec![Step::new("invite", &format!("for {words}"), None)];
        steps.extend(
            effects
                .iter()
                .map(|effect| Step::new("invite", effect, Some("whoever holds it gets this"))),
        );
        let terms = Terms {
            beneficiary: invite.user.clone(),
            ..Terms::default()
        };
        let mut same = invite.clone();
        (same.groups, same.uses) = (Vec::from_iter(groups), Some(uses));
        let motion = Motion {
            act: Act::Invite(json!(same)),
            summary: format!("invite {words}"),
            steps,
            depends_on: BTreeSet::new(),
            terms: &terms,
        };
        let mut record = self.propose(author, motion).await?;
        if record.proposal.status != ProposalStatus::Approved {
            return Ok(Some(record.proposal));
        }
        self.close(&mut record, author, ProposalStatus::Applied, None)
            .await?;
        Ok(None)
    }

    /// The proposal for which giving `holder` these groups must wait, if any. Leaving a group waits
    /// too, since it can be the end of a deny or a pin.
    pub async fn hold_regrouping(
        &mut self,
        author: &Actor,
        holder: &Holder,
        groups: &[String],
    ) -> Result<Option<Proposal>, PublishError> {
        let Some(before) = holder.membership() else {
            return Ok(None);
        };
        if self.current.policy.settings.approvals == 0 || before.groups == groups {
            return Ok(None);
        }
        let (noun, id) = match &holder.device {
            Some(device) => ("device", &device.id),
            None => ("invite", &holder.token.id),
        };
        let owner = before.user.iter().map(|user| format!(" of user {user}"));
        let subject = format!("{noun} {id}{}", String::from_iter(owner));
        let change = format!(
            "groups: [{}] -> [{}]",
            before.groups.join(", "),
            groups.join(", ")
        );
        let [old, new] =
            [&before.groups[..], groups].map(|all| BTreeSet::from_iter(all.iter().cloned()));
        let mut steps = vec![Step::new(&subject, &change, None)];
        for (verb, moved) in [("joins", &new - &old), ("leaves", &old - &new)] {
            let effects = of_groups(&self.current, verb, &moved).into_iter();
            steps
                .extend(effects.map(|effect| {
                    Step::new(&subject, &effect, Some("other profiles apply to it"))
                }));
        }
        let terms = Terms {
            beneficiary: before.user,
            ..Terms::default()
        };
        let motion = Motion {
            act: Act::Regroup(Regrouping {
                is_device: holder.device.is_some(),
                id: id.clone(),
                from: before.groups,
                to: groups.to_vec(),
            }),
            summary: format!("regroup {subject}, {change}"),
            steps,
            depends_on: BTreeSet::new(),
            terms: &terms,
        };
        Ok(Some(self.propose(author, motion).await?.proposal))
    }

    /// Carries out an approved regrouping, or answers why that is no longer possible.
    pub(super) async fn regroup(
        &mut self,
        author: &Actor,
        Regrouping {
            is_device,
            id,
            from,
            to,
        }: Regrouping,
    ) -> Result<Option<String>, StoreError> {
        let kind = if is_device {
            Kind::Device
        } else {
            Kind::Invite
        };
        let done = match auth::find(&mut self.write, kind, &id).await {
            Ok(holder) if holder.membership().is_some_and(|now| now.groups == from) => {
                auth::regroup(&mut self.write, author, kind, &id, to).await
            }
            Ok(_) => return Ok(Some(format!("{id} has been regrouped since"))),
            missing => missing,
        };
        match done {
            Ok(_) => Ok(None),
            Err(AuthError::Store(error)) => Err(error),
            Err(_) => Ok(Some(format!("{id} has been revoked, or has ended"))),
        }
    }
}

/// A line for each group. One that no profile names counts too, since a profile may name it later.
fn of_groups(current: &Snapshot, verb: &str, groups: &BTreeSet<String>) -> Vec<String> {
    let line = |group: &String| {
        let profiles = profiles_naming(current, group, |profile| &profile.groups);
        match profiles.is_empty() {
            true => format!("{verb} group {group}, which no profile names"),
            false => format!("{verb} group {group}: {}", profiles.join("; ")),
        }
    };
    groups.iter().map(line).collect()
}

/// A line for each profile and exception that names `user`.
fn of_user(current: &Snapshot, user: &str) -> Vec<String> {
    let exceptions = current
        .overrides
        .exceptions
        .iter()
        .filter(|(_, exception)| {
            matches!(&exception.grantee, Grantee::User(name) if name.eq_ignore_ascii_case(user))
                && clock::now() < exception.expires_at
        });
    let exceptions = exceptions.map(|(id, exception)| format!("exception {id} ({exception})"));
    let profiles = profiles_naming(current, user, |profile| &profile.users);
    let rules = profiles.into_iter().chain(exceptions);
    rules
        .map(|rule| format!("acts as user {user}: {rule}"))
        .collect()
}

/// Each with what it grants and denies.
fn profiles_naming(
    current: &Snapshot,
    member: &str,
    members: fn(&Profile) -> &BTreeSet<String>,
) -> Vec<String> {
    let profiles = current.policy.profiles.iter().flatten();
    let naming = profiles.filter(|(_, profile)| {
        members(profile)
            .iter()
            .any(|name| name.eq_ignore_ascii_case(member))
    });
    let words = naming.map(|(name, profile)| {
        let grants = profile
            .servers
            .iter()
            .map(|(server, grant)| format!("grants {server}: {grant}"));
        let denies = profile.deny.iter().map(|denied| format!("denies {denied}"));
        let mode = profile.mode.map(|mode| format!("mode {mode}"));
        let develop = (profile.develop != Default::default()).then(|| "develop".to_owned());
        let rules = Vec::from_iter(grants.chain(denies).chain(mode).chain(develop));
        format!("profile {name} ({})", rules.join(", "))
    });
    words.collect()
}
