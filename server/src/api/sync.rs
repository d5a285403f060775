//! Leases.

use std::{borrow::Cow, time::Duration};

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use mcp_roster_policy::{Lease, wire::SyncResponse};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Routes, Shared, conditional::NO_STORE, extract::Query, problem::Result, visitor::Visitor,
};
use crate::distribution::SyncRequest;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(sync))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SyncQuery {
    /// The lease that the device holds. One that cannot be read counts as none.
    have: Option<String>,
    /// How many seconds to wait for a new lease. More than 60 counts as 60.
    wait: Option<u64>,
}

/// Get a lease
///
/// Answers 304 while the lease in `have` is current and young: issued less than an hour ago, and
/// less than a tenth of `valid_for`. With `wait`, that answer is held back until a new lease is due.
#[utoipa::path(
    get, path = "/v1/sync", tag = "Devices", security(("device" = [])), params(SyncQuery),
    responses(
        (status = 200, description = "A new lease", body = SyncResponse),
        (status = 304, description = "Keep the lease that you have"),
    ),
)]
async fn sync(
    mut visitor: Visitor,
    State(registry): State<Shared>,
    Query(query): Query<SyncQuery>,
) -> Result<Response> {
    let held = query.have.as_deref().and_then(Lease::claimed_by);
    let shown = held.as_ref().map(|lease| lease.position);
    // A device that holds anything else knows of a change, or is due one.
    if shown.is_none_or(|it| it.generation != visitor.device().generation) {
        Box::pin(visitor.refresh(&registry)).await?;
    }
    let mut device = Cow::Borrowed(visitor.device());
    if let Some((have, shown)) = query.have.as_deref().zip(shown)
        && registry.distributor.is_behind(&device, shown)
    {
        let check =
            (registry.distributor).check_claim(&registry.issuer, device.to_mut(), have, shown);
        Box::pin(check).await?;
    }
    let request = SyncRequest {
        device: &device,
        is_recalled: visitor.is_recalled(),
        held,
        signer: query.have.as_deref().and_then(Lease::claimed_signer),
        wait: Duration::from_secs(query.wait.unwrap_or(0)),
    };
    let stop = registry.tasks.stopping();
    let Some((lease, device)) = registry
        .distributor
        .sync(&registry.issuer, request, stop)
        .await?
    else {
        return Ok((StatusCode::NOT_MODIFIED, NO_STORE).into_response());
    };
    let mut response = SyncResponse::default();
    response.lease = lease;
    response.user = device.user;
    response.groups = Some(device.groups);
    Ok((NO_STORE, Json(response)).into_response())
}
