//! The error of a command: what went wrong, what to do next, and the exit status.

use std::{fmt, io, path::Path};

/// How many letters a mistyped name may have wrong.
const SLIPS: usize = 2;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The exit statuses of the public contract, other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Failure = 1,
    BadInput = 2,
    Refused = 3,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub status: Status,
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn failure(message: impl fmt::Display) -> Self {
        Self {
            status: Status::Failure,
            message: message.to_string(),
            hint: None,
        }
    }

    pub fn bad_input(message: impl fmt::Display) -> Self {
        Self {
            status: Status::BadInput,
            ..Self::failure(message)
        }
    }

    pub fn refused(message: impl fmt::Display) -> Self {
        Self {
            status: Status::Refused,
            ..Self::failure(message)
        }
    }

    /// For `map_err`: "cannot VERB PATH: CAUSE".
    pub fn file(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::failure(format_args!("cannot {verb} {}: {error}", path.display()))
    }

    /// Puts the name among `known` that `written` is a likely slip for, if any, before the hint.
    pub fn or_meant<'a>(self, written: &str, known: impl Iterator<Item = &'a str>) -> Self {
        let near = known.filter(|name| name.len().abs_diff(written.len()) <= SLIPS);
        let nearest = near
            .map(|name| (strsim::damerau_levenshtein(written, name), name))
            .min();
        match (nearest, &self.hint) {
            (Some((slips, name)), Some(hint)) if slips <= SLIPS.min(name.len() / 3) => {
                let hint = format!("did you mean `{name}`? If not, {hint}");
                self.hint(hint)
            }
            _ => self,
        }
    }

    pub fn hint(self, hint: impl fmt::Display) -> Self {
        Self {
            hint: Some(hint.to_string()),
            ..self
        }
    }
}

/// One line, for a host's log or a model.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint
            .iter()
            .try_for_each(|hint| write!(f, ". Next: {hint}"))
    }
}
