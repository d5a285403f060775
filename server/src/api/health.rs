//! Probes for load balancers and supervisors.

use axum::{Json, extract::State, response::IntoResponse};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Routes, Shared, conditional::NO_STORE, problem::Result};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(healthz))
        .routes(routes!(readyz))
}

/// A passed probe.
#[derive(Serialize, ToSchema)]
struct Health {
    /// Always `ok`.
    status: &'static str,
}

/// Check that the process answers
#[utoipa::path(
    get, path = "/healthz", tag = "Operations",
    responses((status = 200, description = "It does", body = Health)),
)]
async fn healthz() -> impl IntoResponse {
    (NO_STORE, Json(Health { status: "ok" }))
}

/// Check that the registry can serve
///
/// It can if it reaches the database and holds the current revision.
#[utoipa::path(
    get, path = "/readyz", tag = "Operations",
    responses((status = 200, description = "It can", body = Health), (status = 503)),
)]
async fn readyz(State(registry): State<Shared>) -> Result<impl IntoResponse> {
    registry.distributor.latest().await?;
    Ok(healthz().await)
}
