//! Where devices send their reports.

use axum::{Json, extract::State, http::StatusCode};
use mcp_roster_policy::report::{Receipt, Report};
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    body::Object,
    extract::Bearer,
    problem::{Refusal, Result},
};
use crate::{auth::Device, reports::IntakeError};

const LONGEST_ID: usize = 128;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(send_report))
}

/// Send a report
///
/// The token alone says whose it is. A batch that is sent again is accepted, and counts no event.
/// Events beyond the device's quota are given up, which the `drift` query shows.
#[utoipa::path(
    post, path = "/v1/reports", tag = "Devices", security(("device" = [])), request_body = Report,
    responses(
        (status = 200, description = "It is stored", body = Receipt),
        (status = 429),
    ),
)]
async fn send_report(
    Bearer(device): Bearer<Device>,
    State(registry): State<Shared>,
    Object(report): Object<Report>,
) -> Result<Json<Receipt>> {
    if report.id.is_empty() || report.id.len() > LONGEST_ID {
        let fault = format_args!("give each batch an id of its own, of 1 to {LONGEST_ID} bytes");
        return Err(Refusal::invalid("`id`", fault));
    }
    match registry.intake.accept(&device.record().id, report).await {
        Ok(accepted) => Ok(Json(Receipt { accepted })),
        Err(IntakeError::Store(error)) => Err(error.into()),
        Err(IntakeError::Busy) => {
            let detail =
                "too many reports are waiting to be stored; send this one again in a minute";
            let refusal = Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too-many-requests", detail);
            Err(refusal.retry_after(60))
        }
    }
}
