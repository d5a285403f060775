//! The error of a command: what went wrong, what to do next, and the exit status.

use std::{fmt, io, path::Path};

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
