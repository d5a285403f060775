//! What a security review wants to know of a policy.

mod budget;
mod effect;
mod history;
mod reach;
mod trifecta;

pub use budget::ToolCosts;
pub use effect::Effect;
pub use history::{Amendment, Chronicle, Party, Revised};
pub use reach::outside_host;
pub use trifecta::Trifecta;

pub use crate::grants::{Holding, Holdings};
use crate::{Policy, Subject};

impl Policy {
    /// Everyone whom the profiles foresee, enrolled or not: someone in no group, someone in each
    /// group that they name, and each user that they name.
    pub fn foreseen(&self) -> Vec<Subject> {
        let mut subjects = vec![Subject::default()];
        for (_, profile) in self.profiles.iter().flatten() {
            subjects.extend(profile.groups.iter().map(|group| Subject {
                groups: vec![group.clone()],
                ..Subject::default()
            }));
            subjects.extend(profile.users.iter().map(|user| Subject {
                user: Some(user.clone()),
                ..Subject::default()
            }));
        }
        subjects
    }
}
