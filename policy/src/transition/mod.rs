//! A change from one revision to the next, as those who answer for it see it: whether it must
//! wait for approval, what it does in words, and how it stands to other changes.

mod locks;
mod narrowing;
mod patch;
mod reverts;
mod steps;

pub use patch::Patch;
pub use steps::visible;

use crate::{Digest, Lock, Overrides, Policy, wire::Step};

/// All that one revision holds. Its pins name their locks by digest.
pub type State<'a> = (&'a Policy, &'a Overrides);

/// One revision in place of another.
#[derive(Clone, Copy, Debug)]
pub struct Transition<'a> {
    before: State<'a>,
    after: State<'a>,
}

impl<'a> Transition<'a> {
    /// The change that makes `after` of `before`.
    pub fn new(before: State<'a>, after: State<'a>) -> Self {
        Self { before, after }
    }

    /// Whether all that it does is remove a server, a grant or a tool, or add a deny or a block.
    ///
    /// Those parts alone are made to the earlier revision, and the result must be the later one.
    /// So whatever else differs, a key that is added to the model included, makes it false.
    pub fn only_narrows(self) -> bool {
        let (policy, overrides) = narrowing::narrowed(self.before, self.after);
        (&policy, &overrides) == self.after
    }

    /// What it does, in words. `find` gives the locks of [`Transition::changed_locks`].
    pub fn steps(self, find: impl Fn(Digest) -> Option<&'a Lock>) -> Vec<Step> {
        let (policy, overrides) = narrowing::narrowed(self.before, self.after);
        let narrowed = (&policy, &overrides);
        let mut steps = steps::between(self.before, narrowed);
        for step in &mut steps {
            (step.narrows, step.review) = (true, None);
        }
        steps.extend(steps::between(narrowed, self.after));
        steps.extend(locks::steps(&policy, self.after.0, find));
        steps.sort_by(|a, b| a.subject.cmp(&b.subject));
        steps
    }

    /// The locks that it brings, and those that they replace.
    pub fn changed_locks(self) -> impl Iterator<Item = Digest> {
        let changes = locks::changes(self.before.0, self.after.0);
        changes
            .flat_map(|change| [change.before, change.after])
            .flatten()
    }

    /// The entries that differ.
    pub fn patch(self) -> Patch {
        Patch::between(self.before, self.after)
    }
}
