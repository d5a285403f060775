//! What a change would do, worked out without making it.

use std::{collections::HashMap, sync::Arc};

use mcp_roster_policy::{
    Lock, Policy, Transition,
    wire::{Impact, Plan, ProposalStatus, Revert, Step},
};

use super::{
    Edit, PublishError, desk,
    draft::Draft,
    proposing::{Act, Content},
};
use crate::{
    distribution::Snapshot,
    review::{Prospect, ReviewError, Reviewer},
    store::{Store, StoreError},
    tasks::blocking,
};

/// What applying `policy` as the policy file would do to `current`, and what would then be in force.
pub async fn plan(
    store: &Store,
    current: Arc<Snapshot>,
    policy: Policy,
) -> Result<(Plan, Option<Prospect>), PublishError> {
    let mut plan = Plan::default();
    plan.revision = current.head.revision;
    let base = current.clone();
    let Some(draft) = blocking(move || Edit::Replace(policy).draft(&base)).await else {
        return Ok((plan, None));
    };
    desk::check(store, &draft).await?;
    let (draft, reverts) = reverts(store, &current, draft).await?;
    let (draft, steps) = steps(store, &current, draft).await?;
    let (draft, needed) = approvals_needed(&current, draft).await;
    (plan.steps, plan.reverts, plan.approvals_needed) = (steps, reverts, needed);
    let prospect = Prospect {
        snapshot: Arc::new(draft.snapshot),
        locks: draft.locks,
        regrouping: None,
    };
    Ok((plan, Some(prospect)))
}

/// The blast radius of a proposal's `act` as things stand, while it is pending.
pub async fn impact_of(
    reviewer: &Reviewer,
    status: ProposalStatus,
    act: Act,
) -> Result<Option<Impact>, ReviewError> {
    if status != ProposalStatus::Pending {
        return Ok(None);
    }
    match prospect(act, reviewer.distributor.latest().await?).await {
        Some(prospect) => reviewer.impact(prospect).await.map(Some),
        None => Ok(None),
    }
}

/// What would be in force if `act` were carried out on `current`. None if it would change no device.
async fn prospect(act: Act, current: Arc<Snapshot>) -> Option<Prospect> {
    let (snapshot, regrouping) = match act {
        Act::Publish { patch, .. } => {
            let head = current.head;
            let applied = blocking(move || patch.apply((&current.policy, &current.overrides)));
            let (policy, overrides) = applied.await?;
            (Arc::new(Snapshot::new(head, policy, overrides)), None)
        }
        Act::Regroup(regrouping) => (current, Some(regrouping.of_device()?)),
        Act::Invite(_) => return None,
    };
    Some(Prospect {
        snapshot,
        locks: HashMap::new(),
        regrouping,
    })
}

/// How many other people must approve `draft`. The setting in force decides, never the draft's own.
pub(super) async fn approvals_needed(current: &Arc<Snapshot>, draft: Draft) -> (Draft, u32) {
    match current.policy.settings.approvals {
        0 => (draft, 0),
        needed => {
            let judge =
                move |change: Transition<'_>| if change.only_narrows() { 0 } else { needed };
            study(current, draft, judge).await
        }
    }
}

/// `draft` in words.
pub(super) async fn steps(
    store: &Store,
    current: &Arc<Snapshot>,
    draft: Draft,
) -> Result<(Draft, Vec<Step>), StoreError> {
    let (draft, digests) = study(current, draft, |change| {
        Vec::from_iter(change.changed_locks())
    })
    .await;
    let mut blobs = HashMap::new();
    for digest in digests {
        let blob = match draft.locks.get(&digest) {
            Some(blob) => Some(blob.clone()),
            None => store.lock(digest).await?.map(String::into_bytes),
        };
        blobs.extend(blob.map(|blob| (digest, blob)));
    }
    let describe = move |change: Transition<'_>| {
        let read = |(digest, blob): (_, Vec<u8>)| Ok((digest, serde_json::from_slice(&blob)?));
        let locks: serde_json::Result<HashMap<_, Lock>> = blobs.into_iter().map(read).collect();
        locks.map(|locks| change.steps(|digest| locks.get(&digest)))
    };
    let (draft, steps) = study(current, draft, describe).await;
    let steps = steps.map_err(|error| StoreError::Unexpected(error.to_string()))?;
    Ok((draft, steps))
}

/// The edits that were made outside the policy file, and that `draft` would undo.
pub(super) async fn reverts(
    store: &Store,
    current: &Arc<Snapshot>,
    draft: Draft,
) -> Result<(Draft, Vec<Revert>), StoreError> {
    let file = store.applied_file().await?;
    if file.revision == current.head.revision && file.proposal.is_none() {
        return Ok((draft, Vec::new()));
    }
    let (policy, overrides) = store.content_at(file.revision).await?;
    let proposed = match file.proposal {
        Some(id) => store.proposal::<Content>(id).await?,
        None => None,
    };
    let current = current.clone();
    blocking(move || {
        let applied = match proposed.map(|(_, content)| content.act) {
            Some(Act::Publish { patch, .. }) => patch.apply((&policy, &overrides)).map(|it| it.0),
            _ => Some(policy),
        };
        let applied =
            applied.ok_or_else(|| StoreError::Unexpected("the applied file".to_owned()))?;
        let reverts = current.policy.reverted_by(&draft.snapshot.policy, &applied);
        Ok((draft, reverts))
    })
    .await
}

/// Looks at the change that `draft` makes, off the threads that serve requests.
pub(super) async fn study<T: Send + 'static>(
    current: &Arc<Snapshot>,
    draft: Draft,
    look: impl FnOnce(Transition<'_>) -> T + Send + 'static,
) -> (Draft, T) {
    let current = current.clone();
    blocking(move || {
        let [before, after] = [&*current, &draft.snapshot].map(|it| (&it.policy, &it.overrides));
        let found = look(Transition::new(before, after));
        (draft, found)
    })
    .await
}
