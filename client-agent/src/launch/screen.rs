//! Holds installs to the blocks. Where there is no lock, only this machine knows the tree.

use mcp_roster_policy::{Blocks, Contents, Hit, Launch};

use super::store::Slot;
use crate::{
    error::{Error, Result},
    home::Home,
    sync::Replica,
};

/// The check on one install that is under way.
pub struct Screen<'a> {
    home: &'a Home,
    launch: &'a Launch,
}

/// The block that stops what this machine installed for `launch`, or last tried to.
pub fn hit(home: &Home, blocks: &Blocks, launch: &Launch) -> Option<Hit> {
    let slot = blocks
        .may_hide_in(launch)
        .then(|| Slot::of(home, launch, None))?;
    blocks.find_in(&slot.contents()?)
}

/// Removes a blocked install and forgets it, so that the next one resolves its tree afresh.
pub fn forget(home: &Home, blocks: &Blocks, launch: &Launch) {
    if hit(home, blocks, launch).is_some() {
        let slot = Slot::of(home, launch, None);
        slot.prune();
        slot.forget_blocked();
    }
}

impl<'a> Screen<'a> {
    pub fn new(home: &'a Home, launch: &'a Launch) -> Self {
        Self { home, launch }
    }

    /// Whether there is a block that this install could run into.
    pub fn is_needed(&self) -> bool {
        self.with_blocks(|blocks| blocks.may_hide_in(self.launch).then_some(()))
            .is_some()
    }

    /// Refuses blocked `contents`, and remembers them, so that no launch installs them again.
    pub fn check(&self, contents: Contents) -> Result<Contents> {
        let hit = self.with_blocks(|blocks| {
            let hit = blocks.find_in(&contents);
            hit.filter(|_| blocks.may_hide_in(self.launch))
        });
        let Some(hit) = hit else {
            return Ok(contents);
        };
        Slot::of(self.home, self.launch, None).remember_blocked(&contents)?;
        Err(Error::refused(hit).hint("ask your admin to lock it at a version without that"))
    }

    /// Read now, since an install may take minutes.
    fn with_blocks<T>(&self, look: impl FnOnce(&Blocks) -> Option<T>) -> Option<T> {
        look(
            Replica::load(self.home)
                .standing()
                .policy
                .as_ref()?
                .blocks(),
        )
    }
}
