//! Enrolment.

use axum::{Json, extract::State, response::IntoResponse};
use mcp_roster_policy::wire::{EnrollRequest, EnrollResponse};
use utoipa_axum::routes;

use super::{
    Routes, Shared, body::Object, conditional::NO_STORE, problem::Result, throttle::Counted,
};
use crate::auth::{self, Invitee};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(enroll))
}

/// Enrol a machine
///
/// The bearer token is the secret inside an invite. Each success spends one of its uses.
#[utoipa::path(
    post, path = "/v1/enroll", tag = "Devices", security(("invite" = [])),
    request_body = Option<EnrollRequest>,
    responses((status = 200, description = "The new device", body = EnrollResponse), (status = 429)),
)]
async fn enroll(
    Counted(invitee): Counted<Invitee>,
    State(registry): State<Shared>,
    Object(machine): Object<EnrollRequest>,
) -> Result<impl IntoResponse> {
    if let Some(identity) = machine.machine {
        (registry.throttle).enrolment(identity, machine.hostname.as_deref())?;
    }
    let device = auth::enroll(&registry.store, invitee, machine).await?;
    Ok((NO_STORE, Json(device)))
}
