//! What the routes for tokens, invites and devices share: ids, statuses, lists and regrouping.

use std::str::FromStr;

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    Registry,
    page::{Page, Paging},
    problem::{Refusal, Result},
};
use crate::{
    auth::{self, Admin, AuthError, Kind},
    clock,
    publishing::{Desk, Outcome, Precondition},
    store::Holder,
};

const BATCH: u32 = 1_000;

/// An id in a path. It is never repeated, since it may be a secret pasted in its place.
pub struct Id(pub String);

/// Whether it works, or why not.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = CredentialStatus)]
pub enum Status {
    Active,
    Revoked,
    Expired,
    UsedUp,
    /// The identity provider has not vouched for its person lately.
    Unconfirmed,
}

/// Which items to list. Letter case does not matter in a name.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Only this person's.
    user: Option<String>,
    /// Only those in this group.
    group: Option<String>,
    /// Only those with this status.
    #[param(inline)]
    status: Option<Status>,
}

/// New groups.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Regrouping {
    /// They take the place of all that it had.
    groups: Vec<String>,
}

/// When a token was made, and its id.
pub struct Cursor(pub u64, pub String);

/// The page of the tokens of `kind` that `paging` and `filter` ask for, newest first.
pub async fn list<T>(
    registry: &Registry,
    kind: Kind,
    paging: &Paging,
    filter: &Filter,
    show: impl Fn(Holder) -> Option<T>,
) -> Result<Page<T>> {
    let (limit, now) = (paging.limit()?, clock::now());
    let mut below = paging.cursor()?.unwrap_or(Cursor(u64::MAX, String::new()));
    let mut found = Vec::new();
    while found.len() <= limit {
        let batch = (registry.store).holders(kind.name(), (below.0, &below.1), BATCH);
        let batch = batch.await?;
        let Some(last) = batch.last() else { break };
        below = Cursor(last.token.created_at, last.token.id.clone());
        found.extend(batch.into_iter().filter(|item| filter.admits(item, now)));
    }
    let last = (found.len() > limit).then(|| &found[limit - 1].token);
    Ok(Page {
        next_cursor: last.map(|token| format!("{}.{}", token.created_at, token.id)),
        items: found.into_iter().take(limit).filter_map(show).collect(),
    })
}

/// Regroups a device or an invite, or proposes to.
pub async fn regroup<T: Serialize>(
    registry: &Registry,
    admin: &Admin,
    kind: Kind,
    id: &str,
    precondition: &Precondition,
    Regrouping { groups }: Regrouping,
    show: fn(Holder) -> Option<T>,
) -> Result<Response> {
    let mut desk = Desk::open_for(admin, &registry.store, &registry.distributor).await?;
    let holder = auth::find(&mut desk.write, kind, id).await?;
    require(precondition, &holder)?;
    let groups = auth::check_regrouping(&holder, groups)?;
    let answer = match desk
        .hold_regrouping(admin.actor(), &holder, &groups)
        .await?
    {
        Some(proposal) => Outcome::Proposed(proposal.into()).into_response(),
        None => {
            let regrouped = auth::regroup(&mut desk.write, admin.actor(), kind, id, groups).await?;
            Json(shown(regrouped, show)?).into_response()
        }
    };
    desk.commit().await?;
    registry.distributor.generations.catch_up().await;
    Ok(answer)
}

/// A device's version is its generation. Nothing else here has one for a precondition to name.
pub fn require(precondition: &Precondition, holder: &Holder) -> Result<()> {
    let generation = holder.device.as_ref().map_or(0, |device| device.generation);
    if precondition.holds(Some(generation)) {
        return Ok(());
    }
    Err(AuthError::Stale.into())
}

/// `holder` as `show` has it. A token always has the rest of what it stands for.
pub fn shown<T>(holder: Holder, show: impl Fn(Holder) -> Option<T>) -> Result<T> {
    show(holder).ok_or_else(|| Refusal::internal("a token stands for nothing"))
}

impl Status {
    pub fn of(holder: &Holder, now: u64) -> Self {
        let token = &holder.token;
        if token.revoked_at.is_some() || holder.device.as_ref().is_some_and(|it| it.revoked) {
            Self::Revoked
        } else if holder.invite.as_ref().is_some_and(|it| it.used >= it.uses) {
            Self::UsedUp
        } else if token.expires_at.is_some_and(|at| at <= now) {
            Self::Expired
        } else if holder.is_unconfirmed(now) {
            Self::Unconfirmed
        } else {
            Self::Active
        }
    }
}

impl Filter {
    fn admits(&self, holder: &Holder, now: u64) -> bool {
        let (user, groups) = match holder.membership() {
            Some(membership) => (membership.user, membership.groups),
            None => (Some(holder.token.person.clone()), Vec::new()),
        };
        let is_among = |wanted: &Option<String>, names: &[String]| {
            let wanted = wanted.as_deref().map(str::to_lowercase);
            wanted.is_none_or(|wanted| names.iter().any(|name| name.to_lowercase() == wanted))
        };
        is_among(&self.user, user.as_slice())
            && is_among(&self.group, &groups)
            && (self.status).is_none_or(|status| status == Status::of(holder, now))
    }
}

impl FromStr for Id {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        let id = text
            .bytes()
            .all(is_plain)
            .then(|| Self(text.to_lowercase()));
        id.ok_or("an id has only letters, digits and `_`")
    }
}

impl FromStr for Cursor {
    type Err = ();

    fn from_str(text: &str) -> std::result::Result<Self, ()> {
        let (time, id) = text.split_once('.').ok_or(())?;
        let Id(id) = id.parse().map_err(drop)?;
        Ok(Self(time.parse().map_err(drop)?, id))
    }
}
