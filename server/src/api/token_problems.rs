//! The problem document for each way in which a token, or a request about one, is refused.

use axum::http::StatusCode;

use super::problem::Refusal;
use crate::{
    auth::{AuthError, Kind, Role},
    clock,
};

impl From<AuthError> for Refusal {
    fn from(error: AuthError) -> Self {
        let unauthorized = |kind, detail: String| Self::new(StatusCode::UNAUTHORIZED, kind, detail);
        match error {
            AuthError::Missing { wanted } => unauthorized(
                "missing-token",
                format!(
                    "this route needs {}; send it as `Authorization: Bearer TOKEN`",
                    needed(wanted)
                ),
            ),
            AuthError::Unknown { wanted } => unauthorized(
                "unknown-token",
                format!(
                    "this registry does not know that {}; {}",
                    noun(wanted),
                    remedy(wanted)
                ),
            ),
            AuthError::Expired { kind, at } => unauthorized(
                "expired-token",
                format!(
                    "the {} expired at {}; {}",
                    noun(kind),
                    clock::rfc3339(at),
                    remedy(kind)
                ),
            ),
            AuthError::Revoked { kind } => unauthorized(
                "revoked-token",
                format!("the {} was revoked; {}", noun(kind), remedy(kind)),
            ),
            AuthError::Unconfirmed => unauthorized(
                "unconfirmed-person",
                "the identity provider has not vouched for you lately; sign in again with \
                 `roster enroll --sso` or `roster admin login --sso`"
                    .to_owned(),
            ),
            AuthError::NoRole => Self::new(
                StatusCode::FORBIDDEN,
                "sign-in-refused",
                "you signed in, but none of your groups has a role in this registry; ask its operator, who sets them with --oidc-role",
            ),
            AuthError::Barred => Self::new(
                StatusCode::FORBIDDEN,
                "machine-barred",
                "an admin revoked this account's device on this machine, so it cannot enrol again; \
                 ask an admin to run `roster admin device readmit`",
            ),
            AuthError::NoSuch(kind) => {
                let noun = if matches!(kind, Kind::Admin) {
                    "token"
                } else {
                    kind.name()
                };
                Self::not_found(format!(
                    "no {noun} has that id; `roster admin {noun} list` shows their ids"
                ))
            }
            AuthError::Fixed(why) => Self::new(
                StatusCode::CONFLICT,
                "cannot-regroup",
                format!("nothing was changed, because {why}"),
            ),
            AuthError::Stale => Self::new(
                StatusCode::PRECONDITION_FAILED,
                "precondition-failed",
                "nothing was changed, because what you read is no longer current; read it again and redo your change",
            ),
            AuthError::UsedUp => unauthorized(
                "invite-used-up",
                format!("the invite is used up; {}", remedy(Kind::Invite)),
            ),
            AuthError::WrongKind { wanted } => Self::new(
                StatusCode::FORBIDDEN,
                "wrong-kind-of-token",
                format!("that token is of the wrong kind; send {}", needed(wanted)),
            ),
            AuthError::RoleTooLow { held, needed } => {
                let names = |roles: Vec<Role>| Vec::from_iter(roles.into_iter().map(Role::name));
                let detail = format!(
                    "this needs the role {}, and your token has {}; ask someone with that role to do it",
                    names(needed.or_stronger().collect()).join(" or "),
                    if held.is_empty() {
                        "none".to_owned()
                    } else {
                        names(held).join(" and ")
                    },
                );
                Self::new(StatusCode::FORBIDDEN, "role-too-low", detail)
            }
            AuthError::Invalid { field, rule } => Self::invalid(&format!("`{field}`"), rule),
            AuthError::Store(error) => error.into(),
        }
    }
}

fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Admin | Kind::Device => "token",
        Kind::Invite => "invite",
    }
}

fn needed(kind: Kind) -> &'static str {
    match kind {
        Kind::Admin => "an admin token",
        Kind::Device => "a device's token",
        Kind::Invite => "an invite's secret",
    }
}

fn remedy(kind: Kind) -> &'static str {
    match kind {
        Kind::Admin => {
            "sign in again, or get a new one from `roster admin token create` or `roster-server admin-token --for PERSON`"
        }
        Kind::Device => "enrol this machine again with a new invite",
        Kind::Invite => "ask an admin for a new one",
    }
}
