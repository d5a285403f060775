//! Turns every error into an RFC 9457 problem document. Causes go only to the log.

use std::fmt::Display;

use axum::{
    Json,
    http::{HeaderValue, Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use mcp_roster_policy::{Part, Problems, ServerName, limits, wire::ProblemDocument};

use crate::{distribution::SyncError, publishing::PublishError, store::StoreError};

pub const MEDIA_TYPE: &str = "application/problem+json";
const RETRY_AFTER: HeaderValue = HeaderValue::from_static("5");
pub const SUSPENDED: &str = "suspended";
/// Parsers quote what they could not read, which may be most of a megabyte.
const LONGEST_CAUSE: usize = 300;

/// A refused request.
pub struct Refusal(Box<Inner>);

pub type Result<T> = std::result::Result<T, Refusal>;

/// A refusal's `type` and its cause, attached to the response for the request log.
#[derive(Clone)]
pub struct Logged {
    pub kind: &'static str,
    pub cause: Option<String>,
}

struct Inner {
    status: StatusCode,
    document: ProblemDocument,
    logged: Logged,
    retry_after: Option<u64>,
}

/// The answer to a path that no route has.
pub async fn no_such_route() -> Refusal {
    Refusal::not_found("there is no such route; /docs lists them all")
}

/// The answer to a method that a route lacks.
pub async fn wrong_method(method: Method) -> Refusal {
    let detail = format!("this route does not take {method}; the Allow header lists what it takes");
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "method-not-allowed", detail)
}

impl Refusal {
    /// `kind` is words joined by hyphens. It gives the document's `type` and its `title`.
    pub fn new(status: StatusCode, kind: &'static str, detail: impl Into<String>) -> Self {
        let mut document = ProblemDocument::default();
        document.kind = format!("urn:roster:problem:{kind}");
        document.title = kind.replace('-', " ");
        document.title[..1].make_ascii_uppercase();
        document.status = status.as_u16();
        document.detail = detail.into();
        let logged = Logged { kind, cause: None };
        Self(Box::new(Inner {
            status,
            document,
            logged,
            retry_after: None,
        }))
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not-found", detail)
    }

    pub fn no_such_server(name: &ServerName) -> Self {
        Self::not_found(format!(
            "the policy has no server `{name}`; GET /v1/servers lists them"
        ))
    }

    pub fn no_such(part: &Part) -> Self {
        let route = match part {
            Part::Server(name) => return Self::no_such_server(name),
            Part::Profile(_) => "profiles",
            Part::Block(_) => "blocks",
            Part::Exception(_) => "exceptions",
            _ => "policy",
        };
        Self::not_found(format!("there is no {part}; GET /v1/{route} lists them"))
    }

    /// Some `part` of the request cannot be read.
    pub fn malformed(part: &str, cause: impl Display) -> Self {
        let cause = shortened(cause);
        let detail =
            format!("the {part} cannot be read: {cause}; /docs shows what this route takes");
        Self::new(StatusCode::BAD_REQUEST, "malformed-request", detail)
    }

    /// Some `part` of the request can be read, but breaks a rule.
    pub fn invalid(part: &str, cause: impl Display) -> Self {
        let detail = format!("{part} is invalid: {}", shortened(cause));
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid-request", detail)
    }

    pub fn too_large(what: &str, limit: usize) -> Self {
        let detail = format!(
            "{what} is larger than the limit of {} MiB; send less",
            limit >> 20
        );
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", detail)
    }

    pub fn internal(cause: impl Display) -> Self {
        let detail = "the registry failed; its operator will find the cause in its log";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal-error", detail).because(cause)
    }

    pub fn status(&self) -> StatusCode {
        self.0.status
    }

    pub fn document(&self) -> &ProblemDocument {
        &self.0.document
    }

    pub fn retry_after(mut self, seconds: u64) -> Self {
        self.0.retry_after = Some(seconds);
        self
    }

    pub fn with_changes(mut self, changes: Vec<String>) -> Self {
        self.0.document.changes = changes;
        self
    }

    /// Adds a cause, for the log alone.
    pub fn because(mut self, cause: impl Display) -> Self {
        self.0.logged.cause = Some(cause.to_string());
        self
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Inner {
            status,
            document,
            logged,
            retry_after,
        } = *self.0;
        let fixed = [
            (header::CONTENT_TYPE, MEDIA_TYPE),
            (header::CACHE_CONTROL, "no-store"),
        ];
        let mut response = (status, fixed, Json(document)).into_response();
        let headers = response.headers_mut();
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        } else if status == StatusCode::SERVICE_UNAVAILABLE {
            headers.insert(header::RETRY_AFTER, RETRY_AFTER);
        } else if let Some(seconds) = retry_after {
            headers.insert(header::RETRY_AFTER, seconds.into());
        }
        response.extensions_mut().insert(logged);
        response
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unavailable(_) => {
                let detail = "the registry cannot reach its database; try again shortly";
                Self::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "database-unavailable",
                    detail,
                )
                .because(error)
            }
            StoreError::Suspended => {
                let detail = "the registry's database has been restored from a backup, so it signs no lease and \
                              publishes only blocks until an admin has reviewed the policy and run \
                              `roster-server recover`";
                Self::new(StatusCode::SERVICE_UNAVAILABLE, SUSPENDED, detail)
            }
            StoreError::Unexpected(_) => Self::internal(error),
        }
    }
}

impl From<SyncError> for Refusal {
    fn from(error: SyncError) -> Self {
        match error {
            SyncError::Store(error) => error.into(),
            SyncError::Key(error) => Self::internal(error),
        }
    }
}

impl From<Problems> for Refusal {
    fn from(problems: Problems) -> Self {
        let detail =
            "the policy is invalid, so nothing was changed; mend each fault and send it again";
        let mut refusal = Self::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid-policy", detail);
        refusal.0.document.errors = problems.into();
        refusal
    }
}

impl From<PublishError> for Refusal {
    fn from(error: PublishError) -> Self {
        match error {
            PublishError::Stale { revision, changes } => {
                let detail = format!(
                    "nothing was changed, because what you read is no longer current: the policy is at \
                     revision {revision}; read it again and redo your change"
                );
                Self::new(
                    StatusCode::PRECONDITION_FAILED,
                    "precondition-failed",
                    detail,
                )
                .with_changes(changes)
            }
            PublishError::NoSuch(part) => Self::no_such(&part),
            PublishError::TooManyBlocks => {
                let detail = format!(
                    "there would be more than the limit of {} blocks; lift one first",
                    limits::BLOCKS
                );
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, "too-many-blocks", detail)
            }
            PublishError::TooManyServers => {
                let detail = format!(
                    "the policy would have more than the limit of {} servers; remove one first",
                    limits::SERVERS
                );
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, "too-many-servers", detail)
            }
            PublishError::TooLarge => {
                Self::too_large("the whole policy with its locks", limits::POLICY_BYTES)
            }
            PublishError::TooManyValues => {
                let detail = format!(
                    "the whole policy with its locks would hold more than the limit of {} values; remove servers or tools first",
                    limits::VALUES
                );
                Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", detail)
            }
            PublishError::Invalid(problems) => problems.into(),
            PublishError::Objection(objection) => objection.into(),
            PublishError::Auth(error) => error.into(),
            PublishError::Store(error) => error.into(),
        }
    }
}

fn shortened(cause: impl Display) -> String {
    cause.to_string().chars().take(LONGEST_CAUSE).collect()
}
