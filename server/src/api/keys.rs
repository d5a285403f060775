//! The registry's public keys.

use axum::{extract::State, response::Response};
use mcp_roster_policy::wire::Keys;
use utoipa_axum::routes;

use super::{Routes, Shared, conditional::Reader, problem::Result};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_keys))
}

/// Read the public keys
///
/// A machine that enrols believes them only if they match the fingerprints in its invite.
#[utoipa::path(
    get, path = "/v1/keys", tag = "Devices",
    responses((status = 200, description = "The keys", body = Keys), (status = 304)),
)]
async fn get_keys(State(registry): State<Shared>, reader: Reader) -> Result<Response> {
    let mut keys = Keys::default();
    keys.registry = registry.issuer.registry.clone();
    keys.keys = vec![registry.issuer.key.public().clone().into()];
    keys.ca = registry.ca.clone();
    reader.json(&keys)
}
