//! What a restore does about blocks, exceptions and proposals, so that going back gives nobody more.

use mcp_roster_policy::wire::{ExceptionStatus, ProposalStatus};

use super::{Desk, desk::Deed, draft::Draft};
use crate::{
    auth::Actor,
    distribution::Snapshot,
    store::{Aftermath, Head, Origin, Overview, Result, Store, Write},
};

/// Closes the open proposals of `backup`, which `write` has just restored, and makes one revision
/// of the later blocks and revoked exceptions in `aftermath`, if there are any.
pub async fn settle_restored(
    store: &Store,
    mut write: Write,
    backup: &Overview,
    aftermath: &Aftermath,
) -> Result<Write> {
    let head = Head {
        epoch: backup.epoch,
        revision: backup.revision,
        keys: write.keys().await?.len() as u64,
        suspended_ms: None,
    };
    let (policy, mut overrides) = write.content_at(head.revision).await?;
    let restored = Snapshot::new(head, policy.clone(), overrides.clone());
    let (mut desk, operator) = (Desk::over(store, write, restored), Actor::operator());

    // Any of them may have been declined since, or have had its one invite.
    for (mut record, _) in desk.write.open_proposals().await? {
        let reason = Some("the registry was restored from a backup".to_owned());
        desk.close(&mut record, &operator, ProposalStatus::Outdated, reason)
            .await?;
    }

    overrides.blocks.extend(aftermath.blocks.clone());
    for revoked in &aftermath.revoked_exceptions {
        // Numbers are given again after a restore, so the time tells two requests apart.
        let restored = desk.write.request(revoked.id).await?;
        if restored.is_some_and(|it| {
            it.status == ExceptionStatus::Granted && it.created_at == revoked.created_at
        }) {
            overrides.exceptions.remove(&revoked.id.to_string());
            desk.write.update_request(revoked).await?;
            desk.log_request(&operator, "request.revoke", revoked)
                .await?;
        }
    }
    if let Some(draft) = Draft::between(&desk.current, policy, overrides) {
        let deed = Deed {
            action: "restore.keep".to_owned(),
            target: "policy".to_owned(),
        };
        desk.add_revision(draft, &operator, &deed, &Origin::default())
            .await?;
    }
    Ok(desk.write)
}
