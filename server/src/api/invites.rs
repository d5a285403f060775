//! Invites.

use axum::{Json, extract::State, response::IntoResponse};
use mcp_roster_policy::{
    Digest, Invite,
    wire::{InviteRequest, InviteResponse},
};
use utoipa_axum::routes;

use super::{
    Routes, Shared, body::Object, conditional::NO_STORE, extract::Bearer, problem::Result,
};
use crate::{
    auth::{self, Admin},
    clock,
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(create_invite))
}

/// Make an invite
///
/// An invite is one string that holds the registry's address, the fingerprints of its keys, and a
/// secret. An empty body makes one for a single machine.
#[utoipa::path(
    post, path = "/v1/invites", tag = "Devices", security(("admin" = [])),
    request_body = Option<InviteRequest>,
    responses((status = 200, description = "The invite", body = InviteResponse)),
)]
async fn create_invite(
    Bearer(admin): Bearer<Admin>,
    State(registry): State<Shared>,
    Object(request): Object<InviteRequest>,
) -> Result<impl IntoResponse> {
    let keyring = registry.issuer.latest().await?;
    let made = auth::create_invite(&registry.store, &admin, request).await?;
    let invite = Invite::new(
        &registry.public_url.to_string(),
        keyring.key.public().fingerprint(),
        registry.certificates.ca().map(Digest::of),
        &made.secret,
    );
    let mut response = InviteResponse::default();
    response.invite = invite.encode();
    response.expires_at = clock::rfc3339(made.expires_at);
    Ok((NO_STORE, Json(response)))
}
