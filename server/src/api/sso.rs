//! Single sign-on, for the command line and for any page that can take a browser's redirect.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use mcp_roster_policy::wire::{
    DeviceChallenge, InviteResponse, SignInPending, SignInProof, SignedIn, SsoOffer,
};
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    body::Object,
    conditional::{NO_STORE, Reader},
    invites,
    problem::{Refusal, Result},
    throttle::SigningIn,
};
use crate::{
    auth, clock,
    sso::{Sso, SsoError, Vouched},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_sso))
        .routes(routes!(begin_device_flow))
        .routes(routes!(sign_in_as_admin))
        .routes(routes!(sign_in_to_enrol))
}

/// Read how to sign in
#[utoipa::path(
    get, path = "/v1/sso", tag = "People",
    responses(
        (status = 200, description = "The provider", body = SsoOffer),
        (status = 304), (status = 404), (status = 429), (status = 502),
    ),
)]
async fn get_sso(_: SigningIn, State(registry): State<Shared>, reader: Reader) -> Result<Response> {
    reader.json(&configured(&registry)?.offer().await?)
}

/// Begin a sign-in for a machine with no browser
#[utoipa::path(
    post, path = "/v1/sso/device", tag = "People",
    responses(
        (status = 200, description = "The code to show", body = DeviceChallenge),
        (status = 403), (status = 404), (status = 429), (status = 502),
    ),
)]
async fn begin_device_flow(_: SigningIn, State(registry): State<Shared>) -> Result<Response> {
    let challenge = configured(&registry)?.challenge().await?;
    Ok((NO_STORE, Json(challenge)).into_response())
}

/// Sign in to administer the registry
///
/// The token lasts 12 hours, and has whatever roles its person's groups give at the time.
#[utoipa::path(
    post, path = "/v1/sso/login", tag = "People", request_body = SignInProof,
    responses(
        (status = 200, description = "The token", body = SignedIn),
        (status = 202, description = "The person has yet to enter the code", body = SignInPending),
        (status = 403), (status = 404), (status = 429), (status = 502), (status = 503),
    ),
)]
async fn sign_in_as_admin(
    _: SigningIn,
    State(registry): State<Shared>,
    Object(proof): Object<SignInProof>,
) -> Result<Response> {
    let vouched = match redeem(&registry, proof).await? {
        Ok(vouched) => vouched,
        Err(pending) => return Ok(pending),
    };
    let token = auth::start_session(&registry.store, &vouched).await?;
    let mut answer = SignedIn::default();
    answer.token = token.secret;
    answer.person = token.record.person;
    answer.roles.clone_from(&vouched.person().roles);
    answer.expires_at = clock::rfc3339(token.record.expires_at.unwrap_or_default());
    Ok((NO_STORE, Json(answer)).into_response())
}

/// Sign in to enrol a machine
///
/// The invite is good for one machine and 10 minutes. That device's user and groups follow the provider.
#[utoipa::path(
    post, path = "/v1/sso/invite", tag = "People", request_body = SignInProof,
    responses(
        (status = 200, description = "The invite", body = InviteResponse),
        (status = 202, description = "The person has yet to enter the code", body = SignInPending),
        (status = 403), (status = 404), (status = 429), (status = 502), (status = 503),
    ),
)]
async fn sign_in_to_enrol(
    _: SigningIn,
    State(registry): State<Shared>,
    Object(proof): Object<SignInProof>,
) -> Result<Response> {
    let vouched = match redeem(&registry, proof).await? {
        Ok(vouched) => vouched,
        Err(pending) => return Ok(pending),
    };
    if !vouched.is_renewable() {
        let why = "it gave no refresh token, without which this machine's groups could not be kept \
                   current (its client needs `offline_access`)";
        return Err(SsoError::refused(why).into());
    }
    let keyring = registry.issuer.latest().await?;
    let made = auth::invite_self(&registry.store, &vouched).await?;
    Ok((
        NO_STORE,
        Json(invites::hand_over(&registry, &keyring, made)),
    )
        .into_response())
}

impl From<SsoError> for Refusal {
    fn from(error: SsoError) -> Self {
        match error {
            SsoError::Denied(_) | SsoError::Refused(_) => Self::new(
                StatusCode::FORBIDDEN,
                "sign-in-refused",
                format!(
                    "the sign-in with the identity provider was refused: {error}; try again, and then ask your admin"
                ),
            )
            .because(error),
            SsoError::Unavailable(_) => Self::new(
                StatusCode::BAD_GATEWAY,
                "provider-unavailable",
                "the registry cannot use its identity provider; try again shortly, or ask its \
                 operator, who will find the cause in its log",
            )
            .because(error),
            SsoError::Store(error) => error.into(),
        }
    }
}

fn configured(registry: &Shared) -> Result<Arc<Sso>> {
    registry.sso.clone().ok_or_else(|| {
        Refusal::not_found(
            "this registry has no single sign-on; ask your admin for an invite or a token",
        )
    })
}

/// The person, or else the answer that says to ask again.
async fn redeem(
    registry: &Shared,
    proof: SignInProof,
) -> Result<std::result::Result<Vouched, Response>> {
    let sso = configured(registry)?;
    // A new refresh token may end the one before, so it is saved even if the client leaves.
    let signing_in = async move { sso.sign_in(proof).await };
    match registry.tasks.complete(signing_in).await {
        Err(SsoError::Denied(code)) if ["authorization_pending", "slow_down"].contains(&&*code) => {
            let mut pending = SignInPending::default();
            pending.slow_down = code == "slow_down";
            Ok(Err(
                (StatusCode::ACCEPTED, NO_STORE, Json(pending)).into_response()
            ))
        }
        outcome => Ok(Ok(outcome?)),
    }
}
