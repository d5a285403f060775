//! What a writer believes of the thing that it changes.

/// The condition of a write. A thing's version is the revision that last changed it.
#[derive(Default)]
pub struct Precondition {
    /// It must be at one of these.
    pub one_of: Option<Versions>,
    /// It must be at none of these.
    pub none_of: Option<Versions>,
}

/// Versions of a thing that exists.
pub enum Versions {
    Any,
    Listed(Vec<u64>),
}

impl Precondition {
    /// Whether it holds of a thing at `version`, or of one that does not exist.
    pub fn holds(&self, version: Option<u64>) -> bool {
        let has = |versions: &Versions| match versions {
            Versions::Any => version.is_some(),
            Versions::Listed(listed) => version.is_some_and(|version| listed.contains(&version)),
        };
        self.one_of.as_ref().is_none_or(has) && !self.none_of.as_ref().is_some_and(has)
    }

    /// The newest revision that the writer says it has seen.
    pub fn seen(&self) -> Option<u64> {
        match &self.one_of {
            Some(Versions::Listed(listed)) => listed.iter().copied().max(),
            _ => None,
        }
    }
}
