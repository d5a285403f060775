//! The registry's public keys.

use axum::{extract::State, response::Response};
use mcp_roster_policy::{CaStatement, Digest, wire::Keys};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    conditional::Reader,
    extract::Query,
    problem::{Refusal, Result},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_keys))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct KeysQuery {
    /// 64 random hexadecimal digits. With them, the answer has a `ca_statement` that repeats them.
    #[param(value_type = Option<String>)]
    nonce: Option<Digest>,
}

/// Read the public keys
///
/// A machine believes them only if the endorsements lead to the newest from a key that it already
/// trusts, or that its invite names.
#[utoipa::path(
    get, path = "/v1/keys", tag = "Devices", params(KeysQuery),
    responses((status = 200, description = "The keys", body = Keys), (status = 304), (status = 503)),
)]
async fn get_keys(
    State(registry): State<Shared>,
    Query(query): Query<KeysQuery>,
    reader: Reader,
) -> Result<Response> {
    let keyring = registry.issuer.latest().await?;
    let mut keys = Keys::default();
    keys.registry = registry.issuer.registry.clone();
    keys.keys = keyring.lineage.clone();
    keys.ca = registry.certificates.ca();
    if let Some(nonce) = query.nonce {
        let mut statement = CaStatement::default();
        statement.nonce = nonce.to_string();
        statement.ca = keys.ca.as_ref().map(Digest::of);
        statement.history = registry.store.served_cas().await?;
        let signed = keyring.key.vouch(&keys.registry, &statement);
        keys.ca_statement = Some(signed.map_err(Refusal::internal)?);
    }
    reader.json(&keys)
}
