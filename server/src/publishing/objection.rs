//! Why a step on the way to approval was refused.

/// A rule of proposals, requests or policy files that a write would break.
pub enum Objection {
    /// The edits made outside the policy file that applying it would undo.
    Reverts(Vec<String>),
    NoProposal(u64),
    NoRequest(u64),
    /// It is past the point where that can be done. The text says where it stands.
    Settled(String),
    /// The approval names other content than the proposal has.
    OtherContent,
    /// The text says how the approver is already party to it.
    NotAnotherPerson(&'static str),
    NotTheAuthor,
    RevokedDevice,
    TooManyProposals(usize),
    TooManyRequests(usize),
    Invalid {
        part: &'static str,
        rule: String,
    },
}

impl Objection {
    /// For `map_err`.
    pub fn invalid(part: &'static str) -> impl FnOnce(String) -> Self {
        move |rule| Self::Invalid { part, rule }
    }
}
