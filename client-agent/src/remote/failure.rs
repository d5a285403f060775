//! Why a request got no answer from the server, and what is said in its place.

use mcp_roster_policy::limits;
use reqwest::StatusCode;

use crate::{
    error::Error,
    mcp::{Object, RpcError, code},
};

pub enum Failure {
    /// The server no longer knows the session, so it did not run the request.
    SessionLost,
    Rejected(Rejection),
    Fault(Error),
}

/// An HTTP error.
pub struct Rejection {
    pub status: StatusCode,
    /// The JSON-RPC error in its body.
    pub error: Option<Object<'static>>,
    /// The body's words, in lower case. They are never shown, since error pages quote the request.
    words: String,
}

impl Failure {
    /// The request was sent, and its fate is unknown.
    pub fn unanswered(why: impl std::fmt::Display) -> Self {
        Self::Fault(
            Error::failure(format_args!("{why}, and the request was not sent again"))
                .hint("check whether it took effect before you repeat it"),
        )
    }

    pub fn into_error(self) -> Error {
        match self {
            Self::SessionLost => {
                Error::failure("the server forgot a session that it had just opened")
                    .hint("try again; if it lasts, tell the server's owner")
            }
            Self::Rejected(Rejection { status, .. }) => {
                let hint = match status.as_u16() {
                    404 | 405 => "ask your admin to check the server's `url` and `transport`",
                    413 => "send less at a time",
                    429 => "wait, then try again",
                    500.. => "try again later, after checking whether the request took effect",
                    _ => "ask your admin to check the server's `url` and `headers`",
                };
                Error::failure(format_args!("the server answered HTTP {status}")).hint(hint)
            }
            Self::Fault(error) => error,
        }
    }

    /// The server's own error where it gave one. A handshake that failed for any reason but a
    /// refusal is marked, so that the shim does not take it for a sign of the other era.
    pub fn into_answer(self, is_handshake: bool) -> RpcError {
        match self {
            Self::Rejected(Rejection {
                error: Some(error), ..
            }) => RpcError::relayed(&error),
            Self::Rejected(ref rejection) if rejection.may_be_another_transport() => {
                RpcError::new(code::INTERNAL, self.into_error())
            }
            _ if is_handshake => RpcError::outage(&self.into_error()),
            _ => RpcError::new(code::INTERNAL, self.into_error()),
        }
    }
}

impl Rejection {
    pub fn new(status: StatusCode, body: &str) -> Self {
        let error = Object::parse(body).and_then(|body| {
            let error = body.object("error")?;
            (error.text("message").is_some() && number(&error).is_some())
                .then(|| error.into_owned())
        });
        Self {
            status,
            error,
            words: body.to_lowercase(),
        }
    }

    pub fn code(&self) -> Option<i64> {
        number(self.error.as_ref()?)
    }

    /// Whether asking again would get the same.
    pub fn is_final(&self) -> bool {
        self.status.is_client_error() && !matches!(self.status.as_u16(), 408 | 409 | 429)
            || self.status == StatusCode::NOT_IMPLEMENTED
    }

    /// Whether a request that named a session was turned away for that. The specification says 404,
    /// but servers built from the SDKs' examples say 400.
    pub fn is_session_lost(&self) -> bool {
        match self.status {
            StatusCode::NOT_FOUND => match self.code() {
                None | Some(-32_001 | -32_000 | code::INVALID_REQUEST) => true,
                Some(code::UNKNOWN_METHOD | code::INVALID_PARAMS | code::UNKNOWN_RESOURCE) => false,
                // Any other may be the failure of a call that ran, which must not be sent again.
                Some(_) => self.words.contains("session"),
            },
            StatusCode::BAD_REQUEST => {
                self.is_about(&["session", "not initialized", "no transport"])
            }
            _ => false,
        }
    }

    /// Whether a stateless request met a server that has since gone back to the handshake.
    pub fn is_other_era(&self) -> bool {
        self.code() == Some(code::UNSUPPORTED_VERSION)
            || self.status == StatusCode::BAD_REQUEST
                && self.is_about(&["session", "not initialized", "protocol version"])
    }

    /// Whether it refuses the request's revision, yet names `revision` among those to try.
    pub fn offers(&self, revision: Option<&str>) -> bool {
        let supported = || -> Option<Vec<String>> {
            serde_json::from_str(self.error.as_ref()?.object("data")?.get("supported")?).ok()
        };
        self.code() == Some(code::UNSUPPORTED_VERSION)
            && supported()
                .iter()
                .flatten()
                .any(|name| Some(name.as_str()) == revision)
    }

    /// Whether this is how a server with only the old SSE transport answers a POST.
    pub fn may_be_another_transport(&self) -> bool {
        let is_modern = matches!(
            self.code(),
            Some(code::UNKNOWN_METHOD | code::UNSUPPORTED_VERSION..=code::HEADER_MISMATCH)
        );
        matches!(self.status.as_u16(), 400 | 404 | 405) && !is_modern
    }

    /// A tool's own complaint about an argument named `session` has another code.
    fn is_about(&self, subjects: &[&str]) -> bool {
        matches!(
            self.code(),
            None | Some(-32_001 | -32_000 | code::INVALID_REQUEST)
        ) && subjects.iter().any(|subject| self.words.contains(subject))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fault(error)
    }
}

pub fn too_long() -> String {
    format!(
        "the server sent a message longer than the limit of {} MiB",
        limits::MESSAGE_BYTES >> 20
    )
}

fn number(error: &Object<'_>) -> Option<i64> {
    error.get("code")?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rejection(status: u16, code: i64, message: &str) -> Rejection {
        let body = serde_json::json!({"error": {"code": code, "message": message}});
        Rejection::new(StatusCode::from_u16(status).unwrap(), &body.to_string())
    }

    #[test]
    fn only_a_refusal_of_the_session_itself_counts_as_a_lost_session() {
        assert!(Rejection::new(StatusCode::NOT_FOUND, "").is_session_lost());
        assert!(rejection(404, -32_001, "Session not found").is_session_lost());
        assert!(rejection(400, -32_000, "No valid session ID provided").is_session_lost());
        assert!(!rejection(404, -32_601, "Method not found").is_session_lost());
        assert!(!rejection(404, -32_603, "Sent, but the thread was not found").is_session_lost());
        assert!(rejection(404, -32_603, "Unknown session").is_session_lost());
        assert!(!rejection(400, -32_602, "`session` must be a string").is_session_lost());
        assert!(!rejection(500, -32_000, "session store is down").is_session_lost());
    }
}
